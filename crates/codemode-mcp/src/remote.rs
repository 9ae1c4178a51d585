//! The address of a remote server, and a client for it.

use std::time::Duration;

use codemode_system::with_causes;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode, Url};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use crate::text::USER_AGENT;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
pub(crate) const MAX_REDIRECTS: usize = 5;
/// Enough for several cells at their `maxPendingToolCalls`.
const MAX_REQUESTS: usize = 512;

#[derive(Clone)]
pub(crate) struct Remote {
    pub url: Url,
    pub client: Client,
    pub headers: HeaderMap,
    pub speaks_mcp: bool,
}

impl Remote {
    pub(crate) fn new(url: &str, headers: &[(String, String)]) -> Result<Self, String> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("its `url` must start with https:// or http://")?;
        Ok(Self {
            client: client_for(&url).map_err(|error| with_causes(&error))?,
            headers: header_map(headers)?,
            url,
            speaks_mcp: true,
        })
    }

    pub(crate) fn has_own_credential(&self) -> bool {
        self.headers.contains_key(AUTHORIZATION)
    }

    pub(crate) fn settings(&self) -> StreamableHttpClientTransportConfig {
        let mut settings = StreamableHttpClientTransportConfig::with_uri(self.url.as_str());
        let headers = self.headers.iter();
        settings.custom_headers = headers
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        settings.max_concurrent_requests = MAX_REQUESTS;
        settings
    }
}

fn header_map(headers: &[(String, String)]) -> Result<HeaderMap, String> {
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let forbidden = || format!("its header {name:?} has a character that HTTP forbids");
        let mut value = HeaderValue::try_from(value.trim()).map_err(|_| forbidden())?;
        value.set_sensitive(true);
        map.insert(HeaderName::try_from(name).map_err(|_| forbidden())?, value);
    }
    Ok(map)
}

fn client_for(url: &Url) -> reqwest::Result<Client> {
    // An embedder may have chosen a provider already, and then that one stays.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds much faster than aws-lc"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut client = Client::builder()
        .user_agent(USER_AGENT)
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(redirects());
    if codemode_system::is_loopback(url) {
        // To a proxy, that address would be its own machine.
        client = client.no_proxy();
    }
    if url.scheme() == "http" {
        // Reading the system's certificates takes time and memory, and fails where there are none.
        client = client.tls_certs_only([]);
    }
    client.build()
}

/// Headers hold credentials, so they follow a redirect only within the origin. On any other status
/// than these two, reqwest would turn a POST into a GET.
fn redirects() -> Policy {
    Policy::custom(|attempt| {
        let origin = attempt.url().origin();
        let stays = attempt
            .previous()
            .iter()
            .all(|from| from.origin() == origin);
        let keeps_body = matches!(
            attempt.status(),
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
        );
        if stays && keeps_body && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    })
}
