//! The token file, which is readable by its owner only.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use codemode::config::Secrets;
use codemode_system::private;
use parking_lot::Mutex;
use rmcp::transport::auth::{
    AuthError, AuthorizationMetadata, CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

const VERSION: u64 = 1;
const WRITE_RETRY: Duration = Duration::from_secs(5);

/// Our own format, so that it does not change with a dependency's.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Stored {
    v: u64,
    /// The server's origin, for a person who looks at the file.
    server: String,
    /// The config entry that signed in. Older files name none.
    pub entry: Option<String>,
    issuer: Option<String>,
    /// The authorization server's description of itself, which may have been found only through a
    /// challenge.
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

/// Refreshed tokens that could not be written, by their file. The old ones are spent, so each entry
/// that reads the file must find these instead.
static FAILED_WRITES: Mutex<BTreeMap<PathBuf, FailedWrite>> = Mutex::new(BTreeMap::new());

struct FailedWrite {
    stored: Stored,
    /// What the file held then. If that changes, the user has signed in or out since.
    replaces: Option<Vec<u8>>,
}

/// Tries again to write the tokens that could not be written.
#[derive(Clone, Default)]
pub(crate) struct Unsaved {
    has_failed: Arc<tokio::sync::Notify>,
}

impl Unsaved {
    pub(crate) fn try_writing(&self) {
        FAILED_WRITES.lock().retain(|path, failed| {
            let is_outdated = std::fs::read(path).ok() != failed.replaces;
            !is_outdated && write(path, &failed.stored).is_err()
        });
    }

    /// Tries to write the tokens, and gives them if they are still newer than the file.
    fn newest(&self, path: &Path) -> Option<Stored> {
        self.try_writing();
        Some(FAILED_WRITES.lock().get(path)?.stored.clone())
    }

    /// Never ends.
    pub(crate) async fn keep_trying(&self) {
        loop {
            self.has_failed.notified().await;
            while !FAILED_WRITES.lock().is_empty() {
                tokio::time::sleep(WRITE_RETRY).await;
                self.try_writing();
            }
        }
    }

    fn keep(&self, path: &Path, stored: Stored) {
        let replaces = std::fs::read(path).ok();
        let failed = FailedWrite { stored, replaces };
        FAILED_WRITES.lock().insert(path.into(), failed);
        self.has_failed.notify_one();
    }
}

fn write(path: &Path, stored: &Stored) -> io::Result<()> {
    private::replace(path, &serde_json::to_vec_pretty(stored)?)
}

#[derive(Clone)]
pub(super) struct TokenFile {
    /// Without this, a write that fails is an error.
    unsaved: Option<Unsaved>,
    path: PathBuf,
    server: String,
    entry: Option<String>,
    client_secret: Option<String>,
    metadata: Option<AuthorizationMetadata>,
    secrets: Secrets,
}

impl TokenFile {
    pub(super) fn new(path: &Path, url: &Url, secrets: &Secrets) -> Self {
        Self {
            unsaved: None,
            path: path.into(),
            server: url.origin().ascii_serialization(),
            entry: None,
            client_secret: None,
            metadata: None,
            secrets: secrets.clone(),
        }
    }

    /// What each write keeps beside the tokens.
    pub(super) fn keeping(
        self,
        entry: Option<String>,
        client_secret: Option<String>,
        metadata: Option<AuthorizationMetadata>,
    ) -> Self {
        Self {
            entry,
            client_secret,
            metadata,
            ..self
        }
    }

    pub(super) fn falling_back_on(self, unsaved: Unsaved) -> Self {
        Self {
            unsaved: Some(unsaved),
            ..self
        }
    }

    pub(super) fn read(&self) -> Result<Option<Stored>, AuthError> {
        if let Some(unsaved) = &self.unsaved
            && let Some(newest) = unsaved.newest(&self.path)
        {
            self.mark_as_secret(&newest);
            return Ok(Some(newest));
        }
        let document: Value = match std::fs::read(&self.path) {
            Ok(bytes) => serde_json::from_slice(&bytes).unwrap_or_default(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(self.error(error)),
        };
        if document["v"]
            .as_u64()
            .is_some_and(|version| version > VERSION)
        {
            return Err(self.error("it was written by a newer codemode; upgrade, or sign in again"));
        }
        let stored = Stored::deserialize(document)
            .map_err(|_| self.error("it is damaged; sign in again"))?;
        self.mark_as_secret(&stored);
        Ok(Some(stored))
    }

    fn mark_as_secret(&self, stored: &Stored) {
        for key in ["access_token", "refresh_token", "id_token"] {
            if let Some(token) = stored.tokens[key].as_str() {
                self.secrets.add(token);
            }
        }
        if let Some(secret) = &stored.client_secret {
            self.secrets.add(secret);
        }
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
            entry: self.entry.clone(),
            issuer: credentials.issuer,
            metadata: self.metadata.clone(),
            client_id: credentials.client_id,
            client_secret: self.client_secret.clone(),
            scopes: credentials.granted_scopes,
            tokens: serde_json::to_value(credentials.token_response)
                .map_err(|error| self.error(error))?,
            received_at: credentials.token_received_at,
        };
        self.mark_as_secret(&stored);
        if let Err(error) = write(&self.path, &stored) {
            let error = self.error(error);
            let Some(unsaved) = &self.unsaved else {
                return Err(error);
            };
            tracing::warn!("{error}; the new tokens are kept in memory until it can be written");
            unsaved.keep(&self.path, stored);
        }
        Ok(())
    }

    async fn clear(&self) -> Result<(), AuthError> {
        match std::fs::remove_file(&self.path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.error(error)),
            _ => Ok(()),
        }
    }

    /// A refresh token may be good for one use, so all who share the file take turns.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.path.with_extension("lock");
        let lock = codemode::Executor::unblock(|| -> io::Result<File> {
            let file = File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(path)?;
            file.lock()?;
            Ok(file)
        })
        .await;
        // Where the folder cannot be written, going on without the lock is better than having no
        // token.
        Ok(lock.ok().map(CredentialRefreshGuard::new))
    }
}
