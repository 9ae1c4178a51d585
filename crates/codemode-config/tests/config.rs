//! Config files as people write them.

use std::time::Duration;

use codemode_config::{Config, Endpoint, SearchModel, Surface};
use serde_json::{Value, json};

fn load(name: &str, text: &str) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(name);
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(&file, text).unwrap();
    Config::load(&file).map_err(|error| error.to_string())
}

/// Each server as plain data.
fn servers(config: &Config) -> Value {
    let servers = config.servers().iter().map(|server| {
        let endpoint = match &server.endpoint {
            Ok(Endpoint::Stdio {
                command, args, env, ..
            }) => json!([command, args, env]),
            Ok(Endpoint::Http {
                url,
                headers,
                oauth,
                ..
            }) => json!([url, headers, oauth.client_id, oauth.scopes]),
            Ok(_) => unreachable!(),
            Err(problem) => json!(problem),
        };
        (
            server.name.clone(),
            json!([endpoint, server.include_tools, server.exclude_tools]),
        )
    });
    servers.collect()
}

const PACKAGE: &str = env!("CARGO_PKG_NAME");

#[test]
fn other_programs_files_work_as_they_are() {
    let local = json!([["run", ["-p", "80"], [["WHO", PACKAGE]]], null, []]);
    let remote = json!([
        [
            "https://h/mcp",
            [["Authorization", format!("Bearer {PACKAGE}")]],
            null,
            []
        ],
        ["a*"],
        ["ab"]
    ]);
    for (name, text, want) in [
        (
            "claude_desktop_config.json",
            concat!(
                r#"{ "preferences": {}, "mcpServers": { "s": { "command": "run", "#,
                r#""args": ["-p", "80"], "env": { "WHO": "codemode-config" } } } }"#,
            ),
            &local,
        ),
        (
            ".mcp.json",
            concat!(
                r#"{ "mcpServers": { "s": { "type": "stdio", "command": "${NO_SUCH:-run}", "#,
                r#""args": ["-p", "80"], "env": { "WHO": "${CARGO_PKG_NAME}" } } } }"#,
            ),
            &local,
        ),
        (
            ".vscode/mcp.json",
            concat!(
                r#"{ "inputs": [], "servers": { "s": { "command": "run", "args": ["-p", 80], "#,
                r#""env": { "WHO": "${env:CARGO_PKG_NAME}", "GONE": null } },"#,
                "\n              ",
                r#""off": { "command": "x", "disabled": true } } }"#,
            ),
            &local,
        ),
        (
            "config.toml",
            "model = 'm'\n[agents]\nmax_threads = 2\n\
             [mcp_servers.s]\ncommand = 'run'\nargs = ['-p', '80']\nenv_vars = ['NO_SUCH']\n\
             [mcp_servers.s.env]\nWHO = 'codemode-config'\n\
             [mcp_servers.off]\ncommand = 'x'\nenabled = false\n",
            &local,
        ),
        (
            "config.toml",
            "[mcp_servers.s]\nurl = 'https://h/mcp'\nbearer_token_env_var = 'CARGO_PKG_NAME'\n\
             enabled_tools = ['a*']\ndisabled_tools = ['ab']\n",
            &remote,
        ),
        (
            "openclaw.json",
            "{ gateway: { port: 1 }, models: { providers: { p: { apiKey: { source: 'env' } } } }, \
               mcp: { servers: { s: { url: 'https://h/mcp',
               transport: 'streamable-http', auth: 'oauth', \
               headers: { Authorization: 'Bearer ${CARGO_PKG_NAME}' },
               toolFilter: { include: ['a*'], exclude: ['ab'] } } } } }",
            &remote,
        ),
        (
            ".cursor/mcp.json",
            concat!(
                r#"{ "mcpServers": { "s": { "url": "https://h/mcp", "#,
                r#""auth": { "CLIENT_ID": "me", "scopes": ["read"] } } } }"#,
            ),
            &json!([["https://h/mcp", [], "me", ["read"]], null, []]),
        ),
    ] {
        let comment = if name.ends_with("toml") {
            "# mine\n"
        } else {
            "// mine\n"
        };
        // With a byte order mark, a comment, Windows line ends and trailing commas.
        let untidy = format!("\u{FEFF}{comment}{text}")
            .replace('\n', "\r\n")
            .replace("\" }", "\", }");
        for text in [text, &untidy] {
            let config = load(name, text).unwrap();
            assert_eq!(servers(&config), json!({ "s": want }), "{text}");
            let warnings = config.warnings();
            assert!(warnings.is_empty(), "{text}: {warnings:?}");
        }
    }
}

#[test]
fn an_editors_folder_and_env_file_are_found() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join(".cursor")).unwrap();
    std::fs::write(
        folder.path().join(".env"),
        "\u{FEFF}# keys\r\nA=1\r\nexport B=\"two words\"\r\n",
    )
    .unwrap();
    let text = "{ mcpServers: { s: { command: '${workspaceFolder}${/}run', envFile: \
                '${workspaceFolder}/.env', env: { A: 3 } } } }";
    std::fs::write(folder.path().join(".cursor/mcp.json"), text).unwrap();
    let config = Config::load(folder.path().join(".cursor/mcp.json")).unwrap();
    assert_eq!(
        servers(&config)["s"][0],
        json!([
            folder.path().join("run"),
            [],
            [["A", "1"], ["B", "two words"], ["A", "3"]]
        ])
    );
}

#[test]
fn a_server_that_cannot_start_says_why_and_harms_no_other() {
    let text = "{ servers: { a: { command: '${NO_SUCH}' }, b: { url: '${input:key}' }, c: {}, d: \
                { command: 'x', tool_timeout_sec: 2 } } }";
    let config: Config = text.parse().unwrap();
    for (name, named) in [
        ("a", "NO_SUCH is not set"),
        ("b", "${input:key} is a prompt"),
        ("c", "`command` or a `url`"),
    ] {
        assert!(
            servers(&config)[name][0].as_str().unwrap().contains(named),
            "{name}"
        );
    }
    assert_eq!(
        config.servers()[3].request_timeout,
        Some(Duration::from_secs(2))
    );
}

#[test]
fn an_error_names_the_place_and_shows_no_value() {
    for (name, text, parts) in [
        (
            "c.json",
            "{ tools: { codeMode: { timeoutMS: 5 } } }",
            &["tools.codeMode.timeoutMS", "`timeoutMs`"][..],
        ),
        (
            "c.json",
            "{ tools: { codeMode: { maxWaitMs: 'private' } } }",
            &["tools.codeMode.maxWaitMs", "expected"],
        ),
        (
            "c.json",
            "{ tools: { codeMode: { languages: [] } } }",
            &["tools.codeMode.languages"],
        ),
        (
            "c.json",
            "{ tools: { codeMode: { runtime: 'v8' } } }",
            &["tools.codeMode.runtime", "quickjs-wasi"],
        ),
        (
            "c.json",
            "{ tools: { codeMode: 'yes' } }",
            &["tools.codeMode", "true, false or an object"],
        ),
        ("c.json", "{ tools: { deny: 'private' } }", &["tools.deny"]),
        (
            "c.json",
            "{ agents: { list: [{ id: 'a', tools: { swarm: { max: 1 } } }] } }",
            &["agents.list[0].tools.swarm.max"],
        ),
        (
            "c.json",
            "{ servers: { s: { headers: 'Bearer private' } } }",
            &["servers.s.headers"],
        ),
        (
            "c.json",
            "{ servers: { s: {} }, mcp: { servers: { s: {} } } }",
            &["mcp.servers.s", "servers.s"],
        ),
        (
            "c.json",
            "{ tools: {\n deny: ['a'],\n deny: [] } }",
            &["c.json:", "\"deny\" stands twice"],
        ),
        ("c.json", "{\n  a: 1\n  b: 2 }", &["c.json:3:3"]),
        ("c.json", "", &["c.json:1:1"]),
        ("c.json", "[]", &["expected an object"]),
        ("c.json", &"[".repeat(100_000), &["64 levels"]),
        ("c.toml", "a = 1\nkey = private", &["c.toml:2:7"]),
    ] {
        let error = load(name, text).unwrap_err();
        assert!(
            parts.iter().all(|part| error.contains(part)) && !error.contains("private"),
            "{error}"
        );
    }
}

#[test]
fn numbers_are_clamped_and_slips_warned_of() {
    let text = "{ tools: { denny: [], codeMode: { timeoutMs: -5, memoryLimitBytes: 1e30, \
                maxSearchLimit: 3, searchDefaultLimit: 9 } },
        agents: { defaults: { agentRuntime: { id: 'x' } } } }";
    let config: Config = text.parse().unwrap();
    let limits = &config.tools(None).code_mode;
    assert_eq!(limits.timeout_ms, 100);
    assert_eq!(limits.memory_limit_bytes, 1 << 30);
    assert_eq!(limits.search_default_limit, 3);
    let named = [
        "`deny`",
        "timeoutMs",
        "memoryLimitBytes",
        "searchDefaultLimit",
        "agents.defaults.agentRuntime",
    ];
    assert_eq!(config.warnings().len(), named.len());
    for (warning, part) in config.warnings().iter().zip(named) {
        assert!(warning.contains(part), "{warning}");
    }
}

#[test]
fn the_library_opts_in_and_the_command_line_opts_out() {
    use Surface::{CodeMode, Direct, ToolSearch};
    for (tools, library, program) in [
        (json!({}), Direct, CodeMode),
        (json!({ "codeMode": {} }), Direct, CodeMode),
        (json!({ "codeMode": false }), Direct, Direct),
        (
            json!({ "codeMode": { "enabled": true } }),
            CodeMode,
            CodeMode,
        ),
        (json!({ "toolSearch": true }), CodeMode, CodeMode),
        (
            json!({ "toolSearch": { "mode": "directory" } }),
            ToolSearch,
            ToolSearch,
        ),
        (
            json!({ "toolSearch": { "mode": "tools" }, "codeMode": {} }),
            ToolSearch,
            CodeMode,
        ),
        (
            json!({ "toolSearch": { "mode": "tools" }, "codeMode": false }),
            ToolSearch,
            ToolSearch,
        ),
    ] {
        let config = Config::from_value(json!({ "tools": tools })).unwrap();
        assert_eq!(config.tools(None).surface, library, "{tools}");
        let config = config.with_code_mode_by_default();
        assert_eq!(config.tools(None).surface, program, "{tools}");
    }
}

#[test]
fn an_agents_limits_merge_key_by_key_and_its_policy_only_narrows() {
    let text = "{ tools: { codeMode: { enabled: true, timeoutMs: 500 }, allow: ['a*'], deny: \
                ['x'] },
        agents: { list: [{ id: 'w', tools: { codeMode: { maxToolCalls: 2 }, allow: ['*'], deny: \
                ['y'] } }] } }";
    let config: Config = text.parse().unwrap();
    let tools = config.tools(Some("w"));
    assert_eq!(tools.surface, Surface::CodeMode);
    assert_eq!(tools.code_mode.timeout_ms, 500);
    assert_eq!(tools.code_mode.max_tool_calls, 2);
    assert_eq!(
        json!([tools.allow, tools.deny]),
        json!([[["a*"], ["*"]], ["x", "y"]])
    );
    assert_eq!(config.tools(None).code_mode.max_tool_calls, 10_000);
}

#[test]
fn credentials_are_known_wherever_they_stand() {
    let text = concat!(
        r#"{ servers: {"#,
        "\n        ",
        r#"a: { command: 'x', args: ['--api-key', 'first-1', '--token=second-2', "#,
        r#"'db://u:third-3@h/d', 'visible'], env: { MY_SECRET: 'four"th', DIR: 'visible' } },"#,
        "\n        ",
        r#"b: { url: 'https://h/?access_token=fifth-5', "#,
        r#"headers: { Authorization: 'Bearer sixth-6' } } } }"#,
    );
    let config: Config = text.parse().unwrap();
    let redacted = config
        .secrets()
        .redact(r#"first-1 second-2 third-3 four"th four\"th fifth-5 sixth-6 visible"#);
    assert_eq!(redacted, "[redacted] ".repeat(7) + "visible");
    assert!(!format!("{config:?} {:?}", config.servers()).contains("sixth"));
}

#[test]
fn what_narrows_access_is_honoured_or_warned_of() {
    let text = concat!(
        r#"{ "mcp": { "excluded": ["b"] }, "tools": { "codeMode": false, "toolSearch": true }, "#,
        r#""mcpServers": {"#,
        "\n        ",
        r#""//": "a comment","#,
        "\n        ",
        r#""a": { "command": "run", "env": null, "oauth": false, "tools": ["echo"], "#,
        r#""excludetools": ["wipe"] },"#,
        "\n        ",
        r#""b": { "command": "run" },"#,
        "\n        ",
        r#""c": { "command": ["run"], "disabled": true } } }"#,
    );
    let config = load("c.json", text).unwrap();
    assert_eq!(
        servers(&config),
        json!({ "a": [["run", [], []], ["echo"], []] })
    );
    assert!(
        config
            .warnings()
            .concat()
            .contains("a.excludetools: unknown key; the nearest valid one is `excludeTools`")
    );
    assert_eq!(config.tools(None).surface, Surface::Direct);
}

#[test]
fn an_author_is_no_credential() {
    let text = concat!(
        r#"{ "mcpServers": { "a": { "command": "run", "env": { "GIT_AUTHOR_NAME": "somebody", "#,
        r#""AUTHORIZATION": "private" } } } }"#,
    );
    assert_eq!(
        load("c.json", text)
            .unwrap()
            .secrets()
            .redact("somebody private"),
        "somebody [redacted]"
    );
}

#[test]
fn a_search_model_is_a_name_on_the_hub_or_a_folder_beside_the_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(folder.path().join("models/mine")).unwrap();
    let read = |written: &str| {
        let file = folder.path().join("config.json");
        let config = json!({ "tools": { "codeMode": { "searchModel": written } } });
        std::fs::write(&file, config.to_string()).unwrap();
        Config::load(&file).unwrap()
    };
    assert!(matches!(
        read(" some-one/all-MiniLM_v2.1 ").search_model(),
        Some(SearchModel::Hub { name, .. }) if name == "some-one/all-MiniLM_v2.1"
    ));
    for path in ["models/mine", "./a/b", "../b", "a/b/c", "a/b?c", "mine"] {
        let expected = SearchModel::Folder(folder.path().join(path));
        assert_eq!(read(path).search_model(), Some(&expected));
    }
    assert_eq!(read("${CODEMODE_UNSET:-}").search_model(), None);
    let unset = read("${CODEMODE_UNSET}");
    assert_eq!(unset.search_model(), None);
    assert!(unset.warnings()[0].starts_with("tools.codeMode.searchModel: "));

    let of_agent = json!({ "id": "a", "tools": { "codeMode": { "searchModel": "a/b" } } });
    let config = Config::from_value(json!({ "agents": { "list": [of_agent] } })).unwrap();
    assert_eq!(config.search_model(), None);
    assert!(config.warnings()[0].contains("searchModel is ignored"));
}

#[test]
fn a_credential_is_redacted_behind_any_scheme_and_where_it_was_cut_off() {
    let servers = json!({
        "a": { "url": "https://a.example", "headers": { "Authorization": "ApiKey first-123456" } },
        "b": { "command": "run", "args": ["-H", "Authorization: bearer second-123456"] },
    });
    let config = Config::from_value(json!({ "mcpServers": servers })).unwrap();
    for (text, redacted) in [
        ("first-123456 second-123456", "[redacted] [redacted]"),
        (
            "é first-1234… second-1… end",
            "é [redacted]… [redacted]… end",
        ),
        ("first-12 and first-9… fir…", "first-12 and first-9… fir…"),
    ] {
        assert_eq!(config.secrets().redact(text), redacted);
    }
}

#[test]
fn another_programs_guard_is_warned_of_if_it_says_anything() {
    let hooks = json!({ "PermissionRequest": [{}], "PreToolUse": [] });
    let config = Config::from_value(json!({ "hooks": hooks, "permission": {} })).unwrap();
    let [warning] = config.warnings() else {
        panic!("{:?}", config.warnings());
    };
    assert!(warning.starts_with("hooks.PermissionRequest "), "{warning}");
}

#[test]
fn a_slip_in_the_key_for_writes_is_warned_of() {
    let shop = json!({ "openapi": "shop.json", "write": "deny" });
    let config = Config::from_value(json!({ "mcpServers": { "shop": shop } })).unwrap();
    assert!(config.warnings()[0].ends_with("the nearest valid one is `writes`"));
}
