//! How programs are found and started where systems differ.

use std::ffi::{OsStr, OsString};
use std::path::Path;

/// A child with no console of ours opens no window, and the terminal's Ctrl-C does not reach it.
#[cfg(windows)]
pub(crate) const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// What to start for a program's name, given the child's `PATH` and folder.
///
/// Windows looks only for `.exe` files, and only from our own folder, but `npx` is a `.cmd` file.
/// Once it has that name, the standard library quotes its arguments as `cmd.exe` needs them.
pub fn find_program(name: &OsStr, path: Option<OsString>, folder: &Path) -> OsString {
    cfg_select! {
        windows => {
            let folder = std::path::absolute(folder).unwrap_or_default();
            which::which_in(name, path, folder).map_or_else(|_| name.into(), Into::into)
        }
        _ => {
            let _ = (path, folder);
            name.into()
        }
    }
}
