//! Questions to the person at the terminal.

use std::io::{self, IsTerminal};

use codemode::{Approval, ToolCall};

use super::keyboard::{Keyboard, Typed};
use super::stderr;
use super::text::{DIM, Text, WARNING, plain, styled};

pub(crate) fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Reads a line after a prompt, one question at a time. `None` at the end of input.
pub(crate) async fn ask(prompt: Text) -> Option<String> {
    let mut keyboard = Keyboard::take().await;
    // What was typed before the question was seen is no answer to it.
    keyboard.forget();
    // Nothing is redacted, since a person must see all that they agree to.
    stderr::write(prompt.render(None));
    match keyboard.read_line().await {
        Typed::Line(line) => Some(line),
        Typed::Interrupt | Typed::End => None,
    }
}

pub(crate) async fn approve(call: ToolCall) -> Approval {
    let mut question = styled(
        DIM,
        "To allow this tool for the whole cell answer c, or for the session s.\n",
    );
    for reason in &call.reasons {
        question = question + plain(format_args!("{reason}\n"));
    }
    let question = question
        + styled(WARNING, format_args!("Allow {}", call.tool_id))
        + plain(format_args!(" to run with {}? [y/N] ", call.input));
    match choose(question).await.as_str() {
        "y" | "yes" | "once" => Approval::Once,
        "c" | "cell" => Approval::Cell,
        "s" | "session" => Approval::Session,
        _ => Approval::No,
    }
}

/// Anything but a yes is a no.
pub(crate) async fn confirm(question: Text) -> bool {
    matches!(choose(question).await.as_str(), "y" | "yes")
}

/// The answer in lower case, or nothing at the end of input.
pub(crate) async fn choose(question: Text) -> String {
    ask(question)
        .await
        .unwrap_or_default()
        .trim()
        .to_lowercase()
}
