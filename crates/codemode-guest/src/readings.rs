//! The guest's clocks and its seed. Recorded readings come first, and fresh ones go to the host.

use std::cell::RefCell;
use std::time::Duration;

use codemode_protocol::frames::{Reported, ToHost};
use codemode_protocol::{Clock, Readings};

use crate::outside::outside;
use crate::port;

/// A loop that watches a finer clock would fill the journal.
const PERFORMANCE_STEP_MICROS: u64 = 100;
const MAX_UNREPORTED: usize = 4096;

thread_local! {
    static READER: RefCell<Reader> = RefCell::default();
}

#[derive(Default)]
struct Reader {
    recorded: Readings,
    unreported: Readings,
    reported: Reported,
    /// The monotonic time and the wall time at the cell's start.
    start: (Duration, Duration),
    performance_origin: Option<u64>,
    latest_performance: u64,
}

impl Reader {
    fn read(&mut self, clock: Clock, fresh: u64) -> u64 {
        if let Some(recorded) = self.recorded.pop(clock) {
            return recorded;
        }
        match (self.reported, clock) {
            (Reported::Nothing, _) | (Reported::Visible, Clock::Timers) => {}
            _ => self.unreported.push(clock, fresh),
        }
        if self.unreported.count() >= MAX_UNREPORTED {
            self.report();
        }
        fresh
    }

    fn report(&mut self) {
        if self.unreported.count() > 0 {
            let readings = std::mem::take(&mut self.unreported);
            port::post(
                &ToHost::Read,
                &serde_json::to_vec(&readings).unwrap_or_default(),
            );
        }
    }

    fn steady_time(&self) -> Duration {
        let (monotonic, wall) = self.start;
        wall + outside().monotonic_time().saturating_sub(monotonic)
    }

    fn performance_origin(&mut self) -> u64 {
        let origin = (self.performance_origin).unwrap_or_else(|| {
            self.read(
                Clock::Performance,
                in_steps(self.start.1) - PERFORMANCE_STEP_MICROS,
            )
        });
        *self.performance_origin.insert(origin)
    }
}

fn in_steps(time: Duration) -> u64 {
    (time.as_micros() as u64)
        .max(1)
        .next_multiple_of(PERFORMANCE_STEP_MICROS)
}

/// Begins a cell's readings. `recorded` is JSON, or empty.
pub(crate) fn start(recorded: &[u8], reported: Reported) {
    READER.set(Reader {
        recorded: match recorded {
            [] => Readings::default(),
            json => serde_json::from_slice(json).unwrap_or_else(|_| outside().exit()),
        },
        reported,
        start: (outside().monotonic_time(), outside().wall_time()),
        ..Reader::default()
    });
}

/// To be called before each frame that a reading may have led to.
pub(crate) fn report() {
    READER.with_borrow_mut(Reader::report);
}

/// `Date.now()`
pub(crate) fn date() -> f64 {
    let now = outside().wall_time().as_millis() as u64;
    READER.with_borrow_mut(|reader| reader.read(Clock::Date, now)) as f64
}

/// `performance.timeOrigin`
pub(crate) fn performance_origin() -> f64 {
    READER.with_borrow_mut(Reader::performance_origin) as f64 / 1000.0
}

/// `performance.now()`
pub(crate) fn performance() -> f64 {
    READER.with_borrow_mut(|reader| {
        let origin = reader.performance_origin();
        // The recorded readings may be those of a machine whose clock is ahead.
        let now = in_steps(reader.steady_time()).max(reader.latest_performance);
        reader.latest_performance = reader.read(Clock::Performance, now);
        reader.latest_performance.saturating_sub(origin) as f64 / 1000.0
    })
}

/// The time by which timers are set and found due.
pub(crate) fn timer_time() -> Duration {
    READER.with_borrow_mut(|reader| {
        let now = reader.steady_time().as_micros() as u64;
        Duration::from_micros(reader.read(Clock::Timers, now))
    })
}

/// The same clock, for what has no bearing on the guest's code. It is never recorded.
pub(crate) fn steady_time() -> Duration {
    READER.with_borrow(Reader::steady_time)
}

/// Bytes that no other cell has, unless it goes on from this one.
pub(crate) fn seed() -> [u8; 16] {
    READER.with_borrow_mut(|reader| {
        *reader.recorded.seed.get_or_insert_with(|| {
            let seed = port::entropy();
            if reader.reported != Reported::Nothing {
                reader.unreported.seed = Some(seed);
            }
            seed
        })
    })
}
