//! The Rust that builds for other targets than this machine.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::tools;

/// The `bin` folder. With the standard library's source, it can build for any target.
pub(crate) fn rust() -> Result<PathBuf> {
    tools::conda(&[
        "rust=1.96.0",
        "rust-src=1.96.0",
        "rust-std-wasm32-unknown-unknown=1.96.0",
        "binaryen=121",
    ])
}

/// A command that uses that Rust, finds programs in these folders too, and builds in a folder of
/// this name.
pub(crate) fn command(program: &Path, folders: &[PathBuf], name: &str) -> Result<Command> {
    let rust = rust()?;
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = [&rust].into_iter().chain(folders).cloned();
    let mut command = codemode_fixtures::outside_package(Command::new(program));
    command
        .env(
            "PATH",
            env::join_paths(path.chain(env::split_paths(&inherited)))?,
        )
        .env("CARGO", rust.join("cargo"))
        .env("RUSTC", rust.join("rustc"))
        .env("CARGO_TARGET_DIR", tools::folder().join(name))
        .env("CARGO_INCREMENTAL", "0");
    Ok(command)
}
