//! What a worker gives up before it reads a cell's code.

use std::io;
use std::mem::offset_of;

use codemode_protocol::address_space_for;
use rustix::process::{
    self, DumpableBehavior, Pid, Resource, Rlimit, Signal, getrlimit, setrlimit,
};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

use super::process::close_from;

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
        let room = address_space_for(memory_bytes).saturating_add(self.template_bytes);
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
        // Asking whether a frame has come.
        (libc::SYS_ioctl, one_of(1, &[libc::FIONREAD as i32])?),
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

/// Which step of the confinement failed.
#[derive(Debug, thiserror::Error)]
#[error("{step} failed: {cause}")]
pub(crate) struct ConfineError {
    step: &'static str,
    cause: io::Error,
}

fn step<T>(step: &'static str, result: Result<T, impl Into<io::Error>>) -> Result<T, ConfineError> {
    result.map_err(|cause| ConfineError {
        step,
        cause: cause.into(),
    })
}

/// Sets a resource limit for good, to `most` or to what the process was already held to.
pub(crate) fn limit(resource: Resource, most: u64) -> rustix::io::Result<u64> {
    let most = getrlimit(resource)
        .maximum
        .map_or(most, |held_to| held_to.min(most));
    setrlimit(
        resource,
        Rlimit {
            current: Some(most),
            maximum: Some(most),
        },
    )
    .map(|()| most)
}
