//! What a guest is waiting for: calls, yields and timers.

use std::collections::BTreeMap;
use std::time::Duration;

use rquickjs::{Exception, Function};

use crate::readings;

/// Each entry here holds an object on the guest's heap, so the heap limit bounds these tables too.
#[derive(Default)]
pub(crate) struct Pending<'js> {
    pub calls_made: u32,
    pub calls: BTreeMap<u32, PendingCall<'js>>,
    /// What resolves each `yield_control`.
    pub yields: Vec<Function<'js>>,
    pub timers: Timers<'js>,
}

pub(crate) struct PendingCall<'js> {
    pub resolve: Function<'js>,
    pub reject: Function<'js>,
    /// Made when the call was, so that its stack names the line of the call.
    pub error: Exception<'js>,
}

impl Pending<'_> {
    /// Whether a call or a yield is open.
    pub(crate) fn holds_cell(&self) -> bool {
        !self.calls.is_empty() || !self.yields.is_empty()
    }
}

#[derive(Default)]
pub(crate) struct Timers<'js> {
    last_id: u32,
    /// By due time and id.
    callbacks: BTreeMap<(Duration, u32), Function<'js>>,
    due_times: BTreeMap<u32, Duration>,
}

impl<'js> Timers<'js> {
    pub(crate) fn set(&mut self, callback: Function<'js>, delay_ms: f64) -> u32 {
        self.last_id = self.last_id.wrapping_add(1);
        let due = readings::timer_time() + Duration::from_millis((delay_ms as i32).max(0) as u64);
        self.callbacks.insert((due, self.last_id), callback);
        self.due_times.insert(self.last_id, due);
        self.last_id
    }

    pub(crate) fn clear(&mut self, id: u32) -> Option<Function<'js>> {
        let due = self.due_times.remove(&id)?;
        self.callbacks.remove(&(due, id))
    }

    /// Takes the earliest, if it was due by that time.
    pub(crate) fn take_due(&mut self, by: Duration) -> Option<Function<'js>> {
        let &(_, id) = self.callbacks.keys().next().filter(|(due, _)| *due <= by)?;
        self.clear(id)
    }

    pub(crate) fn is_set(&self, id: u32) -> bool {
        self.due_times.contains_key(&id)
    }

    pub(crate) fn has_one_due(&self, by: Duration) -> bool {
        let earliest = self.callbacks.keys().next();
        earliest.is_some_and(|(due, _)| *due <= by)
    }

    pub(crate) fn count(&self) -> u32 {
        self.callbacks.len() as u32
    }

    pub(crate) fn milliseconds_to_next(&self) -> Option<u32> {
        let (due, _) = self.callbacks.keys().next()?;
        Some(
            due.saturating_sub(readings::steady_time())
                .as_micros()
                .div_ceil(1000) as u32,
        )
    }
}
