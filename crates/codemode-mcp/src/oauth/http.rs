//! The HTTP client for discovery, registration and tokens.
//!
//! rmcp's own takes no header and no proxy setting. This one applies the same address policy.

use std::net::SocketAddr;
use std::time::Duration;

use axum::http::Response;
use codemode_system::is_loopback;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Client, Request};
use rmcp::transport::OAuthAddressPolicy;
use rmcp::transport::auth::{
    OAuthHttpClient, OAuthHttpClientError, OAuthHttpClientFuture, OAuthHttpRedirectPolicy,
    OAuthHttpRequest,
};
use url::Url;

use crate::text::USER_AGENT;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;
const MAX_BODY_BYTES: usize = 1 << 20;

/// Connects only to the addresses that its policy allows.
pub(super) struct GuardedClient(pub OAuthAddressPolicy);

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("this server may not send OAuth requests to {0}")]
    Address(String),
    #[error("there were more than {MAX_REDIRECTS} redirects")]
    Redirects,
    #[error("the answer is longer than {MAX_BODY_BYTES} bytes")]
    LongBody,
}

impl OAuthHttpClient for GuardedClient {
    fn execute(&self, operation: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let request = Request::try_from(operation.request)?;
            check_address(self.0, request.url())?;
            let client = self.client_for(request.url(), operation.redirect_policy)?;
            read_whole(client.execute(request).await?).await
        })
    }
}

impl GuardedClient {
    /// These requests are rare, so each gets a client of its own.
    fn client_for(&self, url: &Url, redirects: OAuthHttpRedirectPolicy) -> reqwest::Result<Client> {
        let redirects = match redirects {
            OAuthHttpRedirectPolicy::Follow => follow_allowed(self.0),
            _ => Policy::none(),
        };
        let mut client = Client::builder()
            .user_agent(USER_AGENT)
            .timeout(TIMEOUT)
            .redirect(redirects);
        let mut proxies = Vec::new();
        if is_loopback(url) {
            client = client.no_proxy();
        } else {
            proxies = proxy_hosts();
        }
        let resolver = GuardedResolver {
            policy: self.0,
            proxies,
        };
        client.dns_resolver(resolver).build()
    }
}

/// An IP address in a URL never reaches the resolver, so it is checked here.
fn check_address(policy: OAuthAddressPolicy, url: &Url) -> Result<(), Refusal> {
    if policy.allows_url(url) {
        Ok(())
    } else {
        Err(Refusal::Address(url.host_str().unwrap_or_default().into()))
    }
}

fn follow_allowed(policy: OAuthAddressPolicy) -> Policy {
    Policy::custom(move |attempt: Attempt<'_>| {
        if attempt.previous().len() > MAX_REDIRECTS {
            return attempt.error(Refusal::Redirects);
        }
        match check_address(policy, attempt.url()) {
            Ok(()) => attempt.follow(),
            Err(refusal) => attempt.error(refusal),
        }
    })
}

async fn read_whole(
    mut response: reqwest::Response,
) -> Result<Response<Vec<u8>>, OAuthHttpClientError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > MAX_BODY_BYTES {
            return Err(Refusal::LongBody.into());
        }
        body.extend_from_slice(&chunk);
    }
    let mut whole = Response::new(body);
    *whole.status_mut() = response.status();
    *whole.headers_mut() = response.headers().clone();
    Ok(whole)
}

/// Drops the addresses of a name that the policy does not allow.
struct GuardedResolver {
    policy: OAuthAddressPolicy,
    /// The user chose these hosts, so they may stand anywhere.
    proxies: Vec<String>,
}

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let name = name.as_str().to_owned();
        let is_proxy = self.proxies.contains(&name);
        let policy = self.policy;
        Box::pin(async move {
            let allowed: Vec<SocketAddr> = tokio::net::lookup_host((name.as_str(), 0))
                .await?
                .filter(|address| is_proxy || policy.allows_resolved_ip(address.ip()))
                .collect();
            if allowed.is_empty() {
                return Err(Refusal::Address(name).into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}

fn proxy_hosts() -> Vec<String> {
    let host_in = |variable: &str| {
        let proxy = std::env::var(variable).ok()?;
        let without_scheme = proxy.split_once("://").map_or(&*proxy, |(_, rest)| rest);
        let url = Url::parse(&format!("http://{without_scheme}")).ok()?;
        url.host_str().map(String::from)
    };
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"]
        .into_iter()
        .flat_map(|variable| [host_in(variable), host_in(&variable.to_lowercase())])
        .flatten()
        .collect()
}
