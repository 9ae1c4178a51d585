//! What the cells of one run have around them.

use std::sync::Arc;
use std::time::Duration;

use codemode_config::CodeModeSettings;
use codemode_vm::{Failure, Sandbox};

use super::parking::Parking;
use crate::call::CallPath;
use crate::durable::Durable;
use crate::group::Home;
use crate::guest::Answerer;
use crate::history::History;
use crate::journal::Journal;
use crate::lineage::Presence;
use crate::memory::Trimmer;
use crate::result::{CellResult, Outcome};
use crate::saved::Results;
use crate::shape::Shapes;
use crate::shelf::Shelf;
use crate::sources::SourceTable;
use crate::tools::{View, Viewer};
use crate::usage::Usage;

pub(crate) struct Environment {
    pub home: Home,
    pub _presence: Presence,
    pub settings: CodeModeSettings,
    pub viewer: Arc<Viewer>,
    pub sandbox: Arc<Sandbox>,
    pub parking: Arc<Parking>,
    pub trimmer: Trimmer,
    pub path: Arc<CallPath>,
    pub answerer: Arc<Answerer>,
    pub results: Results,
    pub journals: Arc<Shelf<Journal>>,
    /// `None` unless cells are durable.
    pub durable: Option<Durable>,
    pub sources: Arc<SourceTable>,
    /// `None` if none are learned.
    pub shapes: Option<Arc<Shapes>>,
    pub usage: Arc<Usage>,
}

impl Environment {
    /// The result for a cell that never ran.
    pub(super) fn refusal(&self, view: &View, failure: Failure) -> CellResult {
        let outcome = Outcome::Failed {
            error: failure.message,
            code: failure.code,
            calls: Vec::new(),
            saved: None,
            resume: None,
        };
        self.result(view, outcome)
    }

    pub(super) fn history(&self) -> &History {
        &self.path.judge.history
    }

    /// What a durable cell is to store beside its own calls. Without a rule that needs it, its
    /// journal stays one that older replicas can read.
    pub(super) fn history_to_store(&self, view: &View) -> Option<History> {
        view.toolset
            .rules
            .has_after()
            .then(|| self.history().clone())
    }

    pub(super) fn max_wait(&self) -> Duration {
        Duration::from_millis(self.settings.max_wait_ms)
    }

    /// A result that says nothing but this.
    pub(super) fn result(&self, view: &View, outcome: Outcome) -> CellResult {
        CellResult {
            outcome,
            output: Vec::new(),
            replay_safe: false,
            reused: None,
            hint: None,
            telemetry: self.usage.telemetry(&view.toolset),
        }
    }
}
