//! The use of an earlier login.

use std::path::PathBuf;

use codemode::config::{OAuthSettings, Secrets};
use rmcp::transport::auth::{AuthError, AuthorizationManager, OAuthClientConfig};

use super::discovery::discover;
use super::network::{Network, warn_of_plain_http};
use super::paths::TokenPaths;
use super::store::{TokenFile, Unsaved};
use crate::remote::Remote;

/// Gives the current token of an entry's login, and refreshes it.
pub(super) struct StoredLogin {
    entry: Entry,
    /// The manager's file. It never changes, so a refresh locks, reads and writes the same one.
    path: PathBuf,
    manager: AuthorizationManager,
}

/// What it takes to open a config entry's token file.
#[derive(Clone)]
struct Entry {
    paths: TokenPaths,
    remote: Remote,
    settings: OAuthSettings,
    secrets: Secrets,
    unsaved: Unsaved,
}

impl StoredLogin {
    /// `None` if there was no login.
    pub(super) async fn resume(
        name: &str,
        remote: &Remote,
        settings: &OAuthSettings,
        secrets: &Secrets,
        unsaved: &Unsaved,
    ) -> Result<Option<Self>, AuthError> {
        let Ok(paths) = TokenPaths::new(name, &remote.url) else {
            return Ok(None);
        };
        Self::open(Entry {
            paths,
            remote: remote.clone(),
            settings: settings.clone(),
            secrets: secrets.clone(),
            unsaved: unsaved.clone(),
        })
        .await
    }

    async fn open(entry: Entry) -> Result<Option<Self>, AuthError> {
        let url = &entry.remote.url;
        let path = entry.paths.in_use().clone();
        let file =
            TokenFile::new(&path, url, &entry.secrets).falling_back_on(entry.unsaved.clone());
        let Some(stored) = file.read()? else {
            return Ok(None);
        };
        warn_of_plain_http(url, stored.metadata.as_ref());
        let network = Network::of(url).await;
        let mut manager = match stored.metadata.clone() {
            Some(metadata) => {
                let mut manager = network.manager(url).await?;
                manager.set_metadata(metadata);
                manager
            }
            None => discover(&entry.remote, &entry.settings, network).await?.0,
        };
        let file = file.keeping(stored.entry, stored.client_secret.clone(), stored.metadata);
        manager.set_credential_store(file);
        if !manager.initialize_from_store().await? {
            return Ok(None);
        }
        if let Some(secret) = entry
            .settings
            .client_secret
            .clone()
            .or(stored.client_secret)
        {
            let client =
                OAuthClientConfig::new(stored.client_id, url.as_str()).with_client_secret(secret);
            manager.configure_client(client)?;
        }
        Ok(Some(Self {
            entry,
            path,
            manager,
        }))
    }

    /// A token other than the `refused` one. `None` if only a new login would give one.
    pub(super) async fn token(
        &mut self,
        refused: Option<&str>,
    ) -> Result<Option<String>, AuthError> {
        // The entry may have signed in by itself since it began to use the common file.
        if *self.entry.paths.in_use() != self.path {
            match Self::open(self.entry.clone()).await? {
                Some(newer) => *self = newer,
                None => return Ok(None),
            }
        }
        match self.current_or_refreshed(refused).await {
            Ok(token) => Ok(Some(token)),
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn current_or_refreshed(&self, refused: Option<&str>) -> Result<String, AuthError> {
        let token = self.manager.get_access_token().await?;
        if refused != Some(&token) {
            return Ok(token);
        }
        self.manager.refresh_token().await?;
        self.manager.get_access_token().await
    }
}
