//! What all runs share: the sandbox, the tools, and the limits for the whole host.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use codemode_catalog::Embedder;
use codemode_config::{Config, Script, Surface};
use codemode_namespaces::Json;
use codemode_store::CellStore;
use codemode_vm::Executor;
use parking_lot::Mutex;

use crate::cell::Parking;
use crate::durable::Access;
use crate::embedding::Embedding;
use crate::error::Error;
use crate::journal::Journal;
use crate::lineage::Lineages;
use crate::memory::Trimmer;
use crate::options::Services;
use crate::owner::Resource;
use crate::quota::Capacity;
use crate::sandboxes::Sandboxes;
use crate::shape::ShapesFolder;
use crate::shelf::Shelves;
use crate::sources::SourceTable;
use crate::tools::{Inventory, Toolset};
use crate::transcript::Transcript;
use crate::{scripts, settings};

pub(crate) struct Host {
    pub config: Config,
    pub executor: Executor,
    pub sandboxes: Sandboxes,
    pub services: Services,
    pub inventory: Arc<Inventory>,
    pub sources: Arc<SourceTable>,
    pub capacity: Capacity,
    pub parking: Arc<Parking>,
    pub results: Shelves<Json>,
    pub journals: Shelves<Journal>,
    /// `None` if no cell is durable.
    pub store: Option<Arc<Access>>,
    /// `None` if search goes by words alone.
    pub embedding: Option<Arc<Embedding>>,
    pub script_files: Arc<[Script]>,
    /// What runs have saved as scripts.
    pub script_bytes: Resource,
    pub shapes_folder: Option<ShapesFolder>,
    pub trimmer: Trimmer,
    pub lineages: Lineages,
    /// Those of the services, and those that were added later.
    pub transcripts: Mutex<Vec<Arc<dyn Transcript>>>,
}

impl Host {
    pub(crate) fn new(
        config: Config,
        executor: Executor,
        sandboxes: Sandboxes,
        services: Services,
        shapes_folder: Option<PathBuf>,
        store: Option<Arc<dyn CellStore>>,
        embedder: Option<Arc<dyn Embedder>>,
    ) -> Result<Self, Error> {
        let store = match shortest_durable_life(&config) {
            Some(life) => Some(Access::new(
                store.ok_or(Error::NoStore)?,
                executor.clone(),
                life,
            )),
            None => None,
        };
        let tools = config.tools(None);
        let inventory = Arc::new(Inventory::new(&config, &services.client_tools)?);
        if tools.surface == Surface::CodeMode {
            sandboxes
                .named_by(&tools.code_mode)
                .warm(&settings::limits(&tools.code_mode));
        }
        let trimmer = Trimmer::new(executor.clone());
        let saved_bytes = tools.code_mode.max_saved_bytes;
        Ok(Self {
            sandboxes,
            sources: Arc::new(SourceTable::new(inventory.clone(), trimmer.clone())),
            capacity: Capacity::new(&config),
            parking: Arc::default(),
            results: Shelves::new(saved_bytes, executor.clone(), trimmer.clone()),
            journals: Shelves::new(saved_bytes / 2, executor.clone(), trimmer.clone()),
            store,
            embedding: embedder.map(|it| Arc::new(Embedding::new(it, executor.clone()))),
            script_files: config.scripts().into(),
            script_bytes: Resource::halved(scripts::MAX_HOST_BYTES),
            shapes_folder: shapes_folder.map(ShapesFolder::new),
            lineages: Lineages::default(),
            transcripts: Mutex::new(services.transcripts.clone()),
            inventory,
            trimmer,
            config,
            executor,
            services,
        })
    }

    /// A function that gives this agent's current toolset, or an empty one if its policy cannot be
    /// read.
    pub(crate) fn toolset_of(
        self: &Arc<Self>,
        agent: Option<&str>,
    ) -> impl Fn() -> Arc<Toolset> + use<> {
        let host = self.clone();
        let agent = agent.map(String::from);
        move || {
            let toolset = host.inventory.toolset(agent.as_deref());
            toolset.unwrap_or_else(|_| Arc::new(Toolset::none()))
        }
    }

    pub(crate) fn resources(&self) -> Vec<(&'static str, Resource)> {
        let kept = [
            ("saved_bytes", self.results.bytes()),
            ("journal_bytes", self.journals.bytes()),
            ("script_bytes", self.script_bytes.clone()),
        ];
        self.capacity.resources().into_iter().chain(kept).collect()
    }
}

/// `None` if no agent's cells are durable.
fn shortest_durable_life(config: &Config) -> Option<Duration> {
    let agents = config.agent_ids().map(Some).chain([None]);
    let settings = agents.map(|agent| &config.tools(agent).code_mode);
    let lives = settings
        .filter(|it| it.durable)
        .map(|it| it.snapshot_ttl_seconds);
    lives.min().map(Duration::from_secs)
}
