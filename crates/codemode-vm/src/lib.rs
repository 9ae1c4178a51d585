//! Runs one hostile JavaScript program in a worker of its own, against a small host interface.
//!
//! A [`Sandbox`] gives each [`Program`] a confined worker that serves no other. The running program
//! is a [`Cell`]: a stream of [`Event`]s. The cell reports what the guest asks for as data and
//! never runs a tool; it enforces its [`Limits`] on the host's side, whatever the worker says.
//!
//! On Linux, workers are forked from this same executable, started again. A constructor takes that
//! process over before `main`, so there is nothing to set up, under `cargo test` either. Elsewhere
//! they are WebAssembly instances; see [`Isolation`].
//!
//! ```
//! use codemode_vm::{Event, Executor, Program, Sandbox};
//!
//! let sandbox = Sandbox::builder()
//!     .prelude("(host) => { host.define('double', (n) => host.call('double', null, n)) }")
//!     .build();
//! let value = Executor::block_on(async {
//!     let mut cell = sandbox.start(Program::new("return await double(21)")).await?;
//!     loop {
//!         match cell.next().await {
//!             Event::Call(call) => {
//!                 let n: i64 = call.request().input.get().parse().unwrap_or(0);
//!                 cell.reply(call, Ok((2 * n).to_string()));
//!             }
//!             Event::Ended(outcome) => break outcome,
//!             _ => {}
//!         }
//!     }
//! })?;
//! assert_eq!(value.as_deref().map(|json| json.get()), Some("42"));
//! # Ok::<(), codemode_vm::Failure>(())
//! ```

#![forbid(unsafe_code)]

mod boundaries;
mod cell;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod checks;
mod clock;
mod event;
mod ledger;
mod life;
mod link;
mod program;
mod sandbox;

pub use boundaries::Isolation;
pub use cell::Cell;
#[doc(hidden)]
pub use codemode_executor::release_free_memory;
pub use codemode_executor::{Executor, Task, tune_allocator};
pub use codemode_protocol::frames::Syntax;
pub use codemode_protocol::{
    ErrorCode, Failure, MAX_DEPTH, MAX_VALUE_BYTES, Rejection, json_depth,
};
#[doc(hidden)]
pub use codemode_protocol::{MAX_ITEMS, Readings, json_items};
pub use event::{Call, Event, Output, Pause, Query, Reply, Request};
pub use program::{Limits, MAX_SOURCE_BYTES, Program};
pub use sandbox::{Sandbox, SandboxBuilder};

/// Whether cells are confined on this system. They are on each that this crate builds for.
pub const CONFINED: bool = true;
