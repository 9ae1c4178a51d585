//! What other programs keep in a file that is read as ours.

use codemode_dialects::{Dialect, HOOK_EVENTS, is_opencode_entry, is_set};
use serde_json::Value;

use crate::tools;

/// Settings with which a client guards its tools, and which have no effect here.
const FILE_GUARDS: [&str; 9] = [
    "/agent/tool_permissions",
    "/allowedMcpServers",
    "/deniedMcpServers",
    "/permission",
    "/permissions/ask",
    "/permissions/deny",
    "/tools/confirmationRequired",
    "/tools/exclude",
    "/tools/sandbox",
];
/// The same, on a server's entry.
const ENTRY_GUARDS: [&str; 6] = [
    "/codex/agents",
    "/codex/defaultToolsApprovalMode",
    "/experimental_environment",
    "/remote",
    "/sandbox",
    "/sandboxEnabled",
];

/// The document's `tools`, without what Gemini CLI or opencode has put there.
pub(crate) fn our_tools(document: &Value, dialect: Dialect, warnings: &mut Vec<String>) -> Value {
    let mut block = document["tools"].clone();
    let Some(keys) = block.as_object_mut() else {
        return block;
    };
    if dialect == Dialect::Gemini {
        keys.retain(|key, value| {
            tools::KEYS.contains(&key.as_str()) && !(key == "shell" && value.is_object())
        });
    } else if has_opencode_servers(document) {
        // There each key is a glob of tools, which it switches on or off.
        keys.retain(|key, value| {
            let is_ours = tools::KEYS.contains(&key.as_str());
            if !is_ours && *value == false {
                warnings.push(no_effect(&format!("tools.{key}")));
            }
            is_ours
        });
    }
    block
}

fn has_opencode_servers(document: &Value) -> bool {
    let section = document["mcp"].as_object();
    section.is_some_and(|entries| entries.values().any(is_opencode_entry))
}

pub(crate) fn warn_of_file_guards(document: &Value, warnings: &mut Vec<String>) {
    let hooks = HOOK_EVENTS
        .iter()
        .filter(|event| is_set(&document["hooks"][event]));
    let hooks = hooks.map(|event| format!("hooks.{event}"));
    let all = guards(document, &FILE_GUARDS).chain(hooks);
    warnings.extend(all.map(|key| no_effect(&key)));
}

pub(crate) fn warn_of_entry_guards(path: &str, entry: &Value, warnings: &mut Vec<String>) {
    warnings.extend(guards(entry, &ENTRY_GUARDS).map(|key| no_effect(&format!("{path}.{key}"))));
}

/// The dotted path of each guard that is in force.
fn guards(value: &Value, pointers: &[&str]) -> impl Iterator<Item = String> {
    pointers
        .iter()
        .filter(move |pointer| value.pointer(pointer).is_some_and(is_set))
        .map(|pointer| pointer[1..].replace('/', "."))
}

fn no_effect(path: &str) -> String {
    format!(
        "{path} is another program's guard, and has no effect here; guard the tools with \
         tools.deny or tools.requireApproval"
    )
}
