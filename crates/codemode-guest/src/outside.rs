//! The guest's one way to the world.

use std::cell::Cell;
use std::io;
use std::time::Duration;

/// What a boundary provides.
pub trait Outside {
    /// Waits for bytes from the host, and puts some into the buffer's spare capacity. Exits if the
    /// host is gone.
    fn read(&self, buffer: &mut Vec<u8>);

    /// Gives all of these bytes to the host. Exits if that is gone.
    fn write(&self, bytes: &[u8]);

    /// Ends the guest at once, freeing nothing.
    fn exit(&self) -> !;

    /// The time since some moment that does not change.
    fn monotonic_time(&self) -> Duration;

    /// The time since 1970 began.
    fn wall_time(&self) -> Duration;

    /// Bytes that no other guest gets.
    ///
    /// # Errors
    /// The system has none.
    fn random(&self) -> io::Result<[u8; 16]>;

    /// The name of the zone that local time is in, such as `Europe/Berlin`, if that is known.
    fn time_zone(&self) -> Option<&str>;

    /// Whether [`read`](Self::read) is known to return at once.
    fn has_input(&self) -> bool {
        false
    }

    /// From now on, [`read`](Self::read) may spend so much processor time in all to answer sooner.
    fn allow_busy_waiting(&self, _time: Duration) {}

    /// Comes before each piece of work that no cell waits for.
    fn give_way(&self) {}

    /// Says that these pages are about to be written to. It must not change them.
    fn prefault(&self, _pages: *mut [u8]) {}

    /// Says that these pages will be used from first to last. It must not change them.
    fn advise_huge_pages(&self, _pages: *mut [u8]) {}
}

thread_local! {
    /// The allocator and the engine's callbacks have no other way to it.
    static OUTSIDE: Cell<Option<&'static dyn Outside>> = const { Cell::new(None) };
}

pub(crate) fn set_outside(outside: &'static dyn Outside) {
    OUTSIDE.set(Some(outside));
}

/// Comes before each piece of a rehearsal, and says whether to do it. Once the cell has come, that
/// would only hold it up.
pub(crate) fn has_time_to_spare() -> bool {
    if !outside().has_input() {
        outside().give_way();
    }
    !outside().has_input()
}

pub(crate) fn outside() -> &'static dyn Outside {
    OUTSIDE
        .get()
        .expect("an engine has been made on this thread")
}
