//! Streamable HTTP: who may come in, and as whom.

mod connections;
mod metrics;
mod outbox;
mod session;
mod sessions;
mod tenant;
mod tenants;

use std::net::SocketAddr;
use std::sync::{Arc, Weak};

use axum::body::Body;
use axum::extract::Request;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use codemode::Record;
use codemode::config::GatewaySettings;
use connections::Connection;
use metrics::Metrics;
use parking_lot::Mutex;
use rmcp::transport::StreamableHttpServerConfig;
use tenant::Tenant;
pub(super) use tenants::Tenants;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::account::MAX_REQUEST_BYTES;
use super::backend::Backend;
use super::error::ServeError;

/// It puts its tenants in `served`, for a reload.
pub(super) async fn serve(
    backend: Backend,
    listener: TcpListener,
    served: &Mutex<Vec<Weak<Tenants>>>,
) -> Result<(), ServeError> {
    let address = listener.local_addr()?;
    let settings = backend.codemode.config().gateway()?;
    if settings.tokens.is_empty() && !address.ip().is_loopback() {
        return Err(ServeError::TokensRequired);
    }
    let stop = CancellationToken::new();
    let _stop_on_drop = stop.clone().drop_guard();
    let rules = rules(&settings, address).with_cancellation_token(stop);
    let max_connections = connections::limit();
    let metrics = Arc::new(Metrics::new());
    let counted = Arc::downgrade(&metrics);
    backend.codemode.add_transcript(move |record: &Record<'_>| {
        if let Some(metrics) = counted.upgrade() {
            metrics.count(record);
        }
    });
    let tenants = Arc::new(Tenants::new(backend, rules, max_connections));
    tenants.set(&settings);
    served.lock().push(Arc::downgrade(&tenants));
    let respond =
        move |request, connection| route(tenants.clone(), metrics.clone(), request, connection);
    match connections::serve(listener, max_connections, respond).await {}
}

fn rules(settings: &GatewaySettings, address: SocketAddr) -> StreamableHttpServerConfig {
    let own_hosts = ["localhost", "127.0.0.1", "::1", &address.ip().to_string()].map(String::from);
    let own_origins =
        ["localhost", "127.0.0.1", "[::1]"].map(|host| format!("http://{host}:{}", address.port()));
    let allowed_origins = settings
        .allowed_origins
        .iter()
        .map(|origin| with_port(origin));
    StreamableHttpServerConfig::default()
        .with_allowed_hosts(own_hosts.into_iter().chain(settings.allowed_hosts.clone()))
        .with_allowed_origins(allowed_origins.chain(own_origins))
        .enforce_origin_validation()
        .with_max_request_body_bytes(MAX_REQUEST_BYTES)
}

/// To rmcp an origin with no port means any port.
fn with_port(origin: &str) -> String {
    if let Ok(url) = url::Url::parse(origin)
        && let Some(host) = url.host_str()
    {
        let port = url.port_or_known_default().unwrap_or(0);
        return format!("{}://{host}:{port}", url.scheme());
    }
    origin.into()
}

async fn route(
    tenants: Arc<Tenants>,
    metrics: Arc<Metrics>,
    request: Request<Body>,
    connection: Connection,
) -> Response {
    match (request.uri().path(), request.method()) {
        ("/mcp", _) | ("/metrics", &Method::GET) => {}
        ("/healthz", &Method::GET | &Method::HEAD) => return "ok\n".into_response(),
        ("/healthz" | "/metrics", _) => return StatusCode::METHOD_NOT_ALLOWED.into_response(),
        _ => return StatusCode::NOT_FOUND.into_response(),
    }
    let Some(tenant) = tenants.with_token(bearer_token(&request)) else {
        metrics.count_refusal(None, StatusCode::UNAUTHORIZED);
        let advice = "Send one of the gateway's tokens as `Authorization: Bearer <token>`.\n";
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
        return (StatusCode::UNAUTHORIZED, challenge, advice).into_response();
    };
    let ends_session = request.method() == Method::DELETE;
    let response = if request.uri().path() == "/metrics" {
        let metrics = metrics.clone();
        scrape(&tenant, request, move || metrics.text(&tenants)).await
    } else {
        tenant.respond(request, connection).await
    };
    let mut response = response.unwrap_or_else(|refusal| refusal);
    let status = response.status();
    if status.is_client_error() {
        metrics.count_refusal(tenant.account.identity.name.as_deref(), status);
    } else if ends_session && status == StatusCode::ACCEPTED {
        // The official Python SDK takes a 202 for a failure.
        *response.status_mut() = StatusCode::NO_CONTENT;
    }
    response
}

/// An error is a refusal.
async fn scrape(
    tenant: &Tenant,
    request: Request<Body>,
    text: impl FnOnce() -> Result<String, std::fmt::Error> + Send + 'static,
) -> Result<Response, Response> {
    // A scraper names each replica by its own address, and no web page has a token.
    if tenant.account.identity.token.is_none() {
        tenant
            .check_host_and_origin(&request.into_parts().0)
            .await?;
    }
    let _one_at_a_time = tenant.account.listing.lock().await;
    let text = codemode::Executor::unblock(text).await;
    let text = text.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())?;
    Ok(([(header::CONTENT_TYPE, metrics::MEDIA_TYPE)], text).into_response())
}

fn bearer_token(request: &Request<Body>) -> &str {
    let credentials = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    match credentials.and_then(|credentials| credentials.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim(),
        _ => "",
    }
}
