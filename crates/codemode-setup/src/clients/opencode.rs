//! opencode.

use std::path::PathBuf;

use codemode_dialects::{Dialect, is_set};
use serde_json::{Value, json};

use crate::client::{Client, Environment, add_variable};
use crate::list::{List, Listed, Scope, members};
use crate::machine::{Machine, path_in};
use crate::rules::{Decision, Rules, sanitized, singles_out};
use crate::stay::{Stay, stay_if};
use crate::variables::Expansion;

const HOME_FILES: [&str; 3] = ["config.json", "opencode.json", "opencode.jsonc"];
const PROJECT_FILES: [&str; 4] = [
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
];

pub(super) const CLIENT: Client = Client {
    name: "opencode",
    title: "opencode",
    lists,
    merges_within_scope: true,
    check,
    rules,
    // Its own `{env:NAME}` is its dialect's matter.
    expansion: Expansion::Shell,
    environment: Environment::All,
    offers_roots: true,
    entry_for: |program, arguments| json!({ "type": "local", "command": ([&[program], arguments].concat()) }),
    pass_variable: |entry, name| {
        add_variable(entry, "environment", name, format!("{{env:{name}}}"))
    },
    ..Client::PLAIN
};

fn home_files(machine: &Machine) -> impl Iterator<Item = PathBuf> {
    let usual = HOME_FILES.map(|name| machine.dot_config().join("opencode").join(name));
    usual.into_iter().chain(path_in("OPENCODE_CONFIG"))
}

fn lists(machine: &Machine) -> Vec<List> {
    let home = home_files(machine).map(|file| List::home(file, &["mcp"]));
    let project = PROJECT_FILES.map(|file| machine.project_list(file, &["mcp"]));
    let mut lists: Vec<List> = home
        .chain(project)
        .map(|list| list.in_dialect(Dialect::Opencode))
        .collect();
    for list in &mut lists {
        // Its second format keeps the servers one level down.
        let is_nested = |tree: &Value| {
            tree["mcp"]["servers"].is_object() && !tree["mcp"]["servers"]["type"].is_string()
        };
        if machine
            .settings(&list.file)
            .is_ok_and(|tree| is_nested(&tree))
        {
            list.at.push("servers".into());
        }
    }
    lists
}

fn check(machine: &Machine, server: Listed) -> Result<(), Stay> {
    let data = machine.folder_in("XDG_DATA_HOME", ".local/share");
    let logins = machine.settings(data.join("opencode/mcp-auth.json"))?;
    stay_if(is_set(&logins[server.name]["tokens"]), Stay::Login)
}

fn rules(machine: &Machine, server: Listed, scope: Scope) -> Result<Rules, Stay> {
    let prefix = format!("{}_", sanitized(server.name));
    let mut rules = Rules::all(Decision::Allow);
    for layer in machine.layers(scope, home_files(machine), &PROJECT_FILES)? {
        stay_if(
            is_set(&layer["permissions"]),
            Stay::Guarded("rules in a format that setup does not read"),
        )?;
        for (pattern, decision) in written_rules(&layer) {
            rules.add(pattern, &prefix, decision);
        }
        let mut of_agents = members(&layer["agent"]).flat_map(|(_, agent)| written_rules(agent));
        let is_singled_out = of_agents.any(|(pattern, _)| singles_out(pattern, &prefix));
        stay_if(is_singled_out, Stay::Guarded("rules for some agents only"))?;
    }
    Ok(rules)
}

/// The older `tools` come first, since `permission` overrides them.
fn written_rules(block: &Value) -> impl Iterator<Item = (&str, Decision)> {
    let permission = &block["permission"];
    let for_all = permission.is_string().then_some(("*", permission));
    let written = members(&block["tools"])
        .chain(for_all)
        .chain(members(permission));
    written.map(|(pattern, action)| (pattern, decision(action)))
}

/// An action may depend on the call's input, but for a server's tool that is always `*`.
fn decision(action: &Value) -> Decision {
    let action = action.get("*").unwrap_or(action);
    if action == true || action == "allow" {
        Decision::Allow
    } else if action == false || action == "deny" {
        Decision::Deny
    } else {
        Decision::Ask
    }
}
