//! Formatted text, in the pieces that `formatToParts` gives.

use std::fmt::{self, Write};

use serde_json::{Value, json};
use writeable::{Part, PartsWrite, Writeable};

pub(crate) const LITERAL: &str = "literal";

/// Pieces of text, each with its type, such as `month`.
#[derive(Debug, Clone, Default)]
pub struct Parts(Vec<(&'static str, String)>);

impl Parts {
    /// The whole text.
    pub fn text(&self) -> String {
        self.0.iter().map(|(_, text)| text.as_str()).collect()
    }

    /// As `[{ type, value }]`.
    pub fn to_json(&self) -> Value {
        let parts = self.0.iter();
        parts
            .map(|(kind, text)| json!({ "type": kind, "value": text }))
            .collect()
    }

    /// What one of ICU4X's formatters writes.
    pub(crate) fn of(formatted: &impl Writeable) -> Self {
        let mut collector = Collector {
            parts: Self::default(),
            kind: LITERAL,
            is_in_field: false,
        };
        // Only a sink can fail, and this one does not.
        let _ = formatted.write_to_parts(&mut collector);
        collector.parts
    }

    /// Text of the same type as the last piece joins that.
    pub(crate) fn push(&mut self, kind: &'static str, text: &str) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some((last_kind, last)) if *last_kind == kind => last.push_str(text),
            _ => self.0.push((kind, text.into())),
        }
    }

    /// Adds a sign or a word. The spaces and marks of direction around it are no part of it.
    pub(crate) fn push_trimmed(&mut self, kind: &'static str, text: &str) {
        let is_blank = |letter: char| {
            letter.is_whitespace() || matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}')
        };
        let (before, rest) = text.split_at(text.len() - text.trim_start_matches(is_blank).len());
        let (word, after) = rest.split_at(rest.trim_end_matches(is_blank).len());
        self.push(LITERAL, before);
        self.push(kind, word);
        self.push(LITERAL, after);
    }

    pub(crate) fn append(&mut self, other: &Self) {
        for (kind, text) in other.iter() {
            self.push(kind, text);
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.0.iter().map(|(kind, text)| (*kind, text.as_str()))
    }
}

struct Collector {
    parts: Parts,
    kind: &'static str,
    /// Inside a date's field, whose digits are not told apart.
    is_in_field: bool,
}

impl Write for Collector {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.parts.push(self.kind, text);
        Ok(())
    }
}

impl PartsWrite for Collector {
    type SubPartsWrite = Self;

    fn with_part(
        &mut self,
        part: Part,
        mut write: impl FnMut(&mut Self) -> fmt::Result,
    ) -> fmt::Result {
        if self.is_in_field {
            return write(self);
        }
        let outer = std::mem::replace(&mut self.kind, part.value);
        self.is_in_field = part.category == "datetime";
        let written = write(self);
        self.kind = outer;
        self.is_in_field = false;
        written
    }
}
