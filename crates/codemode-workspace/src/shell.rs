//! The tool `exec`: a shell command, whose process group does not outlive the call.

use std::io::{self, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use codemode_namespaces::{FnTool, ToolError, tool_fn};
use codemode_system::{ProcessTree, inherited_environment};
use crossbeam_channel::Sender;
use futures_channel::oneshot;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::folder::Folder;

const MAX_STREAM_BYTES: usize = 1 << 20;
/// A process that has left the group may keep the pipes open, so their end is awaited only this
/// long.
const LINGER: Duration = Duration::from_millis(500);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Input {
    #[cfg_attr(not(windows), doc = "A command for `sh`.")]
    #[cfg_attr(windows, doc = "One line for `cmd.exe`.")]
    command: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Output {
    /// 128 plus the signal, if one ended it.
    exit_code: i32,
    stdout: String,
    stderr: String,
    /// A stream was over 1 MiB.
    truncated: bool,
}

pub(crate) fn tool(folder: Arc<Folder>) -> FnTool {
    tool_fn(
        "exec",
        "Run a shell command, starting in the workspace.",
        move |Input { command }, _| {
            let folder = folder.clone();
            async move { run(&folder, &command).await }
        },
    )
}

#[cfg(unix)]
fn shell_for(command: &str) -> Result<Command, ToolError> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]);
    Ok(shell)
}

#[cfg(windows)]
fn shell_for(command: &str) -> Result<Command, ToolError> {
    use std::os::windows::process::CommandExt;

    let command = command.trim();
    if command.contains(['\n', '\r']) {
        return Err(ToolError::new(
            "cmd.exe would run only the first line, so nothing ran. Join the lines with `&&`.",
        ));
    }
    let mut shell = Command::new("cmd.exe");
    // With `/s` it takes the outer quotes off and leaves the rest as it is.
    shell.raw_arg(format!("/d /s /c \"{command}\""));
    Ok(shell)
}

fn shell_command(folder: &Folder, command: &str) -> Result<Command, ToolError> {
    let place = dunce::simplified(&folder.root);
    // There cmd.exe would run the command in the Windows folder instead.
    if cfg!(windows) && place.to_string_lossy().starts_with(r"\\") {
        return Err(ToolError::new(
            "cmd.exe cannot start in this workspace, so nothing ran. It needs a short path with a drive letter.",
        ));
    }
    let mut shell = shell_for(command)?;
    shell
        .current_dir(place)
        .env_clear()
        .envs(inherited_environment())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    Ok(shell)
}

/// Dropping the future kills the command.
async fn run(folder: &Folder, command: &str) -> Result<Output, ToolError> {
    let tree = ProcessTree::spawn(shell_command(folder, command)?)?;
    let stdout = tree.take_stdout();
    let stderr = tree.take_stderr();
    let wait = tree.waiter();
    let watch = move || -> io::Result<Output> {
        // Nothing is sent. The channel closes when both captures have dropped their senders.
        let (reading, all_read) = crossbeam_channel::bounded(0);
        let stdout = Capture::start(stdout, reading.clone());
        let stderr = Capture::start(stderr, reading);
        let status = wait()?;
        let _ = all_read.recv_timeout(LINGER);
        Ok(Output::new(status, &stdout?.take(), &stderr?.take()))
    };
    let (sender, answer) = oneshot::channel();
    thread::Builder::new().spawn(move || drop(sender.send(watch())))?;
    Ok(answer.await??)
}

impl Output {
    fn new(status: ExitStatus, stdout: &[u8], stderr: &[u8]) -> Self {
        let text = |bytes: &[u8]| {
            String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_STREAM_BYTES)]).into_owned()
        };
        let signal: Option<i32> = cfg_select! {
            unix => std::os::unix::process::ExitStatusExt::signal(&status),
            _ => None,
        };
        Self {
            exit_code: status.code().unwrap_or(128 + signal.unwrap_or_default()),
            stdout: text(stdout),
            stderr: text(stderr),
            truncated: stdout.len().max(stderr.len()) > MAX_STREAM_BYTES,
        }
    }
}

/// The start of what a pipe has given so far.
#[derive(Default)]
struct Capture(Arc<Mutex<Vec<u8>>>);

impl Capture {
    /// Reads the pipe on a thread, to its end or until this is dropped. `reading` is dropped then.
    fn start(pipe: Option<impl Read + Send + 'static>, reading: Sender<()>) -> io::Result<Self> {
        let capture = Self::default();
        let Some(mut pipe) = pipe else {
            return Ok(capture);
        };
        let kept = Arc::downgrade(&capture.0);
        thread::Builder::new().spawn(move || {
            let _reading = reading;
            let mut chunk = vec![0; 64 << 10];
            while let Ok(read @ 1..) = pipe.read(&mut chunk)
                && let Some(kept) = kept.upgrade()
            {
                let mut kept = kept.lock();
                if kept.len() <= MAX_STREAM_BYTES {
                    kept.extend_from_slice(&chunk[..read]);
                }
            }
        })?;
        Ok(capture)
    }

    fn take(self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock())
    }
}
