//! What search by meaning needs of a model.

use std::fmt;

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
    pub(crate) fn new(vector: Vec<f32>) -> Self {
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

    /// From -1 to 1.
    pub(crate) fn similarity(&self, other: &Self) -> f32 {
        dot_product(&self.0, &other.0)
    }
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
