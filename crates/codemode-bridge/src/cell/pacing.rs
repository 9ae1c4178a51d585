//! Gives a resumed guest its replies in the order of the earlier attempt, so that code which runs
//! calls side by side takes the same course.
//!
//! They go one at a time, each when the guest is idle, since the call whose turn is next may be one
//! that it has yet to make. Replies that are not from the journal come last.

use std::collections::{BTreeMap, HashMap};

pub(super) struct Pacer<T> {
    pub guest: GuestState,
    /// The turn of each reused call whose reply is being made ready.
    expected: HashMap<u32, u32>,
    /// By turn, and then by arrival.
    held: BTreeMap<(u32, u64), T>,
    arrivals: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum GuestState {
    Busy,
    Idle,
    /// It makes no call, so nothing is held back.
    Suspended,
}

impl<T> Pacer<T> {
    pub(super) fn new() -> Self {
        Self {
            guest: GuestState::Busy,
            expected: HashMap::new(),
            held: BTreeMap::new(),
            arrivals: 0,
        }
    }

    pub(super) fn expect(&mut self, call: u32, turn: u32) {
        self.expected.insert(call, turn);
    }

    pub(super) fn hold(&mut self, call: u32, reply: T) {
        let turn = self.expected.remove(&call).unwrap_or(u32::MAX);
        self.arrivals += 1;
        self.held.insert((turn, self.arrivals), reply);
    }

    pub(super) fn release(&mut self) -> Option<T> {
        if self.guest == GuestState::Busy || !self.expected.is_empty() {
            return None;
        }
        let (_, reply) = self.held.pop_first()?;
        if self.guest == GuestState::Idle {
            self.guest = GuestState::Busy;
        }
        Some(reply)
    }

    pub(super) fn release_all(&mut self) -> impl Iterator<Item = T> + use<T> {
        std::mem::take(&mut self.held).into_values()
    }
}
