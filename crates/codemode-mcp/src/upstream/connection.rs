//! What a call needs of a session, and one request on it.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{
    CancelledNotificationParam, ClientRequest, ProtocolVersion, RequestId, RequestMetaObject,
    ServerCapabilities,
};
use rmcp::service::{Peer, PeerRequestOptions, ServiceError};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::callers::Entered;
use super::decode::reply_text;
use super::direct::Direct;
use super::handler::Handler;
use super::results::Answer;

#[derive(Clone)]
pub(super) struct Connection {
    pub peer: Peer<RoleClient>,
    pub direct: Option<Arc<Direct>>,
    pub handler: Handler,
    /// Raised by whoever first finds the server gone.
    pub lost: CancellationToken,
    /// Raised when new calls need a new connection, though those under way may still be answered.
    pub retired: CancellationToken,
}

impl Connection {
    /// Whether it speaks the revision with no handshake, in which a server makes no request.
    pub(super) fn is_stateless(&self) -> bool {
        self.peer
            .peer_info()
            .is_some_and(|info| !info.protocol_version.has_initialize())
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.lost.is_cancelled()
            && !self.retired.is_cancelled()
            && !self.peer.is_transport_closed()
    }

    pub(super) fn capabilities(&self) -> ServerCapabilities {
        let Some(info) = self.peer.peer_info() else {
            return ServerCapabilities::default();
        };
        let mut capabilities = info.capabilities.clone();
        // The first revision has completion, but no way to declare it.
        if info.protocol_version == ProtocolVersion::V_2024_11_05 {
            capabilities.completions.get_or_insert_default();
        }
        capabilities
    }

    /// Makes a request for a call, and gives its reply. Dropping the future cancels it.
    pub(super) async fn send(
        &self,
        request: ClientRequest,
        meta: Option<RequestMetaObject>,
        call: &Entered<'_>,
    ) -> Result<Answer, ServiceError> {
        if let (Some(direct), ClientRequest::CallToolRequest(request)) = (&self.direct, &request)
            && let Some(sent) = direct.send(&request.params, meta.as_ref())
        {
            call.sent(sent.id(), sent.progress_token());
            return self.until_answered(sent.id(), sent.reply()).await;
        }
        let mut options = PeerRequestOptions::no_options();
        options.meta = meta;
        // These futures are large, and would make that of each direct call so.
        let handle = Box::pin(self.peer.send_request_with_option(request, options)).await?;
        call.sent(handle.id.clone(), handle.progress_token.clone());
        let reply = self.until_answered(handle.id.clone(), Box::pin(handle.await_response()));
        reply.await.map(|result| reply_text(result).into())
    }

    async fn until_answered<T>(&self, id: RequestId, reply: impl Future<Output = T>) -> T {
        let mut flight = InFlight {
            peer: &self.peer,
            unanswered: Some(id),
        };
        let reply = reply.await;
        flight.unanswered = None;
        reply
    }

    /// Makes a request of our own.
    pub(super) async fn request(
        &self,
        method: &str,
        params: Value,
        patience: Duration,
    ) -> Result<String, ServiceError> {
        let request = request(method, params).map_err(|_| ServiceError::UnexpectedResponse)?;
        let handle = self
            .peer
            .send_request_with_option(request, PeerRequestOptions::with_timeout(patience))
            .await?;
        handle.await_response().await.map(reply_text)
    }
}

pub(super) fn request(method: &str, params: Value) -> serde_json::Result<ClientRequest> {
    serde_json::from_value(json!({ "method": method, "params": params }))
}

/// Tells the server if its request is abandoned.
struct InFlight<'a> {
    peer: &'a Peer<RoleClient>,
    unanswered: Option<RequestId>,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.unanswered.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let peer = self.peer.clone();
            let cancelled = CancelledNotificationParam::new(Some(id), None);
            runtime.spawn(async move { peer.notify_cancelled(cancelled).await });
        }
    }
}
