//! The trait that a harness implements.

use codemode::BoxFuture;
use serde_json::Value;

use crate::{
    Attempt, AttemptResult, Message, Model, ModelError, Route, RuntimeArtifact, Support, Usage,
};

/// Runs prepared attempts. A new model API needs no harness, only a [`Provider`](crate::Provider).
///
/// Once a harness has a turn, its failure or panic is the turn's: no other harness replays it.
pub trait Harness: Send + Sync + 'static {
    /// What `agentRuntime.id` names.
    fn id(&self) -> &str;

    /// A name for people.
    fn label(&self) -> &str {
        self.id()
    }

    /// Whether it can run a turn on this route.
    fn supports(&self, route: &Route) -> Support;

    /// The `provider/model` for which a name of its own stands, such as `mine/…`. The turn is then
    /// its own, as if the config had named it. It is not asked about a provider that the config
    /// or the core knows.
    fn resolve_model_alias(&self, _name: &str) -> Option<String> {
        None
    }

    /// Runs one attempt. It should end soon after [`Attempt::cancellation`] is raised.
    ///
    /// # Errors
    /// The model or the runtime failed. A [`Transient`](crate::ModelErrorKind::Transient) error
    /// lets the core try the next auth profile or fallback model on this harness, and a refused
    /// credential the next profile. Any other ends the turn.
    fn run_attempt<'a>(
        &'a self,
        attempt: &'a Attempt,
    ) -> BoxFuture<'a, Result<AttemptResult, ModelError>>;

    /// Forgets the thread that it bound to a session which is now being reset.
    fn reset<'a>(&'a self, _thread: &'a Value) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// Gets an answer from a model whose tools have settled, with no tools at all. `None` if it
    /// cannot promise that.
    ///
    /// # Errors
    /// The model gave no answer. The turn is then [`Incomplete`](crate::TurnError::Incomplete).
    fn finalize_settled_turn<'a>(
        &'a self,
        _request: &'a Finalization,
    ) -> Option<BoxFuture<'a, Result<FinalAnswer, ModelError>>> {
        None
    }

    /// Whether it would still run the very program that an earlier attempt reported.
    fn validate_runtime_artifact(&self, _expected: &RuntimeArtifact) -> bool {
        false
    }

    /// Whether it reaches a model through [`Attempt::provider`], so that an `api` which none
    /// speaks is an error in the config.
    fn needs_provider(&self) -> bool {
        false
    }

    /// Whether it always signs in by itself, so that the core need not find a credential.
    fn owns_auth_bootstrap(&self) -> bool {
        false
    }

    /// The plugins that may run turns in the model-locked sessions that it owns.
    fn delegated_execution_plugin_ids(&self) -> Vec<String> {
        Vec::new()
    }
}

/// All that finalisation gets: no tools, no hooks and no way to ask the user.
#[non_exhaustive]
pub struct Finalization {
    /// The model of the attempt.
    pub model: Model,
    /// The provider for its API, if one is registered.
    pub provider: Option<std::sync::Arc<dyn crate::Provider>>,
    /// The whole transcript, and then the core's prompt. It must not be cut to fit.
    pub messages: Vec<Message>,
}

/// The narrow result of finalisation, which can hold no tool call.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FinalAnswer {
    /// The answer.
    pub text: String,
    /// What it cost.
    pub usage: Usage,
}

impl FinalAnswer {
    /// An answer from its parts.
    pub fn new(text: impl Into<String>, usage: Usage) -> Self {
        Self {
            text: text.into(),
            usage,
        }
    }
}
