//! All that codemode itself says to a model, in one place, so that the wording can be read as a
//! whole.
//!
//! Each message says what happened and then what to do next. A tool's own errors stay with the
//! tool.
//!
//! | module | when a model reads it |
//! |---|---|
//! | [`surface`] | before it writes: the descriptions of the tools that it is shown |
//! | [`arguments`] | its `exec` or `wait` is refused |
//! | [`guest`] | its code does not compile, or a value cannot cross |
//! | [`intl`] | it gives `Intl` a locale or an option that cannot be used |
//! | [`names`] | it names a tool, source, file or saved result that is not there |
//! | [`scripts`] | a function cannot be kept for later cells |
//! | [`calls`] | a nested call is stopped, or fails in our hands |
//! | [`servers`] | an MCP server fails a call |
//! | [`rest`] | a REST API does |
//! | [`limits`] | its cell is ended |
//! | [`hints`] | its cell ran, but likely not as it meant |
//!
//! This crate is a part of `codemode`, and has no stable API of its own.
#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "each item is its own text")]

pub mod arguments;
pub mod calls;
pub mod guest;
pub mod hints;
pub mod intl;
pub mod journal;
pub mod limits;
pub mod names;
pub mod rest;
pub mod scripts;
pub mod servers;
pub mod surface;

/// At most `max_chars` characters of foreign text, with a mark where it was cut.
pub fn clip(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// The same, by bytes.
pub fn clip_bytes(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
}
