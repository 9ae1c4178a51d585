//! Signing in to a server, and using that login later.

mod login;
mod store;

use codemode::config::{OAuthSettings, Secrets};
pub use login::{Login, LoginError};
use rmcp::service::ServiceError;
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
    manager.set_credential_store(file.keeping(stored.client_secret.clone(), stored.metadata.clone()));
    if let Some(metadata) = stored.metadata {
        manager.set_metadata(metadata);
    }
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

/// The command that would mend a request which was refused for want of a login or a scope.
pub(crate) fn login_command(server: &str, error: &ServiceError) -> Option<String> {
    let challenge = error.auth_challenge().or(error.is_authorization_required().then_some(""))?;
    let scopes = challenge.split("scope=\"").nth(1).and_then(|rest| rest.split('"').next()).unwrap_or_default();
    let flags: String =
        scopes.split(' ').filter(|scope| is_plain(scope)).flat_map(|scope| [" --scope ", scope]).collect();
    Some(format!("codemode login {server}{flags}"))
}

/// Whether a scope can stand in a command line as it is.
fn is_plain(scope: &str) -> bool {
    scope.starts_with(char::is_alphanumeric)
        && scope.chars().all(|letter| letter.is_alphanumeric() || ":/._-".contains(letter))
}
