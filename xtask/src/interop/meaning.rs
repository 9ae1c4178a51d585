//! Search by meaning, with a real model and a build that has the feature `semantic`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use codemode_fixtures::http::{Server, json_response, response};
use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{eventually, has, lacks, mock_server};
use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::shell::{Profile, output, program};
use crate::tools;

const MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

/// No query shares a word with its tool of the mock server.
const PARAPHRASES: [(&str, &str); 3] = [
    ("photograph", "picture"),
    ("pose a question", "ask"),
    ("become bigger", "grow"),
];

pub(super) fn check() -> Result<()> {
    let program = program(Profile::Semantic)?;
    let cache = tools::folder().join("search-models");
    check_real_model(&program, &cache)?;
    check_folders(&program, &cache.join("models").join(MODEL))?;
    check_hubs(&program)
}

/// A user with a config and a state folder.
struct User<'a> {
    program: &'a Path,
    config: Value,
    home: TempDir,
}

impl<'a> User<'a> {
    fn new(program: &'a Path, model: impl AsRef<Path>) -> Result<Self> {
        let config = json!({
            "tools": { "codeMode": { "searchModel": model.as_ref() } },
            "mcpServers": { "m": mock_server(&[]) },
        });
        let home = tempfile::tempdir()?;
        fs::write(home.path().join("config.json"), config.to_string())?;
        Ok(Self {
            program,
            config,
            home,
        })
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.program);
        command.args(arguments).args(["--config", "config.json"]);
        command.current_dir(&self.home);
        command.env("CODEMODE_STATE_DIR", self.home.path());
        command.env("CODEMODE_CACHE_DIR", self.home.path());
        command
    }

    fn vectors(&self) -> Vec<PathBuf> {
        let found = WalkDir::new(self.home.path().join("embeddings")).into_iter();
        let files = found.flatten().filter(|it| it.file_type().is_file());
        files.map(walkdir::DirEntry::into_path).collect()
    }
}

fn best_path(gateway: &mut Gateway, query: &str) -> Value {
    gateway.value(&format!(
        "return (await MCP.$search('{query}'))[0]?.path ?? null"
    ))
}

fn check_real_model(program: &Path, cache: &Path) -> Result<()> {
    let user = User::new(program, MODEL)?;
    let doctor = || output(user.command(&["doctor"]).env("CODEMODE_CACHE_DIR", cache));
    has!(doctor()?, "ok   search: by words and by meaning");
    let vectors = user.vectors();
    ensure!(vectors.len() == 15, "these are kept: {vectors:?}");

    let whole = fs::read(&vectors[0])?;
    fs::write(&vectors[0], &whole[..100])?;
    let written = fs::metadata(&vectors[1])?.modified()?;
    doctor()?;
    ensure!(fs::read(&vectors[0])? == whole, "a cut file stays so");
    ensure!(
        fs::metadata(&vectors[1])?.modified()? == written,
        "a tool was embedded twice"
    );

    // With no `doctor` before it, and no hub to ask.
    let hub = Server::start(|_| response(500, &[], ""));
    let gateway = Gateway::spawn(program, &user.config, |command| {
        use_hub(command, &hub).env("CODEMODE_CACHE_DIR", cache);
    });
    let mut gateway = gateway.greeted("2025-11-25", &json!({}));
    for (query, tool) in PARAPHRASES {
        eventually(&format!("{query} finds {tool}"), || {
            best_path(&mut gateway, query) == format!("MCP.m.{tool}")
        });
    }
    assert_eq!(best_path(&mut gateway, "rows"), "MCP.m.rows");
    assert!(best_path(&mut gateway, &"photograph 東京 ".repeat(5000)).is_string());
    ensure!(hub.requests().is_empty(), "the hub was asked again");
    Ok(())
}

fn check_folders(program: &Path, model: &Path) -> Result<()> {
    let user = User::new(program, model)?;
    let search = ["tools", "search", "photograph", "--limit", "1"];
    has!(output(&mut user.command(&search))?, "mcp:m:picture");

    let user = User::new(program, "mine")?;
    let doctor = || output(&mut user.command(&["doctor"]));
    has!(doctor()?, "warn search: by words alone", "config.json");
    let folder = user.home.path().join("mine");
    fs::create_dir(&folder)?;
    for file in ["config.json", "tokenizer.json"] {
        fs::copy(model.join(file), folder.join(file))?;
    }
    fs::write(folder.join("model.safetensors"), "version https://git-lfs")?;
    has!(doctor()?, "model.safetensors", "whole copies");
    Ok(())
}

fn check_hubs(program: &Path) -> Result<()> {
    let hub = Server::start(|request| match request.line.split('/').nth(2) {
        Some("other") => json_response(200, &json!({ "model_type": "mpnet" })),
        Some("huge") => response(200, &[], &" ".repeat(2 << 20)),
        Some("cut") => response(200, &[], "{ }").replace("{ }", "{"),
        Some("silent") => String::new(),
        _ => response(401, &[], ""),
    });
    for (name, said) in [
        ("a/other", "of the type mpnet"),
        ("a/huge", "config.json has over 1 MiB"),
        ("a/cut", "cannot fetch config.json"),
        ("a/gated", "401 Unauthorized for config.json"),
    ] {
        let user = User::new(program, name)?;
        let report = output(use_hub(&mut user.command(&["doctor"]), &hub))?;
        has!(report, "warn search: by words alone", said);
        lacks!(report, "private-token");
    }
    for request in hub.requests() {
        assert_eq!(request.header("authorization"), "Bearer private-token");
        has!(request.line, "/resolve/main/", "config.json");
    }

    let user = User::new(program, "a/silent")?;
    let gateway = Gateway::spawn(program, &user.config, |command| {
        use_hub(command, &hub).env("CODEMODE_CACHE_DIR", user.home.path());
    });
    let mut gateway = gateway.greeted("2025-11-25", &json!({}));
    assert_eq!(best_path(&mut gateway, "pictures"), "MCP.m.picture");
    assert_eq!(best_path(&mut gateway, "photograph"), Value::Null);
    Ok(())
}

fn use_hub<'a>(command: &'a mut Command, hub: &Server) -> &'a mut Command {
    command
        .env("HF_ENDPOINT", &hub.url)
        .env("HF_TOKEN", "private-token")
        .env("NO_PROXY", "127.0.0.1")
}
