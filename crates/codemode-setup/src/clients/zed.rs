//! Zed.

use std::path::PathBuf;

use codemode_dialects::{Dialect, is_set};
use serde_json::Value;

use crate::client::{Client, Environment};
use crate::list::{List, Listed, Scope, members};
use crate::machine::Machine;
use crate::rules::{Decision, Rules};
use crate::stay::{Stay, stay_if};

const PROJECT_SETTINGS: &str = ".zed/settings.json";

pub(super) const CLIENT: Client = Client {
    name: "zed",
    title: "Zed",
    lists: |machine| {
        let home = List::home(file(machine), &["context_servers"]);
        let project = machine.project_list(PROJECT_SETTINGS, &["context_servers"]);
        vec![
            home.in_dialect(Dialect::Zed),
            project.in_dialect(Dialect::Zed),
        ]
    },
    check: |_, server| {
        let is_extension = !is_set(&server.entry["command"]) && !is_set(&server.entry["url"]);
        stay_if(is_extension, Stay::Needs("an extension of the editor"))
    },
    rules,
    environment: Environment::All,
    ..Client::PLAIN
};

fn file(machine: &Machine) -> PathBuf {
    if cfg!(windows) {
        machine.application_data().join("Zed/settings.json")
    } else {
        machine.dot_config().join("zed/settings.json")
    }
}

/// A project's settings have no say in these.
fn rules(machine: &Machine, server: Listed, _: Scope) -> Result<Rules, Stay> {
    let settings = machine.settings(file(machine))?;
    let agent = &settings["agent"];
    let mut profiles = members(&agent["profiles"]);
    let is_in_profile =
        profiles.any(|(_, profile)| is_set(&profile["context_servers"][server.name]["tools"]));
    stay_if(is_in_profile, Stay::Guarded("a profile's choice of tools"))?;

    let permissions = &agent["tool_permissions"];
    let mut rules = match decision(&permissions["default"]) {
        _ if agent["always_allow_tool_actions"] == true => Rules::all(Decision::Allow),
        // That is what it does anyway, and it will do so for `exec`.
        None | Some(Decision::Ask) => Rules::default(),
        Some(decision) => Rules::all(decision),
    };
    let prefix = format!("mcp:{}:", server.name);
    for (tool, permission) in members(&permissions["tools"]) {
        if let Some(decision) = decision(&permission["default"]) {
            rules.add(tool, &prefix, decision);
        }
    }
    Ok(rules)
}

fn decision(written: &Value) -> Option<Decision> {
    match written.as_str()? {
        "allow" => Some(Decision::Allow),
        "deny" => Some(Decision::Deny),
        _ => Some(Decision::Ask),
    }
}
