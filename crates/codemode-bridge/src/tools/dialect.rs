//! Schemas as people write them, with words from OpenAPI 3.0 and from older drafts.
//!
//! The declarations read these words, so the check must take what they promise.

use serde_json::{Map, Value, json};

/// The keywords whose value is a schema or a list of them, and those whose value names several.
const HOLDING_SCHEMAS: [&str; 16] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "contentSchema",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
const NAMING_SCHEMAS: [&str; 6] = [
    "$defs",
    "definitions",
    "dependencies",
    "dependentSchemas",
    "patternProperties",
    "properties",
];

/// These look like conditions, but the latest draft does not check them.
const UNCHECKED: [&str; 2] = ["additionalItems", "contentSchema"];

/// `$schema` is not among them, since an older draft would pass over the newer words.
const OTHER_KEYWORDS: [&str; 30] = [
    "$anchor",
    "$comment",
    "$id",
    "$ref",
    "const",
    "default",
    "dependentRequired",
    "deprecated",
    "description",
    "enum",
    "examples",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "maxContains",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minContains",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "pattern",
    "required",
    "title",
    "type",
    "uniqueItems",
];

/// The first key, at any level, that a validator would pass over. The parser has bounded the depth.
pub(super) fn unknown_keyword(schema: &Value) -> Option<&str> {
    if let Value::Array(schemas) = schema {
        return schemas.iter().find_map(unknown_keyword);
    }
    schema
        .as_object()?
        .iter()
        .find_map(|(key, value)| match key.as_str() {
            "$schema" if value == "https://json-schema.org/draft/2020-12/schema" => None,
            key if UNCHECKED.contains(&key) => Some(key),
            key if HOLDING_SCHEMAS.contains(&key) => unknown_keyword(value),
            key if NAMING_SCHEMAS.contains(&key) => {
                value.as_object()?.values().find_map(unknown_keyword)
            }
            key => (!OTHER_KEYWORDS.contains(&key)).then_some(key),
        })
}

/// Rewrites those words in the draft that the schema names, or else in the latest.
pub(super) fn normalise(schema: &mut Value) {
    let draft = schema["$schema"].as_str().unwrap_or("2020-12");
    let dialect = Dialect {
        has_flags_for_bounds: draft.contains("draft-04"),
        has_prefix_items: !draft.contains("draft-0") && !draft.contains("2019-09"),
    };
    dialect.visit(schema);
}

struct Dialect {
    has_flags_for_bounds: bool,
    has_prefix_items: bool,
}

impl Dialect {
    /// The parser has bounded the depth.
    fn visit(&self, schema: &mut Value) {
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Array(schemas) => {
                for schema in schemas {
                    self.visit(schema);
                }
                return;
            }
            _ => return,
        };
        for (keyword, value) in keywords.iter_mut() {
            if HOLDING_SCHEMAS.contains(&keyword.as_str()) {
                self.visit(value);
            } else if NAMING_SCHEMAS.contains(&keyword.as_str()) {
                for schema in value.as_object_mut().into_iter().flat_map(Map::values_mut) {
                    self.visit(schema);
                }
            }
        }
        if !self.has_flags_for_bounds {
            move_bound(keywords, "minimum", "exclusiveMinimum");
            move_bound(keywords, "maximum", "exclusiveMaximum");
        }
        if self.has_prefix_items {
            move_tuple(keywords);
        }
        if keywords.get("nullable") == Some(&Value::Bool(true)) {
            allow_null(keywords);
        }
    }
}

/// In draft 4, `exclusiveMinimum: true` says how to read `minimum`.
fn move_bound(keywords: &mut Map<String, Value>, bound: &str, flag: &str) {
    let Some(&Value::Bool(is_exclusive)) = keywords.get(flag) else {
        return;
    };
    keywords.shift_remove(flag);
    if is_exclusive && let Some(limit) = keywords.shift_remove(bound) {
        keywords.insert(flag.into(), limit);
    }
}

/// Before 2020, a list under `items` was a tuple, and `additionalItems` was for the rest.
fn move_tuple(keywords: &mut Map<String, Value>) {
    if keywords.get("items").is_some_and(Value::is_array)
        && let Some(tuple) = keywords.shift_remove("items")
    {
        keywords.insert("prefixItems".into(), tuple);
        if let Some(rest) = keywords.shift_remove("additionalItems") {
            keywords.insert("items".into(), rest);
        }
    }
}

/// Only the keywords that would refuse `null` change, so that a `$ref` into the others still holds.
fn allow_null(keywords: &mut Map<String, Value>) {
    match keywords.get_mut("type") {
        Some(Value::Array(types)) if !types.contains(&json!("null")) => types.push(json!("null")),
        Some(Value::String(name)) if name != "null" => {
            let types = json!([name, "null"]);
            keywords.insert("type".into(), types);
        }
        _ => {}
    }
    let others: Map<_, _> = ["$ref", "allOf", "anyOf", "const", "enum", "not", "oneOf"]
        .into_iter()
        .filter_map(|keyword| keywords.shift_remove_entry(keyword))
        .collect();
    if !others.is_empty() {
        keywords.insert("anyOf".into(), json!([others, { "type": "null" }]));
    }
}
