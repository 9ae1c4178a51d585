//! A conversation on the terminal.

use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use codemode::catalog::Among;
use codemode::config::state_dir;

use super::conversation::{Conversation, INTERRUPTED, new_session_key, tokens};
use crate::commands::tools;
use crate::exit::Exit;
use crate::terminal::{self, Editor, Typed};

const HELP: &str = "\
/help           this list
/tools [WORDS]  the tools that a cell can call, or those that match
/usage          the tokens that this chat has used
/status         the model and the session
/model P/M      go on with another model
/new            start another session
/reset          empty this one
Ctrl-C ends a turn, and Ctrl-D leaves.";
const FOUND_TOOLS: usize = 20;
const DOUBLE_PRESS: Duration = Duration::from_secs(1);

pub(super) async fn run(mut conversation: Conversation<'_>) -> Result<(), Exit> {
    // A session whose harness is gone must still be able to reach `/reset`.
    if let Err(Exit::Usage(error)) = status(&conversation) {
        terminal::error(&format!("{error:#}"));
    }
    terminal::status("/help lists the commands, and Ctrl-D leaves.");
    let editor = Editor::new(state_dir()?.join("history")).context("cannot use the terminal")?;
    loop {
        let Some(line) = next_line(&mut conversation, &editor).await? else {
            return Ok(());
        };
        match handle_line(&mut conversation, line.trim()).await {
            Ok(()) | Err(Exit::Failed) => {}
            Err(Exit::Signal(_)) => terminal::status("cancelled"),
            Err(Exit::Usage(error)) => terminal::error(&format!("{error:#}")),
            Err(Exit::ClosedPipe) => return Ok(()),
        }
    }
}

/// One Ctrl-C too many, after a turn or a false start, does not end the chat.
async fn next_line(
    conversation: &mut Conversation<'_>,
    editor: &Editor,
) -> Result<Option<String>, Exit> {
    let mut reading = Box::pin(editor.read());
    let mut warned_at: Option<Instant> = None;
    loop {
        tokio::select! {
            typed = &mut reading => match typed {
                Typed::Line(line) => return Ok(Some(line)),
                Typed::End => return Ok(None),
                Typed::Interrupt => reading = Box::pin(editor.read()),
            },
            _ = conversation.interrupts.next() => {}
        }
        if warned_at.is_some_and(|at| at.elapsed() < DOUBLE_PRESS) {
            return Err(INTERRUPTED);
        }
        warned_at = Some(Instant::now());
        terminal::status("Ctrl-C again, or Ctrl-D, leaves.");
    }
}

async fn handle_line(conversation: &mut Conversation<'_>, line: &str) -> Result<(), Exit> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        [] => return Ok(()),
        ["/help"] => return terminal::line(terminal::plain(HELP)),
        ["/usage"] => return terminal::line(terminal::plain(tokens(conversation.usage))),
        ["/tools", ref words @ ..] => return list_tools(conversation, &words.join(" ")).await,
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
            return Err(anyhow!("there is no such command; /help lists them").into());
        }
        _ => return conversation.answer(line).await,
    }
    status(conversation)
}

async fn list_tools(conversation: &Conversation<'_>, query: &str) -> Result<(), Exit> {
    let mut options = codemode::RunOptions::new();
    if let Some(agent) = &conversation.arguments.agent {
        options = options.agent(agent);
    }
    let catalog = conversation.host.codemode.run(options)?.catalog();
    let entries = match query {
        "" => catalog.entries(Among::All).collect(),
        _ => {
            conversation.host.prepare_meaning_or_warn().await;
            catalog.search(query, Among::All, FOUND_TOOLS)
        }
    };
    tools::list(&entries, false)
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
