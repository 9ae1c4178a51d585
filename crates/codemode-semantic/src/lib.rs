//! A sentence-embedding model that runs on this machine, for search by meaning.
//!
//! This crate is a part of `codemode`, which re-exports what is stable of it.
#![cfg(feature = "bert")]
#![forbid(unsafe_code)]

mod bert;
mod encoder;
mod files;
mod hub;
mod model;
mod problem;
mod vectors;
mod weights;

pub use model::SentenceModel;
