//! What JavaScript's `Intl` does, on ICU4X, with no engine and no operating system.
//!
//! Each formatter is made from a [`Request`], which is the locales and the options as JSON. It says
//! what it made of them in `resolved`, and gives its text as [`Parts`]. An option that ICU4X has no
//! data for is an [`Error`], so that none is ignored in silence.
//!
//! ```
//! use codemode_intl::{Number, NumberFormat, Request};
//!
//! let request = Request::parse(r#"["de", { "style": "percent" }]"#)?;
//! let parts = NumberFormat::new(&request)?.format(Number::from(0.25));
//! assert_eq!(parts.text(), "25\u{a0}%");
//! # Ok::<(), codemode_intl::Error>(())
//! ```
//!
//! This crate is a part of `codemode-vm`, and has no stable API of its own.
#![forbid(unsafe_code)]

mod case;
mod collator;
mod date;
mod digits;
mod error;
mod list;
mod locale;
mod number;
mod parts;
mod plural;
mod relative;
mod request;

pub use case::{to_lower_case, to_upper_case};
pub use collator::Collator;
pub use date::{DateTimeFormat, time_zones};
pub use digits::Number;
pub use error::Error;
pub use list::ListFormat;
pub use number::NumberFormat;
pub use parts::Parts;
pub use plural::PluralRules;
pub use relative::RelativeTimeFormat;
pub use request::Request;
