//! One client on the standard streams.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use codemode_vm::{MAX_ITEMS, json_items};
use rmcp::model::{
    ClientJsonRpcMessage, ErrorData, GetExtensions, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServerHandler};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::account::{Delivery, MAX_REQUEST_BYTES};
use super::messages::{TOO_MANY_ITEMS, answered_id, cancelled_id, repeated_id};
use crate::lines::{Line, LineReader, LineWriter, mend_surrogates};

/// How long calls that are under way when the input ends may take to answer.
const LAST_ANSWERS: Duration = Duration::from_secs(1);
/// Calls wait long before this. Past it no request is read, since even its refusal would have to
/// wait.
const MAX_BACKLOG_BYTES: usize = 256 << 20;
const MAX_NOTIFIED_BACKLOG_BYTES: usize = 64 << 20;

pub(super) async fn serve(handler: impl ServerHandler) {
    let (stdin, stdout) = rmcp::transport::io::stdio_pipes();
    let input_ended = CancellationToken::new();
    let stop = CancellationToken::new();
    let streams = Streams {
        reader: LineReader::new(stdin),
        writer: LineWriter::new(stdout),
        open: HashMap::new(),
        input_ended: input_ended.clone(),
    };
    let _stop_on_drop = stop.clone().drop_guard();
    let serving = async {
        match rmcp::service::serve_server_with_ct(handler, streams, stop).await {
            Ok(service) => drop(service.waiting().await),
            Err(error) if !input_ended.is_cancelled() => {
                tracing::error!("the client's handshake failed: {error}")
            }
            Err(_) => {}
        }
    };
    let grace = async {
        input_ended.cancelled().await;
        tokio::time::sleep(LAST_ANSWERS).await;
    };
    tokio::select! {
        () = serving => {}
        () = grace => {}
    }
}

struct Streams {
    reader: LineReader,
    writer: LineWriter,
    /// The requests that have no answer yet.
    open: HashMap<RequestId, Delivery>,
    input_ended: CancellationToken,
}

impl Streams {
    #[expect(clippy::result_large_err, reason = "a message is larger still")]
    fn admit(&mut self, text: &mut String) -> Result<ClientJsonRpcMessage, Refusal> {
        let mut message = decode(text)?;
        if let JsonRpcMessage::Request(request) = &mut message {
            if self.open.contains_key(&request.id) {
                return Err(Refusal {
                    error: repeated_id(),
                    id: Some(request.id.clone()),
                });
            }
            let delivery = Delivery::default();
            request.request.extensions_mut().insert(delivery.clone());
            self.open.insert(request.id.clone(), delivery);
        } else if let Some(id) = cancelled_id(&message) {
            self.open.remove(id);
        }
        Ok(message)
    }
}

/// The answer to a line that is not passed on.
struct Refusal {
    error: ErrorData,
    /// `None` if the line has no id that can be read.
    id: Option<RequestId>,
}

impl Refusal {
    fn invalid(why: &'static str, id: Option<RequestId>) -> Self {
        Self {
            error: ErrorData::invalid_request(why, None),
            id,
        }
    }
}

impl Transport<RoleServer> for Streams {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        // A server's logs must not pile up without end for a client that does not read.
        if matches!(message, JsonRpcMessage::Notification(_))
            && self.writer.sender().backlog() > MAX_NOTIFIED_BACKLOG_BYTES
        {
            return std::future::ready(Ok(()));
        }
        let delivery = answered_id(&message).and_then(|id| self.open.remove(id));
        std::future::ready(self.writer.sender().send(&message, delivery))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            self.writer.backlog_at_most(MAX_BACKLOG_BYTES).await;
            let Some(line) = self.reader.next(MAX_REQUEST_BYTES).await else {
                break;
            };
            let Refusal { error, id } = match line {
                Line::Text(text) if text.trim().is_empty() => continue,
                Line::Text(mut text) => match self.admit(&mut text) {
                    Ok(message) => return Some(message),
                    Err(refusal) => refusal,
                },
                Line::TooLong => Refusal::invalid("the message is over 20 MiB", None),
            };
            let _ = self
                .writer
                .sender()
                .send(&ServerJsonRpcMessage::error(error, id), ());
        }
        self.input_ended.cancel();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        self.writer.close().await
    }
}

#[expect(clippy::result_large_err, reason = "a message is larger still")]
fn decode(text: &mut String) -> Result<ClientJsonRpcMessage, Refusal> {
    #[derive(serde::Deserialize)]
    struct Envelope {
        id: Option<RequestId>,
        method: Option<Value>,
    }
    mend_surrogates(text);
    let text = text.trim_start_matches('\u{FEFF}');
    let Envelope { id, method } = serde_json::from_str(text).map_err(|_| Refusal {
        error: ErrorData::parse_error("the line is no JSON-RPC message", None),
        id: None,
    })?;
    if text.len() > MAX_ITEMS && json_items(text) > MAX_ITEMS {
        return Err(Refusal::invalid(TOO_MANY_ITEMS, id));
    }
    // Nearly every message is a tool call, and rmcp would try a dozen other types first.
    if let Some(id) = &id
        && method.as_ref().and_then(Value::as_str) == Some("tools/call")
        && let Ok(call) = serde_json::from_str(text)
    {
        return Ok(JsonRpcMessage::request(
            rmcp::model::ClientRequest::CallToolRequest(call),
            id.clone(),
        ));
    }
    serde_json::from_str(text)
        .map_err(|_| Refusal::invalid("the message is malformed or nested too deeply", id))
}
