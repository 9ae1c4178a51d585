//! `cargo xtask lint`: the linters and type checkers of all that is not Rust.

use std::process::Command;

use anyhow::Result;

use crate::shell::run;
use crate::{sdk, tools};

pub(crate) fn check() -> Result<()> {
    let scripts = ["crates", "examples", "sdk", "xtask"];
    run(Command::new(tools::npm("oxlint")?)
        .arg("--deny-warnings")
        .args(scripts))?;
    run(Command::new(tools::npm("tsc")?).args(["--project", "jsconfig.json"]))?;
    sdk::typescript()?;
    let ruff = tools::python("ruff", &["ruff==0.17.8"])?.join("ruff");
    run(Command::new(ruff).args(["check", "--no-cache", "sdk", "xtask"]))?;
    print!("{}", sdk::check_python_types()?);
    let actionlint = tools::conda(&["actionlint=1.7.12"])?.join("actionlint");
    run(&mut Command::new(actionlint))
}
