//! What `exec` and `wait` answer. Serialised, these types are exactly what the model reads.

use std::sync::Arc;

use codemode_namespaces::{Json, ToolOutput};
use codemode_vm::{ErrorCode, Output};
use serde::Serialize;

use crate::transcript::Status;

/// The answer to one `exec` or `wait`.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CellResult {
    /// Where the cell stands.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// What the guest wrote since the last answer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<Output>,
    /// The cell is restart-safe, so running it again would do no harm.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replay_safe: bool,
    /// How many calls the journal has served, if the cell resumes another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reused: Option<usize>,
    /// Advice for the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// Counts for the whole run. With `tools.codeMode.telemetry` off, they are not serialised.
    #[serde(skip_serializing_if = "Telemetry::is_hidden")]
    pub telemetry: Telemetry,
}

impl CellResult {
    /// The value of a completed cell.
    pub fn value(&self) -> Option<&Json> {
        if let Outcome::Completed { value } = &self.outcome {
            Some(value)
        } else {
            None
        }
    }

    /// The id with which to `wait` on a suspended cell.
    pub fn run_id(&self) -> Option<&str> {
        if let Outcome::Waiting { run_id, .. } = &self.outcome {
            Some(run_id)
        } else {
            None
        }
    }

    /// As a model gets it: the result as one block of JSON text, then its pictures.
    pub fn to_output(&self) -> ToolOutput {
        let mut answer = ToolOutput::json(Json::new(self).unwrap_or_default());
        answer.is_error = self.status() == Status::Failed;
        for item in &self.output {
            if let Output::Image { mime_type, data } = item {
                answer = answer.with_image(mime_type, data);
            }
        }
        answer
    }

    pub(crate) fn status(&self) -> Status {
        match self.outcome {
            Outcome::Completed { .. } => Status::Completed,
            Outcome::Waiting { .. } => Status::Waiting,
            Outcome::Failed { .. } => Status::Failed,
        }
    }
}

/// Where a cell stands.
#[derive(Debug, Clone, Serialize)]
#[serde(
    tag = "status",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
#[non_exhaustive]
pub enum Outcome {
    /// It has a value.
    #[non_exhaustive]
    Completed {
        /// What it returned, or `null`.
        value: Json,
    },
    /// It is suspended.
    #[non_exhaustive]
    Waiting {
        /// What `wait` takes.
        run_id: String,
        /// Why.
        reason: WaitReason,
        /// The first of the calls and timers that it waits for.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pending_tool_calls: Vec<PendingCall>,
    },
    /// It is over, with no value.
    #[non_exhaustive]
    Failed {
        /// What went wrong, and where.
        error: String,
        /// `None` if the error is the guest's own.
        #[serde(skip_serializing_if = "Option::is_none")]
        code: Option<ErrorCode>,
        /// What ran.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        calls: Vec<CallCount>,
        /// Where a value that was too large is kept.
        #[serde(skip_serializing_if = "Option::is_none")]
        saved: Option<Saved>,
        /// What `exec` takes to run corrected code, with no call made twice.
        #[serde(skip_serializing_if = "Option::is_none")]
        resume: Option<String>,
    },
}

/// Why a cell is suspended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WaitReason {
    /// Calls or timers take long.
    PendingTools,
    /// The guest called `yield_control`.
    Yield,
}

/// A call or timer that has not settled.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PendingCall {
    /// Unique within the cell.
    pub id: String,
    /// The guest's route, such as `callValue`; `sleep` for a timer.
    pub method: &'static str,
    /// The catalog id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
}

/// What became of a failed cell's calls to one tool.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallCount {
    /// The catalog id.
    pub tool: String,
    /// Ran and succeeded.
    pub succeeded: usize,
    /// Ran and failed.
    pub failed: usize,
    /// Started and were cut off.
    pub unknown: usize,
    /// Were queued, or stopped by a guard.
    pub not_started: usize,
}

impl CallCount {
    pub(crate) fn of(tool: &str) -> Self {
        Self {
            tool: tool.into(),
            ..Self::default()
        }
    }
}

/// A value in the run's `results`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Saved {
    /// What `results.load` takes.
    pub id: String,
    /// Its size as JSON.
    pub bytes: usize,
    /// Its type, in the style of TypeScript.
    pub shape: String,
    /// The start of its JSON.
    pub preview: String,
}

/// Counts for a run so far. They hold no inputs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Telemetry {
    /// Tools in the catalog.
    pub catalog_size: usize,
    /// The same, by the first part of their ids.
    pub sources: Sources,
    /// Searches.
    pub search_count: usize,
    /// Requests for a tool's schemas.
    pub describe_count: usize,
    /// Nested calls.
    pub call_count: usize,
    /// The names that the model sees.
    pub visible_tools: Arc<[String]>,
    #[serde(skip)]
    pub(crate) is_shown: bool,
}

impl Telemetry {
    fn is_hidden(&self) -> bool {
        !self.is_shown
    }
}

/// How many tools there are of each kind, which is the first part of their ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Sources {
    /// Core and plugin tools.
    pub openclaw: usize,
    /// The tools of MCP servers and other sources.
    pub mcp: usize,
    /// Client tools.
    pub client: usize,
}
