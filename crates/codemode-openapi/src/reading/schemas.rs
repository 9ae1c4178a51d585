//! A document's schemas, reduced to what a declaration shows.
//!
//! Each schema that is referred to becomes a shared one, and so does each that is large or deep.
//! A declaration can then leave any of them out, and still say what to look up.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ptr;

use codemode::Json;
use codemode_advice::clip_bytes;
use heck::ToUpperCamelCase;
use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use crate::document::{Document, items, members, prose};
use crate::media::Media;

const TYPES: [&str; 7] = [
    "array", "boolean", "integer", "null", "number", "object", "string",
];
const MAX_INLINE_BYTES: usize = 4000;
const MAX_INLINE_DEPTH: usize = 10;
const MAX_INLINE_CHOICES: usize = 12;
const MAX_DESCRIPTION_CHARS: usize = 400;
const MAX_NAME_BYTES: usize = 40;
/// Of one schema. It is read again for each operation that shares it.
const MAX_KEYWORDS: usize = 200;
/// Operations may share a parameter or a response, whose schema each of them repeats.
const MAX_TOTAL_BYTES: usize = 128 << 20;

pub(super) struct Schemas<'d> {
    pub document: &'d Document,
    /// The name of each shared schema, by its place in the document.
    names: HashMap<*const Value, String>,
    taken: HashSet<String>,
    /// Those that have a name, and have not been converted.
    waiting: Vec<(String, &'d Value)>,
    shared: BTreeMap<String, Json>,
    problems: IndexSet<String>,
    bytes: usize,
}

impl<'d> Schemas<'d> {
    pub(super) fn new(document: &'d Document) -> Self {
        Self {
            document,
            names: HashMap::new(),
            taken: HashSet::new(),
            waiting: Vec::new(),
            shared: BTreeMap::new(),
            problems: IndexSet::new(),
            bytes: 0,
        }
    }

    /// Always gives an object. Whatever needs a name gets one from `hint`.
    pub(super) fn convert(&mut self, schema: &'d Value, hint: &str) -> Value {
        self.part(schema, hint, 1)
    }

    pub(super) fn kept(&mut self, schema: Value) -> Json {
        let json = Json::from(schema);
        self.bytes += json.as_str().len();
        json
    }

    pub(super) fn check_size(&self) -> Result<(), String> {
        if self.bytes > MAX_TOTAL_BYTES {
            return Err("its document's schemas come to over 128 MiB; split it".into());
        }
        Ok(())
    }

    pub(super) fn finish(
        mut self,
        warnings: &mut IndexSet<String>,
    ) -> Result<BTreeMap<String, Json>, String> {
        while let Some((name, schema)) = self.waiting.pop() {
            let converted = self.keywords(schema, &name, 0);
            self.share(name, converted);
            self.check_size()?;
        }
        let problems = self.problems.iter();
        warnings.extend(problems.map(|why| format!("a type is unknown, since {why}")));
        Ok(self.shared)
    }

    fn part(&mut self, schema: &'d Value, hint: &str, depth: usize) -> Value {
        if let Some(name) = self.names.get(&ptr::from_ref(schema)) {
            return described(pointer_to(name), schema);
        }
        let converted = self.keywords(schema, hint, depth);
        let is_too_deep = depth.is_multiple_of(MAX_INLINE_DEPTH);
        if is_small(schema) || (!is_too_deep && converted.to_string().len() <= MAX_INLINE_BYTES) {
            return converted;
        }
        // One of its own parts may have referred to it.
        let name = match self.names.get(&ptr::from_ref(schema)) {
            Some(name) => name.clone(),
            None => self.name(schema, hint),
        };
        let pointer = described(pointer_to(&name), schema);
        self.share(name, converted);
        pointer
    }

    /// The parser has bounded the depth, and no `$ref` is followed here but to a small schema.
    fn keywords(&mut self, schema: &'d Value, hint: &str, depth: usize) -> Value {
        if is_file(schema) {
            return described(file(), schema);
        }
        let mut kept = match schema["$ref"].as_str() {
            Some(reference) => self.reference(reference),
            None => json!({}),
        };
        let document = self.document;
        let mut part = |schema, hint: &str| self.part(schema, hint, depth + 1);
        for (key, value) in members(schema).take(MAX_KEYWORDS) {
            kept[key.trim_start_matches("x-")] = match (key, value) {
                ("type", Value::String(name)) if TYPES.contains(&name.as_str()) => value.clone(),
                ("type" | "enum", Value::Array(_))
                | ("const", _)
                | ("minimum" | "maximum", Value::Number(_))
                | ("default", Value::Number(_) | Value::Bool(_))
                | ("nullable" | "x-nullable", Value::Bool(true))
                | ("additionalProperties", Value::Bool(_)) => value.clone(),
                ("format" | "default", Value::String(text)) if text.len() <= 80 => value.clone(),
                // One schema serves both requests and responses.
                ("required", Value::Array(names)) => {
                    let is_in_both = |name: &&str| {
                        let property = &schema["properties"][*name];
                        let parts = [property, document.follow(property).unwrap_or(property)];
                        parts
                            .iter()
                            .all(|it| it["readOnly"] != true && it["writeOnly"] != true)
                    };
                    names
                        .iter()
                        .filter_map(Value::as_str)
                        .filter(is_in_both)
                        .collect()
                }
                ("items" | "additionalProperties", Value::Object(_)) => {
                    part(value, &below(hint, "item"))
                }
                ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(parts)) => {
                    let hint = below(hint, "part");
                    parts.iter().map(|schema| part(schema, &hint)).collect()
                }
                ("properties", Value::Object(properties)) => {
                    let mut converted = Map::new();
                    for (name, schema) in properties {
                        converted.insert(name.clone(), part(schema, &below(hint, name)));
                    }
                    converted.into()
                }
                _ => continue,
            };
        }
        described(kept, schema)
    }

    fn reference(&mut self, reference: &str) -> Value {
        let target = match self.document.target(reference) {
            Ok(target) => target,
            Err(why) => {
                self.problems.insert(why);
                return json!({});
            }
        };
        if is_small(target) {
            return self.keywords(target, "", 0);
        }
        if let Some(name) = self.names.get(&ptr::from_ref(target)) {
            return pointer_to(name);
        }
        let last = reference.rsplit('/').next().unwrap_or_default();
        // A whole file is named without its extension.
        let file = last
            .strip_suffix('#')
            .and_then(|file| file.split('.').next());
        let name = self.name(target, file.unwrap_or(last));
        let pointer = pointer_to(&name);
        self.waiting.push((name, target));
        pointer
    }

    /// Of a long hint, the end says most.
    fn name(&mut self, schema: &Value, hint: &str) -> String {
        let mut name = hint.to_upper_camel_case();
        name.retain(|letter| letter.is_ascii_alphanumeric());
        name.drain(..name.len().saturating_sub(MAX_NAME_BYTES));
        let stem = name.clone();
        let mut number = self.taken.len();
        while name.is_empty() || !self.taken.insert(name.clone()) {
            name = format!("{stem}{number}");
            number += 1;
        }
        self.names.insert(schema, name.clone());
        name
    }

    fn share(&mut self, name: String, schema: Value) {
        let schema = self.kept(schema);
        self.shared.insert(name, schema);
    }
}

fn below(hint: &str, name: &str) -> String {
    format!("{hint} {}", clip_bytes(name, MAX_NAME_BYTES))
}

fn pointer_to(name: &str) -> Value {
    json!({ "$ref": format!("#/$defs/{name}") })
}

/// Whether it has no parts, and takes a line at most.
fn is_small(schema: &Value) -> bool {
    let large = [
        "$ref",
        "additionalProperties",
        "allOf",
        "anyOf",
        "const",
        "items",
        "oneOf",
        "prefixItems",
        "properties",
        "required",
    ];
    let is_short =
        |choice: &Value| choice.is_number() || choice.as_str().is_some_and(|it| it.len() <= 80);
    let choices = items(&schema["enum"]);
    large.iter().all(|key| schema.get(key).is_none())
        && !schema["type"].is_array()
        && choices.len() <= MAX_INLINE_CHOICES
        && choices.iter().all(is_short)
}

/// The schema, with what `owner` says of it.
pub(super) fn described(mut schema: Value, owner: &Value) -> Value {
    let mut words = prose(&owner["description"], MAX_DESCRIPTION_CHARS);
    for (key, mark) in [
        ("deprecated", "Deprecated."),
        ("readOnly", "Read-only."),
        ("writeOnly", "Write-only."),
    ] {
        if owner[key] == true {
            words = format!("{mark} {words}");
        }
    }
    if !words.is_empty() {
        schema["description"] = words.trim_end().into();
    }
    schema
}

pub(super) fn is_file(schema: &Value) -> bool {
    let is_raw = schema["contentMediaType"]
        .as_str()
        .is_some_and(|it| Media::of(it) == Media::Binary)
        && schema.get("contentEncoding").is_none();
    schema["type"] == "file" || schema["format"] == "binary" || is_raw
}

/// How a cell gives a file: as its text, or in base64.
pub(super) fn file() -> Value {
    let text = json!({ "type": "string" });
    let data = json!({ "type": "string", "format": "base64" });
    let properties = json!({ "data": data, "filename": text, "mimeType": text });
    json!({ "anyOf": [text, { "type": "object", "properties": properties, "required": ["data"] }] })
}
