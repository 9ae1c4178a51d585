//! The type of one JSON value, read without building the value.

use std::fmt;

use codemode_advice::{clip, clip_bytes};
use codemode_namespaces::is_identifier;
use indexmap::{IndexMap, IndexSet};
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

const MAX_BYTES: usize = 900;
const MAX_LEVELS: usize = 8;
/// Items of an array that are looked at, keys of an object that are kept, and keys in all.
const MAX_ITEMS: usize = 200;
const MAX_KEYS: usize = 40;
const MAX_FIELDS: usize = 1000;

/// As many levels as fit.
pub(crate) fn of(json: &str) -> String {
    let Some(shape) = Shape::of(json) else {
        return "unknown".into();
    };
    let mut deepest_first = (1..=MAX_LEVELS).rev().map(|levels| shape.print(levels));
    let fitting = deepest_first.find(|text| text.len() <= MAX_BYTES);
    fitting.unwrap_or_else(|| clip_bytes(&shape.print(1), MAX_BYTES))
}

/// All the values that were seen at one place.
#[derive(Default)]
pub(super) struct Shape {
    pub seen: usize,
    pub scalars: IndexSet<Scalar>,
    pub item: Option<Box<Shape>>,
    pub objects: usize,
    pub fields: IndexMap<String, Shape>,
    pub has_more_fields: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Scalar {
    Null,
    Boolean,
    Number,
    String,
}

impl Scalar {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Number => "number",
            Self::String => "string",
        }
    }
}

impl Shape {
    /// `None` if the JSON is nested too deeply.
    pub(super) fn of(json: &str) -> Option<Self> {
        let mut shape = Self::default();
        let mut room = MAX_FIELDS;
        let merge = Merge {
            shape: &mut shape,
            room: &mut room,
        };
        let read = merge.deserialize(&mut serde_json::Deserializer::from_str(json));
        read.ok().map(|()| shape)
    }

    fn print(&self, levels: usize) -> String {
        let mut parts = Vec::new();
        if self.objects > 0 {
            parts.push(self.print_object(levels));
        }
        if let Some(item) = &self.item {
            parts.push(format!("Array<{}>", item.print(levels)));
        }
        parts.extend(self.scalars.iter().map(|scalar| scalar.name().into()));
        if parts.is_empty() {
            "unknown".into()
        } else {
            parts.join(" | ")
        }
    }

    fn print_object(&self, levels: usize) -> String {
        if levels == 0 {
            return "object".into();
        }
        let mut members = Vec::new();
        for (name, shape) in &self.fields {
            let key = if is_identifier(name) {
                name.clone()
            } else {
                serde_json::Value::from(name.as_str()).to_string()
            };
            let optional = if shape.seen < self.objects { "?" } else { "" };
            members.push(format!("{key}{optional}: {}", shape.print(levels - 1)));
        }
        if self.has_more_fields {
            members.push("…".into());
        }
        if members.is_empty() {
            "{}".into()
        } else {
            format!("{{ {} }}", members.join("; "))
        }
    }
}

/// Merges one value into a shape.
struct Merge<'a> {
    shape: &'a mut Shape,
    room: &'a mut usize,
}

impl<'de> DeserializeSeed<'de> for Merge<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        self.shape.seen += 1;
        reader.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($($kind:ty)?) => $scalar:ident,)*) => {
        $(fn $method<E>(self $(, _: $kind)?) -> Result<(), E> {
            self.shape.scalars.insert(Scalar::$scalar);
            Ok(())
        })*
    };
}

impl<'de> Visitor<'de> for Merge<'_> {
    type Value = ();

    scalars! {
        visit_unit() => Null, visit_bool(bool) => Boolean, visit_str(&str) => String,
        visit_i64(i64) => Number, visit_u64(u64) => Number, visit_f64(f64) => Number,
    }

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let shape = &mut **self.shape.item.get_or_insert_default();
        for _ in 0..MAX_ITEMS {
            if items
                .next_element_seed(Merge {
                    shape,
                    room: self.room,
                })?
                .is_none()
            {
                return Ok(());
            }
        }
        IgnoredAny.visit_seq(items).map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        self.shape.objects += 1;
        while let Some(key) = entries.next_key::<String>()? {
            let key = clip(&key, 60);
            let fields = &mut self.shape.fields;
            if fields.contains_key(&key) || (fields.len() < MAX_KEYS && *self.room > 0) {
                let shape = fields.entry(key).or_insert_with(|| {
                    *self.room -= 1;
                    Shape::default()
                });
                entries.next_value_seed(Merge {
                    shape,
                    room: self.room,
                })?;
            } else {
                self.shape.has_more_fields = true;
                entries.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
