//! Cursor. The editor keeps its switches and logins in a database, which is not read; its command
//! line keeps them in files.

use std::path::Path;

use codemode_dialects::is_set;
use serde_json::Value;

use crate::client::{Client, Environment, add_variable};
use crate::disk;
use crate::list::{List, Listed, Scope, has, strings};
use crate::machine::Machine;
use crate::rules::{Decision, Rules};
use crate::stay::{Stay, stay_if};
use crate::variables::{Expansion, PROJECT_VARIABLE};

pub(super) const CLIENT: Client = Client {
    name: "cursor",
    title: "Cursor",
    lists: |machine| {
        vec![
            List::home(machine.home.join(".cursor/mcp.json"), &["mcpServers"]),
            machine.project_list(".cursor/mcp.json", &["mcpServers"]),
        ]
    },
    check,
    rules,
    expansion: Expansion::Editor {
        always_has_project: true,
    },
    environment: Environment::All,
    complete: split_command,
    offers_roots: true,
    can_be_asked: true,
    pass_variable: |entry, name| match name {
        PROJECT_VARIABLE => add_variable(entry, "env", name, "${workspaceFolder}"),
        _ => add_variable(entry, "env", name, format!("${{env:{name}}}")),
    },
    ..Client::PLAIN
};

fn check(machine: &Machine, server: Listed) -> Result<(), Stay> {
    for project in disk::children(&machine.home.join(".cursor/projects")) {
        let disabled = machine.settings(project.join("mcp-disabled.json"))?;
        stay_if(has(&disabled, server.name), Stay::DisabledSomewhere)?;
        let logins = machine.settings(project.join("mcp-auth.json"))?;
        stay_if(is_set(&logins[server.name]["tokens"]), Stay::Login)?;
    }
    let hooks = [machine.home.join(".cursor/hooks.json")];
    let layers = machine.layers(Scope::Project, hooks, &[".cursor/hooks.json"])?;
    let is_hooked = layers
        .iter()
        .any(|layer| is_set(&layer["hooks"]["beforeMCPExecution"]));
    stay_if(is_hooked, Stay::Guarded("a hook"))
}

fn rules(machine: &Machine, server: Listed, scope: Scope) -> Result<Rules, Stay> {
    let files =
        ["cli-config.json", "permissions.json"].map(|name| machine.home.join(".cursor").join(name));
    let layers = machine.layers(
        scope,
        files,
        &[".cursor/cli.json", ".cursor/permissions.json"],
    )?;
    let prefix = format!("{}:", server.name);
    let mut rules = Rules::default();
    for pattern in layers
        .iter()
        .flat_map(|layer| strings(&layer["mcpAllowlist"]))
    {
        rules.add(pattern, &prefix, Decision::Allow);
    }
    for (key, decision) in [("allow", Decision::Allow), ("deny", Decision::Deny)] {
        let written = layers
            .iter()
            .flat_map(|layer| strings(&layer["permissions"][key]));
        for pattern in written.filter_map(|rule| rule.strip_prefix("Mcp(")?.strip_suffix(')')) {
            rules.add(pattern, &prefix, decision);
        }
    }
    Ok(rules)
}

/// It takes a whole command line for `command`.
fn split_command(entry: &mut Value) {
    let Some(line) = entry["command"].as_str().map(String::from) else {
        return;
    };
    let words: Vec<&str> = line.split_whitespace().collect();
    // A path may have spaces of its own.
    let is_path = (line.starts_with(['$', '~']) || Path::new(&line).has_root())
        && !words
            .first()
            .is_some_and(|first| Path::new(first).is_file());
    if let [program, arguments @ ..] = &words[..]
        && !arguments.is_empty()
        && !is_path
    {
        let given = entry["args"].as_array().cloned().unwrap_or_default();
        entry["command"] = (*program).into();
        entry["args"] = arguments
            .iter()
            .map(|&word| Value::from(word))
            .chain(given)
            .collect();
    }
}
