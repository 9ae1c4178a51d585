//! What a caller asks of the core, and what it gets.

use std::path::PathBuf;
use std::sync::Arc;

use codemode::{BoxFuture, Cancellation, Progress, RunContext, RunOptions};

use crate::{
    Image, Question, RuntimeArtifact, Selection, Session, SessionError, TerminalOutcome,
    ToolRequest, ToolTerminal, Usage,
};

pub(crate) type Asker = Arc<dyn Fn(Question) -> BoxFuture<'static, Option<String>> + Send + Sync>;

/// One prompt, to be answered in a session by [`Core::turn`](crate::Core::turn).
///
/// ```
/// use codemode_harness::codemode::Cancellation;
/// use codemode_harness::{Event, Turn};
///
/// let cancellation = Cancellation::default();
/// let turn = Turn::new("Which files changed today?")
///     .model(Some("local/any".into()))
///     .cancel_on(cancellation.clone())
///     .on_event(|event| {
///         if let Event::Text(text) = event {
///             print!("{text}");
///         }
///     });
/// ```
#[derive(Clone)]
#[must_use]
pub struct Turn {
    pub(crate) prompt: String,
    pub(crate) images: Vec<Image>,
    pub(crate) agent: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) profile: Option<String>,
    pub(crate) thinking: Option<String>,
    pub(crate) parent: Option<RunContext>,
    pub(crate) run_options: RunOptions,
    pub(crate) cancellation: Cancellation,
    pub(crate) on_event: Arc<dyn Fn(Event<'_>) + Send + Sync>,
    pub(crate) asker: Option<Asker>,
    pub(crate) awaits_hooks: bool,
    pub(crate) wants_artifact: bool,
    pub(crate) expected_artifact: Option<RuntimeArtifact>,
}

impl Turn {
    /// A turn of the default agent.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self {
            prompt: prompt.into(),
            images: Vec::new(),
            agent: None,
            model: None,
            profile: None,
            thinking: None,
            parent: None,
            run_options: RunOptions::new(),
            cancellation: Cancellation::default(),
            on_event: Arc::new(|_| {}),
            asker: None,
            awaits_hooks: false,
            wants_artifact: false,
            expected_artifact: None,
        }
    }

    /// Adds a picture to the prompt.
    pub fn image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }

    /// Runs as this agent of `agents.list`; `None` is the default one.
    pub fn agent(self, agent: Option<String>) -> Self {
        Self { agent, ..self }
    }

    /// Uses this `provider/model`, with no fallbacks; `None` is the agent's own.
    pub fn model(self, model: Option<String>) -> Self {
        Self { model, ..self }
    }

    /// Uses this auth profile alone for its provider; `None` tries them in the config's order.
    pub fn profile(self, profile: Option<String>) -> Self {
        Self { profile, ..self }
    }

    /// Makes its run a [child](RunOptions::child_of) of this one. If that is a turn's, this turn's
    /// tokens count there too.
    pub fn child_of(self, parent: &RunContext) -> Self {
        Self {
            parent: Some(parent.clone()),
            ..self
        }
    }

    /// Thinks this hard; `None` is the agent's own level.
    pub fn thinking(self, thinking: Option<String>) -> Self {
        Self { thinking, ..self }
    }

    /// Sets the approver, client tools and extensions of the turn's run. The core adds the agent
    /// and the session.
    pub fn run_options(self, run_options: RunOptions) -> Self {
        Self {
            run_options,
            ..self
        }
    }

    /// Ends the turn, and its cell, when this is raised.
    pub fn cancel_on(self, cancellation: Cancellation) -> Self {
        Self {
            cancellation,
            ..self
        }
    }

    /// Takes partial replies and progress. It must not block.
    pub fn on_event(self, on_event: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self {
            on_event: Arc::new(on_event),
            ..self
        }
    }

    /// Puts a harness's questions to the user, and gives their reply as they typed it.
    pub fn ask_user<F>(self, ask: impl Fn(Question) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<String>> + Send + 'static,
    {
        Self {
            asker: Some(Arc::new(move |question| Box::pin(ask(question)))),
            ..self
        }
    }

    /// Waits for the `agent_end` hooks, which otherwise run detached.
    pub fn await_hooks(self) -> Self {
        Self {
            awaits_hooks: true,
            ..self
        }
    }

    /// Has the harness report the program that it runs. With `expected`, the turn starts only on
    /// that very program.
    pub fn runtime_artifact(self, expected: Option<RuntimeArtifact>) -> Self {
        Self {
            wants_artifact: true,
            expected_artifact: expected,
            ..self
        }
    }
}

/// Something that happens during a turn.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// More of the answer's text.
    Text(&'a str),
    /// The model's call begins.
    ToolStarted(&'a ToolRequest),
    /// A call reports progress.
    Progress(&'a Progress),
    /// A call has ended, the model's own or a nested one.
    ToolEnded(&'a ToolTerminal),
    /// A request is made again, or of another model, for this reason. Text since the last call may
    /// come again.
    Retrying(&'a str),
    /// A request of the turn, or of a child agent, has used these tokens.
    Used(Usage),
}

/// A finished turn.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TurnResult {
    /// The answer; empty if the model chose to say nothing.
    pub text: String,
    /// The model and harness that gave it.
    pub selection: Selection,
    /// Over all of the turn's requests, and those of its child agents.
    pub usage: Usage,
    /// The last failed call that nothing has made good.
    pub last_tool_error: Option<ToolTerminal>,
    /// Media for the caller to deliver.
    pub tool_media_urls: Vec<String>,
    /// Those of them that the harness itself made.
    pub host_owned_tool_media_urls: Vec<String>,
    /// The program that ran, if it was asked for.
    pub runtime_artifact: Option<RuntimeArtifact>,
}

/// What an [`agent_end`](crate::HarnessPlugin::agent_end) hook is told.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TurnEnd {
    /// The session's key.
    pub session_key: String,
    /// The agent's id; `None` is the default one.
    pub agent: Option<String>,
    /// How the attempt ended.
    pub result: Result<TurnResult, TurnError>,
    /// Whether the turn has ended with it, and moves to no other profile or model.
    pub is_last: bool,
}

impl TurnEnd {
    pub(crate) fn new(
        session: &Session,
        turn: &Turn,
        result: Result<TurnResult, TurnError>,
    ) -> Self {
        Self {
            session_key: session.key().into(),
            agent: turn.agent.clone(),
            result,
            is_last: true,
        }
    }
}

/// Why a turn has no answer. Known credentials are redacted from the messages.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum TurnError {
    /// The config, a plugin or the turn names something wrong. Nothing was sent.
    #[error("{0}")]
    Config(String),
    /// The provider has no credential. Nothing was sent.
    #[error("{0}")]
    Credential(String),
    /// No harness may run the turn. Nothing was sent.
    #[error("{0}")]
    Selection(String),
    /// The transcript cannot be used.
    #[error(transparent)]
    Session(Arc<SessionError>),
    /// The harness or the model failed.
    #[error("{0}")]
    Attempt(String),
    /// No model gave an answer, and no tool ran.
    #[error("the model gave no answer ({0:?}); try again, or add a fallback model")]
    NoAnswer(TerminalOutcome),
    /// Tools ran, but no answer came.
    #[error(
        "the turn is incomplete: tools ran and side effects happened, but {0}. Check them before \
         you try again"
    )]
    Incomplete(String),
    /// The caller ended it.
    #[error("the turn was cancelled")]
    Cancelled,
}

impl From<SessionError> for TurnError {
    fn from(error: SessionError) -> Self {
        Self::Session(Arc::new(error))
    }
}

/// A plugin's claim to run a turn in a session that a harness owns. Every part must match.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Delegation {
    /// The plugin that asks.
    pub plugin_id: String,
    /// The folder of the store.
    pub store: PathBuf,
    /// The session's key.
    pub session_key: String,
    /// The session's id.
    pub session_id: String,
    /// The harness that owns it.
    pub harness_id: String,
}
