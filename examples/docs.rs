//! The Rust snippets of the docs, compiled and run as doctests.

#[cfg(doctest)]
#[doc = include_str!("../docs/plugins.md")]
struct Plugins;

#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
struct Embedding;
