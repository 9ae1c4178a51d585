//! Gives a resumed guest its replies in the order of the earlier attempt, so that code which runs
//! calls side by side takes the same course.
//!
//! They go one at a time, each when the guest is idle, since the call whose turn is next may be one
//! that it has yet to make. A timer that would have beaten a call does so again. The replies to
//! calls that are new come last.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use crate::journal::Turn;

/// A turn's number, and then a number that tells equal ones apart.
type Rank = (u32, u32);

pub(super) struct Pacer<T> {
    pub guest: GuestState,
    /// By call: its rank, and when it would settle if it took as long as before.
    turns: HashMap<u32, (Rank, Instant)>,
    /// The ranks of those, whose replies are still to come.
    expected: BTreeSet<Rank>,
    held: BTreeMap<Rank, (T, Option<Instant>)>,
    arrivals: u32,
}

#[derive(Clone, Copy)]
pub(super) enum GuestState {
    Busy,
    Idle {
        next_timer: Option<Instant>,
    },
    /// It makes no call, so nothing is held back.
    Suspended,
}

impl<T> Pacer<T> {
    pub(super) fn new() -> Self {
        Self {
            guest: GuestState::Busy,
            turns: HashMap::new(),
            expected: BTreeSet::new(),
            held: BTreeMap::new(),
            arrivals: 0,
        }
    }

    pub(super) fn expect(&mut self, call: u32, turn: Turn) {
        let rank = (turn.number, call);
        let due = Instant::now() + Duration::from_millis(turn.took_ms.into());
        self.turns.insert(call, (rank, due));
        self.expected.insert(rank);
    }

    pub(super) fn hold(&mut self, call: u32, reply: T) {
        self.arrivals += 1;
        let (rank, due) = self.turns.remove(&call).unzip();
        let rank = rank.unwrap_or((u32::MAX, self.arrivals));
        self.expected.remove(&rank);
        self.held.insert(rank, (reply, due));
    }

    pub(super) fn release(&mut self) -> Option<T> {
        let first = self.held.first_entry()?;
        match self.guest {
            GuestState::Busy => return None,
            GuestState::Idle { next_timer } => {
                let (_, due) = *first.get();
                let waits_for_timer = next_timer.zip(due).is_some_and(|(timer, due)| timer < due);
                let waits_for_call =
                    due.is_some() && self.expected.first().is_some_and(|it| it < first.key());
                if waits_for_timer || waits_for_call {
                    return None;
                }
                self.guest = GuestState::Busy;
            }
            GuestState::Suspended => {}
        }
        Some(first.remove().0)
    }

    pub(super) fn release_all(&mut self) -> impl Iterator<Item = T> + use<T> {
        let held = std::mem::take(&mut self.held);
        held.into_values().map(|(reply, _)| reply)
    }
}
