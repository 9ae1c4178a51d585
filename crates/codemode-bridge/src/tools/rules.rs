//! What an agent's settings say about tools.

use std::sync::{Arc, OnceLock};

use codemode_catalog::{Entry, Policy, ToolDefinition};
use codemode_config::{Surface, ToolSettings};

use super::rule::Rule;
use crate::error::Error;

/// The default allows no tool.
#[derive(Default)]
pub(crate) struct Rules {
    /// `None` if they allow no tool at all.
    pub surface: Option<Surface>,
    pub policy: Policy,
    pub list: Vec<Arc<Rule>>,
    /// Those that a reload has put in their place.
    successor: OnceLock<Arc<Rules>>,
}

/// What stands before each call to one tool.
#[derive(Clone, Default)]
pub(crate) struct Guards {
    pub needs_approval: bool,
    /// Those that are for this tool, if there are any.
    pub rules: Option<Arc<[Arc<Rule>]>>,
}

/// What a tool is to the rules.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Tool,
    /// Of a source. All of these only read.
    Method,
    /// The host's own machinery, which is outside policy.
    Control,
}

impl Guards {
    pub(crate) fn are_none(&self) -> bool {
        !self.needs_approval && self.rules.is_none()
    }
}

impl Rules {
    pub(super) fn new(settings: &ToolSettings) -> Result<Self, Error> {
        let list = settings
            .rules
            .iter()
            .map(|rule| Rule::new(rule).map(Arc::new));
        let list = list.collect::<Result<_, _>>()?;
        let policy = settings
            .allow
            .iter()
            .try_fold(Policy::default(), Policy::allow)?
            .deny(&settings.deny)?
            .direct_only(&settings.direct_only)?
            .require_approval(&settings.require_approval)?;
        let has_tools = !settings.allow.iter().any(Vec::is_empty);
        Ok(Self {
            surface: has_tools.then_some(settings.surface),
            policy,
            list,
            successor: OnceLock::new(),
        })
    }

    /// `None` if the tool is denied.
    pub(crate) fn guards(&self, entry: &Entry, role: Role) -> Option<Guards> {
        if role == Role::Control {
            return Some(Guards::default());
        }
        self.surface?;
        let principal = (role == Role::Method).then(|| principal(entry));
        let names = || [entry].into_iter().chain(&principal);
        if !names().all(|name| self.policy.allows(name)) {
            return None;
        }
        let is_read = role == Role::Method || entry.definition().replay_safe;
        let is_for_it =
            |rule: &&Arc<Rule>| !rule.spares(is_read) && names().any(|name| rule.names(name));
        let rules: Vec<_> = self.list.iter().filter(is_for_it).cloned().collect();
        Some(Guards {
            needs_approval: names().any(|name| self.policy.needs_approval(name)),
            rules: (!rules.is_empty()).then(|| rules.into()),
        })
    }

    pub(super) fn supersede(&self, successor: Arc<Self>) {
        self.successor.get_or_init(|| successor);
    }

    /// `None` while these are in force.
    pub(crate) fn newest(&self) -> Option<&Self> {
        let successors = std::iter::successors(self.successor.get(), |rules| rules.successor.get());
        successors.last().map(Arc::as_ref)
    }

    pub(crate) fn has_after(&self) -> bool {
        self.list.iter().any(|rule| rule.has_after())
    }
}

/// A method that shows part of what another does is guarded as that one is too, so that a rule
/// which names the one cannot be got round by the other.
fn principal(method: &Entry) -> Entry {
    let name = match method.name() {
        "resources/templates/list" => "resources/list",
        "resources/subscribe" | "resources/complete" => "resources/read",
        "prompts/complete" => "prompts/get",
        own => own,
    };
    Entry::new(method.origin().clone(), ToolDefinition::new(name, ""))
}
