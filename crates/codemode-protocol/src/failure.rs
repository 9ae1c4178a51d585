//! Why a cell or a call failed.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// The longest message of a [`Failure`].
pub const MAX_MESSAGE_BYTES: usize = 4096;

/// The end of a cell that has no value.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Failure {
    /// `None` when the guest threw, or awaits what nothing can settle.
    pub code: Option<ErrorCode>,
    /// At most 4 KiB, with positions in the submitted source as `cell:line:column`.
    pub message: String,
    /// The cell's value, when only its size was wrong.
    pub oversized_value: Option<Box<RawValue>>,
}

impl Failure {
    /// A failure with a code. A long message is cut.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self {
            code: Some(code),
            message: shorten(message.into(), MAX_MESSAGE_BYTES),
            oversized_value: None,
        }
    }
}

/// Why a call or a question failed. It becomes a plain `Error` in the guest.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rejection {
    /// The error's `name`, if not `Error`.
    pub name: Option<String>,
    /// The error's `message`.
    pub message: String,
}

impl<T: Into<String>> From<T> for Rejection {
    fn from(message: T) -> Self {
        Self {
            name: None,
            message: message.into(),
        }
    }
}

/// Why a cell was ended. A guest can neither catch nor imitate one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// The request or the source was refused.
    InvalidInput,
    /// The worker could not start, or died.
    RuntimeUnavailable,
    /// The guest was busy for too long.
    Timeout,
    /// The output or the value is too large.
    OutputLimitExceeded,
    /// The heap is too large to suspend.
    SnapshotLimitExceeded,
    /// A fault of the runtime.
    InternalError,
    /// The heap is full.
    MemoryLimitExceeded,
    /// The guest made too many calls.
    CallLimitExceeded,
    /// The caller ended the cell.
    Aborted,
}

/// Cuts text to at most `limit` bytes, and marks the cut.
pub fn shorten(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit - '…'.len_utf8()));
        text.push('…');
        text.shrink_to_fit();
    }
    text
}
