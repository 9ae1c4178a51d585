//! One call by a model, and its answer.

use std::any::Any;
use std::sync::Arc;

use codemode_namespaces::{Cancellation, Json, Progress, ToolCall, ToolOutput, TraceContext};

use crate::approver::{self, Approval, Approver};
use crate::id::fresh_id;
use crate::result::CellResult;

pub(crate) type ProgressSink = Arc<dyn Fn(Progress) + Send + Sync>;

/// A model's call to one of [`Run::tools`](crate::Run::tools).
///
/// ```
/// # use codemode_bridge as codemode;
/// use codemode::{CodeMode, Invocation, RunOptions};
/// use serde_json::json;
///
/// let codemode = CodeMode::builder().config("{ tools: { codeMode: true } }".parse()?).build()?;
/// let call = Invocation::new("exec", json!({ "code": "return 6 * 7" })).id("call_1");
/// let for_the_model = codemode.run(RunOptions::new())?.call_blocking(call).into_output();
/// assert!(for_the_model.to_text().contains(r#""value":42"#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Invocation {
    pub(crate) name: String,
    pub(crate) arguments: Json,
    pub(crate) caller: Caller,
    pub(crate) cancellation: Cancellation,
    pub(crate) delivered: Option<Cancellation>,
}

/// Whom a call, and the nested calls of its cell, answer to.
#[derive(Clone)]
pub(crate) struct Caller {
    pub id: String,
    pub approver: Option<Approver>,
    pub is_asked_in_rounds: bool,
    pub trace: Option<TraceContext>,
    pub progress: Option<ProgressSink>,
    pub attachment: Option<Arc<dyn Any + Send + Sync>>,
}

impl Invocation {
    /// The name and arguments as the model gave them. Wrong ones are answered with an error for it
    /// to read.
    pub fn new(name: impl Into<String>, arguments: impl Into<Json>) -> Self {
        let caller = Caller {
            id: fresh_id("call"),
            approver: None,
            is_asked_in_rounds: false,
            trace: None,
            progress: None,
            attachment: None,
        };
        Self {
            name: name.into(),
            arguments: arguments.into(),
            caller,
            cancellation: Cancellation::default(),
            delivered: None,
        }
    }

    /// Uses the model's own id for the call in the transcript.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.caller.id = id.into();
        self
    }

    /// Replaces the run's approver for this call and, for an `exec`, for its cell's whole life.
    pub fn approver<F>(mut self, approve: impl Fn(ToolCall) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.caller.approver = Some(approver::boxed(approve));
        self
    }

    /// The same with an approver that may give a [wider yes](Approval). A cell asks it about one
    /// call of a tool at a time.
    pub fn scoped_approver<F>(mut self, ask: impl Fn(ToolCall) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Approval> + Send + 'static,
    {
        self.caller.approver = Some(approver::scoped(ask));
        self
    }

    /// For such an approver that can be reached only a few times: if its first answer about a tool
    /// does not cover the other calls, it is asked about all of those at once.
    #[doc(hidden)]
    pub fn approvals_in_rounds(mut self) -> Self {
        self.caller.is_asked_in_rounds = true;
        self
    }

    /// Makes the call a part of this distributed trace.
    pub fn trace(mut self, context: TraceContext) -> Self {
        self.caller.trace = Some(context);
        self
    }

    /// Takes the progress of this call and, for an `exec`, of its cell's nested calls. It must not
    /// block.
    pub fn on_progress(mut self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.caller.progress = Some(Arc::new(report));
        self
    }

    /// Passes a value of the host's to the tool and, for an `exec`, to each tool that its cell
    /// calls, as [`CallContext::attachment`](codemode_namespaces::CallContext::attachment).
    pub fn attach(mut self, attachment: Arc<dyn Any + Send + Sync>) -> Self {
        self.caller.attachment = Some(attachment);
        self
    }

    /// Ends the call when this is raised. Unlike dropping the future, it still gives an answer,
    /// with earlier output.
    pub fn cancel_on(self, cancellation: Cancellation) -> Self {
        Self {
            cancellation,
            ..self
        }
    }

    /// Promises to raise this flag once the answer has left this host, or never will. A durable
    /// cell that has ended stays in its store until then, so a crash does not lose its result.
    #[doc(hidden)]
    pub fn delivered_on(mut self, flag: Cancellation) -> Self {
        self.delivered = Some(flag);
        self
    }
}

/// `{}` for an input that was left out.
pub(crate) fn or_empty(input: Json) -> Json {
    if input.as_str() == "null" {
        serde_json::json!({}).into()
    } else {
        input
    }
}

/// The answer to an [`Invocation`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Answer {
    /// From `exec` or `wait`.
    Cell(Box<CellResult>),
    /// From any other tool, failures included.
    Tool(ToolOutput),
}

impl Answer {
    /// What to send to the model.
    pub fn into_output(self) -> ToolOutput {
        match self {
            Self::Cell(result) => result.to_output(),
            Self::Tool(output) => output,
        }
    }
}
