//! Decisions that every harness must make in the same way.

use codemode::{ToolDefinition, ToolFormat};
use serde_json::Value;

use crate::{AttemptResult, Message, Selection, ToolMessage, ToolRequest};

/// What a model answers in order to say nothing.
pub const SILENT_REPLY: &str = "NO_REPLY";

/// The core's policies for one attempt. It is read-only.
#[derive(Debug, Clone)]
pub struct RuntimePlan {
    pub(crate) selection: Selection,
    pub(crate) tool_format: ToolFormat,
}

/// Why a finished turn has no visible text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TerminalOutcome {
    /// The model gave nothing.
    Empty,
    /// It only reasoned.
    ReasoningOnly,
    /// It only made a plan.
    PlanningOnly,
}

impl RuntimePlan {
    /// The model and harness that were chosen.
    pub fn resolved(&self) -> &Selection {
        &self.selection
    }

    /// A tool in the shape, and within the schema rules, of the model's API.
    pub fn normalize_tool(&self, tool: &ToolDefinition) -> Value {
        self.tool_format.tool(&tool.name, tool)
    }

    /// The conversation as the APIs demand it: each call followed by one result, and no result without a call.
    pub fn repair(&self, messages: Vec<Message>) -> Vec<Message> {
        let (mut repaired, mut messages) = (Vec::with_capacity(messages.len()), messages.into_iter().peekable());
        while let Some(message) = messages.next() {
            let mut results = Vec::new();
            while let Some(Message::Tool(result)) = messages.next_if(|next| matches!(next, Message::Tool(_))) {
                results.push(result);
            }
            let calls = match &message {
                Message::Tool(_) => continue,
                Message::Assistant(answer) => answer.calls.as_slice(),
                _ => &[],
            };
            let answer = |call: &ToolRequest| match results.iter().position(|result| result.call_id == call.id) {
                Some(index) => results.remove(index),
                None => ToolMessage::new(
                    call,
                    "The call was interrupted. It may have had its effect; check before repeating it.",
                    true,
                ),
            };
            let answers: Vec<_> = calls.iter().map(answer).map(Message::Tool).collect();
            repaired.extend([message].into_iter().chain(answers));
        }
        repaired
    }

    /// Whether the model chose to say nothing.
    pub fn is_silent(&self, text: &str) -> bool {
        text.trim() == SILENT_REPLY
    }

    /// `None` for a result that has text, a silent one included. Errors and running turns have no result to classify.
    pub fn classify(&self, result: &AttemptResult) -> Option<TerminalOutcome> {
        result.text.trim().is_empty().then(|| match &result.plan_text {
            Some(plan) if !plan.trim().is_empty() => TerminalOutcome::PlanningOnly,
            _ if result.has_reasoning => TerminalOutcome::ReasoningOnly,
            _ => TerminalOutcome::Empty,
        })
    }
}
