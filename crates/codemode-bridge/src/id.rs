//! Ids for runs, calls, suspended cells, journals and saved results.

use sha2::{Digest, Sha256};
use uuid::Uuid;
use uuid::fmt::Simple;

/// An id that cannot be guessed.
pub(crate) fn fresh_id(prefix: &str) -> String {
    format!("{prefix}_{}", Uuid::new_v4().simple())
}

/// What may be such ids in a text.
pub(crate) fn ids_in<'a>(text: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let length = prefix.len() + "_".len() + Simple::LENGTH;
    text.match_indices(prefix)
        .filter_map(move |(at, _)| text.get(at..at + length))
}

/// An id that follows from these texts, and does not give them away. It is stored.
pub(crate) fn fingerprint<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hash = Sha256::new();
    for text in texts {
        hash.update((text.len() as u64).to_le_bytes());
        hash.update(text);
    }
    format!("{:.32x}", hash.finalize())
}
