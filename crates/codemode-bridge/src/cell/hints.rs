//! Hints about a cell's calls. Most tools ignore a key that they do not know. Those of sources also
//! do not throw on an error, and often have no declared type.

use std::collections::BTreeMap;

use codemode_advice::{clip, hints as advice};
use codemode_catalog::Entry;
use codemode_namespaces::{Json, ToolOutput};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::shape;
use crate::transcript::Status;

/// A larger result is not copied for the sake of a hint.
const MAX_KEPT_BYTES: usize = 64 << 10;

const MAX_INPUT_HINTS: usize = 3;

#[derive(Default)]
pub(super) struct CallHints {
    pub about_inputs: Vec<String>,
    first_error: Option<Kept>,
    latest: Option<Kept>,
}

struct Kept {
    tool: String,
    /// As the guest got it.
    result: String,
}

impl CallHints {
    pub(super) fn note_input(&mut self, hint: Option<String>) {
        let has_room = self.about_inputs.len() < MAX_INPUT_HINTS;
        let hint = hint.filter(|hint| has_room && !self.about_inputs.contains(hint));
        self.about_inputs.extend(hint);
    }

    pub(super) fn note_result(&mut self, tool: &str, status: Status, result: &str) {
        let kept = (result.len() <= MAX_KEPT_BYTES).then(|| Kept {
            tool: tool.into(),
            result: result.into(),
        });
        if status != Status::Failed {
            self.latest = kept;
        } else if self.first_error.is_none() {
            self.first_error = kept;
        }
    }

    /// A cell that writes and returns never reads the result, and would take a refusal for success.
    pub(super) fn on_completion(&self) -> Option<String> {
        let kept = self.first_error.as_ref()?;
        Some(advice::unread_error(
            &kept.tool,
            &clip(&kept.output()?.to_text(), 300),
        ))
    }

    /// These two errors often come from a wrong guess at a result's shape.
    pub(super) fn on_throw(&self, message: &str) -> Option<String> {
        if !message.starts_with("TypeError") && !message.starts_with("SyntaxError") {
            return None;
        }
        let kept = self.latest.as_ref()?;
        let value = shape::value_of(&kept.output()?);
        let shape = value.map_or("string".into(), |value| shape::of(value.as_str()));
        Some(advice::last_shape(&kept.tool, &shape))
    }
}

pub(super) fn on_undeclared_keys(entry: &Entry, input: &Json) -> Option<String> {
    if !entry.lists_all_keys() {
        return None;
    }
    let mut given: BTreeMap<String, IgnoredAny> = input.parse().ok()?;
    for key in entry
        .input_keys()
        .chain(entry.required_keys().iter().map(String::as_str))
    {
        given.remove(key);
    }
    let keys: Vec<_> = given
        .keys()
        .take(8)
        .map(|key| format!("`{}`", clip(key, 60)))
        .collect();
    (!keys.is_empty())
        .then(|| advice::undeclared_keys(entry.id(), &keys.join(", "), &entry.input_sketch()))
}

impl Kept {
    fn output(&self) -> Option<ToolOutput> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct SourceResult {
            content: Vec<Value>,
            structured_content: Option<Json>,
        }
        let result: SourceResult = serde_json::from_str(&self.result).ok()?;
        let mut output = ToolOutput::default();
        output.content = Some(result.content);
        output.details = result.structured_content;
        Some(output)
    }
}
