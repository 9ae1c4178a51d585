//! A value as text, in each of OpenAPI's styles.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::document::members;
use crate::operation::{Shape, Style};

const ALL_BUT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
/// With `allowReserved`. Those that would end a value or the query are still encoded.
const DELIMITERS: &AsciiSet = &ALL_BUT_UNRESERVED
    .remove(b':')
    .remove(b'/')
    .remove(b'?')
    .remove(b'@')
    .remove(b'!')
    .remove(b'$')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b',')
    .remove(b'[')
    .remove(b']');

/// Makes a text fit for its place.
pub(super) type Escape = fn(&str) -> String;

pub(super) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, ALL_BUT_UNRESERVED).to_string()
}

fn encoded_sparingly(text: &str) -> String {
    utf8_percent_encode(text, DELIMITERS).to_string()
}

/// No style says how to write a list or an object inside another, so those are JSON.
pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

impl Style {
    /// The `name=value` pairs of a query, a cookie or a form, each with its name as it was.
    pub(super) fn encoded_pairs(self, name: &str, value: &Value) -> Vec<(String, String)> {
        let escape = if self.allows_reserved {
            encoded_sparingly
        } else {
            encoded
        };
        let pairs = self.pairs(name, value, escape).into_iter();
        pairs
            .map(|(name, value)| {
                let pair = format!("{}={value}", encoded(&name));
                (name, pair)
            })
            .collect()
    }

    /// Names, and values that are escaped.
    pub(super) fn pairs(self, name: &str, value: &Value, escape: Escape) -> Vec<(String, String)> {
        let mut pairs = Vec::new();
        let mut add = |name: &str, value: &Value| pairs.push((name.into(), escape(&plain(value))));
        match (self.shape, value) {
            (_, Value::Null) => {}
            (Shape::Json, _) => add(name, &value.to_string().into()),
            (Shape::DeepObject, _) => add_nested(name, value, &mut add),
            (_, Value::Array(items)) if items.is_empty() => {}
            (_, Value::Object(_)) if self.explode => {
                for (key, member) in members(value) {
                    each(member).for_each(|item| add(key, item));
                }
            }
            _ if self.explode => each(value).for_each(|item| add(name, item)),
            _ => pairs.push((name.into(), self.joined(value, escape))),
        }
        pairs
    }

    /// The value in a path or a header.
    pub(super) fn text(self, name: &str, value: &Value, escape: Escape) -> String {
        match self.shape {
            Shape::Json => escape(&value.to_string()),
            Shape::Label => format!(".{}", self.joined(value, escape)),
            Shape::Matrix => {
                let pair = |(name, value): (String, String)| match value.as_str() {
                    "" => format!(";{}", escape(&name)),
                    _ => format!(";{}={value}", escape(&name)),
                };
                self.pairs(name, value, escape)
                    .into_iter()
                    .map(pair)
                    .collect()
            }
            Shape::Plain | Shape::DeepObject => self.joined(value, escape),
        }
    }

    fn joined(self, value: &Value, escape: Escape) -> String {
        let separator = match self.separator {
            _ if self.explode && self.shape == Shape::Label => ".".into(),
            "," => ",".into(),
            other => escape(other),
        };
        let escaped = |value| escape(&plain(value));
        let parts: Vec<String> = if value.is_object() {
            let link = if self.explode { "=" } else { &separator };
            let given = members(value).filter(|(_, member)| !member.is_null());
            given
                .map(|(key, member)| escape(key) + link + &escaped(member))
                .collect()
        } else {
            each(value).map(escaped).collect()
        };
        parts.join(&separator)
    }
}

/// The items of a list, or else the value itself, and never `null`.
pub(super) fn each(value: &Value) -> impl Iterator<Item = &Value> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter(|item| !item.is_null())
}

/// As `items[0][price]`, which is how the APIs that use `deepObject` read deeper levels.
fn add_nested(name: &str, value: &Value, add: &mut impl FnMut(&str, &Value)) {
    match value {
        Value::Null => {}
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                add_nested(&format!("{name}[{index}]"), item, add);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                add_nested(&format!("{name}[{key}]"), member, add);
            }
        }
        _ => add(name, value),
    }
}
