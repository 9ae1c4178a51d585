//! The sandbox's boundary on Linux: a forked process for each cell, under a seccomp filter.
//!
//! The host starts one *template*, which is its own executable again. A constructor in this crate
//! takes that process over before `main`, makes a ready guest, and then only forks. Each fork
//! confines itself and becomes one cell's worker.
//!
//! This crate is a part of `codemode-vm`, and has no stable API of its own.
#![cfg(target_os = "linux")]

mod control;
mod inquiry;
#[allow(unsafe_code)]
mod inside;
mod pool;
#[allow(unsafe_code)]
mod sys;
mod template;
#[cfg(test)]
#[allow(unsafe_code)]
mod tests;
mod worker;

pub use pool::{Jail, Settings};
