//! A profile-guided build of the engine, for the packages on Linux.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::shell::{cargo, root, run};
use crate::tools;

/// What was never run is built as usual. The engine's files are in another folder than they were
/// in training, which GCC takes for a mismatch.
const USE_FLAGS: &str = "-fprofile-use -fprofile-partial-training -Werror=missing-profile \
                         -Wno-error=coverage-mismatch";

/// Trains the engine, and has a command that runs Cargo build it by what that showed.
pub(crate) fn guide(build: &mut Command) -> Result<()> {
    if profiles().exists() {
        fs::remove_dir_all(profiles())?;
    }
    let mut train = cargo();
    train.args(["run", "--locked", "--package", "codemode-training"]);
    train.env("CARGO_TARGET_DIR", tools::folder().join("training"));
    train.env("RUSTFLAGS", "-Clink-arg=-lgcov -Clink-arg=-lc");
    run(with_engine_flags(&mut train, "-fprofile-generate"))?;
    with_engine_flags(build, USE_FLAGS);
    Ok(())
}

fn profiles() -> PathBuf {
    tools::folder().join("engine-profiles")
}

fn with_engine_flags<'a>(command: &'a mut Command, flags: &str) -> &'a mut Command {
    command
        .env("CC", root().join("xtask/scripts/profiled_cc.sh"))
        .env("ENGINE_FLAGS", flags)
        .env("ENGINE_PROFILES", profiles())
}
