//! An MCP server's entry, in the spellings of the programs that people bring their files from.

use std::path::Path;
use std::time::Duration;

use codemode_system::plain_http_warning;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::approval::Approval;
use crate::variables::Variables;
use crate::{ConfigError, Endpoint, OAuthSettings, Server, Writes, foreign, section};

/// The keys that hide tools.
const FILTERS: [&str; 7] = [
    "writes",
    "includeTools",
    "excludeTools",
    "enabledTools",
    "disabledTools",
    "enabled_tools",
    "disabled_tools",
];
const TIMEOUT_MS: std::ops::RangeInclusive<f64> = 100.0..=86_400_000.0;

/// A server as it is written. Keys that belong to other programs alone are ignored.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Entry {
    /// The program of a stdio server.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Vec<Value>,
    /// Its variables.
    pub env: IndexMap<String, Value>,
    /// A dotenv file with more variables.
    pub env_file: Option<String>,
    /// Gives it all of the gateway's variables, but for those that are `null` in `env`.
    #[schemars(with = "Option<bool>")]
    pub inherit_env: Value,
    /// Where it starts.
    #[serde(alias = "workingDirectory")]
    pub cwd: Option<String>,
    /// The address of a Streamable HTTP server.
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    pub url: Option<String>,
    /// Sent with each request.
    #[serde(alias = "http_headers")]
    pub headers: IndexMap<String, Value>,
    /// A registered OAuth client.
    pub oauth: Option<OAuthSettings>,
    /// The file or URL of a REST API's OpenAPI document.
    #[schemars(with = "Option<String>")]
    pub openapi: Value,
    /// Where that API is, in place of the document's first server.
    #[schemars(with = "Option<String>")]
    pub base_url: Value,
    /// Added to the query of each request to it.
    #[schemars(with = "Option<IndexMap<String, String>>")]
    pub query: Value,
    /// For HTTP's basic authentication there.
    #[schemars(with = "Option<BasicAuth>")]
    pub basic_auth: Value,
    /// What becomes of its operations, but for GET, HEAD and OPTIONS.
    #[schemars(with = "Option<Writes>")]
    pub writes: Value,
    /// Makes the server a trusted plugin.
    plugin: bool,
    /// Replaces `toolTimeoutMs` for its calls.
    request_timeout_ms: Option<f64>,
    /// How many calls to it may run at once.
    #[schemars(with = "Option<std::num::NonZeroUsize>")]
    max_concurrency: Value,
    /// Tells it the client's roots, or the workspace.
    #[schemars(with = "Option<bool>")]
    roots: Value,
    /// `sse` has the older HTTP+SSE transport tried first.
    #[serde(rename = "type")]
    #[schemars(with = "Option<String>")]
    pub kind: Value,
    /// Leaves the server out.
    disabled: bool,
    /// `false` leaves the server out.
    enabled: Option<bool>,
    /// Globs of the only tools to keep.
    #[serde(alias = "enabled_tools", alias = "enabledTools")]
    include_tools: Option<Vec<String>>,
    /// Globs of tools to drop.
    #[serde(alias = "disabled_tools", alias = "disabledTools")]
    exclude_tools: Vec<String>,

    #[schemars(skip)]
    pub transport: Value,
    #[schemars(skip)]
    tools: Value,
    #[schemars(skip)]
    #[serde(rename = "default_tools_approval_mode")]
    approval_mode: Value,
    #[schemars(skip)]
    tool_filter: ToolFilter,
    #[schemars(skip)]
    pub auth: Value,
    #[schemars(skip)]
    pub scopes: Vec<String>,
    #[schemars(skip)]
    #[serde(rename = "env_vars")]
    pub passed_variables: Vec<Value>,
    #[schemars(skip)]
    #[serde(rename = "env_http_headers")]
    pub header_variables: IndexMap<String, String>,
    #[schemars(skip)]
    #[serde(rename = "bearer_token_env_var")]
    pub token_variable: Option<String>,
    #[schemars(skip)]
    #[serde(rename = "tool_timeout_sec")]
    timeout_seconds: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct BasicAuth {
    pub username: String,
    #[serde(default)]
    pub password: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ToolFilter {
    include: Option<Vec<String>>,
    exclude: Vec<String>,
}

impl Entry {
    pub(crate) fn read(
        path: &str,
        mut written: Value,
        warnings: &mut Vec<String>,
    ) -> Result<Self, ConfigError> {
        if let Some(keys) = written.as_object_mut() {
            keys.retain(|key, value| !(value.is_null() || key == "oauth" && value.is_boolean()));
            // Unknown keys are other programs', but a slip in a filter's name would let every tool
            // through.
            for key in keys.keys() {
                if let Some(meant) = misspelt_filter(key) {
                    warnings.push(format!(
                        "{path}.{key}: unknown key; the nearest valid one is `{meant}`"
                    ));
                }
            }
        }
        foreign::warn_of_entry_guards(path, &written, warnings);
        section::read(path, &written)
    }

    pub(crate) fn into_server(
        self,
        name: String,
        path: &str,
        folder: &Path,
        variables: &Variables,
        warnings: &mut Vec<String>,
    ) -> Server {
        let request_timeout = self.request_timeout(path, warnings);
        let endpoint = self
            .endpoint(folder, variables)
            .map_err(|error| error.to_string());
        let is_rest_api = matches!(endpoint, Ok(Endpoint::OpenApi(_)));
        if is_rest_api && self.plugin {
            warnings.push(format!("{path}.plugin is ignored beside `openapi`"));
        }
        if self.openapi.is_string() && (self.url.is_some() || self.command.is_some()) {
            warnings.push(format!(
                "{path}.openapi is ignored beside `url` or `command`; a REST API's address is \
                 `baseUrl`"
            ));
        }
        if let Ok(Endpoint::Http { url, headers, .. }) = &endpoint {
            let headers = headers
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_str()));
            if let Some(warning) = plain_http_warning(url, headers) {
                warnings.push(format!("{path}: {warning}"));
            }
        }
        Server {
            name,
            endpoint,
            plugin: self.plugin && !is_rest_api,
            request_timeout,
            max_concurrency: self.max_concurrency(path, warnings),
            roots: self.roots(path, warnings),
            approval: Approval::read(&self.approval_mode, &self.tools, path, warnings),
            include_tools: self
                .include_tools
                .or(self.tool_filter.include)
                .or_else(|| Vec::deserialize(&self.tools).ok()),
            exclude_tools: [self.exclude_tools, self.tool_filter.exclude].concat(),
        }
    }

    fn request_timeout(&self, path: &str, warnings: &mut Vec<String>) -> Option<Duration> {
        let from_seconds = self.timeout_seconds.map(|seconds| seconds * 1000.0);
        let given = self.request_timeout_ms.or(from_seconds)?;
        let used = given.clamp(*TIMEOUT_MS.start(), *TIMEOUT_MS.end()) as u64;
        if !TIMEOUT_MS.contains(&given) {
            warnings.push(format!(
                "{path}.requestTimeoutMs is {given}, outside 100 to 86400000; using {used}"
            ));
        }
        Some(Duration::from_millis(used))
    }

    /// Another program may give this key, and the next, another meaning. So a wrong value is no
    /// error.
    fn max_concurrency(&self, path: &str, warnings: &mut Vec<String>) -> Option<usize> {
        let limit = usize::deserialize(&self.max_concurrency)
            .ok()
            .filter(|&limit| limit > 0);
        if limit.is_none() && !self.max_concurrency.is_null() {
            warnings.push(format!(
                "{path}.maxConcurrency is ignored; give a whole number from 1"
            ));
        }
        limit
    }

    fn roots(&self, path: &str, warnings: &mut Vec<String>) -> bool {
        if !self.roots.is_boolean() && !self.roots.is_null() {
            warnings.push(format!("{path}.roots is ignored; give true or false"));
        }
        self.roots == true
    }
}

/// The filter whose name `key` misses only by its case, or by one letter.
fn misspelt_filter(key: &str) -> Option<&'static str> {
    if FILTERS.contains(&key) {
        return None;
    }
    let key = key.to_lowercase();
    FILTERS
        .into_iter()
        .find(|filter| strsim::levenshtein(&filter.to_lowercase(), &key) < 2)
}
