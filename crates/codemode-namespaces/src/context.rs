//! For whom a tool runs.

use std::any::Any;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use serde_json::Value;

use crate::{Cancellation, TraceContext};

/// One agent's use of one tool list. The host fills it in; codemode only passes it on.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct RunContext {
    /// Unique to the run.
    pub run_id: String,
    /// The agent, which selects its settings in `agents.list`.
    pub agent_id: Option<String>,
    /// The conversation's id.
    pub session_id: Option<String>,
    /// The conversation's name.
    pub session_key: Option<String>,
    /// Whose run it is, for the operator: the name of its token.
    pub caller: Option<String>,
    /// Who spoke to the agent.
    pub sender: Option<String>,
    /// Where they spoke.
    pub channel: Option<String>,
    /// The host's own sandbox policy, for tools that obey one.
    pub sandbox_policy: Value,
    /// The run whose cell has started this one, such as a Swarm child's parent.
    pub parent: Option<Arc<RunContext>>,
    /// What the host has attached to the run, for code that knows its type.
    pub attachment: Option<Arc<dyn Any + Send + Sync>>,
    /// The config as it was written.
    pub config: Arc<Value>,
    /// Raised when the run ends.
    pub cancellation: Cancellation,
}

// The attachment is shared and `Sync`, so whatever changes in it is guarded already.
impl UnwindSafe for RunContext {}
impl RefUnwindSafe for RunContext {}

impl fmt::Debug for RunContext {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The config may hold credentials.
        formatter
            .debug_struct("RunContext")
            .field("run_id", &self.run_id)
            .field("agent_id", &self.agent_id)
            .finish_non_exhaustive()
    }
}

/// One call to a tool. The default belongs to no run, which serves for testing a tool alone.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct CallContext {
    /// The run that makes the call.
    pub run: Arc<RunContext>,
    /// The call's id in the transcript.
    pub call_id: String,
    /// Raised when the call is over: answered, timed out, or cut off with its cell or run.
    pub cancellation: Cancellation,
    /// What the host has attached to the model's call, for tools that know its type.
    pub attachment: Option<Arc<dyn Any + Send + Sync>>,
    /// To be passed on to whatever the tool calls.
    pub trace: Option<TraceContext>,
    on_progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    on_pause: Option<Arc<dyn Fn() -> Box<dyn Send + Sync> + Send + Sync>>,
}

impl CallContext {
    /// A context whose progress goes to `on_progress`.
    pub fn new(
        run: Arc<RunContext>,
        call_id: String,
        on_progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Self {
        Self {
            run,
            call_id,
            cancellation: Cancellation::default(),
            attachment: None,
            trace: None,
            on_progress: Some(Arc::new(on_progress)),
            on_pause: None,
        }
    }

    /// Sets how the host stops the tool's timeout, for as long as what `pause` returns is kept.
    #[must_use]
    #[doc(hidden)]
    pub fn on_pause(
        mut self,
        pause: impl Fn() -> Box<dyn Send + Sync> + Send + Sync + 'static,
    ) -> Self {
        self.on_pause = Some(Arc::new(pause));
        self
    }

    /// Awaits something whose time does not count against the tool's timeout, such as a person's
    /// answer.
    pub async fn untimed<T>(&self, wait: impl Future<Output = T>) -> T {
        let _paused = self.on_pause.as_ref().map(|pause| pause());
        wait.await
    }

    /// Tells the caller that work goes on, and starts the tool's timeout afresh. A call lasts at
    /// most twelve times its timeout in all.
    pub fn progress(&self, progress: Progress) {
        if let Some(report) = &self.on_progress {
            report(progress);
        }
    }
}

impl fmt::Debug for CallContext {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("CallContext")
            .field("call_id", &self.call_id)
            .finish_non_exhaustive()
    }
}

/// How far a call has got.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// Work done, in any unit.
    pub done: f64,
    /// All the work, if known.
    pub total: Option<f64>,
    /// For a person to read.
    pub message: Option<String>,
}

impl Progress {
    /// `done` of `total`.
    pub fn new(done: f64, total: Option<f64>) -> Self {
        Self {
            done,
            total,
            message: None,
        }
    }

    /// Adds words.
    #[must_use]
    pub fn with_message(self, message: impl Into<String>) -> Self {
        Self {
            message: Some(message.into()),
            ..self
        }
    }
}
