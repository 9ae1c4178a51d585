//! A child and all that it starts, for code with no async runtime.

use std::io;
use std::process::{ChildStderr, ChildStdout, Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use process_wrap::std::{ChildWrapper, CommandWrap};

const FIRST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// A child in a process group or job of its own. Dropping it kills them all.
#[derive(Debug)]
pub struct ProcessTree(Arc<Mutex<Tree>>);

#[derive(Debug)]
struct Tree {
    child: Box<dyn ChildWrapper>,
    /// The id of a group that is gone may be given to another, so it is killed only once.
    is_killed: bool,
}

impl ProcessTree {
    /// Starts the command.
    ///
    /// # Errors
    /// The system's, if it cannot be started.
    pub fn spawn(command: Command) -> io::Result<Self> {
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessGroup::leader());
        #[cfg(windows)]
        command
            .wrap(process_wrap::std::CreationFlags(
                crate::programs::CREATE_NO_WINDOW,
            ))
            .wrap(process_wrap::std::KillOnDrop)
            .wrap(process_wrap::std::JobObject);
        let tree = Tree {
            child: command.spawn()?,
            is_killed: false,
        };
        Ok(Self(Arc::new(Mutex::new(tree))))
    }

    /// The child's standard output, once, if it is piped.
    pub fn take_stdout(&self) -> Option<ChildStdout> {
        self.0.lock().child.stdout().take()
    }

    /// The child's standard error, once, if it is piped.
    pub fn take_stderr(&self) -> Option<ChildStderr> {
        self.0.lock().child.stderr().take()
    }

    /// A function for another thread, which blocks until the child has exited and then kills what
    /// it left behind.
    pub fn waiter(&self) -> impl FnOnce() -> io::Result<ExitStatus> + Send + use<> {
        let tree = self.0.clone();
        move || {
            // A blocking wait would hold the lock that a kill needs.
            let mut pause = FIRST_PAUSE;
            loop {
                if let Some(status) = tree.lock().reap()? {
                    return Ok(status);
                }
                std::thread::sleep(pause);
                pause = LONGEST_PAUSE.min(2 * pause);
            }
        }
    }
}

impl Tree {
    fn reap(&mut self) -> io::Result<Option<ExitStatus>> {
        let status = self.child.inner_mut().try_wait()?;
        if status.is_some() {
            self.kill();
        }
        Ok(status)
    }

    fn kill(&mut self) {
        if !self.is_killed {
            self.is_killed = true;
            // It fails if all have exited already.
            let _ = self.child.start_kill();
        }
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.0.lock().kill();
    }
}
