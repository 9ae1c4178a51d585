//! Other people's programs, installed at pinned versions under `target/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{cargo, output, root};

pub(crate) const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };

pub(crate) fn folder() -> PathBuf {
    root().join("target/interop")
}

pub(crate) fn target_folder() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Runs `install` unless it has already succeeded for this very `pin`.
pub(crate) fn once<T>(name: &str, pin: &str, install: impl FnOnce() -> Result<T>) -> Result<()> {
    let stamp = folder().join(format!("{name}.installed"));
    fs::create_dir_all(folder())?;
    if fs::read_to_string(&stamp).ok().as_deref() != Some(pin) {
        eprintln!("installing {name}");
        install()?;
        fs::write(stamp, pin)?;
    }
    Ok(())
}

/// A program of one of the packages in `xtask/interop/package.json`.
pub(crate) fn npm(program: &str) -> Result<PathBuf> {
    let manifest = include_str!("../interop/package.json");
    once("npm packages", manifest, || {
        fs::write(folder().join("package.json"), manifest)?;
        output(&mut npm_install(&folder()))
    })?;
    Ok(folder().join("node_modules/.bin").join(program))
}

pub(crate) fn npm_install(project: &Path) -> Command {
    let mut install = Command::new(NPM);
    install
        .args(["install", "--ignore-scripts", "--no-audit", "--no-fund"])
        .current_dir(project);
    install
}

/// The `bin` folder of a Node.js whose `Intl` is known, and which runs TypeScript.
pub(crate) fn node() -> Result<PathBuf> {
    conda(&["nodejs=24.16.0", "icu=78.3"])
}

pub(crate) fn codex() -> Result<PathBuf> {
    Ok(large_npm_package("codex", "@openai/codex@0.177.3")?.join(".bin/codex"))
}

/// A script for Node.js that starts Claude Code. The package's `claude` works only after its
/// install script has run.
pub(crate) fn claude_code() -> Result<PathBuf> {
    let modules = large_npm_package("claude", "@anthropic-ai/claude-code@2.1.358")?;
    Ok(modules.join("@anthropic-ai/claude-code/cli-wrapper.cjs"))
}

/// The `node_modules` of a package that is kept apart from the others, since CI does not need it.
pub(crate) fn large_npm_package(name: &str, package: &str) -> Result<PathBuf> {
    let prefix = folder().join(name);
    once(name, package, || {
        output(npm_install(root()).args([package, "--prefix"]).arg(&prefix))
    })?;
    Ok(prefix.join("node_modules"))
}

/// The `bin` folder of a Python environment with these packages.
pub(crate) fn python(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let (python, bin) = if cfg!(windows) {
        ("python", "Scripts")
    } else {
        ("python3", "bin")
    };
    let bin = folder().join(name).join(bin);
    once(name, &packages.join(" "), || {
        output(
            Command::new(python)
                .args(["-m", "venv", name])
                .current_dir(folder()),
        )?;
        output(
            Command::new(bin.join("pip"))
                .args(["install", "--quiet"])
                .args(packages),
        )
    })?;
    Ok(bin)
}

/// The `bin` folder of an environment with these conda-forge packages.
pub(crate) fn conda(packages: &[&str]) -> Result<PathBuf> {
    let name = packages[0].split('=').next().unwrap_or_default();
    let prefix = folder().join(name);
    once(name, &packages.join(" "), || {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--channel", "conda-forge"]);
        output(create.args(packages).arg("--prefix").arg(&prefix))
            .context("this part needs micromamba")
    })?;
    Ok(prefix.join("bin"))
}

/// A program from crates.io. It is not optimised, since building it takes longer than using it.
pub(crate) fn cargo_program(name: &str, version: &str) -> Result<PathBuf> {
    let prefix = folder().join("cargo");
    once(name, version, || {
        let mut install = cargo();
        install.args(["install", name, "--version", version, "--locked", "--debug"]);
        // A program's own profile may optimise its dependencies, which takes longer than it saves.
        for setting in ["debug=false", r#"package."*".opt-level=0"#] {
            install
                .arg("--config")
                .arg(format!("profile.dev.{setting}"));
        }
        output(install.arg("--root").arg(&prefix))
    })?;
    Ok(prefix.join("bin").join(name))
}

/// The smallest chat model that we know of, converted for llama.cpp.
pub(crate) fn small_model() -> Result<PathBuf> {
    let model = folder().join("small.gguf");
    let script = script("small_model.py")?;
    let python = python("gguf", &["gguf==0.19.0", "huggingface_hub==2.8.0"])?.join("python");
    once("model", &fs::read_to_string(&script)?, || {
        output(Command::new(python).arg(&script).arg(&model))
    })?;
    Ok(model)
}

/// Debian's nginx, unpacked and not installed, so that no service starts.
pub(crate) fn nginx() -> Result<PathBuf> {
    once("nginx", "1.22.1", || {
        let unpack = "apt-get download 'nginx=1.22.1-*' && dpkg-deb --extract nginx_*.deb nginx \
                      && rm nginx_*.deb";
        output(
            Command::new("sh")
                .args(["-c", unpack])
                .current_dir(folder()),
        )
        .context("this part needs Debian 12, after `apt-get update`")
    })?;
    Ok(folder().join("nginx/usr/sbin/nginx"))
}

/// One of the scripts in `xtask/interop`, copied to where it finds the npm packages.
pub(crate) fn script(name: &str) -> Result<PathBuf> {
    fs::copy(root().join("xtask/interop").join(name), folder().join(name))?;
    Ok(folder().join(name))
}

/// Type-checks files as an editor with `strict` would.
pub(crate) fn tsc(files: &[impl AsRef<Path>]) -> Result<String> {
    let flags = [
        "--ignoreConfig",
        "--noEmit",
        "--strict",
        "--target",
        "esnext",
        "--module",
        "esnext",
        "--lib",
        "esnext,dom",
        "--types",
        "",
    ];
    output(
        Command::new(npm("tsc")?)
            .args(flags)
            .args(files.iter().map(AsRef::as_ref)),
    )
}
