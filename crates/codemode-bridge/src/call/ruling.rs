//! What policy says of one call, as things stand now.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use codemode_advice::calls as advice;
use codemode_namespaces::{Json, ToolCall, ToolError};
use parking_lot::Mutex;
use serde_json::Value;

use crate::approver::Reason;
use crate::history::History;
use crate::quota::Quota;
use crate::tools::{Callable, Guards, Rule, Subject, Toolset};

/// Applies the rules for one run.
pub(crate) struct Judge {
    pub history: History,
    quota: Arc<Quota>,
    /// How far each rule has read the history, by its fingerprint.
    scans: Mutex<BTreeMap<u64, Scan>>,
}

#[derive(Default)]
struct Scan {
    count: usize,
    /// The last of those tools that set the rule off.
    read: Option<Arc<str>>,
}

impl Scan {
    fn catch_up(&mut self, rule: &Rule, history: &History) {
        let newer = history.tools(self.count);
        self.count += newer.len();
        if let Some(read) = newer.into_iter().rfind(|tool| rule.is_set_off_by(tool)) {
            self.read = Some(read.into());
        }
    }
}

/// A rule that applies, with the tool that has set it off.
type Applying = (Arc<Rule>, Option<Arc<str>>);

/// One reason for which a call needs a yes.
pub(super) struct Need {
    pub reason: Reason,
    pub words: Option<String>,
}

impl Judge {
    pub(crate) fn new(history: History, quota: Arc<Quota>) -> Self {
        Self {
            history,
            quota,
            scans: Mutex::default(),
        }
    }

    /// Fails if the call is denied.
    pub(super) async fn needs(
        &self,
        toolset: &Toolset,
        callable: &Callable,
        call: &ToolCall,
    ) -> Result<Vec<Need>, ToolError> {
        let denied = |reason| ToolError::new(advice::denied(&call.tool_id, reason));
        let guards = current_guards(toolset, callable);
        let guards = guards.ok_or_else(|| denied(advice::POLICY_CHANGED.into()))?;
        let mut needs = Vec::new();
        if guards.needs_approval {
            needs.push(Need {
                reason: Reason::Listed,
                words: None,
            });
        }
        let set_off = self.set_off(guards.rules.as_deref().unwrap_or_default());
        for (rule, read) in self.without_exempt(set_off, &call.input).await {
            let words = rule.words(read.as_deref());
            if rule.denies {
                return Err(denied(words));
            }
            let fingerprint = rule.fingerprint;
            needs.push(Need {
                reason: Reason::Rule { fingerprint, read },
                words: Some(words),
            });
        }
        Ok(needs)
    }

    fn set_off(&self, rules: &[Arc<Rule>]) -> Vec<Applying> {
        let mut scans = self.scans.lock();
        let called = self.history.count();
        let mut applying = Vec::with_capacity(rules.len());
        for rule in rules {
            if !rule.has_after() {
                applying.push((rule.clone(), None));
                continue;
            }
            let scan = scans.entry(rule.fingerprint).or_default();
            if scan.count < called {
                scan.catch_up(rule, &self.history);
            }
            if scan.read.is_some() {
                applying.push((rule.clone(), scan.read.clone()));
            }
        }
        applying
    }

    async fn without_exempt(&self, mut rules: Vec<Applying>, input: &Json) -> Vec<Applying> {
        if !rules.iter().any(|(rule, _)| rule.reads_input()) {
            return rules;
        }
        let is_slow = rules.iter().any(|(rule, _)| rule.is_slow());
        let bytes = if is_slow {
            usize::MAX
        } else {
            input.as_str().len()
        };
        let input = input.clone();
        let check = move || {
            // An input that cannot be read is exempt from nothing.
            if let Ok(input) = input.parse::<Value>() {
                let input = Subject::new(&input);
                rules.retain(|(rule, _)| !rule.exempts(&input));
            }
            rules
        };
        self.quota.compute_on(bytes, check).await
    }
}

/// A cell keeps its tools through a reload, but not the policy for them. `None` if that denies this
/// one.
pub(super) fn current_guards<'a>(
    toolset: &Toolset,
    callable: &'a Callable,
) -> Option<Cow<'a, Guards>> {
    match toolset.rules.newest() {
        Some(rules) => rules
            .guards(callable.entry(), callable.role)
            .map(Cow::Owned),
        None => Some(Cow::Borrowed(&callable.guards)),
    }
}
