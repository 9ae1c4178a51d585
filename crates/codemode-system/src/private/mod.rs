//! Files and folders that are for their owner alone.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;
#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

/// Makes a folder, and those above it, unless it is there. What is then put in it is private too.
///
/// # Errors
/// The system's.
pub fn create_folder(path: &Path) -> io::Result<()> {
    system::create_folder(path)
}

/// Opens a file. If that makes it, it is private.
///
/// # Errors
/// The system's.
pub fn open(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    system::open(options, path)
}

/// Puts a private file with these bytes in this place in one step, so that nobody reads half of it.
/// Its folder is made if need be.
///
/// # Errors
/// The system's.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = draft(path, bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// The same with no wait for the disk, for a file that may be lost.
///
/// # Errors
/// The system's.
pub fn replace_unsynced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    draft(path, bytes)?.persist(path)?;
    Ok(())
}

fn draft(path: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    create_folder(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    Ok(file)
}

/// Gives a fresh temporary file the rights of the one that it will replace, or makes it private if
/// there is none.
///
/// # Errors
/// The system's.
pub fn take_rights_of(original: &Path, replacement: &NamedTempFile) -> io::Result<()> {
    system::take_rights_of(original, replacement)
}

/// Marks a private file as finished, so that it is not written again by mistake.
///
/// # Errors
/// The system's.
pub fn seal(path: &Path) -> io::Result<()> {
    system::seal(path)
}

/// Opens a file for reading, if this user has [sealed](seal) it.
///
/// # Errors
/// The system's, or the file is not such a one.
pub fn open_sealed(path: &Path) -> io::Result<File> {
    system::open_sealed(path)?.ok_or_else(|| io::Error::other("others may have written it"))
}
