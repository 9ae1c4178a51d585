//! What each operating system does in its own way. These tests run on all of them.

use std::fs::File;

use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{assert_private, eventually, has, lacks, mock_server};
use serde_json::{Value, json};

use crate::site::{HOME, Site, codemode, finish, stats};

/// Where desktop programs keep their settings, below the home folder.
const APPLICATIONS: &str = cfg_select! {
    windows => "AppData/Roaming",
    target_os = "macos" => "Library/Application Support",
    _ => ".config",
};

const AWKWARD: [&str; 8] = [
    "two words",
    "",
    "a&b|c",
    "<^>",
    "(x)",
    "C:\\a b\\",
    "é€",
    "{\"a\": 1}",
];

#[test]
fn a_server_gets_its_arguments_as_they_were_written() {
    let config = json!({ "mcpServers": { "m": mock_server(&AWKWARD) } });
    let mut gateway = Gateway::start(codemode(), &config);
    assert_eq!(stats(&mut gateway)["arguments"], json!(AWKWARD));
}

#[cfg(windows)]
#[test]
fn a_server_may_be_a_cmd_file_on_its_own_path() {
    let site = Site::new();
    let server = codemode_fixtures::program("mock-server");
    // As npm installs them: one script for a Unix shell, and one for `cmd.exe`.
    site.write("bin folder/npx", "#!/bin/sh\n");
    site.write(
        "bin folder/npx.cmd",
        &format!("@\"{}\" %*\r\n", server.display()),
    );
    let entry =
        json!({ "command": "npx", "args": AWKWARD, "env": { "Path": site.path("bin folder") } });
    let mut gateway = Gateway::start(codemode(), &json!({ "mcpServers": { "m": entry } }));
    assert_eq!(stats(&mut gateway)["arguments"], json!(AWKWARD));
    let variables = gateway.value("return Object.keys((await MCP.m.env({})).value)");
    has!(
        variables.to_string().to_uppercase(),
        "SYSTEMROOT",
        "TEMP",
        "APPDATA",
        "USERPROFILE"
    );
}

#[test]
fn what_a_server_has_started_ends_with_the_gateway() {
    // Only Windows ends them for a gateway that is killed.
    for is_killed in [false, cfg!(windows)] {
        let site = Site::new();
        site.write("lock", "");
        let helper = format!("--helper={}", site.path("lock").display());
        let config = json!({ "mcpServers": { "m": mock_server(&["--stubborn", &helper]) } });
        let mut gateway = Gateway::start(codemode(), &config);
        let is_free = || File::open(site.path("lock")).unwrap().try_lock().is_ok();
        eventually("the helper runs", || !is_free());
        if is_killed {
            gateway.process.kill().unwrap();
        }
        drop(gateway);
        eventually("the helper is gone", is_free);
    }
}

#[test]
fn a_trace_is_for_its_owner_alone() {
    let site = Site::new();
    site.output(&["run", "-e", "return 1", "--trace", "trace.jsonl"]);
    assert_private(&site.path("trace.jsonl"));
}

#[test]
fn setup_finds_each_clients_file_and_undoes_its_work() {
    let site = Site::new();
    let project = site.path("work");
    let spelt = project.to_str().unwrap();
    // On Windows, Claude Code writes forward slashes and Codex writes small letters.
    let (claudes, codexs) = if cfg!(windows) {
        (spelt.replace('\\', "/"), spelt.to_lowercase())
    } else {
        (spelt.into(), spelt.into())
    };
    let servers = json!({ "original": mock_server(&[]) });
    let listed = |key: &str| format!("{:#}", json!({ key: servers }));
    let zed = if cfg!(windows) {
        "AppData/Roaming/Zed"
    } else {
        ".config/zed"
    };
    let files = [
        (
            format!("{APPLICATIONS}/Claude/claude_desktop_config.json"),
            listed("mcpServers"),
        ),
        (
            format!("{APPLICATIONS}/Code/User/mcp.json"),
            listed("servers"),
        ),
        (format!("{zed}/settings.json"), listed("context_servers")),
        (".cursor/mcp.json".into(), listed("mcpServers")),
        (".gemini/settings.json".into(), listed("mcpServers")),
        (
            ".codeium/windsurf/mcp_config.json".into(),
            listed("mcpServers"),
        ),
        (
            ".claude.json".into(),
            format!(
                "{:#}",
                json!({ "projects": { claudes: { "mcpServers": servers } } })
            ),
        ),
        (
            "work/.codex/config.toml".into(),
            format!(
                "[mcp_servers.original]\r\ncommand = {}\r\n",
                servers["original"]["command"]
            ),
        ),
    ];
    site.write(
        ".codex/config.toml",
        &format!(
            "[projects.{}]\ntrust_level = 'trusted'\n",
            Value::from(codexs)
        ),
    );
    for (file, text) in &files {
        site.write(file, text);
    }
    let setup = |flags: &[&str]| {
        let mut command = site.command(&["setup", "--yes"]);
        command
            .env(HOME, site.0.path())
            .env("APPDATA", site.path("AppData/Roaming"));
        let ran = finish(command.args(flags).current_dir(&project), "");
        assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
        ran.stdout
    };

    let report = setup(&[]);
    lacks!(report, "FAIL", "stays");
    for (file, _) in &files {
        has!(site.read(file), "serve", "--config");
        lacks!(site.read(file), "mock-server");
    }
    for config in std::fs::read_dir(site.path(".config/codemode")).unwrap() {
        let config = config.unwrap().path();
        if !config.ends_with(".gitignore") {
            assert_private(&config);
        }
    }
    setup(&["--undo"]);
    for (file, text) in &files {
        assert_eq!(&site.read(file), text);
    }
}
