//! Reads what the engine says of an error.

use codemode_advice::guest as advice;
use codemode_protocol::{ErrorCode, Failure, MAX_MESSAGE_BYTES, shorten};
use rquickjs::{Array, Coerced, Object, Value};

use crate::encode::well_formed;
use crate::position::{FILE_NAME, Position};

const MAX_FRAMES: usize = 5;
const MAX_FUNCTION_NAME_BYTES: usize = 80;
const SHELL_COMMANDS: &str = "\
    apt awk bash brew cargo cat cd chmod cp curl date df diff docker du echo env export find gh \
                              git go grep head jq kubectl ls make mkdir mv node npm npx pip pnpm \
                              printf ps pwd python python3 rg rm sed sh sort ssh sudo tail tar \
                              touch tree uname wc wget which whoami yarn";

/// A frame of a stack trace that lies in the cell's code.
pub(crate) struct StackFrame {
    /// Empty for a function with no name.
    pub function: String,
    pub position: Position,
}

impl StackFrame {
    /// Reads `at name (cell:3:7)` or `at cell:3:7`.
    fn read(line: &str) -> Option<Self> {
        let place = line.trim().strip_prefix("at ")?.trim_end_matches(')');
        let (function, place) = place.rsplit_once(" (").unwrap_or(("", place));
        let (line, column) = place
            .strip_prefix(FILE_NAME)?
            .strip_prefix(':')?
            .split_once(':')?;
        let function = if function.starts_with('<') {
            ""
        } else {
            function
        };
        Some(Self {
            function: shorten(function.into(), MAX_FUNCTION_NAME_BYTES),
            position: Position {
                line: line.parse().ok()?,
                column: column.parse().ok()?,
            },
        })
    }

    fn write(&self) -> String {
        let Position { line, column } = self.position;
        match self.function.as_str() {
            "" => format!("\n    at {FILE_NAME}:{line}:{column}"),
            function => format!("\n    at {function} ({FILE_NAME}:{line}:{column})"),
        }
    }
}

/// An error's name and message, and its frames, with positions as the engine counts them.
pub(crate) fn describe(thrown: Value<'_>) -> (String, Vec<StackFrame>) {
    let Some(error) = thrown.as_object() else {
        return (
            text_of(Ok(thrown)).unwrap_or_else(|| "undefined".into()),
            Vec::new(),
        );
    };
    let name = text_of(error.get("name")).unwrap_or_else(|| "Error".into());
    let mut message = text_of(error.get("message")).unwrap_or_default();
    let first_of_many = || {
        error
            .get::<_, Array<'_>>("errors")
            .and_then(|errors| errors.get(0))
    };
    if let Some(cause) = text_of(error.get("cause")).or_else(|| text_of(first_of_many())) {
        message = format!("{message} (caused by {cause})").trim_start().into();
    }
    let trace = trace(error);
    if let Some(script) = trace.lines().find_map(script_in) {
        message += &advice::in_script(&shorten(script.into(), MAX_FUNCTION_NAME_BYTES));
    }
    let frames = trace
        .lines()
        .filter_map(StackFrame::read)
        .take(MAX_FRAMES)
        .collect();
    (
        if message.is_empty() {
            name
        } else {
            format!("{name}: {message}")
        },
        frames,
    )
}

/// Reads `scripts.name` from `at f (scripts.name:3:7)`.
fn script_in(frame: &str) -> Option<&str> {
    let file = frame.rsplit([' ', '(']).next()?.split(':').next()?;
    file.starts_with("scripts.").then_some(file)
}

/// An error's `stack` without its message, which may quote another stack.
fn trace(error: &Object<'_>) -> String {
    let stack = text_of(error.get("stack")).unwrap_or_default();
    let message = text_of(error.get("message")).unwrap_or_default();
    let lines = stack.lines().skip(1 + message.matches('\n').count());
    lines.collect::<Vec<_>>().join("\n")
}

/// `None` for `undefined`, and if reading it threw.
fn text_of(value: rquickjs::Result<Value<'_>>) -> Option<String> {
    let value = value.ok().filter(|value| !value.is_undefined())?;
    well_formed(value.get::<Coerced<rquickjs::String<'_>>>().ok()?.0).ok()
}

/// Whether the cell's own code threw, and not a built-in that it called.
pub(crate) fn is_thrown_in_cell(thrown: &Value<'_>) -> bool {
    let trace = thrown.as_object().map(trace).unwrap_or_default();
    trace.lines().next().and_then(StackFrame::read).is_some()
}

/// A message with its frames, cut so that the frames survive.
pub(crate) fn with_frames(message: &str, frames: &[StackFrame]) -> String {
    let trace: String = frames.iter().map(StackFrame::write).collect();
    shorten(message.into(), MAX_MESSAGE_BYTES - trace.len()) + &trace
}

/// The first word of the code, if that is a common shell command.
pub(crate) fn shell_command(code: &str) -> Option<&'static str> {
    let is_separator = |letter: char| letter.is_whitespace() || matches!(letter, ';' | '|' | '&');
    let mut words = code.split(is_separator).filter(|word| !word.is_empty());
    let first = words.next()?;
    let is_module_syntax =
        first == "export" && !words.next().is_some_and(|word| word.contains('='));
    SHELL_COMMANDS
        .split_whitespace()
        .find(|command| *command == first && !is_module_syntax)
}

pub(crate) fn not_a_shell(command: &str) -> Failure {
    Failure::new(ErrorCode::InvalidInput, advice::shell_command(command))
}
