//! The path by which clients are to start this program.

use std::fs;
use std::path::{Path, PathBuf};
use std::{env, io};

use codemode_system::private;
use tempfile::NamedTempFile;

use crate::disk::real_path;
use crate::error::SetupError;

/// How the names of the folders begin in which `npx`, `uvx`, `pnpm dlx`, `yarn dlx` and `bunx` keep
/// a package for a while.
const PASSING_FOLDERS: [&str; 6] = [
    "_npx",
    "archive-v",
    "environments-v",
    "dlx",
    "xfs-",
    "bunx-",
];

pub(crate) struct Program {
    pub path: PathBuf,
    /// The running program, if `path` is to be a copy of it.
    original: Option<PathBuf>,
}

impl Program {
    pub(crate) fn find(state: &Path) -> io::Result<Self> {
        let running = env::current_exe()?;
        if is_passing(&running) {
            let name = format!("codemode{}", env::consts::EXE_SUFFIX);
            return Ok(Self {
                path: state.join("bin").join(name),
                original: Some(running),
            });
        }
        // A package manager's link outlives the version that it points to.
        let is_same = |link: &PathBuf| link.is_absolute() && real_path(link) == real_path(&running);
        let on_path = which::which("codemode").ok().filter(is_same);
        Ok(Self {
            path: on_path.unwrap_or(running),
            original: None,
        })
    }

    /// Whether an earlier setup has left a copy that this program should replace.
    pub(crate) fn has_other_copy(&self) -> bool {
        self.path.exists() && self.source_of_copy().is_some()
    }

    /// Makes sure that this program is at its path.
    pub(crate) fn keep(&self) -> Result<(), SetupError> {
        match self.source_of_copy() {
            Some(original) => {
                copy(original, &self.path).map_err(SetupError::unwritable(&self.path))
            }
            None => Ok(()),
        }
    }

    fn source_of_copy(&self) -> Option<&Path> {
        let differs = |original: &&Path| fs::read(original).ok() != fs::read(&self.path).ok();
        self.original.as_deref().filter(differs)
    }
}

fn is_passing(program: &Path) -> bool {
    let mut names = program.iter().map(|name| name.to_string_lossy());
    names.any(|name| PASSING_FOLDERS.iter().any(|start| name.starts_with(start)))
        // `pipx run` has no such name.
        || dirs::cache_dir().is_some_and(|cache| program.starts_with(cache.join("pipx")))
}

/// A gateway that runs from the old copy goes on with that.
fn copy(original: &Path, target: &Path) -> io::Result<()> {
    let folder = target.parent().unwrap_or(target);
    private::create_folder(folder)?;
    let copy = NamedTempFile::new_in(folder)?.into_temp_path();
    fs::copy(original, &copy)?;
    // Windows lets a running program be renamed, and not replaced.
    if cfg!(windows) {
        let _ = fs::rename(target, target.with_extension("old"));
    }
    Ok(copy.persist(target)?)
}
