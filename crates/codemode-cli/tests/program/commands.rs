//! `run`, `tools`, `doctor` and `trace`.

use codemode_fixtures::{has, lacks, mock_server};
use serde_json::{Value, json};

use crate::site::{Site, finish};

#[test]
fn run_prints_the_output_then_the_value() {
    let site = Site::new();
    site.write(
        "cell.ts",
        "\u{FEFF}const { text: own }: any = await tools.read({ path: 'note' });\r\ntext(own); \
         await yield_control(); json([1]); return { a: 1 }",
    );
    site.write("note", "red \u{1b}[31m");
    assert_eq!(
        site.output(&["run", "cell.ts"]),
        "red \\u001b[31m\n[1]\n{\"a\":1}\n"
    );
    let whole: Value = serde_json::from_str(&site.output(&["run", "--json", "cell.ts"])).unwrap();
    assert_eq!(whole["status"], "completed");
    assert_eq!(whole["output"][0]["text"], "red \u{1b}[31m");
    assert_eq!(whole["output"].as_array().unwrap().len(), 2);
    assert_eq!(
        finish(&mut site.command(&["run", "-"]), "return typeof tools.exec").stdout,
        "\"undefined\"\n"
    );
}

#[test]
fn a_failure_shows_its_line_and_keeps_earlier_output() {
    let ran = Site::new().run(&["run", "-e", "text('kept');\nconst a = missing;"]);
    assert_eq!((ran.code, ran.stdout.as_str()), (1, "kept\n"));
    has!(
        ran.stderr,
        "error: ReferenceError: missing is not defined",
        "2 | const a = missing;\n  |           ^"
    );
}

#[test]
fn bad_usage_and_bad_config_exit_with_two() {
    let site = Site::new();
    for (arguments, named) in [
        (&["run"][..], "Usage"),
        (&["run", "return 1"], "use -e"),
        (&["serve"], "--config"),
        (&["run", "-e", "1", "--config", "none.json"], "none.json"),
        (&["run", "-e", "1", "--workspace", "none"], "workspace none"),
        (&["run", "-e", "1", "--trace", "none/trace"], "none/trace"),
        (&["login", "none"], "no such server"),
    ] {
        has!(site.complaint(2, arguments), named);
    }
    has!(
        Site::configured(&json!({ "tools": { "codeMode": false } }))
            .complaint(2, &["run", "-e", "1"]),
        "code mode is off"
    );
}

#[test]
fn a_config_gives_no_workspace_or_shell_unless_it_asks() {
    let code = "return [typeof tools.read, await tools.exec?.({ command: 'echo hi' }).then(done \
                => done.stdout.trim())]";
    let without = Site::configured(&json!({ "tools": { "shell": true, "deny": ["typo"] } }))
        .run(&["run", "-e", code]);
    assert_eq!(without.stdout, "[\"undefined\",null]\n");
    has!(
        without.stderr,
        "tools.shell has no effect",
        "\"typo\" matches no tool"
    );
    assert_eq!(
        Site::configured(&json!({ "workspace": ".", "tools": { "shell": true } }))
            .output(&["run", "-e", code]),
        "[\"function\",\"hi\"]\n"
    );
}

#[test]
fn the_guest_has_the_hosts_time_zone() {
    let site = Site::new();
    assert_eq!(
        finish(
            site.command(&["run", "-e", "return new Date(0).getHours()"])
                .env("TZ", "JST-9"),
            ""
        )
        .stdout,
        "9\n"
    );
}

#[test]
fn a_closed_pipe_is_a_quiet_end_that_hides_no_failure() {
    let site = Site::new();
    let unread = |arguments: &[&str]| {
        finish(
            site.command(arguments).stdout(std::io::pipe().unwrap().1),
            "",
        )
    };
    let listed = unread(&["tools", "list"]);
    assert_eq!((listed.code, listed.stderr.as_str()), (0, ""));
    assert_eq!(unread(&["run", "-e", "text(1); throw 2"]).code, 1);
    assert_eq!(unread(&["run", "--json", "-e", "throw 2"]).code, 1);
    assert_eq!(unread(&["agent", "--json", "Go"]).code, 2);
    site.write(
        "broken.json",
        r#"{ "mcpServers": { "m": { "command": "./absent" } } }"#,
    );
    assert_eq!(unread(&["doctor", "--config", "broken.json"]).code, 1);
}

#[test]
fn tools_are_browsed_by_id() {
    let site = Site::configured(
        &json!({ "workspace": ".", "mcpServers": { "my-mock": mock_server(&["--tools=100"]) } }),
    );
    has!(
        site.output(&["tools", "list"]),
        "openclaw:core:grep",
        "mcp:my-mock:say"
    );
    assert!(
        site.output(&["tools", "search", "delete", "a", "branch"])
            .starts_with("mcp:my-mock:delete_branch_")
    );
    has!(
        site.output(&["tools", "describe", "mcp:my-mock:say"]),
        "\"required\": ["
    );
    has!(site.complaint(1, &["tools", "describe", "sya"]), "no tool");
    site.output(&["tools", "types", "--out", "types"]);
    has!(
        site.read("types/globals.d.ts"),
        "declare const tools",
        "grep(input: {"
    );
    has!(
        site.read("types/mcp/myMock.d.ts"),
        "say(input: { text: string })"
    );
    let surface: Value =
        serde_json::from_str(&site.output(&["tools", "surface", "--json"])).unwrap();
    assert_eq!(surface["catalogSize"], 118);
    assert!(surface["bytes"].as_u64().unwrap() * 5 < surface["directBytes"].as_u64().unwrap());
    has!(site.output(&["completions", "bash"]), "doctor");
    has!(site.output(&["schema"]), "\"maxSnapshotBytes\"");
}

#[test]
fn doctor_names_each_broken_server_with_what_to_do() {
    has!(
        Site::configured(&json!({ "mcpServers": { "m": mock_server(&[]) } })).output(&["doctor"]),
        "ok   sandbox",
        "ok   server m: 15 tools"
    );
    let [shell, flag, line] = if cfg!(windows) {
        ["cmd", "/c", "echo bad key %API_KEY% >&2"]
    } else {
        ["sh", "-c", "echo bad key $API_KEY >&2"]
    };
    let quits = json!({
        "command": shell,
        "args": [flag, line],
        "env": { "API_KEY": "private-key" },
    });
    let servers = json!({
        "absent": { "command": "no-such-program" },
        "quits": quits,
        "unset": { "command": "${NO_SUCH}" },
    });
    let ran = Site::configured(&json!({ "mcpServers": servers })).run(&["doctor"]);
    assert_eq!(ran.code, 1);
    has!(
        ran.stdout,
        "FAIL server absent: `no-such-program`",
        "install it",
        "| bad key [redacted]",
        "NO_SUCH is not set; set it"
    );
    lacks!(ran.stdout + &ran.stderr, "private-key", "\u{1b}");
}

#[test]
fn a_trace_has_content_only_on_request_and_never_a_credential() {
    let mut server = mock_server(&[]);
    server["env"] = json!({ "TOKEN": "private-token" });
    let site = Site::configured(&json!({ "mcpServers": { "m": server } }));
    let code = "await MCP.m.env({ note: 'plain' }); await yield_control()";
    let ran = finish(
        site.command(&["run", "-e", code, "--trace", "bare"])
            .env("CODEMODE_LOG", "trace"),
        "",
    );
    has!(ran.stderr, "code_mode", "mcp:m:env");
    site.output(&["run", "-e", code, "--trace", "full", "--trace-content"]);
    let lines: Vec<Value> = site
        .read("bare")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let seen: Vec<_> = lines
        .iter()
        .map(|line| {
            json!([
                line["v"],
                line["tool"],
                line["status"],
                line["parent"] == lines[1]["id"]
            ])
        })
        .collect();
    assert_eq!(
        seen,
        [
            json!([1, "mcp:m:env", "completed", true]),
            json!([1, "exec", "waiting", false]),
            json!([1, "wait", "completed", false])
        ]
    );
    assert_eq!(lines[0]["inputBytes"], 16);
    lacks!(site.read("bare"), "plain", "MCP.m");
    has!(site.read("full"), "plain", "MCP.m.env", "[redacted]");
    lacks!(site.read("full") + &ran.stderr, "private-token");
}

#[test]
fn a_trace_of_version_one_is_drawn_even_when_cut() {
    let site = Site::new();
    site.write(
        "trace",
        &(include_str!("samples/trace-v1.jsonl").to_owned() + "{\"v\":1,\"id"),
    );
    let drawn = site.output(&["trace", "trace"]);
    let want = [
        "exec                ████████████████████████████████      80.0 ms  failed    120 B in, \
         400 B out",
        "├─ mcp:notes:search ····████████████████············      40.0 ms  completed 17 B in, \
         230 B out",
        "└─ mcp:notes:write  ····················████████████      30.0 ms  failed    9 B in, 11 \
         B out",
    ];
    assert_eq!(drawn.lines().collect::<Vec<_>>(), want);
}
