//! All that the program prints. Text from a model or a tool is shown, never obeyed.

use std::fmt::Display;
use std::io::{self, BufRead, IsTerminal, Write};
use std::sync::OnceLock;

use anstyle::{AnsiColor, Style};
use codemode::config::Secrets;
use codemode::{ToolCall, printable};

use crate::Exit;

pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const BOLD: Style = Style::new().bold();

/// The config's credentials, once it has been read.
pub(crate) static SECRETS: OnceLock<Secrets> = OnceLock::new();

/// Foreign text for standard error: printable, and with no credential in it.
pub(crate) fn safe(text: &str) -> String {
    printable(&SECRETS.get().map_or(text.into(), |secrets| secrets.redact(text))).into_owned()
}

/// Writes to standard output. Styles are dropped unless that is a terminal which wants them.
pub(crate) fn write(text: impl Display) -> Result<(), Exit> {
    let mut stdout = anstream::stdout().lock();
    match write!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Exit::ClosedPipe),
        written => Ok(written?),
    }
}

pub(crate) fn line(text: impl Display) -> Result<(), Exit> {
    write(format_args!("{text}\n"))
}

pub(crate) fn json(value: &impl serde::Serialize) -> Result<(), Exit> {
    line(printable(&serde_json::to_string(value)?))
}

/// A line on standard error, whose loss must not stop the work.
pub(crate) fn aside(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub(crate) fn error(message: &str) {
    aside(format_args!("{BAD}error:{BAD:#} {}", safe(message)));
}

/// Says what is being waited for, to a person only.
pub(crate) fn status(message: &str) {
    if io::stderr().is_terminal() {
        aside(format_args!("{DIM}{}{DIM:#}", safe(message)));
    }
}

/// The first line of a text, cut to a width.
pub(crate) fn summary(text: &str, width: usize) -> String {
    let first = printable(text.trim().lines().next().unwrap_or_default());
    if first.chars().count() > width { first.chars().take(width - 1).chain(['…']).collect() } else { first.into() }
}

pub(crate) fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Reads a line after a prompt, one question at a time. `None` at the end of input.
pub(crate) async fn ask(prompt: String) -> Option<String> {
    // A read from the terminal cannot be called off, so one thread reads, and a question that is dropped leaves its line.
    static LINES: tokio::sync::Mutex<Option<tokio::sync::mpsc::Receiver<String>>> = tokio::sync::Mutex::const_new(None);
    let mut lines = LINES.lock().await;
    let lines = lines.get_or_insert_with(|| {
        let (sender, receiver) = tokio::sync::mpsc::channel(64);
        std::thread::spawn(move || {
            io::stdin().lock().lines().map_while(Result::ok).try_for_each(|line| sender.blocking_send(line))
        });
        receiver
    });
    // What was typed before the question was seen is no answer to it.
    while lines.try_recv().is_ok() {}
    let _ = write!(anstream::stderr(), "{prompt}");
    lines.recv().await
}

pub(crate) async fn approve(call: ToolCall) -> bool {
    let (tool, input) = (printable(&call.tool_id), printable(call.input.as_str()));
    let answer = ask(format!("{WARNING}Allow {tool}{WARNING:#} to run with {input}? [y/N] ")).await;
    answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
