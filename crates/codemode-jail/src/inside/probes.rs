//! Native code that runs in a real worker, as it would after a bug in the engine. Only tests have
//! it.

use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};

use codemode_guest::Outside;
use rustix::process::Resource;

use super::process::ThisProcess;
use crate::control::MARKER;
use crate::sys::{self, Confinement};

/// In place of a prelude, this has workers go through every step but the filter.
pub(crate) const WITHOUT_FILTER: &str = "without the filter";
/// This acts as a library that starts a thread before `main`.
pub(crate) const WITH_A_THREAD: &str = "with a thread";
/// What `peek` reads when it is given no address.
pub(crate) static OWN_SECRET: [u8; 16] = *b"the worker's own";

static SKIPS_FILTER: AtomicBool = AtomicBool::new(false);

/// Gives the prelude that the guest is to get.
pub(super) fn take_orders(orders: String) -> String {
    SKIPS_FILTER.store(orders == WITHOUT_FILTER, Ordering::Relaxed);
    if orders == WITH_A_THREAD {
        std::thread::spawn(std::thread::park);
    }
    String::new()
}

/// Reads a probe's name and target, writes `true` or `false`, and exits.
pub(super) fn run_in_place_of_guest(confinement: &Confinement, memory_bytes: u64) {
    if SKIPS_FILTER.load(Ordering::Relaxed) {
        // SAFETY: this process exits below, and uses no descriptor that it has now but 0.
        unsafe { confinement.enter_without_filter(memory_bytes) }.unwrap();
    } else {
        // SAFETY: as above.
        unsafe { confinement.enter(memory_bytes) }.unwrap();
    }
    let mut request = Vec::with_capacity(4096);
    ThisProcess.read(&mut request);
    let (name, target) = str::from_utf8(&request).unwrap().split_once(' ').unwrap();
    ThisProcess.write(probe(name, target).to_string().as_bytes());
    ThisProcess.exit()
}

/// Whether the attempt succeeded.
pub(crate) fn probe(name: &str, target: &str) -> bool {
    let pid = || target.parse::<libc::pid_t>().unwrap();
    match name {
        "open" => std::fs::read(target).is_ok(),
        "create" => std::fs::write(target, "out").is_ok(),
        "remove" => std::fs::remove_file(target).is_ok(),
        "connect" => UnixStream::connect(target).is_ok(),
        "exec" => {
            // On success the shell takes the worker's place, and gives the verdict.
            let _ = Command::new("/bin/sh")
                .args(["-c", "printf true >&0"])
                .exec();
            false
        }
        // SAFETY: the worker has one thread, and the child only exits.
        "fork" => match unsafe { libc::fork() } {
            0 => ThisProcess.exit(),
            child => child > 0,
        },
        // SAFETY: `kill` takes no pointer.
        "signal" => (unsafe { libc::kill(pid(), libc::SIGCONT) }) == 0,
        // SAFETY: this request reads neither pointer.
        "trace" => (unsafe { libc::ptrace(libc::PTRACE_SEIZE, pid(), 0_usize, 0_usize) }) == 0,
        "control" => rustix::io::ioctl_fionbio(rustix::stdio::stdin(), false).is_ok(),
        "set-limit" => sys::limit(Resource::As, u64::MAX).is_ok(),
        "map-code" => map(4096, libc::PROT_READ | libc::PROT_EXEC, libc::MAP_PRIVATE),
        "map-shared" => map(4096, libc::PROT_READ, libc::MAP_SHARED),
        "map-much" => map(2 << 30, libc::PROT_NONE, libc::MAP_PRIVATE),
        "find-descriptor" => (3..4096).any(is_open),
        "find-standard-stream" => (1..3).any(is_open),
        "find-variable" => std::env::vars_os().any(|(name, _)| name != MARKER && name != "TZ"),
        "peek" => {
            let address = target.parse().unwrap_or(OWN_SECRET.as_ptr() as usize);
            // SAFETY: the kernel checks the address, and fails with EFAULT where nothing is mapped.
            (unsafe { libc::write(0, address as *const _, OWN_SECRET.len()) }) > 0
        }
        _ => panic!("there is no probe {name}"),
    }
}

fn map(bytes: usize, protection: i32, kind: i32) -> bool {
    // SAFETY: the kernel chooses the address, so no existing mapping is replaced.
    let address = unsafe {
        libc::mmap(
            null_mut(),
            bytes,
            protection,
            kind | libc::MAP_ANONYMOUS,
            -1,
            0,
        )
    };
    address != libc::MAP_FAILED
}

/// Uses only the two calls that the filter allows.
fn is_open(descriptor: i32) -> bool {
    // SAFETY: a read of no bytes writes nothing through its pointer.
    let can_read = unsafe { libc::read(descriptor, null_mut(), 0) } == 0;
    // SAFETY: a write of no bytes reads nothing through its pointer.
    can_read || unsafe { libc::write(descriptor, null_mut(), 0) } == 0
}
