//! Codex.

use std::path::PathBuf;

use codemode_dialects::{is_set, key_of_folder, repository_root};
use serde_json::Value;

use crate::client::Client;
use crate::hooks;
use crate::list::{List, Listed, Scope, items, members};
use crate::machine::Machine;
use crate::rules::{Decision, Rules, sanitized};
use crate::stay::{Stay, stay_if};

const APPROVAL_MODE: &str = "default_tools_approval_mode";

pub(super) const CLIENT: Client = Client {
    name: "codex",
    title: "Codex",
    lists: |machine| {
        vec![
            List::home(folder(machine).join("config.toml"), &["mcp_servers"]),
            machine.project_list(".codex/config.toml", &["mcp_servers"]),
        ]
    },
    check,
    shows_approval: true,
    rules,
    can_be_asked: true,
    pass_variable,
    approve_ahead: Some(|entry| entry[APPROVAL_MODE] = "approve".into()),
    ..Client::PLAIN
};

fn folder(machine: &Machine) -> PathBuf {
    machine.folder_in("CODEX_HOME", ".codex")
}

fn check(machine: &Machine, server: Listed) -> Result<(), Stay> {
    if let Some(project) = &server.list.project {
        let settings = machine.settings(folder(machine).join("config.toml"))?;
        let mut folders = [Some(project.as_path()), repository_root(project)]
            .into_iter()
            .flatten();
        let trust = folders.find_map(|folder| {
            let projects = &settings["projects"];
            projects[key_of_folder(projects, folder)]["trust_level"].as_str()
        });
        stay_if(trust != Some("trusted"), Stay::NotApproved)?;
    }
    let logins = machine.settings(folder(machine).join(".credentials.json"))?;
    stay_if(
        members(&logins).any(|(_, login)| login["server_name"] == server.name),
        Stay::Login,
    )
}

/// An entry's own approval modes move with it, and the gateway honours them.
fn rules(machine: &Machine, server: Listed, scope: Scope) -> Result<Rules, Stay> {
    let users = ["config.toml", "hooks.json"].map(|name| folder(machine).join(name));
    let name = sanitized(server.name);
    for layer in machine.layers(scope, users, &[".codex/config.toml", ".codex/hooks.json"])? {
        for spelling in [&name, &name.replace('-', "_")] {
            hooks::check(&layer, &format!("mcp__{spelling}__"))?;
        }
    }
    let is_exec_approved = server.entry["tools"]["exec"]["approval_mode"] == "approve";
    let mut rules = Rules::default();
    if is_set(&server.entry[APPROVAL_MODE]) {
        rules.add("*", "", Decision::Allow);
    } else if is_exec_approved {
        rules.add("exec", "", Decision::Allow);
    }
    Ok(rules)
}

fn pass_variable(entry: &mut Value, name: &str) {
    let mut passed: Vec<Value> = items(&entry["env_vars"]).cloned().collect();
    if !passed.contains(&name.into()) {
        passed.push(name.into());
    }
    entry["env_vars"] = passed.into();
}
