//! The block `tools`, and an agent's own laid over it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{CodeModeSettings, ConfigError, Rule, rule, section};

const SHELL_ID: &str = "openclaw:core:exec";
/// The keys of a [`ToolsBlock`].
pub(crate) const KEYS: [&str; 9] = [
    "codeMode",
    "toolSearch",
    "swarm",
    "shell",
    "allow",
    "deny",
    "directOnly",
    "requireApproval",
    "rules",
];

/// What one agent may use, and how it is shown.
///
/// ```
/// use codemode_config::Config;
///
/// let text = "{
///     tools: { deny: ['delete_*'] },
///     agents: { list: [{ id: 'reader', tools: { deny: ['write_*'] } }] },
/// }";
/// let config: Config = text.parse()?;
/// assert_eq!(config.tools(None).deny, ["delete_*"]);
/// // An agent's own policy only narrows the global one.
/// assert_eq!(config.tools(Some("reader")).deny, ["delete_*", "write_*"]);
/// # Ok::<(), codemode_config::ConfigError>(())
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ToolSettings {
    /// What the model sees.
    pub surface: Surface,
    /// The limits of code mode.
    pub code_mode: CodeModeSettings,
    /// The limits of Swarm.
    pub swarm: SwarmSettings,
    /// Whether the workspace has a shell.
    pub shell: bool,
    /// The global allow list and the agent's own, where set. A tool must match a glob in each.
    pub allow: Vec<Vec<String>>,
    /// Globs of tools that are absent.
    pub deny: Vec<String>,
    /// Globs of tools that stay visible in code mode, outside the catalog.
    pub direct_only: Vec<String>,
    /// Globs of tools whose every call needs a yes.
    pub require_approval: Vec<String>,
    /// The global rules, and then the agent's own.
    pub rules: Vec<Rule>,
    /// Something was said for or against code mode.
    pub(crate) decided: bool,
}

impl ToolSettings {
    /// The shell is registered once, for all agents, so only policy can take it from one.
    pub(crate) fn deny_shell_if_off(&mut self) {
        if !self.shell && !self.deny.iter().any(|glob| glob == SHELL_ID) {
            self.deny.push(SHELL_ID.into());
        }
    }
}

/// How tools are shown to a model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Surface {
    /// Each tool as itself.
    #[default]
    Direct,
    /// `exec` and `wait`.
    CodeMode,
    /// `tool_search`, `tool_describe` and `tool_call`.
    ToolSearch,
}

/// The block `tools.swarm`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SwarmSettings {
    /// Whether cells may start child agents.
    pub enabled: bool,
    /// One cell's children that run at once. More queue.
    #[schemars(range(min = 1, max = 128))]
    pub max_concurrent: usize,
    /// One cell's unfinished children.
    #[schemars(range(min = 1, max = 10_000))]
    pub max_children_per_group: usize,
    /// One cell's children in all.
    #[schemars(range(min = 1, max = 100_000))]
    pub max_total_per_group: usize,
    /// The agent that children run as, if not their parent's.
    pub default_agent_id: Option<String>,
}

impl Default for SwarmSettings {
    fn default() -> Self {
        Self {
            enabled: false,
            max_concurrent: 8,
            max_children_per_group: 50,
            max_total_per_group: 200,
            default_agent_id: None,
        }
    }
}

/// A `tools` block as it is written.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ToolsBlock {
    /// Turns code mode on or off, and sets its limits.
    #[schemars(with = "Option<Switch<CodeModeSettings>>")]
    code_mode: Option<Value>,
    /// Turns Tool Search on.
    #[schemars(with = "Option<Switch<ToolSearch>>")]
    tool_search: Option<Value>,
    /// Lets cells start child agents.
    #[schemars(with = "Option<Switch<SwarmSettings>>")]
    swarm: Option<Value>,
    /// Adds a shell to the workspace tools.
    shell: Option<bool>,
    /// Globs; only tools that match exist.
    allow: Option<Vec<String>>,
    /// Globs; tools that match do not exist.
    deny: Vec<String>,
    /// Globs; tools that match are shown beside `exec`.
    direct_only: Vec<String>,
    /// Globs; each call to a tool that matches needs a yes.
    require_approval: Vec<String>,
    /// Each denies a call or asks about it, by its input and by what was called before.
    rules: Vec<Rule>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it exists for its schema")]
enum Switch<T> {
    Flag(bool),
    Block(T),
}

#[derive(Deserialize, JsonSchema)]
struct ToolSearch {
    enabled: Option<bool>,
    mode: Option<ToolSearchMode>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ToolSearchMode {
    Code,
    Tools,
    Directory,
}

/// The blocks read so far, merged key by key.
#[derive(Clone, Default)]
pub(crate) struct Layers {
    code_mode: Option<Map<String, Value>>,
    tool_search: Option<Value>,
    swarm: Map<String, Value>,
    pub settings: ToolSettings,
}

impl Layers {
    /// Lays a block over the others. Policy only narrows: an agent cannot allow what is denied to
    /// all.
    pub(crate) fn add(
        mut self,
        path: &str,
        value: &Value,
        warnings: &mut Vec<String>,
    ) -> Result<Self, ConfigError> {
        let Some(block) = section::read::<Option<ToolsBlock>>(path, value)? else {
            return Ok(self);
        };
        warn_of_unknown_keys(path, value, warnings);
        let code_mode_path = format!("{path}.codeMode");
        let swarm_path = format!("{path}.swarm");
        if let Some(value) = &block.code_mode {
            let keys = section::switch::<CodeModeSettings>(&code_mode_path, value, warnings)?;
            self.code_mode.get_or_insert_default().extend(keys);
        }
        if let Some(value) = &block.swarm {
            let keys = section::switch::<SwarmSettings>(&swarm_path, value, warnings)?;
            self.swarm.extend(keys);
        }
        if let Some(value) = &block.tool_search {
            self.tool_search = Some(value.clone());
        }

        self.settings.swarm = section::read(&swarm_path, &self.swarm.clone().into())?;
        self.settings.code_mode = self.limits(&code_mode_path, &block, warnings)?;
        self.choose_surface(path)?;
        self.add_policy(path, block)?;
        Ok(self)
    }

    /// The merged limits of code mode, of which `newest` is the top layer.
    fn limits(
        &self,
        path: &str,
        newest: &ToolsBlock,
        warnings: &mut Vec<String>,
    ) -> Result<CodeModeSettings, ConfigError> {
        let merged = self.code_mode.clone().unwrap_or_default();
        let has_ttl = merged.contains_key("snapshotTtlSeconds");
        let mut limits: CodeModeSettings = section::read(path, &merged.into())?;
        if limits.durable && !has_ttl {
            limits.snapshot_ttl_seconds = 24 * 60 * 60;
        }
        if limits.languages.is_empty() {
            return Err(ConfigError::invalid(
                format!("{path}.languages"),
                "expected at least one language",
            ));
        }
        let default = limits.search_default_limit;
        let most = limits.max_search_limit;
        if default > most
            && let Some(written) = &newest.code_mode
            && written.get("searchDefaultLimit").is_some()
        {
            warnings.push(format!(
                "{path}.searchDefaultLimit is {default}, over maxSearchLimit; using {most}"
            ));
        }
        limits.search_default_limit = default.min(most);
        Ok(limits)
    }

    fn choose_surface(&mut self, path: &str) -> Result<(), ConfigError> {
        let searching = self.tool_search_surface(path)?;
        let enabled = self.settings.code_mode.enabled;
        self.settings.surface = match (enabled, searching) {
            (Some(true), _) => Surface::CodeMode,
            (Some(false), Surface::CodeMode) => Surface::Direct,
            _ => searching,
        };
        self.settings.decided =
            enabled.is_some() || (self.code_mode.is_none() && searching == Surface::ToolSearch);
        Ok(())
    }

    /// The surface that `toolSearch` asks for by itself.
    fn tool_search_surface(&self, path: &str) -> Result<Surface, ConfigError> {
        let search: ToolSearch = match &self.tool_search {
            None | Some(Value::Bool(false)) => return Ok(Surface::Direct),
            Some(Value::Bool(true)) => return Ok(Surface::CodeMode),
            Some(value) => section::read(&format!("{path}.toolSearch"), value)?,
        };
        if search.enabled == Some(false) {
            return Ok(Surface::Direct);
        }
        Ok(match search.mode {
            None | Some(ToolSearchMode::Code) => Surface::CodeMode,
            Some(ToolSearchMode::Tools | ToolSearchMode::Directory) => Surface::ToolSearch,
        })
    }

    fn add_policy(&mut self, path: &str, block: ToolsBlock) -> Result<(), ConfigError> {
        let settings = &mut self.settings;
        let had_shell = settings.shell;
        settings.shell = block.shell.unwrap_or(had_shell);
        if had_shell {
            settings.deny_shell_if_off();
        }
        settings.allow.extend(block.allow);
        settings.deny.extend(block.deny);
        settings.direct_only.extend(block.direct_only);
        settings.require_approval.extend(block.require_approval);
        settings
            .rules
            .extend(rule::placed(&format!("{path}.rules"), block.rules)?);
        Ok(())
    }
}

fn warn_of_unknown_keys(path: &str, block: &Value, warnings: &mut Vec<String>) {
    let Some(block) = block.as_object() else {
        return;
    };
    for key in block.keys() {
        if !KEYS.contains(&key.as_str()) {
            let schema = schemars::schema_for!(ToolsBlock).to_value();
            let advice = section::unknown_key(key, &schema);
            warnings.push(format!("{path}.{key}: {advice}"));
        }
    }
}
