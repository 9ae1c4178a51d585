//! Whoever is asked about a call, and the answers that last.

use std::collections::HashSet;
use std::sync::Arc;

use codemode_namespaces::{BoxFuture, ToolCall};
use parking_lot::Mutex;

/// A person's answer about a call.
///
/// A wider yes covers that tool for the reasons that were asked about, with any input, and also its
/// calls that are already waiting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approval {
    /// It must not run.
    No,
    /// This call may run.
    Once,
    /// So may the others of its cell.
    Cell,
    /// So may all that share its [`History`](crate::History).
    Session,
}

#[derive(Clone)]
pub(crate) struct Approver {
    pub ask: Arc<dyn Fn(ToolCall) -> BoxFuture<'static, Approval> + Send + Sync>,
    /// Its answer may spare the next question, so that waits for it.
    pub may_widen: bool,
}

pub(crate) fn boxed<F>(approve: impl Fn(ToolCall) -> F + Send + Sync + 'static) -> Approver
where
    F: Future<Output = bool> + Send + 'static,
{
    let ask = move |call| {
        let answer = approve(call);
        async {
            if answer.await {
                Approval::Once
            } else {
                Approval::No
            }
        }
    };
    Approver {
        may_widen: false,
        ..scoped(ask)
    }
}

pub(crate) fn scoped<F>(ask: impl Fn(ToolCall) -> F + Send + Sync + 'static) -> Approver
where
    F: Future<Output = Approval> + Send + 'static,
{
    Approver {
        ask: Arc::new(move |call| Box::pin(ask(call))),
        may_widen: true,
    }
}

/// Why a call needs a yes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Reason {
    /// `requireApproval` lists its tool, or that asks for a yes itself.
    Listed,
    Rule {
        /// Of what the rule says, so that a reload can move it.
        fingerprint: u64,
        /// The latest tool that has set it off. Each new one is a new reason.
        read: Option<Arc<str>>,
    },
}

/// Each tool and reason that has had a wider yes.
#[derive(Default)]
pub(crate) struct Grants {
    given: Mutex<HashSet<(String, Reason)>>,
    pub added: event_listener::Event,
}

impl Grants {
    pub(crate) fn add(&self, tool_id: &str, reasons: &[Reason]) {
        let given = reasons
            .iter()
            .map(|reason| (tool_id.into(), reason.clone()));
        self.given.lock().extend(given);
        self.added.notify(usize::MAX);
    }

    pub(crate) fn covers(&self, tool_id: &str, reason: &Reason) -> bool {
        self.given
            .lock()
            .contains(&(tool_id.into(), reason.clone()))
    }
}
