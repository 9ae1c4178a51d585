//! A compiled JSON Schema, whose checks take bounded time. No message here shows a value.

use codemode_advice::clip;
use codemode_namespaces::Json;
use jsonschema::{PatternOptions, Validator};
use serde_json::Value;

use super::dialect;
use super::timed::{Subject, TimedJson};

/// For a schema that a model wrote. One match cannot be stopped, so its cost is bounded by the last
/// two together.
const MAX_UNTRUSTED_SCHEMA_BYTES: usize = 32 << 10;
const MAX_UNTRUSTED_PATTERNS: usize = 64;
const MAX_UNTRUSTED_PATTERN_BYTES: usize = 256 << 10;
const MAX_UNTRUSTED_VALUE_BYTES: usize = 256 << 10;

pub(super) struct Schema {
    validator: Validator<TimedJson>,
    max_value_bytes: usize,
    /// Without patterns, checking a small value is quick.
    pub has_patterns: bool,
}

impl Schema {
    pub(super) fn compile(text: &Json, is_untrusted: bool) -> Result<Self, String> {
        if is_untrusted && text.as_str().len() > MAX_UNTRUSTED_SCHEMA_BYTES {
            return Err("it is over 32 KiB".into());
        }
        let mut schema: Value = text.parse().map_err(|error| error.to_string())?;
        dialect::normalise(&mut schema);
        let patterns = count(&schema, &patterns_in);
        let mut options = jsonschema::options_for::<TimedJson>().offline();
        if is_untrusted {
            if patterns > MAX_UNTRUSTED_PATTERNS || count(&schema, &references_in) > 0 {
                return Err(format!(
                    "it may have {MAX_UNTRUSTED_PATTERNS} patterns, and no $ref"
                ));
            }
            let linear = PatternOptions::regex();
            let linear = linear
                .size_limit(MAX_UNTRUSTED_PATTERN_BYTES)
                .dfa_size_limit(MAX_UNTRUSTED_PATTERN_BYTES);
            options = options.with_pattern_options(linear);
        }
        let validator = options.build(&schema).map_err(|error| {
            let is_pattern = is_untrusted && error.to_string().contains("regex");
            let advice = if is_pattern {
                "; use a short pattern, with no look-around or back-reference"
            } else {
                ""
            };
            clip(&error.to_string(), 300) + advice
        })?;
        let max_value_bytes = if is_untrusted {
            MAX_UNTRUSTED_VALUE_BYTES
        } else {
            usize::MAX
        };
        Ok(Self {
            validator,
            max_value_bytes,
            has_patterns: patterns > 0,
        })
    }

    /// For a schema that exempts. A misspelt keyword would be ignored, and so let more through.
    pub(super) fn compile_strictly(schema: &Value) -> Result<Self, String> {
        if let Some(unknown) = dialect::unknown_keyword(schema) {
            return Err(format!(
                "{:?} is no keyword that is checked. Write JSON Schema 2020-12, without `$schema`",
                clip(unknown, 100)
            ));
        }
        let options = || {
            let options = jsonschema::options_for::<TimedJson>().offline();
            options
                .should_validate_formats(true)
                .should_ignore_unknown_formats(false)
        };
        // Only a pattern that needs backtracking can take long on a small value.
        let linear = options()
            .with_pattern_options(PatternOptions::regex())
            .build(schema);
        let has_patterns = linear.is_err();
        let validator = linear.or_else(|_| options().build(schema));
        Ok(Self {
            validator: validator.map_err(|error| clip(&error.to_string(), 300))?,
            max_value_bytes: usize::MAX,
            has_patterns,
        })
    }

    /// A check that takes too long is a no.
    pub(super) fn accepts(&self, subject: &Subject<'_>) -> bool {
        subject.check(|value| self.validator.is_valid(value)) == Some(true)
    }

    /// What is wrong with a value, as the end of a sentence about it.
    pub(super) fn mismatch(&self, json: &Json) -> Option<String> {
        if json.as_str().len() > self.max_value_bytes {
            return Some(format!(": it is over {} KiB", self.max_value_bytes >> 10));
        }
        let Ok(value) = json.parse::<Value>() else {
            return Some(": it is nested too deeply, or has a broken string".into());
        };
        let error = match Subject::new(&value).check(|value| self.validator.validate(value)) {
            Some(verdict) => verdict.err()?,
            None => return Some(": checking it took over 5 s, so send less at once".into()),
        };
        let place = match error.instance_path().as_str() {
            "" => String::new(),
            path => format!(" at {}", clip(path, 200)),
        };
        Some(format!(
            "{place}: {}",
            clip(&error.masked().to_string(), 400)
        ))
    }
}

/// The sum over all members, at any level. The parser has bounded the depth.
fn count(value: &Value, in_member: &impl Fn(&str, &Value) -> usize) -> usize {
    match value {
        Value::Array(items) => items.iter().map(|item| count(item, in_member)).sum(),
        Value::Object(members) => members
            .iter()
            .map(|(key, value)| in_member(key, value) + count(value, in_member))
            .sum(),
        _ => 0,
    }
}

fn patterns_in(key: &str, value: &Value) -> usize {
    match (key, value) {
        ("pattern", Value::String(_)) => 1,
        ("patternProperties", Value::Object(patterns)) => patterns.len(),
        _ => 0,
    }
}

fn references_in(key: &str, value: &Value) -> usize {
    usize::from(matches!(key, "$ref" | "$dynamicRef" | "$recursiveRef") && value.is_string())
}
