//! Writes the list by which the program's build script orders its code.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::shell::output;

pub(crate) fn write(program: &Path) -> Result<()> {
    let list = output(
        Command::new("python3")
            .arg("xtask/scripts/hot_functions.py")
            .arg(program)
            .arg(codemode_fixtures::program("mock-server")),
    )?;
    Ok(std::fs::write(
        "crates/codemode-cli/hot-functions.txt",
        list,
    )?)
}
