//! Other programs' files, given as they are with `--config`.

use codemode_fixtures::{has, lacks, mock_server};
use serde_json::{Value, json};

use crate::site::{HOME, Ran, Site, finish};

const VARIABLES: &str = "const { A, B, C } = (await MCP.m.env({})).value; return [A, B, C]";

/// Runs a command with `file` as its config. The site is the home folder, and `KEY` is `k`.
fn run(site: &Site, file: &str, arguments: &[&str]) -> Ran {
    let mut command = site.command(arguments);
    finish(
        command
            .args(["--config", file])
            .env(HOME, site.0.path())
            .env("KEY", "k"),
        "",
    )
}

fn site_with(file: &str, tree: &Value) -> Site {
    let site = Site::new();
    site.write(file, &tree.to_string());
    site
}

#[track_caller]
fn variables(site: &Site, file: &str, flags: &[&str]) -> Value {
    let ran = run(site, file, &[&["run", "-e", VARIABLES], flags].concat());
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr))
}

fn with_env(env: Value) -> Value {
    json!({ "command": mock_server(&[])["command"], "env": env })
}

#[test]
fn each_dialect_is_read_as_its_client_reads_it() {
    let program = &mock_server(&[])["command"];
    let opencode = json!({ "type": "local", "command": [program], "environment": { "A": "{env:KEY}", "B": "{file:b.txt}" } });
    let gemini_tools = json!({ "shell": { "enableInteractiveShell": true } });
    for (tree, want) in [
        (
            json!({ "context_servers": { "m": with_env(json!({ "A": "a" })) } }),
            json!(["a", null, null]),
        ),
        (
            json!({ "mcp": { "m": opencode }, "tools": { "write": true } }),
            json!(["k", "b", null]),
        ),
        (
            json!({ "tools": gemini_tools, "mcpServers": { "m": with_env(json!({ "A": "$KEY/1", "B": "$ecret" })) } }),
            json!(["k/1", "$ecret", null]),
        ),
        (
            json!({ "mcpServers": { "m": with_env(json!({ "A": "$KEY", "B": "${C}${$}{KEY}", "C": "c" })) } }),
            json!(["$KEY", "c${KEY}", "c"]),
        ),
    ] {
        let site = site_with("dir/file.json", &tree);
        site.write("dir/b.txt", "b\n");
        assert_eq!(variables(&site, "dir/file.json", &[]), want, "{tree}");
    }
}

#[test]
fn of_claude_codes_projects_only_the_current_one_is_read() {
    let site = Site::new();
    let project = |a: &str| json!({ "mcpServers": { "m": with_env(json!({ "A": a })) } });
    let mut state = json!({ "projects": { "/elsewhere": project("far") } });
    site.write("state.json", &state.to_string());
    let ran = run(&site, "state.json", &["doctor"]);
    assert_eq!(ran.code, 1);
    has!(
        ran.stdout,
        "projects./elsewhere.mcpServers.m looks like one"
    );

    state["mcpServers"] = project("user")["mcpServers"].take();
    state["projects"][site.0.path().to_str().unwrap()] = project("near");
    site.write("state.json", &state.to_string());
    assert_eq!(variables(&site, "state.json", &[])[0], "near");
}

#[test]
fn doctor_fails_on_a_file_whose_servers_it_cannot_find() {
    let entry = mock_server(&[]);
    for tree in [
        entry.clone(),
        json!({ "m": entry }),
        json!({ "mcpservers": { "m": entry } }),
    ] {
        let ran = run(&site_with("file.json", &tree), "file.json", &["doctor"]);
        assert_eq!(ran.code, 1, "{tree}");
        has!(ran.stdout, "looks like one");
    }
    let hooks = json!({ "statusLine": { "type": "command", "command": "date" } });
    assert_eq!(
        run(&site_with("file.json", &hooks), "file.json", &["doctor"]).code,
        0
    );
}

#[cfg(unix)]
#[test]
fn a_tilde_is_the_home_folder_and_an_env_file_is_taken_as_written() {
    let entry = json!({ "command": "~/server", "cwd": "~/", "envFile": "~/keys.env" });
    let site = site_with("file.json", &json!({ "mcpServers": { "m": entry } }));
    std::os::unix::fs::symlink(
        codemode_fixtures::program("mock-server"),
        site.path("server"),
    )
    .unwrap();
    site.write(
        "keys.env",
        "\u{FEFF}# Keys.\r\nexport A=pa$word#1\r\nB = \"two\\nlines\" # Note.\r\nC=two words\r\n",
    );
    assert_eq!(
        variables(&site, "file.json", &[]),
        json!(["pa$word#1", "two\nlines", "two words"])
    );
}

#[test]
fn the_workspace_folder_of_a_home_config_must_be_given() {
    let tree = json!({ "mcpServers": { "m": with_env(json!({ "A": "${workspaceFolder}" })) } });
    let site = site_with(".cursor/mcp.json", &tree);
    site.write("work/file", "");
    assert_eq!(
        variables(&site, ".cursor/mcp.json", &["--workspace", "work"])[0],
        json!(site.path("work"))
    );
    has!(
        run(&site, ".cursor/mcp.json", &["doctor"]).stdout,
        "FAIL server m",
        "--workspace"
    );
}

#[test]
fn codexs_approval_modes_gate_calls_and_other_guards_get_a_warning() {
    let site = Site::new();
    let program = &mock_server(&[])["command"];
    let modes = "sandboxEnabled = true\ntools.say.approval_mode = 'prompt'";
    site.write(
        "config.TOML",
        &format!("[mcp_servers.m]\ncommand = {program}\n{modes}"),
    );
    let code = "await MCP.m.stats({}); text('ran'); await MCP.m.say({ text: '' })";
    let ran = run(&site, "config.TOML", &["run", "-e", code]);
    has!(ran.stdout, "ran");
    has!(
        ran.stderr,
        "needs approval",
        "mcp_servers.m.sandboxEnabled is another program's guard"
    );
}

#[test]
fn a_glob_in_the_models_spelling_is_corrected_and_fails_doctor() {
    for (glob, code) in [
        ("mcp__m__say", 1),
        ("m__say", 1),
        ("MCP.m.say", 1),
        ("for_another_day", 0),
    ] {
        let tree = json!({ "tools": { "deny": [glob] }, "mcpServers": { "m": mock_server(&[]) } });
        let ran = run(&site_with("file.json", &tree), "file.json", &["doctor"]);
        assert_eq!(ran.code, code, "{glob}: {}", ran.stdout);
        assert_eq!(
            ran.stdout.contains("mcp:m:say"),
            code == 1,
            "{}",
            ran.stdout
        );
    }
}

#[test]
fn a_wrong_type_is_told_in_plain_words() {
    let site = site_with(
        "file.json",
        &json!({ "tools": { "codeMode": { "timeoutMs": "long" } } }),
    );
    let ran = run(&site, "file.json", &["doctor"]);
    has!(ran.stderr, "a whole number");
    lacks!(ran.stderr, "u64");
}

#[test]
fn a_slip_from_pasting_is_named() {
    for (file, text, cause) in [
        ("file.json", "```json\n{}\n```\n", "Markdown fence"),
        ("file.json", "\n", "the file is empty"),
        ("file.toml", "model =\u{A0}'m'\n", "no-break space"),
    ] {
        let site = Site::new();
        site.write(file, text);
        has!(run(&site, file, &["doctor"]).stderr, cause);
    }
}
