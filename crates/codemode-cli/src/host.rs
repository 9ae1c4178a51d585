//! What every command starts from: a config, a code mode, and its servers.

use std::collections::HashSet;
use std::path::PathBuf;
#[cfg(feature = "semantic")]
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
#[cfg(feature = "semantic")]
use codemode::SentenceModel;
use codemode::catalog::EmbeddingError;
use codemode::{Builder, CodeMode, Config, Executor, Run, RunOptions, SourceState};
use codemode_agent::Swarm;
use codemode_harness::{Core, Store};
use codemode_mcp::Audience;
use codemode_system::LIBRARY_CONFIG;
use codemode_workspace::Workspace;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::arguments::Common;
use crate::exit::Exit;
use crate::signals::{Listener, Signal};
use crate::sources::Sources;
use crate::trace::TraceFile;
use crate::{store, terminal};

/// How long the sources may take to start before the user is told of the wait.
const QUIET_WAIT: Duration = Duration::from_millis(500);
/// How much longer a command waits for them after that.
const SOURCE_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Host {
    pub codemode: CodeMode,
    pub sources: Mutex<Sources>,
    pub workspace: Option<PathBuf>,
    durable_scope: String,
    #[cfg(feature = "semantic")]
    search_model: Option<Arc<SentenceModel>>,
}

/// Whom a command works for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Front {
    Terminal,
    StdioClient,
    HttpClients,
    /// The Python or TypeScript library.
    Library,
}

impl Front {
    fn audience(self, workspace: Option<&PathBuf>) -> Audience {
        match self {
            Self::StdioClient => Audience::stdio_client(),
            Self::HttpClients => Audience::http_clients(),
            Self::Terminal | Self::Library => {
                let mut audience = Audience::default();
                if let Some(folder) = workspace {
                    audience = audience.with_root(folder);
                }
                if terminal::is_interactive() {
                    audience = audience.with_person(terminal::elicit);
                }
                audience
            }
        }
    }
}

pub(crate) fn config(common: &Common) -> Result<Config, Exit> {
    let config = match (&common.config, &common.workspace) {
        (Some(path), Some(folder)) => Config::load_for_workspace(path, folder)?,
        (Some(path), None) => Config::load(path)?,
        (None, _) => Config::default(),
    };
    Ok(in_use(config))
}

fn in_use(config: Config) -> Config {
    terminal::SECRETS.get_or_init(|| config.secrets().clone());
    config.with_code_mode_by_default()
}

/// The command line's folder, or else the config's. At a terminal with no config, it is the current
/// one.
fn workspace_folder(common: &Common, config: &Config, front: Front) -> Option<PathBuf> {
    if let Some(folder) = &common.workspace {
        return Some(folder.clone());
    }
    if let Some(folder) = config.workspace() {
        return Some(folder.into());
    }
    (common.config.is_none() && front == Front::Terminal).then(|| ".".into())
}

fn builder(config: &Config) -> Result<Builder, Exit> {
    let builder = CodeMode::builder().executor(Executor::tokio(tokio::runtime::Handle::current()));
    if store::is_needed(config) {
        return Ok(builder.cell_store(store::of(config)?));
    }
    Ok(builder)
}

impl Host {
    /// Starts a config's servers, and no more, for nobody who could answer their questions.
    pub(crate) fn for_trial(config: Config) -> Result<Self, Exit> {
        let codemode = builder(&config)?
            .config(config.with_code_mode_by_default())
            .build()?;
        Ok(Self {
            sources: Sources::start(&codemode, Audience::default()).into(),
            codemode,
            workspace: None,
            durable_scope: String::new(),
            #[cfg(feature = "semantic")]
            search_model: None,
        })
    }

    pub(crate) fn start(common: &Common, front: Front) -> Result<Self, Exit> {
        let config = match std::env::var(LIBRARY_CONFIG) {
            Ok(text) if front == Front::Library => in_use(text.parse()?),
            _ => config(common)?,
        };
        let mut builder = builder(&config)?;
        let durable_scope = match front {
            Front::HttpClients => String::new(),
            _ => store::scope_of_state_folder(&config)?,
        };
        let workspace = workspace_folder(common, &config, front);
        if let Some(folder) = &workspace {
            let opened = Workspace::open(folder)
                .with_context(|| format!("cannot open the workspace {}", folder.display()))?;
            builder = builder.plugin(opened.with_shell(config.tools(None).shell).plugin());
        }
        if let Some(path) = &common.trace {
            let file = TraceFile::open(path, common.trace_content, config.secrets().clone())
                .with_context(|| format!("cannot write the trace {}", path.display()))?;
            builder = builder.transcript(file);
        }
        // A user with no home folder still has the shapes of this process.
        if let Ok(folder) = codemode::config::state_dir() {
            builder = builder.shapes_folder(folder.join("shapes"));
        }
        #[cfg(feature = "semantic")]
        let search_model = config.search_model().map(SentenceModel::new).map(Arc::new);
        #[cfg(feature = "semantic")]
        if let Some(model) = search_model.clone() {
            builder = builder.embedder(model);
        }
        let codemode = builder.config(config).build()?;
        Ok(Self {
            sources: Sources::start(&codemode, front.audience(workspace.as_ref())).into(),
            codemode,
            workspace,
            durable_scope,
            #[cfg(feature = "semantic")]
            search_model,
        })
    }

    pub(crate) async fn stop(self) {
        self.sources.into_inner().stop().await;
    }

    /// What the config says that has no effect. Policy globs can be judged only once the servers
    /// have started.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let config = self.codemode.config();
        let mut warnings = config.warnings().to_vec();
        if config.tools(None).shell && self.workspace.is_none() {
            warnings.push("tools.shell has no effect without `workspace` or --workspace".into());
        }
        if !store::is_needed(config) && matches!(config.store_url(), Ok(Some(_))) {
            warnings.push("gateway.store has no effect without tools.codeMode.durable".into());
        }
        if config.search_model().is_some() && !cfg!(feature = "semantic") {
            warnings.push(
                "tools.codeMode.searchModel has no effect in this build, so search goes by words; \
                 install a package, or build with `--features semantic`"
                    .into(),
            );
        }
        warnings
    }

    /// Waits until search can go by meaning. `None` if it is not meant to.
    pub(crate) async fn prepare_meaning(&self) -> Option<Result<(), EmbeddingError>> {
        #[cfg(feature = "semantic")]
        if let Some(model) = self.search_model.clone() {
            return Some(crate::meaning::prepare(&self.codemode, model).await);
        }
        None
    }

    /// For a person's search, which should rank as a model's does.
    pub(crate) async fn prepare_meaning_or_warn(&self) {
        if let Some(Err(error)) = self.prepare_meaning().await {
            tracing::warn!("search goes by words: {error}");
        }
    }

    /// Waits for the sources, and says so if that takes a while.
    pub(crate) async fn wait_for_sources(&self) {
        if timeout(QUIET_WAIT, self.codemode.sources_started())
            .await
            .is_ok()
        {
            return;
        }
        let mut starting = Vec::new();
        for (name, state) in self.codemode.sources() {
            if matches!(state, SourceState::Starting) {
                starting.push(name);
            }
        }
        terminal::status(&format!("starting {}…", starting.join(", ")));
        let _ = timeout(SOURCE_TIMEOUT, self.codemode.sources_started()).await;
    }

    /// Waits for the sources, and logs what is amiss in the config.
    pub(crate) async fn wait_and_warn(&self, agent: Option<&str>) {
        self.warn_of_config();
        self.wait_and_warn_of_sources(vec![agent]).await;
    }

    pub(crate) fn warn_of_config(&self) {
        for warning in self.warnings() {
            tracing::warn!("{warning}");
        }
        if let Some(warning) = self.codemode.config().overlooked_server() {
            tracing::warn!("{warning}");
        }
    }

    pub(crate) async fn wait_and_warn_of_sources(&self, agents: Vec<Option<&str>>) {
        self.wait_for_sources().await;
        // Each agent has the global policy too.
        let mut said = HashSet::new();
        for agent in agents {
            for warning in self.codemode.policy_warnings(agent) {
                if said.insert(warning.clone()) {
                    tracing::warn!("{warning}");
                }
            }
        }
    }

    pub(crate) fn core(&self) -> Result<Core, Exit> {
        let core = Core::new(self.codemode.clone(), Store::of_user()?)?
            .with_workspace(self.workspace.clone());
        Ok(core
            .with_plugin(codemode_agent::plugin())?
            .with_plugin(codemode_codex::plugin())?)
    }

    pub(crate) fn run_options(
        &self,
        agent: Option<&str>,
        model: Option<String>,
    ) -> Result<RunOptions, Exit> {
        let mut options = RunOptions::new().durable_scope(&self.durable_scope);
        if self.codemode.config().tools(agent).swarm.enabled {
            options = options.extension(Swarm::new(self.core()?).model(model));
        }
        Ok(options)
    }

    /// For a run whose approvals are asked for on the terminal, if there is one.
    pub(crate) fn interactive_run_options(
        &self,
        agent: Option<&str>,
        model: Option<String>,
    ) -> Result<RunOptions, Exit> {
        let mut options = self.run_options(agent, model)?;
        if terminal::is_interactive() {
            options = options.scoped_approver(terminal::approve);
        }
        Ok(options)
    }

    pub(crate) fn run(&self) -> Result<Run, Exit> {
        let options = self.interactive_run_options(None, None)?;
        Ok(self.codemode.run(options)?)
    }
}

/// Runs a command until it ends or a signal comes, and then stops the servers.
pub(crate) async fn with(
    common: &Common,
    front: Front,
    signals: &[Signal],
    command: impl AsyncFnOnce(&Host) -> Result<(), Exit>,
) -> Result<(), Exit> {
    let mut signals = Listener::new(signals)?;
    // Ctrl-C reaches a library's child too, but what it means is for the parent to say.
    let _ignored = match front {
        Front::Library => Some(Listener::new(&[Signal::Interrupt])?),
        _ => None,
    };
    let host = Host::start(common, front)?;
    #[cfg(feature = "otlp")]
    let _until_flushed = crate::spans::export(&host.codemode, front != Front::Terminal);
    let outcome = tokio::select! {
        outcome = command(&host) => outcome,
        signal = signals.next() => Err(Exit::Signal(signal)),
    };
    // Yielding lets the cells that were just dropped cancel their calls while the servers still
    // listen.
    tokio::time::sleep(Duration::ZERO).await;
    host.stop().await;
    outcome
}
