//! The workspace's folder, and the only ways into it.

use std::io;
use std::path::{Component, Path, PathBuf};

use cap_std::fs::{Dir, File, OpenOptions};
use codemode_namespaces::{Cancellation, ToolError};
use globset::{GlobBuilder, GlobSet};
use ignore::{DirEntry, Walk, WalkBuilder};

use crate::paths::{check_names, with_slashes, without_root};

const MAX_GLOB_BYTES: usize = 1024;

#[derive(Debug)]
pub(crate) struct Folder {
    pub root: PathBuf,
    dir: Dir,
}

/// What a walk comes upon.
pub(crate) struct Found {
    /// Relative to the workspace.
    pub path: String,
    pub entry: DirEntry,
}

impl Folder {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let root = path.canonicalize()?;
        Ok(Self {
            dir: Dir::open_ambient_dir(&root, cap_std::ambient_authority())?,
            root,
        })
    }

    /// Opens a regular file. Opening does not block, so a pipe is refused like any other kind.
    pub(crate) fn file(&self, path: &Path) -> Result<File, ToolError> {
        let mut options = OpenOptions::new();
        options.read(true);
        cfg_select! {
            unix => {
                use cap_std::fs::OpenOptionsExt;
                options.custom_flags(rustix::fs::OFlags::NONBLOCK.bits().cast_signed());
            }
            windows => {
                use cap_std::fs::OpenOptionsExt;
                // A folder is opened too, so that the error can say what it is.
                const BACKUP_SEMANTICS: u32 = 0x0200_0000;
                options.custom_flags(BACKUP_SEMANTICS);
            }
        }
        let file = self
            .dir
            .open_with(self.relative(path)?, &options)
            .map_err(|error| explain(path, &error))?;
        if !file.metadata()?.is_file() {
            return Err(ToolError::new(format!(
                "{path:?} is not a regular file. Use ls to look into a folder."
            )));
        }
        Ok(file)
    }

    fn relative<'a>(&self, path: &'a Path) -> Result<&'a Path, ToolError> {
        let path = without_root(path, &self.root);
        check_names(path)?;
        Ok(if path.as_os_str().is_empty() {
            Path::new(".")
        } else {
            path
        })
    }

    /// What is under `path`, or `path` itself if that is a file. Links are not followed, and what
    /// git would ignore is left out.
    pub(crate) fn walk(
        &self,
        path: Option<&str>,
        glob: Option<&str>,
        max_depth: Option<usize>,
        cancellation: &Cancellation,
    ) -> Result<impl Iterator<Item = Found> + use<>, ToolError> {
        let start = self.resolve(Path::new(path.unwrap_or_default()))?;
        let glob = compile_glob(glob.unwrap_or_default())?;
        let root = self.root.clone();
        let cancellation = cancellation.clone();
        let readable = self
            .walker(&start, max_depth)
            .take_while(move |_| !cancellation.is_cancelled())
            .filter_map(Result::ok);
        Ok(readable.filter_map(move |entry| select(entry, &root, &start, glob.as_ref())))
    }

    /// The absolute path, without links, of something that exists inside the workspace.
    fn resolve(&self, path: &Path) -> Result<PathBuf, ToolError> {
        let inside = self
            .dir
            .canonicalize(self.relative(path)?)
            .map_err(|error| explain(path, &error))?;
        let parts = inside
            .components()
            .filter(|part| *part != Component::CurDir);
        Ok(self.root.join(PathBuf::from_iter(parts)))
    }

    fn walker(&self, start: &Path, max_depth: Option<usize>) -> Walk {
        let is_repository = self.root.ancestors().any(codemode_system::is_checkout);
        WalkBuilder::new(start)
            .standard_filters(false)
            .git_ignore(true)
            .git_exclude(true)
            .require_git(is_repository)
            .parents(is_repository || start != self.root)
            .max_depth(max_depth)
            .filter_entry(|entry| entry.file_name() != ".git")
            .sort_by_file_name(Ord::cmp)
            .build()
    }
}

/// An empty glob gives `None`, and filters nothing.
fn compile_glob(glob: &str) -> Result<Option<GlobSet>, ToolError> {
    let glob = with_slashes(glob);
    let glob = glob.trim_start_matches("./");
    if glob.is_empty() {
        return Ok(None);
    }
    if glob.len() > MAX_GLOB_BYTES {
        return Err(ToolError::new("The glob is over 1024 bytes."));
    }
    // As in `.gitignore`, a glob with no slash matches a name at any depth.
    let pattern = if glob.contains('/') {
        glob.to_owned()
    } else {
        format!("**/{glob}")
    };
    let glob = GlobBuilder::new(&pattern)
        .literal_separator(true)
        .case_insensitive(cfg!(windows))
        .build()?;
    Ok(Some(GlobSet::new([glob])?))
}

/// Leaves out the folder that the walk starts in, and what the glob matches neither from there nor
/// from the root.
fn select(entry: DirEntry, root: &Path, start: &Path, glob: Option<&GlobSet>) -> Option<Found> {
    if entry.depth() == 0 && entry.file_type().is_some_and(|kind| kind.is_dir()) {
        return None;
    }
    let from_root = entry.path().strip_prefix(root).ok()?;
    let from_start = entry.path().strip_prefix(start).ok()?;
    if let Some(glob) = glob
        && !glob.is_match(from_root)
        && !glob.is_match(from_start)
    {
        return None;
    }
    let path = with_slashes(&from_root.to_string_lossy());
    Some(Found { path, entry })
}

fn explain(path: &Path, error: &io::Error) -> ToolError {
    ToolError::new(match error.kind() {
        io::ErrorKind::NotFound => {
            format!("There is no {path:?} in the workspace. Find it with ls and a glob.")
        }
        io::ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
            format!(
                "{path:?} is outside the workspace. Paths are relative to it and cannot leave it."
            )
        }
        _ => format!("{path:?} cannot be opened: {error}"),
    })
}
