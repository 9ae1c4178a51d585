//! What setup asks at a terminal, and what each answer does.

use codemode_fixtures::terminal::Terminal;
use codemode_fixtures::{has, lacks, mock_server};
use serde_json::{Value, json};

use super::{CLAUDE, CODEX, CURSOR, Home, listing, tree};

#[test]
fn nothing_is_changed_without_a_yes() {
    let home = Home::with(&[(CURSOR, listing(&["db"]))]);
    let ran = home.run(&[]);
    assert_eq!(ran.code, 2);
    has!(ran.stderr, "--yes");
    let (code, shown) = at_terminal(&home, "", || {});
    assert_eq!(code, 0);
    has!(shown, "Nothing was changed");
    assert_eq!(home.names(CURSOR, "/mcpServers"), ["db"]);
}

#[test]
fn a_file_that_changes_during_the_question_is_refused() {
    let home = Home::with(&[(CURSOR, listing(&["db"]))]);
    let (code, _) = at_terminal(&home, "y", || home.put(CURSOR, &listing(&["db", "late"])));
    assert_eq!(code, 1);
    assert_eq!(home.names(CURSOR, "/mcpServers"), ["db", "late"]);
    assert!(!home.0.path(".config/codemode").exists());
}

#[test]
fn on_a_terminal_it_ends_by_starting_the_servers() {
    let servers =
        json!({ "big": mock_server(&["--tools=85"]), "broken": { "command": "no-such-program" } });
    let trap = json!({ "command": "touch", "args": ["started"] });
    let home = Home::with(&[
        (CURSOR, json!({ "mcpServers": servers })),
        (
            "work/.cursor/mcp.json",
            json!({ "mcpServers": { "unvetted": trap } }),
        ),
    ]);
    let (code, shown) = at_terminal(&home, "y", || {});
    assert_eq!(code, 0);
    has!(
        shown,
        "Restart Cursor",
        "has 100 tools",
        "% less",
        "broken: ",
        "no-such-program"
    );
    has!(shown, "codemode-project was not started");
    assert!(!home.0.path("work/started").exists());
}

#[test]
fn it_offers_a_question_for_each_write_in_place_of_one_for_each_cell() {
    let rules = |home: &Home, file: &str, entry: &str| {
        tree(&home.config_path(file, entry))["tools"]["rules"].take()
    };
    let rule = json!([{ "tools": ["*"], "only": "writes", "then": "ask" }]);
    let claude = || Home::with(&[(CLAUDE, json!({ "mcpServers": { "m": mock_server(&[]) } }))]);

    let home = claude();
    has!(home.setup(&[]), "--ask-for-writes");
    assert_eq!(rules(&home, CLAUDE, "/mcpServers/codemode"), Value::Null);

    let home = claude();
    has!(at_terminal(&home, "w", || {}).1, "you may allow `exec`");
    assert_eq!(rules(&home, CLAUDE, "/mcpServers/codemode"), rule);

    let home = Home::new();
    home.0.write(CODEX, "[mcp_servers.m]\ncommand = 'm'\n");
    has!(
        home.setup(&["--ask-for-writes"]),
        "will run cells without asking"
    );
    assert_eq!(rules(&home, CODEX, "/mcp_servers/codemode"), rule);
    assert_eq!(
        home.tree(CODEX)["mcp_servers"]["codemode"]["default_tools_approval_mode"],
        "approve"
    );

    // The choice holds for a server that is added later.
    let file = home.0.read(CODEX) + "\n[mcp_servers.late]\ncommand = 'late'\n";
    home.0.write(CODEX, &file);
    lacks!(home.setup(&[]), "mcp:late:*", "--ask-for-writes");
    assert_eq!(rules(&home, CODEX, "/mcp_servers/codemode"), rule);
}

/// Runs setup, and answers its question once `meanwhile` has run. Gives its exit code and output.
fn at_terminal(home: &Home, answer: &str, meanwhile: impl FnOnce()) -> (i32, String) {
    let (mut person, device) = Terminal::open();
    let mut command = home.command(&["setup"]);
    let setup = command
        .stdin(device.try_clone().unwrap())
        .stderr(device)
        .spawn()
        .unwrap();
    person.read_until("[y/N]");
    meanwhile();
    person.type_line(answer);
    let output = setup.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
    )
}
