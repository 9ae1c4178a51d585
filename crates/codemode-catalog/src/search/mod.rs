//! Ranked search: BM25 over weighted fields, with word pairs.

mod fields;
mod words;

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;

use fields::{FIELDS, Field};
use words::Splitter;

use crate::Entry;

const MAX_QUERY_BYTES: usize = 4096;
/// BM25's usual constants: how soon repeats stop counting, and how much a long field is discounted.
const SATURATION: f32 = 1.2;
const LENGTH_DISCOUNT: f32 = 0.75;
/// What a pair of neighbours counts, and a word of which the query has only the beginning, beside a whole word.
const PAIR_WEIGHT: f32 = 0.3;
const PREFIX_WEIGHT: f32 = 0.3;

#[derive(Debug)]
pub(crate) struct Index {
    /// Sorted, so that a word's beginning finds it.
    words: BTreeMap<String, u32>,
    /// For a word or a pair of neighbours: the tools that hold it, each with what it adds to their score.
    postings: HashMap<Term, Vec<(u32, f32)>>,
    /// The words of each tool's name.
    names: Vec<Vec<u32>>,
}

type Term = (u32, Option<u32>);

impl Index {
    pub(crate) fn new<'a>(entries: impl Iterator<Item = &'a Entry>) -> Self {
        let (mut splitter, mut words) = (Splitter::new(), HashMap::<String, u32>::new());
        let mut number = |word: &str| {
            words.get(word).copied().unwrap_or_else(|| {
                words.insert(word.into(), words.len() as u32);
                words.len() as u32 - 1
            })
        };
        // Each field is a list of phrases, and pairs do not reach from one phrase into the next.
        let documents: Vec<[Vec<Vec<u32>>; FIELDS.len()]> = entries
            .map(|entry| {
                let mut document: [Vec<_>; FIELDS.len()] = Default::default();
                fields::visit(entry, |field, text| {
                    let mut phrase = Vec::new();
                    splitter.split(text, |word| phrase.push(number(word)));
                    document[field as usize].push(phrase);
                });
                document
            })
            .collect();

        let length = |phrases: &Vec<Vec<u32>>| phrases.iter().map(Vec::len).sum::<usize>() as f32;
        let usual = FIELDS.map(|field| {
            let lengths =
                documents.iter().map(|document| length(&document[field as usize])).filter(|&length| length > 0.0);
            lengths.clone().sum::<f32>() / lengths.count().max(1) as f32
        });
        let mut postings = HashMap::<Term, Vec<(u32, f32)>>::new();
        for (tool, document) in (0..).zip(&documents) {
            for (field, phrases) in document.iter().enumerate() {
                let weight =
                    FIELDS[field].weight() / (1.0 - LENGTH_DISCOUNT + LENGTH_DISCOUNT * length(phrases) / usual[field]);
                for term in phrases.iter().flat_map(|phrase| terms(phrase)) {
                    let tools = postings.entry(term).or_default();
                    match tools.last_mut() {
                        Some((last, frequency)) if *last == tool => *frequency += weight,
                        _ => tools.push((tool, weight)),
                    }
                }
            }
        }
        for ((_, second), tools) in &mut postings {
            let (all, holders) = (documents.len() as f32, tools.len() as f32);
            let rarity =
                (1.0 + (all - holders + 0.5) / (holders + 0.5)).ln() * if second.is_some() { PAIR_WEIGHT } else { 1.0 };
            tools.iter_mut().for_each(|(_, frequency)| *frequency = rarity * *frequency / (SATURATION + *frequency));
            tools.shrink_to_fit();
        }
        let names = documents.into_iter().map(|mut document| document[Field::Name as usize].swap_remove(0)).collect();
        Self { words: words.into_iter().collect(), postings, names }
    }

    /// The places of the best tools among those `wanted`. The tool at `exact` comes first.
    pub(crate) fn search(
        &self,
        query: &str,
        exact: Option<usize>,
        limit: usize,
        wanted: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let (mut phrase, mut asked) = (Vec::new(), Vec::new());
        Splitter::new().split(&query[..query.floor_char_boundary(MAX_QUERY_BYTES)], |word| {
            phrase.push(self.words.get(word).copied().unwrap_or(u32::MAX));
            if word.len() >= 3 && !word.starts_with(char::is_numeric) {
                let later = self.words.range::<str, _>((Bound::Excluded(word), Bound::Unbounded));
                let longer = later.take_while(|(known, _)| known.starts_with(word)).take(8);
                asked.extend(longer.map(|(_, &number)| ((number, None), PREFIX_WEIGHT)));
            }
        });
        asked.extend(terms(&phrase).map(|term| (term, 1.0)));
        asked.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        asked.dedup_by_key(|(term, _)| *term);

        let mut scores = vec![0.0_f32; self.names.len()];
        for (term, weight) in asked {
            for &(tool, score) in self.postings.get(&term).into_iter().flatten() {
                scores[tool as usize] += weight * score;
            }
        }
        exact.into_iter().for_each(|tool| scores[tool] = f32::INFINITY);
        let mut found: Vec<_> =
            scores.into_iter().enumerate().filter(|&(tool, score)| score > 0.0 && wanted(tool)).collect();
        // A query that is a tool's whole name means that tool.
        found.iter_mut().filter(|(tool, _)| self.names[*tool] == phrase).for_each(|(_, score)| *score *= 100.0);
        let best_first = |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        if found.len() > limit {
            found.select_nth_unstable_by(limit, best_first);
            found.truncate(limit);
        }
        found.sort_by(best_first);
        found.into_iter().map(|(tool, _)| tool).collect()
    }
}

fn terms(phrase: &[u32]) -> impl Iterator<Item = Term> {
    phrase.iter().map(|&word| (word, None)).chain(phrase.windows(2).map(|pair| (pair[0], Some(pair[1]))))
}
