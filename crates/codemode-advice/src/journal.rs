//! What a model is told of resumed and durable cells.

use crate::clip;

const MAX_INPUT_CHARS: usize = 1500;
const ON_PURPOSE: &str = "A cell without `resume` can make this write on purpose.";

pub const NOT_RESUMABLE: &str = "`resume` names no failed cell of this session: it is unknown, \
                                 expired, or being resumed right now. Nothing ran.";
pub const TOO_LARGE: &str = "This cell cannot be resumed, as its calls' inputs and results were \
                             too large to keep. `calls` says what ran.";
pub const JOURNAL_TOO_LARGE: &str = "this cell's journal is over 64 MiB; read less in one cell";
pub const NOT_READY: &str = "Another gateway is still at work on this cell, or servers are still \
                             starting. Call wait again.";
pub const WORKER_LOST: &str = "its worker has died";
pub const DIVERGED: &str = "on replay it did not do what its journal holds";

pub fn resume_with(id: &str) -> String {
    format!(
        "To finish, call exec with the whole corrected code and resume: \"{id}\". Calls that \
         succeeded give their results again, and are not repeated."
    )
}

pub fn in_doubt(tool: &str) -> String {
    format!(
        "This write to {tool} was sent before, with no clear answer, so it may have taken effect. \
         It is not made again; check what became of it. {ON_PURPOSE}"
    )
}

pub fn changed_write(tool: &str, recorded: &str, given: &str) -> String {
    format!(
        "This write to {tool} was not made. At this point the earlier attempt made one with \
         another input.\nThen: {}\nNow: {}\nGive the same input to go on from there. {ON_PURPOSE}",
        clip(recorded, MAX_INPUT_CHARS),
        clip(given, MAX_INPUT_CHARS)
    )
}

pub fn not_sent(tool: &str, cause: &str) -> String {
    format!("{tool} was not called, since the cell is durable and {cause}. Tell the user.")
}

pub fn cannot_suspend(cause: &str) -> String {
    format!("The cell is durable and cannot be suspended, since {cause}. Tell the user.")
}

pub fn cannot_go_on(cause: &str) -> String {
    format!(
        "The cell cannot go on now: {cause}. No new call was made, and it is kept. Wait again when \
         that is mended, or end it with `terminate`."
    )
}

pub fn store_failed(cause: &str) -> String {
    format!("The cell is kept as it was last stored, but {cause}. Call wait again later.")
}

pub fn changed_source(name: &str) -> String {
    format!("the server {name}, which it has called, is gone or has another command or URL")
}

pub fn missing_tool(tool: &str) -> String {
    format!("{tool}, which it has called, is not available")
}
