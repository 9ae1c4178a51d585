//! A place where a client lists servers.

use std::path::{Path, PathBuf};

use codemode_dialects::Dialect;
use serde_json::Value;

/// For whom and where a list of servers holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// In all of a user's projects.
    Home,
    /// In one project, from a file of that project.
    Project,
    /// In one project, for this user alone.
    Local,
}

impl Scope {
    /// Clients merge their scopes by name, so each has its own.
    pub(crate) fn gateway_name(self) -> &'static str {
        match self {
            Self::Home => "codemode",
            Self::Project => "codemode-project",
            Self::Local => "codemode-local",
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct List {
    pub scope: Scope,
    pub file: PathBuf,
    /// The keys that lead to the servers.
    pub at: Vec<String>,
    pub dialect: Dialect,
    /// `None` in the home scope.
    pub project: Option<PathBuf>,
}

impl List {
    pub(crate) fn home(file: PathBuf, at: &[&str]) -> Self {
        Self {
            scope: Scope::Home,
            file,
            at: at.iter().map(|&key| key.into()).collect(),
            dialect: Dialect::Common,
            project: None,
        }
    }

    pub(crate) fn project(folder: &Path, file: &str, at: &[&str]) -> Self {
        Self {
            scope: Scope::Project,
            project: Some(folder.into()),
            ..Self::home(folder.join(file), at)
        }
    }

    pub(crate) fn in_dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// The servers in the tree of its file.
    pub(crate) fn entries<'a>(&self, tree: &'a Value) -> &'a Value {
        below(tree, &self.at)
    }
}

/// A server in a list.
#[derive(Clone, Copy)]
pub(crate) struct Listed<'a> {
    pub list: &'a List,
    pub name: &'a str,
    pub entry: &'a Value,
}

/// What some keys lead to, or `null`.
pub(crate) fn below<'a>(tree: &'a Value, keys: &[String]) -> &'a Value {
    keys.iter().fold(tree, |value, key| &value[key])
}

/// The members of an object. Anything else has none.
pub(crate) fn members(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let members = object.as_object().into_iter().flatten();
    members.map(|(key, value)| (key.as_str(), value))
}

/// The items of an array. Anything else has none.
pub(crate) fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// The strings of an array, or a string alone.
pub(crate) fn strings(value: &Value) -> impl Iterator<Item = &str> {
    items(value).chain([value]).filter_map(Value::as_str)
}

pub(crate) fn has(names: &Value, name: &str) -> bool {
    strings(names).any(|listed| listed == name)
}
