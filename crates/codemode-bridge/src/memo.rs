//! What a run's cells have saved, apart from the run.

use std::collections::BTreeMap;
use std::time::Duration;

use codemode_namespaces::Json;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// For how long a run with a memo keeps a result that nobody uses.
pub(crate) const KEEP_FOR: Duration = Duration::from_secs(365 * 86_400);

/// A run's saved results and scripts, for a later run of the same conversation. Give that the same
/// [`History`](crate::History) too, since they may hold what was read.
///
/// ```
/// # use codemode_bridge as codemode;
/// use codemode::{CodeMode, RunOptions};
///
/// let codemode = CodeMode::builder().config("{ tools: { codeMode: true } }".parse()?).build()?;
/// let first = codemode.run(RunOptions::new())?;
/// first.exec_blocking("await scripts.save('twice', (n) => 2 * n)");
/// let second = codemode.run(RunOptions::new().memo(first.memo()))?;
/// assert_eq!(second.exec_blocking("return scripts.twice(4)").value().unwrap().as_str(), "8");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Memo {
    /// By id, the least recently used first.
    pub(crate) results: IndexMap<String, Json>,
    /// Their sources by name.
    pub(crate) scripts: BTreeMap<String, String>,
}
