//! Why there is no formatter, or no text.

use codemode_advice::intl as advice;

/// The variants are named for the JavaScript errors that they become.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A value is not among those that are allowed, or that are supported.
    #[error("{0}")]
    Range(String),
    /// Options contradict each other, or one is missing.
    #[error("{0}")]
    Type(String),
}

impl Error {
    pub(crate) fn invalid(name: &str, given: &str) -> Self {
        Self::Range(advice::invalid(name, given))
    }

    pub(crate) fn unsupported(what: &str) -> Self {
        Self::Range(advice::unsupported(what))
    }

    /// ICU4X has refused what we made of the options.
    pub(crate) fn no_data(cause: impl std::fmt::Display) -> Self {
        Self::unsupported(&format!("this mix of locale and options ({cause})"))
    }
}

impl From<icu_provider::DataError> for Error {
    fn from(cause: icu_provider::DataError) -> Self {
        Self::no_data(cause)
    }
}
