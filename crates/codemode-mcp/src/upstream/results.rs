//! What a server's result says: that a call is complete, needs input, or has become a task.

use codemode::{Json, ToolOutput};
use codemode_advice::servers as advice;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::decode::Reply;

pub(super) enum Step {
    Complete(ToolOutput),
    /// The request is to be made again, with the answers to these questions and this state.
    NeedsInput {
        questions: Map<String, Value>,
        state: Option<String>,
    },
    /// The result has to be fetched with this id.
    Task(String),
}

/// Whose result it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Tool,
    /// A tool that has to be called as a task.
    TaskTool,
    /// A method of the protocol, such as `resources/read`.
    Method,
}

/// The reply to a call.
pub(super) struct Answer {
    /// An object with the key `result`.
    pub text: String,
    /// That result, if it has been read already.
    pub written: Option<Box<Written>>,
}

impl From<String> for Answer {
    fn from(text: String) -> Self {
        Self {
            text,
            written: None,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Written {
    content: Option<Value>,
    structured_content: Option<Json>,
    is_error: Option<Value>,
    #[serde(rename = "_meta")]
    meta: Option<Json>,
    result_type: Option<String>,
    input_requests: Option<Map<String, Value>>,
    request_state: Option<String>,
    task_id: Option<Value>,
    task: Option<Value>,
}

/// The error is what to say of the server.
pub(super) fn read(answer: Answer, role: Role) -> Result<Step, String> {
    let reply = &answer.text;
    let written = match answer.written {
        Some(written) => *written,
        None => result_of(reply)?,
    };
    let as_task = |id: Option<&Value>| Some(Step::Task(id?.as_str()?.into()));
    match written.result_type.as_deref() {
        Some("input_required") => {
            return Ok(Step::NeedsInput {
                questions: written.input_requests.unwrap_or_default(),
                state: written.request_state,
            });
        }
        Some("task") => {
            return as_task(written.task_id.as_ref())
                .ok_or_else(|| advice::unreadable_result("its task has no id"));
        }
        Some("complete") | None => {}
        Some(_) => return Err(advice::unreadable_result("its `resultType` is unknown")),
    }
    if role == Role::Method {
        return Ok(Step::Complete(ToolOutput::json(result_of::<Json>(reply)?)));
    }
    if role == Role::TaskTool
        && let Some(task) = as_task(written.task.as_ref().and_then(|task| task.get("taskId")))
    {
        return Ok(task);
    }

    let mut output = ToolOutput::default();
    output.is_error = written.is_error == Some(Value::Bool(true));
    output.meta = written.meta;
    output.details = written.structured_content;
    output.content = Some(match written.content {
        Some(Value::Array(blocks)) => blocks,
        Some(Value::String(text)) => vec![json!({ "type": "text", "text": text })],
        Some(block) if block["type"].is_string() => vec![block],
        None if output.details.is_some() => Vec::new(),
        _ => {
            output.details = output.details.or(loose_data(reply)?);
            if output.details.is_none() && !output.is_error {
                return Err(advice::NO_CONTENT.into());
            }
            return Ok(Step::Complete(output));
        }
    });
    Ok(Step::Complete(output))
}

/// Some servers give their data as the result itself, and the first revision had it under
/// `toolResult`.
fn loose_data(reply: &str) -> Result<Option<Json>, String> {
    let mut members: Map<String, Value> = result_of(reply)?;
    if let Some(data) = members.shift_remove("toolResult") {
        return Ok(Some(data.into()));
    }
    members.retain(|key, value| {
        !value.is_null() && !matches!(key.as_str(), "_meta" | "isError" | "resultType")
    });
    Ok((!members.is_empty()).then(|| Value::from(members).into()))
}

pub(super) fn result_of<'a, T: Deserialize<'a>>(reply: &'a str) -> Result<T, String> {
    match serde_json::from_str(reply) {
        Ok(Reply { result }) => Ok(result),
        Err(cause) => Err(advice::unreadable_result(&codemode_advice::clip(
            &cause.to_string(),
            300,
        ))),
    }
}
