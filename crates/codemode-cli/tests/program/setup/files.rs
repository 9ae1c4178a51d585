//! What happens to the files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use codemode_fixtures::{has, lacks, mock_server};
use serde_json::json;

use super::{
    CLAUDE, CODEX, CURSOR, GEMINI, Home, OPENCLAW, OPENCODE, VS_CODE, ZED, codex_server, listing,
    server,
};
use crate::site::codemode;

const COMMON: &str = "// Mine.\n{\n\t\"mcpServers\": {\n\t\t\"db\": { \"command\": MOCK },\n\t},\n\t\"theme\": 1, // Dark.\n}\n";

/// Each client's file, where its servers stand, and a text with the server `db` and two comments.
const DIALECTS: [(&str, &str, &str); 10] = [
    (CLAUDE, "/mcpServers", COMMON),
    (
        ".config/Claude/claude_desktop_config.json",
        "/mcpServers",
        COMMON,
    ),
    (CURSOR, "/mcpServers", COMMON),
    (GEMINI, "/mcpServers", COMMON),
    (".codeium/windsurf/mcp_config.json", "/mcpServers", COMMON),
    (
        CODEX,
        "/mcp_servers",
        "# Mine.\n[mcp_servers.db]\ncommand = MOCK\n[mcp_servers.db.env]\nA = '1'\n\n[tui]\ntheme = 1 # Dark.\n",
    ),
    (
        OPENCLAW,
        "/mcp/servers",
        "// Mine.\n{ theme: 1, /* Dark. */ mcp: { servers: { db: { command: MOCK, args: ['a'] } } } }\n",
    ),
    (
        OPENCODE,
        "/mcp",
        "// Mine.\n{\n  \"mcp\": { \"db\": { \"type\": \"local\", \"command\": [MOCK] } } // Dark.\n}\n",
    ),
    (
        VS_CODE,
        "/servers",
        "// Mine.\n{\n  \"servers\": { \"db\": { \"type\": \"stdio\", \"command\": MOCK } } // Dark.\n}\n",
    ),
    (
        ZED,
        "/context_servers",
        "// Mine.\n{\n  \"context_servers\": { \"db\": { \"command\": { \"path\": MOCK } } } // Dark.\n}\n",
    ),
];

fn with_mock(text: &str) -> String {
    text.replace("MOCK", &mock_server(&[])["command"].to_string())
}

fn mode(path: &std::path::Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn each_clients_servers_move_and_come_back_byte_for_byte() {
    for is_from_windows in [false, true] {
        let home = Home::new();
        let saved = |text: &str| match is_from_windows {
            true => format!("\u{FEFF}{}", with_mock(text).replace('\n', "\r\n")),
            false => with_mock(text),
        };
        let texts = || DIALECTS.map(|(file, ..)| home.0.read(file));
        for (file, _, text) in DIALECTS {
            home.0.write(file, &saved(text));
        }
        let before = texts();
        assert_eq!(
            home.setup(&["--dry-run"]).matches("moves  db").count(),
            DIALECTS.len()
        );
        assert_eq!(texts(), before);
        assert!(!home.0.path(".config/codemode").exists());

        home.setup(&[]);
        let after = texts();
        for ((file, pointer, _), text) in DIALECTS.iter().zip(&after) {
            assert_eq!(home.names(file, pointer), ["codemode"], "{file}");
            assert_eq!(
                home.behind(file, &format!("{pointer}/codemode")),
                json!(["db"]),
                "{file}"
            );
            has!(text, "Mine.", "Dark.");
            assert_eq!(text.starts_with('\u{FEFF}'), is_from_windows);
            let line_ends = if is_from_windows {
                text.matches('\n').count()
            } else {
                0
            };
            assert_eq!(text.matches("\r\n").count(), line_ends, "{text:?}");
        }
        has!(home.setup(&[]), "nothing to move");
        assert_eq!(texts(), after);

        home.setup(&["--undo"]);
        assert_eq!(texts(), before);
        assert_eq!(
            fs::read_dir(home.0.path(".config/codemode"))
                .unwrap()
                .count(),
            1
        );
        has!(home.setup(&["--undo"]), "nothing to undo");
    }
}

#[test]
fn an_undo_keeps_what_was_written_meanwhile() {
    let home = Home::new();
    for (file, _, text) in DIALECTS {
        home.0.write(file, &with_mock(text));
    }
    let before = DIALECTS.map(|(file, ..)| home.tree(file));
    home.setup(&[]);
    for (file, ..) in DIALECTS {
        home.0
            .write(file, &home.0.read(file).replace("Dark.", "Light."));
    }
    home.setup(&["--undo"]);
    for ((file, ..), tree) in DIALECTS.iter().zip(before) {
        assert_eq!(home.tree(file), tree, "{file}");
        has!(home.0.read(file), "Mine.", "Light.");
    }
}

#[test]
fn a_second_run_moves_only_what_is_new_and_keeps_the_users_edits() {
    let home = Home::new();
    home.0.write(CODEX, &codex_server("db", ""));
    home.setup(&[]);
    let config = home.config_path(CODEX, "/mcp_servers/codemode");
    fs::write(
        &config,
        format!("// Edited.\n{}", fs::read_to_string(&config).unwrap()),
    )
    .unwrap();
    home.0.write(
        CODEX,
        &(home.0.read(CODEX) + &codex_server("wiki", "env_vars = ['WIKI_KEY']\n")),
    );

    has!(home.setup(&[]), "moved  db", "moves  wiki");
    assert_eq!(
        home.behind(CODEX, "/mcp_servers/codemode"),
        json!(["db", "wiki"])
    );
    assert_eq!(
        home.tree(CODEX)["mcp_servers"]["codemode"]["env_vars"],
        json!(["WIKI_KEY"])
    );

    has!(home.setup(&["--undo"]), "kept", ".old.json");
    assert_eq!(home.names(CODEX, "/mcp_servers"), ["db", "wiki"]);
    has!(
        fs::read_to_string(config.with_extension("old.json")).unwrap(),
        "// Edited.",
        "wiki"
    );
}

#[test]
fn a_new_config_leaves_telemetry_out_until_its_user_says_otherwise() {
    let home = Home::new();
    home.0.write(CODEX, &codex_server("db", ""));
    home.setup(&[]);
    let config = home.config_path(CODEX, "/mcp_servers/codemode");
    let written = fs::read_to_string(&config).unwrap();
    has!(written, r#""telemetry": false"#);

    let edited = written.replace(r#""telemetry": false"#, r#""telemetry": true"#);
    fs::write(&config, edited).unwrap();
    home.0
        .write(CODEX, &(home.0.read(CODEX) + &codex_server("wiki", "")));
    home.setup(&[]);
    has!(
        fs::read_to_string(&config).unwrap(),
        r#""telemetry": true"#,
        "wiki"
    );
}

#[test]
fn each_scope_has_its_own_gateway() {
    let home = Home::new();
    let mut state = listing(&["everywhere", "twice"]);
    state["projects"][home.project()] = listing(&["mine", "twice"]);
    state["projects"][home.project()]["enabledMcpjsonServers"] = json!(["ours"]);
    state["projects"]["/elsewhere"] = listing(&["far"]);
    home.put(CLAUDE, &state);
    home.put("work/.mcp.json", &listing(&["ours", "unseen"]));
    let before = home.0.read(CLAUDE);

    has!(
        home.setup(&[]),
        "twice: another of the client's lists",
        "unseen: the client has not approved"
    );
    let local = format!(
        "/projects/{}/mcpServers/codemode-local",
        home.project().replace('/', "~1")
    );
    assert_eq!(
        home.behind(CLAUDE, "/mcpServers/codemode"),
        json!(["everywhere"])
    );
    assert_eq!(home.behind(CLAUDE, &local), json!(["mine"]));
    assert_eq!(
        home.behind("work/.mcp.json", "/mcpServers/codemode-project"),
        json!(["ours"])
    );
    assert_eq!(
        home.tree(CLAUDE)["projects"]["/elsewhere"],
        listing(&["far"])
    );
    home.setup(&["--undo"]);
    assert_eq!(home.0.read(CLAUDE), before);
}

#[test]
fn a_file_that_git_tracks_needs_the_flag() {
    let file = "work/.cursor/mcp.json";
    let home = Home::with(&[(file, listing(&["db"]))]);
    fs::create_dir(home.0.path("work/.git")).unwrap();
    has!(home.setup(&["--dry-run"]), "moves  db");
    // Where git is absent or fails, a file in a checkout counts as tracked.
    home.0.write("work/.git/HEAD", "ref: refs/heads/main\n");
    home.stays(file, "--project");
    if std::process::Command::new("git")
        .arg("--version")
        .output()
        .is_ok()
    {
        home.git(&["init"]);
        has!(home.setup(&["--dry-run"]), "moves  db");
        home.git(&["add", "."]);
        home.stays(file, "--project");
    }
    home.setup(&["--project"]);
    assert_eq!(
        home.behind(file, "/mcpServers/codemode-project"),
        json!(["db"])
    );
}

#[test]
fn links_and_modes_are_kept_and_secrets_are_private() {
    let entry = server(json!({ "env": { "API_KEY": "made-up-key" } }));
    let home = Home::with(&[(
        "dotfiles/mcp.json",
        json!({ "mcpServers": { "db": entry } }),
    )]);
    let real = home.0.path("dotfiles/mcp.json");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(home.0.path(".cursor")).unwrap();
    symlink(&real, home.0.path(CURSOR)).unwrap();

    lacks!(home.setup(&[]), "made-up-key");
    assert!(home.0.path(CURSOR).is_symlink());
    assert_eq!(mode(&real), 0o640);
    lacks!(home.0.read("dotfiles/mcp.json"), "made-up-key");
    for folder in [".config/codemode", "state/setup"] {
        assert_eq!(mode(&home.0.path(folder)), 0o700);
        let files = fs::read_dir(home.0.path(folder))
            .unwrap()
            .map(|file| file.unwrap().path());
        let secret: Vec<_> = files
            .filter(|file| fs::read_to_string(file).unwrap().contains("made-up-key"))
            .collect();
        assert_eq!(
            secret.iter().map(|file| mode(file)).collect::<Vec<_>>(),
            [0o600]
        );
    }
}

#[test]
fn no_config_is_written_into_a_checkout() {
    let home = Home::with(&[(CURSOR, listing(&["db"]))]);
    home.0.write("work/.git/HEAD", "");
    let mut command = home.command(&["setup", "--yes"]);
    let ran = crate::site::finish(
        command.env("XDG_CONFIG_HOME", home.0.path("work/settings")),
        "",
    );
    assert_eq!(ran.code, 1);
    has!(ran.stderr, "inside this project", "XDG_CONFIG_HOME");
    assert_eq!(home.names(CURSOR, "/mcpServers"), ["db"]);
}

#[test]
fn a_broken_file_spares_the_others() {
    let home = Home::with(&[(CURSOR, listing(&["db"])), (GEMINI, listing(&["db"]))]);
    home.0.write(CLAUDE, "{ \"mcpServers\": \n{ oops");
    home.0.write(CODEX, "");
    let ran = home.run(&["--yes", "--client", "cursor", "--client", "claude-code"]);
    assert_eq!(ran.code, 1);
    has!(ran.stderr, ".claude.json:2:");
    assert_eq!(home.names(CURSOR, "/mcpServers"), ["codemode"]);
    assert_eq!(home.names(GEMINI, "/mcpServers"), ["db"]);
}

#[test]
fn a_stored_record_opens_and_a_later_one_is_left_alone() {
    let home = Home::with(&[(
        CURSOR,
        json!({ "mcpServers": { "codemode": { "command": "codemode" } } }),
    )]);
    let sample =
        include_str!("../samples/setup-v1.json").replace("HOME", home.0.0.path().to_str().unwrap());
    home.0.write(
        "state/setup/sample.json",
        &sample.replace("\"v\": 1", "\"v\": 2"),
    );
    has!(home.run(&["--undo", "--yes"]).stderr, "a later codemode");
    home.0.write("state/setup/sample.json", &sample);
    home.setup(&["--undo"]);
    assert_eq!(
        home.tree(CURSOR),
        json!({ "mcpServers": { "notes": { "command": "notes-mcp" } } })
    );
}

#[test]
fn comments_on_an_entry_outlive_an_undo_that_must_edit() {
    let json = "{ \"mcpServers\": {\n  // One.\n  \"a\": /* Two. */ { \"command\": MOCK }, // Three.\n  \"b\": { \"command\": MOCK } // Four.\n} }\n";
    let tables = "# One.\n[mcp_servers.a] # Two.\ncommand = MOCK # Three.\n\n# Four.\n[mcp_servers.b]\ncommand = MOCK\n";
    let keys = "[mcp_servers]\n# One.\na = { command = MOCK } # Two.\n# Three.\nb.command = MOCK # Four.\n";
    for (file, text) in [(CURSOR, json), (CODEX, tables), (CODEX, keys)] {
        let home = Home::new();
        home.0.write(file, &with_mock(text));
        let before = home.tree(file);
        home.setup(&[]);
        home.0.write(file, &(home.0.read(file) + "\n"));
        home.setup(&["--undo"]);
        assert_eq!(home.tree(file), before);
        has!(home.0.read(file), "One.", "Two.", "Three.", "Four.");
    }
}

#[test]
fn what_cannot_go_back_is_kept_and_named() {
    let kept = |said: &str| {
        let path = said
            .split([' ', ',', '\n'])
            .find(|word| word.contains(".old.json"))
            .unwrap();
        fs::read_to_string(path.trim_end_matches('.')).unwrap()
    };
    let home = Home::with(&[(CURSOR, listing(&["first"]))]);
    home.setup(&[]);
    home.put(CURSOR, &listing(&["second"]));
    has!(kept(&home.setup(&[])), "first");

    let mut tree = home.tree(CURSOR);
    tree["mcpServers"]["codemode"]["env"] = json!({ "KEY": "typed-here" });
    home.put(CURSOR, &tree);
    has!(kept(&home.setup(&["--undo"])), "typed-here");
    assert_eq!(home.tree(CURSOR), listing(&["second"]));
}

#[test]
fn a_file_that_has_gone_is_named_and_nothing_is_lost() {
    let home = Home::with(&[(CURSOR, listing(&["db"]))]);
    home.setup(&[]);
    let config = home.config_path(CURSOR, "/mcpServers/codemode");
    fs::rename(home.0.path(".cursor"), home.0.path("away")).unwrap();
    has!(home.run(&["--undo", "--yes"]).stderr, "move it back");
    fs::rename(home.0.path("away"), home.0.path(".cursor")).unwrap();

    fs::remove_file(config).unwrap();
    has!(home.run(&["--yes"]).stderr, "is gone", "--undo");
    home.setup(&["--undo"]);
    assert_eq!(home.tree(CURSOR), listing(&["db"]));
}

#[test]
fn a_file_that_two_clients_share_is_left_alone() {
    let home = Home::with(&[(CURSOR, listing(&["db"]))]);
    fs::create_dir_all(home.0.path(".codeium/windsurf")).unwrap();
    symlink(
        home.0.path(CURSOR),
        home.0.path(".codeium/windsurf/mcp_config.json"),
    )
    .unwrap();
    home.stays(CURSOR, "Windsurf reads this very file");
}

#[test]
fn an_entry_that_is_written_from_a_passing_folder_outlives_it() {
    let home = Home::with(&[(CURSOR, listing(&["a"]))]);
    let passing = home.0.path(".npm/_npx/1f/codemode");
    std::fs::create_dir_all(passing.parent().unwrap()).unwrap();
    // By another process, since a file that any of ours has open for writing cannot be run.
    assert!(
        Command::new("cp")
            .arg(codemode())
            .arg(&passing)
            .status()
            .unwrap()
            .success()
    );
    let setup = |flag: &str| {
        let mut command = Command::new(&passing);
        command
            .args(["setup", flag])
            .env_clear()
            .env("HOME", home.0.0.path());
        let ran = command.current_dir(home.project()).output().unwrap();
        assert!(ran.status.success());
    };
    let kept = home.0.path(".local/state/codemode/bin/codemode");
    setup("--dry-run");
    assert!(!kept.exists());
    setup("--yes");
    assert_eq!(
        home.tree(CURSOR)["mcpServers"]["codemode"]["command"],
        json!(kept)
    );

    std::fs::write(&kept, "an older version").unwrap();
    setup("--yes");
    std::fs::remove_dir_all(home.0.path(".npm")).unwrap();
    let ran = Command::new(&kept)
        .args(["run", "-e", "return 7"])
        .output()
        .unwrap();
    assert_eq!(ran.stdout, b"7\n");
}

#[test]
fn doctor_names_the_configs_that_it_has_not_checked() {
    let home = Home::with(&[(CURSOR, listing(&["db"]))]);
    home.setup(&[]);
    let config = home.config_path(CURSOR, "/mcpServers/codemode");
    let report = crate::site::finish(&mut home.command(&["doctor"]), "").stdout;
    has!(report, "not checked", config.to_str().unwrap());
}
