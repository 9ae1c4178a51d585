//! The key `tools.codeMode.searchModel`.

use std::fmt;
use std::path::{Path, PathBuf};

/// The longest owner or name that Hugging Face allows.
const MAX_PART_BYTES: usize = 96;

/// Where the sentence-embedding model for search is.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum SearchModel {
    /// On Hugging Face, under a name such as `sentence-transformers/all-MiniLM-L6-v2`.
    #[non_exhaustive]
    Hub {
        /// It is safe as part of a URL and of a path.
        name: String,
    },
    /// In a folder with the files that Hugging Face has for it.
    Folder(PathBuf),
}

impl SearchModel {
    /// A folder that is there goes before a name that reads the same.
    pub(crate) fn read(written: &str, relative_to: &Path) -> Self {
        let folder = relative_to.join(written);
        let parts: Vec<_> = written.split('/').collect();
        if parts.len() == 2 && parts.into_iter().all(is_part_of_name) && !folder.is_dir() {
            Self::Hub {
                name: written.into(),
            }
        } else {
            Self::Folder(folder)
        }
    }
}

fn is_part_of_name(part: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    part.len() <= MAX_PART_BYTES
        && part.starts_with(|first: char| first.is_ascii_alphanumeric())
        && part.chars().all(is_allowed)
}

impl fmt::Display for SearchModel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hub { name } => name.fmt(formatter),
            Self::Folder(folder) => folder.display().fmt(formatter),
        }
    }
}
