//! Policy globs that match no tool.

use std::sync::Arc;

use codemode_catalog::{Entry, Policy, right_spelling};
use codemode_config::ToolSettings;

use super::offer::Offer;
use super::rules::Rules;

const MAX_SHOWN_IDS: usize = 8;

pub(crate) struct UnmatchedGlob {
    pub warning: String,
    /// It names a tool that is there, but not as policy does.
    pub is_misspelt: bool,
}

pub(super) fn globs(settings: &ToolSettings, offers: &[Arc<Offer>]) -> Vec<UnmatchedGlob> {
    let lists = [
        &settings.deny,
        &settings.direct_only,
        &settings.require_approval,
    ];
    if lists.into_iter().chain(&settings.allow).all(Vec::is_empty) && settings.rules.is_empty() {
        return Vec::new();
    }
    let Ok(rules) = Rules::new(settings) else {
        return Vec::new();
    };
    let tools = offers
        .iter()
        .flat_map(|offer| offer.tools.iter().chain(&offer.methods));
    let entries: Vec<_> = tools.map(|tool| Entry::clone(&tool.entry)).collect();
    let unmatched =
        |place: &str, glob| UnmatchedGlob::new(place, glob, &right_spelling(glob, &entries));
    let mut found = Vec::new();
    for (list, glob) in rules.policy.unmatched(&entries) {
        found.push(unmatched(&format!("tools.{list}"), glob));
    }
    for rule in &settings.rules {
        for glob in rule.tools.iter().chain(rule.after.iter().flatten()) {
            let alone = Policy::default().deny([glob]).unwrap_or_default();
            if entries.iter().all(|entry| alone.allows(entry)) {
                found.push(unmatched(&rule.place, glob));
            }
        }
    }
    found
}

impl UnmatchedGlob {
    fn new(place: &str, glob: &str, meant: &[String]) -> Self {
        let shown: Vec<_> = meant
            .iter()
            .take(MAX_SHOWN_IDS)
            .map(|id| format!("{id:?}"))
            .collect();
        let advice = match meant.len() {
            0 => "`codemode tools list` shows the ids".into(),
            1..=MAX_SHOWN_IDS => format!("write {}", shown.join(", ")),
            _ => format!("write ids such as {}", shown.join(", ")),
        };
        Self {
            warning: format!("{place}: {glob:?} matches no tool; {advice}"),
            is_misspelt: !meant.is_empty(),
        }
    }
}
