//! Runs other programs, and builds ours.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
pub(crate) use codemode_fixtures::cargo;
use serde_json::Value;

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is inside the workspace")
}

pub(crate) enum Profile {
    Test,
    Release,
    /// With search by meaning, and optimised enough to run a model.
    Semantic,
}

/// Builds the `codemode` program.
pub(crate) fn program(profile: Profile) -> Result<PathBuf> {
    if let Some(path) = std::env::var_os("CODEMODE_BIN") {
        return Ok(std::path::absolute(path)?);
    }
    let arguments: &[&str] = match profile {
        // With the features that `cargo test --workspace` has, so that nothing is built twice.
        Profile::Test => &["--workspace", "--bins", "--tests"],
        Profile::Semantic => &["--profile", "quick", "--features", "semantic"],
        Profile::Release => &["--release", "--package", "codemode-cli"],
    };
    let messages = output(
        cargo()
            .args([
                "build",
                "--quiet",
                "--message-format=json-render-diagnostics",
            ])
            .args(arguments),
    )?;
    let messages = messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut programs =
        messages.filter_map(|message| message["executable"].as_str().map(PathBuf::from));
    programs
        .find(|path| path.ends_with("codemode"))
        .context("cargo built no program")
}

/// Runs a command that must succeed, and gives its standard output.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let done = command
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    let stdout = String::from_utf8_lossy(&done.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&done.stderr);
    ensure!(
        done.status.success(),
        "{command:?} failed ({}):\n{stdout}\n{stderr}",
        done.status
    );
    Ok(stdout)
}

/// Runs a long command that must succeed, and lets it show its progress.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = (command.status()).with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed ({status})");
    Ok(())
}
