//! Where a project starts, and under which key a client keeps its settings.

use std::path::Path;

use codemode_system::is_checkout;
use serde_json::Value;

/// The top of the git checkout that holds a folder.
pub fn repository_root(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|top| is_checkout(top))
}

/// The folder under which Claude Code keeps a project's settings: the top of the checkout, unless
/// those are older than that.
pub fn claude_project<'a>(projects: &Value, folder: &'a Path) -> &'a Path {
    let has_settings = |top: &&Path| projects.get(key_of_folder(projects, top)).is_some();
    repository_root(folder)
        .filter(has_settings)
        .unwrap_or(folder)
}

/// The key under which a client's table of projects has a folder. On Windows each client spells a
/// path in its own way, and of several spellings the one with forward slashes is in use.
pub fn key_of_folder(projects: &Value, folder: &Path) -> String {
    let path = folder.to_string_lossy();
    if !cfg!(windows) {
        return path.into();
    }
    let usual = path.replace('\\', "/");
    let folded = |key: &str| {
        key.trim_start_matches(r"\\?\")
            .replace('\\', "/")
            .to_lowercase()
    };
    let keys = projects
        .as_object()
        .into_iter()
        .flat_map(|table| table.keys());
    let spellings = keys.filter(|key| folded(key) == folded(&usual));
    let nearest = spellings.min_by_key(|key| (**key != usual, key.contains('\\')));
    nearest.cloned().unwrap_or(usual)
}
