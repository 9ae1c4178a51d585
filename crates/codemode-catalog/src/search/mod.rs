//! Ranked search: BM25 over weighted fields, with word pairs, and by meaning if there is a model.

mod fields;
mod index;
mod ranking;
mod segment;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use fields::FIELDS;
pub(crate) use fields::gist;
use index::{ByField, Index, Term, terms};
use ranking::Hit;
pub(crate) use segment::{Segment, segments};
use words::Splitter;

use crate::Entry;
use crate::meaning::{Embedder, Meaning};

const MAX_QUERY_BYTES: usize = 4096;
/// BM25's usual constants: how soon repeats stop counting, and how much a long field is discounted.
const SATURATION: f32 = 1.2;
const LENGTH_DISCOUNT: f32 = 0.75;
/// What a pair of neighbours counts, and a word of which the query has only the beginning, beside a
/// whole word.
const PAIR_WEIGHT: f32 = 0.3;
const PREFIX_WEIGHT: f32 = 0.3;
const MAX_COMPLETIONS: usize = 8;

pub(crate) fn prepare<'a>(segments: impl Iterator<Item = &'a Segment>) {
    let mut splitter = Splitter::new();
    for segment in segments {
        segment.index(&mut splitter);
    }
}

/// The best tools among those `wanted`, best first. The `exact` one leads, and then those whose
/// whole name is the query. With an `embedder`, each tool must have its meaning.
pub(crate) fn best<'a>(
    segments: impl Iterator<Item = &'a Segment>,
    query: &str,
    exact: Option<&Entry>,
    embedder: Option<&dyn Embedder>,
    limit: usize,
    wanted: impl Fn(&Entry) -> bool,
) -> Vec<&'a Entry> {
    let query = &query[..query.floor_char_boundary(MAX_QUERY_BYTES)];
    let mut splitter = Splitter::new();
    let segments: Vec<_> = segments.collect();
    let indexes: Vec<_> = segments
        .iter()
        .map(|segment| segment.index(&mut splitter))
        .collect();
    let mut words = Vec::new();
    splitter.split(query, |word| words.push(word.to_owned()));
    let phrase: Vec<_> = words.iter().map(String::as_str).collect();

    let mut found = Vec::new();
    let scores = scores(&indexes, &phrase);
    for ((segment, index), scores) in segments.iter().zip(indexes).zip(scores) {
        let named: Vec<_> = index.named(&phrase).collect();
        for (tool, (entry, score)) in segment.entries.iter().zip(scores).enumerate() {
            let is_exact = exact.is_some_and(|exact| std::ptr::eq(exact, &**entry));
            if (is_exact || score > 0.0 || embedder.is_some()) && wanted(entry) {
                found.push(Hit {
                    is_named: is_exact || (score > 0.0 && named.binary_search(&tool).is_ok()),
                    score: if is_exact { f32::INFINITY } else { score },
                    place: found.len(),
                    entry,
                });
            }
        }
    }
    if !found.is_empty()
        && let Some(embedder) = embedder
    {
        match embedder.embed_query(query) {
            Ok(vector) => ranking::blend(&mut found, &Meaning::new(vector)),
            Err(_) => found.retain(|hit| hit.score > 0.0),
        }
    }
    ranking::first_by_rank(found, limit)
}

/// The score of each tool in each index.
fn scores(indexes: &[&Index], phrase: &[&str]) -> Vec<Vec<f32>> {
    let mut scores: Vec<_> = indexes
        .iter()
        .map(|index| vec![0.0; index.lengths.len()])
        .collect();
    let tools = scores.iter().map(Vec::len).sum::<usize>() as f32;
    let usual_lengths = usual_lengths(indexes);
    for (term, weight) in weighted_terms(indexes, phrase) {
        let postings: Vec<_> = indexes.iter().map(|index| index.postings(term)).collect();
        let holders = postings
            .iter()
            .map(|postings| postings.len())
            .sum::<usize>() as f32;
        let rarity = (1.0 + (tools - holders + 0.5) / (holders + 0.5)).ln();
        for ((index, postings), scores) in indexes.iter().zip(postings).zip(&mut scores) {
            for posting in postings {
                let tool = usize::from(posting.tool);
                let frequency = frequency(posting.counts, index.lengths[tool], usual_lengths);
                scores[tool] += weight * rarity * frequency / (SATURATION + frequency);
            }
        }
    }
    scores
}

/// The query's words and pairs, and the known words that its words are the beginning of.
fn weighted_terms<'a>(indexes: &[&'a Index], phrase: &[&'a str]) -> BTreeMap<Term<&'a str>, f32> {
    let mut weights = BTreeMap::new();
    for word in phrase {
        if word.len() < 3 || word.starts_with(char::is_numeric) {
            continue;
        }
        let longer: BTreeSet<_> = indexes
            .iter()
            .flat_map(|index| index.completions(word).take(MAX_COMPLETIONS))
            .collect();
        for word in longer.into_iter().take(MAX_COMPLETIONS) {
            weights.insert((word, None), PREFIX_WEIGHT);
        }
    }
    for (first, second) in terms(phrase) {
        let weight = if second.is_some() { PAIR_WEIGHT } else { 1.0 };
        weights.insert((first, second), weight);
    }
    weights
}

/// The mean length of each field, among the tools that have it.
fn usual_lengths(indexes: &[&Index]) -> ByField<f32> {
    std::array::from_fn(|field| {
        let words: f32 = indexes.iter().map(|index| index.totals[field].words).sum();
        let tools: f32 = indexes.iter().map(|index| index.totals[field].tools).sum();
        words / tools.max(1.0)
    })
}

/// How often a tool holds a term, with each field weighted and a long one discounted.
fn frequency(counts: ByField<u8>, lengths: ByField<f32>, usual_lengths: ByField<f32>) -> f32 {
    let in_field = |field: usize| {
        let discount =
            1.0 - LENGTH_DISCOUNT + LENGTH_DISCOUNT * lengths[field] / usual_lengths[field];
        f32::from(counts[field]) * FIELDS[field].weight() / discount
    };
    (0..FIELDS.len())
        .filter(|&field| counts[field] > 0)
        .map(in_field)
        .sum()
}
