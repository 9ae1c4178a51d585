//! One token's requests, from their head to the last byte of their answer.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use codemode::{Executor, Resource};
use codemode_vm::{MAX_ITEMS, json_items};
use futures_util::FutureExt;
use http_body_util::BodyExt;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;

use super::connections::Connection;
use super::sessions::Sessions;
use crate::gateway::account::{Account, Delivery, MAX_REQUEST_BYTES, unshared};
use crate::gateway::handler::Handler;
use crate::gateway::messages::TOO_MANY_ITEMS;
use crate::lines::mend_surrogates;

const MAX_BODY_TIME: Duration = Duration::from_secs(30);
/// What one token's requests may take of memory until they are answered.
const MAX_HELD_BYTES: usize = 256 << 20;
const PARSED_ITEM_BYTES: usize = size_of::<serde_json::Value>();
const TOO_MANY_BYTES: &str = "Too many bytes of requests are open";

/// Each token has a service and a session table of its own, so no token can name another's session.
pub(super) struct Tenant {
    pub account: Arc<Account>,
    sessions: Arc<Sessions>,
    service: StreamableHttpService<Handler, Sessions>,
    /// Ends its streams.
    stop: CancellationToken,
    open_requests: Resource,
    held_bytes: Resource,
}

impl Tenant {
    pub(super) fn new(
        account: Account,
        rules: &StreamableHttpServerConfig,
        open_requests: Resource,
    ) -> Self {
        let account = Arc::new(account);
        let sessions = Sessions::new(account.owner.clone(), account.idle_time);
        let handler = Handler::factory(account.clone());
        let stop = rules.cancellation_token.child_token();
        let rules = rules.clone().with_cancellation_token(stop.clone());
        Self {
            service: StreamableHttpService::new(move || Ok(handler()), sessions.clone(), rules),
            account,
            sessions,
            stop,
            open_requests,
            held_bytes: unshared(MAX_HELD_BYTES),
        }
    }

    pub(super) fn revoke(&self) {
        self.account.revoke();
        self.sessions.end_all();
        self.stop.cancel();
    }

    /// Those that no other token shares.
    pub(super) fn own_resources(&self) -> [(&'static str, Resource); 3] {
        [
            ("sessions", self.sessions.places.clone()),
            ("request_bytes", self.held_bytes.clone()),
            ("unread_bytes", self.account.unread.clone()),
        ]
    }

    pub(super) fn has_token(&self, given: &str) -> bool {
        self.account
            .identity
            .token
            .as_ref()
            .is_none_or(|token| token.as_bytes().ct_eq(given.as_bytes()).into())
    }

    /// An error is a refusal.
    pub(super) async fn respond(
        &self,
        request: Request<Body>,
        connection: Connection,
    ) -> Result<Response, Response> {
        let (mut head, body) = request.into_parts();
        self.check_host_and_origin(&head).await?;
        connection.belongs_to(self.account.id);
        let delivery = Delivery::default();
        let reading = tokio::time::timeout(MAX_BODY_TIME, self.read_text(body, &delivery));
        let text = reading.await.map_err(|_| too_slow())??;
        let open = self
            .account
            .owner
            .try_charge(&self.open_requests, 1)
            .map_err(|_| busy("Too many requests are open"))?;
        let until_written = Arc::new((open, connection.busy(), delivery.clone()));
        head.extensions.insert(delivery);

        let response = self.handle(Request::from_parts(head, text)).await;
        let with_charges = move |bytes| {
            Bytes::from_owner(Unwritten {
                bytes,
                _charges: until_written.clone(),
            })
        };
        Ok(response
            .map(|body| Body::new(body.map_frame(move |frame| frame.map_data(&with_charges)))))
    }

    /// rmcp checks these first, so a request with the same head, no body and a method that it lacks
    /// asks only that.
    pub(super) async fn check_host_and_origin(&self, head: &Parts) -> Result<(), Response> {
        let mut probe = Request::new(Body::empty());
        *probe.method_mut() = Method::OPTIONS;
        probe.uri_mut().clone_from(&head.uri);
        probe.headers_mut().clone_from(&head.headers);
        match self.service.handle(probe).await {
            response if response.status() == StatusCode::METHOD_NOT_ALLOWED => Ok(()),
            refusal => Err(refusal.into_response()),
        }
    }

    /// Reads a body, and charges for it and for the tree that it will be parsed into.
    async fn read_text(&self, body: Body, delivery: &Delivery) -> Result<String, Response> {
        let bytes = self.read_bytes(body, delivery).await?;
        let (text, items) = crate::work::compute_on(bytes.len(), move || {
            let mut text = String::from_utf8_lossy(&bytes).into_owned();
            mend_surrogates(&mut text);
            let items = json_items(&text);
            (text, items)
        })
        .await;
        if items > MAX_ITEMS {
            return Err(too_large(TOO_MANY_ITEMS));
        }
        if !self.try_hold(items * PARSED_ITEM_BYTES, delivery) {
            return Err(busy(TOO_MANY_BYTES));
        }
        Ok(text)
    }

    async fn read_bytes(&self, mut body: Body, delivery: &Delivery) -> Result<Vec<u8>, Response> {
        let mut bytes = Vec::new();
        let mut held = 0;
        loop {
            if bytes.len() as u64 + body.size_hint().lower() > MAX_REQUEST_BYTES as u64 {
                return Err(too_large("the body is over 20 MiB"));
            }
            let Some(frame) = body.frame().await else {
                return Ok(bytes);
            };
            let frame = frame.map_err(|_| StatusCode::BAD_REQUEST.into_response())?;
            if let Some(data) = frame.data_ref() {
                bytes.extend_from_slice(data);
            }
            if !self.try_hold(bytes.capacity() - held, delivery) {
                return Err(busy(TOO_MANY_BYTES));
            }
            held = bytes.capacity();
        }
    }

    /// Charges for bytes until the delivery is over, and says whether there was room.
    fn try_hold(&self, bytes: usize, delivery: &Delivery) -> bool {
        let Ok(charge) = self.account.owner.try_charge(&self.held_bytes, bytes) else {
            return false;
        };
        delivery.keep(charge);
        true
    }

    async fn handle(&self, request: Request<String>) -> Response {
        if request.body().len() <= crate::work::LARGE_BYTES {
            return self.service.handle(request).await.into_response();
        }
        // rmcp parses the body before it first waits, so its first step is taken on another thread.
        let service = self.service.clone();
        let runtime = tokio::runtime::Handle::current();
        let mut handling = Box::pin(async move { service.handle(request).await.into_response() });
        let first_step = move || {
            let _inside = runtime.enter();
            (handling.as_mut().now_or_never(), handling)
        };
        match Executor::unblock(first_step).await {
            (Some(response), _) => response,
            (None, handling) => handling.await,
        }
    }
}

fn too_slow() -> Response {
    let advice = "The body did not arrive within 30 s.\n";
    (StatusCode::REQUEST_TIMEOUT, advice).into_response()
}

fn too_large(why: &str) -> Response {
    (StatusCode::PAYLOAD_TOO_LARGE, format!("Refused: {why}.\n")).into_response()
}

fn busy(why: &str) -> Response {
    let advice = format!("{why} for this token. Await some, then try again.\n");
    (
        StatusCode::TOO_MANY_REQUESTS,
        [(header::RETRY_AFTER, "1")],
        advice,
    )
        .into_response()
}

/// Bytes of a response, which the server drops once it has written them.
struct Unwritten<T> {
    bytes: Bytes,
    _charges: T,
}

impl<T> AsRef<[u8]> for Unwritten<T> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
