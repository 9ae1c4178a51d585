//! What is said from inside the sandbox.

pub const NO_MODULES: &str =
    "A cell has no modules: remove `import`, `export` and `require`, and use the globals.";
pub const NO_TYPESCRIPT: &str = "This build has no TypeScript support. Write JavaScript.";
pub const NESTED_TOO_DEEPLY: &str = "The source is nested too deeply. Flatten it.";
pub const STRAY_BRACE: &str = "SyntaxError: a `}` has no `{`";
/// Follows a `ReferenceError`.
pub const MAY_BE_A_TYPE: &str = ". If it is a type argument, set `language` to \"typescript\".";
pub const NO_PICTURE: &str = "image() takes a block like { data: base64, mimeType: \"image/png\" }";
pub const TOO_MANY_ITEMS: &str = "The input holds over 2,000,000 items. Send less at once.";
pub const TOO_LARGE_TO_SAVE: &str =
    "The value is over maxOutputBytes, and at over 16 MiB too large to save. Return less of it.";
pub const CALL_FAILED: &str = "The call failed.";

pub fn shell_command(command: &str) -> String {
    format!(
        "`{command}` looks like a shell command, but JavaScript is expected. Write code that \
         calls tools, such as `return await tools.search(\"shell\")`."
    )
}

/// The subject is `The value` or `The input`.
pub fn too_large(subject: &str) -> String {
    format!("{subject} is over 16 MiB as JSON. Send less at once.")
}

pub fn too_deep(subject: &str, levels: usize) -> String {
    format!("{subject} is nested over {levels} levels deep.")
}

pub fn unreadable_result(cause: &str) -> String {
    format!("The result cannot be read: {cause}")
}

pub fn out_of_memory(limit: usize) -> String {
    format!(
        "The cell passed memoryLimitBytes ({limit}). Keep less data at once, or make fewer calls \
         at a time."
    )
}

pub fn too_many_pictures(mebibytes: usize) -> String {
    format!("The cell's pictures passed {mebibytes} MiB. Show fewer at once.")
}

pub fn setup_failed(cause: &str) -> String {
    format!("The cell's globals could not be set up: {cause}")
}

pub fn no_random_bytes(cause: &str) -> String {
    format!("The system gave no random bytes: {cause}")
}

/// Follows the engine's own words on a text that is no JSON. `start` is a JSON string.
pub fn text_starts_with(start: &str) -> String {
    format!("; the text starts with {start}")
}

pub const PARSED_ALREADY: &str = "; it was given an object and no text, so use that as it is";

/// Follows an error's message.
pub fn in_script(script: &str) -> String {
    format!(" (in {script})")
}

pub fn open_quote_in_csv(row: usize) -> String {
    format!(
        "A quote in row {row} of the CSV is never closed. If its fields are not quoted, use \
         `split` on the text."
    )
}
