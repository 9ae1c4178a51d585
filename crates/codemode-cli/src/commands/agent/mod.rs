//! `codemode agent`.

mod chat;
mod conversation;
mod screen;

use std::io::Read;

use anyhow::{Context, anyhow};
use conversation::{Conversation, INTERRUPTED, new_session_key};

use crate::arguments::AgentArguments;
use crate::exit::Exit;
use crate::host::Host;
use crate::signals::{Listener, Signal};
use crate::terminal;

const MAX_PROMPT_BYTES: u64 = 16 << 20;

/// The prompt from the command line or from a pipe. With neither, there is a chat.
pub(super) fn prompt(arguments: &AgentArguments) -> Result<Option<String>, Exit> {
    let prompt = if !arguments.prompt.is_empty() {
        arguments.prompt.join(" ")
    } else if terminal::is_interactive() {
        return Ok(None);
    } else {
        read_piped_prompt()?
    };
    if prompt.trim().is_empty() {
        return Err(
            anyhow!("the prompt is empty; give one, or start on a terminal to chat").into(),
        );
    }
    Ok(Some(prompt))
}

fn read_piped_prompt() -> Result<String, Exit> {
    let input = std::io::stdin().take(MAX_PROMPT_BYTES + 1);
    let prompt = std::io::read_to_string(input).context("cannot read the prompt")?;
    if prompt.len() as u64 > MAX_PROMPT_BYTES {
        return Err(anyhow!("the prompt is over 16 MiB; put the data in the workspace").into());
    }
    Ok(prompt)
}

pub(super) async fn run(
    host: &Host,
    arguments: AgentArguments,
    prompt: Option<String>,
) -> Result<(), Exit> {
    let core = host.core()?;
    let mut interrupts = Listener::new(&[Signal::Interrupt])?;
    tokio::select! {
        () = host.wait_and_warn(arguments.agent.as_deref()) => {}
        _ = interrupts.next() => return Err(INTERRUPTED),
    }
    let key = arguments.session.clone().unwrap_or_else(new_session_key);
    let session = core.store().open(&key)?;
    let mut conversation = Conversation {
        host,
        core,
        session,
        arguments,
        interrupts,
    };
    match prompt {
        Some(prompt) => conversation.answer(&prompt).await,
        None => chat::run(conversation).await,
    }
}
