//! `Intl` and `Buffer` in a cell against those of Node.js, on a grid of locales and options.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::shell::output;
use crate::tools;

pub(super) fn check(program: &Path) -> Result<()> {
    // The texts come from ICU's data, so its version matters as much as Node's.
    let node = tools::node()?.join("node");
    tools::script("intl-cases.mjs")?;
    tools::script("intl-known.mjs")?;
    let mut command = Command::new(node);
    command
        .arg(tools::script("intl.mjs")?)
        .arg(program)
        .env("TZ", "UTC")
        .env("LC_ALL", "en_US.UTF-8");
    print!("{}", output(&mut command)?);
    Ok(())
}
