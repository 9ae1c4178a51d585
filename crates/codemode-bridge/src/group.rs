//! Runs that have their cells and saved results in common.

use std::sync::Arc;

use codemode_namespaces::{Cancellation, RunContext};

use crate::id::fresh_id;

/// Runs that can continue and resume each other's cells, and load each other's saved results, given
/// the id. Those outlive their run, until they expire or the group is dropped.
///
/// What a run had called goes with them, so the rules with `after` still hold.
///
/// ```
/// # use codemode_bridge as codemode;
/// use codemode::{CodeMode, RunGroup, RunOptions};
///
/// let codemode = CodeMode::builder().config("{ tools: { codeMode: true } }".parse()?).build()?;
/// let group = RunGroup::new();
/// let run = || codemode.run(RunOptions::new().group(&group));
/// let waiting = run()?.exec_blocking("await yield_control(); return 7");
/// let done = run()?.wait_blocking(waiting.run_id().expect("it is suspended"));
/// assert_eq!(done.value().map(|value| value.as_str()), Some("7"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct RunGroup(pub(crate) Home);

/// What a run's cells and saved results belong to: its group, or else the run itself.
#[derive(Debug, Clone)]
pub(crate) struct Home {
    pub id: Arc<str>,
    pub ended: Cancellation,
}

impl Home {
    pub(crate) fn of_run(run: &RunContext) -> Self {
        Self {
            id: run.run_id.as_str().into(),
            ended: run.cancellation.clone(),
        }
    }
}

impl RunGroup {
    /// A group with no run yet.
    pub fn new() -> Self {
        Self(Home {
            id: fresh_id("group").into(),
            ended: Cancellation::default(),
        })
    }

    /// Ends its cells and frees its saved results now, as dropping it would.
    pub fn end(&self) {
        self.0.ended.cancel();
    }
}

impl Default for RunGroup {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for RunGroup {
    fn drop(&mut self) {
        self.end();
    }
}
