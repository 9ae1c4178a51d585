//! Each package of `cargo xtask dist`, installed into an empty folder by somebody with no Rust.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use codemode_fixtures::mock_server;
use serde_json::{Value, json};

use super::clients;
use super::libraries::User;
use crate::shell::output;
use crate::{dist, sdk, tools};

const MAX_ADDED_MS: f64 = 1.0;
const MAX_CALL_MS: f64 = 2.0;

pub(super) fn check() -> Result<()> {
    let mut verify = Command::new("sha256sum");
    output(
        verify
            .args(["--check", "SHA256SUMS"])
            .current_dir(dist::folder()),
    )
    .context("this part needs the packages of `cargo xtask dist`")?;
    archive().context("the archive")?;
    wheel().context("the wheel")?;
    npm().context("the npm packages")
}

fn archive() -> Result<()> {
    let user = User::new(&[])?;
    let unpack = ["--extract", "--strip-components=1", "--file"];
    output(user.command("tar").args(unpack).args(packages(".tar.gz")?))?;
    for file in ["LICENSE-MIT", "completions/_codemode"] {
        ensure!(user.home.path().join(file).is_file(), "it has no {file}");
    }
    try_program(&user, &user.home.path().join("codemode"))
}

fn wheel() -> Result<()> {
    let user = User::new(&[])?;
    let environment = user.home.path().join("environment");
    let wheel = packages(".whl")?.remove(0);
    output(
        Command::new("python3")
            .args(["-m", "venv"])
            .arg(&environment),
    )?;
    let mut pip = online(&user, environment.join("bin/pip"));
    let with_extras = format!("{}[openai-agents,pydantic-ai]", wheel.display());
    output(
        pip.args(["install", &with_extras])
            .args(sdk::PYTHON_PACKAGES),
    )?;
    let python = || user.command(environment.join("bin/python"));
    try_program(&user, &environment.join("bin/codemode"))?;
    user.try_python(python)?;
    let script = tools::script("latency.py")?;
    latency(
        "Python",
        python().arg(script).arg(environment.join("bin/codemode")),
    )?;

    let cache = user.home.path().join("uv");
    let mut uvx = online(&user, tools::python("uv", &["uv==0.13.15"])?.join("uvx"));
    uvx.env("UV_CACHE_DIR", &cache)
        .arg("--python")
        .arg(environment.join("bin/python"));
    setup_outlives(&user, uvx.arg("--from").arg(wheel).arg("codemode"), &cache)
}

fn npm() -> Result<()> {
    let user = User::new(&[])?;
    let project = user.home.path();
    let library: Value = fs::read_to_string("sdk/typescript/package.json")?.parse()?;
    let manifest = json!({ "type": "module", "dependencies": library["devDependencies"] });
    fs::write(project.join("package.json"), manifest.to_string())?;
    let install = ["install", "--no-audit", "--no-fund"];
    output(online(&user, "npm").args(install).args(packages(".tgz")?))?;
    let installed = fs::read_to_string(project.join("node_modules/codemode/package.json"))?;
    let named = installed.parse::<Value>()?["optionalDependencies"].take();
    ensure!(
        named.as_object().is_some_and(|named| named.len() == 1),
        "it names packages that are not among the files: {named}"
    );
    let launcher = project.join("node_modules/.bin/codemode");
    try_program(&user, &launcher)?;
    user.try_typescript(project)?;
    fs::copy(tools::script("latency.mjs")?, project.join("latency.mjs"))?;
    latency(
        "TypeScript",
        user.command("node").arg("latency.mjs").arg(launcher),
    )?;

    let user = User::new(&[])?;
    let cache = user.home.path().join("npm");
    let mut npx = online(&user, "npx");
    npx.env("npm_config_cache", &cache).arg("--yes");
    for package in packages(".tgz")? {
        npx.arg("--package").arg(package);
    }
    setup_outlives(&user, npx.arg("codemode"), &cache)
}

fn packages(ending: &str) -> Result<Vec<PathBuf>> {
    let files = fs::read_dir(dist::folder())?
        .flatten()
        .map(|file| file.path());
    let found: Vec<_> = files
        .filter(|file| file.to_string_lossy().ends_with(ending))
        .collect();
    ensure!(
        !found.is_empty(),
        "there is no package that ends in {ending}"
    );
    Ok(found)
}

/// An installer, which needs this machine's own settings to reach its registry.
fn online(user: &User, installer: impl AsRef<Path>) -> Command {
    let mut command = user.command(installer);
    let is_users = |name: &str| {
        ["PATH", "HOME", "XDG_", "CODEMODE_"]
            .iter()
            .any(|it| name.starts_with(it))
    };
    command.envs(std::env::vars().filter(|(name, _)| !is_users(name)));
    command.envs(std::env::home_dir().map(|home| ("npm_config_userconfig", home.join(".npmrc"))));
    command
}

fn try_program(user: &User, program: &Path) -> Result<()> {
    for runtime in ["quickjs", "quickjs-wasi"] {
        let config = json!({ "tools": { "codeMode": { "runtime": runtime } } });
        fs::write(user.home.path().join("config.json"), config.to_string())?;
        let report = output(
            user.command(program)
                .args(["doctor", "--config", "config.json"]),
        )?;
        ensure!(
            report.contains("WebAssembly") == (runtime == "quickjs-wasi"),
            "{report}"
        );
    }
    let cell = "const n: number = 1234.5; return n.toLocaleString('de')";
    let printed = output(user.command(program).args(["run", "--eval", cell]))?;
    ensure!(printed.contains("1.234,5"), "a cell gave {printed}");
    clients::check(program)
}

/// Runs `setup` by way of a runner that keeps the program in `cache`, and then removes that.
fn setup_outlives(user: &User, runner: &mut Command, cache: &Path) -> Result<()> {
    let list = user.home.path().join(".cursor/mcp.json");
    fs::create_dir(user.home.path().join(".cursor"))?;
    fs::write(
        &list,
        json!({ "mcpServers": { "m": mock_server(&[]) } }).to_string(),
    )?;
    output(runner.args(["setup", "--yes", "--client", "cursor"]))?;
    fs::remove_dir_all(cache)?;
    let listed: Value = fs::read_to_string(list)?.parse()?;
    let entry = &listed["mcpServers"]["codemode"];
    let mut gateway = user.command(entry["command"].as_str().context("there is no entry")?);
    let cell = [
        "run",
        "--eval",
        "return (await MCP.m.say({ text: 'there' })).value",
        "--config",
    ];
    let printed = output(
        gateway
            .args(cell)
            .arg(entry["args"][2].as_str().unwrap_or_default()),
    )?;
    ensure!(printed.contains("there"), "its gateway gave {printed}");
    Ok(())
}

fn latency(library: &str, script: &mut Command) -> Result<()> {
    let [direct, cell, call]: [f64; 3] = serde_json::from_str(&output(script)?)?;
    println!(
        "     {library}: a cell {cell:.2} ms, by plain MCP {direct:.2} ms; a function call {call:.2} ms"
    );
    ensure!(
        cell - direct < MAX_ADDED_MS && call < MAX_CALL_MS,
        "that is too slow"
    );
    Ok(())
}
