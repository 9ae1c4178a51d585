//! Reads the files in which MCP clients list their servers.
//!
//! [`document`] turns a file into a JSON tree. A [`Dialect`] turns one client's way of writing a
//! server into ours.
//!
//! This crate is a part of `codemode`, and has no stable API.
#![forbid(unsafe_code)]

mod dialect;
pub mod document;
pub mod env_file;
mod guards;
mod lookalike;
mod project;
pub mod text;

pub use dialect::{Dialect, is_opencode_entry};
pub use guards::{HOOK_EVENTS, is_set};
pub use lookalike::lookalike;
pub use project::{claude_project, key_of_folder, repository_root};
