//! Damaged files give a config or an error, and neither shows a credential.

use std::fs;
use std::path::Path;

use codemode_config::Config;
use codemode_fixtures::{lacks, noise};
use serde_json::json;

const SECRET: &str = "made-up-credential";
const WORDS: &str = "${ $A {env:A} :- ${$} ${workspaceFolder} ~/ [ ] [[ # // /* */ ``` export A \
    command args env url headers oauth openapi type sse local remote tools rules unless then ask \
    enabled mcp mcpServers projects timeout https://a:b@c/?key= --token \\u \\n";

fn check(file: &Path, text: &str) {
    fs::write(file, text).unwrap();
    match Config::load(file) {
        Ok(config) => {
            let said = (
                config.warnings(),
                config.gateway().err(),
                config.agents().err(),
            );
            lacks!(format!("{said:?} {config:?}"), SECRET);
        }
        Err(error) => assert!(!error.to_string().is_empty(), "{text}"),
    }
}

#[test]
fn noise_in_a_config_or_its_env_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let stdio = json!({ "command": "run", "args": ["--token", "${A:-b}"], "env": { "A": "$B" } });
    let remote = json!({ "url": "http://a.example", "headers": { "Authorization": SECRET } });
    let documents = [
        json!({ "mcpServers": { "a": stdio, "b": remote }, "gateway": { "tokens": ["${A:-b}"] } }),
        json!({ "mcp": { "a": { "type": "local", "command": ["run", "{env:A}"] } } }),
        json!({ "context_servers": { "a": stdio }, "projects": { "/": { "mcpServers": {} } } }),
        json!({
            "tools": { "codeMode": { "timeoutMs": 500 }, "rules": [{ "tools": ["*"], "then": "ask" }] },
            "models": { "providers": { "p": { "baseUrl": "http://a.example", "apiKey": SECRET } } },
            "agents": { "list": [{ "id": "a", "model": "p/m" }] },
        }),
    ];
    let toml = "[mcp_servers.a]\ncommand = 'run'\nenv_vars = ['A']\n[mcp_servers.a.tools.b]\n";
    let with_env = json!({ "mcpServers": { "a": { "command": "run", "envFile": path("env") } } });
    for mut noise in noise::rounds(300, WORDS) {
        let document = &documents[noise.below(documents.len())];
        check(&path("c.json"), &noise.damaged(document).to_string());
        check(
            &path("c.json"),
            &noise.damaged_text(&format!("{document:#}")),
        );
        check(&path("c.toml"), &noise.damaged_text(toml));
        fs::write(path("env"), noise.text(20)).unwrap();
        check(&path("c.json"), &with_env.to_string());
    }
}
