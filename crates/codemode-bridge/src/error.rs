//! Why code mode or a run cannot start.

use codemode_catalog::BadGlob;
use codemode_namespaces::RegistrationError;

/// Why code mode or a run cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A plugin, or a scope that it made for the run, was refused.
    #[error(transparent)]
    Registration(#[from] RegistrationError),
    /// A glob in the policy cannot be read.
    #[error(transparent)]
    Policy(#[from] BadGlob),
    /// A rule has a glob or a schema that cannot be read.
    #[error("{place}: {cause}")]
    #[non_exhaustive]
    Rule {
        /// Its path in the config.
        place: String,
        /// What is wrong there.
        cause: String,
    },
    /// The config asks for durable cells, and they have nowhere to go.
    #[error("tools.codeMode.durable needs a store; give one to `Builder::cell_store`")]
    NoStore,
}
