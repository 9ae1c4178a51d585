//! Runs the targets in `fuzz/` under libFuzzer, on the stable toolchain, and the tests that feed the
//! other parsers noise.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::shell::{cargo, output};

const COVERAGE: &str = "--cfg fuzzing -C debug-assertions -C passes=sancov-module -C \
     llvm-args=-sanitizer-coverage-level=4 -C llvm-args=-sanitizer-coverage-inline-8bit-counters \
     -C llvm-args=-sanitizer-coverage-pc-table -C llvm-args=-sanitizer-coverage-trace-compares";

pub(crate) fn run(seconds: u64) -> Result<()> {
    // With a target named, the flags stay off build scripts, which libFuzzer is not linked into.
    let target = output(Command::new("rustc").args(["--print", "host-tuple"]))?
        .trim()
        .to_owned();
    output(
        cargo()
            .args(["build", "--release", "--target", &target])
            .env("RUSTFLAGS", COVERAGE)
            .current_dir("fuzz"),
    )?;
    for name in ["frames", "json", "allocator", "hints", "declarations"] {
        let corpus = format!("corpus/{name}");
        std::fs::create_dir_all(format!("fuzz/{corpus}"))?;
        let limits = [
            &format!("-max_total_time={seconds}"),
            "-timeout=10",
            "-max_len=4096",
            "-verbosity=0",
            "-print_final_stats=1",
        ];
        let program = std::path::absolute(format!("fuzz/target/{target}/release/{name}"))?;
        eprintln!("fuzzing {name}");
        let status = Command::new(program)
            .args(limits)
            .arg(corpus)
            .current_dir("fuzz")
            .status()?;
        ensure!(
            status.success(),
            "{name} has a finding; its input is in fuzz/. Mend it, and make it a test"
        );
    }
    eprintln!("running the tests of noise");
    let mut tests = cargo();
    tests.args(["test", "--workspace", "--tests", "noise_"]);
    output(tests.env("NOISE_FACTOR", seconds.to_string()))?;
    Ok(())
}
