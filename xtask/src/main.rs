//! `cargo xtask`: the checks and measurements that need more than `cargo test`.
#![forbid(unsafe_code)]

mod bench;
mod docs;
mod fuzz;
mod hot_functions;
mod interop;
mod semver;
mod shell;
mod soak;
mod tools;
mod variants;

use anyhow::{Context, Result, bail};

use shell::{Profile, program, root};

const USAGE: &str = "\
cargo xtask lint                  oxlint and ruff on all scripts, and tsc on what is shipped
cargo xtask check-docs            links, rustdoc, snippets, and the reference pages
cargo xtask check-api             the public API against each release
cargo xtask check-variants        the libraries with no default features, and for macOS
cargo xtask interop [quick|PART]  real servers and clients
cargo xtask soak [CELLS [PART]]   mixed cells, with killed workers (stdio) or a rogue token (http)
cargo xtask bench                 whole processes: latency, growth and load
cargo xtask hot-functions         rewrites the list by which a release build orders its code
cargo xtask fuzz [SECONDS]        each fuzz target in turn

soak, bench and hot-functions use a release build, or the program that CODEMODE_BIN names.";

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let number = |default| {
        arguments
            .get(1)
            .map_or(Ok(default), |number| number.parse())
            .context("expected a number")
    };
    std::env::set_current_dir(root())?;
    match arguments.first().map(String::as_str) {
        Some("lint") => tools::lint(),
        Some("check-docs") => docs::check(),
        Some("check-api") => semver::check(),
        Some("check-variants") => variants::check(),
        Some("interop") => interop::run(arguments.get(1).map(String::as_str)),
        Some("soak") => soak::run(
            &program(Profile::Release)?,
            arguments.get(2).map(String::as_str),
            number(100_000)?,
        ),
        Some("bench") => bench::run(&program(Profile::Release)?),
        Some("hot-functions") => hot_functions::write(&program(Profile::Release)?),
        Some("fuzz") => fuzz::run(number(600)?),
        _ => bail!("usage:\n{USAGE}"),
    }
}
