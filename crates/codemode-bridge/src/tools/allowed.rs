//! What an agent's rules leave of one offer.

use std::sync::Arc;

use codemode_catalog::{Entry, Section};
use codemode_config::Surface;

use super::callable::{Callable, OfferedTool};
use super::offer::Offer;
use super::rules::{Role, Rules};
use super::shown::REPLACED_NAMES;

fn admit(rules: &Rules, offer: &Offer, tools: &[Arc<OfferedTool>], role: Role) -> Vec<Callable> {
    let callable = |tool: &Arc<OfferedTool>| {
        let guards = rules.guards(&tool.entry, role)?;
        Some(Callable::new(tool.clone(), role, guards).limited_by(offer.concurrency.clone()))
    };
    tools.iter().filter_map(callable).collect()
}

/// What the rules leave of one offer. Toolsets share it for as long as the offer stands.
pub(super) struct Allowed {
    pub offer: Arc<Offer>,
    /// `None` if the catalog is not to name this origin.
    pub section: Option<Arc<Section>>,
    /// The section's tools, by name.
    pub catalogued: Vec<Callable>,
    /// The tools that the model calls itself.
    pub direct: Vec<Callable>,
    pub methods: Vec<Callable>,
    pub problem: Option<String>,
}

impl Allowed {
    pub(super) fn new(rules: &Rules, offer: &Arc<Offer>, earlier: Option<&Self>) -> Self {
        let mut catalogued = admit(rules, offer, &offer.tools, Role::Tool);
        let direct = if rules.surface == Some(Surface::Direct) {
            catalogued.clone()
        } else {
            catalogued.retain(|tool| {
                tool.entry().origin().is_source() || !REPLACED_NAMES.contains(&tool.entry().name())
            });
            catalogued
                .extract_if(.., |tool| rules.policy.is_direct_only(tool.entry()))
                .collect()
        };

        // A source whose every tool would be denied is absent, so its state is no business of the
        // run's.
        let is_wanted = rules.policy.may_allow(offer.origin.clone());
        let problem = offer.problem.clone().filter(|_| is_wanted);
        let is_up = offer.origin.is_source() && offer.problem.is_none();
        // A trusted source counts as a plugin, and still has its methods.
        let methods = if is_up || is_wanted {
            admit(rules, offer, &offer.methods, Role::Method)
        } else {
            Vec::new()
        };
        let is_there_without_tools =
            is_up && (!methods.is_empty() || (offer.tools.is_empty() && is_wanted));
        let section = (!catalogued.is_empty() || is_there_without_tools).then(|| {
            let entries = catalogued.iter().map(|callable| callable.entry().clone());
            let earlier = earlier.and_then(|earlier| earlier.section.as_deref());
            Arc::new(Section::new(offer.origin.clone(), entries, earlier))
        });
        Self {
            offer: offer.clone(),
            section,
            catalogued,
            direct,
            methods,
            problem,
        }
    }

    /// Whether a run learns anything of this offer.
    pub(super) fn is_visible(&self) -> bool {
        self.section.is_some()
            || !self.direct.is_empty()
            || !self.methods.is_empty()
            || self.problem.is_some()
    }

    pub(super) fn method(&self, name: &str) -> Option<&Callable> {
        self.methods
            .iter()
            .find(|method| method.entry().name() == name)
    }

    /// The tool behind this very entry.
    pub(super) fn callable(&self, entry: &Entry) -> Option<&Callable> {
        let place = self
            .catalogued
            .binary_search_by(|known| known.entry().name().cmp(entry.name()))
            .ok()?;
        let found = &self.catalogued[place];
        std::ptr::eq(&**found.entry(), entry).then_some(found)
    }
}
