//! What would become of a call, and which settings say so.

use std::sync::Arc;

use codemode_catalog::{Entry, Policy};
use codemode_config::Config;
use serde::Serialize;
use serde_json::Value;

use super::offer::Offer;
use super::rule::Rule;
use super::rules::{Role, Rules};
use super::timed::Subject;
use crate::history::History;

/// See [`CodeMode::explain`](crate::CodeMode::explain).
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The tool's id.
    pub id: String,
    /// What becomes of the call.
    pub effect: Effect,
    /// Each setting that names the tool, the strictest first.
    pub findings: Vec<Finding>,
}

/// What policy does to a call, from the mildest on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Effect {
    /// It runs.
    Run,
    /// It needs a yes.
    Ask,
    /// It does not run.
    Deny,
}

/// What one setting does to a call.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its path in the config, such as `tools.deny[1]`.
    pub setting: String,
    /// What it does by itself.
    pub effect: Effect,
    /// Why, in words for a person.
    pub reason: String,
}

/// A call that is asked about.
pub(crate) struct Case<'a> {
    pub agent: Option<&'a str>,
    /// An id, or a name that only one tool has.
    pub tool: &'a str,
    pub input: &'a Value,
    pub history: &'a History,
}

pub(super) fn explain(
    case: &Case,
    config: &Config,
    rules: &Rules,
    offers: &[Arc<Offer>],
) -> Option<Explanation> {
    let (entry, role) = find(case.tool, offers)?;
    let mut findings = of_lists(case, config.document(), entry);
    if entry.definition().needs_approval {
        let setting = format!("mcpServers.{}", entry.origin().name());
        findings.push(finding(
            setting,
            Effect::Ask,
            "the tool's own entry asks for a yes",
        ));
    }
    let effect = match rules.guards(entry, role) {
        None => Effect::Deny,
        Some(guards) => {
            let of_rules = guards.rules.iter().flat_map(|rules| rules.iter());
            let of_rules: Vec<_> = of_rules.map(|rule| of_rule(case, rule)).collect();
            let listed = if guards.needs_approval {
                Effect::Ask
            } else {
                Effect::Run
            };
            let effect = of_rules
                .iter()
                .map(|it| it.effect)
                .fold(listed, Effect::max);
            findings.extend(of_rules);
            effect
        }
    };
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.effect));
    Some(Explanation {
        id: entry.id().into(),
        effect,
        findings,
    })
}

fn find<'a>(wanted: &str, offers: &'a [Arc<Offer>]) -> Option<(&'a Entry, Role)> {
    let all = offers.iter().flat_map(|offer| {
        let tools = offer.tools.iter().map(|tool| (&*tool.entry, Role::Tool));
        tools.chain(
            offer
                .methods
                .iter()
                .map(|method| (&*method.entry, Role::Method)),
        )
    });
    let mut by_name = all.clone().filter(|(entry, _)| entry.name() == wanted);
    let only_one = by_name.next().filter(|_| by_name.next().is_none());
    all.clone()
        .find(|(entry, _)| entry.id() == wanted)
        .or(only_one)
}

fn finding(setting: String, effect: Effect, reason: impl Into<String>) -> Finding {
    Finding {
        setting,
        effect,
        reason: reason.into(),
    }
}

/// The settings have lost each glob's place, so these are read from the document.
fn of_lists(case: &Case, document: &Value, entry: &Entry) -> Vec<Finding> {
    let mut blocks = vec![("tools".to_owned(), &document["tools"])];
    for (index, agent) in document["agents"]["list"]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
    {
        if agent["id"].as_str() == case.agent {
            blocks.push((format!("agents.list[{index}].tools"), &agent["tools"]));
        }
    }
    let mut findings = Vec::new();
    for (path, block) in blocks {
        let globs = |key: &str| {
            block[key]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
        };
        let allowed = Policy::default().allow(globs("allow")).unwrap_or_default();
        if block["allow"].is_array() && !allowed.allows(entry) {
            findings.push(finding(
                format!("{path}.allow"),
                Effect::Deny,
                "no glob there matches it",
            ));
        }
        if block["shell"] == false && entry.id() == "openclaw:core:exec" {
            findings.push(finding(
                format!("{path}.shell"),
                Effect::Deny,
                "it is false",
            ));
        }
        for (key, effect) in [("deny", Effect::Deny), ("requireApproval", Effect::Ask)] {
            for (index, glob) in globs(key).enumerate() {
                if !Policy::default()
                    .deny([glob])
                    .unwrap_or_default()
                    .allows(entry)
                {
                    findings.push(finding(
                        format!("{path}.{key}[{index}]"),
                        effect,
                        format!("{glob:?} matches it"),
                    ));
                }
            }
        }
    }
    findings
}

fn of_rule(case: &Case, rule: &Rule) -> Finding {
    let (effect, verb) = if rule.denies {
        (Effect::Deny, "denies")
    } else {
        (Effect::Ask, "asks")
    };
    let read = case
        .history
        .tools(0)
        .into_iter()
        .rfind(|tool| rule.is_set_off_by(tool));
    let (effect, reason) = match read {
        _ if rule.exempts(&Subject::new(case.input)) => {
            (Effect::Run, "the input satisfies `unless`".into())
        }
        Some(read) => (effect, format!("{read} has been called")),
        None if rule.has_after() => (
            Effect::Run,
            format!("it {verb} once a tool of `after` has been called"),
        ),
        None if rule.reads_input() => (effect, "the input does not satisfy `unless`".into()),
        None => (effect, "it matches the tool".into()),
    };
    finding(rule.place.clone(), effect, reason)
}
