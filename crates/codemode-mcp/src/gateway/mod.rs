//! Code mode as an MCP server.

mod account;
mod backend;
mod changes;
mod client;
mod directory;
mod documents;
mod error;
mod exchange;
mod handler;
mod http;
mod library;
mod lists;
mod messages;
mod news;
mod peer;
mod stdio;
mod tools;

use std::sync::{Arc, Weak};
use std::time::Duration;

use account::{Account, Identity};
use backend::Backend;
use codemode::{CodeMode, Config, Executor, RunOptions};
pub use error::ServeError;
use futures_util::FutureExt;
use handler::Handler;
use library::Library;
use parking_lot::Mutex;
use tokio::net::TcpListener;

use crate::relay::{Audience, Relay};

/// How long the first answer waits for servers that are still starting.
const START_PATIENCE: Duration = Duration::from_secs(5);

/// Serves the model-visible tools to MCP clients. Each client gets a run of its own.
///
/// ```no_run
/// use codemode::{CodeMode, Config, Executor};
/// use codemode_mcp::{Gateway, Servers};
///
/// # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
/// let config = Config::load("codemode.json")?.with_code_mode_by_default();
/// let executor = Executor::tokio(tokio::runtime::Handle::current());
/// let codemode = CodeMode::builder().config(config).executor(executor).build()?;
/// let servers = Servers::start(&codemode);
/// Gateway::new(codemode).waiting_for(&servers).serve_stdio().await;
/// servers.stop().await;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Gateway {
    backend: Backend,
    /// The tokens of each listener that it or a clone serves.
    served: Arc<Mutex<Vec<Weak<http::Tenants>>>>,
}

impl Gateway {
    /// A gateway to a code mode that has the tokio executor.
    pub fn new(codemode: CodeMode) -> Self {
        let backend = Backend {
            least_idle_time: codemode.config().gateway().unwrap_or_default().idle_time(),
            codemode,
            started: std::future::ready(()).boxed().shared(),
            options: Arc::new(|_| RunOptions::new()),
            relay: Arc::new(Relay::new(Audience::default())),
        };
        Self {
            backend,
            served: Arc::default(),
        }
    }

    /// Holds the first answers about tools until the servers have started, for at most five
    /// seconds. It also lets their logs and news of changes reach the clients.
    pub fn waiting_for(mut self, servers: &crate::Servers) -> Self {
        let relay = servers.relay.clone();
        let started = servers.started();
        let started = async move {
            // They may not begin before this.
            relay.abilities().await;
            let _ = tokio::time::timeout(START_PATIENCE, started).await;
        };
        self.backend.started = started.boxed().shared();
        self.backend.relay = servers.relay.clone();
        self
    }

    /// Sets what each client's run starts from. The gateway adds a session of the client's own.
    pub fn run_options(self, options: impl Fn() -> RunOptions + Send + Sync + 'static) -> Self {
        self.run_options_by_agent(move |_| options())
    }

    /// The same, by the agent that the client's token names.
    pub fn run_options_by_agent(
        mut self,
        options: impl Fn(Option<&str>) -> RunOptions + Send + Sync + 'static,
    ) -> Self {
        self.backend.options = Arc::new(options);
        self
    }

    /// Puts this config's tokens and [policy](CodeMode::set_policy) in force, while a clone of the
    /// gateway serves. A token that it no longer has loses its sessions and cells.
    /// [`Servers::update`](crate::Servers::update) does the same for servers.
    ///
    /// # Errors
    /// Its block `gateway` or its policy is wrong, or it would take away the last token. Nothing
    /// changes then.
    pub async fn reload(&self, config: &Config) -> Result<(), ServeError> {
        let settings = config.gateway()?;
        let served: Vec<_> = self
            .served
            .lock()
            .iter()
            .filter_map(Weak::upgrade)
            .collect();
        if settings.tokens.is_empty() && served.iter().any(|tenants| tenants.need_a_token()) {
            return Err(ServeError::LastToken);
        }
        let (codemode, config) = (self.backend.codemode.clone(), config.clone());
        Executor::unblock(move || codemode.set_policy(&config)).await?;
        for tenants in served {
            tenants.set(&settings);
        }
        Ok(())
    }

    /// Serves one client on the standard streams, until its input ends. Dropping the future ends
    /// its cells.
    pub async fn serve_stdio(self) {
        let tools_changed = changes::watch(&self.backend, None);
        let account = Account::new(&self.backend, Identity::default(), tools_changed, None);
        stdio::serve(Handler::factory(account.into())()).await;
    }

    /// Serves the Python or TypeScript library on the standard streams. `on_greeting` is called
    /// once its functions are among the tools. This is no part of the API.
    #[doc(hidden)]
    pub async fn serve_library(self, on_greeting: impl Fn() + Send + Sync + 'static) {
        stdio::serve(Library::new(self.backend, on_greeting)).await;
    }

    /// Serves Streamable HTTP at `/mcp`, and `/healthz` and `/metrics`. Dropping the future ends
    /// all sessions.
    ///
    /// # Errors
    /// The listener cannot tell its address, the config's block `gateway` is wrong, or the address
    /// is not loopback and that block has no tokens. Once it serves, it does not end by itself.
    pub async fn serve_http(self, listener: TcpListener) -> Result<(), ServeError> {
        http::serve(self.backend, listener, &self.served).await
    }
}
