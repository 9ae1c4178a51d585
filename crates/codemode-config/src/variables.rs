//! `${NAME}` and its relatives.

use std::path::{Path, PathBuf};

use codemode_dialects::{document, text};

use crate::Secrets;

/// Where programs keep the file that holds for every project.
const USER_FOLDERS: [&str; 4] = [
    "Code/User",
    "Code - Insiders/User",
    ".codeium/windsurf",
    ".config/codemode",
];

/// A `${…}` that has no value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", advice_for_unset(.0))]
pub struct UnsetVariable(String);

fn advice_for_unset(name: &str) -> String {
    if name.starts_with("input:") {
        format!(
            "${{{name}}} is a prompt that only the editor can show; write ${{NAME}} and set that \
             variable"
        )
    } else if name.starts_with("workspaceFolder") {
        format!(
            "${{{name}}} is not known, since this config is not a project's; give --workspace DIR, \
             or write the path"
        )
    } else if let Some(path) = name.strip_prefix("file:") {
        format!("the file {path} cannot be read as text; check its path")
    } else {
        format!("the variable {name} is not set; set it, or give a default as ${{{name}:-value}}")
    }
}

#[derive(Clone, Default)]
pub(crate) struct Variables {
    project: Project,
    /// For a name that the process lacks.
    fallbacks: Vec<(String, String)>,
    pub secrets: Secrets,
}

/// What `${workspaceFolder}` is.
#[derive(Clone, Default)]
enum Project {
    #[default]
    CurrentFolder,
    Folder(PathBuf),
    Unknown,
}

impl Variables {
    /// `file` and `workspace` are absolute.
    pub(crate) fn for_file(file: &Path, workspace: Option<&Path>) -> Self {
        let project = match project_of(file).or(workspace) {
            Some(folder) => Project::Folder(folder.into()),
            None => Project::Unknown,
        };
        Self {
            project,
            ..Self::default()
        }
    }

    pub(crate) fn add_fallback(&mut self, name: &str, value: &str) {
        self.fallbacks.push((name.into(), value.into()));
    }

    pub(crate) fn expand(&self, text: &str) -> Result<String, UnsetVariable> {
        text::replace_references(text, |reference| match reference.split_once(":-") {
            Some((name, default)) => match self.get(name) {
                Ok(value) if !value.is_empty() => Ok(value),
                _ => Ok(default.into()),
            },
            None => self.get(reference),
        })
    }

    pub(crate) fn expand_optional(
        &self,
        text: Option<&str>,
    ) -> Result<Option<String>, UnsetVariable> {
        text.map(|text| self.expand(text)).transpose()
    }

    pub(crate) fn get(&self, name: &str) -> Result<String, UnsetVariable> {
        let name = name.strip_prefix("env:").unwrap_or(name);
        let value = self.find(name).ok_or_else(|| UnsetVariable(name.into()))?;
        self.secrets.add_if_named_like_one(name, &value);
        Ok(value)
    }

    fn find(&self, name: &str) -> Option<String> {
        if let Some(path) = name.strip_prefix("file:") {
            let text = document::read(Path::new(&with_home(path))).ok()?;
            let content = text.trim_start_matches(document::BOM).trim();
            self.secrets.add(content);
            return Some(content.into());
        }
        let value = match name {
            "$" => "$".into(),
            "pathSeparator" | "/" => std::path::MAIN_SEPARATOR_STR.into(),
            "userHome" => std::env::home_dir()?.into_os_string(),
            "workspaceFolder" => self.project_folder()?.into_os_string(),
            "workspaceFolderBasename" => self.project_folder()?.file_name()?.into(),
            _ => std::env::var_os(name).or_else(|| Some(self.fallback(name)?.into()))?,
        };
        Some(value.to_string_lossy().into_owned())
    }

    fn fallback(&self, name: &str) -> Option<&str> {
        let (_, value) = self.fallbacks.iter().rfind(|(known, _)| known == name)?;
        Some(value)
    }

    fn project_folder(&self) -> Option<PathBuf> {
        match &self.project {
            Project::CurrentFolder => std::env::current_dir().ok(),
            Project::Folder(folder) => Some(folder.clone()),
            Project::Unknown => None,
        }
    }
}

/// The path with the home folder for a leading `~`.
pub(crate) fn with_home(path: &str) -> String {
    match (path.strip_prefix('~'), std::env::home_dir()) {
        (Some(rest), Some(home))
            if rest.is_empty() || rest.starts_with(std::path::is_separator) =>
        {
            format!("{}{rest}", home.display())
        }
        _ => path.into(),
    }
}

/// `None` if the file holds for all of a user's projects.
fn project_of(file: &Path) -> Option<&Path> {
    let mut folder = file.parent()?;
    // Editors keep their files one level below the project.
    if folder.ends_with(".vscode") || folder.ends_with(".cursor") {
        folder = folder.parent()?;
    }
    let real = |folder: &Path| folder.canonicalize().ok();
    let is_home = std::env::home_dir().is_some_and(|home| real(&home) == real(folder));
    let is_a_programs = USER_FOLDERS.iter().any(|known| folder.ends_with(known));
    (!is_home && !is_a_programs).then_some(folder)
}
