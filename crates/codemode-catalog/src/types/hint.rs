//! A schema as one short line.

use codemode_namespaces::Json;
use serde_json::Value;

use super::reader::{Place, Reader};
use super::{Field, Layout, Shared, Type};

const MAX_INPUT_CHARS: usize = 300;
const MAX_OUTPUT_CHARS: usize = 800;
const BUDGET: usize = 16 << 10;

pub(crate) fn input(schema: &Json, shared: &Shared) -> String {
    sketch(schema, shared, MAX_INPUT_CHARS)
}

/// The whole type, or nothing: a model would take a partial one for the truth.
pub(crate) fn output(schema: &Json) -> Option<String> {
    let (kind, was_cut) = read(schema, &Shared::default());
    if was_cut || !kind.is_complete() {
        return None;
    }
    let hint = kind.print(line(usize::MAX));
    fits(&hint, MAX_OUTPUT_CHARS).then_some(hint)
}

/// As much as fits: first fewer levels, then fewer fields, the required ones first.
pub(crate) fn sketch(schema: &Json, shared: &Shared, max_chars: usize) -> String {
    let (kind, _) = read(schema, shared);
    for levels in [usize::MAX, 3, 2, 1] {
        let text = kind.print(line(levels));
        if fits(&text, max_chars) {
            return text;
        }
    }
    shortened(kind, max_chars)
}

fn shortened(kind: Type, max_chars: usize) -> String {
    match kind {
        Type::Object { fields, .. } => some_fields(fields, max_chars),
        Type::Array(item) if matches!(*item, Type::Object { .. }) => {
            format!("Array<{}>", shortened(*item, max_chars - "Array<>".len()))
        }
        _ => "unknown".into(),
    }
}

fn some_fields(mut fields: Vec<Field>, max_chars: usize) -> String {
    fields.sort_by_key(|field| !field.required);
    let mut kept = String::new();
    for mut field in fields {
        if field.kind.print(line(0)).len() > max_chars / 4 {
            field.kind = Type::word("…");
        }
        let longer = format!("{kept}{}; ", field.print(line(0)));
        if !fits(&format!("{{ {longer}… }}"), max_chars) {
            return format!("{{ {kept}… }}");
        }
        kept = longer;
    }
    format!("{{ {} }}", kept.trim_end_matches("; "))
}

fn line(levels: usize) -> Layout {
    Layout {
        levels,
        indent: None,
    }
}

fn fits(text: &str, max_chars: usize) -> bool {
    text.chars().count() <= max_chars
}

/// The type, and whether the budget cut it short.
fn read(schema: &Json, shared: &Shared) -> (Type, bool) {
    let root: Value = schema.parse().unwrap_or_default();
    let mut reader = Reader {
        root: &root,
        shared,
        budget: BUDGET,
        namer: None,
        open: vec![&root],
    };
    let kind = reader.read(&root, Place::default());
    (kind, reader.budget == 0)
}
