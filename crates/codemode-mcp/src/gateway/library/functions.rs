//! The library's functions as trusted tools, and its approval callback. They are reached over the
//! connection that it opened, so no other process can call them.

use codemode::{
    BoxFuture, CallContext, Json, Plugin, RunContext, Tool, ToolCall, ToolDefinition, ToolError,
    ToolOutput, ToolResult,
};
use codemode_advice::calls::FUNCTION_GAVE_NO_ANSWER;
use rmcp::RoleServer;
use rmcp::service::Peer;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::gateway::peer;
use crate::relay::Question;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Declaration {
    name: String,
    description: String,
    input_schema: Value,
    output_schema: Option<Value>,
    read_only: bool,
    needs_approval: bool,
}

/// JSON crosses as text, so that neither side's SDK reads it or changes a number.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Json(String),
    Error(String),
    /// An error after which the function may have had its effect.
    Unknown(String),
}

struct Function {
    definition: ToolDefinition,
    library: Peer<RoleServer>,
}

pub(super) fn plugin(declared: &Value, library: &Peer<RoleServer>) -> serde_json::Result<Plugin> {
    let mut plugin = Plugin::new("local");
    for declared in Vec::<Declaration>::deserialize(declared)? {
        let mut definition = ToolDefinition::new(declared.name, declared.description);
        definition.input_schema = declared.input_schema.into();
        definition.output_schema = declared.output_schema.map(Into::into);
        definition.replay_safe = declared.read_only;
        definition.needs_approval = declared.needs_approval;
        let library = library.clone();
        plugin = plugin.tool(Function {
            definition,
            library,
        });
    }
    Ok(plugin)
}

impl Tool for Function {
    fn definition(&self) -> &ToolDefinition {
        &self.definition
    }

    fn call(&self, input: Json, context: CallContext) -> BoxFuture<'_, ToolResult> {
        Box::pin(async move {
            let params = about_call(&self.definition.name, &input, &context.run);
            let answer = ask(&self.library, "codemode/call", params).await;
            match Outcome::deserialize(answer) {
                Ok(Outcome::Json(text)) => {
                    Ok(ToolOutput::json(serde_json::from_str::<Json>(&text)?))
                }
                Ok(Outcome::Error(message)) => Err(ToolError::new(message)),
                Ok(Outcome::Unknown(message)) => Err(ToolError::new(message).cut_off()),
                Err(_) => Err(ToolError::new(FUNCTION_GAVE_NO_ANSWER).cut_off()),
            }
        })
    }
}

pub(super) async fn is_approved(library: Peer<RoleServer>, call: ToolCall) -> bool {
    let mut params = about_call(&call.tool_name, &call.input, &call.run);
    params["id"] = call.tool_id.into();
    params["reasons"] = call.reasons.into();
    ask(&library, "codemode/approve", params).await["approved"] == true
}

fn about_call(name: &str, input: &Json, run: &RunContext) -> Value {
    json!({ "name": name, "json": input.as_str(), "conversation": run.session_id })
}

/// Gives `null` if there is no answer. Dropping the future cancels the request.
async fn ask(library: &Peer<RoleServer>, method: &str, params: Value) -> Value {
    let question = Question {
        method: method.into(),
        params,
        server: String::new(),
    };
    let (reply, answer) = oneshot::channel();
    peer::ask(library, question, reply).await;
    answer.await.ok().and_then(Result::ok).unwrap_or_default()
}
