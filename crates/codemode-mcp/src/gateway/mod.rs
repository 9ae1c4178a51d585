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

use std::sync::Arc;
use std::time::Duration;

use account::Account;
use backend::Backend;
use codemode::{CodeMode, RunOptions};
pub use error::ServeError;
use futures_util::FutureExt;
use handler::Handler;
use library::Library;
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
}

impl Gateway {
    /// A gateway to a code mode that has the tokio executor.
    pub fn new(codemode: CodeMode) -> Self {
        let backend = Backend {
            codemode,
            started: std::future::ready(()).boxed().shared(),
            options: Arc::new(RunOptions::new),
            relay: Arc::new(Relay::new(Audience::default())),
        };
        Self { backend }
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
    pub fn run_options(mut self, options: impl Fn() -> RunOptions + Send + Sync + 'static) -> Self {
        self.backend.options = Arc::new(options);
        self
    }

    /// Serves one client on the standard streams, until its input ends. Dropping the future ends
    /// its cells.
    pub async fn serve_stdio(self) {
        if let Some(account) = Account::several(&self.backend, &[], None).pop() {
            stdio::serve(Handler::factory(account)()).await;
        }
    }

    /// Serves the Python or TypeScript library on the standard streams. `on_greeting` is called
    /// once its functions are among the tools. This is no part of the API.
    #[doc(hidden)]
    pub async fn serve_library(self, on_greeting: impl Fn() + Send + Sync + 'static) {
        stdio::serve(Library::new(self.backend, on_greeting)).await;
    }

    /// Serves Streamable HTTP at `/mcp`, and `/healthz`. Dropping the future ends all sessions.
    ///
    /// # Errors
    /// The listener cannot tell its address, the config's block `gateway` is wrong, or the address
    /// is not loopback and that block has no tokens. Once it serves, it does not end by itself.
    pub async fn serve_http(self, listener: TcpListener) -> Result<(), ServeError> {
        http::serve(self.backend, listener).await
    }
}
