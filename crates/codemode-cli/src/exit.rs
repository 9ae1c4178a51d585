//! How a command ends when it does not succeed.

use crate::signals::Signal;

/// Why a command did not succeed. Anything that converts into it is the user's to mend: bad usage
/// or config.
pub(crate) enum Exit {
    /// The cell, turn or check failed, and has said so.
    Failed,
    Usage(anyhow::Error),
    /// The reader of our output has gone, which is no error.
    ClosedPipe,
    Signal(Signal),
}

impl Exit {
    /// Joins the outcome of some work with that of printing its report. Failed work counts as
    /// failed even if the pipe was closed.
    pub(crate) fn fail_unless(has_succeeded: bool, printed: Result<(), Self>) -> Result<(), Self> {
        match printed {
            Ok(()) | Err(Self::ClosedPipe) if !has_succeeded => Err(Self::Failed),
            printed => printed,
        }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Exit {
    fn from(error: E) -> Self {
        Self::Usage(error.into())
    }
}
