//! The parts of a tool that search reads.

use heck::ToSnakeCase;
use serde_json::Value;

use crate::Entry;

/// What one tool may put in the index, so that a huge schema costs little.
const MAX_TOOL_BYTES: usize = 8 << 10;
/// What one tool gives a model to read. Sentence models attend to little more.
const MAX_GIST_BYTES: usize = 1024;
const MAX_GIST_KEYS: usize = 12;

#[derive(Clone, Copy)]
pub(super) enum Field {
    Name,
    Origin,
    Description,
    ParameterName,
    ParameterText,
    Choice,
}

pub(super) const FIELDS: [Field; 6] = [
    Field::Name,
    Field::Origin,
    Field::Description,
    Field::ParameterName,
    Field::ParameterText,
    Field::Choice,
];

impl Field {
    pub(super) fn weight(self) -> f32 {
        match self {
            Self::Name => 2.0,
            Self::Origin => 1.0,
            Self::Description => 1.0,
            Self::ParameterName => 0.7,
            Self::ParameterText => 0.4,
            Self::Choice => 0.7,
        }
    }
}

/// Calls `found` with each text of a tool, its name first.
pub(super) fn visit(entry: &Entry, mut found: impl FnMut(Field, &str)) {
    let mut room = MAX_TOOL_BYTES;
    let mut take = |field, text: &str| {
        let text = &text[..text.floor_char_boundary(room.min(MAX_TOOL_BYTES / 2))];
        if room > 0 {
            found(field, text);
        }
        room = room.saturating_sub(text.len() + 1);
    };
    let definition = entry.definition();
    take(Field::Name, &definition.name);
    take(Field::Origin, entry.origin().name());
    take(Field::Description, &definition.description);
    take(
        Field::Description,
        definition.label.as_deref().unwrap_or_default(),
    );
    visit_schema(
        &definition.input_schema.parse().unwrap_or_default(),
        &mut take,
    );
}

/// The parser has bounded the depth. Definitions are left out: servers repeat them in every tool.
fn visit_schema(schema: &Value, found: &mut impl FnMut(Field, &str)) {
    if let Some(text) = schema["description"].as_str() {
        found(Field::ParameterText, text);
    }
    for choice in list(schema, "enum").iter().chain(schema.get("const")) {
        if let Some(choice) = choice.as_str() {
            found(Field::Choice, choice);
        }
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        found(Field::ParameterName, name);
        visit_schema(property, found);
    }
    for key in ["allOf", "anyOf", "oneOf"] {
        for part in list(schema, key) {
            visit_schema(part, found);
        }
    }
    if let Some(items) = schema.get("items") {
        visit_schema(items, found);
    }
}

fn list<'a>(schema: &'a Value, key: &str) -> &'a [Value] {
    schema[key].as_array().map_or(&[], Vec::as_slice)
}

/// A tool as a few sentences for a model, with its identifiers as words.
pub(crate) fn gist(entry: &Entry) -> String {
    fn start(text: &str) -> &str {
        &text[..text.floor_char_boundary(MAX_GIST_BYTES)]
    }
    let as_words = |identifier: &str| start(identifier).to_snake_case().replace('_', " ");
    let keys: Vec<_> = (entry.input_keys().take(MAX_GIST_KEYS))
        .map(as_words)
        .collect();
    let name = as_words(entry.name());
    let description = start(entry.definition().description.trim());
    start(format!("{name}: {description} {}", keys.join(", ")).trim_end()).into()
}
