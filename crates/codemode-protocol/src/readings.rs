//! What a guest has read of clocks and of chance. Given the same again, it does the same.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

/// A guest's readings, oldest first. As JSON they are a part of stored journals.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Readings {
    /// All of its random numbers follow from this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<[u8; 16]>,
    /// The values of each clock, with how often in a row each was read.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    date: Tape,
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    performance: Tape,
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    timers: Tape,
}

type Tape = VecDeque<(u64, u32)>;

/// Each clock has its own readings, so that more use of one does not shift the others.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Clock {
    /// `Date`, in milliseconds.
    Date,
    /// `performance`, in microseconds. The first reading is its origin.
    Performance,
    /// What decides when timers are due, in microseconds.
    Timers,
}

impl Readings {
    /// Adds those that came later.
    pub fn extend(&mut self, later: Self) {
        self.seed = self.seed.or(later.seed);
        self.date.extend(later.date);
        self.performance.extend(later.performance);
        self.timers.extend(later.timers);
    }

    /// Only what a guest's code can see, which is what other code can use too.
    #[must_use]
    pub fn without_timers(self) -> Self {
        Self {
            timers: Tape::new(),
            ..self
        }
    }

    /// How many values there are. A repeated one counts once.
    pub fn count(&self) -> usize {
        usize::from(self.seed.is_some())
            + self.date.len()
            + self.performance.len()
            + self.timers.len()
    }

    #[doc(hidden)]
    pub fn push(&mut self, clock: Clock, value: u64) {
        let tape = self.tape(clock);
        match tape.back_mut() {
            Some((last, times)) if *last == value && *times < u32::MAX => *times += 1,
            _ => tape.push_back((value, 1)),
        }
    }

    #[doc(hidden)]
    pub fn pop(&mut self, clock: Clock) -> Option<u64> {
        let tape = self.tape(clock);
        let (value, times) = tape.pop_front()?;
        if times > 1 {
            tape.push_front((value, times - 1));
        }
        Some(value)
    }

    fn tape(&mut self, clock: Clock) -> &mut Tape {
        match clock {
            Clock::Date => &mut self.date,
            Clock::Performance => &mut self.performance,
            Clock::Timers => &mut self.timers,
        }
    }
}
