//! A tool's schemas, enforced. No message here shows a value.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use codemode_advice::{calls, clip};
use codemode_catalog::Entry;
use codemode_namespaces::{Json, ToolDefinition, ToolError, ToolOutput};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::schema::Schema;

const MAX_COMPARED_KEYS: usize = 100;

/// Compiled at the tool's first call.
#[derive(Default)]
pub(super) struct Contract(OnceLock<Box<Result<Validators, String>>>);

struct Validators {
    input: Schema,
    output: Option<Schema>,
}

impl Contract {
    /// Whether a check may take long even on a small value.
    pub(super) fn may_be_slow(&self, entry: &Entry) -> bool {
        match self.0.get().map(|compiled| &**compiled) {
            None => entry.origin().is_trusted(),
            Some(Ok(Validators { input, output })) => output
                .iter()
                .chain([input])
                .any(|schema| schema.has_patterns),
            Some(Err(_)) => false,
        }
    }

    /// Also compiles the output schema, so that an invalid one stops the call before it has an
    /// effect.
    pub(super) fn check_input(&self, entry: &Entry, input: &Json) -> Result<(), ToolError> {
        let problem = match entry.origin() {
            origin if origin.is_trusted() => self.validators(entry)?.input.mismatch(input),
            origin if origin.is_source() => wrong_keys(entry, input),
            _ => None,
        };
        match problem {
            Some(problem) => Err(ToolError::new(calls::wrong_input(
                entry.id(),
                &problem,
                &entry.input_sketch(),
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn check_output(&self, entry: &Entry, output: &ToolOutput) -> Result<(), ToolError> {
        if entry.origin().is_trusted()
            && let Some(schema) = &self.validators(entry)?.output
            && let Some(problem) = schema.mismatch(&details(output))
        {
            return Err(ToolError::new(calls::wrong_output(entry.id(), &problem)));
        }
        Ok(())
    }

    fn validators(&self, entry: &Entry) -> Result<&Validators, ToolError> {
        let compiled = self
            .0
            .get_or_init(|| Box::new(Validators::compile(entry.definition())));
        match &**compiled {
            Ok(validators) => Ok(validators),
            Err(problem) => Err(ToolError::new(calls::invalid_schema(entry.id(), problem))),
        }
    }
}

impl Validators {
    fn compile(definition: &ToolDefinition) -> Result<Self, String> {
        let compile = |kind: &str, schema| {
            Schema::compile(schema, definition.schema_is_untrusted)
                .map_err(|problem| format!("its {kind} schema is invalid ({problem})"))
        };
        let output = definition
            .output_schema
            .as_ref()
            .map(|schema| compile("output", schema));
        Ok(Self {
            output: output.transpose()?,
            input: compile("input", &definition.input_schema)?,
        })
    }
}

/// What a call's value is: the tool's details, else its text.
pub(crate) fn details(output: &ToolOutput) -> Cow<'_, Json> {
    match (&output.details, &output.content) {
        (Some(details), _) => Cow::Borrowed(details),
        (None, Some(_)) => Cow::Owned(Value::from(output.to_text()).into()),
        (None, None) => Cow::Owned(Json::default()),
    }
}

/// About how many bytes there are in a result.
pub(crate) fn size_of_output(output: &ToolOutput) -> usize {
    fn size(value: &Value) -> usize {
        match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size).sum(),
            Value::Object(members) => members
                .iter()
                .map(|(key, value)| key.len() + size(value))
                .sum(),
            _ => size_of::<u64>(),
        }
    }
    let content: usize = output.content.iter().flatten().map(size).sum();
    let json = output.details.iter().chain(&output.http);
    content + json.map(|json| json.as_str().len()).sum::<usize>()
}

/// A source checks its own input. This catches the usual slips without trusting its schema to be
/// sane.
fn wrong_keys(entry: &Entry, input: &Json) -> Option<String> {
    let required = entry.required_keys();
    if !input.as_str().trim_start().starts_with('{') {
        return Some(": it must be one object".into());
    }
    let given = input.parse::<BTreeMap<String, IgnoredAny>>().ok()?;
    // Most servers ignore a key that they do not know, and so do something else than what was
    // asked.
    let slip = |key: &String| {
        entry
            .respelt_key(key)
            .filter(|meant| !given.contains_key(*meant))
    };
    if let Some(meant) = given.keys().take(MAX_COMPARED_KEYS).find_map(slip) {
        return Some(format!(": the key must be spelt {}", clip(meant, 200)));
    }
    let missing: Vec<_> = required
        .iter()
        .filter(|key| !given.contains_key(*key))
        .map(String::as_str)
        .collect();
    (!missing.is_empty()).then(|| format!(": it lacks {}", clip(&missing.join(", "), 400)))
}
