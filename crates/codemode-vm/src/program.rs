//! What to run, and within which limits.

use std::time::Duration;

use codemode_protocol::Readings;
use codemode_protocol::frames::Syntax;

/// The longest source that a cell may have.
pub const MAX_SOURCE_BYTES: usize = 1 << 20;

/// The body of an async function, and how to run it.
///
/// ```
/// use std::time::Duration;
///
/// use codemode_vm::Program;
///
/// let mut program = Program::new("return 6 * 7");
/// program.limits.timeout = Duration::from_secs(1);
/// program.limits.memory_bytes = 16 << 20;
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Program {
    /// The source, as it was submitted.
    pub source: String,
    /// How to read the source.
    pub syntax: Syntax,
    /// JSON for the function that the prelude returned, which runs before the source does.
    pub setup: Option<String>,
    /// What the cell may use.
    pub limits: Limits,
    /// Suspend as soon as the guest is idle on a call that it has just made.
    pub suspend_on_calls: bool,
    /// Calls with this method are reported at once and take no place in flight, since whoever
    /// serves them limits them.
    pub unqueued_method: Option<&'static str>,
    /// With `n`, a busy machine gives the worker about one `n`th of the processor time that it
    /// gives another process.
    #[doc(hidden)]
    pub processor_divisor: usize,
    /// What the guest reads of clocks and of chance at first. Further readings are then reported
    /// as [`Event::Read`](crate::Event::Read).
    #[doc(hidden)]
    pub readings: Option<Readings>,
    /// Also report when the guest falls idle and when it is woken, and the readings that decide
    /// when its timers are due. All events together are then enough to replay the cell.
    #[doc(hidden)]
    pub reports_turns: bool,
    /// Whenever the guest is idle it is [held](crate::Cell::is_held), until the cell
    /// [goes live](crate::Cell::go_live).
    #[doc(hidden)]
    pub is_replayed: bool,
}

impl Program {
    /// JavaScript, with the default limits.
    pub fn new(source: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            syntax: Syntax::JavaScript,
            setup: None,
            limits: Limits::default(),
            suspend_on_calls: false,
            unqueued_method: None,
            processor_divisor: 1,
            readings: None,
            reports_turns: false,
            is_replayed: false,
        }
    }
}

/// What one cell may use. Passing a limit ends the cell at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Processor time between two suspensions: the guest's, and the host's in answering its
    /// questions. The first suspension comes after this long too. A guest that is neither idle
    /// nor finished also ends after ten times this.
    pub timeout: Duration,
    /// The guest's heap; and, apart from it, the inputs and replies that the host holds for the
    /// cell.
    pub memory_bytes: usize,
    /// All output as JSON; and, apart from it, the value.
    pub output_bytes: usize,
    /// The live heap of a cell that suspends.
    pub snapshot_bytes: usize,
    /// Calls in flight. Later ones queue.
    pub pending_calls: usize,
    /// Calls in the cell's whole life.
    pub total_calls: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(10),
            memory_bytes: 64 << 20,
            output_bytes: 64 << 10,
            snapshot_bytes: 10 << 20,
            pending_calls: 16,
            total_calls: 10_000,
        }
    }
}
