//! The type that a tool's results have had. It holds names of fields and names of types, and
//! nothing else. Stored as it is serialised.

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::keys;
use super::sample::{Scalar, Shape};

const MAX_LEVELS: usize = 8;
/// Fields and other places in one tool's type.
const MAX_PLACES: usize = 200;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Observed {
    #[serde(skip_serializing_if = "IndexSet::is_empty")]
    scalars: IndexSet<Scalar>,
    /// Of an array.
    #[serde(skip_serializing_if = "Option::is_none")]
    item: Option<Box<Observed>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<Box<Object>>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Object {
    fields: IndexMap<String, Field>,
    /// The values of the keys that are data, or that there was no room for.
    #[serde(skip_serializing_if = "Option::is_none")]
    others: Option<Observed>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Field {
    optional: bool,
    r#type: Observed,
}

impl Observed {
    /// `None` stands for a plain text.
    pub(super) fn of(json: Option<&str>) -> Self {
        let shape = Shape::of(json.unwrap_or("\"\"")).unwrap_or_default();
        Self::without_data(shape, MAX_LEVELS)
    }

    fn without_data(shape: Shape, levels: usize) -> Self {
        let Some(levels) = levels.checked_sub(1) else {
            return Self::default();
        };
        let is_map = keys::is_map(&shape);
        let mut object = Object::default();
        for (key, value) in shape.fields {
            let optional = value.seen < shape.objects;
            let r#type = Self::without_data(value, levels);
            if is_map || !keys::is_name(&key) {
                object.others.get_or_insert_default().merge(r#type);
            } else {
                object.fields.insert(key, Field { optional, r#type });
            }
        }
        if shape.has_more_fields && !is_map {
            object.others = Some(Self::default());
        }
        Self {
            scalars: shape.scalars,
            item: (shape.item).map(|item| Self::without_data(*item, levels).into()),
            object: (shape.objects > 0).then(|| object.into()),
        }
    }

    /// Widens the type so that it fits the other's values too. Says whether that changed it.
    pub(super) fn widen(&mut self, other: Self) -> bool {
        if *self == other {
            return false;
        }
        let before = self.clone();
        self.merge(other);
        self.prune();
        *self != before
    }

    fn merge(&mut self, other: Self) {
        self.scalars.extend(other.scalars);
        if let Some(item) = other.item {
            self.item.get_or_insert_default().merge(*item);
        }
        match (&mut self.object, other.object) {
            (Some(object), Some(other)) => object.merge(*other),
            (object @ None, other) => *object = other,
            (Some(_), None) => {}
        }
    }

    /// Keeps the places that are nearest to the top.
    fn prune(&mut self) {
        let mut room = MAX_PLACES;
        let mut level = vec![self];
        while !level.is_empty() {
            let mut next = Vec::new();
            for place in level {
                if room == 0 && (place.item.is_some() || place.object.is_some()) {
                    *place = Self::default();
                }
                if let Some(item) = &mut place.item {
                    room = room.saturating_sub(1);
                    next.push(&mut **item);
                }
                if let Some(object) = &mut place.object {
                    if object.fields.len() > room {
                        object.fields.truncate(room);
                        object.others = Some(Self::default());
                    }
                    room = room.saturating_sub(object.fields.len() + 1);
                    let Object { fields, others } = &mut **object;
                    next.extend(fields.values_mut().map(|field| &mut field.r#type));
                    next.extend(others);
                }
            }
            level = next;
        }
    }

    /// As TypeScript, with as many levels as fit.
    pub(super) fn print(&self, max_bytes: usize) -> String {
        let mut deepest_first = (1..=MAX_LEVELS).rev().map(|levels| self.print_to(levels));
        let fitting = deepest_first.find(|text| text.len() <= max_bytes);
        fitting.unwrap_or_else(|| self.print_to(0))
    }

    fn print_to(&self, levels: usize) -> String {
        let mut parts = Vec::new();
        parts.extend(self.object.as_ref().map(|object| object.print_to(levels)));
        parts.extend((self.item.as_ref()).map(|item| format!("Array<{}>", item.print_to(levels))));
        parts.extend(self.scalars.iter().map(|scalar| scalar.name().into()));
        if parts.is_empty() {
            "any".into()
        } else {
            parts.join(" | ")
        }
    }
}

impl Object {
    fn is_map(&self) -> bool {
        self.fields.is_empty() && self.others.is_some()
    }

    fn merge(&mut self, other: Self) {
        // What was a map once has data for keys, whatever they look like now.
        let is_map = self.is_map() || other.is_map();
        for (name, field) in &mut self.fields {
            field.optional |= !other.fields.contains_key(name);
        }
        for (name, theirs) in other.fields {
            let ours = self.fields.entry(name).or_insert(Field {
                optional: true,
                r#type: Observed::default(),
            });
            ours.optional |= theirs.optional;
            ours.r#type.merge(theirs.r#type);
        }
        if let Some(others) = other.others {
            self.others.get_or_insert_default().merge(others);
        }
        if is_map {
            for field in std::mem::take(&mut self.fields).into_values() {
                self.others.get_or_insert_default().merge(field.r#type);
            }
        }
    }

    fn print_to(&self, levels: usize) -> String {
        let Some(levels) = levels.checked_sub(1) else {
            return "Record<string, any>".into();
        };
        let mut members = Vec::new();
        // A stored file may have been edited.
        for (name, field) in self.fields.iter().filter(|(name, _)| keys::is_name(name)) {
            let optional = if field.optional { "?" } else { "" };
            members.push(format!(
                "{name}{optional}: {}",
                field.r#type.print_to(levels)
            ));
        }
        match &self.others {
            None if members.is_empty() => return "{}".into(),
            None => {}
            // Beside fields, an index signature has to fit their types too.
            Some(_) if !members.is_empty() => members.push("[key: string]: any".into()),
            Some(others) => members.push(format!("[key: string]: {}", others.print_to(levels))),
        }
        format!("{{ {} }}", members.join("; "))
    }
}
