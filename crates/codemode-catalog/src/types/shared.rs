//! The named schemas that a source's tools have in common.

use std::cell::OnceCell;
use std::collections::HashMap;

use codemode_namespaces::{Json, ToolDefinition};
use indexmap::IndexSet;
use serde_json::{Map, Value, json};

const POINTER_START: &str = "#/$defs/";
/// Of the definitions that go with a schema which stands alone.
const MAX_BUNDLED_BYTES: usize = 16 << 10;
const MAX_WIDTH_DEPTH: usize = 16;
const MAX_WIDTH_STEPS: usize = 2000;

/// Each is parsed when it is first needed.
#[derive(Default)]
pub(crate) struct Shared<'a>(HashMap<&'a str, (&'a Json, OnceCell<Value>)>);

impl<'a> Shared<'a> {
    pub(crate) fn of(tool: &'a ToolDefinition) -> Self {
        let schemas = tool.shared_schemas.iter().flat_map(|all| all.iter());
        Self(
            schemas
                .map(|(name, schema)| (name.as_str(), (schema, OnceCell::new())))
                .collect(),
        )
    }

    pub(crate) fn pointer(name: &str) -> String {
        format!("{POINTER_START}{name}")
    }

    pub(super) fn get(&self, pointer: &str) -> Option<&Value> {
        let (schema, parsed) = self.0.get(pointer.strip_prefix(POINTER_START)?)?;
        Some(parsed.get_or_init(|| schema.parse().unwrap_or_default()))
    }

    pub(super) fn size(&self, pointer: &str) -> usize {
        let name = pointer.strip_prefix(POINTER_START).unwrap_or_default();
        self.0
            .get(name)
            .map_or(0, |(schema, _)| schema.as_str().len())
    }

    /// How many members the compiler expands a schema's type to. `None` if an alias for it might
    /// be circular.
    pub(super) fn width(&self, schema: &Value) -> Option<usize> {
        self.measure(schema, 0, &mut 0)
    }

    fn measure(&self, schema: &Value, depth: usize, steps: &mut usize) -> Option<usize> {
        *steps += 1;
        if depth > MAX_WIDTH_DEPTH || *steps > MAX_WIDTH_STEPS {
            return None;
        }
        let list = |key: &str| schema[key].as_array().map_or(&[][..], Vec::as_slice);
        let kinds = list("type").len() + usize::from(schema["type"] == "boolean") * 2;
        let mut width = list("enum").len().max(kinds).max(1);
        let target = schema["$ref"].as_str().and_then(|it| self.get(it));
        for part in list("allOf").iter().chain(target) {
            width = width.saturating_mul(self.measure(part, depth + 1, steps)?);
        }
        for options in [list("anyOf"), list("oneOf")] {
            let mut sum = 0_usize;
            for option in options {
                sum = sum.saturating_add(self.measure(option, depth + 1, steps)?);
            }
            width = width.saturating_mul(sum.max(1));
        }
        Some(width.saturating_add(usize::from(schema["nullable"] == true)))
    }
}

/// One of a tool's schemas, with the nearest of the shared ones that it refers to under `$defs`.
pub(crate) fn bundled(schema: &Json, tool: &ToolDefinition) -> Json {
    let Some(shared) = &tool.shared_schemas else {
        return schema.clone();
    };
    let mut root: Value = schema.parse().unwrap_or_default();
    let mut wanted = IndexSet::new();
    add_references(&root, &mut wanted);
    let mut definitions = Map::new();
    let mut room = MAX_BUNDLED_BYTES;
    while let Some(name) = wanted.get_index(definitions.len()).cloned() {
        let mut definition = json!({});
        if let Some(schema) = shared.get(&name)
            && let Some(left) = room.checked_sub(schema.as_str().len())
        {
            room = left;
            definition = schema.parse().unwrap_or_default();
            add_references(&definition, &mut wanted);
        }
        definitions.insert(name, definition);
    }
    if let Some(root) = root.as_object_mut().filter(|_| !definitions.is_empty()) {
        root.insert("$defs".into(), definitions.into());
    }
    root.into()
}

/// The parser has bounded the depth.
fn add_references(schema: &Value, names: &mut IndexSet<String>) {
    let pointer = schema["$ref"].as_str().unwrap_or_default();
    names.extend(pointer.strip_prefix(POINTER_START).map(String::from));
    let members = schema.as_object().into_iter().flat_map(Map::values);
    for part in members.chain(schema.as_array().into_iter().flatten()) {
        add_references(part, names);
    }
}
