//! A worker whose calls are answered at once stays awake for the next answer.
//!
//! Waking a process on a processor that has gone idle takes longer than all that the host does for
//! a call, in a virtual machine above all.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// About twice the time in which a local server answers at its quickest.
const LONGEST: Duration = Duration::from_micros(150);

thread_local! {
    /// What is left of the time that the worker may spend so.
    static ALLOWANCE: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    static WAS_QUICK: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn allow(time: Duration) {
    ALLOWANCE.set(time);
    WAS_QUICK.set(false);
}

/// Calls `sleep` in the end, which returns at once if the answer has come.
pub(super) fn wait(has_come: impl Fn() -> bool, sleep: impl FnOnce()) {
    let began = Instant::now();
    if WAS_QUICK.get() {
        let most = LONGEST.min(ALLOWANCE.get());
        while began.elapsed() < most && !has_come() {
            // Whoever else needs this processor gets it.
            std::thread::yield_now();
        }
        ALLOWANCE.set(ALLOWANCE.get() - began.elapsed().min(most));
    }
    sleep();
    WAS_QUICK.set(began.elapsed() < LONGEST);
}
