//! The client-credentials grant, which needs no person and stores nothing.

use std::time::{Duration, Instant};

use codemode::config::{OAuthSettings, Secrets};
use rmcp::transport::auth::{AuthError, AuthorizationManager, ClientCredentialsConfig};
use serde::Deserialize;

use super::discovery::{self, discover};
use super::network::{Network, warn_of_plain_http};
use crate::remote::Remote;

/// A token is renewed this long before it expires, or after half its life if that is later.
const RENEWAL_MARGIN: Duration = Duration::from_secs(30);

/// Trades the client's id and secret for tokens.
pub(super) struct ClientCredentials {
    manager: AuthorizationManager,
    grant: ClientCredentialsConfig,
    secrets: Secrets,
    current: Option<(Token, Instant)>,
}

/// The token endpoint's answer, as RFC 6749 defines it.
#[derive(Deserialize)]
struct Token {
    access_token: String,
    expires_in: Option<u64>,
}

impl Token {
    fn is_fresh_at(&self, age: Duration) -> bool {
        let life = self.expires_in.map(Duration::from_secs);
        life.is_none_or(|life| age < life - RENEWAL_MARGIN.min(life / 2))
    }
}

impl ClientCredentials {
    /// Finds the authorization server, and gets the first token.
    pub(super) async fn connect(
        remote: &Remote,
        settings: &OAuthSettings,
        secrets: &Secrets,
    ) -> Result<Self, AuthError> {
        let (Some(client_id), Some(client_secret)) = (&settings.client_id, &settings.client_secret)
        else {
            return Err(AuthError::ClientCredentialsError(
                "set both `oauth.clientId` and `oauth.clientSecret` in the config".into(),
            ));
        };
        let network = Network::of(&remote.url).await;
        let (mut manager, metadata) =
            discover(remote, settings, network).await.map_err(|error| {
                let why = discovery::explain(&error, network);
                AuthError::ClientCredentialsError(format!("{why}; check `url` in the config"))
            })?;
        warn_of_plain_http(&remote.url, Some(&metadata));

        let mut scopes = settings.scopes.clone();
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
            // That asks for a refresh token, which this grant does not have.
            scopes.retain(|scope| scope != "offline_access");
        }
        let grant = ClientCredentialsConfig::ClientSecret {
            client_id: client_id.clone(),
            client_secret: client_secret.clone(),
            scopes,
            resource: Some(remote.url.to_string()),
        };
        manager
            .configure_client_credentials(&grant)
            .map_err(no_token)?;
        let mut credentials = Self {
            manager,
            grant,
            secrets: secrets.clone(),
            current: None,
        };
        credentials.token(None).await?;
        Ok(credentials)
    }

    /// The current token, or a new one if that is about to expire or is the `refused` one.
    pub(super) async fn token(&mut self, refused: Option<&str>) -> Result<String, AuthError> {
        if let Some((token, asked_at)) = &self.current
            && token.is_fresh_at(asked_at.elapsed())
            && refused != Some(&token.access_token)
        {
            return Ok(token.access_token.clone());
        }
        let asked_at = Instant::now();
        let token = self.fetch().await.map_err(no_token)?;
        let access_token = token.access_token.clone();
        self.secrets.add(&access_token);
        self.current = Some((token, asked_at));
        Ok(access_token)
    }

    async fn fetch(&self) -> Result<Token, AuthError> {
        let answer = self
            .manager
            .exchange_client_credentials(&self.grant)
            .await?;
        serde_json::to_value(answer)
            .and_then(Token::deserialize)
            .map_err(|error| AuthError::InternalError(error.to_string()))
    }
}

fn no_token(error: AuthError) -> AuthError {
    let why = match error {
        AuthError::ClientCredentialsError(why) => why,
        other => codemode_system::with_causes(&other),
    };
    AuthError::ClientCredentialsError(format!(
        "{why}; check `oauth.clientId`, `oauth.clientSecret` and `oauth.scopes` in the config, and \
         that the authorization server can be reached"
    ))
}
