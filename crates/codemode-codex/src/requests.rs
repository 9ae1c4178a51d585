//! What Codex asks of us during a turn: tool calls, approvals and questions.

use codemode_harness::codemode::BoxFuture;
use codemode_harness::{
    Attempt, Message, ModelError, Question, ToolMessage, ToolRequest, ToolTerminal, UserAnswer,
};
use serde_json::{Map, Value, json};

use crate::mirror::{COMMAND, Mirror, PATCH, QUESTION, list, text};
use crate::{content, settings};

/// What the approver is shown of a request to run a command.
const COMMAND_DETAILS: [&str; 5] = [
    "command",
    "cwd",
    "reason",
    "networkApprovalContext",
    "additionalPermissions",
];

pub(crate) type Answer<'a> = BoxFuture<'a, Result<Value, ModelError>>;

/// `None` for a request that we do not serve, which Codex takes for a no.
pub(crate) fn answer<'a>(
    attempt: &'a Attempt,
    mirror: &mut Mirror<'_>,
    method: &str,
    params: Value,
) -> Result<Option<Answer<'a>>, ModelError> {
    let answer: Answer<'a> = match method {
        "item/tool/call" => {
            let call = ToolRequest::new(
                text(&params["callId"]),
                text(&params["tool"]),
                params["arguments"].to_string(),
            );
            mirror.record_call(&call)?;
            Box::pin(call_tool(attempt, call))
        }
        "item/commandExecution/requestApproval" => {
            let shown = pick(&params, &COMMAND_DETAILS);
            Box::pin(decide(attempt, COMMAND, shown.into()))
        }
        "item/fileChange/requestApproval" => {
            Box::pin(decide(attempt, PATCH, patch_details(mirror, &params)))
        }
        "item/tool/requestUserInput" => {
            let arguments = Value::from(pick(&params, &["questions"]));
            let call = ToolRequest::new(text(&params["itemId"]), QUESTION, arguments.to_string());
            mirror.record_call(&call)?;
            Box::pin(ask_all(attempt, call, arguments))
        }
        _ => return Ok(None),
    };
    Ok(Some(answer))
}

/// Those of these fields that are set.
fn pick(params: &Value, keys: &[&str]) -> Map<String, Value> {
    keys.iter()
        .filter(|key| !params[key].is_null())
        .map(|&key| (key.into(), params[key].clone()))
        .collect()
}

async fn call_tool(attempt: &Attempt, call: ToolRequest) -> Result<Value, ModelError> {
    let result = attempt.call_tool(&call).await?;
    Ok(content::tool_result(&result))
}

/// What the approver is shown of a patch. The request does not repeat the changes, so they come
/// from the call that it is about.
fn patch_details(mirror: &Mirror<'_>, params: &Value) -> Value {
    let mut shown = match mirror.running(text(&params["itemId"])) {
        Some(call) => serde_json::from_str(&call.arguments).unwrap_or_default(),
        None => Map::new(),
    };
    shown.extend(pick(params, &["reason", "grantRoot"]));
    shown.into()
}

/// A yes is for this one action; Codex would remember any wider one.
async fn decide(attempt: &Attempt, tool: &str, input: Value) -> Result<Value, ModelError> {
    let is_approved =
        settings::shell_folder(attempt).is_some() && attempt.approve_native(tool, input).await;
    Ok(json!({ "decision": if is_approved { "accept" } else { "decline" } }))
}

/// Puts each question to the user, and records the answers as the call's result.
async fn ask_all(
    attempt: &Attempt,
    call: ToolRequest,
    arguments: Value,
) -> Result<Value, ModelError> {
    let mut answers = Map::new();
    for asked in list(&arguments["questions"]) {
        // A secret would be echoed, and stored in the transcript.
        if asked["isSecret"] == true {
            continue;
        }
        let replies = Vec::from_iter(ask(attempt, asked).await);
        answers.insert(text(&asked["id"]).into(), json!({ "answers": replies }));
    }
    let mut terminal = ToolTerminal::new(&call.id, &call.name, arguments);
    terminal.mutates = false;
    attempt.observe_tool_terminal(&terminal);

    let result = ToolMessage::new(&call, json!({ "answers": answers }).to_string(), false);
    let result = attempt.apply_middleware(result).await;
    // Codex takes only this form, so it gets no answers if the middleware has withheld them.
    let answers = serde_json::from_str(&result.text).unwrap_or_else(|_| json!({ "answers": {} }));
    attempt.record(Message::Tool(result))?;
    Ok(answers)
}

/// The label that the user chose, or their own words.
async fn ask(attempt: &Attempt, asked: &Value) -> Option<String> {
    let mut words = text(&asked["question"]).to_owned();
    let mut labels = Vec::new();
    for option in list(&asked["options"]) {
        let label = text(&option["label"]);
        words += &format!("\n  {label}: {}", text(&option["description"]));
        labels.push(label);
    }
    let takes_text = labels.is_empty() || asked["isOther"] == true;
    let question = Question::new(words).choices(labels.clone(), takes_text);
    match attempt.ask(&question).await? {
        UserAnswer::Choice(index) => labels.get(index).map(|&label| label.to_owned()),
        UserAnswer::Text(words) => Some(words),
        _ => None,
    }
}
