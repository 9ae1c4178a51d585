//! What the cells of one run have around them.

use std::sync::Arc;

use codemode_config::CodeModeSettings;
use codemode_vm::{Failure, Sandbox};

use super::parking::Parking;
use crate::call::CallPath;
use crate::guest::Answerer;
use crate::memory::Trimmer;
use crate::result::{CellResult, Outcome};
use crate::saved::Results;
use crate::shape::Shapes;
use crate::tools::{View, Viewer};
use crate::usage::Usage;

pub(crate) struct Environment {
    pub settings: CodeModeSettings,
    pub viewer: Arc<Viewer>,
    pub sandbox: Arc<Sandbox>,
    pub parking: Arc<Parking>,
    pub trimmer: Trimmer,
    pub path: Arc<CallPath>,
    pub answerer: Arc<Answerer>,
    pub results: Results,
    /// `None` if none are learned.
    pub shapes: Option<Arc<Shapes>>,
    pub usage: Arc<Usage>,
}

impl Environment {
    /// The result for a cell that never ran.
    pub(super) fn refusal(&self, view: &View, failure: Failure) -> CellResult {
        CellResult {
            outcome: Outcome::Failed {
                error: failure.message,
                code: failure.code,
                calls: Vec::new(),
                saved: None,
            },
            output: Vec::new(),
            replay_safe: false,
            hint: None,
            telemetry: self.usage.telemetry(&view.toolset),
        }
    }
}
