//! What is read from the environment.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{env, io};

/// A library gives a config that is in no file in this variable, which other users cannot read. It
/// may hold credentials, so no child gets it.
pub const LIBRARY_CONFIG: &str = "CODEMODE_LIBRARY_CONFIG";

#[cfg(not(windows))]
const INHERITED: [&str; 10] = [
    "HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER",
];

/// Without `SYSTEMROOT`, for one, a program has no network and no random numbers.
#[cfg(windows)]
const INHERITED: [&str; 30] = [
    "ALLUSERSPROFILE",
    "APPDATA",
    "COMMONPROGRAMFILES",
    "COMMONPROGRAMFILES(X86)",
    "COMPUTERNAME",
    "COMSPEC",
    "HOME",
    "HOMEDRIVE",
    "HOMEPATH",
    "LANG",
    "LOCALAPPDATA",
    "NUMBER_OF_PROCESSORS",
    "OS",
    "PATH",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMDATA",
    "PROGRAMFILES",
    "PROGRAMFILES(X86)",
    "PROGRAMW6432",
    "PSMODULEPATH",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "TMP",
    "TZ",
    "USERDOMAIN",
    "USERNAME",
    "USERPROFILE",
    "WINDIR",
];

/// The few variables that a server or a shell inherits. Everything else may be a credential.
pub fn inherited_environment() -> impl Iterator<Item = (&'static str, OsString)> {
    INHERITED
        .into_iter()
        .filter_map(|name| Some((name, env::var_os(name)?)))
}

/// Where to find the network, certificates and the display. A proxy's address may hold a password.
const FOR_SERVERS: [&str; 23] = [
    "ALL_PROXY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "all_proxy",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "NODE_USE_ENV_PROXY",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "NODE_USE_SYSTEM_CA",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "UV_NATIVE_TLS",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
];

/// What a server inherits: [`inherited_environment`], and the variables for proxies, certificates
/// and the display. A shell does not get these, since a model writes its commands.
pub fn server_environment() -> impl Iterator<Item = (&'static str, OsString)> {
    let more = FOR_SERVERS
        .into_iter()
        .filter_map(|name| Some((name, env::var_os(name)?)));
    inherited_environment().chain(more)
}

/// Where sessions and tokens are kept: `CODEMODE_STATE_DIR`, or `codemode` in the user's state
/// folder.
///
/// # Errors
/// That variable is not set, and the user has no home folder.
pub fn state_dir() -> io::Result<PathBuf> {
    own_folder(
        "CODEMODE_STATE_DIR",
        dirs::state_dir().or_else(dirs::data_local_dir),
    )
}

/// Where what can be made again is kept: `CODEMODE_CACHE_DIR`, or `codemode` in the user's cache
/// folder.
///
/// # Errors
/// That variable is not set, and the user has no home folder.
pub fn cache_dir() -> io::Result<PathBuf> {
    own_folder("CODEMODE_CACHE_DIR", dirs::cache_dir())
}

fn own_folder(variable: &str, users: Option<PathBuf>) -> io::Result<PathBuf> {
    if let Some(chosen) = env::var_os(variable).filter(|folder| !folder.is_empty()) {
        return Ok(chosen.into());
    }
    let homeless = || io::Error::other(format!("this user has no home folder; set {variable}"));
    Ok(users.ok_or_else(homeless)?.join("codemode"))
}
