//! The transport to a server's standard streams.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use codemode::BoxFuture;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::process::{ChildStdin, ChildStdout};
use tokio_util::sync::CancellationToken;

use super::decode::{Awaited, Decoded, Stream, decode};
use super::direct::{Direct, MAX_BACKLOG_BYTES};
use super::handler::Handler;
use super::pace::Pace;
use crate::lines::{Line, LineReader, LineWriter, MAX_LINE_BYTES};
use crate::work::compute_on;

/// What may wait for a server that does not read the answers to its own requests.
const MAX_ANSWERS_BACKLOG_BYTES: usize = 1 << 20;

pub(super) struct Pipes {
    reader: LineReader,
    writer: LineWriter,
    awaited: Arc<Awaited>,
    pub direct: Arc<Direct>,
    handler: Handler,
    decoding: Option<Decoding>,
    pace: Pace,
    lost: CancellationToken,
}

struct Decoding {
    /// `None` for a reply that has gone the short way.
    work: BoxFuture<'static, Option<Decoded>>,
    bytes: usize,
}

impl Pipes {
    pub(super) fn new(
        stdout: ChildStdout,
        stdin: ChildStdin,
        handler: Handler,
        lost: CancellationToken,
    ) -> Self {
        let writer = LineWriter::new(stdin);
        let awaited = Arc::<Awaited>::default();
        Self {
            reader: LineReader::new(stdout),
            direct: Arc::new(Direct::new(writer.sender().clone(), awaited.clone())),
            writer,
            awaited,
            handler,
            decoding: None,
            pace: Pace::new(),
            lost,
        }
    }

    /// `None` when there is nothing more to read. Nothing is lost if this future is dropped.
    async fn next(&mut self) -> Option<Decoded> {
        if self.decoding.is_none() {
            self.pace.wait().await;
            let Line::Text(line) = self.reader.next(MAX_LINE_BYTES).await? else {
                // Nobody can tell which call such a line answers, so all of them fail now and none
                // hangs.
                tracing::warn!("a server sent a message over 64 MiB, and is stopped");
                return None;
            };
            let awaited = self.awaited.clone();
            let handler = self.handler.clone();
            let direct = self.direct.clone();
            let bytes = line.len();
            let work = compute_on(bytes, move || {
                let line = direct.settle_plain(line)?;
                Some(decode(line, &Stream::Only(&awaited), &handler))
            });
            self.decoding = Some(Decoding {
                work: Box::pin(work),
                bytes,
            });
        }
        let Decoding { work, bytes } = self.decoding.as_mut()?;
        let decoded = work.await;
        if !matches!(decoded, None | Some(Decoded::Reply(_))) {
            self.pace.count(*bytes);
        }
        self.decoding = None;
        Some(decoded.unwrap_or(Decoded::Done))
    }
}

impl Drop for Pipes {
    fn drop(&mut self) {
        self.direct.close();
    }
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn name() -> Cow<'static, str> {
        "stdio".into()
    }

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let max_backlog = match message {
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => MAX_ANSWERS_BACKLOG_BYTES,
            _ => MAX_BACKLOG_BYTES,
        };
        if self.writer.sender().backlog() > max_backlog {
            return std::future::ready(Err(io::Error::other("the server does not read its input")));
        }
        self.awaited.note(&message);
        std::future::ready(self.writer.sender().send(&message, ()))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        while let Some(decoded) = self.next().await {
            let for_rmcp = match decoded {
                Decoded::Reply(message) => self.direct.settle(message),
                Decoded::Unasked(message) => Some(message),
                Decoded::Done => None,
            };
            if for_rmcp.is_some() {
                return for_rmcp;
            }
        }
        self.lost.cancel();
        self.direct.close();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        self.writer.close().await
    }
}
