//! One client on the standard streams.

use std::io;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ErrorData, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Gateway;
use super::handler::{Account, Handler, MAX_REQUEST_BYTES};
use crate::lines::{Line, LineReader, LineWriter, mend_surrogates};

/// How long calls that are under way when the input ends may take to answer.
const LAST_ANSWERS: Duration = Duration::from_secs(1);

pub(super) async fn serve(gateway: Gateway) {
    let (stdin, stdout) = rmcp::transport::io::stdio_pipes();
    let (input_ended, stop) = (CancellationToken::new(), CancellationToken::new());
    let streams =
        Streams { reader: LineReader::new(stdin), writer: LineWriter::new(stdout), input_ended: input_ended.clone() };
    let _stop_on_drop = stop.clone().drop_guard();
    let serving = async {
        match rmcp::service::serve_server_with_ct(Handler::new(Account::new(gateway, None)), streams, stop).await {
            Ok(service) => drop(service.waiting().await),
            Err(error) if !input_ended.is_cancelled() => tracing::error!("the client's handshake failed: {error}"),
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
    input_ended: CancellationToken,
}

impl Transport<RoleServer> for Streams {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(self.writer.send(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while let Some(line) = self.reader.next(MAX_REQUEST_BYTES).await {
            let (error, id) = match line {
                Line::Text(text) if text.trim().is_empty() => continue,
                Line::Text(mut text) => match decode(&mut text) {
                    Ok(message) => return Some(message),
                    Err(refusal) => refusal,
                },
                Line::TooLong => (ErrorData::invalid_request("the message is over 20 MiB", None), None),
            };
            let _ = self.writer.send(&ServerJsonRpcMessage::error(error, id));
        }
        self.input_ended.cancel();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        self.writer.close().await
    }
}

#[expect(clippy::result_large_err, reason = "a message is larger still")]
fn decode(text: &mut String) -> Result<ClientJsonRpcMessage, (ErrorData, Option<RequestId>)> {
    #[derive(serde::Deserialize)]
    struct Envelope {
        id: Option<RequestId>,
        method: Option<Value>,
    }
    mend_surrogates(text);
    let text = text.trim_start_matches('\u{FEFF}');
    let Envelope { id, method } = serde_json::from_str(text)
        .map_err(|_| (ErrorData::parse_error("the line is no JSON-RPC message", None), None))?;
    // Nearly every message is a tool call, and rmcp would try a dozen other types first.
    if let (Some(id), Some("tools/call")) = (&id, method.as_ref().and_then(Value::as_str))
        && let Ok(call) = serde_json::from_str(text)
    {
        return Ok(JsonRpcMessage::request(rmcp::model::ClientRequest::CallToolRequest(call), id.clone()));
    }
    serde_json::from_str(text)
        .map_err(|_| (ErrorData::invalid_request("the message is malformed or nested too deeply", None), id))
}
