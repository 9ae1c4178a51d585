//! What lasts over all of a turn's attempts.

use std::sync::{Arc, Weak};

use codemode::{Record, RunContext, Status};
use parking_lot::Mutex;

use crate::terminal::Terminals;
use crate::{Event, Session, SessionError, ToolTerminal, Turn, Usage};

pub(crate) struct TurnState {
    pub turn: Turn,
    /// `None` once the turn is over.
    session: Mutex<Option<Session>>,
    pub terminals: Mutex<Terminals>,
    pub usage: Mutex<Usage>,
}

impl TurnState {
    pub(crate) fn new(turn: Turn, session: Session) -> Self {
        Self {
            turn,
            session: Mutex::new(Some(session)),
            terminals: Mutex::default(),
            usage: Mutex::default(),
        }
    }

    /// The turn whose run this is, for as long as that lasts.
    fn of(run: &RunContext) -> Option<Arc<Self>> {
        run.attachment
            .as_ref()?
            .downcast_ref::<Weak<Self>>()?
            .upgrade()
    }

    /// The auth profile that has been chosen for a turn, or else for its parent.
    pub(crate) fn profile_for(turn: &Turn) -> Option<String> {
        let of_parent = || Self::profile_for(&Self::of(turn.parent.as_ref()?)?.turn);
        turn.profile.clone().or_else(of_parent)
    }

    pub(crate) fn count(&self, usage: Usage) {
        if usage == Usage::default() {
            return;
        }
        *self.usage.lock() += usage;
        (self.turn.on_event)(Event::Used(usage));
        if let Some(parent) = self.turn.parent.as_ref().and_then(Self::of) {
            parent.count(usage);
        }
    }

    pub(crate) fn session(&self) -> Result<Session, SessionError> {
        let session = self.session.lock().clone();
        session.ok_or_else(|| std::io::Error::other("the turn is over").into())
    }

    /// Lets go of the session, so that a cell which is still closing does not keep it locked.
    pub(crate) fn release_session(&self) {
        *self.session.lock() = None;
    }

    /// Notes the end of a call, and tells the caller unless it was reported before.
    pub(crate) fn observe(&self, terminal: &ToolTerminal) {
        let is_first_report = self.terminals.lock().observe(terminal);
        if is_first_report {
            (self.turn.on_event)(Event::ToolEnded(terminal));
        }
    }

    /// Takes the record of each call that the turn's run makes, or a child's.
    pub(crate) fn record_call(&self, record: &Record<'_>) {
        if !Self::of(&record.call.run).is_some_and(|turn| std::ptr::eq(&*turn, self)) {
            // A child has a session and errors of its own, so its calls are only shown.
            if record.call.parent_id.is_some() {
                (self.turn.on_event)(Event::ToolEnded(&terminal_of(record)));
            }
            return;
        }
        if let Some(parent) = &record.call.parent_id
            && let Ok(session) = self.session()
            && let Err(error) = session.add_nested(parent, record)
        {
            tracing::warn!(
                target: "agents",
                "a nested call is missing from the transcript: {error}"
            );
        }
        self.observe(&terminal_of(record));
    }
}

fn terminal_of(record: &Record<'_>) -> ToolTerminal {
    let call = record.call;
    let error = match (record.status, record.result) {
        (Status::Completed | Status::Waiting, _) => None,
        (_, Ok(output)) => Some(output.to_text()),
        (_, Err(error)) => Some(error.to_string()),
    };
    ToolTerminal {
        parent_id: call.parent_id.clone(),
        may_have_started: record.status != Status::Blocked,
        error,
        mutates: !record.replay_safe,
        ..ToolTerminal::new(&call.id, &call.tool_id, call.input.clone())
    }
}
