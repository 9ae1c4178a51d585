//! From a setting's path to its line in the config's file.

use codemode::Config;
use codemode_dialects::document::{self, BOM};
use jsonc_parser::common::Ranged;
use toml::de::{DeTable, DeValue};

/// `setting` is a path such as `tools.rules[2]`. Lines count from one.
pub(crate) fn line_of(config: &Config, setting: &str) -> Option<usize> {
    let file = config.file()?;
    let text = document::read(file).ok()?;
    let text = text.trim_start_matches(BOM);
    let steps = setting
        .split(['.', '[', ']'])
        .filter(|step| !step.is_empty());
    let offset = if document::is_toml(file) {
        offset_in_toml(text, steps)?
    } else {
        offset_in_json(text, steps)?
    };
    Some(text.get(..offset)?.matches('\n').count() + 1)
}

fn offset_in_json<'a>(text: &str, steps: impl Iterator<Item = &'a str>) -> Option<usize> {
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
    let root = parsed.ok()?.value?;
    let mut value = &root;
    for step in steps {
        value = match value.as_array() {
            Some(array) => array.elements.get(step.parse::<usize>().ok()?)?,
            None => &value.as_object()?.get(step)?.value,
        };
    }
    Some(value.start())
}

fn offset_in_toml<'a>(text: &str, steps: impl Iterator<Item = &'a str>) -> Option<usize> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let (mut value, mut offset) = (&root, 0);
    for step in steps {
        let next = match value {
            DeValue::Array(_) => value.get(step.parse::<usize>().ok()?)?,
            _ => value.get(step)?,
        };
        (value, offset) = (next.get_ref(), next.span().start);
    }
    Some(offset)
}
