//! The file beside a transcript that holds the session's saved results and scripts.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use codemode::Memo;
use codemode_system::private;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Debug, Clone)]
pub(crate) struct MemoFile(PathBuf);

#[derive(Serialize, Deserialize)]
struct Content {
    v: u32,
    /// The session's id, which a reset changes.
    session: String,
    saved: Memo,
}

impl MemoFile {
    pub(crate) fn beside(transcript: &Path) -> Self {
        Self(transcript.with_extension("saved.json"))
    }

    pub(crate) fn read(&self, session_id: &str) -> io::Result<Memo> {
        let bytes = match std::fs::read(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Memo::default()),
            bytes => bytes?,
        };
        let content: Content = serde_json::from_slice(&bytes)?;
        if content.v > VERSION {
            return Err(io::Error::other("a newer codemode has written it"));
        }
        let is_current = content.session == session_id;
        Ok(if is_current {
            content.saved
        } else {
            Memo::default()
        })
    }

    pub(crate) fn write(&self, session_id: String, saved: Memo) -> io::Result<()> {
        let content = Content {
            v: VERSION,
            session: session_id,
            saved,
        };
        private::replace(&self.0, &serde_json::to_vec(&content)?)
    }

    pub(crate) fn remove(&self) -> io::Result<()> {
        match std::fs::remove_file(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }
}
