//! `codemode agent`.

mod answer;
mod chat;
mod conversation;
pub(super) mod prompt;
mod screen;

use conversation::{Conversation, INTERRUPTED, new_session_key};

use crate::arguments::AgentArguments;
use crate::exit::Exit;
use crate::host::Host;
use crate::signals::{Listener, Signal};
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
        usage: Default::default(),
    };
    match prompt {
        Some(prompt) => conversation.answer(&prompt).await,
        None => chat::run(conversation).await,
    }
}
