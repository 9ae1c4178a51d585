//! Hooks that guard some tools by name, and would not see those names behind the gateway.

use codemode_dialects::HOOK_EVENTS;
use serde_json::Value;

use crate::list::{items, strings};
use crate::stay::{Stay, stay_if};

/// Refuses a server if the settings have a hook for its tools, whose names start with `prefix`.
pub(crate) fn check(settings: &Value, prefix: &str) -> Result<(), Stay> {
    let hooks = HOOK_EVENTS
        .iter()
        .flat_map(|event| items(&settings["hooks"][event]));
    let mut matchers = hooks.flat_map(|hook| strings(&hook["matcher"]));
    stay_if(
        matchers.any(|matcher| singles_out(matcher, prefix)),
        Stay::Guarded("a hook"),
    )
}

/// The tools are not known yet, so the regular expression is judged by how it starts.
fn singles_out(matcher: &str, prefix: &str) -> bool {
    let names_server = matcher.match_indices("mcp").any(|(start, _)| {
        let is_special = |letter: char| !letter.is_ascii_alphanumeric() && !"_-".contains(letter);
        let literal = matcher[start..]
            .split(is_special)
            .next()
            .unwrap_or_default();
        literal.starts_with(prefix) || prefix.starts_with(literal)
    });
    let is_for_any_server = matcher.split('|').any(|alternative| {
        let alternative = alternative.trim_start_matches(['^', '(']);
        let has_open_start = alternative.starts_with(['.', '_']);
        has_open_start && alternative.contains(char::is_alphanumeric)
    });
    names_server || is_for_any_server
}
