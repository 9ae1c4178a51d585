//! The file in which one owner's shapes of one source are kept.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use codemode_system::private;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::observed::Observed;

const VERSION: u32 = 1;
/// Several times what the most tools with the largest shapes come to.
const MAX_BYTES: u64 = 16 << 20;

/// By the tool's name.
pub(super) type Tools = IndexMap<String, Stored>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stored {
    /// A fingerprint of the definition that the tool had.
    pub definition: String,
    pub shape: Observed,
}

#[derive(Serialize, Deserialize)]
struct File<T> {
    version: u32,
    tools: T,
}

/// A file that is missing or damaged is empty, since shapes can be learned again.
///
/// # Errors
/// It cannot be opened, or is of a later version, and so must be left alone.
pub(super) fn read(path: &Path) -> io::Result<Tools> {
    let mut bytes = Vec::new();
    match fs::File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Tools::new()),
        file => file?.take(MAX_BYTES).read_to_end(&mut bytes)?,
    };
    let file: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
    if file["version"].as_u64() > Some(VERSION.into()) {
        return Err(io::Error::other("a later version of codemode wrote it"));
    }
    Ok(File::<Tools>::deserialize(file).map_or_else(|_| Tools::new(), |file| file.tools))
}

/// Replaces the file in one step. Only the user can read it.
pub(super) fn write(path: &Path, tools: &Tools) -> io::Result<()> {
    let version = VERSION;
    private::replace_unsynced(path, &serde_json::to_vec(&File { version, tools })?)
}
