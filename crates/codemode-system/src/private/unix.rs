//! By owners and modes.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::OFlags;
use tempfile::NamedTempFile;

pub(super) fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub(super) fn open(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.mode(0o600).open(path)
}

/// A temporary file is private from the start.
pub(super) fn take_rights_of(original: &Path, replacement: &NamedTempFile) -> io::Result<()> {
    let Ok(old) = fs::metadata(original) else {
        return Ok(());
    };
    let file = replacement.as_file();
    let new = file.metadata()?;
    if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
        fchown(file, Some(old.uid()), Some(old.gid()))?;
    }
    file.set_permissions(old.permissions())
}

pub(super) fn seal(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o400))
}

/// Opening does not block, so a pipe is refused like any other kind.
pub(super) fn open_sealed(path: &Path) -> io::Result<Option<File>> {
    let mut options = OpenOptions::new();
    let options = options.custom_flags(OFlags::NONBLOCK.bits().cast_signed());
    let file = options.read(true).open(path)?;
    let metadata = file.metadata()?;
    let is_ours = metadata.uid() == rustix::process::geteuid().as_raw();
    Ok((is_ours && metadata.is_file() && metadata.permissions().readonly()).then_some(file))
}
