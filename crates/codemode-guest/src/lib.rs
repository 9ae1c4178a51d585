//! What runs inside the sandbox: the check of a cell's code, the engine, the globals, and values on
//! their way in and out.
//!
//! A boundary makes an [`Engine`], gives each cell a copy of it, and calls [`Engine::run`] there.
//! All that the engine then needs of the world comes through [`Outside`]. It has one thread, and
//! trusts nothing but the host's frames.
//!
//! This crate is a part of `codemode-vm`, and has no stable API of its own.
#![allow(unsafe_code, reason = "the engine is C")]

mod blame;
mod blocks;
mod captures;
mod chance;
#[cfg(any(test, feature = "fuzzing"))]
pub mod checks;
#[cfg(feature = "intl")]
mod collation;
mod compile;
mod csv;
mod decode;
mod encode;
mod engine;
mod exports;
mod handle;
mod heap;
#[cfg(feature = "intl")]
mod intl;
mod json;
mod library;
mod natives;
mod outside;
mod patterns;
mod pending;
mod port;
mod position;
mod races;
mod readings;
mod rejections;
mod report;
mod sort;
mod syntax;
mod web;

pub use engine::Engine;
pub use outside::Outside;
