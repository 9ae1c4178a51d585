//! What all runs share: the sandbox, the sources of tools, and the limits for the whole host.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use async_lock::Semaphore;
use codemode_catalog::BadGlob;
use codemode_config::{Config, Surface};
use codemode_namespaces::{Plugin, RegistrationError, Registry, Tool};
use codemode_vm::{Executor, Sandbox};
use event_listener::Event;
use parking_lot::Mutex;

use crate::cell::{self, Parking};
use crate::options::Services;
use crate::toolset::{self, Toolset};
use crate::{Builder, Run, RunOptions};

/// One host's code mode. Clones share it; a process needs only one.
///
/// Its processes end when it, its runs and their cells are all dropped.
#[derive(Clone)]
pub struct CodeMode(pub(crate) Arc<Engine>);

pub(crate) struct Engine {
    pub config: Config,
    pub executor: Executor,
    pub sandbox: Sandbox,
    pub services: Services,
    pub running: Arc<Semaphore>,
    pub parking: Parking,
    state: Mutex<State>,
    changed: Event,
}

/// Everything that tools come from.
#[derive(Clone, Default)]
pub(crate) struct ToolSources {
    pub registry: Registry,
    pub servers: BTreeMap<String, Arc<ServerTools>>,
    /// Counts changes.
    pub generation: u64,
}

#[derive(Default)]
struct State {
    sources: ToolSources,
    /// Runs with the same settings share a toolset. The key is the agent, if it has settings of its own.
    toolsets: HashMap<Option<String>, Arc<Toolset>>,
}

/// What an MCP server offers at present. See [`CodeMode::set_server`].
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ServerTools {
    /// Its tools count as those of a trusted plugin with its name.
    pub trusted: bool,
    /// Its tools.
    pub tools: Vec<Arc<dyn Tool>>,
    /// Tools named `resources/list`, `resources/read`, `prompts/list` or `prompts/get`, whose details are the
    /// server's replies. Policy applies to them, but no catalog lists them.
    pub methods: Vec<Arc<dyn Tool>>,
    /// Why it cannot be used now. A cell that tries is told this.
    pub problem: Option<String>,
}

/// Why code mode or a run cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A plugin, or a scope that it made for the run, was refused.
    #[error(transparent)]
    Registration(#[from] RegistrationError),
    /// A glob in the policy cannot be read.
    #[error(transparent)]
    Policy(#[from] BadGlob),
}

impl CodeMode {
    /// Starts with no tools and with code mode off.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn new(config: Config, executor: Executor, sandbox: Sandbox, services: Services) -> Result<Self, Error> {
        let settings = config.tools(None);
        toolset::policy(settings)?;
        if settings.surface == Surface::CodeMode {
            sandbox.warm(&cell::limits(&settings.code_mode));
        }
        Ok(Self(Arc::new(Engine {
            running: Arc::new(Semaphore::new(settings.code_mode.max_running_cells)),
            parking: Parking::new(settings.code_mode.max_suspended_runs),
            state: Mutex::default(),
            changed: Event::new(),
            config,
            executor,
            sandbox,
            services,
        })))
    }

    /// Starts one agent's use of the tools. It sees nothing of any other run.
    pub fn run(&self, options: RunOptions) -> Result<Run, Error> {
        Run::new(self.0.clone(), options)
    }

    /// Adds a plugin. Like every change, it reaches each run with its next call; a cell keeps what it started with.
    pub fn register(&self, plugin: Plugin) -> Result<(), RegistrationError> {
        self.change(|sources| sources.registry.register(plugin))
    }

    /// Removes a plugin's tools, hooks and namespaces, and says whether it was there.
    pub fn clear_plugin(&self, id: &str) -> bool {
        self.change(|sources| sources.registry.clear(id))
    }

    /// Adds an MCP server, or replaces what it offers.
    pub fn set_server(&self, name: impl Into<String>, tools: ServerTools) {
        self.change(|sources| sources.servers.insert(name.into(), Arc::new(tools)));
    }

    fn change<T>(&self, change: impl FnOnce(&mut ToolSources) -> T) -> T {
        let mut state = self.0.state.lock();
        let changed = change(&mut state.sources);
        state.sources.generation += 1;
        state.toolsets.clear();
        self.0.changed.notify(usize::MAX);
        changed
    }

    /// Ends at the first change to plugins or servers after this call, even if it is awaited later.
    pub fn changed(&self) -> impl Future<Output = ()> + Send + use<> {
        self.0.changed.listen()
    }

    /// A warning for each of the agent's policy globs that matches no tool. Ask once all servers have started.
    pub fn policy_warnings(&self, agent: Option<&str>) -> Vec<String> {
        let sources = self.0.state.lock().sources.clone();
        toolset::unmatched_globs(self.0.config.tools(agent), &sources, &self.0.services.client_tools)
    }

    /// The config that it was built with.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// The executor that it was built with.
    pub fn executor(&self) -> &Executor {
        &self.0.executor
    }
}

impl Engine {
    pub(crate) fn generation(&self) -> u64 {
        self.state.lock().sources.generation
    }

    pub(crate) fn toolset(&self, options: &RunOptions) -> Result<Arc<Toolset>, BadGlob> {
        let agent = options.context.agent_id.as_deref();
        let settings = self.config.tools(agent);
        let key = agent.filter(|_| !std::ptr::eq(settings, self.config.tools(None))).map(str::to_owned);
        let is_common =
            options.services.client_tools.is_empty() && options.control_tools.is_empty() && !options.without_tools;
        let mut state = self.state.lock();
        if is_common && let Some(toolset) = state.toolsets.get(&key) {
            return Ok(toolset.clone());
        }
        let toolset = Arc::new(Toolset::new(settings, &state.sources, &self.services.client_tools, options)?);
        if is_common {
            state.toolsets.insert(key, toolset.clone());
        }
        Ok(toolset)
    }
}

impl fmt::Debug for CodeMode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CodeMode").finish_non_exhaustive()
    }
}
