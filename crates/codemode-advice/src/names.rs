//! A name that leads to nothing, and the nearest that do.

pub const NO_FUNCTION: &str = "There is no such function.";
pub const ADDED_MEANWHILE: &str =
    "That tool appeared after this cell had started. Call it in the next cell.";
pub const NO_ROUTE: &str = "There is no such tool or function.";
pub const RELATIVE_PATH: &str =
    "A path may have no `.` or `..` segment. API.list() gives the paths.";

fn nearest_or(nearest: &[&str], otherwise: impl FnOnce() -> String) -> String {
    if nearest.is_empty() {
        otherwise()
    } else {
        format!("Nearest: {}.", nearest.join(", "))
    }
}

pub fn no_tool(name: &str, nearest: &[&str]) -> String {
    let advice = nearest_or(nearest, || "Search for one that does the job.".into());
    format!("There is no tool {name:?}. {advice}")
}

pub fn is_a_tool_of_a_source(name: &str, path: &str) -> String {
    format!("There is no tool {name:?}. Nearest: {path}; MCP tools are called only that way.")
}

pub fn ambiguous(name: &str, ids: &[&str]) -> String {
    format!(
        "The name {name:?} is ambiguous. Call one of these by its id: {}.",
        ids.join(", ")
    )
}

pub fn no_shortcut(name: &str, id: &str) -> String {
    format!("tools.{name} is no shortcut. Use tools.callValue({id:?}, input).")
}

pub fn not_shown(name: &str, shown: &str) -> String {
    format!("There is no tool {name:?}. The tools are: {shown}.")
}

/// `as_tool` is the path of a tool that has this name.
pub fn no_source(name: &str, nearest: &[&str], as_tool: Option<&str>, all: &[&str]) -> String {
    let advice = nearest_or(nearest, || match as_tool {
        Some(path) => format!("Call {path}."),
        None => format!("The servers are: {}.", all.join(", ")),
    });
    format!("There is no server MCP.{name}. {advice}")
}

pub fn source_is_down(name: &str, problem: &str) -> String {
    format!("The server {name} is unavailable: {problem}")
}

pub const STILL_STARTING: &str = "it is still starting; try again in a moment";
pub const SOURCE_PANICKED: &str = "its code panicked";
pub const NEVER_STARTED: &str = "it ended before it had started";

pub fn no_tool_in_source(source: &str, tool: &str, nearest: &[&str]) -> String {
    let advice = nearest_or(nearest, || {
        format!("Object.keys(MCP.{source}) lists its tools.")
    });
    format!("There is no tool MCP.{source}.{tool}. {advice}")
}

pub fn not_offered(source: &str, group: &str) -> String {
    format!("MCP.{source} offers no {group}.")
}

pub fn no_file(path: &str, nearest: Option<&str>) -> String {
    let nearest = nearest
        .map(|path| format!(" Nearest: {path}."))
        .unwrap_or_default();
    format!("There is no file {path:?}. API.list() gives the paths.{nearest}")
}

pub fn no_saved_result(id: &str) -> String {
    format!(
        "There is no saved result {id:?}: it was deleted, expired, or made room for newer ones."
    )
}

pub fn anothers_saved_result(id: &str) -> String {
    format!(
        "There is no saved result {id:?}: it belongs to a different session. Get the data again \
         in this one."
    )
}
