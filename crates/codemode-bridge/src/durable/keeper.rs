//! A running cell's way to its place in the store.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use codemode_advice::journal as advice;
use codemode_namespaces::Cancellation;
use codemode_store::StoreError;
use futures_channel::{mpsc, oneshot};

use parking_lot::Mutex;

use super::entry::Entry;
use super::scribe::{Done, Request};
use crate::history::History;

const MAX_JOURNAL_BYTES: usize = 64 << 20;

/// Dropping it leaves the cell in the store, for the next `wait`.
///
/// Nothing is stored before the first write or suspension. A method that fails with
/// [`StoreError::Gone`] has found that the cell is no longer ours.
pub(crate) struct Keeper {
    pub cell_id: String,
    /// Raised when another host has taken the cell, or a person has cancelled it.
    pub lost: Cancellation,
    pub(super) requests: mpsc::UnboundedSender<Request>,
    pub(super) bytes: AtomicUsize,
    /// Its run's, if that is to be stored.
    pub(super) history: Option<History>,
    /// How many tools of that are in the journal.
    pub(super) noted_tools: Mutex<usize>,
}

impl Keeper {
    pub(crate) fn note(&self, entry: Entry) {
        // Any start of a journal can be replayed, so what was read comes before what it led to.
        if !matches!(entry, Entry::Begin(_)) {
            self.note_history();
        }
        self.add(entry);
    }

    fn note_history(&self) {
        let Some(history) = &self.history else { return };
        let mut noted = self.noted_tools.lock();
        let newer = history.tools(*noted);
        *noted += newer.len();
        if !newer.is_empty() {
            self.add(Entry::History(newer));
        }
    }

    fn add(&self, entry: Entry) {
        self.bytes.fetch_add(entry.bytes(), Relaxed);
        if self.check_size().is_ok() {
            self.tell(Request::Note(entry));
        }
    }

    /// A call may go out only after this.
    pub(crate) async fn start(
        self: Arc<Self>,
        call: u32,
        is_write: bool,
    ) -> Result<(), StoreError> {
        if is_write {
            self.check_size()?;
        }
        let request = |done| Request::Start {
            call,
            is_write,
            done,
        };
        self.ask(request).await
    }

    pub(crate) fn over(&self, call: u32) {
        self.tell(Request::Over(call));
    }

    pub(crate) async fn suspend(&self) -> Result<(), StoreError> {
        self.note_history();
        self.ask(Request::Suspend).await
    }

    pub(crate) async fn resume(&self) -> Result<(), StoreError> {
        self.ask(Request::Resume).await
    }

    /// Nothing can be stored afterwards.
    pub(crate) async fn remove(&self) -> Result<(), StoreError> {
        self.ask(Request::Remove).await
    }

    pub(crate) fn check_size(&self) -> Result<(), StoreError> {
        if self.bytes.load(Relaxed) > MAX_JOURNAL_BYTES {
            return Err(StoreError::Full(advice::JOURNAL_TOO_LARGE.into()));
        }
        Ok(())
    }

    fn tell(&self, request: Request) {
        let _ = self.requests.unbounded_send(request);
    }

    async fn ask(&self, request: impl FnOnce(Done) -> Request) -> Result<(), StoreError> {
        let (done, answer) = oneshot::channel();
        self.tell(request(done));
        answer.await.unwrap_or(Err(StoreError::Gone))
    }
}
