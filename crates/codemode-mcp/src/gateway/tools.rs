//! Tools and their results, as MCP writes them.

use codemode::config::{Surface, ToolSettings};
use codemode::{Answer, Json, ToolDefinition};
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool};
use serde::Deserialize;
use serde_json::{Value, json};

/// What a result may hold beside its output and its value.
const RESULT_OVERHEAD_CHARS: usize = 32 << 10;
/// The most that Claude Code lets a tool ask for.
const MAX_RESULT_CHARS: usize = 500_000;

pub(super) fn listed(definition: ToolDefinition, settings: &ToolSettings) -> Tool {
    let meta = control_meta(&definition.name, settings);
    let mut input: JsonObject = definition.input_schema.parse().unwrap_or_default();
    // A client that checks this would refuse the whole list for one tool's sake.
    input.insert("type".into(), "object".into());
    let mut tool = Tool::new(definition.name, definition.description, input);
    let output = definition
        .output_schema
        .and_then(|schema| schema.parse::<JsonObject>().ok());
    let is_object = |schema: &JsonObject| schema.get("type").is_some_and(|kind| kind == "object");
    tool.output_schema = output.filter(is_object).map(Into::into);
    tool.annotations = definition
        .annotations
        .and_then(|annotations| annotations.parse().ok());
    tool.title = definition.label;
    tool.meta = meta.and_then(|meta| serde_json::from_value(meta).ok());
    tool
}

/// Claude Code hides a server's tools until its model searches for them, and moves a long result to
/// a file. The tools through which all others are reached need neither.
fn control_meta(name: &str, settings: &ToolSettings) -> Option<Value> {
    let is_control = matches!(
        (settings.surface, name),
        (Surface::CodeMode, "exec" | "wait")
            | (
                Surface::ToolSearch,
                "tool_search" | "tool_describe" | "tool_call"
            )
    );
    let longest = 2 * settings.code_mode.max_output_bytes + RESULT_OVERHEAD_CHARS;
    is_control.then(|| {
        json!({
            "anthropic/alwaysLoad": true,
            "anthropic/maxResultSizeChars": longest.min(MAX_RESULT_CHARS),
        })
    })
}

/// The result, and about how many bytes it has.
pub(super) fn result(answer: Answer) -> (CallToolResult, usize) {
    // A cell's result is for the model, and a client that got it twice might show it twice.
    let is_cell = matches!(answer, Answer::Cell(_));
    let output = answer.into_output();
    let blocks = output.blocks().into_owned();
    let mut details = if is_cell { None } else { output.details };
    // A body may be any JSON, and older clients refuse all but an object here.
    details.take_if(|body| output.http.is_some() && !body.as_str().starts_with('{'));
    let json_bytes = [&details, &output.meta]
        .into_iter()
        .flatten()
        .map(|json: &Json| json.as_str().len());
    let bytes = blocks.iter().map(size).chain(json_bytes).sum();

    let block = |block: &Value| {
        ContentBlock::deserialize(block).unwrap_or_else(|_| ContentBlock::text(block.to_string()))
    };
    let content = blocks.iter().map(block).collect();
    let mut result = if output.is_error {
        CallToolResult::error(content)
    } else {
        CallToolResult::success(content)
    };
    result.structured_content = details.and_then(|details| details.parse().ok());
    result.meta = output.meta.and_then(|meta| meta.parse().ok());
    (result, bytes)
}

/// Nearly all of a content block is in its strings.
fn size(block: &Value) -> usize {
    match block {
        Value::String(text) => text.len(),
        Value::Object(members) => members.values().map(size).sum(),
        _ => 0,
    }
}
