//! Windsurf.

use codemode_dialects::is_set;

use crate::client::{Client, Environment, add_variable};
use crate::list::{List, Listed, Scope};
use crate::machine::Machine;
use crate::stay::{Stay, stay_if};
use crate::variables::Expansion;

const FOLDERS: [&str; 2] = [".codeium/windsurf", ".codeium/windsurf-next"];

pub(super) const CLIENT: Client = Client {
    name: "windsurf",
    title: "Windsurf",
    lists: |machine| {
        let files = FOLDERS.map(|folder| machine.home.join(folder).join("mcp_config.json"));
        files.map(|file| List::home(file, &["mcpServers"])).into()
    },
    check,
    expansion: Expansion::Editor {
        always_has_project: false,
    },
    environment: Environment::All,
    pass_variable: |entry, name| add_variable(entry, "env", name, format!("${{env:{name}}}")),
    ..Client::PLAIN
};

fn check(machine: &Machine, server: Listed) -> Result<(), Stay> {
    let hooks = [server.list.file.with_file_name("hooks.json")];
    let layers = machine.layers(Scope::Project, hooks, &[".windsurf/hooks.json"])?;
    let is_hooked = layers
        .iter()
        .any(|layer| is_set(&layer["hooks"]["pre_mcp_tool_use"]));
    stay_if(is_hooked, Stay::Guarded("a hook"))
}
