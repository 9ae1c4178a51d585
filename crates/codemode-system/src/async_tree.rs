//! A child and all that it starts, for code on tokio.

use std::io;
use std::process::{ExitStatus, Stdio};

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

/// A child in a process group or job of its own. Dropping it kills them all.
#[derive(Debug)]
pub struct AsyncProcessTree {
    child: Box<dyn ChildWrapper>,
    /// The id of a group that is gone may be given to another, so it is killed only once.
    is_killed: bool,
}

impl AsyncProcessTree {
    /// Starts the command with a pipe for each of its standard streams.
    ///
    /// # Errors
    /// The system's, if it cannot be started.
    pub fn spawn(mut command: Command) -> io::Result<(Self, ChildStdin, ChildStdout, ChildStderr)> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        // The system then ends the job even if this process is killed, which is how clients stop it.
        #[cfg(windows)]
        command
            .wrap(process_wrap::tokio::CreationFlags(
                crate::programs::CREATE_NO_WINDOW,
            ))
            .wrap(process_wrap::tokio::KillOnDrop)
            .wrap(process_wrap::tokio::JobObject);
        let mut tree = Self {
            child: command.spawn()?,
            is_killed: false,
        };
        let no_pipe = || io::Error::from(io::ErrorKind::BrokenPipe);
        let stdin = tree.child.stdin().take().ok_or_else(no_pipe)?;
        let stdout = tree.child.stdout().take().ok_or_else(no_pipe)?;
        let stderr = tree.child.stderr().take().ok_or_else(no_pipe)?;
        Ok((tree, stdin, stdout, stderr))
    }

    /// Waits for the child itself, whatever it has left running. Dropping the future loses nothing.
    ///
    /// # Errors
    /// The system's, if the child cannot be waited for.
    pub async fn exited(&mut self) -> io::Result<ExitStatus> {
        self.child.inner_mut().wait().await
    }

    /// Asks them all to end, on a system that has a way to ask.
    pub fn terminate(&self) {
        #[cfg(unix)]
        if !self.is_killed {
            let _ = self.child.signal(rustix::process::Signal::TERM.as_raw());
        }
    }

    /// Ends them all.
    pub fn kill(&mut self) {
        if !self.is_killed {
            self.is_killed = true;
            // It fails if all have exited already.
            let _ = self.child.start_kill();
        }
    }
}

impl Drop for AsyncProcessTree {
    fn drop(&mut self) {
        self.kill();
    }
}
