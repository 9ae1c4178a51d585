//! `cargo xtask`: the checks and measurements that need more than `cargo test`.
#![forbid(unsafe_code)]
#![cfg_attr(
    not(target_os = "linux"),
    allow(unused, reason = "half of the tasks need Linux")
)]

#[cfg(target_os = "linux")]
mod bench;
mod cross;
mod dist;
mod docs;
mod fuzz;
mod guest;
#[cfg(target_os = "linux")]
mod hot_functions;
#[cfg(target_os = "linux")]
mod interop;
mod lint;
#[cfg(target_os = "linux")]
mod platforms;
mod profile;
mod sdk;
mod semver;
mod shell;
#[cfg(target_os = "linux")]
mod soak;
mod tools;
mod variants;

use anyhow::{Context, Result, bail};

use shell::{Profile, program, root};

const USAGE: &str = "\
cargo xtask lint                  oxlint, ruff and actionlint, and tsc and mypy on what is shipped
cargo xtask dist [registries]     this machine's archive, wheel and npm packages, in target/dist
cargo xtask check-docs            links, rustdoc, snippets, and the reference pages
cargo xtask check-api             the public API against each release
cargo xtask check-variants        the libraries with no default features, and the tests with `wasm`
cargo xtask check-guest           the WebAssembly guest against its sources
cargo xtask guest                 rebuilds that guest
cargo xtask platforms [TARGET]    the tests under Wine, and the code for macOS and for Arm
cargo xtask interop [quick|PART]  real servers and clients
cargo xtask soak [CELLS [PART]]   mixed cells, with killed workers (stdio) or a rogue token (http)
cargo xtask bench                 whole processes: latency, growth and load
cargo xtask hot-functions         rewrites the list by which a release build orders its code
cargo xtask fuzz [SECONDS]        each fuzz target in turn

soak, bench and hot-functions use a release build, or the program that CODEMODE_BIN names.
They need Linux, as do platforms and interop.";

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
        Some("lint") => lint::check(),
        Some("dist") => match arguments.get(1).map(String::as_str) {
            None => dist::build(dist::Source::Files),
            Some("registries") => dist::build(dist::Source::Registries),
            Some(_) => bail!("usage:\n{USAGE}"),
        },
        Some("check-docs") => docs::check(),
        Some("check-api") => semver::check(),
        Some("check-variants") => variants::check(),
        Some("check-guest") => guest::check(),
        Some("guest") => guest::build(),
        #[cfg(target_os = "linux")]
        Some("platforms") => platforms::check(arguments.get(1).map(String::as_str)),
        #[cfg(target_os = "linux")]
        Some("interop") => interop::run(arguments.get(1).map(String::as_str)),
        #[cfg(target_os = "linux")]
        Some("soak") => soak::run(
            &program(Profile::Release)?,
            arguments.get(2).map(String::as_str),
            number(100_000)?,
        ),
        #[cfg(target_os = "linux")]
        Some("bench") => bench::run(&program(Profile::Release)?),
        #[cfg(target_os = "linux")]
        Some("hot-functions") => hot_functions::write(&program(Profile::Release)?),
        Some("fuzz") => fuzz::run(number(600)?),
        _ => bail!("usage:\n{USAGE}"),
    }
}
