//! What codemode needs of the machine that it runs on: child processes that leave nothing behind,
//! folders for its state, [`private`] files, and [`Secrets`] that stay out of what it writes.
//!
//! This crate is a part of `codemode`. What is stable of it is re-exported by `codemode-config`.
#![forbid(unsafe_code)]

#[cfg(feature = "tokio")]
mod async_tree;
mod causes;
mod checkout;
mod devices;
mod environment;
pub mod private;
#[cfg(any(feature = "processes", feature = "tokio"))]
mod programs;
mod secrets;
#[cfg(feature = "processes")]
mod tree;

#[cfg(feature = "tokio")]
pub use async_tree::AsyncProcessTree;
pub use causes::with_causes;
pub use checkout::is_checkout;
pub use devices::is_device_name;
pub use environment::{
    LIBRARY_CONFIG, cache_dir, inherited_environment, server_environment, state_dir,
};
#[cfg(any(feature = "processes", feature = "tokio"))]
pub use programs::find_program;
pub use secrets::{Secrets, has_credential, is_loopback, plain_http_warning};
#[cfg(feature = "processes")]
pub use tree::ProcessTree;
