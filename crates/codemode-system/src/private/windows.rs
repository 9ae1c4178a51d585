//! By access control lists.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::Path;

use tempfile::NamedTempFile;
use windows_permissions::constants::{SeObjectType, SecurityInformation};
use windows_permissions::utilities::current_process_sid;
use windows_permissions::wrappers::{GetNamedSecurityInfo, SetNamedSecurityInfo};
use windows_permissions::{LocalBox, SecurityDescriptor};

pub(super) fn create_folder(path: &Path) -> io::Result<()> {
    if path.as_os_str().is_empty() || path.is_dir() {
        return Ok(());
    }
    if let Some(parent) = path.parent() {
        create_folder(parent)?;
    }
    fs::create_dir_all(path)?;
    restrict(path)
}

pub(super) fn open(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    let is_new = !path.exists();
    let file = options.open(path)?;
    if is_new && path.is_file() {
        restrict(path)?;
    }
    Ok(file)
}

pub(super) fn take_rights_of(original: &Path, replacement: &NamedTempFile) -> io::Result<()> {
    let replacement = replacement.path();
    if !original.exists() {
        return restrict(replacement);
    }
    let rights = rights(original, SecurityInformation::Dacl)?;
    let inherits = !rights.as_sddl()?.to_string_lossy().contains("D:P");
    let protection = if inherits {
        SecurityInformation::UnprotectedDacl
    } else {
        SecurityInformation::ProtectedDacl
    };
    set_rights(replacement, &rights, protection)
}

/// A read-only file could not be replaced here, so it is only kept from others.
pub(super) fn seal(path: &Path) -> io::Result<()> {
    restrict(path)
}

/// What an elevated program makes belongs to the administrators, who could change it anyway.
pub(super) fn open_sealed(path: &Path) -> io::Result<Option<File>> {
    const ADMINISTRATORS: &str = "S-1-5-32-544";
    let file = File::open(path)?;
    let rights = rights(path, SecurityInformation::Owner)?;
    let user = current_process_sid()?;
    let is_ours =
        (rights.owner()).is_some_and(|it| *it == *user || it.to_string() == ADMINISTRATORS);
    Ok(is_ours.then_some(file))
}

/// Leaves full access to this user and the system, and none to anybody else.
fn restrict(path: &Path) -> io::Result<()> {
    let user = current_process_sid()?;
    let passed_on = if path.is_dir() { "OICI" } else { "" };
    let rights: LocalBox<SecurityDescriptor> =
        format!("D:P(A;{passed_on};FA;;;{user})(A;{passed_on};FA;;;SY)").parse()?;
    set_rights(path, &rights, SecurityInformation::ProtectedDacl)
}

fn rights(path: &Path, part: SecurityInformation) -> io::Result<LocalBox<SecurityDescriptor>> {
    GetNamedSecurityInfo(path, SeObjectType::SE_FILE_OBJECT, part)
}

fn set_rights(
    path: &Path,
    rights: &SecurityDescriptor,
    protection: SecurityInformation,
) -> io::Result<()> {
    let parts = SecurityInformation::Dacl | protection;
    SetNamedSecurityInfo(
        path,
        SeObjectType::SE_FILE_OBJECT,
        parts,
        None,
        None,
        rights.dacl(),
        None,
    )
}
