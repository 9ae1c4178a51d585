//! Writes that happen whole or not at all.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use codemode_dialects::document::{self, DocumentError};
use codemode_system::private;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::error::SetupError;

/// A file's next text, written beside it.
pub(crate) struct Staged {
    temporary: NamedTempFile,
    target: PathBuf,
}

impl Staged {
    /// It keeps the file's mode and owner, and any link to it. A new file is its owner's alone.
    pub(crate) fn new(file: &Path, text: &str) -> Result<Self, SetupError> {
        let target = real_path(file);
        let temporary = write_beside(&target, text).map_err(SetupError::unwritable(file))?;
        Ok(Self { temporary, target })
    }

    pub(crate) fn commit(self) -> Result<(), SetupError> {
        match self.temporary.persist(&self.target) {
            Ok(_) => Ok(()),
            Err(failure) => Err(SetupError::unwritable(&self.target)(failure.error)),
        }
    }
}

fn write_beside(target: &Path, text: &str) -> io::Result<NamedTempFile> {
    if fs::metadata(target).is_ok_and(|old| old.permissions().readonly()) {
        return Err(io::Error::other("it is read-only"));
    }
    let mut temporary = NamedTempFile::new_in(target.parent().unwrap_or(target))?;
    private::take_rights_of(target, &temporary)?;
    temporary.write_all(text.as_bytes())?;
    temporary.as_file().sync_all()?;
    Ok(temporary)
}

/// Writes one of our own files, in a folder that only its owner can enter and that git ignores.
pub(crate) fn write_private(file: &Path, text: &str) -> Result<(), SetupError> {
    let folder = file.parent().unwrap_or(file);
    if !folder.exists() {
        create_private_folder(folder).map_err(SetupError::unwritable(folder))?;
    }
    Staged::new(file, text)?.commit()
}

fn create_private_folder(folder: &Path) -> io::Result<()> {
    private::create_folder(folder)?;
    // Many people keep their settings in a public repository.
    fs::write(folder.join(".gitignore"), "*\n")
}

/// Renames a file to a free name, which it gives.
pub(crate) fn set_aside(file: &Path) -> Result<PathBuf, SetupError> {
    let mut aside = file.with_extension("old.json");
    while aside.exists() {
        aside.set_extension("old.json");
    }
    fs::rename(file, &aside).map_err(SetupError::unwritable(file))?;
    Ok(aside)
}

pub(crate) fn read_or_empty(file: &Path) -> Result<String, DocumentError> {
    match document::read(file) {
        Err(DocumentError::Unreadable { cause, .. })
            if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
        {
            Ok(String::new())
        }
        read => read,
    }
}

/// What is in a folder, in order. One that cannot be read has nothing.
pub(crate) fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut children: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    children.sort();
    children
}

/// A path with the links resolved in as much of it as exists.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    match (
        dunce::canonicalize(path),
        path.parent().zip(path.file_name()),
    ) {
        (Ok(real), _) => real,
        (Err(_), Some((folder, name))) => real_path(folder).join(name),
        (Err(_), None) => path.into(),
    }
}

/// SHA-256, in hexadecimal.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    let digest = Sha256::digest(bytes);
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}
