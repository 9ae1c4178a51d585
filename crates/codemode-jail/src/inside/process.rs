//! What a guest has of its process: the socket on descriptor 0, a clock and random bytes.

use std::io;
use std::sync::OnceLock;
use std::time::Duration;

use codemode_guest::Outside;
use rustix::buffer::spare_capacity;
use rustix::io::retry_on_intr;
use rustix::stdio::stdin;
use rustix::time::{ClockId, clock_gettime};

use super::vigil;
use crate::sys;

/// The template looks it up, since a worker can open no file.
pub(super) static TIME_ZONE: OnceLock<String> = OnceLock::new();

pub(super) struct ThisProcess;

impl Outside for ThisProcess {
    fn read(&self, buffer: &mut Vec<u8>) {
        let read = || {
            let read = retry_on_intr(|| rustix::io::read(stdin(), spare_capacity(buffer)));
            if let Ok(0) | Err(_) = read {
                self.exit();
            }
        };
        vigil::wait(|| self.has_input(), read);
    }

    fn has_input(&self) -> bool {
        rustix::io::ioctl_fionread(stdin()).is_ok_and(|bytes| bytes > 0)
    }

    fn allow_busy_waiting(&self, time: Duration) {
        vigil::allow(time);
    }

    fn write(&self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            match retry_on_intr(|| rustix::io::write(stdin(), bytes)) {
                Ok(written) => bytes = &bytes[written..],
                Err(_) => self.exit(),
            }
        }
    }

    /// It does not run the embedder's exit handlers either.
    fn exit(&self) -> ! {
        self.give_way();
        // SAFETY: `_exit` has no preconditions and does not return.
        unsafe { libc::_exit(0) }
    }

    fn monotonic_time(&self) -> Duration {
        clock_gettime(ClockId::Monotonic)
            .try_into()
            .unwrap_or_default()
    }

    fn wall_time(&self) -> Duration {
        clock_gettime(ClockId::Realtime)
            .try_into()
            .unwrap_or_default()
    }

    fn random(&self) -> io::Result<[u8; 16]> {
        let mut bytes = [0; 16];
        sys::fill_random(&mut bytes)?;
        Ok(bytes)
    }

    fn time_zone(&self) -> Option<&str> {
        TIME_ZONE.get().map(String::as_str)
    }

    /// The scheduler often leaves a process that has just woken in line behind such work, and an
    /// unprivileged worker could not undo a lower priority.
    fn give_way(&self) {
        std::thread::yield_now();
    }

    fn prefault(&self, pages: *mut [u8]) {
        sys::prefault(pages);
    }

    fn advise_huge_pages(&self, pages: *mut [u8]) {
        sys::advise_huge_pages(pages);
    }
}
