//! The order of the tools that a search has found.

use std::cmp::Ordering;

use crate::Entry;
use crate::meaning::Meaning;

/// The tool in place `n` by words, from 1, gains `WORDS_WEIGHT / (n + RANK_OFFSET)` on top of its
/// similarity.
const WORDS_WEIGHT: f32 = 0.6;
const RANK_OFFSET: f32 = 2.0;
/// A tool that shares no word with the query must be this similar, so that nonsense finds nothing.
const MIN_SIMILARITY: f32 = 0.15;

pub(super) struct Hit<'a> {
    /// A query that is a tool's id or whole name means that tool.
    pub is_named: bool,
    pub score: f32,
    /// In the catalog. Of hits with one score, the earlier leads.
    pub place: usize,
    pub entry: &'a Entry,
}

pub(super) fn first_by_rank(mut hits: Vec<Hit<'_>>, limit: usize) -> Vec<&Entry> {
    if hits.len() > limit {
        hits.select_nth_unstable_by(limit, best_first);
        hits.truncate(limit);
    }
    hits.sort_by(best_first);
    hits.into_iter().map(|hit| hit.entry).collect()
}

/// Turns each score by words into the tool's similarity plus what its place by words is worth, and
/// drops the tools that have neither to show.
pub(super) fn blend(hits: &mut Vec<Hit<'_>>, query: &Meaning) {
    hits.sort_by(best_first);
    let mut place = 0.0;
    hits.retain_mut(|hit| {
        place += 1.0;
        if hit.is_named {
            return true;
        }
        let shares_a_word = hit.score > 0.0;
        hit.score = (hit.entry.meaning.get()).map_or(0.0, |tool| tool.similarity(query));
        if shares_a_word {
            hit.score += WORDS_WEIGHT / (place + RANK_OFFSET);
        }
        shares_a_word || hit.score >= MIN_SIMILARITY
    });
}

fn best_first(a: &Hit<'_>, b: &Hit<'_>) -> Ordering {
    (b.is_named.cmp(&a.is_named))
        .then(b.score.total_cmp(&a.score))
        .then(a.place.cmp(&b.place))
}
