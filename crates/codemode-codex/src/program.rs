//! The `codex` program on disk.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use codemode_harness::{ModelError, RuntimeArtifact};
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

/// A path, or a name to find on `PATH`.
pub(crate) struct Program(pub PathBuf);

impl Program {
    pub(crate) fn find(&self) -> Result<Self, ModelError> {
        which::which(&self.0).map(Self).map_err(|_| {
            ModelError::fatal(format!(
                "the Codex harness finds no `{}` on PATH; install it with `npm install --global \
                 @openai/codex`",
                self.0.display()
            ))
        })
    }

    pub(crate) fn artifact(&self) -> Result<RuntimeArtifact, ModelError> {
        let fingerprint = self.fingerprint().map_err(|error| {
            ModelError::fatal(format!("cannot fingerprint {}: {error}", self.0.display()))
        })?;
        Ok(RuntimeArtifact::new("codex-app-server", fingerprint))
    }

    fn fingerprint(&self) -> io::Result<String> {
        let mut hash = Sha256::new();
        for file in self.files()? {
            io::copy(&mut File::open(file)?, &mut hash)?;
        }
        Ok(format!("{:x}", hash.finalize()))
    }

    /// npm's `codex` is a launcher that hardly changes. What it launches is in a package inside or
    /// beside its own.
    fn files(&self) -> io::Result<Vec<PathBuf>> {
        let program = self.0.canonicalize()?;
        if program.ends_with("@openai/codex/bin/codex.js")
            && let Some(npm_scope) = program.ancestors().nth(3)
        {
            return programs_in(npm_scope);
        }
        // On Windows it is no link, but a script beside the packages.
        let npm_scope = program.with_file_name("node_modules").join("@openai");
        if program.ends_with("codex.cmd") && npm_scope.is_dir() {
            return programs_in(&npm_scope);
        }
        Ok(vec![program])
    }
}

/// The files named `codex…` in the scope's packages that are named so too, in a fixed order.
fn programs_in(npm_scope: &Path) -> io::Result<Vec<PathBuf>> {
    let is_codex = |entry: &DirEntry| entry.file_name().as_encoded_bytes().starts_with(b"codex");
    let is_other_package = |entry: &DirEntry| entry.depth() == 1 && !is_codex(entry);
    let walk = WalkDir::new(npm_scope)
        .follow_links(true)
        .sort_by_file_name();
    let mut programs = Vec::new();
    for entry in walk
        .into_iter()
        .filter_entry(|entry| !is_other_package(entry))
    {
        let entry = entry?;
        if entry.file_type().is_file() && is_codex(&entry) {
            programs.push(entry.into_path());
        }
    }
    Ok(programs)
}
