//! The blocks `models`, `agents` and `plugins`, which only agent turns read.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// Everything that decides how a turn runs. See [`Config::agents`](crate::Config::agents).
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Agents {
    /// `models.providers`.
    pub providers: IndexMap<String, ProviderSettings>,
    /// `agents.defaults`.
    pub defaults: AgentSettings,
    /// `agents.list`.
    pub list: Vec<AgentSettings>,
    /// `plugins`.
    pub plugins: PluginSettings,
}

/// Where a model is served. Strings may hold variables; see
/// [`Config::expand`](crate::Config::expand).
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProviderSettings {
    /// The root of the API.
    pub base_url: Option<String>,
    /// The wire format, such as `openai-completions`.
    pub api: Option<String>,
    /// The credential.
    pub api_key: Option<String>,
    /// Sent with each request.
    pub headers: IndexMap<String, String>,
    /// Added to the body of each request.
    pub params: Map<String, Value>,
    /// The harness for this provider's models.
    pub agent_runtime: Option<AgentRuntime>,
    /// The harnesses that can stand in for this provider's API.
    pub runtime_policy: Option<RuntimePolicy>,
}

impl fmt::Debug for ProviderSettings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ProviderSettings")
            .field("api", &self.api)
            .finish_non_exhaustive()
    }
}

/// Names a harness.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AgentRuntime {
    /// The harness's id, or `auto`.
    pub id: String,
}

/// What a provider declares about harnesses.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RuntimePolicy {
    /// The ids of compatible harnesses.
    pub compatible_ids: Vec<String>,
}

/// One agent, or the defaults for all.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct AgentSettings {
    /// The name that `--agent` takes.
    pub id: String,
    /// The model, and those to fall back on.
    pub model: Option<ModelChoice>,
    /// Settings for single models, by `provider/model`.
    pub models: IndexMap<String, ModelSettings>,
    /// The system prompt.
    pub instructions: Option<String>,
    /// `false` leaves the workspace's `AGENTS.md` out of that.
    pub workspace_instructions: Option<bool>,
    /// How hard a reasoning model thinks, such as `off`, `low` or `high`.
    #[serde(alias = "thinkingDefault")]
    pub thinking: Option<String>,
    /// The most requests to the model in one turn.
    pub max_steps: Option<u32>,
    /// How long a model may send nothing.
    pub stall_timeout_ms: Option<u64>,
    /// Which agents this one's cells may start.
    pub subagents: Option<Subagents>,
}

/// `"provider/model"`, or that with fallbacks.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected \"provider/model\" or { primary, fallbacks }"
)]
#[non_exhaustive]
pub enum ModelChoice {
    /// One model.
    One(String),
    /// Several, tried in order.
    #[non_exhaustive]
    WithFallbacks {
        /// The first.
        primary: String,
        /// The others.
        #[serde(default)]
        fallbacks: Vec<String>,
    },
}

impl ModelChoice {
    /// The models, in the order in which they are tried.
    pub fn in_order(&self) -> Vec<String> {
        match self {
            Self::One(model) => vec![model.clone()],
            Self::WithFallbacks { primary, fallbacks } => {
                std::iter::once(primary).chain(fallbacks).cloned().collect()
            }
        }
    }
}

/// Settings for one model.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ModelSettings {
    /// The harness for this model.
    pub agent_runtime: Option<AgentRuntime>,
    /// Added to the body of each request, over the provider's.
    pub params: Map<String, Value>,
    /// The context budget in tokens.
    pub context_tokens: Option<u64>,
}

/// Which agents another may start.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Subagents {
    /// Their ids, or `*`.
    pub allow_agents: Vec<String>,
}

/// Which harness plugins are on.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct PluginSettings {
    /// If set, the only ones.
    pub allow: Option<Vec<String>>,
    /// Settings for each, by id.
    pub entries: IndexMap<String, PluginEntry>,
}

/// Settings for one plugin.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct PluginEntry {
    /// Overrides the plugin's own default.
    pub enabled: Option<bool>,
    /// Whatever the plugin reads.
    pub config: Value,
}
