//! The folder of transcripts.

use std::fs::DirEntry;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;
use url::form_urlencoded;

use crate::memo_file::MemoFile;
use crate::session_file::{LockedFile, escape};
use crate::{Session, SessionError};

/// With each byte escaped, a key still makes a file name.
const MAX_KEY_BYTES: usize = 80;

/// Where sessions are kept, one JSON Lines file for each key.
///
/// ```
/// use codemode_harness::{SessionError, Store};
///
/// let folder = tempfile::tempdir()?;
/// let store = Store::at(folder.path());
/// let session = store.open("chat")?;
/// assert_eq!(store.list()?[0].key, "chat");
///
/// // A session has one writer at a time.
/// assert!(matches!(store.open("chat"), Err(SessionError::InUse(_))));
/// drop(session);
/// store.delete("chat")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Store(PathBuf);

/// A stored session.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SessionSummary {
    /// Its name.
    pub key: String,
    /// When it was last written.
    pub updated: SystemTime,
    /// The size of its transcript.
    pub bytes: u64,
}

impl Store {
    /// The store in this folder, which is made when it is first written to.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    /// `sessions` under `CODEMODE_STATE_DIR`, or under the user's state folder.
    ///
    /// # Errors
    /// That variable is not set, and the user has no home folder.
    pub fn of_user() -> io::Result<Self> {
        Ok(Self(codemode::config::state_dir()?.join("sessions")))
    }

    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Opens a session for writing, and makes it if need be. It is locked until its last clone is
    /// dropped.
    ///
    /// # Errors
    /// The key is empty or too long, another writer has the session open, its format is newer than
    /// this program, or its file cannot be made, read or written.
    pub fn open(&self, key: &str) -> Result<Session, SessionError> {
        codemode_system::private::create_folder(&self.0)?;
        Session::load(key, self.lock(key, true)?, self.memo_file(key)?)
    }

    pub(crate) fn open_existing(&self, key: &str) -> Result<Session, SessionError> {
        Session::load(key, self.lock(key, false)?, self.memo_file(key)?)
    }

    /// Every whole record of a session, nested calls too. This takes no lock.
    ///
    /// # Errors
    /// The key is empty or too long, no session has it, or the file cannot be read.
    pub fn records(&self, key: &str) -> Result<Vec<Value>, SessionError> {
        let bytes = std::fs::read(self.file(key)?).map_err(|error| missing(key, error))?;
        Ok(bytes
            .split(|&byte| byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .filter(Value::is_object)
            .collect())
    }

    /// The sessions, newest first.
    ///
    /// # Errors
    /// The folder cannot be read. One that does not exist has no sessions.
    pub fn list(&self) -> io::Result<Vec<SessionSummary>> {
        let entries = match std::fs::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut sessions: Vec<_> = entries.flatten().filter_map(summary_of).collect();
        sessions.sort_by_key(|session| std::cmp::Reverse(session.updated));
        Ok(sessions)
    }

    /// Removes a session that nobody has open.
    ///
    /// # Errors
    /// The key is empty or too long, no session has it, a writer has the session open, or its file
    /// cannot be opened or removed.
    pub fn delete(&self, key: &str) -> Result<(), SessionError> {
        let _locked = self.lock(key, false)?;
        self.memo_file(key)?.remove()?;
        Ok(std::fs::remove_file(self.file(key)?)?)
    }

    fn memo_file(&self, key: &str) -> Result<MemoFile, SessionError> {
        Ok(MemoFile::beside(&self.file(key)?))
    }

    fn file(&self, key: &str) -> Result<PathBuf, SessionError> {
        if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
            return Err(SessionError::BadKey);
        }
        Ok(self.0.join(escape(key) + ".jsonl"))
    }

    fn lock(&self, key: &str, create: bool) -> Result<LockedFile, SessionError> {
        LockedFile::open(&self.file(key)?, create).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => SessionError::InUse(key.into()),
            _ => missing(key, error),
        })
    }
}

/// `None` for a file that is no transcript.
fn summary_of(entry: DirEntry) -> Option<SessionSummary> {
    let name = entry.file_name();
    let metadata = entry.metadata().ok()?;
    let escaped_key = name.to_str()?.strip_suffix(".jsonl")?;
    let (key, _) = form_urlencoded::parse(escaped_key.as_bytes()).next()?;
    Some(SessionSummary {
        key: key.into_owned(),
        updated: metadata.modified().ok()?,
        bytes: metadata.len(),
    })
}

fn missing(key: &str, error: io::Error) -> SessionError {
    if error.kind() == ErrorKind::NotFound {
        SessionError::Missing(key.into())
    } else {
        error.into()
    }
}
