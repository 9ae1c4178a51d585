//! What a failed POST means for its call and its session.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::TryStreamExt;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
};

use crate::lines::{MAX_LINE_BYTES, mend_surrogates};

type Error = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;

const UNADDRESSED: &str = "an error for no request";

/// Whether the server may have run a request whose POST failed.
pub(super) fn is_cut_off(error: &DynamicTransportError) -> bool {
    match error.error.downcast_ref() {
        Some(Error::Client(error)) => !error.is_connect(),
        Some(Error::Sse(_) | Error::UnexpectedEndOfStream | Error::ResponseBodyTooLarge { .. }) => true,
        _ => false,
    }
}

/// A server that has forgotten a session should answer 404, but many answer 400, or an error with no id.
pub(super) fn has_lost_session(error: &DynamicTransportError) -> bool {
    matches!(error.error.downcast_ref(), Some(Error::UnexpectedServerResponse(text))
        if text.starts_with("HTTP 400") || text.starts_with(UNADDRESSED))
}

/// rmcp's client, except that an error in answer to a request fails it whatever its id. rmcp would wait for another.
#[derive(Clone)]
pub(super) struct Poster(pub reqwest::Client);

impl StreamableHttpClient for Poster {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let asked = if let JsonRpcMessage::Request(request) = &message { Some(request.id.clone()) } else { None };
        let mut limits = StreamableHttpResponseLimits::default();
        (limits.max_sse_event_size, limits.max_json_response_size) = (MAX_LINE_BYTES, MAX_LINE_BYTES);
        match self.0.post_message_with_response_limits(uri, message, session, token, headers, limits).await? {
            StreamableHttpPostResponse::Json(JsonRpcMessage::Error(reply), _)
                if asked.is_some() && reply.id != asked =>
            {
                Err(Error::UnexpectedServerResponse(format!("{UNADDRESSED}: {}", reply.error.message).into()))
            }
            StreamableHttpPostResponse::Sse(events, session) => {
                Ok(StreamableHttpPostResponse::Sse(mended(events), session))
            }
            response => Ok(response),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Error> {
        let events =
            self.0.get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, MAX_LINE_BYTES);
        Ok(mended(events.await?))
    }
}

/// rmcp skips an event that it cannot read, and the call that it answers would go on waiting.
fn mended(events: BoxedSseResponse) -> BoxedSseResponse {
    Box::pin(events.map_ok(|mut event| {
        event.data.iter_mut().for_each(mend_surrogates);
        event
    }))
}
