//! Policy globs that name a tool as a model or a client sees it, and not by its id.

use globset::Glob;

use crate::Entry;
use crate::names::{camel_cased, shortcut};

/// What to write for a glob that names tools as a cell does (`MCP.github.createIssue`) or as a
/// client does (`mcp__github__create_issue`). It is empty for any other glob.
///
/// ```
/// use codemode_catalog::{Entry, Origin, ToolDefinition, right_spelling};
///
/// let tool = Entry::new(Origin::Server("github".into()), ToolDefinition::new("create_issue", ""));
/// assert_eq!(right_spelling("createIssue", &[tool]), ["mcp:github:create_issue"]);
/// ```
#[doc(hidden)]
pub fn right_spelling(glob: &str, entries: &[Entry]) -> Vec<String> {
    let Ok(parsed) = Glob::new(glob) else {
        return Vec::new();
    };
    let matcher = parsed.compile_matcher();
    let is_named = |entry: &Entry, tool: &str| {
        let names = other_names(entry, tool);
        names.iter().any(|name| matcher.is_match(name))
    };
    let mut spellings = Vec::new();
    for entry in entries {
        let names_the_server = glob == format!("mcp__{}", entry.origin().name());
        // What matches a tool with no name means all of its origin's.
        let spelling = if names_the_server || is_named(entry, "") {
            format!("{}*", id_start(entry))
        } else if is_named(entry, entry.name()) {
            entry.id().into()
        } else {
            continue;
        };
        if spellings.last() != Some(&spelling) {
            spellings.push(spelling);
        }
    }
    spellings
}

/// The names by which cells and clients would know a tool of this entry's origin.
fn other_names(entry: &Entry, tool: &str) -> Vec<String> {
    let server = entry.origin().name();
    let in_cell = camel_cased(server);
    let starts = [
        String::new(),
        id_start(entry).into(),
        format!("MCP.{in_cell}."),
        format!("MCP.{server}."),
        format!("{in_cell}."),
        format!("{server}."),
        format!("{server}:"),
        format!("{server}/"),
        format!("{server}_"),
        format!("{server}__"),
        format!("mcp_{server}_"),
        format!("mcp__{server}__"),
        "tools.".into(),
    ];
    if tool.is_empty() {
        return starts.into();
    }
    let ends = [tool.into(), camel_cased(tool), shortcut(tool)];
    let with_each_end = |start| ends.iter().map(move |end| format!("{start}{end}"));
    starts.iter().flat_map(with_each_end).collect()
}

fn id_start(entry: &Entry) -> &str {
    entry.id().strip_suffix(entry.name()).unwrap_or_default()
}
