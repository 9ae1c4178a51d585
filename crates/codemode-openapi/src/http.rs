//! What fetching a document and calling an operation share.

use std::error::Error;
use std::time::Duration;

use codemode_advice::clip;
use reqwest::header::LOCATION;
use reqwest::redirect::Policy;
use reqwest::{Client, Response};
use url::Url;

pub(crate) const MAX_REDIRECTS: usize = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A client for this address's origin. It follows no redirect by itself.
pub(crate) fn client_for(url: &Url) -> Result<Client, String> {
    // An embedder may have chosen a provider already, and then that one stays.
    #[allow(deprecated, reason = "ring builds much faster than aws-lc")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut client = Client::builder()
        .user_agent(concat!("codemode/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(Policy::none());
    if codemode_system::is_loopback(url) {
        client = client.no_proxy();
    }
    if url.scheme() == "http" {
        // Reading the system's certificates takes time and memory, and fails where there are none.
        client = client.tls_certs_only([]);
    }
    client.build().map_err(explained)
}

pub(crate) fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

pub(crate) fn redirect(response: &Response) -> Option<Url> {
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    let target = response.url().join(location).ok();
    target.filter(|_| response.status().is_redirection())
}

/// The body, or a little more than `limit` bytes of it.
pub(crate) async fn body(mut response: Response, limit: usize) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await?
    {
        body.extend(chunk);
    }
    Ok(body)
}

/// An address with no user's name or query, which may hold a credential.
pub(crate) fn shown(url: &Url) -> String {
    match url.to_file_path() {
        Ok(path) if url.scheme() == "file" => path.display().to_string(),
        _ => clip(&(url.origin().ascii_serialization() + url.path()), 200),
    }
}

/// The first cause, which is where an HTTP error keeps what matters.
pub(crate) fn explained(error: reqwest::Error) -> String {
    let error: &dyn Error = &error.without_url();
    let causes = std::iter::successors(Some(error), |&cause| cause.source());
    causes.last().unwrap_or(error).to_string()
}
