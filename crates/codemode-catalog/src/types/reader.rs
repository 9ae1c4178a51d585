//! Reads a JSON Schema of any dialect as a [`Type`], at a cost that is bounded whatever the schema
//! holds.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::text::literal;
use super::{Field, Shared, Type};

const MAX_DEPTH: usize = 24;
const MAX_WIDTH: usize = 500;
/// What a subschema costs of the budget, beside the text that it yields.
const NODE_COST: usize = 16;

/// Gives the alias for a `$ref`.
pub(super) type Namer<'a, 'n> = &'n mut dyn FnMut(&'a str, &'a Value) -> String;

pub(super) struct Reader<'a, 'n> {
    pub root: &'a Value,
    pub shared: &'a Shared<'a>,
    /// About how many bytes may still be produced. Whatever comes after that is `unknown`.
    pub budget: usize,
    /// Without one, each `$ref` is written out.
    pub namer: Option<Namer<'a, 'n>>,
    /// The targets of the `$ref`s that are being written out.
    pub open: Vec<&'a Value>,
}

/// Where a subschema stands.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    depth: usize,
    /// An alias here could be circular, or could multiply out unseen. Inside an object or array it
    /// cannot.
    bare: bool,
}

impl Place {
    /// The top of an alias.
    pub(super) const ALIAS: Self = Self {
        depth: 0,
        bare: true,
    };

    fn inside(self) -> Self {
        Self {
            bare: false,
            ..self
        }
    }
}

impl<'a> Reader<'a, '_> {
    pub(super) fn read(&mut self, schema: &'a Value, place: Place) -> Type {
        let schema = match schema {
            Value::Bool(false) if self.spend(NODE_COST) => return Type::word("never"),
            Value::Object(schema) if place.depth < MAX_DEPTH && self.spend(NODE_COST) => schema,
            _ => return Type::Unknown,
        };
        let list = |key| {
            schema
                .get(key)
                .and_then(Value::as_array)
                .filter(|list| !list.is_empty())
        };
        let reference = schema.get("$ref").and_then(Value::as_str);
        let all = list("allOf").map_or(&[][..], Vec::as_slice);
        let place = Place {
            depth: place.depth + 1,
            ..place
        };
        let own = self.own_type(schema, place);
        let unions: Vec<_> = ["anyOf", "oneOf"].into_iter().filter_map(list).collect();
        let count = usize::from(own != Type::Unknown)
            + usize::from(reference.is_some())
            + all.len()
            + unions.len();
        let place = Place {
            bare: place.bare || count > 1,
            ..place
        };

        let mut parts = vec![own];
        if let Some(pointer) = reference {
            parts.push(self.reference(pointer, place));
        }
        parts.extend(self.each(all, place).unwrap_or_else(|| vec![Type::Unknown]));
        for options in unions {
            parts.push(self.each(options, place).map_or(Type::Unknown, union));
        }
        let kind = intersection(parts, count);
        if schema.get("nullable") == Some(&Value::Bool(true)) {
            union(vec![kind, Type::word("null")])
        } else {
            kind
        }
    }

    /// Whether any of the budget is left afterwards.
    fn spend(&mut self, cost: usize) -> bool {
        self.budget = self.budget.saturating_sub(cost);
        self.budget > 0
    }

    /// `None` if the budget ends first.
    fn each(&mut self, schemas: &'a [Value], place: Place) -> Option<Vec<Type>> {
        let mut kinds = Vec::new();
        for schema in schemas {
            if !self.spend(1) {
                return None;
            }
            kinds.push(self.read(schema, place));
        }
        Some(kinds)
    }

    /// Only a pointer into the same document, or to a shared schema, is followed.
    fn target(&mut self, pointer: &str) -> Option<&'a Value> {
        let local = pointer.strip_prefix('#')?;
        if !self.spend(pointer.len()) {
            return None;
        }
        let own = || {
            self.root
                .pointer(&local.replace("%20", " ").replace("%24", "$"))
        };
        self.shared.get(pointer).or_else(own)
    }

    fn reference(&mut self, pointer: &'a str, place: Place) -> Type {
        let Some(target) = self.target(pointer) else {
            return Type::Unknown;
        };
        if (is_plain_object(target) || !place.bare)
            && let Some(namer) = &mut self.namer
        {
            return Type::Word(namer(pointer, target));
        }
        if let Some(namer) = &mut self.namer
            && self.shared.get(pointer).is_some()
            && let Some(width) = self.shared.width(target)
        {
            let name = namer(pointer, target);
            return Type::Alias { name, width };
        }
        if self.open.iter().any(|open| std::ptr::eq(*open, target)) {
            return Type::Unknown;
        }
        self.open.push(target);
        let kind = self.read(target, place);
        self.open.pop();
        kind
    }

    /// The type that the schema gives by itself, apart from references and combinations.
    fn own_type(&mut self, schema: &'a Map<String, Value>, place: Place) -> Type {
        let has = |keys: &[&str]| keys.iter().any(|key| schema.contains_key(*key));
        let choices = schema
            .get("const")
            .map(std::slice::from_ref)
            .or_else(|| Some(schema.get("enum")?.as_array()?));
        if let Some(literals) = choices.and_then(|choices| self.literals(choices)) {
            return union(literals);
        }
        let names: Vec<&str> = match schema.get("type") {
            Some(Value::String(name)) => vec![name],
            Some(Value::Array(names)) if names.len() <= 7 => {
                names.iter().filter_map(Value::as_str).collect()
            }
            _ if has(&["properties", "additionalProperties"]) => vec!["object"],
            _ if has(&["items", "prefixItems"]) => vec!["array"],
            _ => return Type::Unknown,
        };
        let combines = has(&["$ref", "allOf", "anyOf", "oneOf"]);
        let kinds = names.into_iter().map(|name| match name {
            // Its parts say more than that it is an object.
            "object" if combines && !has(&["properties"]) => Type::Unknown,
            "object" => self.object(schema, place.inside()),
            "array" => self.array(schema, place.inside()),
            "integer" => Type::word("number"),
            "string" | "number" | "boolean" | "null" => Type::word(name),
            _ => Type::Unknown,
        });
        union(kinds.collect())
    }

    fn literals(&mut self, choices: &[Value]) -> Option<Vec<Type>> {
        let mut words = Vec::new();
        for choice in choices {
            let word = literal(choice);
            if !self.spend(word.len() + " | ".len()) {
                return None;
            }
            words.push(Type::Word(word));
        }
        Some(words)
    }

    fn array(&mut self, schema: &'a Map<String, Value>, place: Place) -> Type {
        let (leading, rest) = match (schema.get("prefixItems"), schema.get("items")) {
            (Some(Value::Array(leading)), rest) => (leading, rest),
            (_, Some(Value::Array(leading))) => (leading, schema.get("additionalItems")),
            (_, item) => {
                return Type::Array(Box::new(
                    item.map_or(Type::Unknown, |item| self.read(item, place)),
                ));
            }
        };
        let Some(items) = self.each(leading, place) else {
            return Type::Array(Box::new(Type::Unknown));
        };
        let count = |key| {
            schema
                .get(key)
                .and_then(Value::as_u64)
                .map(|count| count as usize)
        };
        let is_closed = rest == Some(&Value::Bool(false))
            || count("maxItems").is_some_and(|most| most <= items.len());
        let rest = match rest {
            _ if is_closed => None,
            Some(rest) => Some(self.read(rest, place)),
            None => Some(Type::Unknown),
        };
        Type::Tuple {
            items,
            required: count("minItems").unwrap_or(0),
            rest: rest.map(Box::new),
        }
    }

    /// As many of the names in `required` as the budget allows.
    fn required_names(&mut self, schema: &'a Map<String, Value>) -> Vec<&'a str> {
        let mut names = Vec::new();
        let Some(Value::Array(required)) = schema.get("required") else {
            return names;
        };
        for name in required {
            if !self.spend(1) {
                break;
            }
            if let Some(name) = name.as_str() {
                names.push(name);
            }
        }
        names
    }

    fn object(&mut self, schema: &'a Map<String, Value>, place: Place) -> Type {
        let required = self.required_names(schema);
        let is_required: HashSet<_> = required.iter().collect();
        let properties = schema.get("properties").and_then(Value::as_object);
        let declared = properties
            .into_iter()
            .flatten()
            .map(|(name, property)| (name.as_str(), property));
        // A required name is a field even if no property describes it.
        let undescribed = required.iter().map(|&name| (name, &Value::Null));
        let mut fields = Vec::new();
        let mut seen = HashSet::new();
        for (name, property) in declared.chain(undescribed) {
            if !seen.insert(name) {
                continue;
            }
            let comment = if self.namer.is_some() {
                comment(property)
            } else {
                String::new()
            };
            if !self.spend(name.len() + comment.len() + 1) {
                let rest = Some(Box::new(Type::word("unknown")));
                return Type::Object { fields, rest };
            }
            fields.push(Field {
                name: name.into(),
                required: is_required.contains(&name),
                comment,
                kind: self.read(property, place),
            });
        }
        let rest = match schema.get("additionalProperties") {
            _ if schema.contains_key("patternProperties") => Some(Type::Unknown),
            Some(Value::Bool(false)) => None,
            Some(rest) => Some(self.read(rest, place)),
            None => Some(Type::Unknown),
        };
        Type::Object {
            fields,
            rest: rest.map(Box::new),
        }
    }
}

/// Whether the schema is an object type and nothing else.
fn is_plain_object(schema: &Value) -> bool {
    let others = ["$ref", "allOf", "anyOf", "oneOf", "enum", "nullable"];
    schema["type"] == "object" && others.iter().all(|key| schema.get(key).is_none())
}

fn comment(property: &Value) -> String {
    let mut text: String = property["description"]
        .as_str()
        .unwrap_or_default()
        .chars()
        .take(1000)
        .collect();
    for (label, key) in [("Format", "format"), ("Default", "default")] {
        match &property[key] {
            Value::String(value) if value.len() > 80 => {}
            value @ (Value::String(_) | Value::Number(_) | Value::Bool(_)) => {
                text += &format!(" {label}: {value}.")
            }
            _ => {}
        }
    }
    text.trim().into()
}

fn union(options: Vec<Type>) -> Type {
    let mut parts = Vec::new();
    for option in options {
        match option {
            Type::Union(inner) => parts.extend(inner),
            other => parts.push(other),
        }
    }
    if parts.contains(&Type::Unknown) {
        return Type::Unknown;
    }
    let mut seen_words = HashSet::new();
    parts.retain(|part| match part {
        Type::Word(word) => seen_words.insert(word.clone()),
        _ => true,
    });
    match parts.len() {
        0 => Type::word("never"),
        1 => parts.remove(0),
        _ => Type::Union(parts),
    }
}

/// `stated` of the parts stand in the schema. If one of those is dropped, the result is marked as
/// incomplete.
fn intersection(mut parts: Vec<Type>, stated: usize) -> Type {
    let mut width = 1_usize;
    parts.retain(|part| {
        let widened = width.saturating_mul(part.width());
        let keep = *part != Type::Unknown && (width == 1 || widened <= MAX_WIDTH);
        if keep {
            width = widened;
        }
        keep
    });
    if (1..stated).contains(&parts.len()) {
        parts.push(Type::Unknown);
    }
    match parts.len() {
        0 => Type::Unknown,
        1 => parts.remove(0),
        _ => Type::Intersection(parts),
    }
}
