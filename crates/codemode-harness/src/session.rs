//! One conversation's transcript, open for appending.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::sync::Arc;

use codemode::{History, Record, Status};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Message;
use crate::memo_file::MemoFile;
use crate::session_file::LockedFile;

const VERSION: u32 = 1;
/// How much is kept of a nested call's input, and of its result. No model reads them again, and one
/// cell may move gigabytes.
const MAX_NESTED_BYTES: usize = 4096;

/// An open session. Clones share it.
#[derive(Debug, Clone)]
pub struct Session {
    key: Arc<str>,
    transcript: Arc<Mutex<Transcript>>,
    pub(crate) memo_file: MemoFile,
}

/// Why a session cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// The key is empty or too long.
    #[error("a session's key must have 1 to 80 bytes")]
    BadKey,
    /// No session has this key.
    #[error("there is no session {0:?}; `codemode sessions list` shows them")]
    Missing(String),
    /// Another writer has it open.
    #[error("the session {0:?} is in use; wait for that turn, or choose another key")]
    InUse(String),
    /// Its format is newer than this program.
    #[error("the session {0:?} was written by a newer codemode; upgrade")]
    Newer(String),
    /// The file cannot be read or written.
    #[error("the session's file cannot be used: {0}")]
    Io(#[from] io::Error),
}

#[derive(Debug)]
struct Transcript {
    file: LockedFile,
    state: State,
}

/// What the lines since the last reset add up to.
#[derive(Debug, Default)]
struct State {
    id: String,
    messages: Vec<Message>,
    /// The harness that owns the session, and what it needs to find its own thread.
    binding: Option<(String, Value)>,
    locked_model: Option<String>,
    history: History,
    /// The tools of that which a line names.
    stored_tools: HashSet<String>,
    /// The last write failed, or the file ends inside a line.
    is_torn: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum Line {
    /// The first line, and each reset.
    Session {
        v: u32,
        id: String,
    },
    Message(Message),
    Nested {
        id: String,
        parent: String,
        tool: String,
        status: Status,
        input: String,
        output: String,
    },
    /// Tools whose results the messages may hold, and that no `nested` line names.
    Called {
        tools: Vec<String>,
    },
    Binding {
        harness: String,
        thread: Value,
    },
    ModelLock {
        model: String,
    },
}

impl State {
    /// A line that a kill cut short is skipped, and stays in the file.
    fn read(key: &str, file: &File) -> Result<Self, SessionError> {
        let mut state = Self::default();
        let mut reader = BufReader::new(file);
        let mut bytes = Vec::new();
        while reader.read_until(b'\n', &mut bytes)? > 0 {
            let json = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&bytes);
            match serde_json::from_slice(json) {
                Ok(Line::Session { v, .. }) if v > VERSION => {
                    return Err(SessionError::Newer(key.into()));
                }
                Ok(line) => state.apply(line),
                Err(_) => {
                    tracing::debug!(target: "agents", key, "skipped a line that is no whole record")
                }
            }
            state.is_torn = !bytes.ends_with(b"\n");
            bytes.clear();
        }
        Ok(state)
    }

    fn apply(&mut self, line: Line) {
        match line {
            Line::Session { id, .. } => {
                *self = Self {
                    id,
                    ..Self::default()
                }
            }
            Line::Message(message) => self.messages.push(message),
            Line::Binding { harness, thread } => self.binding = Some((harness, thread)),
            Line::ModelLock { model } => self.locked_model = Some(model),
            Line::Nested {
                status: Status::Blocked,
                ..
            } => {}
            Line::Nested { tool, .. } => self.note_called(tool),
            Line::Called { tools } => tools.into_iter().for_each(|tool| self.note_called(tool)),
        }
    }

    fn note_called(&mut self, tool: String) {
        self.history.add(&tool);
        self.stored_tools.insert(tool);
    }
}

impl Session {
    pub(crate) fn load(
        key: &str,
        file: LockedFile,
        memo_file: MemoFile,
    ) -> Result<Self, SessionError> {
        let state = State::read(key, &file.0)?;
        let is_new = state.id.is_empty() && state.messages.is_empty();
        let session = Self {
            key: key.into(),
            transcript: Arc::new(Mutex::new(Transcript { file, state })),
            memo_file,
        };
        if is_new {
            session.restart()?;
        }
        Ok(session)
    }

    /// Its name in the store.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Changes with each reset.
    pub fn id(&self) -> String {
        self.transcript.lock().state.id.clone()
    }

    /// The messages since the last reset, as they were stored.
    pub fn messages(&self) -> Vec<Message> {
        self.transcript.lock().state.messages.clone()
    }

    /// The harness that has bound a thread of its own to the session, and that thread.
    pub fn binding(&self) -> Option<(String, Value)> {
        self.transcript.lock().state.binding.clone()
    }

    /// Holds all later turns to this `provider/model`, until a reset. Only such a session can be
    /// delegated.
    ///
    /// # Errors
    /// The transcript cannot be written.
    pub fn lock_model(&self, model: &str) -> Result<(), SessionError> {
        self.append(Line::ModelLock {
            model: model.into(),
        })
    }

    pub(crate) fn locked_model(&self) -> Option<String> {
        self.transcript.lock().state.locked_model.clone()
    }

    pub(crate) fn restart(&self) -> Result<(), SessionError> {
        self.memo_file.remove()?;
        self.append(Line::Session {
            v: VERSION,
            id: uuid::Uuid::new_v4().to_string(),
        })
    }

    /// What its turns have called since the last reset, and their approvals while it is open.
    pub(crate) fn history(&self) -> History {
        self.transcript.lock().state.history.clone()
    }

    pub(crate) fn add(&self, message: Message) -> Result<(), SessionError> {
        // These go first, so that no kill leaves a message without them.
        let tools = self.unstored_tools();
        if !tools.is_empty() {
            self.append(Line::Called { tools })?;
        }
        self.append(Line::Message(message))
    }

    fn unstored_tools(&self) -> Vec<String> {
        let state = &self.transcript.lock().state;
        let mut tools = state.history.tools(0);
        tools.retain(|tool| !state.stored_tools.contains(tool));
        tools
    }

    pub(crate) fn bind(&self, harness: &str, thread: Value) -> Result<(), SessionError> {
        self.append(Line::Binding {
            harness: harness.into(),
            thread,
        })
    }

    pub(crate) fn add_nested(&self, parent: &str, record: &Record<'_>) -> Result<(), SessionError> {
        let cut = |text: &str| text[..text.floor_char_boundary(MAX_NESTED_BYTES)].to_owned();
        self.append(Line::Nested {
            id: record.call.id.clone(),
            parent: parent.into(),
            tool: record.call.tool_id.clone(),
            status: record.status,
            input: cut(record.call.input.as_str()),
            output: cut(record.output().as_str()),
        })
    }

    fn append(&self, line: Line) -> Result<(), SessionError> {
        let Transcript { file, state } = &mut *self.transcript.lock();
        let text = serde_json::to_string(&line).map_err(io::Error::from)?;
        let gap = if state.is_torn { "\n" } else { "" };
        // A write that fails may leave half a line.
        state.is_torn = true;
        file.0.write_all([gap, &text, "\n"].concat().as_bytes())?;
        state.apply(line);
        state.is_torn = false;
        Ok(())
    }
}
