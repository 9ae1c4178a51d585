//! Reads what a server says, on any transport.
//!
//! rmcp parses each result into a tree, trying one type after another, and drops what it does not
//! know. Here a result stays text, and a reply that cannot be read still settles its request.

use std::collections::HashMap;

use parking_lot::Mutex;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, CustomRequest, CustomResult,
    ErrorCode, ErrorData, JsonRpcMessage, RequestId, ServerJsonRpcMessage, ServerRequest,
    ServerResult,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::handler::{AS_WRITTEN, Handler};
use super::mend::mend;
use crate::lines::mend_surrogates;

/// The start of the error that stands in for such a reply.
pub(super) const MALFORMED: &str = "the server's reply is malformed";

/// Who reads a request's result.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Rmcp,
    /// We do. rmcp hands it on as one string.
    AsText,
}

impl Reading {
    pub(super) fn of(request: &ClientRequest) -> Self {
        match request {
            ClientRequest::InitializeRequest(_)
            | ClientRequest::DiscoverRequest(_)
            | ClientRequest::SubscriptionsListenRequest(_) => Self::Rmcp,
            _ => Self::AsText,
        }
    }
}

/// The stream that a message came on.
pub(super) enum Stream<'a> {
    /// The one stream of a connection, with the requests that wait on it.
    Only(&'a Awaited),
    /// The response to this request.
    Of(&'a RequestId, Reading),
    /// One that belongs to no request, or continues one that broke off.
    Common,
}

pub(super) enum Decoded {
    Reply(ServerJsonRpcMessage),
    /// A request or notification for rmcp.
    Unasked(ServerJsonRpcMessage),
    /// It is no message, answers no open request, or has been dealt with.
    Done,
}

/// The requests that wait for a reply.
#[derive(Default)]
pub(super) struct Awaited(Mutex<HashMap<RequestId, Reading>>);

impl Awaited {
    /// To be called with each message that is sent.
    pub(super) fn note(&self, message: &ClientJsonRpcMessage) {
        match message {
            JsonRpcMessage::Request(request) => {
                self.insert(request.id.clone(), Reading::of(&request.request));
            }
            JsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notice.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.take(id);
                }
            }
            _ => {}
        }
    }

    pub(super) fn insert(&self, id: RequestId, reading: Reading) {
        self.0.lock().insert(id, reading);
    }

    pub(super) fn take(&self, id: &RequestId) -> Option<Reading> {
        self.0.lock().remove(id)
    }
}

impl Stream<'_> {
    /// The request that a reply with this id answers.
    fn request(&self, id: Option<RequestId>) -> Option<(RequestId, Reading)> {
        // Some servers give a number back as a string.
        let id = id.map(|id| match &id {
            RequestId::String(text) => text.parse().map_or(id, RequestId::Number),
            RequestId::Number(_) => id,
        });
        match (self, id) {
            (Self::Only(awaited), Some(id)) => awaited.take(&id).map(|reading| (id, reading)),
            (Self::Of(asked, reading), id) if id.as_ref().is_none_or(|id| id == *asked) => {
                Some(((*asked).clone(), *reading))
            }
            (_, id) => Some((id?, Reading::AsText)),
        }
    }

    fn origin(&self) -> Option<&RequestId> {
        match self {
            Self::Of(request, _) => Some(request),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
struct Envelope {
    jsonrpc: Option<IgnoredAny>,
    id: Option<RequestId>,
    method: Option<String>,
    params: Option<Value>,
    result: Option<IgnoredAny>,
    error: Option<Value>,
}

/// A line of a log may have an `id` too. With no `jsonrpc`, it is a reply only if it has nothing
/// else but its outcome, or if that is a tool's result.
fn is_bare_reply(text: &str) -> bool {
    let Ok(Value::Object(message)) = serde_json::from_str(text) else {
        return false;
    };
    let has_outcome = message.contains_key("result") || message.contains_key("error");
    let has_no_more = message
        .keys()
        .all(|key| matches!(key.as_str(), "id" | "result" | "error"));
    let has_content = message
        .get("result")
        .is_some_and(|result| result["content"].is_array());
    message.contains_key("id") && has_outcome && (has_no_more || has_content)
}

#[derive(Deserialize)]
pub(super) struct Reply<T> {
    pub result: T,
}

pub(super) fn decode(mut text: String, stream: &Stream<'_>, handler: &Handler) -> Decoded {
    mend_surrogates(&mut text);
    if let Ok(envelope) = serde_json::from_str(&text) {
        return open(envelope, text, stream, handler);
    }
    // After words it may be a log's copy of what we sent, and must not pass for a request.
    let may_ask = text.trim_start().starts_with(['{', '\u{1b}', '\u{FEFF}']);
    let mended = mend(&text);
    match serde_json::from_str::<Envelope>(&mended.json) {
        Ok(envelope) if may_ask || envelope.method.is_none() => {
            open(envelope, mended.json, stream, handler)
        }
        Ok(_) => Decoded::Done,
        Err(cause) => match mended.answered.and_then(|id| stream.request(Some(id))) {
            Some((id, _)) => malformed(id, &cause),
            None => Decoded::Done,
        },
    }
}

fn open(envelope: Envelope, text: String, stream: &Stream<'_>, handler: &Handler) -> Decoded {
    if envelope.jsonrpc.is_none() && !is_bare_reply(&text) {
        return Decoded::Done;
    }
    // Some servers repeat the method in their reply.
    let has_outcome = envelope.result.is_some() || envelope.error.is_some();
    match (envelope.method.filter(|_| !has_outcome), envelope.id) {
        (Some(method), Some(id)) => {
            let request = CustomRequest::new(format!("{AS_WRITTEN}{method}"), envelope.params);
            Decoded::Unasked(JsonRpcMessage::request(
                ServerRequest::CustomRequest(request),
                id,
            ))
        }
        // Taking these here keeps them in order with the replies.
        (Some(method), None)
            if handler.notice(
                &method,
                envelope.params.unwrap_or_default(),
                stream.origin(),
            ) =>
        {
            Decoded::Done
        }
        (Some(_), None) => serde_json::from_str(&text).map_or(Decoded::Done, Decoded::Unasked),
        (None, id) => match (stream.request(id), envelope.error) {
            (None, _) => Decoded::Done,
            (Some((id, _)), Some(error)) => {
                Decoded::Reply(JsonRpcMessage::error(error_data(error), Some(id)))
            }
            (Some((id, Reading::AsText)), None) => {
                let result = ServerResult::CustomResult(CustomResult(Value::String(text)));
                Decoded::Reply(JsonRpcMessage::response(result, id))
            }
            (Some((id, Reading::Rmcp)), None) => match serde_json::from_str(&text) {
                Ok(Reply { result }) => Decoded::Reply(JsonRpcMessage::response(result, id)),
                Err(cause) => malformed(id, &cause),
            },
        },
    }
}

/// An error may lack its code, or be a bare string.
pub(super) fn error_data(error: Value) -> ErrorData {
    ErrorData::deserialize(&error).unwrap_or_else(|_| {
        let message = error["message"].as_str().or(error.as_str());
        let message = message.map_or_else(|| error.to_string(), String::from);
        ErrorData::new(ErrorCode::INTERNAL_ERROR, message, None)
    })
}

fn malformed(id: RequestId, cause: &serde_json::Error) -> Decoded {
    let error = ErrorData::parse_error(format!("{MALFORMED}: {cause}"), None);
    Decoded::Reply(JsonRpcMessage::error(error, Some(id)))
}

/// A reply as the text of an object with the key `result`, whoever has read it.
pub(super) fn reply_text(result: ServerResult) -> String {
    match result {
        ServerResult::CustomResult(CustomResult(Value::String(text))) => text,
        result => format!(
            "{{\"result\":{}}}",
            serde_json::to_string(&result).unwrap_or_default()
        ),
    }
}
