//! What both HTTP transports share: credentials, redirects, limits, and what a failed request means
//! for its call.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use codemode_advice::clip;
use codemode_system::with_causes;
use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION, WWW_AUTHENTICATE};
use reqwest::{Method, Response, StatusCode, Url};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, InsufficientScopeError, StreamableHttpError,
};
use sse_stream::SseStream;

use crate::lines::MAX_LINE_BYTES;
use crate::oauth::SignedIn;
use crate::remote::{MAX_REDIRECTS, Remote};

pub(super) type Error = StreamableHttpError<Failure>;

pub(super) const EVENT_STREAM: &str = "text/event-stream";
const MAX_QUOTED_CHARS: usize = 500;

/// Why a request failed. The message holds no URL of the config's, which may have a credential in
/// it.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Failure {
    pub kind: Kind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// The server has not run it.
    Refused,
    /// The same, and no other request or transport would fare better.
    Barred,
    /// The same, in one of the ways in which servers say that they have forgotten a session.
    BadRequest,
    /// The server may have run it.
    CutOff,
}

impl Kind {
    pub(super) fn error(self, message: impl Into<String>) -> Error {
        Error::Client(Failure {
            kind: self,
            message: message.into(),
        })
    }
}

impl Failure {
    pub(super) fn of(error: &DynamicTransportError) -> Self {
        let (kind, message) = match error.error.downcast_ref::<Error>() {
            Some(Error::Client(failure)) => (failure.kind, failure.message.clone()),
            Some(Error::Sse(_) | Error::UnexpectedEndOfStream) => {
                (Kind::CutOff, with_causes(&*error.error))
            }
            _ => (Kind::Refused, with_causes(&*error.error)),
        };
        Self { kind, message }
    }
}

fn broken(error: reqwest::Error) -> Error {
    let kind = if error.is_connect() {
        Kind::Refused
    } else {
        Kind::CutOff
    };
    kind.error(with_causes(&error.without_url()))
}

#[derive(Clone)]
pub(super) struct Http {
    pub remote: Remote,
    pub login: Option<SignedIn>,
}

struct Request {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Option<axum::body::Bytes>,
}

impl Http {
    pub(super) async fn post(
        &self,
        url: &Url,
        mut headers: HeaderMap,
        message: &ClientJsonRpcMessage,
    ) -> Result<Response, Error> {
        headers.insert(
            ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        );
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let body = Some(serde_json::to_vec(message)?.into());
        self.send(&Request {
            method: Method::POST,
            url: url.clone(),
            headers,
            body,
        })
        .await
    }

    /// A request with no body to the server's own address.
    pub(super) async fn fetch(
        &self,
        method: Method,
        mut headers: HeaderMap,
    ) -> Result<Response, Error> {
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        self.send(&Request {
            method,
            url: self.remote.url.clone(),
            headers,
            body: None,
        })
        .await
    }

    /// Sends a request with the login's token, and once more with a newer one if the server refuses
    /// that.
    async fn send(&self, request: &Request) -> Result<Response, Error> {
        let Some(login) = &self.login else {
            return self.admitted(self.follow(request, None).await?);
        };
        let token = login.token(None).await?;
        let mut response = self.follow(request, token.as_deref()).await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && token.is_some()
            && let Some(newer) = login.token(token.clone()).await?
            && token.as_ref() != Some(&newer)
        {
            response = self.follow(request, Some(&newer)).await?;
        }
        self.admitted(response)
    }

    /// Follows redirects within the origin, with the same method and body.
    async fn follow(&self, request: &Request, token: Option<&str>) -> Result<Response, Error> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut builder = self
                .remote
                .client
                .request(request.method.clone(), url)
                .headers(request.headers.clone());
            if let Some(token) = token {
                builder = builder.bearer_auth(token);
            }
            if let Some(body) = &request.body {
                builder = builder.body(body.clone());
            }
            let response = builder.send().await.map_err(broken)?;
            let Some(target) = redirect(&response) else {
                return Ok(response);
            };
            // After a 303 the POST has been done, and must not be made again.
            if response.status() == StatusCode::SEE_OTHER && request.body.is_some() {
                return Err(Kind::CutOff.error(format!("it redirects to {}", shown(target))));
            }
            if target.origin() != request.url.origin() {
                let message = format!(
                    "it redirects to {}; if you trust that, make it the `url`",
                    shown(target)
                );
                return Err(Kind::Barred.error(message));
            }
            url = target;
        }
        Err(Kind::Barred.error("it redirects without end; check its `url`"))
    }

    /// Fails if the server wants other credentials, and says which.
    fn admitted(&self, response: Response) -> Result<Response, Error> {
        let challenge = header(&response, WWW_AUTHENTICATE.as_str()).map(String::from);
        let status = response.status();
        let is_refusal = status == StatusCode::UNAUTHORIZED
            || (status == StatusCode::FORBIDDEN && challenge.is_some());
        if !is_refusal {
            Ok(response)
        } else if self.remote.has_own_credential() {
            Err(Kind::Barred.error("it refuses the credential in its `headers`; check that"))
        } else if self.login.as_ref().is_some_and(SignedIn::is_unattended) {
            Err(Kind::Barred.error(
                "it refuses the token of the client in its `oauth`; check that, and its `scopes`",
            ))
        } else if status == StatusCode::UNAUTHORIZED {
            Err(Error::AuthRequired(AuthRequiredError::new(
                challenge.unwrap_or_default(),
            )))
        } else {
            Err(Error::InsufficientScope(InsufficientScopeError::new(
                challenge.unwrap_or_default(),
                None,
            )))
        }
    }
}

fn redirect(response: &Response) -> Option<Url> {
    let location =
        header(response, LOCATION.as_str()).filter(|_| response.status().is_redirection())?;
    response.url().join(location).ok()
}

/// A query, or a user's name, may hold a credential.
fn shown(url: Url) -> String {
    clip(&(url.origin().ascii_serialization() + url.path()), 200)
}

pub(super) fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    let kind = header(response, CONTENT_TYPE.as_str()).unwrap_or_default();
    response.status().is_success() && kind.to_ascii_lowercase().starts_with(EVENT_STREAM)
}

pub(super) async fn text(mut response: Response) -> Result<String, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        body.extend(chunk);
        if body.len() > MAX_LINE_BYTES {
            return Err(Kind::CutOff.error("its answer is over 64 MiB"));
        }
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}

/// The error for a response that holds no reply.
pub(super) fn refusal(status: StatusCode, body: &str) -> Error {
    let kind = match status {
        StatusCode::BAD_REQUEST => Kind::BadRequest,
        _ if status.is_success() || status.is_server_error() => Kind::CutOff,
        _ => Kind::Refused,
    };
    let lack = if status.is_success() {
        ", with no reply"
    } else {
        ""
    };
    kind.error(format!(
        "HTTP {status}{lack}: {}",
        clip(body.trim(), MAX_QUOTED_CHARS)
    ))
}

/// The events of a response. One that is too large ends the stream.
pub(super) fn events(response: Response) -> BoxedSseResponse {
    let since_last_event = Arc::new(AtomicUsize::new(0));
    let read = since_last_event.clone();
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(with_causes(&error.without_url())))?;
        if read.fetch_add(chunk.len(), Relaxed) > MAX_LINE_BYTES {
            return Err(io::Error::other("an event is over 64 MiB"));
        }
        Ok(chunk)
    });
    SseStream::from_bytes_stream(bytes)
        .inspect_ok(move |_| since_last_event.store(0, Relaxed))
        .boxed()
}
