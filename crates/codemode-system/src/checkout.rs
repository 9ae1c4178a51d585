//! Telling a git checkout.

use std::path::Path;

/// Whether this is the top of one. A worktree's `.git` is a file. An empty `.git` folder, as some
/// sandboxes leave behind, makes none.
pub fn is_checkout(folder: &Path) -> bool {
    folder.join(".git").is_file() || folder.join(".git/HEAD").is_file()
}
