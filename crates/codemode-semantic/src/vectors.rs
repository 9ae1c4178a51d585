//! Tools' vectors on disk: a folder for each model, and in it a file for each text.
//!
//! A file is named by the SHA-256 of its text, and holds little-endian 32-bit floats. Anything here
//! can be made again, so a file that is missing or cut short is no error.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use codemode_system::{private, state_dir};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

/// It changes with the format, and with anything but the model that a vector depends on.
const VERSION: &str = "1";
/// Past this, most are of tools that are gone, and the folder starts afresh.
const MAX_FILES: usize = 100_000;

pub(crate) struct Vectors {
    folder: PathBuf,
    dimensions: usize,
    files: AtomicUsize,
}

impl Vectors {
    pub(crate) fn open(fingerprint: &str, dimensions: usize) -> io::Result<Self> {
        let folder = state_dir()?.join("embeddings").join(VERSION);
        let folder = folder.join(fingerprint);
        private::create_folder(&folder)?;
        Ok(Self {
            files: fs::read_dir(&folder)?.count().into(),
            folder,
            dimensions,
        })
    }

    pub(crate) fn get(&self, text: &str) -> Option<Vec<f32>> {
        let bytes = fs::read(self.path(text)).ok()?;
        let (floats, []) = bytes.as_chunks() else {
            return None;
        };
        let vector: Vec<_> = floats.iter().copied().map(f32::from_le_bytes).collect();
        // A crash can leave a file of the right size with nothing written to it.
        let is_whole = vector.len() == self.dimensions && vector.iter().any(|&part| part != 0.0);
        is_whole.then_some(vector)
    }

    pub(crate) fn put(&self, text: &str, vector: &[f32]) -> io::Result<()> {
        if self.files.fetch_add(1, Relaxed) >= MAX_FILES {
            self.files.store(1, Relaxed);
            fs::remove_dir_all(&self.folder)?;
        }
        private::create_folder(&self.folder)?;
        let bytes: Vec<_> = vector.iter().copied().flat_map(f32::to_le_bytes).collect();
        let mut file = NamedTempFile::new_in(&self.folder)?;
        file.write_all(&bytes)?;
        file.persist(self.path(text))?;
        Ok(())
    }

    fn path(&self, text: &str) -> PathBuf {
        self.folder.join(format!("{:x}", Sha256::digest(text)))
    }
}
