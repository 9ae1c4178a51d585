//! Moves MCP clients' servers behind a gateway, and back.
//!
//! Each of the [`CLIENTS`] lists servers in some files of a [`Machine`]. [`plan`] decides for each
//! list which servers can move with their meaning, and why the others [`Stay`]. A [`Move`] writes
//! nothing until it is applied, and then leaves a record from which an [`Undo`] is read.
//!
//! This crate is a part of `codemode`, and has no stable API.
#![forbid(unsafe_code)]

mod client;
mod clients;
mod disk;
mod draft;
mod entry;
mod error;
mod git;
mod hooks;
mod list;
mod machine;
mod moves;
mod plan;
mod program;
mod record;
mod rules;
mod stay;
mod undo;
mod variables;

pub use client::Client;
pub use clients::CLIENTS;
pub use error::SetupError;
pub use list::Scope;
pub use machine::Machine;
pub use moves::{ExecApproval, Move};
pub use plan::{Options, Plan, plan};
pub use stay::Stay;
pub use undo::Undo;
