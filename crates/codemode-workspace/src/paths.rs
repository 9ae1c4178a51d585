//! A model's paths, by the rules of the system.

use std::path::{Component, MAIN_SEPARATOR, Path};

use codemode_namespaces::ToolError;
use codemode_system::is_device_name;

/// The path from the root on, if it starts there. Any other is left as it is.
pub(crate) fn without_root<'a>(path: &'a Path, root: &Path) -> &'a Path {
    if let Ok(rest) = path.strip_prefix(root) {
        return rest;
    }
    if !cfg!(windows) {
        return path;
    }
    // Letter case makes no difference there, and nor does `\\?\`.
    let folded = |part: Component<'_>| part.as_os_str().to_string_lossy().to_lowercase();
    let mut parts = dunce::simplified(path).components();
    let mut root_parts = dunce::simplified(root).components();
    if root_parts.all(|part| parts.next().map(folded) == Some(folded(part))) {
        parts.as_path()
    } else {
        path
    }
}

/// Refuses the names that Windows takes for a device, for a hidden stream, or for another name.
pub(crate) fn check_names(path: &Path) -> Result<(), ToolError> {
    let is_special = |part: Component<'_>| {
        let Component::Normal(name) = part else {
            return false;
        };
        let name = name.to_string_lossy();
        is_device_name(&name) || name.contains(':') || name.ends_with(['.', ' '])
    };
    if cfg!(windows) && path.components().any(is_special) {
        return Err(ToolError::new(format!(
            "{path:?} is no ordinary file's path on Windows. Find the file with ls and a glob."
        )));
    }
    Ok(())
}

/// Paths are shown, and globs are read, in the same way on every system.
pub(crate) fn with_slashes(path: &str) -> String {
    path.replace(MAIN_SEPARATOR, "/")
}
