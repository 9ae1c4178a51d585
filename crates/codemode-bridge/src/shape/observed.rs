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
        let mut object = Object::default();
        let mut data_keys = 0;
        for (key, value) in shape.fields {
            let optional = value.seen < shape.objects;
            let r#type = Self::without_data(value, levels);
            if keys::is_name(&key) {
                object.fields.insert(key, Field { optional, r#type });
            } else {
                data_keys += 1;
                object.others.get_or_insert_default().merge(r#type);
            }
        }
        object.drop_names_that_are_data(data_keys);
        if shape.has_more_fields && !object.is_map() {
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

    /// Whether both could be entries of one map.
    fn is_like(&self, other: &Self) -> bool {
        let is_shared = |scalar: &Scalar| *scalar == Scalar::Null;
        let objects_are_alike = match (&self.object, &other.object) {
            (Some(ours), Some(theirs)) => ours.is_like(theirs),
            (ours, theirs) => ours.is_some() == theirs.is_some(),
        };
        objects_are_alike
            && self.item.is_some() == other.item.is_some()
            && (self.scalars.symmetric_difference(&other.scalars)).all(is_shared)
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
        let was_map = self.is_map() || other.is_map();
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
        // A map's later keys are data too, whatever they look like.
        self.drop_names_that_are_data(if was_map { usize::MAX } else { 0 });
    }

    /// Whether they have most of their fields in common.
    fn is_like(&self, other: &Self) -> bool {
        let is_common = |name: &&String| other.fields.contains_key(*name);
        let common = self.fields.keys().filter(is_common).count();
        let (ours, theirs) = (self.fields.len(), other.fields.len());
        common == ours.min(theirs).max(1) || common * 3 >= (ours + theirs - common) * 2
    }

    fn drop_names_that_are_data(&mut self, data_keys: usize) {
        let types = self.fields.values().map(|field| &field.r#type);
        let mut types = types.chain(&self.others);
        let Some(first) = types.next() else { return };
        let names: Vec<_> = self.fields.keys().map(String::as_str).collect();
        if types.all(|other| first.is_like(other))
            && keys::are_data(&names, data_keys, first.object.is_some())
        {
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
