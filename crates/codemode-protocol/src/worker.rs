//! What the supervisor needs of a sandbox.

use std::fmt;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

/// Address space for the stack, the parser and the frames, which the guest's heap limit does not
/// count.
const WORKING_ROOM_BYTES: u64 = 256 << 20;

/// How far a boundary lets a worker's memory grow, for a guest with this heap limit. Beside the
/// heap there are copies of strings on their way out, and the allocator's own waste.
pub fn address_space_for(memory_bytes: u64) -> u64 {
    (memory_bytes.saturating_mul(3)).saturating_add(WORKING_ROOM_BYTES)
}

/// A worker that is on its way.
pub type Starting<'a> = Pin<Box<dyn Future<Output = io::Result<Box<dyn Worker>>> + Send + 'a>>;

/// One way of confining guests.
pub trait Boundary: fmt::Debug + Send + Sync {
    /// Gets workers ready for guests with this heap limit, without waiting for them. It only saves
    /// time.
    fn warm(&self, memory_bytes: usize);

    /// Gives a worker that has served no other cell, and whose guest waits for its first frame.
    ///
    /// It fails, within a bounded time, if there is no worker, or none that could be stopped.
    fn start(&self, memory_bytes: usize) -> Starting<'_>;
}

/// The place in which one guest runs. Dropping it kills the guest.
///
/// The guest may have taken its worker over, so no method may block or depend on its good will.
pub trait Worker: fmt::Debug + Send + Sync {
    /// Gives the guest some of these bytes, and says how many.
    fn poll_write(&mut self, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>>;

    /// Fills some of the buffer's spare capacity with what the guest has sent. Zero means that it
    /// is gone.
    fn poll_read(
        &mut self,
        context: &mut Context<'_>,
        buffer: &mut Vec<u8>,
    ) -> Poll<io::Result<usize>>;

    /// Keeps the guest from running until [`resume`](Self::resume).
    ///
    /// # Errors
    /// The system does not allow it.
    fn stop(&mut self) -> io::Result<()>;

    /// Lets a stopped guest go on.
    ///
    /// # Errors
    /// The system does not allow it.
    fn resume(&mut self) -> io::Result<()>;

    /// All the processor time that the guest has used. `None` if the system does not tell.
    fn processor_time(&self) -> Option<Duration>;

    /// Gives the guest about one part in `divisor` of what another gets of a busy machine.
    fn lower_priority(&mut self, divisor: usize);

    /// Why the guest is gone. It is asked only after the end of its bytes, and answers within a
    /// bounded time.
    fn poll_death(&mut self, context: &mut Context<'_>) -> Poll<Death>;

    /// Says that the guest crashed or lied, so that later workers are to share nothing with this
    /// one.
    fn distrust(&mut self);
}

/// Why a worker ended without a last word.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Death {
    /// Something outside ended it.
    Killed,
    /// It tried what the boundary forbids.
    ForbiddenCall,
    /// A bad access to memory, as when the stack overflows.
    Crashed,
    /// Any other signal.
    Signal(i32),
    /// A WebAssembly guest gave up, or did what the language does not allow.
    Trapped,
    /// The boundary cannot tell.
    Unknown,
}

impl fmt::Display for Death {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Killed => "it died of SIGKILL, which the system sends when it is out of memory",
            Self::ForbiddenCall => "it died of SIGSYS, for a system call that the sandbox forbids",
            Self::Crashed => "it died of a bad access to memory, or its stack overflowed",
            Self::Trapped => "it aborted",
            Self::Signal(signal) => return write!(formatter, "it died of signal {signal}"),
            Self::Unknown => "it died, and so did the process that it was forked from",
        })
    }
}
