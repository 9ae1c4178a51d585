//! A conversation on the terminal.

use anyhow::anyhow;

use super::conversation::{Conversation, INTERRUPTED, new_session_key};
use crate::exit::Exit;
use crate::terminal;

const HELP: &str = "/new starts another session, /reset empties this one, /status shows it, and \
                    /model P/M changes the model. Ctrl-C cancels a turn, and Ctrl-D leaves.";

pub(super) async fn run(mut conversation: Conversation<'_>) -> Result<(), Exit> {
    // A session whose harness is gone must still be able to reach `/reset`.
    if let Err(Exit::Usage(error)) = status(&conversation) {
        terminal::error(&format!("{error:#}"));
    }
    terminal::status(HELP);
    loop {
        let line = tokio::select! {
            line = terminal::ask(terminal::plain("> ")) => line,
            _ = conversation.interrupts.next() => return Err(INTERRUPTED),
        };
        let Some(line) = line else { return Ok(()) };
        match handle_line(&mut conversation, line.trim()).await {
            Ok(()) | Err(Exit::Failed) => {}
            Err(Exit::Signal(_)) => terminal::status("cancelled"),
            Err(Exit::Usage(error)) => terminal::error(&format!("{error:#}")),
            Err(Exit::ClosedPipe) => return Ok(()),
        }
    }
}

async fn handle_line(conversation: &mut Conversation<'_>, line: &str) -> Result<(), Exit> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        [] => return Ok(()),
        ["/new"] => conversation.session = conversation.core.store().open(&new_session_key())?,
        ["/reset"] => conversation.core.reset(&conversation.session).await?,
        ["/status" | "/model"] => {}
        ["/model", model] => {
            // A model that cannot be selected is refused before it is kept.
            let trial = conversation.turn("").model(Some(model.into()));
            conversation.core.selection(&conversation.session, &trial)?;
            conversation.arguments.model = Some(model.into());
        }
        // A word with a second slash is a path, which may be a prompt.
        [word] if word.rfind('/') == Some(0) => {
            return Err(anyhow!("there is no such command. {HELP}").into());
        }
        _ => return conversation.answer(line).await,
    }
    status(conversation)
}

fn status(conversation: &Conversation<'_>) -> Result<(), Exit> {
    let Conversation { core, session, .. } = conversation;
    let chosen = core.selection(session, &conversation.turn(""))?;
    let count = session.messages().len();
    terminal::status(&format!(
        "{} on {}; session {}, {count} messages",
        chosen.model,
        chosen.harness,
        session.key()
    ));
    Ok(())
}
