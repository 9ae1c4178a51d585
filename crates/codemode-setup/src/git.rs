//! Whether a file belongs to a team.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::disk::real_path;

/// Whether git tracks a file, or the one that it links to. If git cannot tell, it counts as
/// tracked.
pub(crate) fn is_tracked(file: &Path) -> bool {
    is_in_index(file) || is_in_index(&real_path(file))
}

fn is_in_index(file: &Path) -> bool {
    let Some((folder, name)) = file.parent().zip(file.file_name()) else {
        return false;
    };
    if !folder.ancestors().any(codemode_system::is_checkout) {
        return false;
    }
    let status = Command::new("git")
        // A checkout's own settings could name a program to run.
        .args(["-c", "core.fsmonitor=false", "--literal-pathspecs"])
        .args(["ls-files", "--error-unmatch", "--"])
        .arg(name)
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    !status.is_ok_and(|status| status.code() == Some(1))
}
