//! Damaged files of clients.

use codemode_fixtures::noise;
use serde_json::json;

use super::{CLAUDE, CODEX, CURSOR, GEMINI, Home, OPENCLAW, OPENCODE};

/// None of them makes a remote server, which setup would try to reach.
const WORDS: &str = "${ $${A} ${env:A} ${input:a} {env:A} * ? | ^ ( ) .* mcp__ mcp__db__ db db_* \
    command args env deny ask allow hooks PreToolUse matcher permissions tools // /* */ # [ ]";

#[test]
fn noise_in_a_clients_file_is_put_back_as_it_was() {
    let db = json!({ "db": { "command": "run 'a b'", "args": ["${A}"], "env": { "B": "$C" } } });
    let settings = json!({
        "permissions": { "deny": ["mcp__db__dr*"], "ask": ["mcp__db"] },
        "hooks": { "PreToolUse": [{ "matcher": "Bash|mcp__other__.*" }] },
    });
    let local = json!({ "db": { "type": "local", "command": ["run", "{env:A}"] } });
    let trees = [
        (CLAUDE, json!({ "mcpServers": db })),
        (".claude/settings.json", settings),
        (CURSOR, json!({ "mcpServers": db })),
        (
            GEMINI,
            json!({ "mcpServers": db, "tools": { "exclude": ["mcp_db_drop"] } }),
        ),
        (
            OPENCLAW,
            json!({ "mcp": { "servers": db }, "tools": { "deny": ["db__d*"] } }),
        ),
        (
            OPENCODE,
            json!({ "mcp": local, "permission": { "db_*": "ask" } }),
        ),
    ];
    let codex = "# Mine.\n[mcp_servers.db]\ncommand = 'run'\nenv = { A = 'b' }\n\n[other]\na = 1\n";
    let mut moves = 0;
    for mut noise in noise::rounds(15, WORDS) {
        let mut files = vec![(CODEX, noise.damaged_text(codex))];
        for (file, tree) in &trees {
            let text = match noise.below(3) {
                0 => noise.damaged_text(&format!("{tree:#}")),
                _ => format!("{:#}", noise.damaged(tree)),
            };
            files.push((file, text));
        }
        let home = Home::new();
        for (file, text) in &files {
            home.0.write(file, text);
        }
        for flags in [&["--yes"][..], &["--yes", "--undo"]] {
            let ran = home.run(flags);
            assert!(ran.code <= 1, "{files:?}: {}", ran.stderr);
            moves += ran.stdout.matches("moves").count();
        }
        for (file, text) in &files {
            assert_eq!(&home.0.read(file), text);
        }
    }
    assert!(moves > 10, "only {moves} lists were moved");
}
