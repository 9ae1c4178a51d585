//! The chat's line editor.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use super::keyboard::{Keyboard, Typed};
use super::stderr;

const PROMPT: &str = "> ";
const HISTORY_ENTRIES: usize = 1000;

pub(crate) struct Editor {
    lines: Arc<Mutex<DefaultEditor>>,
    history: PathBuf,
}

impl Editor {
    pub(crate) fn new(history: PathBuf) -> rustyline::Result<Self> {
        let config = Config::builder()
            .max_history_size(HISTORY_ENTRIES)?
            .history_ignore_space(true)
            .auto_add_history(true);
        let mut lines = DefaultEditor::with_config(config.build())?;
        // The first chat has none.
        let _ = lines.load_history(&history);
        Ok(Self {
            lines: Arc::new(lines.into()),
            history,
        })
    }

    /// A pasted block is one line.
    pub(crate) async fn read(&self) -> Typed {
        let mut keyboard = Keyboard::take().await;
        // The editor draws on standard output.
        if keyboard.is_being_read() || !io::stdout().is_terminal() {
            stderr::write(PROMPT.into());
            return keyboard.read_line().await;
        }
        #[cfg(unix)]
        let _modes = Modes::as_they_are();
        let (lines, history) = (self.lines.clone(), self.history.clone());
        let edit = move || {
            let mut lines = lines.lock();
            let typed = lines.readline(PROMPT);
            if let Err(error) = lines.append_history(&history) {
                tracing::warn!("cannot keep the chat's history: {error}");
            }
            match typed {
                Ok(line) => Typed::Line(line),
                Err(ReadlineError::Interrupted) => Typed::Interrupt,
                Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    tracing::warn!("that line was no UTF-8, and is dropped");
                    Typed::Line(String::new())
                }
                Err(_) => Typed::End,
            }
        };
        keyboard.read_with(edit).await
    }
}

/// Puts the terminal back, also when a signal ends the program in the middle of a line.
#[cfg(unix)]
struct Modes(Option<rustix::termios::Termios>);

#[cfg(unix)]
impl Modes {
    fn as_they_are() -> Self {
        Self(rustix::termios::tcgetattr(io::stdin()).ok())
    }
}

#[cfg(unix)]
impl Drop for Modes {
    fn drop(&mut self) {
        use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

        const NO_BRACKETED_PASTE: &[u8] = b"\x1b[?2004l";
        if let Some(before) = &self.0
            && tcgetattr(io::stdin()).is_ok_and(|now| now.local_modes != before.local_modes)
        {
            let _ = tcsetattr(io::stdin(), OptionalActions::Now, before);
            let _ = rustix::io::write(io::stdout(), NO_BRACKETED_PASTE);
        }
    }
}
