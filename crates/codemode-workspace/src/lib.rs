//! The built-in core tools, written as any plugin would be: `read`, `ls` and `grep` inside one
//! folder, and an opt-in shell.
//!
//! A [`Workspace`] is the folder. No path leaves it, by symlink either; the shell only starts
//! there.
//!
//! ```
//! let plugin = codemode_workspace::Workspace::open(".")?.plugin();
//! let names: Vec<_> = plugin.tools.iter().map(|tool| tool.definition().name.as_str()).collect();
//! assert_eq!(names, ["read", "ls", "grep"]);
//! # Ok::<(), std::io::Error>(())
//! ```
#![forbid(unsafe_code)]

mod folder;
mod grep;
mod ls;
mod paths;
mod read;
mod shell;

use std::io;
use std::path::Path;
use std::sync::Arc;

use codemode_namespaces::Plugin;

use crate::folder::Folder;

/// A folder that cells may read.
///
/// ```
/// use codemode_workspace::Workspace;
///
/// let folder = tempfile::tempdir()?;
/// let plugin = Workspace::open(folder.path())?.with_shell(true).plugin();
/// assert!(plugin.tools.iter().any(|tool| tool.definition().name == "exec"));
///
/// assert!(Workspace::open(folder.path().join("missing")).is_err());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Workspace {
    folder: Arc<Folder>,
    shell: bool,
}

impl Workspace {
    /// Opens the folder.
    ///
    /// # Errors
    ///
    /// If the path does not exist, is not a folder, or cannot be opened.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self {
            folder: Arc::new(Folder::open(path.as_ref())?),
            shell: false,
        })
    }

    /// Adds the tool `exec`, a shell that can do whatever this process's user can.
    pub fn with_shell(self, shell: bool) -> Self {
        Self { shell, ..self }
    }

    /// The tools, as the plugin `core`.
    pub fn plugin(&self) -> Plugin {
        let folder = || self.folder.clone();
        let plugin = Plugin::new("core")
            .tool(read::tool(folder()))
            .tool(ls::tool(folder()))
            .tool(grep::tool(folder()));
        if self.shell {
            plugin.tool(shell::tool(folder()))
        } else {
            plugin
        }
    }
}
