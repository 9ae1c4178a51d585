//! `codemode setup`, in a home folder of its own.

mod asking;
mod files;
mod meaning;
mod noise;
mod rules;

use std::path::{Path, PathBuf};
use std::process::Command;

use codemode::Config;
use codemode_fixtures::{has, mock_server};
use serde_json::{Value, json};

use crate::site::{Ran, Site, codemode, finish};

const CLAUDE: &str = ".claude.json";
const CODEX: &str = ".codex/config.toml";
const CURSOR: &str = ".cursor/mcp.json";
const GEMINI: &str = ".gemini/settings.json";
const OPENCLAW: &str = ".openclaw/openclaw.json";
const OPENCODE: &str = ".config/opencode/opencode.jsonc";
const VS_CODE: &str = ".config/Code/User/mcp.json";
const ZED: &str = ".config/zed/settings.json";

/// A home folder, with the current project in `work`.
struct Home(Site);

impl Home {
    fn new() -> Self {
        let site = Site::new();
        std::fs::create_dir(site.path("work")).unwrap();
        Self(site)
    }

    fn with(files: &[(&str, Value)]) -> Self {
        let home = Self::new();
        for (file, tree) in files {
            home.put(file, tree);
        }
        home
    }

    fn put(&self, file: &str, tree: &Value) {
        self.0.write(file, &format!("{tree:#}"));
    }

    fn project(&self) -> String {
        self.0.path("work").to_str().unwrap().into()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.0.command(arguments);
        command
            .env("HOME", self.0.0.path())
            .current_dir(self.project());
        command
    }

    fn run(&self, flags: &[&str]) -> Ran {
        finish(self.command(&["setup"]).args(flags), "")
    }

    /// What a setup that must succeed says.
    #[track_caller]
    fn setup(&self, flags: &[&str]) -> String {
        let ran = self.run(&[&["--yes"], flags].concat());
        assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
        ran.stdout
    }

    fn git(&self, arguments: &[&str]) {
        let mut git = Command::new("git");
        assert!(
            git.args(arguments)
                .current_dir(self.project())
                .output()
                .unwrap()
                .status
                .success()
        );
    }

    fn tree(&self, file: &str) -> Value {
        tree(&self.0.path(file))
    }

    /// The keys of an object in a file.
    fn names(&self, file: &str, pointer: &str) -> Vec<String> {
        let tree = self.tree(file);
        tree.pointer(pointer)
            .unwrap()
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect()
    }

    /// The config of the gateway whose entry this is.
    fn config_path(&self, file: &str, pointer: &str) -> PathBuf {
        let tree = self.tree(file);
        let entry = tree
            .pointer(pointer)
            .unwrap_or_else(|| panic!("no {pointer} in {tree}"));
        let words = match &entry["command"] {
            Value::Array(words) => words.clone(),
            program => [
                std::slice::from_ref(program),
                &entry["args"].as_array().unwrap()[..],
            ]
            .concat(),
        };
        assert_eq!(
            words[..3],
            [json!(codemode()), json!("serve"), json!("--config")]
        );
        words[3].as_str().unwrap().into()
    }

    /// Runs a cell with the config of a gateway, from another folder than the project.
    fn cell(&self, config: &Path, code: &str, variables: &[(&str, &str)]) -> Ran {
        let mut command = self.command(&["run", "-e", code, "--config"]);
        finish(
            command
                .arg(config)
                .current_dir("/")
                .envs(variables.iter().copied()),
            "",
        )
    }

    #[track_caller]
    fn value(&self, config: &Path, code: &str, variables: &[(&str, &str)]) -> Value {
        let ran = self.cell(config, code, variables);
        serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}{}", ran.stdout, ran.stderr))
    }

    /// The servers that answer behind a gateway.
    #[track_caller]
    fn behind(&self, file: &str, pointer: &str) -> Value {
        let code = "for (const name of Object.keys(MCP)) await MCP[name].echo({}); return Object.keys(MCP).sort()";
        self.value(&self.config_path(file, pointer), code, &[])
    }

    /// Checks that setup leaves a file alone, for this reason.
    #[track_caller]
    fn stays(&self, file: &str, reason: &str) {
        let before = self.0.read(file);
        has!(self.setup(&[]), "stays", reason);
        assert_eq!(self.0.read(file), before);
    }
}

fn tree(file: &Path) -> Value {
    Value::clone(Config::load(file).unwrap().document())
}

/// The mock server's entry, with more keys.
fn server(more: Value) -> Value {
    let mut entry = mock_server(&[]);
    entry
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    entry
}

/// A file that lists the mock server under these names.
fn listing(names: &[&str]) -> Value {
    let servers: Value = names.iter().map(|&name| (name, mock_server(&[]))).collect();
    json!({ "mcpServers": servers })
}

/// The mock server in Codex's file.
fn codex_server(name: &str, more: &str) -> String {
    format!(
        "[mcp_servers.{name}]\ncommand = {}\n{more}",
        mock_server(&[])["command"]
    )
}
