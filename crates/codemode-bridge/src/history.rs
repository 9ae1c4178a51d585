//! What a conversation has called, and what it has been given a lasting yes for.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexSet;
use parking_lot::{Mutex, RwLock};

use crate::approver::Grants;

const MAX_TOOLS: usize = 10_000;
/// Stands for all tools past the limit, and so matches every glob.
pub(crate) const TOO_MANY: &str = "one of over 10,000 tools";

/// The tools that a conversation has called, for the rules with `after`, and its approvals for the
/// session. Clones are the same history.
///
/// A run has one of its own. If a conversation spans several runs, give each the same with
/// [`RunOptions::history`](crate::RunOptions::history), and store its tools with the messages.
///
/// ```
/// # use codemode_bridge as codemode;
/// use codemode::History;
///
/// let history = History::new();
/// history.add("mcp:web:fetch");
/// history.add("mcp:web:fetch");
/// assert_eq!(history.tools(0), ["mcp:web:fetch"]);
/// ```
#[derive(Clone, Default)]
pub struct History(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// It only grows.
    called: RwLock<IndexSet<String>>,
    /// That of the run whose cell has started this one, and will read its answer.
    parent: Mutex<Option<History>>,
    grants: Grants,
}

/// A history as it stood at one moment. It goes with whatever is kept from that moment.
#[derive(Clone)]
pub(crate) struct Mark {
    history: History,
    count: usize,
}

impl History {
    /// One in which nothing has been called.
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts the tool with this id as called.
    pub fn add(&self, tool_id: &str) {
        let mut called = self.0.called.write();
        if called.contains(tool_id) {
            return;
        }
        let is_full = called.len() >= MAX_TOOLS;
        let is_new = called.insert(if is_full { TOO_MANY } else { tool_id }.into());
        drop(called);
        let parent = self.0.parent.lock().clone();
        if let Some(parent) = parent.filter(|_| is_new) {
            parent.add(tool_id);
        }
    }

    /// The ids in the order of their first calls, without the first `skipped`.
    pub fn tools(&self, skipped: usize) -> Vec<String> {
        self.0.called.read().iter().skip(skipped).cloned().collect()
    }

    /// How many different tools have been called.
    pub(crate) fn count(&self) -> usize {
        self.0.called.read().len()
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark {
            history: self.clone(),
            count: self.count(),
        }
    }

    pub(crate) fn absorb(&self, mark: &Mark) {
        if !self.is(&mark.history) {
            for tool_id in &mark.history.tools(0)[..mark.count] {
                self.add(tool_id);
            }
        }
    }

    /// A child's prompt may hold what its parent has read, and its answer what it has read itself.
    pub(crate) fn descend_from(&self, parent: &Self) {
        if !self.is(parent) {
            self.absorb(&parent.mark());
            parent.absorb(&self.mark());
            *self.0.parent.lock() = Some(parent.clone());
        }
    }

    pub(crate) fn grants(&self) -> &Grants {
        &self.0.grants
    }

    fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for History {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.tools(0)).finish()
    }
}
