//! The requests of Streamable HTTP. rmcp decides which to make, keeps the session, and resumes
//! streams.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Method, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, GetMeta, JsonRpcMessage, RequestId};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    HttpStatusError, StreamableHttpClient, StreamableHttpPostResponse as Posted,
};
use serde_json::Value;

use super::decode::{Decoded, Reading, Stream, decode};
use super::handler::Handler;
use super::http::{self, Error, Failure, Http, Kind};
use super::pace::Pace;

type Headers = HashMap<HeaderName, HeaderValue>;

const SESSION: &str = "mcp-session-id";

#[derive(Clone)]
pub(super) struct Streamable {
    pub http: Http,
    pub handler: Handler,
}

/// A request that has been posted.
struct Asked {
    id: RequestId,
    reading: Reading,
}

impl Asked {
    fn of(message: &ClientJsonRpcMessage) -> Option<Self> {
        let JsonRpcMessage::Request(request) = message else {
            return None;
        };
        // In the stateless revision, rmcp learns from the list which arguments to repeat as
        // headers.
        let is_stateless = request.request.get_meta().protocol_version().is_some();
        let reading = match &request.request {
            ClientRequest::ListToolsRequest(_) if is_stateless => Reading::Rmcp,
            other => Reading::of(other),
        };
        Some(Self {
            id: request.id.clone(),
            reading,
        })
    }

    fn stream(&self) -> Stream<'_> {
        Stream::Of(&self.id, self.reading)
    }
}

fn is_tool_call(message: &ClientJsonRpcMessage) -> bool {
    matches!(message, JsonRpcMessage::Request(it) if it.request.method() == "tools/call")
}

impl StreamableHttpClient for Streamable {
    type Error = Failure;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Posted, Error> {
        let headers = with(headers, [(SESSION, session.as_deref())]);
        let response = self
            .http
            .post(&self.http.remote.url, headers, &message)
            .await?;
        let status = response.status();
        if status == StatusCode::NOT_FOUND && session.is_some() {
            return Err(Error::SessionExpired);
        }
        let new_session = http::header(&response, SESSION).map(String::from);
        match Asked::of(&message) {
            Some(_) if status == StatusCode::NO_CONTENT => {
                Err(Kind::CutOff.error(codemode_advice::servers::NO_ANSWER))
            }
            // Some servers accept a request, and answer it on the common stream.
            _ if matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT) => {
                Ok(Posted::Accepted)
            }
            asked if http::is_event_stream(&response) => {
                Ok(Posted::Sse(self.events(response, asked), new_session))
            }
            None if status.is_success() => Ok(Posted::Accepted),
            None => Err(http::refusal(status, &http::text(response).await?)),
            Some(asked) => {
                let body = http::text(response).await?;
                if let Some(message) = unaddressed_error(&body, &asked.id) {
                    let kind = if status.is_success() || status == StatusCode::BAD_REQUEST {
                        Kind::BadRequest
                    } else if status.is_server_error() {
                        Kind::CutOff
                    } else {
                        Kind::Refused
                    };
                    return Err(kind.error(format!("HTTP {status}: {message}")));
                }
                let refusal = http::refusal(status, &body);
                match decode(body, &asked.stream(), &self.handler) {
                    Decoded::Reply(JsonRpcMessage::Response(reply)) if reply.id != asked.id => {
                        Err(refusal)
                    }
                    // This is how servers report an exception, which may have come after the work.
                    Decoded::Reply(JsonRpcMessage::Error(_))
                        if status.is_server_error() && is_tool_call(&message) =>
                    {
                        Err(refusal)
                    }
                    Decoded::Reply(reply) => Ok(Posted::Json(reply, new_session)),
                    _ => Err(refusal),
                }
            }
        }
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        let headers = with(headers, [(SESSION, Some(&*session))]);
        self.http.fetch(Method::DELETE, headers).await.map(drop)
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Error> {
        let headers = with(
            headers,
            [
                (SESSION, session.as_deref()),
                ("last-event-id", last_event.as_deref()),
            ],
        );
        let response = self.http.fetch(Method::GET, headers).await?;
        match response.status() {
            _ if http::is_event_stream(&response) => Ok(self.events(response, None)),
            StatusCode::NOT_FOUND if session.is_some() => Err(Error::SessionExpired),
            status if status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error() => {
                let retry_after = http::header(&response, RETRY_AFTER.as_str()).map(String::from);
                Err(HttpStatusError::new(status.as_u16(), retry_after).into())
            }
            _ => Err(Error::ServerDoesNotSupportSse),
        }
    }
}

impl Streamable {
    /// Each event, with what [`decode`] makes of its data. rmcp skips an event that it cannot read,
    /// and the call that this answers would go on waiting.
    fn events(&self, response: Response, asked: Option<Asked>) -> BoxedSseResponse {
        let state = (
            http::events(response),
            Pace::new(),
            asked,
            self.handler.clone(),
        );
        let next = async |(mut events, mut pace, asked, handler): (
            BoxedSseResponse,
            Pace,
            Option<Asked>,
            Handler,
        )| {
            pace.wait().await;
            let mut event = events.next().await?;
            if let Ok(event) = &mut event
                && let Some(data) = event.data.take()
            {
                let bytes = data.len();
                let stream = asked.as_ref().map_or(Stream::Common, Asked::stream);
                let decoded = decode(data, &stream, &handler);
                pace.count(if matches!(decoded, Decoded::Reply(_)) {
                    0
                } else {
                    bytes
                });
                if let Decoded::Reply(message) | Decoded::Unasked(message) = decoded {
                    event.data = serde_json::to_string(&message).ok();
                }
            }
            Some((event, (events, pace, asked, handler)))
        };
        stream::unfold(state, next).boxed()
    }
}

fn with<const N: usize>(headers: Headers, more: [(&'static str, Option<&str>); N]) -> HeaderMap {
    let mut headers: HeaderMap = headers.into_iter().collect();
    for (name, value) in more {
        if let Some(Ok(value)) = value.map(HeaderValue::try_from) {
            headers.insert(name, value);
        }
    }
    headers
}

/// The message of an error that is for no request, or for another. It is about the session, or
/// about HTTP.
fn unaddressed_error(body: &str, asked: &RequestId) -> Option<String> {
    #[derive(serde::Deserialize)]
    struct Refusal {
        id: Option<RequestId>,
        error: Value,
    }
    let Refusal { id, error } = serde_json::from_str(body).ok()?;
    let is_ours = id.is_some_and(|id| id.to_string() == asked.to_string());
    (!is_ours && !error.is_null())
        .then(|| codemode_advice::clip(&super::decode::error_data(error).message, 500))
}
