//! Questions to the person at the terminal.

use std::io::{self, BufRead, IsTerminal};

use codemode::{Approval, ToolCall};
use tokio::sync::{Mutex, mpsc};

use super::stderr;
use super::text::{DIM, Text, WARNING, plain, styled};

pub(crate) fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Reads a line after a prompt, one question at a time. `None` at the end of input.
pub(crate) async fn ask(prompt: Text) -> Option<String> {
    static LINES: Mutex<Option<mpsc::Receiver<String>>> = Mutex::const_new(None);
    let mut lines = LINES.lock().await;
    let lines = lines.get_or_insert_with(read_lines);
    // What was typed before the question was seen is no answer to it.
    while lines.try_recv().is_ok() {}
    // Nothing is redacted, since a person must see all that they agree to.
    stderr::write(prompt.render(None));
    lines.recv().await
}

/// A read from the terminal cannot be cancelled. So one thread does all the reading, and a question
/// that is dropped does not swallow the next line.
fn read_lines() -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel(64);
    let read = move || {
        for line in io::stdin().lock().lines().map_while(Result::ok) {
            if sender.blocking_send(line).is_err() {
                break;
            }
        }
    };
    if let Err(error) = std::thread::Builder::new().spawn(read) {
        tracing::error!("cannot read the terminal: {error}");
    }
    receiver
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
