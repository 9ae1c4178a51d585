//! The token file: one for each server address, readable by its owner only.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use codemode::config::{Secrets, state_dir};
use rmcp::transport::auth::{
    AuthError, AuthorizationMetadata, CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;
use uuid::Uuid;

const VERSION: u64 = 1;

/// Our own format, so that it does not change with a dependency's.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Stored {
    v: u64,
    /// The server's origin, for a person who looks at the file.
    server: String,
    issuer: Option<String>,
    /// The authorization server's description of itself, which may have been found only through a challenge.
    pub metadata: Option<AuthorizationMetadata>,
    pub client_id: String,
    /// Only one that the authorization server issued at registration.
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    /// The token endpoint's answer, as RFC 6749 defines it.
    tokens: Value,
    /// Seconds since 1970.
    received_at: Option<u64>,
}

#[derive(Clone)]
pub(super) struct TokenFile {
    folder: PathBuf,
    path: PathBuf,
    server: String,
    client_secret: Option<String>,
    metadata: Option<AuthorizationMetadata>,
    secrets: Secrets,
}

impl TokenFile {
    /// The name comes from the whole address, so a token goes only to the server that it was issued for.
    pub(super) fn new(url: &Url, secrets: &Secrets) -> io::Result<Self> {
        let folder = state_dir()?.join("tokens");
        let path = folder.join(format!("{}.json", Uuid::new_v5(&Uuid::NAMESPACE_URL, url.as_str().as_bytes())));
        Ok(Self {
            folder,
            path,
            server: url.origin().ascii_serialization(),
            client_secret: None,
            metadata: None,
            secrets: secrets.clone(),
        })
    }

    /// What each write keeps beside the tokens.
    pub(super) fn keeping(self, client_secret: Option<String>, metadata: Option<AuthorizationMetadata>) -> Self {
        Self { client_secret, metadata, ..self }
    }

    pub(super) fn read(&self) -> Result<Option<Stored>, AuthError> {
        let document: Value = match std::fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => serde_json::from_slice(&read.map_err(|error| self.error(error))?).unwrap_or_default(),
        };
        if document["v"].as_u64().is_some_and(|version| version > VERSION) {
            return Err(self.error("it was written by a newer codemode; upgrade, or sign in again"));
        }
        let stored = Stored::deserialize(document).map_err(|_| self.error("it is damaged; sign in again"))?;
        self.remember(&stored);
        Ok(Some(stored))
    }

    fn remember(&self, stored: &Stored) {
        let tokens =
            ["access_token", "refresh_token", "id_token"].into_iter().filter_map(|key| stored.tokens[key].as_str());
        tokens.chain(stored.client_secret.as_deref()).for_each(|secret| self.secrets.add(secret));
    }

    /// A temporary file has mode 0600, and renaming it never leaves half a file.
    fn write(&self, stored: &Stored) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        serde_json::to_writer_pretty(&mut file, stored)?;
        file.as_file().sync_all()?;
        file.persist(&self.path).map(drop).map_err(Into::into)
    }

    fn error(&self, cause: impl std::fmt::Display) -> AuthError {
        AuthError::CredentialStoreError(format!("{}: {cause}", self.path.display()))
    }
}

#[async_trait::async_trait]
impl CredentialStore for TokenFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read()?.map(|stored| {
            let tokens = serde_json::from_value(stored.tokens).ok();
            StoredCredentials::new(stored.client_id, tokens, stored.scopes, stored.received_at)
                .with_issuer(stored.issuer)
        }))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let stored = Stored {
            v: VERSION,
            server: self.server.clone(),
            issuer: credentials.issuer,
            metadata: self.metadata.clone(),
            client_id: credentials.client_id,
            client_secret: self.client_secret.clone(),
            scopes: credentials.granted_scopes,
            tokens: serde_json::to_value(credentials.token_response).map_err(|error| self.error(error))?,
            received_at: credentials.token_received_at,
        };
        self.remember(&stored);
        self.write(&stored).map_err(|error| self.error(error))
    }

    async fn clear(&self) -> Result<(), AuthError> {
        match std::fs::remove_file(&self.path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.error(error)),
            _ => Ok(()),
        }
    }

    /// A refresh token may be good for one use, so gateways that share the file take turns.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.path.with_extension("lock");
        let lock = tokio::task::spawn_blocking(|| File::create(path).and_then(|file| file.lock().map(|()| file)));
        let file = lock.await.map_err(|error| self.error(error))?.map_err(|error| self.error(error))?;
        Ok(Some(CredentialRefreshGuard::new(file)))
    }
}
