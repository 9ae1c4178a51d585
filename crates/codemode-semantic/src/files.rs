//! The files that make up a model, as sentence-transformers lays them out.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::problem::{Cause, Problem};

pub(crate) const CONFIG: File = File::new("config.json", 1);
/// A model without one takes the mean of its tokens.
pub(crate) const POOLING: File = File::new("1_Pooling/config.json", 1);
pub(crate) const TOKENIZER: File = File::new("tokenizer.json", 64);
pub(crate) const WEIGHTS: File = File::new("model.safetensors", 2048);

#[derive(Clone, Copy)]
pub(crate) struct File {
    pub name: &'static str,
    max_bytes: u64,
}

impl File {
    const fn new(name: &'static str, max_mebibytes: u64) -> Self {
        Self {
            name,
            max_bytes: max_mebibytes << 20,
        }
    }

    pub(crate) fn is_in(self, folder: &Path) -> bool {
        folder.join(self.name).exists()
    }

    pub(crate) fn check_size(self, bytes: u64) -> Result<(), Problem> {
        if bytes > self.max_bytes {
            return Err(Problem::TooLarge {
                file: self.name,
                max_bytes: self.max_bytes,
            });
        }
        Ok(())
    }

    pub(crate) fn read(self, folder: &Path) -> Result<Vec<u8>, Problem> {
        let unreadable = |error: io::Error| self.unreadable(folder, error);
        let file = fs::File::open(folder.join(self.name)).map_err(unreadable)?;
        let size = file.metadata().map_err(unreadable)?.len();
        self.check_size(size)?;
        let mut bytes = Vec::with_capacity(size as usize);
        file.take(size)
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
        Ok(bytes)
    }

    pub(crate) fn read_json<T: DeserializeOwned>(self, folder: &Path) -> Result<T, Problem> {
        let bytes = self.read(folder)?;
        let json = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&bytes);
        serde_json::from_slice(json).map_err(|error| self.unreadable(folder, error))
    }

    pub(crate) fn unreadable(self, folder: &Path, cause: impl Into<Cause>) -> Problem {
        Problem::Unreadable {
            path: folder.join(self.name),
            cause: cause.into(),
        }
    }
}
