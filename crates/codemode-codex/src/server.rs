//! One `codex app-server` process, and the JSON-RPC on its pipes.

use std::path::Path;
use std::time::Duration;

use codemode_harness::ModelError;
use codemode_system::AsyncProcessTree;
use futures_util::StreamExt;
use semver::Version;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

/// The oldest version that the harness is tested on.
const OLDEST: Version = Version::new(0, 177, 3);
const MAX_MESSAGE_BYTES: usize = 256 << 20;
const KEPT_STDERR_BYTES: usize = 1000;
/// How long it gets to end its commands and save its thread, once its input is closed.
const GRACE: Duration = Duration::from_millis(900);

/// Dropping it kills the process group.
pub(crate) struct Server {
    process: AsyncProcessTree,
    input: Option<ChildStdin>,
    output: FramedRead<ChildStdout, LinesCodec>,
    stderr: Option<JoinHandle<String>>,
    stall_timeout: Duration,
    last_id: u64,
}

/// Codex numbers its requests apart from ours, so only `method` tells them from its replies.
#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Incoming {
    Request {
        id: Value,
        method: String,
        #[serde(default)]
        params: Value,
    },
    Notification {
        method: String,
        #[serde(default)]
        params: Value,
    },
    Refusal {
        id: u64,
        error: Value,
    },
    Reply {
        id: u64,
        result: Value,
    },
}

impl Server {
    pub(crate) fn start(
        program: &Path,
        variable: Option<(&str, &str)>,
        stall_timeout: Duration,
    ) -> Result<Self, ModelError> {
        let mut command = Command::new(program);
        command
            .arg("app-server")
            .env_remove(codemode_system::LIBRARY_CONFIG)
            .envs(variable)
            .env("NO_COLOR", "1");
        let (process, stdin, stdout, stderr) =
            AsyncProcessTree::spawn(command).map_err(|error| {
                ModelError::fatal(format!("cannot start {}: {error}", program.display()))
            })?;
        Ok(Self {
            process,
            input: Some(stdin),
            output: FramedRead::new(stdout, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES)),
            stderr: Some(tokio::spawn(tail(stderr))),
            stall_timeout,
            last_id: 0,
        })
    }

    /// The handshake, which refuses a version that is too old or unknown.
    pub(crate) async fn initialize(&mut self) -> Result<(), ModelError> {
        let client = json!({ "name": "codemode", "version": env!("CARGO_PKG_VERSION") });
        let greeting = json!({ "clientInfo": client, "capabilities": { "experimentalApi": true } });
        let reply = self.request("initialize", greeting).await?;
        let problem = match stated_version(&reply) {
            Some(version) if version >= OLDEST => {
                return self.write(json!({ "method": "initialized" })).await;
            }
            Some(version) => format!("Codex {version} is too old"),
            None => "Codex does not state its version".into(),
        };
        Err(ModelError::fatal(format!(
            "{problem}; the harness needs {OLDEST} or later, which `npm install --global \
             @openai/codex` gives"
        )))
    }

    /// Makes a request while no turn runs, when nothing else that Codex says matters.
    pub(crate) async fn request(
        &mut self,
        method: &str,
        params: Value,
    ) -> Result<Value, ModelError> {
        let sent = self.send(method, params).await?;
        let stall_timeout = self.stall_timeout;
        let reply = async {
            loop {
                match self.next().await? {
                    Incoming::Reply { id, result } if id == sent => return Ok(result),
                    Incoming::Refusal { id, error } if id == sent => {
                        return Err(refused(method, &error));
                    }
                    Incoming::Request { id, .. } => self.respond(id, None).await?,
                    _ => {}
                }
            }
        };
        timeout(stall_timeout, reply)
            .await
            .unwrap_or_else(|_| Err(stalled()))
    }

    /// Gives the request's id.
    pub(crate) async fn send(&mut self, method: &str, params: Value) -> Result<u64, ModelError> {
        self.last_id += 1;
        let request = json!({ "id": self.last_id, "method": method, "params": params });
        self.write(request).await?;
        Ok(self.last_id)
    }

    /// `None` says that we do not know the method.
    pub(crate) async fn respond(
        &mut self,
        id: Value,
        result: Option<Value>,
    ) -> Result<(), ModelError> {
        let response = match result {
            Some(result) => json!({ "id": id, "result": result }),
            None => json!({
                "id": id,
                "error": { "code": -32601, "message": "codemode does not serve this request" },
            }),
        };
        self.write(response).await
    }

    /// Nothing is lost if the future is dropped while Codex lives.
    pub(crate) async fn next(&mut self) -> Result<Incoming, ModelError> {
        while let Some(line) = self.line().await {
            let line = line.map_err(|error| {
                ModelError::fatal(format!("cannot read Codex's output: {error}"))
            })?;
            match serde_json::from_str(&line) {
                Ok(message) => return Ok(message),
                Err(_) => {
                    tracing::debug!(target: "agents::codex", "skipped a line that is no message")
                }
            }
        }
        Err(self.ended().await)
    }

    async fn line(&mut self) -> Option<Result<String, LinesCodecError>> {
        // Something that it started may hold the pipe open after it has gone.
        let gone = async {
            let _ = self.process.exited().await;
            sleep(GRACE / 4).await;
        };
        tokio::select! {
            biased;
            line = self.output.next() => line,
            () = gone => None,
        }
    }

    async fn write(&mut self, message: Value) -> Result<(), ModelError> {
        let Some(input) = &mut self.input else {
            return Err(self.ended().await);
        };
        let line = format!("{message}\n");
        match timeout(self.stall_timeout, input.write_all(line.as_bytes())).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(_)) => Err(self.ended().await),
            Err(_) => Err(stalled()),
        }
    }

    /// Stops what is left of a Codex that went away, and says what is known of why.
    async fn ended(&mut self) -> ModelError {
        self.stop().await;
        let status = match self.process.exited().await {
            Ok(status) => status.to_string(),
            Err(error) => error.to_string(),
        };
        let mut message =
            format!("Codex ended early ({status}); check what its tools did, and try again.");
        if let Some(stderr) = self.stderr.take()
            && let Ok(Ok(log)) = timeout(GRACE / 4, stderr).await
            && !log.is_empty()
        {
            message += &format!(" It last logged:\n{log}");
        }
        ModelError::fatal(message)
    }

    pub(crate) async fn stop(&mut self) {
        self.input = None;
        // It cannot end while its output is full.
        let exiting = async {
            let drained = self.output.by_ref().count();
            tokio::join!(self.process.exited(), drained)
        };
        let _ = timeout(GRACE, exiting).await;
        self.process.kill();
        let _ = self.process.exited().await;
    }
}

/// The reply's `userAgent` reads `<client>/<version> (<system>) …`.
fn stated_version(reply: &Value) -> Option<Version> {
    let (_client, rest) = reply["userAgent"].as_str()?.split_once('/')?;
    let version = rest.split(' ').next()?;
    Version::parse(version).ok()
}

pub(crate) fn refused(method: &str, error: &Value) -> ModelError {
    ModelError::fatal(format!(
        "Codex refused {method}: {}",
        error["message"].as_str().unwrap_or("it gave no reason")
    ))
}

pub(crate) fn stalled() -> ModelError {
    ModelError::fatal("Codex was silent for stallTimeoutMs; try again, or raise it")
}

/// Reads a log to its end, so that the pipe never fills, and gives its last whole lines.
async fn tail(mut stderr: ChildStderr) -> String {
    let mut kept = Vec::new();
    let mut is_cut = false;
    while stderr.read_buf(&mut kept).await.is_ok_and(|read| read > 0) {
        if kept.len() > KEPT_STDERR_BYTES {
            kept.drain(..kept.len() - KEPT_STDERR_BYTES);
            is_cut = true;
        }
    }
    let log = String::from_utf8_lossy(&kept);
    let mut lines = log.lines();
    if is_cut {
        // The first line may hold half of a credential, which would escape redaction.
        lines.next();
    }
    lines.collect::<Vec<_>>().join("\n")
}
