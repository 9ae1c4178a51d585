//! The Python and TypeScript libraries: their tests, and the examples of their READMEs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use codemode_fixtures::http::{Request, Server, json_response};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::docs::{Block, Page};
use crate::shell::{output, root};
use crate::{sdk, tools};

/// From their sources, with the program that was just built.
pub(super) fn check(program: &Path) -> Result<()> {
    let user = User::new(&[program.parent().context("no folder")?])?;
    let python = sdk::python()?.join("python");
    user.try_python(|| {
        let mut command = user.command(&python);
        command.env("PYTHONPATH", root().join("sdk/python/src"));
        command
    })?;

    let library = sdk::typescript()?;
    let (system, processor) = sdk::npm_platform();
    let platform = library.join(format!("node_modules/codemode-{system}-{processor}"));
    let _ = fs::remove_dir_all(&platform);
    fs::create_dir(&platform)?;
    symlink(program, platform.join("codemode"))?;
    user.try_typescript(&library)
}

/// Somebody with an empty home folder, Node.js, no Rust, and a model that knows one task.
pub(super) struct User {
    pub home: TempDir,
    path: std::ffi::OsString,
    model: Server,
}

impl User {
    pub(super) fn new(programs: &[&Path]) -> Result<Self> {
        let usual = [tools::node()?, "/usr/bin".into(), "/bin".into()];
        let folders: Vec<_> = programs.iter().map(PathBuf::from).chain(usual).collect();
        ensure!(
            !folders.iter().any(|it| it.join("cargo").exists()),
            "this needs a Rust outside /usr/bin"
        );
        Ok(Self {
            home: tempfile::tempdir()?,
            path: std::env::join_paths(folders)?,
            model: Server::start(model),
        })
    }

    pub(super) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(&self.home)
            .env_clear()
            .env("PATH", &self.path)
            .env("HOME", self.home.path())
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .env("OPENAI_BASE_URL", format!("{}/v1", self.model.url))
            .env("OPENAI_API_KEY", "any")
            .env("OPENAI_AGENTS_DISABLE_TRACING", "1");
        command
    }

    pub(super) fn try_python(&self, python: impl Fn() -> Command) -> Result<()> {
        let pytest = ["-m", "pytest", "--quiet", "-p", "no:cacheprovider"];
        output(python().args(pytest).arg(root().join("sdk/python/tests")))?;
        for (code, shown) in examples("sdk/python/README.md", "python")? {
            prints(python().args(["-c", &code]), &shown)?;
        }
        Ok(())
    }

    /// `project` is a folder in which the library and its README's other packages can be imported.
    pub(super) fn try_typescript(&self, project: &Path) -> Result<()> {
        let node = || {
            let mut node = self.command(tools::node()?.join("node"));
            node.current_dir(project);
            anyhow::Ok(node)
        };
        sdk::copy_folder(&root().join("sdk/typescript/test"), &project.join("test"))?;
        output(node()?.args(["--test", "test/codemode.test.mjs"]))?;
        for (code, shown) in examples("sdk/typescript/README.md", "ts")? {
            fs::write(project.join("example.mts"), code)?;
            let tsc = [
                "node_modules/typescript/bin/tsc",
                "--ignoreConfig",
                "--noEmit",
                "--strict",
            ];
            let options = ["--skipLibCheck", "--module", "nodenext", "--types", "node"];
            output(node()?.args(tsc).args(options).arg("example.mts"))?;
            prints(node()?.arg("example.mts"), &shown)?;
        }
        Ok(())
    }
}

/// Each block of code, with the output that is shown after it.
fn examples(readme: &str, language: &str) -> Result<Vec<(String, String)>> {
    let page = Page::read(Path::new(readme))?;
    let (pairs, rest) = page.blocks.as_chunks();
    let is_example =
        |[code, shown]: &[Block; 2]| code.language == language && shown.language == "output";
    let are_paired = rest.is_empty() && !pairs.is_empty() && pairs.iter().all(is_example);
    ensure!(
        are_paired,
        "in {readme}, each block of code must be followed by its output"
    );
    Ok(pairs
        .iter()
        .map(|[code, shown]| (code.text.clone(), shown.text.clone()))
        .collect())
}

fn prints(example: &mut Command, shown: &str) -> Result<()> {
    let printed = output(example)?;
    ensure!(printed == shown, "{example:?} printed\n{printed}");
    Ok(())
}

/// OpenAI's Responses API. It writes a cell if it is offered `exec`, and tells what came of it.
fn model(request: &Request) -> String {
    let body = request.json();
    let mut items = body["input"].as_array().into_iter().flatten();
    let item = match items.find(|item| item["type"] == "function_call_output") {
        None if body["tools"][0]["name"] != "exec" => return json_response(400, &body),
        None => json!({
            "type": "function_call",
            "id": "fc_1",
            "call_id": "call_1",
            "name": "exec",
            "arguments": json!({ "code": "return 2 * await tools.price({ sku: 'tea' })" }).to_string(),
            "status": "completed",
        }),
        Some(reply) => {
            let result = reply["output"]
                .as_str()
                .and_then(|text| text.parse::<Value>().ok());
            let text = format!("They cost {}.", result.unwrap_or_default()["value"]);
            let content = json!([{ "type": "output_text", "text": text, "annotations": [] }]);
            json!({ "type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content })
        }
    };
    let response = json!({
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": body["model"],
        "status": "completed",
        "output": [item],
    });
    json_response(200, &response)
}
