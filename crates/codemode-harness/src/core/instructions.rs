//! A workspace's `AGENTS.md`.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

const NAME: &str = "AGENTS.md";
const MAX_BYTES: u64 = 256 << 10;

/// What it adds to the system prompt. One that cannot be used gets a warning.
pub(super) fn of_workspace(folder: &Path) -> String {
    match read(folder) {
        Ok(text) if text.is_empty() => text,
        Ok(text) => format!("\n\nThe workspace's {NAME} says:\n\n{text}"),
        Err(error) => {
            if error.kind() != ErrorKind::NotFound {
                tracing::warn!(target: "agents", "the workspace's {NAME} is left out: {error}");
            }
            String::new()
        }
    }
}

fn read(folder: &Path) -> io::Result<String> {
    let path = folder.join(NAME).canonicalize()?;
    // A checkout could otherwise have any of the user's files sent to the model.
    if !path.starts_with(folder.canonicalize()?) || path.extension() != Some("md".as_ref()) {
        return Err(io::Error::other(
            "it may link only to a .md file in the workspace",
        ));
    }
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        return Err(io::Error::other("it must be a file of at most 256 KiB"));
    }
    let text = String::from_utf8_lossy(&fs::read(path)?).replace("\r\n", "\n");
    Ok(text.trim_start_matches('\u{feff}').trim().into())
}
