//! A session's turns, each shown as it runs and reported when it ends.

use std::sync::Arc;

use codemode::Cancellation;
use codemode_harness::{Core, Session, Turn, TurnError, TurnResult, Usage};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::screen::Screen;
use crate::arguments::AgentArguments;
use crate::exit::Exit;
use crate::host::Host;
use crate::signals::{Listener, Signal};
use crate::terminal;

pub(super) const INTERRUPTED: Exit = Exit::Signal(Signal::Interrupt);

pub(super) fn new_session_key() -> String {
    uuid::Uuid::new_v4().simple().to_string()[..12].into()
}

pub(super) struct Conversation<'a> {
    pub host: &'a Host,
    pub core: Core,
    pub session: Session,
    pub arguments: AgentArguments,
    pub interrupts: Listener,
    /// Of all its turns, those that failed too.
    pub usage: Usage,
}

impl Conversation<'_> {
    pub(super) fn turn(&self, prompt: &str) -> Turn {
        let AgentArguments {
            agent,
            model,
            profile,
            ..
        } = &self.arguments;
        let turn = Turn::new(prompt)
            .agent(agent.clone())
            .model(model.clone())
            .profile(profile.clone());
        if !terminal::is_interactive() {
            return turn;
        }
        turn.ask_user(|question| terminal::ask(terminal::plain(format_args!("{question}\n? "))))
    }

    pub(super) async fn answer(&mut self, prompt: &str) -> Result<(), Exit> {
        let cancellation = Cancellation::default();
        let screen = Arc::new(Mutex::new(Screen::new(
            !self.arguments.json,
            cancellation.clone(),
        )));
        let shown = screen.clone();
        let options = self.host.interactive_run_options(
            self.arguments.agent.as_deref(),
            self.arguments.model.clone(),
        )?;
        let turn = self
            .turn(prompt)
            .run_options(options)
            .cancel_on(cancellation.clone())
            .on_event(move |event| shown.lock().show(event));
        let interrupted = async {
            self.interrupts.next().await;
            cancellation.cancel();
            std::future::pending().await
        };
        let ended = tokio::select! {
            ended = self.core.turn(&self.session, turn.await_hooks()) => ended,
            never = interrupted => never,
        };
        screen.lock().finish()?;
        let usage = screen.lock().usage;
        self.usage += usage;
        let reported = self.report(&ended, usage);
        match ended {
            Ok(_) => reported,
            Err(TurnError::Cancelled) => Err(INTERRUPTED),
            Err(error @ (TurnError::Config(_) | TurnError::Credential(_))) => Err(error.into()),
            Err(error) => {
                terminal::error(&error.to_string());
                Err(Exit::Failed)
            }
        }
    }

    fn report(&self, ended: &Result<TurnResult, TurnError>, usage: Usage) -> Result<(), Exit> {
        let session = self.session.key();
        if self.arguments.json {
            return terminal::json(&json_report(session, ended));
        }
        if ended.is_ok() || usage != Usage::default() {
            terminal::status(&format!("{}; session {session}", tokens(usage)));
        }
        Ok(())
    }
}

pub(super) fn tokens(usage: Usage) -> String {
    format!(
        "{} tokens in, {} out",
        usage.input_tokens, usage.output_tokens
    )
}

fn json_report(session: &str, ended: &Result<TurnResult, TurnError>) -> Value {
    match ended {
        Ok(result) => json!({
            "status": "completed",
            "session": session,
            "text": result.text,
            "model": result.selection.model,
            "harness": result.selection.harness,
            "usage": result.usage,
        }),
        Err(error) => json!({ "status": "failed", "session": session, "error": error.to_string() }),
    }
}
