//! A server, as the rest of codemode sees it.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::approval::Approval;

/// An enabled MCP server or REST API.
///
/// ```
/// use codemode_config::{Config, Endpoint};
///
/// let config: Config = "{ mcpServers: { notes: { command: 'notes-mcp' }, empty: {} } }".parse()?;
/// let servers = config.servers();
/// assert_eq!(servers[0].name, "notes");
/// assert!(matches!(servers[0].endpoint, Ok(Endpoint::Stdio { .. })));
/// // An entry that cannot be started does not fail the config.
/// assert!(servers[1].endpoint.is_err());
/// # Ok::<(), codemode_config::ConfigError>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Server {
    /// Its key in the file.
    pub name: String,
    /// How to reach it, with variables expanded; or why it cannot be started, which harms no other
    /// server.
    pub endpoint: Result<Endpoint, String>,
    /// Whether it is a trusted plugin.
    pub plugin: bool,
    /// Replaces `toolTimeoutMs` for its calls.
    pub request_timeout: Option<Duration>,
    /// How many calls to it may run at once.
    pub max_concurrency: Option<usize>,
    /// Whether it is told the client's roots, or the workspace.
    pub roots: bool,
    /// Globs of the only tools to keep, if set.
    pub include_tools: Option<Vec<String>>,
    /// Globs of tools to drop.
    pub exclude_tools: Vec<String>,
    pub(crate) approval: Approval,
}

impl Server {
    /// Whether its entry, in Codex's approval modes, asks for a yes before each call to a tool.
    /// `is_read_only` is what the tool says of itself.
    pub fn needs_approval(&self, tool: &str, is_read_only: bool) -> bool {
        self.approval.is_needed(tool, is_read_only)
    }
}

/// How to reach a [`Server`].
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub enum Endpoint {
    /// A program that speaks MCP on its standard streams.
    #[non_exhaustive]
    Stdio {
        /// The program.
        command: String,
        /// Its arguments.
        args: Vec<String>,
        /// Its variables, beside [`inherited_environment`](crate::inherited_environment).
        env: Vec<(String, String)>,
        /// Where it starts.
        cwd: Option<PathBuf>,
    },
    /// Streamable HTTP, or the older HTTP+SSE.
    #[non_exhaustive]
    Http {
        /// The MCP endpoint.
        url: String,
        /// Sent with each request.
        headers: Vec<(String, String)>,
        /// The entry says that it is the older transport, which is therefore tried first.
        prefers_sse: bool,
        /// For signing in.
        oauth: OAuthSettings,
    },
    /// A REST API with an OpenAPI document.
    OpenApi(OpenApiSettings),
}

/// How to reach a REST API.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct OpenApiSettings {
    /// The document's URL, or its full path.
    pub document: String,
    /// Replaces the servers that the document names.
    pub base_url: Option<String>,
    /// Sent with each request.
    pub headers: Vec<(String, String)>,
    /// Added to each request's query.
    pub query: Vec<(String, String)>,
    /// A user's name and password.
    pub basic_auth: Option<(String, String)>,
    /// For signing in.
    pub oauth: OAuthSettings,
    /// What becomes of the operations that may change something.
    pub writes: Writes,
}

/// What becomes of a REST API's operations, but for `GET`, `HEAD` and `OPTIONS`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Writes {
    /// Each call needs a yes.
    #[default]
    Ask,
    /// They run unasked.
    Allow,
    /// They are hidden.
    Deny,
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::Stdio { .. } => "Stdio",
            Self::Http { .. } => "Http",
            Self::OpenApi(_) => "OpenApi",
        };
        formatter.debug_struct(name).finish_non_exhaustive()
    }
}

/// How to get tokens from a server's authorization server. All of it is optional.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct OAuthSettings {
    /// The client's id.
    #[serde(alias = "client_id")]
    pub client_id: Option<String>,
    /// The client's secret.
    pub client_secret: Option<String>,
    /// The HTTPS address of a client ID metadata document, for servers that take one in place of
    /// registration.
    pub client_metadata_url: Option<String>,
    /// The loopback port of the redirect address.
    #[serde(alias = "callback_port")]
    pub callback_port: Option<u16>,
    /// What to ask for, in place of what the server suggests.
    #[serde(deserialize_with = "words")]
    #[schemars(with = "Vec<String>")]
    pub scopes: Vec<String>,
    /// The host of the redirect address: `127.0.0.1`, which is the default, or `localhost`.
    #[serde(deserialize_with = "text_or_nothing")]
    #[schemars(with = "Option<String>")]
    pub redirect_host: Option<String>,
    /// The whole redirect address. It counts only if it is an `http` address on loopback.
    #[serde(deserialize_with = "text_or_nothing")]
    #[schemars(with = "Option<String>")]
    pub redirect_uri: Option<String>,
    /// Where a REST API's tokens come from, if neither its document nor its metadata says so.
    #[serde(deserialize_with = "text_or_nothing")]
    #[schemars(with = "Option<String>")]
    pub token_url: Option<String>,
    /// The sign-in page that goes with that.
    #[serde(deserialize_with = "text_or_nothing")]
    #[schemars(with = "Option<String>")]
    pub authorization_url: Option<String>,

    /// `client_credentials` gets tokens with the client's id and secret, and no login.
    #[serde(deserialize_with = "text_or_nothing")]
    #[schemars(with = "Option<String>")]
    grant: Option<String>,
    // These are not aliases, with which an entry that has two spellings would fail the config.
    #[serde(deserialize_with = "text_or_nothing")]
    #[schemars(skip)]
    grant_type: Option<String>,
    #[serde(rename = "grant_type", deserialize_with = "text_or_nothing")]
    #[schemars(skip)]
    snake_case_grant_type: Option<String>,
}

impl OAuthSettings {
    /// Whether tokens come from the client-credentials grant, and not from a person's login.
    pub fn uses_client_credentials(&self) -> bool {
        [&self.grant, &self.grant_type, &self.snake_case_grant_type]
            .into_iter()
            .find_map(Option::as_deref)
            == Some("client_credentials")
    }
}

/// Another program may keep something else under the same key.
fn text_or_nothing<'de, D: serde::Deserializer<'de>>(
    reader: D,
) -> Result<Option<String>, D::Error> {
    Ok(Value::deserialize(reader)?.as_str().map(Into::into))
}

/// A list of strings, or one string of words.
pub(crate) fn words<'de, D: serde::Deserializer<'de>>(reader: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(reader)? {
        Value::String(text) => Ok(text.split_whitespace().map(Into::into).collect()),
        list => Vec::deserialize(list).map_err(serde::de::Error::custom),
    }
}
