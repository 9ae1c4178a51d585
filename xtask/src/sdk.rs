//! The Python and TypeScript libraries, with the tools that check and build them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::shell::{output, root};
use crate::tools;

/// All that the library's README uses.
pub(crate) const PYTHON_PACKAGES: [&str; 4] = [
    "mcp==2.4.1",
    "openai-agents==0.30.0",
    "pydantic-ai-slim[openai]==2.84.0",
    "pytest==9.2.0",
];

/// The `bin` folder of an environment with those packages, but without the library.
pub(crate) fn python() -> Result<PathBuf> {
    tools::python(
        "sdk-python",
        &[&PYTHON_PACKAGES[..], &["mypy==2.5.0"]].concat(),
    )
}

pub(crate) fn check_python_types() -> Result<String> {
    let mut mypy = Command::new(python()?.join("mypy"));
    let cache = tools::folder().join("mypy");
    output(mypy.arg("--cache-dir").arg(cache).current_dir("sdk/python"))
}

/// Compiles a copy of the library, which checks its types, and gives its folder.
pub(crate) fn typescript() -> Result<PathBuf> {
    let folder = tools::folder().join("sdk-typescript");
    for stale in ["src", "dist"].map(|name| folder.join(name)) {
        if stale.exists() {
            fs::remove_dir_all(stale)?;
        }
    }
    copy_folder(&root().join("sdk/typescript"), &folder)?;
    let manifest = fs::read_to_string(folder.join("package.json"))?;
    tools::once("sdk-typescript", &manifest, || {
        output(&mut tools::npm_install(&folder))
    })?;
    let mut tsc = Command::new("node");
    output(
        tsc.arg("node_modules/typescript/bin/tsc")
            .current_dir(&folder),
    )?;
    Ok(folder)
}

/// This machine, as the names of npm's packages have it.
pub(crate) fn npm_platform() -> (&'static str, &'static str) {
    let system = match std::env::consts::OS {
        "macos" => "darwin",
        "windows" => "win32",
        other => other,
    };
    let processor = match std::env::consts::ARCH {
        "x86_64" => "x64",
        "aarch64" => "arm64",
        other => other,
    };
    (system, processor)
}

/// It leaves out what npm has put there.
pub(crate) fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    let walk = walkdir::WalkDir::new(from).into_iter();
    for entry in walk.filter_entry(|entry| entry.file_name() != "node_modules") {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
