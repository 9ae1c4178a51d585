//! Streamable HTTP: who may come in, and as whom.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::serve::ListenerExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::handler::{Account, Handler, MAX_REQUEST_BYTES, SESSION_HEADER};
use super::{Gateway, ServeError};

/// A session outlives its suspended cells, and a person's lunch.
const MIN_SESSION_IDLE: Duration = Duration::from_secs(2 * 3600);
/// Requests of one token that are being read, or have no response headers yet.
const MAX_OPEN_REQUESTS: usize = 1024;
const MAX_BODY_TIME: Duration = Duration::from_secs(30);

/// Each token has a service and a session table of its own, so no token can name another's session.
struct Door {
    token: Option<String>,
    account: Arc<Account>,
    service: StreamableHttpService<Handler, LocalSessionManager>,
    open_requests: Semaphore,
}

pub(super) async fn serve(gateway: Gateway, listener: TcpListener) -> Result<(), ServeError> {
    let (config, address) = (gateway.codemode.config(), listener.local_addr()?);
    let (settings, limits) = (config.gateway()?, &config.tools(None).code_mode);
    if settings.tokens.is_empty() && !address.ip().is_loopback() {
        return Err(ServeError::TokensRequired);
    }
    let stop = CancellationToken::new();
    let hosts = ["localhost", "127.0.0.1", "::1", &address.ip().to_string()]
        .map(String::from)
        .into_iter()
        .chain(settings.allowed_hosts);
    // To rmcp an origin with no port means any port.
    let origins = settings.allowed_origins.iter().map(|origin| match url::Url::parse(origin) {
        Ok(url) if url.has_host() => format!(
            "{}://{}:{}",
            url.scheme(),
            url.host_str().unwrap_or_default(),
            url.port_or_known_default().unwrap_or(0)
        ),
        _ => origin.clone(),
    });
    let own_origins = ["localhost", "127.0.0.1", "[::1]"].map(|host| format!("http://{host}:{}", address.port()));
    let rules = StreamableHttpServerConfig::default()
        .with_allowed_hosts(hosts)
        .with_allowed_origins(origins.chain(own_origins))
        .enforce_origin_validation()
        .with_max_request_body_bytes(MAX_REQUEST_BYTES)
        .with_cancellation_token(stop.clone());

    let (tokens, share) =
        (settings.tokens.iter().map(|token| Some(token.trim().to_owned())), limits.max_running_cells.div_ceil(2));
    let door = |token| {
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive =
            Some(Duration::from_secs(limits.snapshot_ttl_seconds).max(MIN_SESSION_IDLE));
        let account = Account::new(gateway.clone(), Some(share));
        let shared = account.clone();
        let service =
            StreamableHttpService::new(move || Ok(Handler::new(shared.clone())), Arc::new(sessions), rules.clone());
        Door { token, account, service, open_requests: Semaphore::new(MAX_OPEN_REQUESTS) }
    };
    let doors: Arc<[Door]> = tokens.chain(settings.tokens.is_empty().then_some(None)).map(door).collect();
    let routes = axum::Router::new().route("/mcp", any(admit)).route("/healthz", get("ok\n")).with_state(doors);
    let _stop_on_drop = stop.drop_guard();
    // An answer is two small writes, and the second must not wait for the first to be acknowledged.
    Ok(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), routes).await?)
}

async fn admit(State(doors): State<Arc<[Door]>>, request: Request) -> Response {
    let credentials =
        request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let given =
        credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, token)| token.trim());
    let fits = |door: &&Door| door.token.as_ref().is_none_or(|token| token.as_bytes().ct_eq(given.as_bytes()).into());
    let Some(door) = doors.iter().find(fits) else {
        let advice = "Send one of the gateway's tokens as `Authorization: Bearer <token>`.\n";
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], advice).into_response();
    };
    let Ok(_open) = door.open_requests.try_acquire() else {
        return (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "1")], "Too many requests at once.\n")
            .into_response();
    };
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, "The body is over 20 MiB.\n").into_response();
    let (head, body) = request.into_parts();
    if axum::body::HttpBody::size_hint(&body).lower() > MAX_REQUEST_BYTES as u64 {
        return too_large();
    }
    let mut text = match tokio::time::timeout(MAX_BODY_TIME, axum::body::to_bytes(body, MAX_REQUEST_BYTES)).await {
        Ok(Ok(bytes)) => String::from_utf8_lossy(&bytes).into_owned(),
        Ok(Err(_)) => return too_large(),
        Err(_) => return (StatusCode::REQUEST_TIMEOUT, "The body did not arrive within 30 s.\n").into_response(),
    };
    crate::lines::mend_surrogates(&mut text);
    let deleted = head.headers.get(SESSION_HEADER).filter(|_| head.method == Method::DELETE).cloned();
    let response = door.service.handle(Request::from_parts(head, text)).await;
    if let Some(id) = deleted.filter(|_| response.status().is_success()) {
        door.account.end_session(&id);
    }
    response.into_response()
}
