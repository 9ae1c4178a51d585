//! All that a request to a model needs.

use std::fmt;
use std::time::Duration;

use codemode::config::Transport;
use serde_json::{Map, Value};

/// A model as the core has resolved it. A harness uses it as it is.
#[derive(Clone)]
#[non_exhaustive]
pub struct Model {
    /// The provider's name.
    pub provider: String,
    /// The provider's own name for the model.
    pub name: String,
    /// The wire format.
    pub api: String,
    /// The root of the API, with no slash at its end. It may have a query.
    pub base_url: String,
    /// The key. A harness that does its own sign-in gets only one that the user put in the config.
    pub api_key: Option<String>,
    /// The auth profile that the key comes from.
    pub profile: Option<String>,
    /// Its proxy and certificates.
    pub transport: Transport,
    /// Sent with each request.
    pub headers: Vec<(String, String)>,
    /// Added to the body of each request.
    pub params: Map<String, Value>,
    /// How hard to think.
    pub thinking: Option<String>,
    /// It must not think, even if it would by default. `thinking` is then `None`.
    pub is_thinking_off: bool,
    /// The context budget.
    pub context_tokens: Option<u64>,
    /// The most requests in one attempt.
    pub max_steps: u32,
    /// How long the model may send nothing.
    pub stall_timeout: Duration,
}

/// `provider/model`.
impl fmt::Display for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.provider, self.name)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
