//! The authorization code flow with PKCE, ending at a loopback address.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use codemode::Config;
use codemode::config::{Endpoint, OAuthSettings};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession, OAuthClientConfig,
};
use tokio::time::timeout;
use url::Url;

use super::discovery::{self, discover};
use super::network::{Network, warn_of_plain_http};
use super::paths::TokenPaths;
use super::redirect::{Redirect, field};
use super::store::TokenFile;
use crate::remote::Remote;

const BROWSER_TIMEOUT: Duration = Duration::from_secs(600);

/// A sign-in that waits for the user's browser.
///
/// ```no_run
/// use codemode::Config;
/// use codemode_mcp::Login;
///
/// # async fn sign_in() -> Result<(), Box<dyn std::error::Error>> {
/// let config = Config::load("codemode.json")?;
/// let login = Login::begin(&config, "tracker", &[]).await?;
/// println!("Sign in at {}", login.url());
/// login.finish().await?;
/// # Ok(())
/// # }
/// ```
pub struct Login {
    session: AuthorizationSession,
    redirect: Redirect,
    /// To be made once the tokens are stored, if they go in the entry's own file.
    marker: Option<PathBuf>,
}

/// Why signing in failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoginError {
    /// The config has no usable `url` server of that name.
    #[error("{0}")]
    NoSuchServer(String),
    /// The server, its authorization server or the user did not go along.
    #[error("signing in failed: {0}")]
    Refused(String),
    /// The redirect address or the token file cannot be used.
    #[error("signing in failed: {0}")]
    Io(#[from] std::io::Error),
}

pub(super) fn refused(error: AuthError) -> LoginError {
    LoginError::Refused(codemode_system::with_causes(&error))
}

impl Login {
    /// Finds the server's authorization server and registers with it. `more_scopes` are asked for
    /// beside the usual.
    ///
    /// # Errors
    /// - [`LoginError::NoSuchServer`]: the config has no usable `url` server of that name, or it
    ///   uses client credentials.
    /// - [`LoginError::Io`]: there is no state folder, or the redirect address cannot be used.
    /// - [`LoginError::Refused`]: the authorization server cannot be found or registered with, or
    ///   names an address that may not be used.
    pub async fn begin(
        config: &Config,
        server: &str,
        more_scopes: &[String],
    ) -> Result<Self, LoginError> {
        let (remote, settings) = remote_server(config, server).map_err(|why| {
            LoginError::NoSuchServer(format!("cannot sign in to {server:?}: {why}"))
        })?;
        Self::begin_at(config, server, &remote, settings, more_scopes).await
    }

    pub(super) async fn begin_at(
        config: &Config,
        server: &str,
        remote: &Remote,
        settings: &OAuthSettings,
        more_scopes: &[String],
    ) -> Result<Self, LoginError> {
        if settings.uses_client_credentials() {
            return Err(LoginError::NoSuchServer(format!(
                "cannot sign in to {server:?}: it gets its tokens with client credentials; use it \
                 as it is"
            )));
        }
        let paths = TokenPaths::new(server, &remote.url)?;
        let file_at = |path: &Path| TokenFile::new(path, &remote.url, config.secrets());
        let earlier_login = file_at(paths.in_use()).read().ok().flatten();
        let earlier_entry = earlier_login
            .as_ref()
            .and_then(|login| login.entry.as_deref());
        // The common file lets a login outlast the renaming of its entry, but a login that another
        // entry made or may use must not be replaced.
        let needs_own_file = *paths.in_use() == paths.own
            || earlier_entry.is_some_and(|entry| entry != server)
            || entries_for(config, &remote.url) > 1;
        let (file, marker) = if needs_own_file {
            (file_at(&paths.own), Some(paths.marker))
        } else {
            (file_at(&paths.common), None)
        };
        let redirect = Redirect::listen(settings).await?;

        let network = Network::of(&remote.url).await;
        let (mut manager, metadata) = discover(remote, settings, network)
            .await
            .map_err(|error| LoginError::Refused(discovery::explain(&error, network)))?;
        let takes_documents = metadata
            .additional_fields
            .get("client_id_metadata_document_supported")
            .is_some_and(|flag| flag == true);
        warn_of_plain_http(&remote.url, Some(&metadata));

        let mut scopes = if settings.scopes.is_empty() {
            manager.select_initial_scopes(&[]).await
        } else {
            settings.scopes.clone()
        };
        if !more_scopes.is_empty() {
            if let Some(earlier_login) = earlier_login {
                scopes.extend(earlier_login.scopes);
            }
            scopes.extend_from_slice(more_scopes);
            scopes.sort();
            scopes.dedup();
        }
        let mut request = AuthorizationRequest::new(&redirect.address).with_scopes(&scopes);
        let mut issued_secret = None;
        match (&settings.client_id, &settings.client_metadata_url) {
            (Some(id), _) => {
                request.client_id = Some(id.clone());
                request.client_secret = settings.client_secret.clone();
            }
            (None, Some(url)) if takes_documents => request.client_metadata_url = Some(url.clone()),
            // Registering here, and not inside the session, is what lets us keep a secret that
            // comes with it.
            _ => {
                let client = register(&mut manager, &redirect.address, &scopes).await?;
                issued_secret.clone_from(&client.client_secret);
                request.client_id = Some(client.client_id);
                request.client_secret = client.client_secret;
            }
        }
        let file = file.keeping(Some(server.into()), issued_secret, Some(metadata));
        manager.set_credential_store(file);
        let session = AuthorizationSession::new(manager, request)
            .await
            .map_err(|(_, error)| refused(error))?;
        check_page(session.get_authorization_url(), network)?;
        Ok(Self {
            session,
            redirect,
            marker,
        })
    }

    /// The page at which the user signs in.
    pub fn url(&self) -> &str {
        self.session.get_authorization_url()
    }

    /// Waits up to ten minutes for the browser to come back, and stores the tokens.
    ///
    /// # Errors
    /// [`LoginError::Refused`] if the browser does not come back in time or brings a refusal, or if
    /// the tokens cannot be fetched or stored. [`LoginError::Io`] if their folder is unusable.
    pub async fn finish(self) -> Result<(), LoginError> {
        let (_, our_query) = self.url().split_once('?').unwrap_or_default();
        let state = field(our_query, "state");
        let query = timeout(BROWSER_TIMEOUT, self.redirect.answer(state)).await;
        let query = query.ok().flatten().ok_or_else(|| {
            LoginError::Refused("the browser did not come back within ten minutes".into())
        })?;
        if let Some(error) = field(&query, "error") {
            let description = field(&query, "error_description").unwrap_or_default();
            return Err(LoginError::Refused(format!("{error} {description}")));
        }
        // Only the query is read, and the redirect address may have one already.
        let callback = format!("http://localhost/?{query}");
        self.session
            .handle_callback_url(&callback)
            .await
            .map_err(refused)?;
        if let Some(marker) = self.marker {
            File::create(marker)?;
        }
        Ok(())
    }
}

/// How to reach the server of that name, or why nobody can sign in to it.
fn remote_server<'a>(
    config: &'a Config,
    name: &str,
) -> Result<(Remote, &'a OAuthSettings), String> {
    let Some(server) = config.servers().iter().find(|server| server.name == name) else {
        return Err("the config has no such server; `codemode doctor` lists them".into());
    };
    match &server.endpoint {
        Ok(Endpoint::Http {
            url,
            headers,
            oauth,
            ..
        }) => Ok((Remote::new(url, headers)?, oauth)),
        Ok(_) => Err("it has no `url`; give a local server its key in `env`".into()),
        Err(why) => Err(why.clone()),
    }
}

/// How many of the config's entries have this URL.
fn entries_for(config: &Config, wanted: &Url) -> usize {
    let has_it = |endpoint: &Result<Endpoint, String>| match endpoint {
        Ok(Endpoint::Http { url, .. }) => Url::parse(url).is_ok_and(|url| url == *wanted),
        _ => false,
    };
    let servers = config.servers().iter();
    servers.filter(|server| has_it(&server.endpoint)).count()
}

async fn register(
    manager: &mut AuthorizationManager,
    redirect: &str,
    scopes: &[String],
) -> Result<OAuthClientConfig, LoginError> {
    let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
    let registered = manager.register_client("codemode", redirect, &scopes).await;
    registered.map_err(|error| {
        LoginError::Refused(format!(
            "{error}; register a client yourself, and set `oauth.clientId` on the server"
        ))
    })
}

/// Refuses a sign-in page that the user's browser must not be sent to.
fn check_page(address: &str, network: Network) -> Result<(), LoginError> {
    let why = match Url::parse(address) {
        Ok(page) if !network.allows_page(&page) => {
            "the server is public, but names a sign-in page at a private address"
        }
        Ok(page) if matches!(page.scheme(), "https" | "http") => return Ok(()),
        _ => "the server names a sign-in page that is no web address",
    };
    Err(LoginError::Refused(why.into()))
}
