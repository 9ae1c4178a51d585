//! REST APIs: a real one, real documents, and a validator of requests.

mod documents;
mod gitea;
mod prism;

use std::path::Path;

use anyhow::{Context, Result};

pub(super) fn check(program: &Path) -> Result<()> {
    gitea::check(program).context("Gitea")?;
    prism::check(program).context("Prism")?;
    documents::examples(program).context("the examples")?;
    documents::github(program).context("GitHub's document")
}

pub(super) use documents::measure_github;
