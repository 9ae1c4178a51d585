//! Search by meaning: what a model is given of a tool, and how its verdict joins that of the words.

use std::fmt;

use heck::ToSnakeCase;

use super::Hit;
use crate::Entry;

/// What one tool gives a model to read. Sentence models attend to little more.
const MAX_GIST_BYTES: usize = 1024;
const MAX_GIST_KEYS: usize = 12;
/// The tool in place `n` by words, from 1, gains `WORDS_WEIGHT / (n + RANK_OFFSET)` on top of its
/// similarity.
const WORDS_WEIGHT: f32 = 0.6;
const RANK_OFFSET: f32 = 2.0;
/// A tool that shares no word with the query must be this similar, so that nonsense finds nothing.
const MIN_SIMILARITY: f32 = 0.15;

/// A sentence-embedding model. Texts that mean the same get vectors that point the same way.
///
/// Its methods may block for long.
///
/// ```
/// use std::sync::Arc;
///
/// use codemode_catalog::{Among, Catalog, Embedder, EmbeddingError, Entry, Origin, ToolDefinition};
///
/// #[derive(Debug)]
/// struct Meteorologist;
///
/// impl Embedder for Meteorologist {
///     fn embed_query(&self, text: &str) -> Result<Vec<f32>, EmbeddingError> {
///         let is_weather = text.contains("forecast") || text.contains("umbrella");
///         Ok(if is_weather { vec![1.0, 0.0] } else { vec![0.0, 1.0] })
///     }
/// }
///
/// let tools = ["get_forecast", "send_mail"].map(|name| ToolDefinition::new(name, ""));
/// let catalog = Catalog::new(tools.map(|tool| Entry::new(Origin::Core, tool)), []);
/// assert!(catalog.search("umbrella", Among::All, 5).is_empty());
///
/// catalog.embed(Arc::new(Meteorologist), |_done, _total| {})?;
/// assert_eq!(catalog.search("umbrella", Among::All, 5)[0].name(), "get_forecast");
/// # Ok::<(), EmbeddingError>(())
/// ```
pub trait Embedder: fmt::Debug + Send + Sync + 'static {
    /// The vector of what somebody searches for. Its length does not matter.
    ///
    /// # Errors
    /// The model cannot be had, or cannot read this text.
    fn embed_query(&self, text: &str) -> Result<Vec<f32>, EmbeddingError>;

    /// The vector of a tool's name, description and keys, which is worth keeping for another day.
    ///
    /// # Errors
    /// Those of [`embed_query`](Self::embed_query).
    fn embed_tool(&self, text: &str) -> Result<Vec<f32>, EmbeddingError> {
        self.embed_query(text)
    }
}

/// Why search goes by words alone. The message says what to do.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EmbeddingError(String);

impl EmbeddingError {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// A vector of length 1, or of zeros.
#[derive(Debug, Clone)]
pub(crate) struct Meaning(Box<[f32]>);

impl Meaning {
    pub(crate) fn of_tool(entry: &Entry, embedder: &dyn Embedder) -> Result<Self, EmbeddingError> {
        embedder.embed_tool(&gist(entry)).map(Self::new)
    }

    pub(super) fn of_query(query: &str, embedder: &dyn Embedder) -> Option<Self> {
        embedder.embed_query(query).map(Self::new).ok()
    }

    fn new(vector: Vec<f32>) -> Self {
        let length = dot_product(&vector, &vector).sqrt();
        let scaled = |part| {
            if length.is_normal() {
                part / length
            } else {
                0.0
            }
        };
        Self(vector.into_iter().map(scaled).collect())
    }

    /// Adds each tool's similarity to what its place by words is worth, and drops those that have
    /// neither to show. `hits` come best first.
    pub(super) fn blend(&self, hits: &mut Vec<Hit<'_>>) {
        let mut place = 0.0;
        hits.retain_mut(|hit| {
            place += 1.0;
            let tool = hit.entry.meaning.get();
            let similarity = tool.map_or(0.0, |tool| dot_product(&self.0, &tool.0));
            let shares_a_word = hit.score > 0.0;
            if !hit.is_named {
                hit.score = similarity;
                if shares_a_word {
                    hit.score += WORDS_WEIGHT / (place + RANK_OFFSET);
                }
            }
            hit.is_named || shares_a_word || similarity >= MIN_SIMILARITY
        });
    }
}

/// A tool as a few sentences, with its identifiers as words.
fn gist(entry: &Entry) -> String {
    fn start(text: &str) -> &str {
        &text[..text.floor_char_boundary(MAX_GIST_BYTES)]
    }
    let as_words = |identifier: &str| start(identifier).to_snake_case().replace('_', " ");
    let keys: Vec<_> = (entry.input_keys().take(MAX_GIST_KEYS))
        .map(as_words)
        .collect();
    let name = as_words(entry.name());
    let description = start(entry.definition().description.trim());
    start(format!("{name}: {description} {}", keys.join(", ")).trim_end()).into()
}

/// Separate sums let the compiler use vector instructions, which one sum in order would not.
fn dot_product(left: &[f32], right: &[f32]) -> f32 {
    let mut sums = [0.0; 16];
    for (left, right) in left.chunks(sums.len()).zip(right.chunks(sums.len())) {
        for (sum, (left, right)) in sums.iter_mut().zip(left.iter().zip(right)) {
            *sum += left * right;
        }
    }
    sums.iter().sum()
}
