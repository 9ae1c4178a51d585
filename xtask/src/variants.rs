//! Checks the builds that `cargo test --workspace` does not make.

use anyhow::Result;

use crate::shell::{cargo, output, run};

pub(crate) fn check() -> Result<()> {
    // The facade stands on every crate that has a feature, and clippy checks those too.
    println!("checking the libraries with no default features");
    let flags = [
        "clippy",
        "--locked",
        "--no-default-features",
        "--package",
        "codemode",
    ];
    output(cargo().args(flags).args(["--", "--deny", "warnings"]))?;

    println!("testing the WebAssembly boundary");
    let test = [
        "test",
        "--locked",
        "--workspace",
        "--features",
        "codemode-cli/wasm",
    ];
    run(cargo().args(test).args(["--test", "cells"]))?;
    run(cargo()
        .args(test)
        .args(["--test", "program", "web_assembly"]))
}
