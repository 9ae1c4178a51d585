//! Signing in to a server, and using that login later.

mod login;
mod store;

use codemode::config::{OAuthSettings, Secrets};
pub use login::{Login, LoginError};
use rmcp::transport::auth::{AuthError, AuthorizationManager, OAuthClientConfig};
use store::TokenFile;

use crate::upstream::http::Remote;

/// What adds and refreshes the token of an earlier login, if there was one.
pub(crate) async fn resume(
    remote: &Remote,
    settings: &OAuthSettings,
    secrets: &Secrets,
) -> Result<Option<AuthorizationManager>, AuthError> {
    let Some(file) = TokenFile::new(&remote.url, secrets).ok().filter(|_| !remote.has_own_credential()) else {
        return Ok(None);
    };
    let Some(stored) = file.read()? else { return Ok(None) };
    let mut manager = AuthorizationManager::new_allowing_private_addresses(remote.url.clone()).await?;
    manager.set_credential_store(file.with_client_secret(stored.client_secret.clone()));
    if !manager.initialize_from_store().await? {
        return Ok(None);
    }
    if let Some(secret) = settings.client_secret.clone().or(stored.client_secret) {
        manager.configure_client(
            OAuthClientConfig::new(stored.client_id, remote.url.as_str()).with_client_secret(secret),
        )?;
    }
    Ok(Some(manager))
}
