//! Claude Code.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use codemode_dialects::{claude_project, is_set, key_of_folder};
use serde_json::Value;

use crate::client::{Client, Environment, add_variable, stdio_entry};
use crate::list::{List, Listed, Scope, has, items, members, strings};
use crate::machine::Machine;
use crate::rules::{Decision, Rules, matches, sanitized};
use crate::stay::{Stay, stay_if};
use crate::variables::Expansion;
use crate::{disk, hooks};

const DEFAULT_TIMEOUT_MS: u64 = 1_800_000;
const MANAGED_FOLDERS: [&str; 2] = if cfg!(windows) {
    [r"C:\Program Files\ClaudeCode", r"C:\ProgramData\ClaudeCode"]
} else {
    [
        "/etc/claude-code",
        "/Library/Application Support/ClaudeCode",
    ]
};
const PROJECT_SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

pub(super) const CLIENT: Client = Client {
    name: "claude-code",
    title: "Claude Code",
    lists,
    check,
    shows_approval: true,
    rules,
    expansion: Expansion::Shell,
    environment: Environment::All,
    complete: |entry| {
        entry["requestTimeoutMs"] = entry["timeout"]
            .as_u64()
            .unwrap_or(DEFAULT_TIMEOUT_MS)
            .into();
    },
    offers_roots: true,
    can_be_asked: true,
    entry_for: stdio_entry,
    // With no default, it would pass on the reference itself.
    pass_variable: |entry, name| add_variable(entry, "env", name, format!("${{{name}:-}}")),
    ..Client::PLAIN
};

fn folder(machine: &Machine) -> PathBuf {
    machine.folder_in("CLAUDE_CONFIG_DIR", ".claude")
}

fn state_file(machine: &Machine) -> PathBuf {
    machine
        .folder_in("CLAUDE_CONFIG_DIR", "")
        .join(".claude.json")
}

fn project(machine: &Machine) -> &Path {
    let state = machine.settings(state_file(machine)).unwrap_or_default();
    claude_project(&state["projects"], &machine.folder)
}

fn project_key(machine: &Machine, folder: &Path) -> String {
    let state = machine.settings(state_file(machine)).unwrap_or_default();
    key_of_folder(&state["projects"], folder)
}

fn lists(machine: &Machine) -> Vec<List> {
    let project = project(machine);
    let local = List {
        scope: Scope::Local,
        project: Some(project.into()),
        ..List::home(
            state_file(machine),
            &["projects", &project_key(machine, project), "mcpServers"],
        )
    };
    vec![
        List::home(state_file(machine), &["mcpServers"]),
        machine.project_list(".mcp.json", &["mcpServers"]),
        local,
    ]
}

fn settings(machine: &Machine, scope: Scope) -> Result<Vec<Rc<Value>>, Stay> {
    let managed = MANAGED_FOLDERS.map(|folder| Path::new(folder).join("managed-settings.json"));
    let files = managed
        .into_iter()
        .chain([folder(machine).join("settings.json")]);
    Ok(machine.layers(scope, files, &PROJECT_SETTINGS)?)
}

fn check(machine: &Machine, server: Listed) -> Result<(), Stay> {
    let Listed { list, name, entry } = server;
    let state = machine.settings(state_file(machine))?;
    let this_project = &state["projects"][project_key(machine, project(machine))];
    stay_if(
        has(&this_project["disabledMcpServers"], name),
        Stay::Disabled,
    )?;
    for folder in [
        folder(machine),
        machine.project_with(".claude").join(".claude"),
    ] {
        check_agents(&folder, name)?;
    }
    match list.scope {
        Scope::Home => {
            for (folder, project) in members(&state["projects"]) {
                check_same_in_project(machine, server, folder.as_ref(), project)?;
            }
        }
        Scope::Project => check_approved(machine, name, this_project)?,
        Scope::Local => {}
    }
    // It skips an address that has no transport.
    stay_if(
        is_set(&entry["url"]) && !is_set(&entry["type"]),
        Stay::Unusable,
    )?;

    let credentials = machine.settings(folder(machine).join(".credentials.json"))?;
    let is_its_login = |login: &Value| login["serverName"] == name && is_set(&login["accessToken"]);
    stay_if(
        members(&credentials["mcpOAuth"]).any(|(_, login)| is_its_login(login)),
        Stay::Login,
    )
}

/// One config serves the home scope in every project, so none may treat the server in its own way.
fn check_same_in_project(
    machine: &Machine,
    server: Listed,
    folder: &Path,
    state: &Value,
) -> Result<(), Stay> {
    let name = server.name;
    stay_if(
        has(&state["disabledMcpServers"], name),
        Stay::DisabledSomewhere,
    )?;
    let shared = machine.settings(folder.join(".mcp.json"))?;
    let has_namesake = |list: &Value| list["mcpServers"].get(name).is_some();
    stay_if(
        has_namesake(state) || has_namesake(&shared),
        Stay::Overridden,
    )?;
    check_agents(&folder.join(".claude"), name)?;

    let mut layers = settings(machine, Scope::Home)?;
    let everywhere = rules_in(&layers, server)?.policy()?;
    for file in PROJECT_SETTINGS {
        layers.push(machine.settings(folder.join(file))?);
    }
    stay_if(
        rules_in(&layers, server)?.policy() != Ok(everywhere),
        Stay::ProjectRules(folder.into()),
    )
}

/// A subagent's front matter may list the tools that it has, or lacks.
fn check_agents(folder: &Path, server: &str) -> Result<(), Stay> {
    let whole_server = format!("mcp__{}", sanitized(server));
    for file in disk::children(&folder.join("agents")) {
        if file.extension().is_some_and(|end| end == "md") {
            let text = disk::read_or_empty(&file)?;
            let front_matter = text.split("---").nth(1).unwrap_or_default();
            stay_if(
                front_matter.contains(&whole_server),
                Stay::Guarded("rules for some agents only"),
            )?;
        }
    }
    Ok(())
}

/// A checkout's own settings count only once the user has trusted it.
fn check_approved(machine: &Machine, name: &str, project: &Value) -> Result<(), Stay> {
    let is_trusted = project["hasTrustDialogAccepted"] == true;
    let approving = settings(
        machine,
        if is_trusted {
            Scope::Project
        } else {
            Scope::Home
        },
    )?;
    let refusing = settings(machine, Scope::Project)?;
    let refuses = |layer: &Value| has(&layer["disabledMcpjsonServers"], name);
    let approves = |layer: &Value| {
        layer["enableAllProjectMcpServers"] == true || has(&layer["enabledMcpjsonServers"], name)
    };
    stay_if(
        refuses(project) || refusing.iter().any(|layer| refuses(layer)),
        Stay::Disabled,
    )?;
    stay_if(
        !approves(project) && !approving.iter().any(|layer| approves(layer)),
        Stay::NotApproved,
    )
}

fn rules(machine: &Machine, server: Listed, scope: Scope) -> Result<Rules, Stay> {
    rules_in(&settings(machine, scope)?, server)
}

fn rules_in(layers: &[Rc<Value>], server: Listed) -> Result<Rules, Stay> {
    let whole_server = format!("mcp__{}", sanitized(server.name));
    let prefix = format!("{whole_server}__");
    for layer in layers {
        hooks::check(layer, &prefix)?;
        stay_if(
            !layer["allowedMcpServers"].is_null(),
            Stay::Guarded("a list of allowed servers"),
        )?;
        if items(&layer["deniedMcpServers"]).any(|denial| is_denied_by(denial, server)) {
            return Ok(Rules::all(Decision::Deny));
        }
    }

    let mut rules = Rules::default();
    // In whichever file they stand, a denial beats a question, and that beats a permission.
    for (key, decision) in [
        ("allow", Decision::Allow),
        ("ask", Decision::Ask),
        ("deny", Decision::Deny),
    ] {
        for pattern in layers
            .iter()
            .flat_map(|layer| strings(&layer["permissions"][key]))
        {
            let pattern = if pattern == whole_server {
                "*"
            } else {
                pattern
            };
            rules.add(pattern, &prefix, decision);
        }
    }
    Ok(rules)
}

fn is_denied_by(denial: &Value, server: Listed) -> bool {
    let command = strings(&server.entry["command"]).chain(strings(&server.entry["args"]));
    let is_its_url = |pattern| strings(&server.entry["url"]).any(|url| matches(pattern, url));
    denial["serverName"] == server.name
        || is_set(&denial["serverCommand"]) && strings(&denial["serverCommand"]).eq(command)
        || strings(&denial["serverUrl"]).any(is_its_url)
}
