//! Carrying what cells have saved from one turn of a session to the next.

use codemode::{Memo, Run};

use crate::Session;

/// `None` if its file cannot be read, which is then left as it is.
pub(super) fn read_memo(session: &Session) -> Option<Memo> {
    let memo = session.memo_file.read(&session.id());
    memo.inspect_err(|error| {
        tracing::warn!(target: "agents", "what earlier turns have saved cannot be read: {error}");
    })
    .ok()
}

/// Writes the run's memo when it is dropped, however the turn has ended.
pub(super) struct Keeping<'a> {
    pub session: &'a Session,
    pub run: &'a Run,
    pub before: Memo,
}

impl Drop for Keeping<'_> {
    fn drop(&mut self) {
        let now = self.run.memo();
        if now != self.before
            && let Err(error) = self.session.memo_file.write(self.session.id(), now)
        {
            tracing::warn!(target: "agents", "what this turn has saved cannot be kept: {error}");
        }
    }
}
