//! How clients write the settings with which they guard tools.

use serde_json::Value;

/// The events at which a hook can stop a call, in Claude Code, Codex and Gemini CLI.
pub const HOOK_EVENTS: [&str; 3] = ["PreToolUse", "PermissionRequest", "BeforeTool"];

/// Whether a setting says anything.
pub fn is_set(setting: &Value) -> bool {
    match setting {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        Value::Bool(true) | Value::Number(_) => true,
    }
}
