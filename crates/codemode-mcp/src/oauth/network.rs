//! Which addresses a server's OAuth metadata may send us to.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use codemode_system::{is_loopback, plain_http_warning};
use reqwest::redirect::Policy;
use rmcp::transport::OAuthAddressPolicy;
use rmcp::transport::auth::{AuthError, AuthorizationManager, AuthorizationMetadata};
use url::{Host, Url};

use super::http::GuardedClient;
use crate::text::USER_AGENT;

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// Where a server stands. Only one on a private network may name addresses there.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Network {
    Public,
    Private,
}

impl Network {
    pub(super) async fn of(server: &Url) -> Self {
        let is_private = match server.host() {
            Some(Host::Domain(name)) => answers_privately(server, name).await,
            Some(Host::Ipv4(address)) => !public_only().allows_resolved_ip(address.into()),
            Some(Host::Ipv6(address)) => !public_only().allows_resolved_ip(address.into()),
            None => false,
        };
        if is_private {
            Self::Private
        } else {
            Self::Public
        }
    }

    pub(super) async fn manager(self, server: &Url) -> Result<AuthorizationManager, AuthError> {
        let policy = match self {
            Self::Public => OAuthAddressPolicy::new(server),
            Self::Private => OAuthAddressPolicy::new(server).allowing_private_addresses(),
        };
        let client = Arc::new(GuardedClient(policy));
        AuthorizationManager::new_with_oauth_http_client(server.clone(), client).await
    }

    /// Whether the user's browser may be sent there.
    pub(super) fn allows_page(self, page: &Url) -> bool {
        self == Self::Private || (public_only().allows_url(page) && !is_loopback(page))
    }
}

/// Whether the text is a URL whose host is a private IP address, other than loopback.
pub(super) fn is_at_private_ip(text: &str) -> bool {
    Url::parse(text).is_ok_and(|url| {
        !public_only().allows_url(&url)
            && public_only().allowing_private_addresses().allows_url(&url)
    })
}

fn public_only() -> OAuthAddressPolicy {
    OAuthAddressPolicy::new(&Url::parse("https://public.invalid").expect("a valid URL"))
}

/// A public server controls its own DNS records, so it is not enough that they are private: it must
/// answer there too.
async fn answers_privately(server: &Url, name: &str) -> bool {
    let Ok(addresses) = tokio::net::lookup_host((name, 0)).await else {
        return false;
    };
    let addresses: Vec<SocketAddr> = addresses.collect();
    let is_public = |address: &SocketAddr| public_only().allows_resolved_ip(address.ip());
    if addresses.iter().any(is_public) {
        return false;
    }
    let mut client = reqwest::Client::builder()
        .user_agent(USER_AGENT)
        .no_proxy()
        .redirect(Policy::none())
        .resolve_to_addrs(name, &addresses);
    if server.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    let Ok(client) = client.build() else {
        return false;
    };
    let probe = client.head(server.clone()).timeout(PROBE_TIMEOUT);
    probe.send().await.is_ok()
}

/// Tokens go to the server, and to the token endpoint of its authorization server.
pub(super) fn warn_of_plain_http(server: &Url, metadata: Option<&AuthorizationMetadata>) {
    let warning_for = |url: &str| plain_http_warning(url, [("authorization", "")]);
    let token_endpoint = metadata.map(|metadata| metadata.token_endpoint.as_str());
    let warning = warning_for(server.as_str()).or_else(|| token_endpoint.and_then(warning_for));
    if let Some(warning) = warning {
        tracing::warn!("{warning}");
    }
}
