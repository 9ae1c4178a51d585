//! The prompt of a single turn, from the command line and from a pipe.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, ensure};

use crate::arguments::AgentArguments;
use crate::terminal;

const MAX_PIPED_BYTES: u64 = 16 << 20;

/// `None` for a chat.
pub(crate) fn read(arguments: &AgentArguments) -> Result<Option<String>> {
    let typed = arguments.prompt.join(" ");
    let prompt = match (arguments.prompt.is_empty(), arguments.stdin) {
        (true, false) if terminal::is_interactive() => return Ok(None),
        (true, _) => read_piped()?,
        (false, true) => format!("{typed}\n\n{}", read_piped()?),
        (false, false) => {
            if !io::stdin().is_terminal() && may_have_input() {
                tracing::warn!("standard input is not read; give --stdin to add it to the prompt");
            }
            typed
        }
    };
    ensure!(
        !prompt.trim().is_empty(),
        "the prompt is empty; give one, or start on a terminal to chat"
    );
    Ok(Some(prompt))
}

fn read_piped() -> Result<String> {
    let mut bytes = Vec::new();
    let mut input = io::stdin().take(MAX_PIPED_BYTES + 1);
    input
        .read_to_end(&mut bytes)
        .context("cannot read standard input")?;
    ensure!(
        bytes.len() as u64 <= MAX_PIPED_BYTES,
        "standard input is over 16 MiB; put the data in the workspace"
    );
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// It has none only if a read would end at once, with nothing.
#[cfg(unix)]
fn may_have_input() -> bool {
    terminal::would_read_block()
        || rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0)
}

#[cfg(windows)]
fn may_have_input() -> bool {
    true
}
