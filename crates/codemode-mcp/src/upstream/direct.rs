//! A short way for a tool call to a server's standard input.
//!
//! Through rmcp, a request and its reply pass four tasks, which takes about a third of the host's
//! time for a small call. All other messages still go that way.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, JsonObject, JsonRpcMessage, ProgressToken, RequestId,
    ServerJsonRpcMessage,
};
use rmcp::service::ServiceError;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::decode::{Awaited, Reading, reply_text};
use super::results::{Answer, Written};
use crate::lines::{LineSender, mend_surrogates};

/// rmcp counts its own ids and progress tokens from zero. Some servers take only 32 bits.
const FIRST_ID: i64 = 1 << 30;

/// What may wait for a server that does not read our requests.
pub(super) const MAX_BACKLOG_BYTES: usize = 256 << 20;

type Reply = Result<Answer, ServiceError>;

pub(super) struct Direct {
    lines: LineSender,
    awaited: Arc<Awaited>,
    /// `None` once the server's output has ended.
    calls: Mutex<Option<Calls>>,
}

struct Calls {
    next_id: i64,
    open: HashMap<i64, oneshot::Sender<Reply>>,
}

/// A call that has been sent. Dropping it forgets the call.
pub(super) struct Sent<'a> {
    direct: &'a Direct,
    id: i64,
    reply: oneshot::Receiver<Reply>,
}

#[derive(Serialize)]
struct Request<'a> {
    jsonrpc: &'static str,
    id: i64,
    method: &'static str,
    params: Params<'a>,
}

#[derive(Serialize)]
struct Params<'a> {
    #[serde(rename = "_meta")]
    meta: Meta<'a>,
    name: &'a str,
    arguments: &'a Option<JsonObject>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Meta<'a> {
    progress_token: i64,
    #[serde(flatten)]
    more: Option<&'a rmcp::model::RequestMetaObject>,
}

/// A reply with nothing unusual about it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlainReply {
    #[serde(rename = "jsonrpc")]
    _version: IgnoredAny,
    id: i64,
    result: Box<Written>,
}

impl Direct {
    pub(super) fn new(lines: LineSender, awaited: Arc<Awaited>) -> Self {
        Self {
            lines,
            awaited,
            calls: Mutex::new(Some(Calls {
                next_id: FIRST_ID,
                open: HashMap::new(),
            })),
        }
    }

    /// `None` if the call is not a plain one, or the server is behind with its reading or gone.
    /// rmcp then deals with it.
    pub(super) fn send(
        &self,
        call: &CallToolRequestParams,
        meta: Option<&rmcp::model::RequestMetaObject>,
    ) -> Option<Sent<'_>> {
        let is_plain = call.input_responses.is_none() && call.request_state.is_none();
        if !is_plain || self.lines.backlog() > MAX_BACKLOG_BYTES {
            return None;
        }
        let sent = self.open()?;
        self.awaited.insert(sent.id(), Reading::AsText);
        let request = Request {
            jsonrpc: "2.0",
            id: sent.id,
            method: "tools/call",
            params: Params {
                meta: Meta {
                    progress_token: sent.id,
                    more: meta,
                },
                name: &call.name,
                arguments: &call.arguments,
            },
        };
        self.lines.send(&request, ()).ok().map(|()| sent)
    }

    fn open(&self) -> Option<Sent<'_>> {
        let mut calls = self.calls.lock();
        let calls = calls.as_mut()?;
        let id = calls.next_id;
        calls.next_id += 1;
        let (sender, reply) = oneshot::channel();
        calls.open.insert(id, sender);
        Some(Sent {
            direct: self,
            id,
            reply,
        })
    }

    /// Settles a call with one pass over its reply, where [`settle`](Self::settle) leads to two.
    /// Any other line is given back.
    pub(super) fn settle_plain(&self, mut text: String) -> Option<String> {
        let has_calls = (self.calls.lock().as_ref()).is_some_and(|calls| !calls.open.is_empty());
        if !has_calls {
            return Some(text);
        }
        mend_surrogates(&mut text);
        let Ok(PlainReply { id, result, .. }) = serde_json::from_str(&text) else {
            return Some(text);
        };
        let Some(caller) = self.take(id) else {
            return Some(text);
        };
        self.awaited.take(&RequestId::Number(id));
        let written = Some(result);
        let _ = caller.send(Ok(Answer { text, written }));
        None
    }

    /// Settles the call that a reply answers. A reply to one of rmcp's requests is given back.
    pub(super) fn settle(&self, message: ServerJsonRpcMessage) -> Option<ServerJsonRpcMessage> {
        let id = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        let Some(&RequestId::Number(id @ FIRST_ID..)) = id else {
            return Some(message);
        };
        let reply = match message {
            JsonRpcMessage::Response(response) => Ok(reply_text(response.result).into()),
            JsonRpcMessage::Error(error) => Err(ServiceError::McpError(error.error)),
            _ => return None,
        };
        let _ = self.take(id)?.send(reply);
        None
    }

    /// Fails the calls that are open.
    pub(super) fn close(&self) {
        self.calls.lock().take();
    }

    fn take(&self, id: i64) -> Option<oneshot::Sender<Reply>> {
        self.calls.lock().as_mut()?.open.remove(&id)
    }
}

impl Sent<'_> {
    pub(super) fn id(&self) -> RequestId {
        RequestId::Number(self.id)
    }

    pub(super) fn progress_token(&self) -> ProgressToken {
        ProgressToken(self.id())
    }

    pub(super) async fn reply(mut self) -> Reply {
        (&mut self.reply)
            .await
            .unwrap_or(Err(ServiceError::TransportClosed))
    }
}

impl Drop for Sent<'_> {
    fn drop(&mut self) {
        if self.direct.take(self.id).is_some() {
            self.direct.awaited.take(&self.id());
        }
    }
}
