//! From a file's bytes to a tree.

use std::path::Path;

use serde_json::Value;
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

const MAX_ITEMS: usize = 4_000_000;

/// No message quotes the file, since a `$ref` may have named one that is no document.
pub(super) fn parse(bytes: &[u8]) -> Result<Value, String> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    match text.trim_start().chars().next() {
        Some('{' | '/') => json(&text),
        Some('<') => Err("it is a web page; name the JSON or YAML file that the page shows".into()),
        _ => yaml(&text),
    }
}

fn json(text: &str) -> Result<Value, String> {
    let openings = text.bytes().filter(|byte| b",[{".contains(byte));
    if openings.count() > MAX_ITEMS {
        return Err("it has over 4,000,000 items; split it".into());
    }
    // The second takes comments and trailing commas, and is far slower.
    serde_json::from_str(text).or_else(|_| {
        let parsed = codemode_dialects::document::parse(text, Path::new("JSON"));
        parsed.map_err(|error| error.to_string())
    })
}

fn yaml(text: &str) -> Result<Value, String> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: MAX_ITEMS,
            max_events: 2 * MAX_ITEMS,
            enforce_alias_anchor_ratio: false,
        },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| format!("YAML: {error}"))
}
