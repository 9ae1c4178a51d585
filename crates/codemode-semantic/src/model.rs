//! A model that is fetched and loaded when it is first needed.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Once};

use codemode_catalog::{Embedder, EmbeddingError};
use codemode_config::SearchModel;
use parking_lot::Mutex;

use crate::encoder::Encoder;
use crate::hub;
use crate::problem::Problem;
use crate::vectors::Vectors;

/// The model that a config's `tools.codeMode.searchModel` names. It runs on this machine.
///
/// Its files are kept in the user's cache folder, and tools' vectors in their state folder.
///
/// ```
/// # use codemode_config::Config;
/// # use codemode_semantic::SentenceModel;
/// let text = "{ tools: { codeMode: { searchModel: 'sentence-transformers/all-MiniLM-L6-v2' } } }";
/// let config: Config = text.parse()?;
/// // Nothing is fetched or loaded yet. Give it to `Builder::embedder`.
/// let model = config.search_model().map(SentenceModel::new);
/// assert!(model.is_some());
/// # Ok::<(), codemode_config::ConfigError>(())
/// ```
pub struct SentenceModel {
    place: SearchModel,
    loaded: Mutex<Option<Arc<Loaded>>>,
    warned_of_cache: Once,
}

struct Loaded {
    encoder: Encoder,
    /// `None` if there is no folder to keep them in.
    vectors: Option<Vectors>,
}

impl SentenceModel {
    /// Does nothing until a text is to be embedded.
    pub fn new(place: &SearchModel) -> Self {
        Self {
            place: place.clone(),
            loaded: Mutex::default(),
            warned_of_cache: Once::new(),
        }
    }

    /// Fetches the model, unless it is here, and loads it, as the first text would. `progress` is
    /// told how many bytes have come, and of how many. It blocks, so keep it off an async runtime.
    ///
    /// # Errors
    /// The hub cannot be reached or has no such model, a file cannot be read or is over its limit,
    /// or the model is no BERT.
    pub fn load(&self, progress: impl FnMut(u64, u64)) -> Result<(), EmbeddingError> {
        self.loaded(progress).map(drop)
    }

    fn loaded(&self, progress: impl FnMut(u64, u64)) -> Result<Arc<Loaded>, EmbeddingError> {
        let mut loaded = self.loaded.lock();
        if let Some(loaded) = &*loaded {
            return Ok(loaded.clone());
        }
        let encoder = self.folder(progress).and_then(|it| Encoder::load(&it));
        let encoder = encoder.map_err(|problem| self.error(&problem))?;
        let vectors = Vectors::open(&encoder.fingerprint, encoder.dimensions)
            .map_err(|error| self.warn_of_cache(&error))
            .ok();
        Ok(loaded.insert(Arc::new(Loaded { encoder, vectors })).clone())
    }

    fn folder(&self, progress: impl FnMut(u64, u64)) -> Result<PathBuf, Problem> {
        match &self.place {
            SearchModel::Hub { name, .. } => hub::fetch(name, progress),
            SearchModel::Folder(folder) => Ok(folder.clone()),
            _ => Err(Problem::Unsupported("in an unknown place".into())),
        }
    }

    fn error(&self, problem: &Problem) -> EmbeddingError {
        EmbeddingError::new(format!("{}: {problem}", self.place))
    }

    fn warn_of_cache(&self, error: &std::io::Error) {
        self.warned_of_cache.call_once(|| {
            tracing::warn!(
                "the tools' embeddings cannot be kept, so each start makes them anew: {error}; \
                 set CODEMODE_STATE_DIR to a folder with room"
            );
        });
    }
}

impl Embedder for SentenceModel {
    fn embed_query(&self, text: &str) -> Result<Vec<f32>, EmbeddingError> {
        let vector = self.loaded(|_, _| {})?.encoder.embed(text);
        vector.map_err(|cause| self.error(&Problem::Failed(cause)))
    }

    fn embed_tool(&self, text: &str) -> Result<Vec<f32>, EmbeddingError> {
        let loaded = self.loaded(|_, _| {})?;
        let Some(vectors) = &loaded.vectors else {
            return self.embed_query(text);
        };
        if let Some(vector) = vectors.get(text) {
            return Ok(vector);
        }
        let vector = self.embed_query(text)?;
        if let Err(error) = vectors.put(text, &vector) {
            self.warn_of_cache(&error);
        }
        Ok(vector)
    }
}

impl fmt::Debug for SentenceModel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("SentenceModel")
            .field("place", &self.place)
            .finish_non_exhaustive()
    }
}
