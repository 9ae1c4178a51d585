//! A transcript's file: its name, and how it is kept to one writer.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::Path;

use codemode_system::private;

/// A transcript's file, which nobody else is writing.
#[derive(Debug)]
pub(crate) struct LockedFile(pub File);

impl LockedFile {
    /// Gives [`ErrorKind::WouldBlock`] if there is another writer.
    #[cfg(unix)]
    pub(crate) fn open(path: &Path, create: bool) -> io::Result<Self> {
        use std::os::unix::fs::MetadataExt;

        let file = private::open(&mut options(create), path)?;
        file.try_lock()?;
        // A file with no name was deleted between the opening and the lock.
        if file.metadata()?.nlink() == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(Self(file))
    }

    /// Gives [`ErrorKind::WouldBlock`] if there is another writer. A lock would keep readers out
    /// too.
    #[cfg(windows)]
    pub(crate) fn open(path: &Path, create: bool) -> io::Result<Self> {
        use std::os::windows::fs::OpenOptionsExt;

        const SHARE_READ_AND_DELETE: u32 = 0x1 | 0x4;
        const SHARING_VIOLATION: i32 = 32;
        match private::open(options(create).share_mode(SHARE_READ_AND_DELETE), path) {
            Err(error) if error.raw_os_error() == Some(SHARING_VIOLATION) => {
                Err(ErrorKind::WouldBlock.into())
            }
            opened => opened.map(Self),
        }
    }
}

#[cfg(unix)]
impl Drop for LockedFile {
    /// Closing would not do: a child that another thread is just starting shares the lock until its
    /// `exec`.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn options(create: bool) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).append(true).create(create);
    options
}

/// A key as a file's name, in the escapes of a form.
#[cfg(not(windows))]
pub(crate) fn escape(key: &str) -> String {
    url::form_urlencoded::byte_serialize(key.as_bytes()).collect()
}

/// A key as a file's name, in the escapes of a form. Windows also ignores letter case, forbids `*`,
/// and takes some names for devices.
#[cfg(windows)]
pub(crate) fn escape(key: &str) -> String {
    let is_device = codemode_system::is_device_name(key);
    let escape = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' if !is_device => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    };
    key.bytes().map(escape).collect()
}
