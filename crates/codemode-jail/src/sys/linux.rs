//! Confinement and process handles on Linux 5.9 or later.

use std::io;
use std::mem::offset_of;
use std::os::fd::{OwnedFd, RawFd};
use std::path::PathBuf;
use std::time::Duration;

use rustix::mm::{Advice, madvise};
use rustix::net::{RecvFlags, SendFlags};
use rustix::process::{self, DumpableBehavior, Pid, PidfdFlags, Resource, Signal};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

use super::common::{ConfineError, limit, signalled, step};

pub(crate) const CONFINED: bool = true;
pub(super) const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;
pub(super) const RECEIVE_FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;

/// Address space for the stack, the parser and the frames, which the guest's heap limit does not
/// count.
const WORKING_ROOM_BYTES: u64 = 256 << 20;

/// What the template works out once, so that each worker only has to apply it.
pub(crate) struct Confinement {
    filter: BpfProgram,
    template: Pid,
    template_bytes: u64,
}

impl Confinement {
    pub(crate) fn prepare() -> Result<Self, ConfineError> {
        let sizes = step(
            "reading /proc/self/statm",
            std::fs::read_to_string("/proc/self/statm"),
        )?;
        let pages = sizes
            .split(' ')
            .next()
            .unwrap_or_default()
            .parse::<u64>()
            .map_err(io::Error::other);
        let template_bytes =
            step("reading /proc/self/statm", pages)? * rustix::param::page_size() as u64;
        // When memory runs out, the system should take a worker and not the host.
        let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
        // Workers inherit these. A process that is not dumpable cannot be traced by its user's
        // other programs.
        step("turning core dumps off", limit(Resource::Core, 0))?;
        step(
            "turning core dumps off",
            process::set_dumpable_behavior(DumpableBehavior::NotDumpable),
        )?;
        let filter = step(
            "building the seccomp filter",
            filter().map_err(io::Error::other),
        )?;
        Ok(Self {
            filter,
            template: process::getpid(),
            template_bytes,
        })
    }

    /// Confines this process, whose socket is descriptor 0. No cell's code is read before this
    /// returns.
    ///
    /// # Safety
    /// Nothing may use a descriptor but 0 afterwards.
    pub(crate) unsafe fn enter(&self, memory_bytes: u64) -> Result<(), ConfineError> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.enter_without_filter(memory_bytes) }?;
        // This sets `no_new_privs` first.
        step(
            "installing the seccomp filter",
            seccompiler::apply_filter(&self.filter).map_err(io::Error::other),
        )
    }

    /// # Safety
    /// Nothing may use a descriptor but 0 afterwards.
    pub(crate) unsafe fn enter_without_filter(
        &self,
        memory_bytes: u64,
    ) -> Result<(), ConfineError> {
        // The template has one thread, so this fires when the template ends and at no other time.
        step(
            "tying the worker to its template",
            process::set_parent_process_death_signal(Some(Signal::KILL)),
        )?;
        if process::getppid() != Some(self.template) {
            step(
                "tying the worker to its template",
                Err(rustix::io::Errno::SRCH),
            )?;
        }
        // SAFETY: this is the caller's promise.
        step("closing descriptors", unsafe { close_from(1) })?;
        // Beside the heap there are copies of strings on their way out, and the allocator's own
        // waste.
        let room = memory_bytes
            .saturating_mul(3)
            .saturating_add(self.template_bytes + WORKING_ROOM_BYTES);
        step("limiting the address space", limit(Resource::As, room))?;
        Ok(())
    }
}

/// The system calls that a worker may make. Any other kills it.
fn filter() -> Result<BpfProgram, BackendError> {
    let argument = |index, test, value: i32| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)
    };
    let not_executable = || argument(2, SeccompCmpOp::MaskedEq(libc::PROT_EXEC as u64), 0);
    let kind =
        (libc::MAP_SHARED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_HUGETLB) as u64;
    let private_memory = argument(
        3,
        SeccompCmpOp::MaskedEq(kind),
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    )?;
    let one_of = |index, values: &[i32]| -> Result<Vec<_>, BackendError> {
        values
            .iter()
            .map(|&value| SeccompRule::new(vec![argument(index, SeccompCmpOp::Eq, value)?]))
            .collect()
    };
    let advice = [
        libc::MADV_DONTNEED,
        libc::MADV_FREE,
        libc::MADV_HUGEPAGE,
        libc::MADV_POPULATE_WRITE,
    ];
    let allowed = [
        // Frames. The socket is the only descriptor, and nothing here makes another.
        (libc::SYS_read, vec![]),
        (libc::SYS_write, vec![]),
        // The allocator, which may be the embedder's own. It gets no shared, file or executable
        // memory.
        (libc::SYS_brk, vec![]),
        (
            libc::SYS_mmap,
            vec![SeccompRule::new(vec![not_executable()?, private_memory])?],
        ),
        (
            libc::SYS_mprotect,
            vec![SeccompRule::new(vec![not_executable()?])?],
        ),
        (libc::SYS_mremap, vec![]),
        (libc::SYS_munmap, vec![]),
        (libc::SYS_madvise, one_of(2, &advice)?),
        // `Date` and timers, where the vDSO cannot answer. Negative clocks are those of other
        // processes.
        (
            libc::SYS_clock_gettime,
            vec![SeccompRule::new(vec![argument(
                0,
                SeccompCmpOp::Le,
                libc::CLOCK_BOOTTIME,
            )?])?],
        ),
        (libc::SYS_gettimeofday, vec![]),
        // `Math.random` and `crypto.randomUUID`.
        (libc::SYS_getrandom, vec![]),
        // The kernel makes this call itself for a worker that was stopped inside another.
        (libc::SYS_restart_syscall, vec![]),
        // Ending, after the host has had its turn.
        (libc::SYS_sched_yield, vec![]),
        (libc::SYS_exit_group, vec![]),
    ];
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(
        allowed.into(),
        SeccompAction::KillProcess,
        SeccompAction::Allow,
        architecture,
    )?;
    // At each install the kernel runs a filter on every call's number to cache its verdicts, which
    // takes longer than a small cell. It gives up at a look at an argument, so the filter
    // starts with one, and ignores what it saw.
    let code = (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16;
    let look = sock_filter {
        code,
        jt: 0,
        jf: 0,
        k: offset_of!(libc::seccomp_data, args) as u32,
    };
    Ok([vec![look], filter.try_into()?].concat())
}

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
