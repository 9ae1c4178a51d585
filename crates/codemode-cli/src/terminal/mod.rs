//! All that the program prints. Escape sequences from a model or a tool are made harmless.

mod editor;
mod form;
mod keyboard;
mod prompt;
pub(crate) mod stderr;
mod text;

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;

use codemode::config::Secrets;
pub(crate) use editor::Editor;
pub(crate) use form::elicit;
pub(crate) use keyboard::Typed;
#[cfg(unix)]
pub(crate) use keyboard::would_read_block;
pub(crate) use prompt::{approve, ask, choose, confirm, is_interactive};
pub(crate) use text::{BAD, BOLD, DIM, GOOD, Text, WARNING, plain, styled, summary};

use crate::exit::Exit;

/// The config's credentials, once it has been read.
pub(crate) static SECRETS: OnceLock<Secrets> = OnceLock::new();

/// [`stderr_line`] redacts what it prints. This is for standard output, and for text that is about
/// to be cut, which could leave half a credential.
pub(crate) fn redacted(text: &str) -> String {
    match SECRETS.get() {
        Some(secrets) => secrets.redact(text).into_owned(),
        None => text.into(),
    }
}

/// Writes to standard output. Styles are dropped unless that is a terminal which wants them.
pub(crate) fn write(text: Text) -> Result<(), Exit> {
    let mut stdout = anstream::stdout().lock();
    let written = stdout.write_all(text.render(None).as_bytes());
    match written.and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Exit::ClosedPipe),
        written => Ok(written?),
    }
}

pub(crate) fn line(text: Text) -> Result<(), Exit> {
    write(text + plain("\n"))
}

pub(crate) fn json(value: &impl serde::Serialize) -> Result<(), Exit> {
    line(plain(serde_json::to_string(value)?))
}

/// A line on standard error, with no credential in it.
pub(crate) fn stderr_line(text: Text) {
    stderr::write((text + plain("\n")).render(SECRETS.get()));
}

pub(crate) fn error(message: &str) {
    stderr_line(styled(BAD, "error:") + plain(format_args!(" {message}")));
}

/// Says what is being waited for, to a person only.
pub(crate) fn status(message: &str) {
    if io::stderr().is_terminal() {
        stderr_line(styled(DIM, message));
    }
}
