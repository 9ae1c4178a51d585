//! Finding a server's authorization server.

use std::time::Duration;

use codemode::config::OAuthSettings;
use reqwest::header::WWW_AUTHENTICATE;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationMetadataResolution,
    AuthorizationMetadataSource,
};
use tokio::time::timeout;

use super::network::{Network, is_at_private_ip};
use crate::remote::Remote;

const PROBE_TIMEOUT: Duration = Duration::from_secs(20);

/// The authorization server's description of itself, and a manager that is set up with it.
pub(super) async fn discover(
    remote: &Remote,
    settings: &OAuthSettings,
    network: Network,
) -> Result<(AuthorizationManager, AuthorizationMetadata), AuthError> {
    if let Some(metadata) = stated(settings).filter(|_| !remote.speaks_mcp) {
        let mut manager = network.manager(&remote.url).await?;
        manager.set_metadata(metadata.clone());
        return Ok((manager, metadata));
    }
    let challenge = timeout(PROBE_TIMEOUT, challenge(remote)).await;
    let challenge = challenge.ok().flatten();
    let challenge = challenge.as_deref();

    let mut manager = network.manager(&remote.url).await?;
    let mut found = manager.resolve_metadata_from_challenge(challenge).await;
    // rmcp looks for metadata at a private IP address only with its own HTTP client.
    if network == Network::Private && skipped_private_ip(&found, challenge) {
        manager = AuthorizationManager::new_allowing_private_addresses(remote.url.clone()).await?;
        found = manager.resolve_metadata_from_challenge(challenge).await;
    }
    let metadata = found?.metadata;
    manager.set_metadata(metadata.clone());
    Ok((manager, metadata))
}

/// Few REST APIs publish metadata, so their addresses may be given.
fn stated(settings: &OAuthSettings) -> Option<AuthorizationMetadata> {
    let token_url = settings.token_url.as_ref()?;
    let mut metadata = AuthorizationMetadata::default();
    metadata.token_endpoint.clone_from(token_url);
    // rmcp wants one even for the grant that has no sign-in page.
    let page = settings.authorization_url.as_ref().unwrap_or(token_url);
    metadata.authorization_endpoint.clone_from(page);
    Some(metadata)
}

/// The server's refusal of a request with no token says where to sign in, and for what.
async fn challenge(remote: &Remote) -> Option<String> {
    if !remote.speaks_mcp {
        let refusal = remote.client.get(remote.url.clone()).send().await.ok()?;
        return Some(
            refusal
                .headers()
                .get(WWW_AUTHENTICATE)?
                .to_str()
                .ok()?
                .into(),
        );
    }
    let transport =
        StreamableHttpClientTransport::with_client(remote.client.clone(), remote.settings());
    match rmcp::serve_client(crate::text::client_config(), transport).await {
        Ok(greeted) => greeted
            .list_tools(None)
            .await
            .err()?
            .auth_challenge()
            .map(Into::into),
        Err(refusal) => refusal.auth_challenge().map(Into::into),
    }
}

/// Whether the server named a private IP address, and discovery did not get to what it named.
fn skipped_private_ip(
    found: &Result<AuthorizationMetadataResolution, AuthError>,
    challenge: Option<&str>,
) -> bool {
    match found {
        Ok(found) if found.source == AuthorizationMetadataSource::ProtectedResourceMetadata => {
            false
        }
        Err(AuthError::AuthorizationServersUnavailable {
            authorization_servers,
            ..
        }) => authorization_servers
            .iter()
            .any(|url| is_at_private_ip(url)),
        _ => {
            let mut words = challenge.unwrap_or_default().split(['"', '=', ',', ' ']);
            words.any(is_at_private_ip)
        }
    }
}

/// Why [`discover`] failed.
pub(super) fn explain(error: &AuthError, network: Network) -> String {
    match error {
        AuthError::AuthorizationServersUnavailable { .. } if network == Network::Public => {
            format!("{error}. A public server may name no private address")
        }
        _ => codemode_system::with_causes(error),
    }
}
