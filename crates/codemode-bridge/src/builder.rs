//! Puts a [`CodeMode`] together.

use std::path::PathBuf;
use std::sync::Arc;

use codemode_catalog::Embedder;
use codemode_config::Config;
use codemode_namespaces::{Plugin, Tool, ToolCall};
use codemode_store::CellStore;
use codemode_vm::{Executor, Sandbox};

use crate::code_mode::CodeMode;
use crate::error::Error;
use crate::host::Host;
use crate::options::Services;
use crate::sandboxes::Sandboxes;
use crate::transcript::Transcript;
use crate::{approver, guest};

/// See [`CodeMode::builder`]. Client tools, the approver and transcripts given here apply to every
/// run.
#[derive(Default)]
#[must_use]
pub struct Builder {
    config: Config,
    plugins: Vec<Plugin>,
    services: Services,
    executor: Executor,
    worker_program: Option<PathBuf>,
    shapes_folder: Option<PathBuf>,
    cell_store: Option<Arc<dyn CellStore>>,
    embedder: Option<Arc<dyn Embedder>>,
}

impl CodeMode {
    /// Starts with no tools and with code mode off.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Builder {
    /// Sets the config. Code mode is on only if that says so.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Adds a plugin.
    pub fn plugin(mut self, plugin: Plugin) -> Self {
        self.plugins.push(plugin);
        self
    }

    /// Adds an untrusted tool with the id `client:<app>:<tool>`.
    pub fn client_tool(mut self, app: impl Into<String>, tool: impl Tool) -> Self {
        self.services
            .client_tools
            .push((app.into(), Arc::new(tool)));
        self
    }

    /// Sets who is asked about calls that need a yes, by `tools.requireApproval`, a rule or their
    /// own definition. With no approver, or a panic, the answer is no.
    pub fn approver<F>(mut self, approver: impl Fn(ToolCall) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.services.approver = Some(approver::boxed(approver));
        self
    }

    /// Adds a sink for the record of each finished call.
    pub fn transcript(mut self, transcript: impl Transcript) -> Self {
        self.services.transcripts.push(Arc::new(transcript));
        self
    }

    /// Sets where cells, tools and hooks run. The default is plain threads; tools that use tokio
    /// need its executor.
    pub fn executor(self, executor: Executor) -> Self {
        Self { executor, ..self }
    }

    /// Names the program that cells run in, such as the `codemode` binary of this version. Only a
    /// host that cannot be started again needs this, such as a library that is loaded into an
    /// interpreter.
    pub fn worker_program(self, path: impl Into<PathBuf>) -> Self {
        Self {
            worker_program: Some(path.into()),
            ..self
        }
    }

    /// Keeps the types that are learned from sources' results in this folder. All runs with no
    /// [owner](crate::RunOptions::owner) then share theirs, and a [named](crate::Owner::named)
    /// owner has its own. Without a folder, they last as long as their owner.
    pub fn shapes_folder(self, path: impl Into<PathBuf>) -> Self {
        Self {
            shapes_folder: Some(path.into()),
            ..self
        }
    }

    /// Keeps cells in this store if the config makes them durable. Otherwise it is never used.
    pub fn cell_store(mut self, store: Arc<dyn CellStore>) -> Self {
        self.cell_store = Some(store);
        self
    }

    /// Has search go by meaning too. The first search has this model read the tools in the
    /// background, unless [`CodeMode::embed_tools`] has, and waits two seconds for that at most.
    /// Until it is done, search goes by words.
    pub fn embedder(mut self, embedder: Arc<dyn Embedder>) -> Self {
        self.embedder = Some(embedder);
        self
    }

    /// Checks the policy and the plugins. If the sandbox cannot start, each cell says so.
    ///
    /// # Errors
    /// A glob in the policy cannot be read, a plugin is refused, or durable cells have no store.
    pub fn build(self) -> Result<CodeMode, Error> {
        let mut sandbox = Sandbox::builder()
            .executor(self.executor.clone())
            .prelude(guest::PRELUDE);
        if let Some(path) = self.worker_program {
            sandbox = sandbox.worker_program(path);
        }
        let host = Host::new(
            self.config,
            self.executor,
            Sandboxes::new(sandbox),
            self.services,
            self.shapes_folder,
            self.cell_store,
            self.embedder,
        )?;
        for plugin in self.plugins {
            host.inventory.register(plugin)?;
        }
        Ok(CodeMode(Arc::new(host)))
    }
}
