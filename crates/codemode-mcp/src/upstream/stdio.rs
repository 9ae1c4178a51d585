//! The transport to a server's standard streams.
//!
//! rmcp's own parses each result into a tree, trying one type after another. This one hands it on as text.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io;

use rmcp::RoleClient;
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, CustomResult, ErrorData, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
    ServerResult,
};
use rmcp::transport::Transport;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::process::{ChildStdin, ChildStdout};
use tokio_util::sync::CancellationToken;

use crate::lines::{Line, LineReader, LineWriter, MAX_LINE_BYTES, mend_surrogates};

pub(super) struct Pipes {
    reader: LineReader,
    writer: LineWriter,
    /// The requests whose results rmcp itself has to read.
    typed: HashSet<RequestId>,
    lost: CancellationToken,
}

impl Pipes {
    pub(super) fn new(stdout: ChildStdout, stdin: ChildStdin, lost: CancellationToken) -> Self {
        Self { reader: LineReader::new(stdout), writer: LineWriter::new(stdin), typed: HashSet::new(), lost }
    }

    /// `None` for a line that is no message.
    fn decode(&mut self, mut line: String) -> Option<ServerJsonRpcMessage> {
        #[derive(Deserialize)]
        struct Envelope {
            id: Option<RequestId>,
            method: Option<IgnoredAny>,
            error: Option<IgnoredAny>,
            /// A log line in JSON may have an `id` too.
            #[serde(rename = "jsonrpc")]
            _version: IgnoredAny,
        }
        mend_surrogates(&mut line);
        let Envelope { id, method, error, .. } = serde_json::from_str(&line).ok()?;
        match (id, method, error) {
            (Some(id), None, None) if !self.typed.remove(&id) => {
                Some(JsonRpcMessage::response(ServerResult::CustomResult(CustomResult(Value::String(line))), id))
            }
            // A reply that cannot be read must still settle its request.
            (Some(id), None, _) => Some(serde_json::from_str(&line).unwrap_or_else(|_| {
                JsonRpcMessage::error(ErrorData::parse_error("the server's reply is malformed", None), Some(id))
            })),
            _ => serde_json::from_str(&line).ok(),
        }
    }
}

/// A reply as the text of an object with the key `result`, over whichever transport it came.
pub(super) fn reply_text(result: ServerResult) -> String {
    match result {
        ServerResult::CustomResult(CustomResult(Value::String(line))) => line,
        result => format!("{{\"result\":{}}}", serde_json::to_string(&result).unwrap_or_default()),
    }
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn name() -> Cow<'static, str> {
        "stdio".into()
    }

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        if let JsonRpcMessage::Request(request) = &message
            && let ClientRequest::InitializeRequest(_)
            | ClientRequest::DiscoverRequest(_)
            | ClientRequest::SubscriptionsListenRequest(_) = request.request
        {
            self.typed.insert(request.id.clone());
        }
        std::future::ready(self.writer.send(&message))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            match self.reader.next(MAX_LINE_BYTES).await {
                Some(Line::Text(line)) => match self.decode(line) {
                    Some(message) => return Some(message),
                    None => tracing::debug!("skipped a line that is no JSON-RPC message"),
                },
                // Nobody can tell which call such a line answers, so all of them fail now and none hangs.
                Some(Line::TooLong) => break tracing::warn!("a server sent a message over 64 MiB, and is stopped"),
                None => break,
            }
        }
        self.lost.cancel();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        self.writer.close().await
    }
}
