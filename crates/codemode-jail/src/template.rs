//! The host's handle on a template process.

use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::control::{MARKER, Request, VERSION_LINE};
use crate::sys;

/// A template takes a fraction of a millisecond for a request, so one that is this far behind is
/// stuck.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

/// Each worker keeps its template alive, so the cells of a retired one can finish.
#[derive(Debug)]
pub(crate) struct Template {
    process: Child,
    control: UnixStream,
    retired: AtomicBool,
    /// Whether the system tells its workers' processor time. Set once one has taken a signal.
    pub has_clocks: OnceLock<bool>,
}

impl Template {
    pub(crate) fn start(program: Option<&Path>, prelude: &str) -> io::Result<Self> {
        if std::env::var_os(MARKER).is_some() {
            return Err(io::Error::other(
                "this process was started as a template, and may not start another",
            ));
        }
        if program.is_none() && sys::is_privileged() {
            return Err(io::Error::other(
                "a setuid program cannot be its own worker, and no other is named",
            ));
        }
        let program = program.map_or_else(sys::own_program, std::path::absolute)?;
        let (control, theirs) = UnixStream::pair()?;
        control.set_write_timeout(Some(REQUEST_TIMEOUT))?;
        let process = Command::new(&program)
            .arg0("codemode-sandbox")
            .env_clear()
            .env(MARKER, std::env::var_os("TZ").unwrap_or_default())
            .current_dir("/")
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| sys::no_process(&program.display(), &error))?;
        let template = Self {
            process,
            control,
            retired: AtomicBool::new(false),
            has_clocks: OnceLock::new(),
        };
        let greeting = [VERSION_LINE, prelude].concat();
        sys::send_number(&template.control, greeting.len() as u64, None)?;
        (&template.control).write_all(greeting.as_bytes())?;
        Ok(template)
    }

    /// Asks for a worker without waiting for it, and returns the socket on which it will say hello.
    pub(crate) fn fork(&self, memory_bytes: usize) -> io::Result<UnixStream> {
        self.request(Request::Fork {
            memory_bytes: memory_bytes as u64,
        })
    }

    /// Returns the socket on which the signal that ended this worker will come.
    pub(crate) fn ask_how_ended(&self, worker: Pid) -> io::Result<UnixStream> {
        self.request(Request::HowEnded(worker))
    }

    fn request(&self, request: Request) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        sys::send_number(&self.control, request.to_number(), Some(theirs.as_fd()))
            .inspect_err(|_| self.retire())?;
        Ok(ours)
    }

    /// Forks share an address layout, so a guest must not get a second try at the one that it
    /// crashed.
    pub(crate) fn retire(&self) {
        self.retired.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.retired.load(Ordering::Relaxed)
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        // The template is not reaped yet, so its id still names its own group.
        let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        // Where the system forbids that signal, the end of its input ends it.
        let _ = self.control.shutdown(std::net::Shutdown::Both);
        let _ = self.process.wait();
    }
}
