//! Where the host's tasks run, and who watches their sockets and clocks: plain threads, tokio, or
//! the embedder's own executor.
//!
//! This crate is a part of `codemode-vm`. Only what that re-exports is a stable API.

mod alarm;
#[allow(unsafe_code)]
mod allocator;
mod executor;
#[cfg(all(unix, feature = "tokio"))]
mod on_tokio;
mod reactor;
#[allow(unsafe_code)]
mod scheduling;
#[cfg(unix)]
mod socket;
mod threads;

pub use alarm::Alarm;
pub use allocator::{release_free_memory, tune_allocator};
pub use executor::{Executor, answered_in_time};
pub use reactor::{Direction, Reactor};
pub use scheduling::{lower_thread_priority, niceness_for, thread_time};
#[cfg(unix)]
pub use socket::Socket;
pub use threads::Task;
