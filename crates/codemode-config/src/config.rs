//! A whole config.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use codemode_dialects::{Dialect, document};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde_json::Value;

use crate::connection::{self, AuthBlock, Connection};
use crate::server_list::{Found, ServerList};
use crate::tools::{Layers, ToolsBlock};
use crate::transport::TransportBlock;
use crate::variables::Variables;
use crate::{
    AgentSettings, Agents, ConfigError, GatewaySettings, PluginSettings, ProviderSettings, Script,
    SearchModel, Secrets, Server, Surface, ToolSettings, UnsetVariable, foreign, scripts, section,
    server_entry,
};

/// Validated settings. The default has code mode off, no policy and no servers.
///
/// ```
/// use codemode_config::{Config, Surface};
/// use serde_json::json;
///
/// let config = Config::from_value(json!({ "tools": { "codeMode": true } }))?;
/// assert_eq!(config.tools(None).surface, Surface::CodeMode);
///
/// let error = "{ tools: { deny: 1 } }".parse::<Config>().unwrap_err();
/// assert!(error.to_string().starts_with("tools.deny: "));
/// # Ok::<(), codemode_config::ConfigError>(())
/// ```
#[derive(Clone, Default)]
pub struct Config {
    file: Option<PathBuf>,
    /// The folder that the user works in, if they have named one.
    project: Option<PathBuf>,
    document: Arc<Value>,
    tools: ToolSettings,
    agent_tools: IndexMap<String, ToolSettings>,
    servers: Vec<Server>,
    overlooked_server: Option<String>,
    workspace: Option<PathBuf>,
    scripts: Vec<Script>,
    search_model: Option<SearchModel>,
    variables: Variables,
    warnings: Vec<String>,
}

impl Config {
    /// Reads a file: TOML if its name ends in `.toml`, and otherwise JSON5.
    ///
    /// # Errors
    /// The file cannot be read, is not UTF-8, is over 16 MiB or has a syntax error, or
    /// [`from_value`](Self::from_value) would refuse its settings.
    pub fn load(file: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::read_file(file.as_ref(), None, Secrets::default())
    }

    /// The same, for somebody who works in the folder `workspace`. That is `${workspaceFolder}` if
    /// the file stands in the home folder, and the project whose servers are taken from Claude
    /// Code's file.
    ///
    /// # Errors
    /// Those of [`load`](Self::load).
    pub fn load_for_workspace(
        file: impl AsRef<Path>,
        workspace: impl AsRef<Path>,
    ) -> Result<Self, ConfigError> {
        Self::read_file(file.as_ref(), Some(workspace.as_ref()), Secrets::default())
    }

    /// Reads its file again, for a host that has started with this config. The two share their
    /// [`secrets`](Self::secrets), and a shell that has been switched off since is denied.
    ///
    /// # Errors
    /// Those of [`load`](Self::load), or it came from no file.
    pub fn reloaded(&self) -> Result<Self, ConfigError> {
        let no_file = || ConfigError::invalid("the config", "it came from no file");
        let file = self.file().ok_or_else(no_file)?;
        let mut next = Self::read_file(file, self.project.as_deref(), self.secrets().clone())?;
        if self.tools.shell {
            for tools in next.agent_tools.values_mut().chain([&mut next.tools]) {
                tools.deny_shell_if_off();
            }
        }
        Ok(next)
    }

    fn read_file(
        file: &Path,
        workspace: Option<&Path>,
        secrets: Secrets,
    ) -> Result<Self, ConfigError> {
        let document = document::read(file)
            .and_then(|text| document::parse(&text, file))
            .map_err(ConfigError::of_document)?;
        let absolute = std::path::absolute(file).unwrap_or_else(|_| file.into());
        let workspace = workspace.and_then(|folder| dunce::canonicalize(folder).ok());
        Ok(Self {
            file: Some(file.into()),
            ..Self::read(document, Some(&absolute), workspace.as_deref(), secrets)?
        })
    }

    /// Reads a tree that has the shape of a file.
    ///
    /// # Errors
    /// The tree is no object, a setting of the tools or servers is wrong, an agent has no id or
    /// that of another, a server stands twice, or `workspace` is no string or names an unset
    /// variable. A server that merely cannot be started is no error; see [`Server::endpoint`].
    pub fn from_value(document: Value) -> Result<Self, ConfigError> {
        Self::read(document, None, None, Secrets::default())
    }

    fn read(
        document: Value,
        file: Option<&Path>,
        project: Option<&Path>,
        secrets: Secrets,
    ) -> Result<Self, ConfigError> {
        if !document.is_object() {
            return Err(ConfigError::invalid(
                "the config",
                "expected an object, such as { mcpServers: { … } }",
            ));
        }
        let mut warnings = Vec::new();
        let dialect = Dialect::of_document(&document, file);
        let tools = foreign::our_tools(&document, dialect, &mut warnings);
        let global = Layers::default().add("tools", &tools, &mut warnings)?;
        let agent_tools = read_agent_tools(&document, &global, &mut warnings)?;
        let defaults = &document["agents"]["defaults"];
        warn_of_agent_runtime("agents.defaults", defaults, &mut warnings);
        if defaults.get("tools").is_some() {
            warnings.push("agents.defaults.tools is ignored; use the top-level `tools`".into());
        }
        foreign::warn_of_file_guards(&document, &mut warnings);

        let mut variables = file.map_or_else(Variables::default, |file| {
            Variables::for_file(file, project)
        });
        variables.secrets = secrets;
        let current_folder = std::env::current_dir().unwrap_or_default();
        let folder = file.and_then(Path::parent).unwrap_or(&current_folder);
        let list = ServerList {
            document: &document,
            dialect,
            folder,
            project: project.unwrap_or(&current_folder),
        };
        let Found {
            servers,
            overlooked,
        } = list.read(&variables, &mut warnings)?;

        let workspace: Option<String> = section::optional(&document, "workspace")?;
        let workspace = variables
            .expand_optional(workspace.as_deref())
            .map_err(|unset| ConfigError::invalid("workspace", unset.to_string()))?;
        let mut expand_or_warn = |key: &str, written: Option<&str>| {
            let expanded = variables.expand_optional(written);
            expanded.unwrap_or_else(|unset| {
                warnings.push(format!("{key}: {unset}"));
                None
            })
        };
        let search_model = global.settings.code_mode.search_model.as_deref();
        let search_model = expand_or_warn("tools.codeMode.searchModel", search_model)
            .filter(|written| !written.trim().is_empty())
            .map(|written| SearchModel::read(written.trim(), folder));
        let scripts = match expand_or_warn("scripts", document["scripts"].as_str()) {
            Some(named) => scripts::read_folder(&folder.join(named), &mut warnings),
            None => Vec::new(),
        };
        Ok(Self {
            file: None,
            project: project.map(Into::into),
            scripts,
            search_model,
            overlooked_server: overlooked,
            tools: global.settings,
            agent_tools,
            servers,
            workspace: workspace.map(Into::into),
            document: Arc::new(document),
            variables,
            warnings,
        })
    }

    /// Turns code mode on wherever the config does not decide it, as the command line does.
    #[must_use]
    pub fn with_code_mode_by_default(mut self) -> Self {
        for tools in self.agent_tools.values_mut().chain([&mut self.tools]) {
            if !tools.decided {
                tools.surface = Surface::CodeMode;
            }
        }
        self
    }

    /// The tool settings of an agent in `agents.list`. Any other agent, and `None`, has the global
    /// ones.
    pub fn tools(&self, agent: Option<&str>) -> &ToolSettings {
        agent
            .and_then(|id| self.agent_tools.get(id))
            .unwrap_or(&self.tools)
    }

    /// The ids in `agents.list`.
    pub fn agent_ids(&self) -> impl Iterator<Item = &str> {
        self.agent_tools.keys().map(String::as_str)
    }

    /// The enabled MCP servers and REST APIs, in the order of the file.
    pub fn servers(&self) -> &[Server] {
        &self.servers
    }

    /// What to tell the user if the file gave no server, but seems to have one in a place where
    /// none is read.
    #[doc(hidden)]
    pub fn overlooked_server(&self) -> Option<&str> {
        self.overlooked_server.as_deref()
    }

    /// The folder for the workspace tools.
    pub fn workspace(&self) -> Option<&Path> {
        self.workspace.as_deref()
    }

    /// The files of the folder that `scripts` names, as they were when the config was read.
    pub fn scripts(&self) -> &[Script] {
        &self.scripts
    }

    /// The model that `tools.codeMode.searchModel` names. All agents share it.
    pub fn search_model(&self) -> Option<&SearchModel> {
        self.search_model.as_ref()
    }

    /// The block `gateway`, with variables expanded. It is checked only here, since other programs
    /// use the name too.
    ///
    /// # Errors
    /// A value in the block has the wrong type, or a token is empty or names an unset variable, or
    /// a named one stands twice or has an unknown agent.
    pub fn gateway(&self) -> Result<GatewaySettings, ConfigError> {
        let is_agent = |id: &str| self.agent_tools.contains_key(id);
        GatewaySettings::read(&self.document, &self.variables, is_agent)
    }

    /// The URL in `gateway.store`, with variables expanded.
    ///
    /// # Errors
    /// It is no PostgreSQL URL, or names an unset variable.
    pub fn store_url(&self) -> Result<Option<String>, ConfigError> {
        const KEY: &str = "gateway.store";
        let url: Option<String> = section::optional(&self.document, KEY)?;
        let url = self.variables.expand_optional(url.as_deref());
        let url = url.map_err(|unset| ConfigError::invalid(KEY, unset.to_string()))?;
        let Some(url) = url.as_deref().map(str::trim).filter(|url| !url.is_empty()) else {
            return Ok(None);
        };
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            let expected = "expected a URL such as postgres://user:password@host/database";
            return Err(ConfigError::invalid(KEY, expected));
        }
        self.secrets().add_if_named_like_one(KEY, url);
        Ok(Some(url.into()))
    }

    /// The settings for agent turns. They are checked only here, since other programs use these
    /// names too.
    ///
    /// # Errors
    /// A value under `models.providers`, `agents` or `plugins` has the wrong type, or lacks a key
    /// that it needs.
    pub fn agents(&self) -> Result<Agents, ConfigError> {
        Ok(Agents {
            providers: section::optional(&self.document, "models.providers")?,
            defaults: section::optional(&self.document, "agents.defaults")?,
            list: section::optional(&self.document, "agents.list")?,
            plugins: section::optional(&self.document, "plugins")?,
        })
    }

    /// The ways to a provider, in the order in which to try them. There is at least one. If
    /// `profile` is one of this provider's, that is the only one.
    ///
    /// # Errors
    /// One of them has a wrong or misspelt key, or its `proxy` or `tls` cannot be read.
    #[doc(hidden)]
    pub fn connections(
        &self,
        provider: &str,
        profile: Option<&str>,
    ) -> Result<Vec<Connection>, ConfigError> {
        let profiles = &self.document["auth"]["profiles"];
        let profile = profile.filter(|id| profiles[id]["provider"] == provider);
        connection::read(&self.document, &self.variables, provider, profile)
    }

    /// Replaces `${NAME}`, `${NAME:-default}` and `${env:NAME}`.
    ///
    /// # Errors
    /// A variable is not set, and has no default.
    pub fn expand(&self, text: &str) -> Result<String, UnsetVariable> {
        self.variables.expand(text)
    }

    /// The credentials that this config and its clones have resolved.
    pub fn secrets(&self) -> &Secrets {
        &self.variables.secrets
    }

    /// What was clamped or ignored. Show these to the user.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The file that was read, if any.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The config as it was written.
    pub fn document(&self) -> &Arc<Value> {
        &self.document
    }

    /// The JSON Schema of a config file, for editors.
    pub fn schema() -> Value {
        schemars::schema_for!(File).to_value()
    }
}

/// The tool settings of each agent in `agents.list`, laid over the global ones.
fn read_agent_tools(
    document: &Value,
    global: &Layers,
    warnings: &mut Vec<String>,
) -> Result<IndexMap<String, ToolSettings>, ConfigError> {
    let list: Vec<Value> = section::optional(document, "agents.list")?;
    let mut agent_tools = IndexMap::new();
    for (index, agent) in list.iter().enumerate() {
        let path = format!("agents.list[{index}]");
        warn_of_agent_runtime(&path, agent, warnings);
        let id_path = format!("{path}.id");
        let id: String = section::read(&id_path, &agent["id"])?;
        let tools_path = format!("{path}.tools");
        let layers = global.clone().add(&tools_path, &agent["tools"], warnings)?;
        if layers.settings.shell && !global.settings.shell {
            warnings.push(format!(
                "{path}.tools.shell has no effect unless the top-level tools.shell is true"
            ));
        }
        if layers.settings.code_mode.search_model != global.settings.code_mode.search_model {
            warnings.push(format!(
                "{path}.tools.codeMode.searchModel is ignored; set it in the top-level `tools`"
            ));
        }
        if agent_tools.insert(id, layers.settings).is_some() {
            return Err(ConfigError::invalid(id_path, "another agent has this id"));
        }
    }
    Ok(agent_tools)
}

fn warn_of_agent_runtime(path: &str, agent: &Value, warnings: &mut Vec<String>) {
    if agent.get("agentRuntime").is_some() {
        warnings.push(format!(
            "{path}.agentRuntime is ignored; set it on a provider or under {path}.models"
        ));
    }
}

impl FromStr for Config {
    type Err = ConfigError;

    /// Reads JSON5.
    fn from_str(text: &str) -> Result<Self, ConfigError> {
        let document = document::parse(text, Path::new("config"));
        Self::from_value(document.map_err(ConfigError::of_document)?)
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Config")
            .field("file", &self.file)
            .field("tools", &self.tools)
            .finish_non_exhaustive()
    }
}

/// A codemode config file.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "it exists for its schema")]
struct File {
    tools: Option<ToolsBlock>,
    mcp_servers: Option<IndexMap<String, server_entry::Entry>>,
    /// The folder for the workspace tools.
    workspace: Option<String>,
    /// A folder of `.js` and `.ts` files, each of which a cell can call as `scripts.<name>`.
    scripts: Option<String>,
    gateway: Option<GatewaySettings>,
    models: Option<Models>,
    auth: Option<AuthBlock>,
    agents: Option<AgentsBlock>,
    plugins: Option<PluginSettings>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it exists for its schema")]
struct Models {
    providers: Option<IndexMap<String, WrittenProvider>>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it exists for its schema")]
struct WrittenProvider {
    #[serde(flatten)]
    settings: ProviderSettings,
    #[serde(flatten)]
    transport: TransportBlock,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it exists for its schema")]
struct AgentsBlock {
    defaults: Option<AgentSettings>,
    list: Option<Vec<ListedAgent>>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it exists for its schema")]
struct ListedAgent {
    #[serde(flatten)]
    settings: AgentSettings,
    tools: Option<ToolsBlock>,
}
