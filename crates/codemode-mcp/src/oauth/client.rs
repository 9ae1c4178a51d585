//! The same logins and tokens, for a source that does not speak MCP.

use codemode::Config;
use codemode::config::OAuthSettings;
use tokio::sync::Mutex;

use super::login::{Login, LoginError, refused};
use super::signed_in::SignedIn;
use super::store::Unsaved;
use crate::remote::Remote;

/// Signs a config entry in to a web API, and gives its tokens. They are found, stored and renewed
/// as those of an MCP server are.
#[doc(hidden)]
pub struct OAuthClient {
    config: Config,
    entry: String,
    remote: Remote,
    settings: OAuthSettings,
    unsaved: Unsaved,
    signed_in: Mutex<Option<SignedIn>>,
}

impl OAuthClient {
    /// For the entry of that name, whose API is at `url`. Nothing is contacted yet.
    ///
    /// # Errors
    /// [`LoginError::NoSuchServer`] if that is no web address.
    pub fn new(
        config: &Config,
        entry: &str,
        url: &str,
        settings: OAuthSettings,
    ) -> Result<Self, LoginError> {
        let mut remote = Remote::new(url, &[]).map_err(LoginError::NoSuchServer)?;
        remote.speaks_mcp = false;
        Ok(Self {
            config: config.clone(),
            entry: entry.into(),
            remote,
            settings,
            unsaved: Unsaved::default(),
            signed_in: Mutex::default(),
        })
    }

    /// Begins a sign-in.
    ///
    /// # Errors
    /// Those of [`Login::begin`].
    pub async fn login(&self, more_scopes: &[String]) -> Result<Login, LoginError> {
        let (config, entry) = (&self.config, &self.entry);
        Login::begin_at(config, entry, &self.remote, &self.settings, more_scopes).await
    }

    /// The current token, or a new one if the API has refused that. `None` if only a login would
    /// give one.
    ///
    /// # Errors
    /// [`LoginError::Refused`] if the authorization server or the token file fails.
    pub async fn token(&self, refused_token: Option<String>) -> Result<Option<String>, LoginError> {
        let mut signed_in = self.signed_in.lock().await;
        if signed_in.is_none() {
            let secrets = self.config.secrets();
            let resumed = SignedIn::resume(
                &self.entry,
                &self.remote,
                &self.settings,
                secrets,
                &self.unsaved,
            );
            *signed_in = Box::pin(resumed).await.map_err(refused)?;
        }
        let Some(login) = &*signed_in else {
            return Ok(None);
        };
        let token = login.token(refused_token).await.map_err(refused)?;
        // So the next call finds a login that has happened meanwhile.
        signed_in.take_if(|_| token.is_none());
        Ok(token)
    }

    /// Until `stop` ends, keeps trying to store renewed tokens whose file could not be written.
    pub async fn keep_tokens_until(&self, stop: impl Future<Output = ()>) {
        tokio::select! {
            () = stop => {}
            () = self.unsaved.keep_trying() => {}
        }
        self.unsaved.try_writing();
    }
}
