//! Code that runs around every call.

use std::sync::Arc;

use crate::{BoxFuture, Json, RunContext, ToolResult, TraceContext};

/// See [`Plugin::before_tool_call`](crate::Plugin::before_tool_call).
pub type BeforeToolCall = Arc<dyn Fn(ToolCall) -> BoxFuture<'static, Verdict> + Send + Sync>;

/// See [`Plugin::after_tool_call`](crate::Plugin::after_tool_call).
pub type AfterToolCall =
    Arc<dyn Fn(ToolCall, ToolResult) -> BoxFuture<'static, ToolResult> + Send + Sync>;

/// A call, as hooks and approvers see it.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ToolCall {
    /// The call's id in the transcript.
    pub id: String,
    /// The id of the `exec` whose cell makes the call.
    pub parent_id: Option<String>,
    /// The tool's catalog id, whatever route led to it; for code mode's `exec`, that name.
    pub tool_id: String,
    /// The tool's name, as its origin spells it.
    pub tool_name: String,
    /// `code_mode_exec` for code mode's own `exec`, which tells it from a shell of that name.
    pub tool_kind: Option<&'static str>,
    /// For that `exec`, `javascript` or `typescript`.
    pub tool_input_kind: Option<&'static str>,
    /// The input, as earlier hooks left it.
    pub input: Json,
    /// The run that makes the call.
    pub run: Arc<RunContext>,
    /// For an approver: each rule that asks about the call, in words for a person.
    pub reasons: Vec<String>,
    /// Its place in a distributed trace, or else that of whatever caused it.
    pub trace: Option<TraceContext>,
}

/// What a hook decides before a call.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Verdict {
    /// Go on.
    Allow,
    /// Go on with this input.
    Rewrite(Json),
    /// Do not run the tool, for this reason.
    Block(String),
}
