//! `Intl.ListFormat`.

use icu_list::ListFormatter;
use icu_list::options::{ListFormatterOptions, ListLength};
use serde_json::{Value, json};

use crate::error::Error;
use crate::parts::Parts;
use crate::request::{Choice, Request};

#[derive(Clone, Copy)]
enum Kind {
    And,
    Or,
    Unit,
}

const KINDS: &[Choice<Kind>] = &[
    ("conjunction", Kind::And),
    ("disjunction", Kind::Or),
    ("unit", Kind::Unit),
];

const STYLES: &[Choice<ListLength>] = &[
    ("long", ListLength::Wide),
    ("short", ListLength::Short),
    ("narrow", ListLength::Narrow),
];

/// Joins texts with a language's "and" or "or".
#[derive(Debug)]
pub struct ListFormat {
    formatter: ListFormatter,
    /// What `resolvedOptions` gives.
    pub resolved: Value,
}

impl ListFormat {
    /// # Errors
    /// An option is invalid.
    pub fn new(request: &Request) -> Result<Self, Error> {
        let locale = request.locale();
        let (kind_name, kind) = request.choice_or_first("type", KINDS)?;
        let (style, length) = request.choice_or_first("style", STYLES)?;
        let new = match kind {
            Kind::And => ListFormatter::try_new_and,
            Kind::Or => ListFormatter::try_new_or,
            Kind::Unit => ListFormatter::try_new_unit,
        };
        let options = ListFormatterOptions::default().with_length(length);
        Ok(Self {
            formatter: new((&locale).into(), options)?,
            resolved: json!({ "locale": locale.to_string(), "type": kind_name, "style": style }),
        })
    }

    /// The items, and the words between them.
    pub fn format(&self, items: &[String]) -> Parts {
        Parts::of(&self.formatter.format(items.iter()))
    }
}
