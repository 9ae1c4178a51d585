//! What a cell has done, so that corrected code can go on from there with no write made twice.
//!
//! A [`Journal`] lies on its run's shelf, under the id that a model knows as `resume`. While a cell
//! runs it is off the shelf, which is what keeps a second one out.

mod attempt;
mod earlier;
mod record;

use std::mem::take;
use std::sync::Arc;

pub(crate) use attempt::{Attempt, Journal, READING_BYTES, Verdict};
pub(crate) use record::{Ask, Fate, Key, Turn};

use crate::id::fresh_id;
use crate::owner::Charge;
use crate::shelf::{MAX_RUN_BYTES, Shelf};

/// A journal is charged in steps of this size, and most never need a second.
const STEP_BYTES: usize = 256 << 10;

/// A running cell's journal. One that was resumed goes back to the shelf when this is dropped.
pub(crate) struct OpenJournal {
    pub attempt: Attempt,
    id: Option<String>,
    shelf: Arc<Shelf<Journal>>,
    room: usize,
    charges: Vec<Charge>,
    /// The cell may go on elsewhere, so only its end puts the journal back.
    pub outlives_host: bool,
}

/// How a journal was left.
pub(crate) enum Closed {
    Unneeded,
    TooLarge,
    Kept(String),
}

impl OpenJournal {
    /// `id` is that of the journal which the attempt resumes.
    pub(crate) fn new(attempt: Attempt, id: Option<String>, shelf: Arc<Shelf<Journal>>) -> Self {
        Self {
            attempt,
            id,
            shelf,
            room: STEP_BYTES,
            charges: Vec::new(),
            outlives_host: false,
        }
    }

    pub(crate) fn is_resumed(&self) -> bool {
        self.id.is_some()
    }

    /// To be called after the attempt has grown.
    pub(crate) fn make_room(&mut self) {
        let bytes = self.attempt.bytes;
        if bytes <= self.room || self.attempt.is_too_large {
            return;
        }
        let more = (bytes - self.room).next_multiple_of(STEP_BYTES);
        let may_grow = bytes <= MAX_RUN_BYTES;
        match may_grow.then(|| self.shelf.reserve(more)).flatten() {
            Some(charge) => {
                self.room += more;
                self.charges.push(charge);
            }
            None => self.attempt.is_too_large = true,
        }
    }

    /// A journal that has an id is kept after a success too, so that the id repeats nothing.
    pub(crate) fn close(&mut self, has_failed: bool) -> Closed {
        let id = self.id.take();
        if id.is_none() && !has_failed {
            return Closed::Unneeded;
        }
        self.charges.clear();
        let attempt = take(&mut self.attempt);
        if attempt.is_too_large {
            return Closed::TooLarge;
        }
        let journal = attempt.into_journal();
        if id.is_none() && journal.is_empty() {
            return Closed::Unneeded;
        }
        let id = id.unwrap_or_else(|| fresh_id("jnl"));
        let bytes = journal.bytes();
        self.shelf.put(&id, journal, bytes);
        Closed::Kept(id)
    }
}

impl Drop for OpenJournal {
    fn drop(&mut self) {
        if !self.outlives_host {
            self.close(false);
        }
    }
}
