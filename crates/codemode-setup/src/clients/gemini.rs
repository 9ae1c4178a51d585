//! Gemini CLI.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use codemode_dialects::{Dialect, document, is_set};
use serde_json::Value;

use crate::client::{Client, Environment, add_variable};
use crate::list::{List, Listed, Scope, has, items, members, strings};
use crate::machine::Machine;
use crate::rules::{Decision, Rules, matches, sanitized};
use crate::stay::{Stay, stay_if};
use crate::variables::Expansion;
use crate::{disk, hooks};

const DEFAULT_TIMEOUT_MS: u64 = 600_000;
const PROJECT_SETTINGS: &str = ".gemini/settings.json";

pub(super) const CLIENT: Client = Client {
    name: "gemini",
    title: "Gemini CLI",
    lists: |machine| {
        let home = List::home(folder(machine).join("settings.json"), &["mcpServers"]);
        let project = machine.project_list(PROJECT_SETTINGS, &["mcpServers"]);
        vec![
            home.in_dialect(Dialect::Gemini),
            project.in_dialect(Dialect::Gemini),
        ]
    },
    check,
    shows_approval: true,
    rules,
    expansion: Expansion::Shell,
    environment: Environment::AllButSecrets,
    complete: |entry| {
        if entry["requestTimeoutMs"].is_null() {
            entry["requestTimeoutMs"] = DEFAULT_TIMEOUT_MS.into();
        }
    },
    offers_roots: true,
    pass_variable: |entry, name| add_variable(entry, "env", name, format!("${name}")),
    approve_ahead: Some(|entry| entry["trust"] = true.into()),
    ..Client::PLAIN
};

fn folder(machine: &Machine) -> PathBuf {
    machine.folder_in("GEMINI_CLI_HOME", "").join(".gemini")
}

fn settings(machine: &Machine, scope: Scope) -> Result<Vec<Rc<Value>>, Stay> {
    Ok(machine.layers(
        scope,
        [folder(machine).join("settings.json")],
        &[PROJECT_SETTINGS],
    )?)
}

fn check(machine: &Machine, server: Listed) -> Result<(), Stay> {
    let switches = machine.settings(folder(machine).join("mcp-server-enablement.json"))?;
    stay_if(
        switches[server.name.to_lowercase()]["enabled"] == false,
        Stay::Disabled,
    )?;
    if let Some(project) = &server.list.project {
        stay_if(!is_trusted(machine, project)?, Stay::NotApproved)?;
    }
    let logins = machine.settings(folder(machine).join("mcp-oauth-tokens.json"))?;
    stay_if(
        items(&logins).any(|login| login["serverName"] == server.name),
        Stay::Login,
    )
}

/// The longest path that holds the project decides.
fn is_trusted(machine: &Machine, project: &Path) -> Result<bool, Stay> {
    let settings = machine.settings(folder(machine).join("settings.json"))?;
    if settings["security"]["folderTrust"]["enabled"] == false {
        return Ok(true);
    }
    let folders = machine.settings(folder(machine).join("trustedFolders.json"))?;
    let holds_project = |(path, level): &(&str, &Value)| {
        let path = Path::new(path);
        let top = if *level == "TRUST_PARENT" {
            path.parent()
        } else {
            Some(path)
        };
        top.is_some_and(|top| project.starts_with(top))
    };
    let nearest = members(&folders)
        .filter(holds_project)
        .max_by_key(|(path, _)| path.len());
    Ok(nearest.is_some_and(|(_, level)| level != "DO_NOT_TRUST"))
}

fn rules(machine: &Machine, server: Listed, scope: Scope) -> Result<Rules, Stay> {
    let layers = settings(machine, scope)?;
    let name = sanitized(server.name);
    // Older versions named a tool by its server only where two had the same name.
    let prefixes = [format!("mcp_{name}_"), format!("{name}__"), String::new()];
    let mut rules = Rules::default();
    if server.entry["trust"] == true {
        rules.add("*", "", Decision::Allow);
    }
    for layer in &layers {
        let allowed = &layer["mcp"]["allowed"];
        if has(&layer["mcp"]["excluded"], server.name)
            || is_set(allowed) && !has(allowed, server.name)
        {
            return Ok(Rules::all(Decision::Deny));
        }
        hooks::check(layer, &prefixes[0])?;
        stay_if(
            is_set(&layer["tools"]["sandbox"]),
            Stay::Needs("the client's own sandbox"),
        )?;
    }
    for (key, decision) in [
        ("allowed", Decision::Allow),
        ("confirmationRequired", Decision::Ask),
        ("exclude", Decision::Deny),
    ] {
        // A bare name is most often one of the client's own tools, so it only ever denies.
        let prefixes = if decision == Decision::Deny {
            &prefixes[..]
        } else {
            &prefixes[..2]
        };
        for pattern in layers
            .iter()
            .flat_map(|layer| strings(&layer["tools"][key]))
        {
            if let Some(prefix) = prefixes.iter().find(|prefix| is_for(pattern, prefix)) {
                rules.add(pattern, prefix, decision);
            }
        }
    }
    add_policies(machine, server.name, &prefixes[0], &mut rules)?;
    Ok(rules)
}

fn is_for(pattern: &str, prefix: &str) -> bool {
    match prefix {
        "" => !pattern.starts_with("mcp_") && !pattern.contains("__") && !pattern.contains('('),
        _ => pattern.starts_with(prefix) || pattern.ends_with('*') && matches(pattern, prefix),
    }
}

/// The rules in `policies/*.toml`, of which the one with the highest priority decides.
fn add_policies(
    machine: &Machine,
    server: &str,
    prefix: &str,
    rules: &mut Rules,
) -> Result<(), Stay> {
    let mut files = disk::children(&folder(machine).join("policies"));
    files.retain(|file| document::is_toml(file));
    let files = machine.layers(Scope::Home, files, &[])?;
    let mut policies: Vec<&Value> = files.iter().flat_map(|file| items(&file["rule"])).collect();
    policies.sort_by_key(|policy| policy["priority"].as_i64());
    for policy in policies {
        let prefix = match policy["mcpName"].as_str() {
            Some(pattern) if matches(pattern, server) => "",
            Some(_) => continue,
            None => prefix,
        };
        let decision = match policy["decision"].as_str() {
            Some("allow") => Decision::Allow,
            Some("deny") => Decision::Deny,
            _ => Decision::Ask,
        };
        // A rule with a condition is kept as if the condition always held, unless it grants.
        let is_conditional = ["argsPattern", "modes", "toolAnnotations", "subagent"]
            .iter()
            .any(|key| is_set(&policy[key]));
        if is_conditional && decision == Decision::Allow
            || is_set(&policy["commandPrefix"])
            || is_set(&policy["commandRegex"])
        {
            continue;
        }
        let every_tool = policy["toolName"].is_null().then_some("*");
        for pattern in strings(&policy["toolName"]).chain(every_tool) {
            rules.add(pattern, prefix, decision);
        }
    }
    Ok(())
}
