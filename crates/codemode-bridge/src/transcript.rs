//! The record of each finished call.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use codemode_namespaces::{Json, ToolCall, ToolError, ToolResult, TraceContext};
use serde::{Deserialize, Serialize};

use crate::approver::Approval;

/// Takes a record for each `exec`, `wait`, nested call and direct call, once, when it ends.
/// A closure that takes `&Record` is one.
pub trait Transcript: Send + Sync + 'static {
    /// Runs on the call's own task, so it should be quick. A panic here loses this record and
    /// nothing else.
    fn record(&self, record: &Record<'_>);

    /// Runs when a call begins, whose [`trace`](ToolCall::trace) is then that of its cause. What
    /// this gives takes that place: in its record, for its tool, and for its cell's calls.
    fn begin(&self, _call: &ToolCall) -> Option<TraceContext> {
        None
    }
}

impl<F: Fn(&Record<'_>) + Send + Sync + 'static> Transcript for F {
    fn record(&self, record: &Record<'_>) {
        self(record);
    }
}

/// One finished call.
#[derive(Debug)]
#[non_exhaustive]
pub struct Record<'a> {
    /// Its id, its parent `exec`, its tool, its run, and its input as the hooks left it.
    pub call: &'a ToolCall,
    /// How it ended.
    pub status: Status,
    /// Whether the tool is free of side effects. It is for `exec` and `wait`, whose nested calls
    /// have their own.
    pub replay_safe: bool,
    /// When it began.
    pub started_at: SystemTime,
    /// How long it took, hooks and approval included.
    pub duration: Duration,
    /// What the caller got.
    pub result: &'a ToolResult,
    /// The last answer about it, if anybody was asked.
    pub approval: Option<Approval>,
}

impl Record<'_> {
    /// The result as JSON: its details, else its content, else the error's message.
    pub fn output(&self) -> Json {
        match self.result {
            Ok(output) => output
                .details
                .clone()
                .unwrap_or_else(|| Json::new(&output.content).unwrap_or_default()),
            Err(error) => Json::new(&error.to_string()).unwrap_or_default(),
        }
    }
}

/// How a call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It succeeded.
    Completed,
    /// The cell is suspended.
    Waiting,
    /// It ran and failed.
    Failed,
    /// It started and was cut off, so its effect is unknown.
    Cancelled,
    /// It did not start.
    Blocked,
}

/// A call that is under way. Dropping it writes the record, so that a call which is cut off leaves
/// one too.
pub(crate) struct Recording<'a> {
    pub call: ToolCall,
    /// What the record says if the call ends now.
    pub status: Status,
    pub approval: Option<Approval>,
    replay_safe: bool,
    result: Option<ToolResult>,
    started_at: SystemTime,
    started: Instant,
    transcripts: &'a [Arc<dyn Transcript>],
}

impl<'a> Recording<'a> {
    pub(crate) fn begin(
        transcripts: &'a [Arc<dyn Transcript>],
        mut call: ToolCall,
        replay_safe: bool,
    ) -> Self {
        for transcript in transcripts {
            if let Ok(Some(own)) = catch_unwind(AssertUnwindSafe(|| transcript.begin(&call))) {
                call.trace = Some(own);
            }
        }
        Self {
            call,
            approval: None,
            status: Status::Blocked,
            replay_safe,
            result: None,
            started_at: SystemTime::now(),
            started: Instant::now(),
            transcripts,
        }
    }

    /// `result` is called only if somebody will read it.
    pub(crate) fn finish(mut self, result: impl FnOnce() -> ToolResult) {
        if !self.transcripts.is_empty() {
            self.result = Some(result());
        }
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        let tool = &self.call.tool_id;
        let duration = self.started.elapsed();
        tracing::debug!(
            target: "code_mode",
            id = self.call.id, caller = self.call.run.caller, tool, status = ?self.status, ?duration,
            "call ended"
        );
        if self.transcripts.is_empty() {
            return;
        }
        let cut_off = || Err(ToolError::new(codemode_advice::calls::CUT_OFF));
        let record = Record {
            result: &self.result.take().unwrap_or_else(cut_off),
            call: &self.call,
            status: self.status,
            approval: self.approval,
            replay_safe: self.replay_safe,
            started_at: self.started_at,
            duration,
        };
        for transcript in self.transcripts {
            let _ = catch_unwind(AssertUnwindSafe(|| transcript.record(&record)));
        }
    }
}
