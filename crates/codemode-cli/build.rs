//! Has the linker put the functions that every session runs side by side.
//!
//! The system maps code in runs of 64 KiB, and maps it anew for each worker. Scattered, these few
//! functions would bring most of the program into memory. `cargo xtask hot-functions` writes the
//! list. A name in it that no longer matches does no harm.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

const HOT_FUNCTIONS: &str = include_str!("hot-functions.txt");

/// What other systems give the main thread. Windows would give an eighth.
const MAIN_STACK_BYTES: usize = 8 << 20;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=hot-functions.txt");
    if env::var_os("CARGO_CFG_WINDOWS").is_some() {
        let is_msvc = env::var("CARGO_CFG_TARGET_ENV")? == "msvc";
        let flag = if is_msvc { "/STACK:" } else { "-Wl,--stack," };
        println!("cargo::rustc-link-arg-bins={flag}{MAIN_STACK_BYTES}");
    }
    if env::var("PROFILE")? != "release" || !has_default_linker()? {
        return Ok(());
    }
    let mut code = String::new();
    let mut jump_tables = String::new();
    for name in HOT_FUNCTIONS.lines() {
        writeln!(
            code,
            "*(.text.{name}* .text.hot.{name}* .text.unlikely.{name}*)"
        )?;
        writeln!(jump_tables, "*(.rodata.{name}*)")?;
    }
    let script = Path::new(&env::var("OUT_DIR")?).join("hot.ld");
    fs::write(
        &script,
        format!(
            "SECTIONS {{ .text.hot : {{\n{code}}} }} INSERT BEFORE .text;\n\
             SECTIONS {{ .rodata.hot : {{\n{jump_tables}}} }} INSERT BEFORE .rodata;\n"
        ),
    )?;
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    Ok(())
}

/// Not every linker reads such a script.
fn has_default_linker() -> Result<bool, env::VarError> {
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    Ok(env::var("TARGET")? == "x86_64-unknown-linux-gnu"
        && env::var_os("RUSTC_LINKER").is_none()
        && !flags.contains("link"))
}
