//! This process and its workers, as the system shows them.

use std::fmt::Display;
use std::io;
use std::os::fd::{OwnedFd, RawFd};
use std::path::PathBuf;
use std::time::Duration;

use rustix::mm::{Advice, madvise};
use rustix::process::{self, Pid, PidfdFlags, Signal};

/// Closes every descriptor from `first` on.
///
/// # Safety
/// Whatever owns one of them must never use or close it again.
pub(crate) unsafe fn close_from(first: RawFd) -> io::Result<()> {
    // SAFETY: `close_range` takes no pointer. The caller has given the descriptors up.
    match unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Works even after the file has been replaced or removed.
pub(crate) fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Whether this program has rights that the user who started it lacks, as a setuid one does.
pub(crate) fn is_privileged() -> bool {
    // SAFETY: `getauxval` takes no pointer, and reads a table that the kernel wrote before the
    // program began.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

pub(crate) fn thread_count() -> io::Result<usize> {
    let threads = std::fs::read_dir("/proc/self/task");
    threads
        .map(Iterator::count)
        .map_err(|error| io::Error::other(format!("/proc/self/task: {error}")))
}

pub(crate) fn own_handle() -> Option<OwnedFd> {
    process::pidfd_open(process::getpid(), PidfdFlags::empty()).ok()
}

/// Asks the kernel directly, because some C libraries set up their generator with calls that the
/// filter forbids.
pub(crate) fn fill_random(bytes: &mut [u8; 16]) -> io::Result<()> {
    rustix::rand::getrandom(bytes, rustix::rand::GetRandomFlags::empty())?;
    Ok(())
}

/// A worker, held by a pidfd so that a signal never hits a process that has reused its id.
#[derive(Debug)]
pub(crate) struct Process {
    handle: OwnedFd,
    pid: Pid,
}

impl Process {
    pub(crate) fn new(pid: Pid, handle: Option<OwnedFd>) -> io::Result<Self> {
        let missing =
            "the worker has no pidfd, which needs Linux 5.9 or later and a free descriptor";
        let handle = handle.ok_or_else(|| io::Error::other(missing))?;
        Ok(Self { handle, pid })
    }

    pub(crate) fn signal(&self, signal: Signal) -> io::Result<()> {
        signalled(process::pidfd_send_signal(&self.handle, signal))
    }

    /// `None` for a worker that is gone, and if the system keeps this from us.
    pub(crate) fn processor_time(&self) -> Option<Duration> {
        let mut clock = 0;
        // SAFETY: the call writes one value through its pointer, which is to a local, and does not
        // keep it.
        let has_clock =
            unsafe { libc::clock_getcpuclockid(self.pid.as_raw_pid(), &mut clock) } == 0;
        has_clock.then_some(clock).and_then(read_clock)
    }
}

fn read_clock(clock: libc::clockid_t) -> Option<Duration> {
    let mut time = libc::timespec::default();
    // SAFETY: the call writes one value through its pointer, which is to a local, and does not keep
    // it.
    let is_read = unsafe { libc::clock_gettime(clock, &mut time) } == 0;
    is_read.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// Asks for 2 MiB pages, each of which takes one fault in place of 512.
pub(crate) fn advise_huge_pages(pages: *mut [u8]) {
    // SAFETY: this advice changes no memory's contents, and the kernel checks the range.
    let _ = unsafe { madvise(pages.cast(), pages.len(), Advice::LinuxHugepage) };
}

/// Takes in one call the faults that writing to each page of a range would.
pub(crate) fn prefault(pages: *mut [u8]) {
    // SAFETY: this advice changes no memory's contents, and the kernel checks the range.
    let _ = unsafe { madvise(pages.cast(), pages.len(), Advice::LinuxPopulateWrite) };
}

/// Why a process did not start.
pub(crate) fn no_process(what: &dyn Display, error: &io::Error) -> io::Error {
    let advice = match error.kind() {
        io::ErrorKind::WouldBlock => {
            "; raise the limit on processes (`ulimit -u`, or the container's pids limit)"
        }
        _ => "",
    };
    io::Error::new(error.kind(), format!("{what}: {error}{advice}"))
}

/// A worker that is already gone needs no signal.
fn signalled(result: rustix::io::Result<()>) -> io::Result<()> {
    match result {
        Ok(()) | Err(rustix::io::Errno::SRCH) => Ok(()),
        Err(error) => Err(io::Error::other(format!(
            "the system forbids stopping it with a signal: {error}"
        ))),
    }
}
