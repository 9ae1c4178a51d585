//! Adds the servers of a config to a code mode.

use std::ffi::OsString;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use codemode::config::{Endpoint, Server};
use codemode::{CodeMode, Config, RunningSource, SourceState};

use super::session::SERVING;
use super::supervisor::{McpServer, SUMMARY_PREFIX};
use crate::relay::{Audience, Relay};

/// The running servers of a config. Dropping it kills them; [`stop`](Self::stop) asks first.
pub struct Servers {
    pub(crate) relay: Arc<Relay>,
    codemode: CodeMode,
    running: Vec<(Server, RunningSource)>,
}

// Its methods only read, so a panic leaves nothing half changed.
impl UnwindSafe for Servers {}
impl RefUnwindSafe for Servers {}

/// How a server's last start went. [`CodeMode::sources`] says the same of any source.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerStatus {
    /// It has not answered yet.
    Starting,
    /// It has listed its tools.
    #[non_exhaustive]
    Ready {
        /// How many, after its own filters.
        tools: usize,
        /// The MCP revision that it speaks.
        protocol: String,
    },
    /// It cannot be used.
    #[non_exhaustive]
    Failed {
        /// Why, and what to do. Cells are told this.
        problem: String,
        /// The end of its standard error, with known credentials redacted. Cells are not told
        /// this.
        stderr: String,
    },
}

impl Servers {
    /// Starts the MCP servers of the code mode's config side by side, without waiting. Each joins
    /// when it is ready. An entry with `openapi` is left to `codemode-openapi`.
    ///
    /// The code mode must have the tokio executor.
    pub fn start(codemode: &CodeMode) -> Self {
        Self::start_for(codemode, Audience::default())
    }

    /// The same, with somebody to answer the servers' questions.
    pub fn start_for(codemode: &CodeMode, audience: Audience) -> Self {
        let mut servers = Self {
            relay: Arc::new(Relay::new(audience)),
            codemode: codemode.clone(),
            running: Vec::new(),
        };
        servers.start_missing(codemode.config());
        servers
    }

    /// Stops each server whose entry this config lacks or has otherwise, and then starts those that
    /// it has anew. The others notice nothing.
    pub async fn update(&mut self, config: &Config) {
        let outdated = self
            .running
            .extract_if(.., |(server, _)| !config.servers().contains(server));
        let codemode = &self.codemode;
        let stopping = outdated.map(async |(server, source)| {
            source.stop().await;
            codemode.remove_source(&server.name);
        });
        futures_util::future::join_all(stopping).await;
        self.start_missing(config);
    }

    fn start_missing(&mut self, config: &Config) {
        let nesting = Nesting::new(config.file());
        for server in config.servers() {
            let is_running = self
                .running
                .iter()
                .any(|(running, _)| running.name == server.name);
            if is_running || matches!(server.endpoint, Ok(Endpoint::OpenApi(_))) {
                continue;
            }
            if nesting.would_loop(server) {
                tracing::info!(
                    "skipping the server {}, which would serve this config inside itself",
                    server.name
                );
                continue;
            }
            let source = McpServer {
                config: config.clone(),
                server: server.clone(),
                serving: nesting.for_children(),
                relay: self.relay.clone(),
            };
            self.running
                .push((server.clone(), self.codemode.add_source(source)));
        }
    }

    /// Ends when no server, nor any other source of the code mode, is still starting for the first
    /// time.
    pub fn started(&self) -> impl Future<Output = ()> + Send + use<> {
        self.codemode.sources_started()
    }

    /// Each server's name and status, in the order of the config.
    pub fn statuses(&self) -> Vec<(&str, ServerStatus)> {
        let states = self.codemode.sources();
        let status = |name: &str| match states.iter().find(|(known, _)| known == name) {
            Some((_, SourceState::Up(up))) => ServerStatus::Ready {
                tools: up.tools.len(),
                protocol: up.summary.trim_start_matches(SUMMARY_PREFIX).into(),
            },
            Some((_, SourceState::Down(problem))) => ServerStatus::Failed {
                problem: problem.message.clone(),
                stderr: problem.log.clone(),
            },
            _ => ServerStatus::Starting,
        };
        self.running
            .iter()
            .map(|(server, _)| (server.name.as_str(), status(&server.name)))
            .collect()
    }

    /// Closes each server's input, then terminates and kills its process group, within two seconds
    /// in all.
    pub async fn stop(self) {
        let stopping = self.running.into_iter().map(|(_, source)| source.stop());
        futures_util::future::join_all(stopping).await;
    }
}

impl fmt::Debug for Servers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_map().entries(self.statuses()).finish()
    }
}

/// Keeps a config from being served inside itself.
struct Nesting {
    file: Option<PathBuf>,
    /// The files that the processes above this one serve.
    ancestors: Vec<PathBuf>,
}

impl Nesting {
    fn new(file: Option<&Path>) -> Self {
        let ancestors = std::env::var_os(SERVING).unwrap_or_default();
        Self {
            file: file.and_then(|file| file.canonicalize().ok()),
            ancestors: std::env::split_paths(&ancestors)
                .filter(|path| path.is_absolute())
                .collect(),
        }
    }

    fn would_loop(&self, server: &Server) -> bool {
        self.file
            .as_ref()
            .is_some_and(|file| self.ancestors.contains(file) || is_gateway_on(server, file))
    }

    fn for_children(&self) -> OsString {
        std::env::join_paths(self.ancestors.iter().chain(&self.file)).unwrap_or_default()
    }
}

/// Whether the entry is `… serve … --config FILE`, directly or inside a shell's command.
fn is_gateway_on(server: &Server, file: &Path) -> bool {
    let Ok(Endpoint::Stdio { args, cwd, .. }) = &server.endpoint else {
        return false;
    };
    let words = || {
        args.iter()
            .flat_map(|argument| argument.split_whitespace().chain([argument.as_str()]))
    };
    let names_file = |word: &str| {
        let path = word
            .strip_prefix("--config=")
            .unwrap_or(word)
            .trim_matches(['"', '\'']);
        cwd.clone()
            .unwrap_or_default()
            .join(path)
            .canonicalize()
            .is_ok_and(|path| path == file)
    };
    words().any(|word| word == "serve") && words().any(names_file)
}
