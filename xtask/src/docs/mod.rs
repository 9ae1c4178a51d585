//! `cargo xtask check-docs`: the manual says what the program does.

mod page;
mod reference;
mod snippets;

use std::path::Path;

use anyhow::{Result, ensure};
pub(crate) use page::{Block, Page};
use reference::Facts;

use crate::shell::{Profile, cargo, output, program};

pub(crate) fn check() -> Result<()> {
    let program = program(Profile::Test)?;
    let mut paths: Vec<_> = std::fs::read_dir("docs")?
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.extend(["README.md", "CONTRIBUTING.md", "examples/README.md"].map(Into::into));
    let pages = paths
        .iter()
        .map(|path| Page::read(path))
        .collect::<Result<Vec<_>>>()?;

    let mut problems = Facts::gather(&program)?.missed_by(&pages);
    for page in &pages {
        problems.extend(page.broken_links());
        problems.extend(snippets::problems(page, &program));
    }
    if let Err(error) = rustdoc(Path::new(".")) {
        problems.push(error.to_string());
    }
    ensure!(
        problems.is_empty(),
        "the docs are wrong:\n{}",
        problems.join("\n")
    );
    println!("{} pages are right", pages.len());
    Ok(())
}

fn rustdoc(workspace: &Path) -> Result<String> {
    output(
        cargo()
            .args(["doc", "--quiet", "--workspace", "--no-deps"])
            .env("RUSTDOCFLAGS", "--deny warnings")
            .current_dir(workspace),
    )
}

#[test]
fn a_rustdoc_warning_fails() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("Cargo.toml"),
        "[package]\nname = 'a'\nedition = '2024'\n[lib]\npath = 'lib.rs'",
    )
    .unwrap();
    let document = |text: &str| {
        std::fs::write(folder.path().join("lib.rs"), text).unwrap();
        rustdoc(folder.path())
    };
    document("//! See [`String`].").unwrap();
    let error = document("//! See [`Missing`].").unwrap_err();
    codemode_fixtures::has!(error, "unresolved link");
}
