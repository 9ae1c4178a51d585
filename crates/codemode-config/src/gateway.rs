//! The block `gateway`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::variables::Variables;
use crate::{ConfigError, section};

const TOKENS: &str = "gateway.tokens";
const MAX_NAME_BYTES: usize = 64;
const USUAL_IDLE_SECONDS: u32 = 2 * 3600;

/// The block `gateway`, for serving over HTTP.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GatewaySettings {
    /// Bearer tokens. Each is a client of its own.
    #[schemars(with = "Vec<WrittenToken>")]
    pub tokens: Vec<String>,
    /// Values of the `Host` header to accept, beside loopback names and the address that is
    /// served.
    pub allowed_hosts: Vec<String>,
    /// Values of the `Origin` header to accept. Requests from any other web page are refused.
    pub allowed_origins: Vec<String>,
    /// For how many seconds a client may do nothing, before its run ends.
    idle_seconds: Option<u32>,
    /// A PostgreSQL URL, for durable cells that any replica can continue. Without one they are kept
    /// in the state folder.
    // Only `store_url` reads it, so another program's key of this name does no harm.
    #[schemars(with = "Option<String>")]
    store: IgnoredAny,
    /// Those of the tokens that have a name.
    #[serde(skip)]
    pub named_tokens: Vec<NamedToken>,
}

/// An entry of `gateway.tokens` that says whose it is.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct NamedToken {
    /// What traces, logs and metrics call its callers.
    pub name: String,
    /// The bearer token.
    pub token: String,
    /// The agent in `agents.list` whose settings its callers get.
    pub agent: Option<String>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it exists for its schema")]
enum WrittenToken {
    Plain(String),
    Named(NamedToken),
}

impl GatewaySettings {
    /// How long a client may do nothing, before its run ends.
    pub fn idle_time(&self) -> Duration {
        Duration::from_secs(self.idle_seconds.unwrap_or(USUAL_IDLE_SECONDS).into())
    }

    pub(crate) fn read(
        document: &Value,
        variables: &Variables,
        is_agent: impl Fn(&str) -> bool,
    ) -> Result<Self, ConfigError> {
        let mut block = document["gateway"].clone();
        let mut named = Vec::new();
        let entries = block.get_mut("tokens").and_then(Value::as_array_mut);
        for (index, entry) in entries.into_iter().flatten().enumerate() {
            if entry.is_object() {
                let token: NamedToken = section::read(&format!("{TOKENS}[{index}]"), entry)?;
                *entry = token.token.clone().into();
                named.push((index, token));
            }
        }
        let settings: Option<Self> = section::read("gateway", &block)?;
        let mut settings = settings.unwrap_or_default();
        for token in &mut settings.tokens {
            *token = variables
                .expand(token)
                .map_err(|unset| ConfigError::invalid(TOKENS, unset.to_string()))?;
            if token.trim().is_empty() {
                return Err(ConfigError::invalid(
                    TOKENS,
                    "a token is empty; give it a long random value",
                ));
            }
            variables.secrets.add(token);
        }
        for (index, mut token) in named {
            token.token.clone_from(&settings.tokens[index]);
            if let Some(fault) = settings.fault_of(&token, &is_agent) {
                return Err(ConfigError::invalid(format!("{TOKENS}[{index}]"), fault));
            }
            settings.named_tokens.push(token);
        }
        Ok(settings)
    }

    fn fault_of(&self, new: &NamedToken, is_agent: impl Fn(&str) -> bool) -> Option<&'static str> {
        let same_tokens = self
            .tokens
            .iter()
            .filter(|token| token.trim() == new.token.trim());
        if !(1..=MAX_NAME_BYTES).contains(&new.name.len()) || new.name.contains(char::is_control) {
            Some("expected a name of 1 to 64 bytes, on one line")
        } else if self.named_tokens.iter().any(|known| known.name == new.name) {
            Some("another token has this name; give each its own")
        } else if same_tokens.count() > 1 {
            Some("another entry has this token; give each its own")
        } else if !new.agent.as_deref().is_none_or(is_agent) {
            // Its callers would get the global policy, which is wider.
            Some("its agent is not in agents.list; add it there")
        } else {
            None
        }
    }
}
