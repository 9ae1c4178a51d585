//! Why a model cannot be had.

use std::error::Error;
use std::io;
use std::path::PathBuf;

use codemode_system::with_causes;

const EXAMPLE: &str = "sentence-transformers/all-MiniLM-L6-v2";

pub(crate) type Cause = Box<dyn Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error(
        "cannot fetch {file}: {}; check the network, or HF_ENDPOINT, or name a folder that has \
         the model",
        with_causes(.cause.as_ref())
    )]
    Unreachable { file: &'static str, cause: Cause },
    #[error(
        "the hub answers {status} for {file}; check the name, and set HF_TOKEN if the model is \
         private or gated"
    )]
    Refused {
        file: &'static str,
        status: reqwest::StatusCode,
    },
    #[error("cannot keep it in the cache: {0}; set CODEMODE_CACHE_DIR to a folder with room")]
    NoRoom(#[from] io::Error),
    #[error(
        "cannot read {}: {cause}; a model's folder needs whole copies of config.json, \
         tokenizer.json and model.safetensors",
        path.display()
    )]
    Unreadable { path: PathBuf, cause: Cause },
    #[error("{file} has over {} MiB; name a smaller model, such as {EXAMPLE}", max_bytes >> 20)]
    TooLarge { file: &'static str, max_bytes: u64 },
    #[error("it is {0}, which cannot be run here; name a BERT model such as {EXAMPLE}")]
    Unsupported(String),
    #[error("it fails on a text: {0}; name another model, such as {EXAMPLE}")]
    Failed(Cause),
}
