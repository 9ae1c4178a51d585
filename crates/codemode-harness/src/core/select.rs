//! Which harness gets a turn.

use std::sync::Arc;

use crate::{EMBEDDED, Harness, Route, Selection, Support, TurnError};

/// In place of a harness's id, this lets the harnesses' own claims decide.
const AUTO: &str = "auto";

/// A harness that the config, a model's name or the session asks for.
pub(super) struct NamedHarness {
    pub id: String,
    /// What asks for it. This becomes the selection's reason.
    pub reason: &'static str,
}

/// A harness, and its answer about the route.
struct Candidate<'a> {
    harness: &'a Arc<dyn Harness>,
    support: Support,
}

/// Takes the configured harness, else the one that is bound to the session, else the one with the
/// best claim. If a harness is named and cannot run the turn, no other takes its place.
pub(super) fn select<'a>(
    harnesses: impl Iterator<Item = &'a Arc<dyn Harness>>,
    routes: &[&Route],
    configured: Option<&NamedHarness>,
    bound: Option<&NamedHarness>,
) -> Result<(Arc<dyn Harness>, Selection), TurnError> {
    let named = configured.filter(|named| named.id != AUTO).or(bound);
    let mut candidates = Vec::new();
    for harness in harnesses {
        if named.is_none_or(|named| harness.id() == named.id) {
            let support = support_for_all(&**harness, routes);
            candidates.push(Candidate { harness, support });
        }
    }
    if let Some(named) = named
        && candidates.is_empty()
    {
        return Err(not_registered(named));
    }

    let model = format!("{}/{}", routes[0].provider, routes[0].model);
    let reason = named.map_or(AUTO, |named| named.reason);
    let Some(harness) = best_claim(&candidates) else {
        return Err(all_refused(&model, reason, &candidates));
    };
    let selection = Selection {
        model,
        harness: harness.id().into(),
        reason,
    };
    log(&selection, configured, &candidates);
    Ok((harness.clone(), selection))
}

/// A turn may move from one route to the next, so its harness must support each, and also what they
/// have in common. Routes that differ only in their credentials are one.
fn support_for_all(harness: &dyn Harness, routes: &[&Route]) -> Support {
    if routes.iter().all(|route| *route == routes[0]) {
        return harness.supports(routes[0]);
    }
    let common = routes
        .iter()
        .fold(routes[0].clone(), |common, route| common.and(route));
    let mut answers = routes.iter().map(|route| harness.supports(route));
    let refusal = answers.find(|support| matches!(support, Support::No(_)));
    refusal.unwrap_or_else(|| harness.supports(&common))
}

/// Any other harness beats the embedded one. Then the highest priority wins, and of equal ones the
/// first.
fn best_claim<'a>(candidates: &[Candidate<'a>]) -> Option<&'a Arc<dyn Harness>> {
    let mut best = None;
    for Candidate { harness, support } in candidates {
        let Support::Yes { priority } = support else {
            continue;
        };
        let rank = (harness.id() != EMBEDDED, *priority);
        if best.is_none_or(|(best_rank, _)| rank > best_rank) {
            best = Some((rank, *harness));
        }
    }
    best.map(|(_, harness)| harness)
}

fn not_registered(NamedHarness { id, reason }: &NamedHarness) -> TurnError {
    TurnError::Selection(format!(
        "the harness {id:?} ({reason}) is not registered; enable its plugin under \
         `plugins.entries.{id}`, change that setting, or reset the session"
    ))
}

fn all_refused(model: &str, reason: &str, candidates: &[Candidate<'_>]) -> TurnError {
    let mut refusals = Vec::new();
    for Candidate { harness, support } in candidates {
        if let Support::No(why) = support {
            refusals.push(format!("{}: {why}", harness.id()));
        }
    }
    let refusals = refusals.join("; ");
    TurnError::Selection(format!("no harness can run {model} ({reason}); {refusals}"))
}

fn log(selection: &Selection, configured: Option<&NamedHarness>, candidates: &[Candidate<'_>]) {
    let candidates: Vec<_> = candidates
        .iter()
        .map(|candidate| (candidate.harness.id(), &candidate.support))
        .collect();
    tracing::debug!(
        target: "agents::harness",
        id = selection.harness,
        reason = selection.reason,
        policy = configured.map_or(AUTO, |named| named.id.as_str()),
        ?candidates,
        "agent harness selected"
    );
}
