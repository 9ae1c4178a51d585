//! Why the host has ended a cell.

pub const STUCK: &str =
    "The cell awaits a promise that nothing can settle: no call or timer is pending.";
pub const PARSER_CRASHED: &str = "The source is nested too deeply to be parsed. Flatten it.";
pub const TERMINATED: &str = "The cell was terminated.";
pub const CANCELLED: &str = "The call was cancelled, which ended the cell.";
pub const TASK_DROPPED: &str = "The cell's task was dropped by its executor.";

pub fn computed_too_long(limit_ms: u128) -> String {
    format!(
        "The cell computed for more than timeoutMs ({limit_ms}). Look for an endless loop, or \
         split the work with `await yield_control()`."
    )
}

pub fn stalled(factor: u32, limit_ms: u128, computed_ms: u128) -> String {
    format!(
        "The cell did not finish within {factor} times timeoutMs ({limit_ms}), though it computed \
         for only {computed_ms} ms. The host may be overloaded. Check `calls` for what ran, then \
         try again."
    )
}

pub fn too_many_calls(limit: usize) -> String {
    format!("The cell passed maxToolCalls ({limit}). Split the work between cells.")
}

pub fn too_much_output(limit: usize) -> String {
    format!(
        "The cell's output passed maxOutputBytes ({limit}). Write less, or keep large data with \
         `results.save`."
    )
}

pub fn value_too_large(bytes: usize, limit: usize) -> String {
    format!("The value is {bytes} bytes, over maxOutputBytes ({limit}). Return less of it.")
}

/// Follows [`value_too_large`].
pub fn value_is_kept(id: &str) -> String {
    format!(" It is kept: a later cell can read it with `await results.load(\"{id}\")`.")
}

pub fn too_large_to_suspend(heap: usize, limit: usize) -> String {
    format!(
        "The cell has to suspend with a heap of {heap} bytes, over maxSnapshotBytes ({limit}). \
         Drop large data, or keep it with `results.save`, before a slow call or `yield_control`."
    )
}

pub fn not_restart_safe(tool: Option<&str>) -> String {
    let what = tool.unwrap_or("this global");
    format!("A restart-safe cell may not call {what}. Run it without restartSafe.")
}

pub fn worker_is_lost(why: &str) -> String {
    format!("The cell's worker is lost: {why}. Check `calls` for what ran, then try again.")
}

pub fn no_sandbox(cause: &str) -> String {
    format!("The sandbox cannot start: {cause}. Run `codemode doctor` to check this machine.")
}
