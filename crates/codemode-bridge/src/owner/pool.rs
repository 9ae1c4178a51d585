//! An amount under one limit. Unlike a semaphore it can be overdrawn, and it serves strictly in
//! order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;

pub(crate) struct Pool {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    limit: usize,
    used: usize,
    /// By ticket.
    line: VecDeque<Waiter>,
    tickets: u64,
}

struct Waiter {
    ticket: u64,
    amount: usize,
    waker: Option<Waker>,
}

/// How much of a [`Resource`](crate::Resource) is in use, by all or by one owner.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Load {
    /// The amount that is held.
    pub used: usize,
    /// The most that may be held.
    pub limit: usize,
    /// How many stand in line for it.
    pub waiting: usize,
}

/// An amount that has been taken, or that is waited for. Dropping it gives the amount back, or
/// leaves the line.
pub(crate) struct Hold {
    pool: Arc<Pool>,
    amount: usize,
    ticket: Option<u64>,
}

impl Pool {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        let state = State {
            limit,
            ..State::default()
        };
        Arc::new(Self {
            state: Mutex::new(state),
        })
    }

    pub(super) fn set_limit(&self, limit: usize) {
        self.change(|state| state.limit = limit);
    }

    pub(super) fn load(&self) -> Load {
        let state = self.state.lock();
        Load {
            used: state.used,
            limit: state.limit,
            waiting: state.line.len(),
        }
    }

    pub(super) fn try_take(self: &Arc<Self>, amount: usize) -> Option<Hold> {
        let mut state = self.state.lock();
        if !state.line.is_empty() || state.used.saturating_add(amount) > state.limit {
            return None;
        }
        state.used += amount;
        Some(Hold {
            pool: self.clone(),
            amount,
            ticket: None,
        })
    }

    pub(super) fn overdraw(self: &Arc<Self>, amount: usize) -> Hold {
        self.state.lock().used += amount;
        Hold {
            pool: self.clone(),
            amount,
            ticket: None,
        }
    }

    pub(crate) async fn take(self: &Arc<Self>, amount: usize) -> Hold {
        if let Some(hold) = self.try_take(amount) {
            return hold;
        }
        let hold = self.join_line(amount);
        std::future::poll_fn(|context| {
            let mut state = self.state.lock();
            let Some(place) = state.place_of(&hold) else {
                return Poll::Ready(());
            };
            state.line[place].waker = Some(context.waker().clone());
            Poll::Pending
        })
        .await;
        hold
    }

    fn join_line(self: &Arc<Self>, amount: usize) -> Hold {
        let ticket = self.change(|state| {
            state.tickets += 1;
            state.line.push_back(Waiter {
                ticket: state.tickets,
                amount,
                waker: None,
            });
            state.tickets
        });
        Hold {
            pool: self.clone(),
            amount,
            ticket: Some(ticket),
        }
    }

    /// Makes a change, and then serves the line as far as there is room.
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut wakers = Vec::new();
        let mut guard = self.state.lock();
        let state = &mut *guard;
        let changed = change(state);
        // More than the whole limit is served alone, since it would otherwise wait for ever.
        while let Some(next) = state.line.pop_front_if(|next| {
            state.used == 0 || state.used.saturating_add(next.amount) <= state.limit
        }) {
            state.used += next.amount;
            wakers.extend(next.waker);
        }
        drop(guard);
        for waker in wakers {
            waker.wake();
        }
        changed
    }
}

impl State {
    /// `None` once the hold has been served.
    fn place_of(&self, hold: &Hold) -> Option<usize> {
        self.line
            .binary_search_by_key(&hold.ticket?, |waiter| waiter.ticket)
            .ok()
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.pool.change(|state| match state.place_of(self) {
            Some(place) => drop(state.line.remove(place)),
            None => state.used -= self.amount,
        });
    }
}
