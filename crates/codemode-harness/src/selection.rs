//! What a harness is asked before it gets a turn, what it answers, and what was chosen.

/// The id of the harness that takes every turn which no other claims.
pub const EMBEDDED: &str = "openclaw";

/// Where a turn would go. It holds no secret.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Route {
    /// The provider's name, which by itself is no reason to claim a turn.
    pub provider: String,
    /// The provider's own name for the model.
    pub model: String,
    /// The wire format.
    pub api: String,
    /// The scheme, host and port of the API.
    pub origin: String,
    /// The harnesses that the provider declares compatible. `None` is undeclared, which is not
    /// allowed.
    pub compatible_ids: Option<Vec<String>>,
    /// The user set headers, request parameters, a proxy or certificates, which a harness would
    /// have to reproduce.
    pub has_overrides: bool,
    pub(crate) address: Address,
}

/// A URL's path may hold a secret, so a route only compares it.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Address(pub String);

impl std::fmt::Debug for Address {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("..")
    }
}

impl Route {
    /// Whether the root of the API is exactly this URL, given with no slash at its end.
    pub fn is_at(&self, base_url: &str) -> bool {
        self.address.0 == base_url
    }

    /// What holds for both of two candidate routes: the ids that both declare, and the overrides of
    /// either.
    #[must_use]
    pub fn and(self, other: &Self) -> Self {
        let other_ids = other.compatible_ids.as_deref().unwrap_or_default();
        let mut ids = self.compatible_ids.unwrap_or_default();
        ids.retain(|id| other_ids.contains(id));
        Self {
            compatible_ids: Some(ids),
            has_overrides: self.has_overrides || other.has_overrides,
            ..self
        }
    }
}

/// A harness's answer about a route.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Support {
    /// It can run the turn. Under `auto` the highest priority wins, and of equal ones the first
    /// registered.
    Yes {
        /// Its claim.
        priority: i32,
    },
    /// It cannot, for this reason.
    No(String),
}

/// What was chosen for a turn, and why.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Selection {
    /// `provider/model`.
    pub model: String,
    /// The harness's id.
    pub harness: String,
    /// Such as `the provider's agentRuntime`, `the session's owner` or `auto`.
    pub reason: &'static str,
}
