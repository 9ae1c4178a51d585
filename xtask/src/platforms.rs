//! Other systems: Windows under Wine, and the rest as far as a compiler can tell.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use codemode_fixtures::processes::signal;
use rustix::process::Signal;

use crate::shell::{output, run};
use crate::{cross, tools};

const WINDOWS: &str = "x86_64-pc-windows-gnu";
const CHECKED: [&str; 3] = [
    "aarch64-apple-darwin",
    "x86_64-apple-darwin",
    "aarch64-unknown-linux-gnu",
];

/// Rust's standard library asks for this function, which Wine 8 lacks.
const RANDOM_FOR_WINE: &str = "\
unsigned char SystemFunction036(void *buffer, unsigned long length);
__declspec(dllexport) int ProcessPrng(void *buffer, unsigned long long length) {
    return SystemFunction036(buffer, length);
}
";

/// `only` is one of the targets.
pub(crate) fn check(only: Option<&str>) -> Result<()> {
    let targets = [WINDOWS].into_iter().chain(CHECKED);
    let targets: Vec<_> = targets
        .filter(|&it| only.is_none_or(|only| only == it))
        .collect();
    ensure!(
        !targets.is_empty(),
        "the targets are {WINDOWS} and {CHECKED:?}"
    );
    for target in targets {
        match target {
            WINDOWS => test_under_wine()?,
            _ => check_code(target)?,
        }
        println!("ok   {target}");
    }
    Ok(())
}

/// A cargo command for the whole workspace, which builds the target's standard library too.
fn for_target(mut cargo: Command, action: &str, target: &str) -> Command {
    cargo
        .args([
            action,
            "--locked",
            "--workspace",
            "-Zbuild-std",
            "--target",
            target,
        ])
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTFLAGS", "--deny warnings");
    cargo
}

/// zig compiles the C of our dependencies.
fn check_code(target: &str) -> Result<()> {
    let zig = tools::python("zig", &["ziglang==0.15.2", "cargo-zigbuild==0.23.4"])?;
    let cargo = cross::command(&zig.join("cargo-zigbuild"), &[zig], "platforms")?;
    let mut check = for_target(cargo, "check", target);
    // Nothing is run, so nothing need be optimised.
    check.env("CFLAGS", "-O0");
    run(check.args(["--all-targets", "--features", "codemode-cli/wasm"]))
}

fn test_under_wine() -> Result<()> {
    let cargo = |action| -> Result<Command> {
        let cargo = cross::command(&cross::rust()?.join("cargo"), &[], "platforms")?;
        Ok(for_target(cargo, action, WINDOWS))
    };
    let programs = tools::folder()
        .join("platforms")
        .join(WINDOWS)
        .join("debug");
    let wine =
        Wine::start(&programs).context("this needs Debian's wine and gcc-mingw-w64-x86-64")?;
    run(cargo("build")?.args(["--bins", "--tests", "--keep-going"]))?;
    let mut tests = cargo("test")?;
    tests
        .args([
            "--no-fail-fast",
            "--test",
            "cells",
            "--test",
            "program",
            "--test",
            "tools",
            "--test",
            "harnesses",
        ])
        .env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", "wine");
    run(wine.inside(&mut tests))?;
    ctrl_c_ends_a_cell(&wine)
}

/// Wine passes the signal on as Windows passes Ctrl-C, which a test there could not send.
fn ctrl_c_ends_a_cell(wine: &Wine) -> Result<()> {
    let mut command = Command::new("wine");
    let code = "text('running'); await yield_control(); for (;;);";
    command
        .arg(wine.programs.join("codemode.exe"))
        .args(["run", "-e", code]);
    let mut child = wine.inside(&mut command).stdout(Stdio::piped()).spawn()?;
    let mut output = BufReader::new(child.stdout.take().context("no pipe")?);
    output.read_line(&mut String::new())?;
    signal(child.id(), Signal::INT);
    let status = child.wait()?;
    ensure!(
        status.code() == Some(130),
        "after Ctrl-C it ended with {status}"
    );
    Ok(())
}

/// A Windows of our own. Dropping it ends all that runs there.
struct Wine {
    prefix: PathBuf,
    programs: PathBuf,
}

impl Wine {
    fn start(programs: &Path) -> Result<Self> {
        let wine = Self {
            prefix: tools::folder().join("wine"),
            programs: programs.into(),
        };
        tools::once("wine", RANDOM_FOR_WINE, || {
            output(wine.inside(Command::new("wine").args(["wineboot", "--init"])))?;
            let source = wine.prefix.join("random.c");
            std::fs::write(&source, RANDOM_FOR_WINE)?;
            let library = wine
                .prefix
                .join("drive_c/windows/system32/bcryptprimitives.dll");
            let mut compile = Command::new("x86_64-w64-mingw32-gcc");
            output(compile.arg("-shared").arg(source).arg("-o").arg(library))
        })?;
        Ok(wine)
    }

    fn inside<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let on_drive = |path: &Path| format!("Z:{}", path.display()).replace('/', "\\");
        command
            .env("WINEPREFIX", &self.prefix)
            .env("WINEDEBUG", "-all")
            .env("LC_ALL", "C.UTF-8")
            .env("CODEMODE_FIXTURES", on_drive(&self.programs))
            .env("CODEMODE_CACHE_DIR", r"C:\cache")
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        let _ = self
            .inside(Command::new("wineserver").arg("--kill"))
            .status();
    }
}
