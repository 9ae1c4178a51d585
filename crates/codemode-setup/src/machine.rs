//! The user's folders, and their files as they were first read.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{env, io};

use codemode_dialects::document::{self, DocumentError};
use codemode_dialects::repository_root;
use serde_json::Value;

use crate::disk::{self, Staged};
use crate::error::SetupError;
use crate::list::{List, Scope};
use crate::program::Program;

/// Where setup runs.
pub struct Machine {
    pub(crate) home: PathBuf,
    /// The current folder.
    pub(crate) folder: PathBuf,
    pub(crate) program: Program,
    /// Where the undo records are.
    pub(crate) records: PathBuf,
    snapshots: RefCell<HashMap<PathBuf, Snapshot>>,
}

#[derive(Clone)]
pub(crate) struct Snapshot {
    pub text: Rc<str>,
    /// `null` if the file is absent or blank.
    pub tree: Rc<Value>,
}

impl Machine {
    /// The one that this process sees.
    ///
    /// # Errors
    /// The home folder, the current folder or the program's own path is not known.
    pub fn current() -> Result<Self, SetupError> {
        let missing = |what| move |cause| SetupError::NoPlace { what, cause };
        let home = env::home_dir().ok_or_else(|| io::Error::other("HOME is not set"));
        let state = codemode_system::state_dir().and_then(std::path::absolute);
        let state = state.map_err(missing("the state folder"))?;
        Ok(Self {
            home: home.map_err(missing("the home folder"))?,
            folder: env::current_dir().map_err(missing("the current folder"))?,
            program: Program::find(&state).map_err(missing("this program"))?,
            records: state.join("setup"),
            snapshots: RefCell::default(),
        })
    }

    /// The configs that setup has written.
    pub fn written_configs(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.configs()).into_iter().flatten();
        let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        files.retain(|file| {
            let name = file.to_string_lossy();
            name.ends_with(".json") && !name.ends_with(".old.json")
        });
        files.sort();
        files
    }

    /// The copy of another version that an earlier setup from `npx` or `uvx` has left for clients.
    pub fn outdated_program(&self) -> Option<&Path> {
        (self.program.has_other_copy()).then_some(&self.program.path)
    }

    /// Replaces that copy with this program.
    ///
    /// # Errors
    /// It cannot be written.
    pub fn update_program(&self) -> Result<(), SetupError> {
        self.program.keep()
    }

    /// The folder that a variable names, or else one in the home folder.
    pub(crate) fn folder_in(&self, variable: &str, below_home: &str) -> PathBuf {
        path_in(variable).unwrap_or_else(|| self.home.join(below_home))
    }

    /// Where command-line programs keep their settings, on every system.
    pub(crate) fn dot_config(&self) -> PathBuf {
        self.folder_in("XDG_CONFIG_HOME", ".config")
    }

    /// Where this system's desktop programs keep theirs.
    pub(crate) fn application_data(&self) -> PathBuf {
        let roaming = path_in("APPDATA").filter(|_| cfg!(windows));
        (roaming.or_else(dirs::config_dir)).unwrap_or_else(|| self.dot_config())
    }

    /// Where the moved servers go.
    pub(crate) fn configs(&self) -> PathBuf {
        self.dot_config().join("codemode")
    }

    /// The current folder, and those above it in its checkout. A checkout that holds the home
    /// folder is no project.
    fn project_folders(&self) -> impl Iterator<Item = &Path> {
        let top = repository_root(&self.folder).filter(|top| !self.holds_home(top));
        let top = top.unwrap_or(&self.folder);
        self.folder
            .ancestors()
            .take_while(move |folder| folder.starts_with(top))
    }

    fn holds_home(&self, folder: &Path) -> bool {
        disk::real_path(&self.home).starts_with(folder)
    }

    /// The nearest folder of the project that has a file.
    pub(crate) fn project_with(&self, file: &str) -> &Path {
        let nearest = self
            .project_folders()
            .find(|folder| folder.join(file).exists());
        nearest.unwrap_or(&self.folder)
    }

    pub(crate) fn project_list(&self, file: &str, at: &[&str]) -> List {
        List::project(self.project_with(file), file, at)
    }

    /// Refuses to go on if our own files, which hold credentials, would be in the project.
    pub(crate) fn check_own_folders(&self) -> Result<(), SetupError> {
        let top = self.project_folders().last().unwrap_or(&self.folder);
        let is_project = repository_root(top) == Some(top) && !self.holds_home(top);
        for (folder, variable) in [
            (self.configs(), "XDG_CONFIG_HOME"),
            (self.records.clone(), "CODEMODE_STATE_DIR"),
        ] {
            if is_project && disk::real_path(&folder).starts_with(top) {
                return Err(SetupError::InsideProject { folder, variable });
            }
        }
        Ok(())
    }

    /// A file as it was when it was first asked for, or last written by us.
    pub(crate) fn snapshot(&self, file: &Path) -> Result<Snapshot, DocumentError> {
        if let Some(known) = self.snapshots.borrow().get(file) {
            return Ok(known.clone());
        }
        let text = disk::read_or_empty(file)?;
        let is_blank = text.trim_start_matches(document::BOM).trim().is_empty();
        let tree = if is_blank {
            Value::Null
        } else {
            document::parse(&text, file)?
        };
        let snapshot = Snapshot {
            text: text.into(),
            tree: tree.into(),
        };
        self.snapshots
            .borrow_mut()
            .insert(file.into(), snapshot.clone());
        Ok(snapshot)
    }

    pub(crate) fn settings(&self, file: impl AsRef<Path>) -> Result<Rc<Value>, DocumentError> {
        Ok(self.snapshot(file.as_ref())?.tree)
    }

    /// The settings that hold in a scope: the user's, and then the project's.
    pub(crate) fn layers(
        &self,
        scope: Scope,
        users: impl IntoIterator<Item = PathBuf>,
        projects: &[&str],
    ) -> Result<Vec<Rc<Value>>, DocumentError> {
        let projects = if scope == Scope::Home { &[] } else { projects };
        let projects = projects
            .iter()
            .map(|file| self.project_with(file).join(file));
        let files = users.into_iter().chain(projects);
        files.map(|file| self.settings(file)).collect()
    }

    pub(crate) fn check_unchanged(&self, file: &Path) -> Result<(), SetupError> {
        if *self.snapshot(file)?.text == disk::read_or_empty(file)? {
            Ok(())
        } else {
            Err(SetupError::Changed(file.into()))
        }
    }

    /// Puts a staged text in the place of a file, if that is still as it was read.
    pub(crate) fn replace(&self, file: &Path, staged: Staged) -> Result<(), SetupError> {
        self.check_unchanged(file)?;
        staged.commit()?;
        self.snapshots.borrow_mut().remove(file);
        self.snapshot(file)?;
        Ok(())
    }
}

/// The absolute path in a variable.
pub(crate) fn path_in(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(variable)?);
    path.is_absolute().then_some(path)
}
