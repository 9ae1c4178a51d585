//! `cargo xtask dist`: the packages for this machine, with every feature on.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::shell::{output, root, run};
use crate::{profile, sdk, tools};

const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];
/// Those that the release workflow builds.
const NPM_PLATFORMS: [&str; 5] = [
    "darwin-arm64",
    "darwin-x64",
    "linux-arm64",
    "linux-x64",
    "win32-x64",
];
const COMPLETIONS: [(&str, &str); 4] = [
    ("bash", "codemode.bash"),
    ("fish", "codemode.fish"),
    ("powershell", "_codemode.ps1"),
    ("zsh", "_codemode"),
];

/// Where the packages will be installed from.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    /// The npm library names only this platform's package, so npm asks its registry for no other.
    Files,
    Registries,
}

pub(crate) fn folder() -> PathBuf {
    root().join("target/dist")
}

pub(crate) fn build(source: Source) -> Result<()> {
    if folder().exists() {
        fs::remove_dir_all(folder())?;
    }
    let program = wheel()?;
    let version = output(Command::new(&program).arg("--version"))?;
    let version = version.split_whitespace().last().context("no version")?;
    archive(&program, version)?;
    npm_packages(&program, version, source)?;
    checksums()
}

/// Gives the program that it has built for that.
fn wheel() -> Result<PathBuf> {
    let maturin = tools::python("maturin", &["maturin==1.17.1"])?.join("maturin");
    let mut build = codemode_fixtures::outside_package(Command::new(maturin));
    build.args(["build", "--release", "--out"]).arg(folder());
    build.env("CARGO_TARGET_DIR", tools::target_folder());
    if cfg!(target_os = "linux") {
        profile::guide(&mut build)?;
    }
    run(build.current_dir("sdk/python"))?;
    Ok(tools::target_folder().join(format!("release/codemode{EXE_SUFFIX}")))
}

fn archive(program: &Path, version: &str) -> Result<()> {
    let name = format!("codemode-{version}-{ARCH}-{OS}");
    let scratch = tempfile::tempdir()?;
    let content = scratch.path().join(&name);
    put_program(program, &content)?;
    fs::copy("README.md", content.join("README.md"))?;
    fs::create_dir(content.join("completions"))?;
    for (shell, file) in COMPLETIONS {
        let script = output(Command::new(program).args(["completions", shell]))?;
        fs::write(content.join("completions").join(file), script)?;
    }
    // Windows has a `tar` of its own, which writes zip files too.
    let extension = if cfg!(windows) { "zip" } else { "tar.gz" };
    let mut tar = Command::new("tar");
    tar.arg("-caf")
        .arg(folder().join(format!("{name}.{extension}")));
    output(tar.arg(name).current_dir(&scratch)).map(drop)
}

fn npm_packages(program: &Path, version: &str, source: Source) -> Result<()> {
    let built = sdk::typescript()?;
    let mut manifest: Value = fs::read_to_string(built.join("package.json"))?.parse()?;
    manifest["version"] = version.into();
    let (system, processor) = sdk::npm_platform();
    let own_name = format!("codemode-{system}-{processor}");
    let named = match source {
        Source::Files => vec![own_name.clone()],
        Source::Registries => NPM_PLATFORMS.map(|it| format!("codemode-{it}")).into(),
    };
    manifest["optionalDependencies"] = named.into_iter().map(|name| (name, version)).collect();
    let library = tempfile::tempdir()?;
    sdk::copy_folder(&built, library.path())?;
    put_licences(library.path())?;
    npm_pack(library.path(), &manifest)?;

    let mut own = json!({
        "name": own_name,
        "version": version,
        "description": "The codemode program for one platform. Install codemode, which picks it.",
        "license": manifest["license"],
        "os": [system],
        "cpu": [processor],
        "preferUnplugged": true,
    });
    if system == "linux" {
        own["libc"] = json!(["glibc"]);
    }
    let platform = tempfile::tempdir()?;
    put_program(program, platform.path())?;
    npm_pack(platform.path(), &own)
}

fn npm_pack(content: &Path, manifest: &Value) -> Result<()> {
    fs::write(content.join("package.json"), format!("{manifest:#}\n"))?;
    let mut pack = Command::new(tools::NPM);
    output(
        pack.args(["pack", "--pack-destination"])
            .arg(folder())
            .current_dir(content),
    )
    .map(drop)
}

fn put_program(program: &Path, content: &Path) -> Result<()> {
    fs::create_dir_all(content)?;
    fs::copy(program, content.join(format!("codemode{EXE_SUFFIX}")))?;
    put_licences(content)
}

fn put_licences(content: &Path) -> Result<()> {
    for licence in LICENCES {
        fs::copy(licence, content.join(licence))?;
    }
    Ok(())
}

fn checksums() -> Result<()> {
    let mut lines = String::new();
    for file in walkdir::WalkDir::new(folder())
        .min_depth(1)
        .sort_by_file_name()
    {
        let file = file?;
        let digest = Sha256::digest(fs::read(file.path())?);
        lines += &format!("{digest:x}  {}\n", file.file_name().display());
    }
    print!("{lines}");
    Ok(fs::write(folder().join("SHA256SUMS"), lines)?)
}
