//! The types of JSON values, in the style of TypeScript.
//!
//! [`of`] describes one value, keys and all, to the run that holds it. [`Shapes`] learns what each
//! tool's results have in common, and keeps nothing of the values.

mod file;
mod keys;
mod learned;
mod observed;
mod sample;

use codemode_namespaces::{Json, ToolOutput};
pub(crate) use learned::{Shapes, ShapesFolder};
pub(crate) use sample::of;
use serde_json::Value;

/// What the prelude gives as `.value` of a source's result. `None` for plain text.
pub(crate) fn value_of(output: &ToolOutput) -> Option<Json> {
    if output.details.is_some() {
        return output.details.clone();
    }
    let blocks = output.blocks();
    let texts: Vec<_> = blocks.iter().filter_map(text_of).collect();
    let is_object = |text: &&str| text.trim_start().starts_with('{');
    if texts.len() > 1
        && texts.iter().all(is_object)
        && let Ok(rows) = serde_json::from_str(&format!("[{}]", texts.join(",")))
    {
        return Some(rows);
    }
    serde_json::from_str(&texts.join("\n")).ok()
}

fn text_of(block: &Value) -> Option<&str> {
    block["text"]
        .as_str()
        .or(block["resource"]["text"].as_str())
}
