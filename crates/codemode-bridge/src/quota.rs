//! The resources that cells use, and one run's claim on them.

use std::collections::HashMap;

use codemode_config::{CodeModeSettings, Config};
use codemode_vm::Executor;

use crate::owner::{Charge, OverLimit, Owner, Resource};

/// Work on more bytes than this leaves the executor's thread.
const LARGE_BYTES: usize = 256 << 10;
const MIN_COMPUTING_THREADS: usize = 4;
/// Beside this many cells of one owner, the host's work for them gives way to other owners'.
const CROWD: usize = 4;

/// What a host has.
pub(crate) struct Capacity {
    cells: Cells,
    /// An agent's own limits hold beside the host's.
    cells_by_agent: HashMap<String, Cells>,
    /// Threads that work on what guests sent or asked.
    computing: Resource,
}

#[derive(Clone)]
struct Cells {
    running: Resource,
    suspended: Resource,
}

impl Capacity {
    pub(crate) fn new(config: &Config) -> Self {
        let of_agent = |id: &str| {
            let whole = |limit| Resource::new(limit, limit);
            (
                id.to_owned(),
                Cells::new(&config.tools(Some(id)).code_mode, whole),
            )
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            cells: Cells::new(&config.tools(None).code_mode, Resource::halved),
            cells_by_agent: config.agent_ids().map(of_agent).collect(),
            computing: Resource::halved(cores.max(MIN_COMPUTING_THREADS)),
        }
    }

    pub(crate) fn resources(&self) -> [(&'static str, Resource); 3] {
        [
            ("running_cells", self.cells.running.clone()),
            ("suspended_cells", self.cells.suspended.clone()),
            ("computing_threads", self.computing.clone()),
        ]
    }

    pub(crate) fn quota(
        &self,
        owner: Owner,
        agent: Option<&str>,
        backlog: Option<Resource>,
    ) -> Quota {
        let of_agent = agent.and_then(|id| self.cells_by_agent.get(id));
        let cells = of_agent.into_iter().chain([&self.cells]).cloned().collect();
        Quota {
            owner,
            cells,
            computing: self.computing.clone(),
            backlog,
        }
    }
}

impl Cells {
    fn new(settings: &CodeModeSettings, resource: impl Fn(usize) -> Resource) -> Self {
        Self {
            running: resource(settings.max_running_cells),
            suspended: resource(settings.max_suspended_runs),
        }
    }
}

/// What one run may take of that.
pub(crate) struct Quota {
    pub owner: Owner,
    /// The agent's limits, if it has any, and then the host's.
    cells: Vec<Cells>,
    computing: Resource,
    backlog: Option<Resource>,
}

impl Quota {
    /// Waits until a cell may run.
    pub(crate) async fn running_slot(&self) -> Vec<Charge> {
        loop {
            if let Some(backlog) = &self.backlog {
                drop(self.owner.charge(backlog, 0).await);
            }
            let mut slot = Vec::new();
            for cells in &self.cells {
                slot.push(self.owner.charge(&cells.running, 1).await);
            }
            // The backlog may have grown while this cell stood in line.
            if self
                .backlog
                .as_ref()
                .is_none_or(|backlog| self.owner.try_charge(backlog, 0).is_ok())
            {
                return slot;
            }
        }
    }

    /// The system shares the processors out by process. With this, an owner's cells together weigh
    /// about as much as one.
    pub(crate) fn processor_divisor(&self) -> usize {
        let running = self
            .cells
            .last()
            .and_then(|host| self.owner.share_of(&host.running));
        running.unwrap_or(0).saturating_sub(1).max(1)
    }

    pub(crate) fn parked_place(&self) -> Result<Vec<Charge>, OverLimit> {
        self.cells
            .iter()
            .map(|cells| self.owner.try_charge(&cells.suspended, 1))
            .collect()
    }

    /// Does work that may take long on a thread of its own, so that it holds up no other cell.
    pub(crate) async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let thread = self.owner.charge(&self.computing, 1).await;
        self.unblock(move || {
            let _until_done = thread;
            work()
        })
        .await
    }

    /// The same for work that has a limit of its own on how much of it there can be at once.
    pub(crate) async fn unblock<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        if self.processor_divisor() < CROWD {
            Executor::unblock(work).await
        } else {
            Executor::in_background(work).await
        }
    }

    /// [`compute`](Self::compute), for work that is quick unless it is on many bytes.
    pub(crate) async fn compute_on<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        if bytes > LARGE_BYTES {
            self.compute(work).await
        } else {
            work()
        }
    }
}
