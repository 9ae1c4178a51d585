//! What a run hands down to those that its cells start.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::history::History;
use crate::options::RunOptions;
use crate::owner::Owner;
use crate::transcript::Transcript;

/// By the id of each run that is alive, or that has a cell which is.
#[derive(Clone, Default)]
pub(crate) struct Lineages(Arc<Mutex<HashMap<String, Lineage>>>);

#[derive(Clone)]
pub(crate) struct Lineage {
    pub owner: Owner,
    pub transcripts: Vec<Arc<dyn Transcript>>,
    pub history: History,
}

/// Keeps a run's entry.
pub(crate) struct Presence {
    all: Lineages,
    run_id: String,
}

impl Lineages {
    /// What a run's options leave open comes from its parent, and else is its own.
    pub(crate) fn enter(&self, run_id: &str, options: &RunOptions) -> (Lineage, Presence) {
        let parent = options.context.parent.as_ref();
        let parent = parent.and_then(|parent| self.0.lock().get(&parent.run_id).cloned());
        let history = options.history.clone().unwrap_or_default();
        let mut owner = options.owner.clone();
        let mut transcripts = options.services.transcripts.clone();
        if let Some(parent) = parent {
            history.descend_from(&parent.history);
            owner = owner.or(Some(parent.owner));
            transcripts.extend(parent.transcripts);
        }
        let lineage = Lineage {
            owner: owner.unwrap_or_else(Owner::sole),
            transcripts,
            history,
        };
        self.0.lock().insert(run_id.into(), lineage.clone());
        let presence = Presence {
            all: self.clone(),
            run_id: run_id.into(),
        };
        (lineage, presence)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        // Its transcripts are the embedder's code, and are dropped outside the lock.
        let _lineage = self.all.0.lock().remove(&self.run_id);
    }
}
