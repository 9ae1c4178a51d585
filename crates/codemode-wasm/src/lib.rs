//! The sandbox's WebAssembly boundary: for each cell, a fresh Wasmtime instance on a thread of its
//! own.
//!
//! The guest ships prebuilt. It is compiled for this machine once, and loaded from the user's cache
//! after that. One instance runs the prelude, and each cell's instance starts from a copy of what
//! that left in memory.
//!
//! This crate is a part of `codemode-vm`, and has no stable API of its own.
#![cfg(feature = "wasmtime")]

#[allow(unsafe_code)]
mod cache;
mod channel;
mod imports;
mod instance;
mod pool;
mod runtime;
mod snapshot;
mod ticker;

pub use pool::Wasm;
