//! An OpenAPI document, with the other files that it refers to.

mod fetch;
mod load;
mod parse;

use std::collections::HashMap;

use codemode_advice::clip;
pub(crate) use load::load;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

const MAX_HOPS: usize = 32;

pub(crate) struct Document {
    /// Where the config says that it is.
    pub address: Url,
    /// Where it was found, after redirects.
    pub location: Url,
    pub root: Value,
    /// By their URLs, which stand in full in each `$ref` that leads there.
    others: HashMap<String, Result<Value, String>>,
}

impl Document {
    /// Such as `OpenAPI 3.1.0`.
    pub(crate) fn version(&self) -> Option<String> {
        let (kind, version) = match (self.root.get("openapi"), self.root.get("swagger")) {
            (Some(version), _) => ("OpenAPI", version),
            (None, version) => ("Swagger", version?),
        };
        Some(format!("{kind} {}", clip(&text(version)?, 20)))
    }

    pub(crate) fn is_swagger(&self) -> bool {
        self.root.get("openapi").is_none()
    }

    pub(crate) fn security_schemes(&self) -> impl Iterator<Item = &Value> {
        let schemes = members(&self.root["components"]["securitySchemes"])
            .chain(members(&self.root["securityDefinitions"]));
        schemes.filter_map(|(_, scheme)| self.follow(scheme).ok())
    }

    /// What a `$ref` points to.
    pub(crate) fn target(&self, reference: &str) -> Result<&Value, String> {
        let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let root = match self.others.get(file) {
            Some(other) => Some(other.as_ref().map_err(String::clone)?),
            None => file.is_empty().then_some(&self.root),
        };
        let target =
            root.and_then(|root| root.pointer(&percent_decode_str(pointer).decode_utf8_lossy()));
        target.ok_or_else(|| format!("the $ref #{} leads nowhere", clip(pointer, 200)))
    }

    /// The value itself, or what it refers to.
    pub(crate) fn follow<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MAX_HOPS {
            match value["$ref"].as_str() {
                Some(reference) => value = self.target(reference)?,
                None => return Ok(value),
            }
        }
        Err("a $ref leads back to itself".into())
    }
}

/// The items of a list. Anything else has none.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The members of an object. Anything else has none.
pub(crate) fn members(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let members = value.as_object().into_iter().flatten();
    members.map(|(key, value)| (key.as_str(), value))
}

/// A string, or a number that YAML's author forgot to quote.
pub(crate) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// The start of a description, on one line.
pub(crate) fn prose(value: &Value, max_chars: usize) -> String {
    let start = clip(value.as_str().unwrap_or_default(), max_chars);
    start.split_whitespace().collect::<Vec<_>>().join(" ")
}
