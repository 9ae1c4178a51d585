//! An entry means behind the gateway what it meant to its client, or it stays.

use codemode_fixtures::http::{Server, gateway};
use codemode_fixtures::{has, mock_server};
use serde_json::{Value, json};

use super::{
    CLAUDE, CODEX, CURSOR, GEMINI, Home, OPENCLAW, OPENCODE, VS_CODE, ZED, codex_server, listing,
    server, tree,
};
use crate::remote::protected;
use crate::site::codemode;

const VARIABLES: &str = "const { A, B } = (await MCP.db.env({})).value; return [A, B]";

/// A file's tree, with the server `db` at a pointer.
fn holding(pointer: &str, entry: Value) -> Value {
    let keys = pointer.split('/').skip(1).chain(["db"]).collect::<Vec<_>>();
    keys.into_iter()
        .rfold(entry, |inner, key| json!({ key: inner }))
}

#[test]
fn variables_reach_the_server_as_they_did() {
    let with = |a: &str, b: &str| server(json!({ "env": { "A": a, "B": b } }));
    let opencode = json!({
        "type": "local",
        "command": [mock_server(&[])["command"]],
        "environment": { "A": "{env:KEY}", "B": "{env:UNSET}" },
    });
    for (file, pointer, entry, passed, want) in [
        (
            CLAUDE,
            "/mcpServers",
            with("${KEY}", "${UNSET:-b}"),
            Some("${KEY:-}"),
            ["k", "b"],
        ),
        (
            CURSOR,
            "/mcpServers",
            with("${env:KEY}", "${env:UNSET}"),
            Some("${env:KEY}"),
            ["k", ""],
        ),
        (
            VS_CODE,
            "/servers",
            with("${env:KEY}", "b"),
            Some("${env:KEY}"),
            ["k", "b"],
        ),
        (
            GEMINI,
            "/mcpServers",
            with("$KEY", "${KEY}"),
            Some("$KEY"),
            ["k", "k"],
        ),
        (
            OPENCLAW,
            "/mcp/servers",
            with("${KEY}", "$${KEY} ${key}"),
            Some("${KEY}"),
            ["k", "${KEY} ${key}"],
        ),
        (OPENCODE, "/mcp", opencode, Some("{env:KEY}"), ["k", ""]),
        (
            ZED,
            "/context_servers",
            with("${KEY}", "$KEY"),
            None,
            ["${KEY}", "$KEY"],
        ),
    ] {
        let home = Home::with(&[(file, holding(pointer, entry))]);
        home.setup(&[]);
        let pointer = format!("{pointer}/codemode");
        let written = home.tree(file).pointer(&pointer).unwrap().clone();
        let block = written.get("environment").unwrap_or(&written["env"]);
        assert_eq!(block["KEY"].as_str(), passed, "{file}");
        let seen = home.value(
            &home.config_path(file, &pointer),
            VARIABLES,
            &[("KEY", "k")],
        );
        assert_eq!(seen, json!(want), "{file}");
    }
}

#[test]
fn a_server_inherits_what_its_client_gave_it() {
    let mut gemini = listing(&["db"]);
    gemini["mcpServers"]["other"] = server(json!({ "env": { "TOKEN": "$B" } }));
    let home = Home::with(&[(CLAUDE, listing(&["db"])), (GEMINI, gemini)]);
    home.0
        .write(CODEX, &codex_server("db", "env_vars = ['B']\n"));
    home.setup(&[]);
    for (file, pointer, want) in [
        (CLAUDE, "/mcpServers/codemode", json!(["a", "b"])),
        (GEMINI, "/mcpServers/codemode", json!(["a", null])),
        (CODEX, "/mcp_servers/codemode", json!([null, "b"])),
    ] {
        let seen = home.value(
            &home.config_path(file, pointer),
            VARIABLES,
            &[("A", "a"), ("B", "b")],
        );
        assert_eq!(seen, want, "{file}");
    }
}

#[test]
fn a_projects_paths_start_from_the_project() {
    let entry = json!({ "command": "./server", "envFile": "keys.env", "env": { "A": "${workspaceFolder}/a" } });
    let home = Home::with(&[("work/.vscode/mcp.json", holding("/servers", entry))]);
    home.0.write("work/keys.env", "B=pa$word");
    std::os::unix::fs::symlink(
        codemode_fixtures::program("mock-server"),
        home.0.path("work/server"),
    )
    .unwrap();
    home.setup(&[]);
    let config = home.config_path("work/.vscode/mcp.json", "/servers/codemode-project");
    assert_eq!(
        home.value(&config, VARIABLES, &[]),
        json!([home.project() + "/a", "pa$word"])
    );
}

#[test]
fn the_open_folder_is_passed_to_a_home_gateway_only_if_there_always_is_one() {
    let entry = server(json!({ "env": { "A": "${workspaceFolder}" } }));
    Home::with(&[(VS_CODE, holding("/servers", entry.clone()))])
        .stays(VS_CODE, "the folder that the editor has open");

    let home = Home::with(&[(CURSOR, holding("/mcpServers", entry))]);
    home.setup(&[]);
    assert_eq!(
        home.tree(CURSOR)["mcpServers"]["codemode"]["env"],
        json!({ "CODEMODE_PROJECT": "${workspaceFolder}" })
    );
    let config = home.config_path(CURSOR, "/mcpServers/codemode");
    assert_eq!(
        home.value(&config, VARIABLES, &[("CODEMODE_PROJECT", "/open")]),
        json!(["/open", null])
    );
}

#[test]
fn timeouts_filters_and_roots_move() {
    let zed = server(json!({ "timeout": 7, "plugin": true }));
    let gemini = server(json!({ "timeout": 900, "includeTools": ["echo"] }));
    let home = Home::with(&[
        (ZED, holding("/context_servers", zed)),
        (GEMINI, holding("/mcpServers", gemini)),
    ]);
    home.setup(&[]);
    for (file, pointer, want) in [
        (
            ZED,
            "/context_servers/codemode",
            json!([7000, null, null, null]),
        ),
        (
            GEMINI,
            "/mcpServers/codemode",
            json!([900, ["echo"], true, null]),
        ),
    ] {
        let moved = &tree(&home.config_path(file, pointer))["mcpServers"]["db"];
        assert_eq!(
            json!(["requestTimeoutMs", "includeTools", "roots", "plugin"].map(|key| &moved[key])),
            want
        );
    }
}

#[test]
fn a_server_that_cannot_move_with_its_meaning_stays() {
    let remote = |more: Value| {
        let mut entry = server(more);
        entry["command"].take();
        entry["url"] = "http://127.0.0.1:1/mcp".into();
        entry
    };
    for (file, pointer, entry, reason) in [
        (
            VS_CODE,
            "/servers",
            server(json!({ "env": { "A": "${input:key}" } })),
            "${input:…}",
        ),
        (
            CURSOR,
            "/mcpServers",
            server(json!({ "env": { "A": "${file:~/key}" } })),
            "${file:…}",
        ),
        (
            VS_CODE,
            "/servers",
            server(json!({ "sandboxEnabled": true })),
            "sandbox",
        ),
        (
            CURSOR,
            "/mcpServers",
            server(json!({ "disabled": true })),
            "switched off",
        ),
        (
            CURSOR,
            "/mcpServers",
            server(json!({ "envFile": 7 })),
            "db.envFile: expected",
        ),
        (
            CURSOR,
            "/mcpServers",
            json!({ "command": "codemode", "args": ["serve"] }),
            "a codemode gateway already",
        ),
        (
            CLAUDE,
            "/mcpServers",
            remote(json!({ "type": "http", "oauth": { "clientId": "c" } })),
            "holds its login",
        ),
        (
            CLAUDE,
            "/mcpServers",
            remote(json!({ "type": "http", "headersHelper": "helper" })),
            "from a program",
        ),
        (
            ZED,
            "/context_servers",
            json!({ "settings": {} }),
            "extension",
        ),
        (
            OPENCODE,
            "/mcp",
            json!({ "type": "local", "command": ["x"], "enabled": false }),
            "switched off",
        ),
    ] {
        let home = Home::new();
        home.put(file, &holding(pointer, entry));
        home.stays(file, reason);
    }
}

#[test]
fn what_a_clients_other_files_say_is_heeded() {
    let login = json!({ "mcpOAuth": { "db|1": { "serverName": "db", "accessToken": "t" } } });
    for (file, other, tree, reason) in [
        (
            CLAUDE,
            ".claude/.credentials.json",
            login,
            "holds its login",
        ),
        (
            GEMINI,
            ".gemini/mcp-server-enablement.json",
            json!({ "db": { "enabled": false } }),
            "switched off",
        ),
        (
            GEMINI,
            ".gemini/mcp-oauth-tokens.json",
            json!([{ "serverName": "db" }]),
            "holds its login",
        ),
        (
            CURSOR,
            ".cursor/projects/p/mcp-disabled.json",
            json!(["db"]),
            "switched off in a project",
        ),
        (
            "work/.gemini/settings.json",
            ".gemini/trustedFolders.json",
            json!({ "/": "DO_NOT_TRUST" }),
            "not approved",
        ),
    ] {
        Home::with(&[(file, listing(&["db"])), (other, tree)]).stays(file, reason);
    }

    let home = Home::new();
    home.0
        .write("work/.codex/config.toml", &codex_server("db", ""));
    home.stays("work/.codex/config.toml", "not approved");
    home.0.write(
        CODEX,
        &format!("[projects.{:?}]\ntrust_level = 'trusted'\n", home.project()),
    );
    has!(home.setup(&[]), "moves  db");
}

#[test]
fn an_entry_with_our_name_is_never_replaced() {
    Home::with(&[(CURSOR, listing(&["codemode", "db"]))]).stays(CURSOR, "rename or remove");
}

#[test]
fn a_remote_server_moves_if_it_needs_no_login_from_the_client() {
    let (_open, open_url) = gateway(codemode(), &listing(&["m"]));
    let locked = Server::start(protected);
    let locked_url = format!("{}/mcp", locked.url);
    let home = Home::with(&[(
        CURSOR,
        json!({ "mcpServers": {
            "open": { "url": open_url },
            "locked": { "url": locked_url },
            "keyed": { "url": locked_url, "headers": { "Authorization": "Bearer ${env:KEY}" } },
        } }),
    )]);
    has!(
        home.setup(&[]),
        "moves  open, keyed",
        "locked: it was not seen to answer without a login"
    );
}
