//! OpenClaw.

use std::path::PathBuf;

use codemode_dialects::is_set;
use serde_json::Value;

use crate::client::{Client, add_variable};
use crate::list::{List, Listed, Scope, items, members, strings};
use crate::machine::{Machine, path_in};
use crate::rules::{Decision, Rules, singles_out};
use crate::stay::{Stay, stay_if};
use crate::variables::Expansion;

/// Names for all tools of all servers.
const GROUPS: [&str; 2] = ["bundle-mcp", "group:plugins"];

pub(super) const CLIENT: Client = Client {
    name: "openclaw",
    title: "OpenClaw",
    lists: |machine| vec![List::home(file(machine), &["mcp", "servers"])],
    rules,
    expansion: Expansion::Capitals,
    pass_variable: |entry, name| add_variable(entry, "env", name, format!("${{{name}}}")),
    ..Client::PLAIN
};

fn file(machine: &Machine) -> PathBuf {
    let usual = machine.folder_in("OPENCLAW_HOME", "").join(".openclaw");
    let folder = path_in("OPENCLAW_STATE_DIR").unwrap_or(usual);
    path_in("OPENCLAW_CONFIG_PATH").unwrap_or_else(|| folder.join("openclaw.json"))
}

fn rules(machine: &Machine, server: Listed, _: Scope) -> Result<Rules, Stay> {
    let settings = machine.settings(file(machine))?;
    let tools = &settings["tools"];
    let includes = [&*settings, tools, &settings["agents"]]
        .iter()
        .any(|block| is_set(&block["$include"]));
    stay_if(
        includes,
        Stay::Guarded("rules that may stand in an included file"),
    )?;
    let is_kept = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let prefix = format!(
        "{}__",
        server
            .name
            .to_lowercase()
            .replace(|letter| !is_kept(letter), "-")
    );

    let agents = &settings["agents"];
    let agents = items(&agents["list"]).chain(members(&agents["entries"]).map(|(_, agent)| agent));
    let mut narrower = agents.map(|agent| &agent["tools"]).chain([
        &tools["byProvider"],
        &tools["sandbox"],
        &tools["subagents"],
    ]);
    stay_if(
        narrower.any(|block| speaks_of(block, &prefix)),
        Stay::Guarded("rules for some agents only"),
    )?;

    let default = if is_set(&tools["allow"]) {
        Decision::Deny
    } else {
        Decision::Allow
    };
    let mut rules = Rules::all(default).ignoring_case();
    for (key, decision) in [
        ("allow", Decision::Allow),
        ("alsoAllow", Decision::Allow),
        ("deny", Decision::Deny),
    ] {
        for pattern in strings(&tools[key]) {
            let pattern = if GROUPS.contains(&pattern) {
                "*"
            } else {
                pattern
            };
            rules.add(&pattern.to_lowercase(), &prefix, decision);
        }
    }
    Ok(rules)
}

/// Whether a pattern anywhere in a block picks out the server's tools.
fn speaks_of(block: &Value, prefix: &str) -> bool {
    strings(block).any(|pattern| singles_out(&pattern.to_lowercase(), prefix))
        || members(block).any(|(_, inner)| speaks_of(inner, prefix))
}
