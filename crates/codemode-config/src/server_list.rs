//! Finds the enabled servers, wherever a file lists them.

use std::path::Path;

use codemode_dialects::{Dialect, claude_project, is_opencode_entry, key_of_folder, lookalike};
use indexmap::IndexMap;
use serde_json::Value;

use crate::server_entry::Entry;
use crate::variables::Variables;
use crate::{ConfigError, Server, section};

/// Where our own files have servers.
const SECTIONS: [&str; 4] = ["mcpServers", "servers", "mcp.servers", "mcp_servers"];

/// A document, and what is needed to read its servers.
pub(crate) struct ServerList<'a> {
    pub document: &'a Value,
    pub dialect: Dialect,
    /// The folder of its file.
    pub folder: &'a Path,
    /// The folder that the user works in.
    pub project: &'a Path,
}

pub(crate) struct Found {
    pub servers: Vec<Server>,
    /// What to tell the user, if nothing was found but something looks like a server.
    pub overlooked: Option<String>,
}

/// An entry that has been found, but not yet read.
struct Written {
    path: String,
    entry: Value,
    dialect: Dialect,
    /// A fault in another client's section stops that one server, and not the config.
    is_in_our_section: bool,
}

impl ServerList<'_> {
    pub(crate) fn read(
        &self,
        variables: &Variables,
        warnings: &mut Vec<String>,
    ) -> Result<Found, ConfigError> {
        let allowed: Option<Vec<String>> = section::optional(self.document, "mcp.allowed")?;
        let mut excluded: Vec<String> = section::optional(self.document, "mcp.excluded")?;
        let mut found = self.in_our_sections()?;
        self.add_other_clients(&mut found, warnings);
        if let Some((key, project)) = self.claude_project() {
            // As in Claude Code, these replace the user's servers of the same name.
            let section = format!("projects.{key}.mcpServers");
            found.extend(members(&section, &project["mcpServers"], Dialect::Common));
            let disabled = project["disabledMcpServers"]
                .as_array()
                .into_iter()
                .flatten();
            excluded.extend(disabled.filter_map(Value::as_str).map(String::from));
        }

        if found.is_empty() {
            return Ok(Found {
                servers: Vec::new(),
                overlooked: overlooked(self.document),
            });
        }

        let mut servers = Vec::new();
        for (name, written) in found {
            let is_enabled = written.entry["disabled"] != true
                && written.entry["enabled"] != false
                && allowed.as_ref().is_none_or(|names| names.contains(&name))
                && !excluded.contains(&name);
            if is_enabled {
                servers.push(self.server(name, written, variables, warnings)?);
            }
        }
        if servers.is_empty() {
            warnings.push("each server in this file is switched off".into());
        }
        Ok(Found {
            servers,
            overlooked: None,
        })
    }

    fn in_our_sections(&self) -> Result<IndexMap<String, Written>, ConfigError> {
        let mut found = IndexMap::new();
        for section in SECTIONS {
            let entries: IndexMap<String, Value> = section::optional(self.document, section)?;
            for (name, entry) in entries {
                if name.starts_with("//") {
                    continue;
                }
                let path = format!("{section}.{name}");
                let is_opencode = section == "mcp.servers" && is_opencode_entry(&entry);
                let written = Written {
                    path: path.clone(),
                    entry,
                    dialect: if is_opencode {
                        Dialect::Opencode
                    } else {
                        self.dialect
                    },
                    is_in_our_section: true,
                };
                if let Some(first) = found.insert(name, written) {
                    let message = format!("this server also stands at {}; keep one", first.path);
                    return Err(ConfigError::invalid(path, message));
                }
            }
        }
        Ok(found)
    }

    fn add_other_clients(&self, found: &mut IndexMap<String, Written>, warnings: &mut Vec<String>) {
        let zed = members(
            "context_servers",
            &self.document["context_servers"],
            Dialect::Zed,
        );
        // Other programs keep their settings under `mcp`.
        let opencode = members("mcp", &self.document["mcp"], Dialect::Opencode)
            .filter(|(_, written)| is_opencode_entry(&written.entry));
        for (name, written) in zed.chain(opencode) {
            match found.get(&name) {
                Some(first) => warnings.push(format!(
                    "{} is ignored, since {} has the same name",
                    written.path, first.path
                )),
                None => drop(found.insert(name, written)),
            }
        }
    }

    fn claude_project(&self) -> Option<(&String, &Value)> {
        let projects = &self.document["projects"];
        let key = key_of_folder(projects, claude_project(projects, self.project));
        let mut projects = projects.as_object()?.iter();
        projects.find(|(written, _)| Path::new(written) == Path::new(&key))
    }

    fn server(
        &self,
        name: String,
        mut written: Written,
        variables: &Variables,
        warnings: &mut Vec<String>,
    ) -> Result<Server, ConfigError> {
        written.dialect.respell(&mut written.entry, self.folder);
        let path = &written.path;
        match Entry::read(path, written.entry, warnings) {
            Ok(entry) => Ok(entry.into_server(name, path, self.folder, variables, warnings)),
            Err(error) if written.is_in_our_section => Err(error),
            Err(error) => Ok(Server {
                endpoint: Err(error.to_string()),
                ..Entry::default().into_server(name, path, self.folder, variables, warnings)
            }),
        }
    }
}

/// The entries in a section that only another client has.
fn members(
    section: &str,
    entries: &Value,
    dialect: Dialect,
) -> impl Iterator<Item = (String, Written)> {
    let entries = entries.as_object().into_iter().flatten();
    entries.map(move |(name, entry)| {
        let written = Written {
            path: format!("{section}.{name}"),
            entry: entry.clone(),
            dialect,
            is_in_our_section: false,
        };
        (name.clone(), written)
    })
}

fn overlooked(document: &Value) -> Option<String> {
    let path = lookalike(document)?;
    let place = if path.is_empty() {
        "the file itself"
    } else {
        &path
    };
    let advice = if path.starts_with("projects.") {
        "a project's servers are read only when it is the current folder, or --workspace"
    } else {
        r#"write it as { "mcpServers": { "NAME": { … } } }"#
    };
    Some(format!(
        "no server was found, but {place} looks like one; {advice}"
    ))
}
