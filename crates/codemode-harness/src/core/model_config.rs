//! From a model's name in the config to all that a request to it needs.

use std::time::Duration;

use codemode::Config;
use codemode::config::{
    AgentSettings, Agents, Connection, ModelSettings, ProviderSettings, Transport, UnsetVariable,
};
use codemode_system::plain_http_warning;
use serde_json::{Map, Value};
use url::Url;

use super::select::NamedHarness;
use crate::selection::Address;
use crate::{Model, Route, TurnError};

const DEFAULT_API: &str = "openai-completions";
const DEFAULT_MAX_STEPS: u32 = 50;
const DEFAULT_STALL_MS: u64 = 300_000;

/// A provider that needs no config.
struct BuiltIn {
    name: &'static str,
    api: &'static str,
    base_url: &'static str,
    key_variable: &'static str,
}

static BUILT_IN: [BuiltIn; 2] = [
    BuiltIn {
        name: "openai",
        api: "openai-responses",
        base_url: "https://api.openai.com/v1",
        key_variable: "OPENAI_API_KEY",
    },
    BuiltIn {
        name: "anthropic",
        api: "anthropic-messages",
        base_url: "https://api.anthropic.com/v1",
        key_variable: "ANTHROPIC_API_KEY",
    },
];

/// A model's settings for one way to its provider, before a harness is chosen and any credential is read.
pub(super) struct ModelConfig<'a> {
    config: &'a Config,
    provider: ProviderSettings,
    has_auth_header: bool,
    model: Model,
    pub route: Route,
    /// The harness that is configured for it.
    pub harness: Option<NamedHarness>,
}

/// The ways to a model's provider.
pub(super) struct Ways<'a> {
    /// In the order in which to try them. There is at least one.
    pub candidates: Vec<ModelConfig<'a>>,
    /// The provider's own settings, if it has profiles and the user has chosen none of them.
    pub without_profiles: Option<ModelConfig<'a>>,
}

impl<'a> ModelConfig<'a> {
    /// Reads the settings of the `provider/model` in `reference`, for each way to its provider.
    pub(super) fn read(
        config: &'a Config,
        agents: &Agents,
        agent: &AgentSettings,
        reference: &str,
        profile: Option<&str>,
    ) -> Result<Ways<'a>, TurnError> {
        let wrong =
            |problem: String| TurnError::Config(format!("the model {reference:?} {problem}"));
        let (provider, name) = match reference.split_once('/') {
            Some((provider, name)) if !name.is_empty() => (provider, name),
            _ => return Err(wrong("must be written provider/model".into())),
        };
        if !has_provider(agents, reference) {
            return Err(wrong(format!(
                "has no provider; add models.providers.{provider} to the config"
            )));
        }
        let connections = config.connections(provider, profile);
        let mut connections = connections.map_err(|error| TurnError::Config(error.to_string()))?;
        let mut own = None;
        if connections.len() > 1 {
            own = connections.iter().find(|it| it.profile.is_none()).cloned();
            connections.retain(|it| it.profile.is_some() || has_own_key(config, provider, it));
        }
        let layers = Layers {
            agents: [agent, &agents.defaults],
            reference,
        };
        let read = |connection| {
            Self::new(config, &layers, (provider, name), connection)
                .map_err(|unset| wrong(format!("has no address: {unset}")))
        };
        Ok(Ways {
            candidates: usable(connections.into_iter().map(read))?,
            without_profiles: own.and_then(|own| read(own).ok()),
        })
    }

    fn new(
        config: &'a Config,
        layers: &Layers<'_>,
        (provider_name, name): (&str, &str),
        connection: Connection,
    ) -> Result<Self, UnsetVariable> {
        let mut provider = connection.provider;
        if let Some(known) = built_in(provider_name) {
            provider.api.get_or_insert_with(|| known.api.into());
            provider
                .base_url
                .get_or_insert_with(|| known.base_url.into());
        }
        let base_url = config.expand(provider.base_url.as_deref().unwrap_or_default())?;
        let model = Model {
            provider: provider_name.into(),
            name: name.into(),
            api: provider.api.as_deref().unwrap_or(DEFAULT_API).into(),
            base_url: base_url.trim_end_matches('/').into(),
            api_key: None,
            profile: connection.profile,
            transport: connection.transport,
            headers: Vec::new(),
            params: layers.params(&provider),
            thinking: layers.thinking(),
            is_thinking_off: false,
            context_tokens: layers.context_tokens(),
            max_steps: layers.max_steps(),
            stall_timeout: layers.stall_timeout(),
        };
        Ok(Self {
            config,
            route: route_of(&model, &provider),
            harness: layers.harness(&provider),
            has_auth_header: connection.has_auth_header,
            provider,
            model,
        })
    }

    /// Reads the credentials. A harness that does its own sign-in is not failed for the lack of a
    /// key.
    pub(super) fn with_credentials(mut self, harness_signs_in: bool) -> Result<Model, TurnError> {
        let whose = match &self.model.profile {
            Some(id) => format!("the auth profile {id}"),
            None => format!("the provider {}", self.model.provider),
        };
        let lacking = |unset: UnsetVariable| {
            TurnError::Credential(format!("{whose} has no credential: {unset}"))
        };
        self.model.api_key = self.api_key(harness_signs_in).map_err(lacking)?;
        let has_credential = self.model.api_key.is_some() || self.has_auth_header;
        if self.model.profile.is_some() && !has_credential && !harness_signs_in {
            return Err(TurnError::Credential(format!("{whose} needs an `apiKey`")));
        }
        for (header, value) in self.provider.headers {
            let value = self.config.expand(&value).map_err(lacking)?;
            self.model.headers.push((header, value));
        }
        protect_credentials(self.config, &self.model);
        Ok(self.model)
    }

    fn api_key(&self, harness_signs_in: bool) -> Result<Option<String>, UnsetVariable> {
        let template = match (&self.provider.api_key, built_in(&self.model.provider)) {
            _ if self.has_auth_header => return Ok(None),
            (Some(configured), _) => configured.clone(),
            (None, Some(known)) if !harness_signs_in && self.model.profile.is_none() => {
                format!("${{{}}}", known.key_variable)
            }
            (None, _) => return Ok(None),
        };
        match self.config.expand(&template) {
            Ok(key) if key.trim().is_empty() => Ok(None),
            Ok(key) => Ok(Some(key.trim().to_owned())),
            Err(_) if harness_signs_in => Ok(None),
            Err(unset) => Err(unset),
        }
    }
}

/// What an agent and `agents.defaults` say about one model. The agent's own settings win.
struct Layers<'a> {
    agents: [&'a AgentSettings; 2],
    reference: &'a str,
}

impl Layers<'_> {
    /// The model's entries under `models`, the agent's own first.
    fn entries(&self) -> impl DoubleEndedIterator<Item = &ModelSettings> {
        self.agents
            .iter()
            .filter_map(|agent| agent.models.get(self.reference))
    }

    fn params(&self, provider: &ProviderSettings) -> Map<String, Value> {
        let mut params = provider.params.clone();
        for entry in self.entries().rev() {
            params.extend(entry.params.clone());
        }
        params
    }

    fn thinking(&self) -> Option<String> {
        self.agents.iter().find_map(|agent| agent.thinking.clone())
    }

    fn context_tokens(&self) -> Option<u64> {
        self.entries().find_map(|entry| entry.context_tokens)
    }

    fn max_steps(&self) -> u32 {
        let configured = self.agents.iter().find_map(|agent| agent.max_steps);
        configured.unwrap_or(DEFAULT_MAX_STEPS).max(1)
    }

    fn stall_timeout(&self) -> Duration {
        let configured = self.agents.iter().find_map(|agent| agent.stall_timeout_ms);
        let millis = configured.unwrap_or(DEFAULT_STALL_MS);
        Duration::from_millis(millis.clamp(100, 86_400_000))
    }

    fn harness(&self, provider: &ProviderSettings) -> Option<NamedHarness> {
        if let Some(runtime) = self.entries().find_map(|entry| entry.agent_runtime.clone()) {
            return Some(NamedHarness {
                id: runtime.id,
                reason: "the model's agentRuntime",
            });
        }
        let runtime = provider.agent_runtime.clone()?;
        Some(NamedHarness {
            id: runtime.id,
            reason: "the provider's agentRuntime",
        })
    }
}

/// Whether the provider of this `provider/model` is built in or in the config.
pub(super) fn has_provider(agents: &Agents, reference: &str) -> bool {
    let provider = reference.split('/').next().unwrap_or_default();
    agents.providers.contains_key(provider) || built_in(provider).is_some()
}

/// Those that have failed are skipped with a warning, unless all have.
pub(super) fn usable<T>(
    candidates: impl Iterator<Item = Result<T, TurnError>>,
) -> Result<Vec<T>, TurnError> {
    let (mut usable, mut failures) = (Vec::new(), Vec::new());
    for candidate in candidates {
        match candidate {
            Ok(candidate) => usable.push(candidate),
            Err(error) => failures.push(error),
        }
    }
    if usable.is_empty() && !failures.is_empty() {
        return Err(failures.swap_remove(0));
    }
    for failure in failures {
        tracing::warn!(target: "agents", "{failure}; it is skipped");
    }
    Ok(usable)
}

fn has_own_key(config: &Config, provider: &str, own: &Connection) -> bool {
    let has_variable = |known: &BuiltIn| {
        config
            .expand(&format!("${{{}}}", known.key_variable))
            .is_ok()
    };
    own.provider.api_key.is_some()
        || own.has_auth_header
        || built_in(provider).is_some_and(has_variable)
}

fn built_in(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|known| known.name == name)
}

fn route_of(model: &Model, provider: &ProviderSettings) -> Route {
    let url = Url::parse(&model.base_url).ok();
    let origin = url.as_ref().map(|url| url.origin().ascii_serialization());
    let has_username = url.is_some_and(|url| !url.username().is_empty());
    let policy = provider.runtime_policy.as_ref();
    Route {
        provider: model.provider.clone(),
        model: model.name.clone(),
        api: model.api.clone(),
        origin: origin.unwrap_or_default(),
        address: Address(model.base_url.clone()),
        compatible_ids: policy.map(|policy| policy.compatible_ids.clone()),
        has_overrides: !provider.headers.is_empty()
            || !model.params.is_empty()
            || has_username
            || model.transport != Transport::default(),
    }
}

/// Has the model's credentials redacted from messages, and warns if they travel unencrypted.
fn protect_credentials(config: &Config, model: &Model) {
    let mut sent = Vec::new();
    for (header, value) in &model.headers {
        sent.push((header.as_str(), value.as_str()));
    }
    if let Some(key) = &model.api_key {
        sent.push(("apiKey", key));
    }
    let secrets = config.secrets();
    for (name, value) in &sent {
        secrets.add_if_named_like_one(name, value);
    }
    secrets.add_if_named_like_one("baseUrl", &model.base_url);
    if let Some(warning) = plain_http_warning(&model.base_url, sent) {
        let name = &model.provider;
        tracing::warn!(target: "codemode_harness::model", "models.providers.{name}: {warning}");
    }
}
