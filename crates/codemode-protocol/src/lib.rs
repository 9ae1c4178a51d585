//! The contract between the three parts of the sandbox.
//!
//! - The *supervisor*, in `codemode-vm`, keeps a cell within its limits.
//! - A [`Boundary`] gives it a [`Worker`] for each cell: a confined place that it can stop and
//!   kill.
//! - The *guest* runs in that worker, and exchanges [`frames`] with the supervisor.
//!
//! This crate is a part of `codemode-vm`. Only what that re-exports is a stable API.
#![forbid(unsafe_code)]

mod failure;
pub mod failures;
pub mod frames;
mod readings;
mod spares;
mod values;
mod worker;

pub use failure::{ErrorCode, Failure, MAX_MESSAGE_BYTES, Rejection, shorten};
pub use readings::{Clock, Readings};
pub use spares::Spares;
pub use values::{
    MAX_DEPTH, MAX_IMAGE_BYTES, MAX_ITEMS, MAX_VALUE_BYTES, is_picture, json_depth, json_items,
};
pub use worker::{Boundary, Death, Starting, Worker, address_space_for};
