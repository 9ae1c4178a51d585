//! Signing in to a server, and using that login later.

mod client;
mod client_credentials;
mod discovery;
mod http;
mod login;
mod network;
mod paths;
mod redirect;
mod signed_in;
mod store;
mod stored_login;

pub use client::OAuthClient;
pub use login::{Login, LoginError};
use rmcp::service::ServiceError;
pub(crate) use signed_in::SignedIn;
pub(crate) use store::Unsaved;

/// The command that would mend a request which was refused for want of a login or a scope.
pub(crate) fn login_command(server: &str, error: &ServiceError) -> Option<String> {
    let challenge = match error.auth_challenge() {
        Some(challenge) => challenge,
        None if error.is_authorization_required() => "",
        None => return None,
    };
    let mut command = format!("codemode login {server}");
    for scope in scopes_in(challenge).split(' ') {
        if is_plain(scope) {
            command += " --scope ";
            command += scope;
        }
    }
    Some(command)
}

/// The value of a challenge's `scope`, or nothing.
fn scopes_in(challenge: &str) -> &str {
    let rest = challenge.split("scope=\"").nth(1).unwrap_or_default();
    rest.split('"').next().unwrap_or_default()
}

/// Whether a scope can stand in a command line as it is.
fn is_plain(scope: &str) -> bool {
    scope.starts_with(char::is_alphanumeric)
        && scope
            .chars()
            .all(|letter| letter.is_alphanumeric() || ":/._-".contains(letter))
}
