//! Reasoning in Chat Completions, which has no field for it. Each server has made up its own, and
//! gets back the one that it sent.

use serde_json::{Map, Value, json};

use super::wire::{append, text};

/// DeepSeek's, llama.cpp's and others'.
const CONTENT: &str = "reasoning_content";
/// Ollama's, vLLM's and Groq's. OpenRouter repeats its details here.
const PLAIN: &str = "reasoning";
/// OpenRouter's, which may be signed.
const DETAILS: &str = "reasoning_details";
/// Mistral's, which stands among the parts of `content`.
const PART: &str = "thinking";

/// What one answer's deltas have brought, by those names.
#[derive(Default)]
pub(super) struct Reasoning(Map<String, Value>);

impl Reasoning {
    pub(super) fn add(&mut self, delta: &Value) {
        // DeepSeek wants its field back even when that is empty.
        if let Some(more) = delta[CONTENT].as_str() {
            self.extend(CONTENT, more);
        }
        if let Some(more) = delta[PLAIN].as_str().filter(|more| !more.is_empty()) {
            self.extend(PLAIN, more);
        }
        for detail in delta[DETAILS].as_array().into_iter().flatten() {
            self.add_detail(detail);
        }
        for part in delta["content"].as_array().into_iter().flatten() {
            for thought in part[PART].as_array().into_iter().flatten() {
                self.extend(PART, text(&thought["text"]));
            }
        }
    }

    fn extend(&mut self, key: &str, more: &str) {
        append(self.0.entry(key).or_insert(Value::Null), more);
    }

    /// A detail in words comes in pieces, with its signature in the last.
    fn add_detail(&mut self, detail: &Value) {
        let details = self.0.entry(DETAILS).or_insert_with(|| json!([]));
        let (Some(details), Some(piece)) = (details.as_array_mut(), detail.as_object()) else {
            return;
        };
        let is_continued = |last: &&mut Value| {
            ["reasoning.text", "reasoning.summary"].contains(&text(&detail["type"]))
                && (&last["type"], &last["index"]) == (&detail["type"], &detail["index"])
                && text(&last["signature"]).is_empty()
        };
        let Some(last) = details.last_mut().filter(is_continued) else {
            return details.push(detail.clone());
        };
        for (key, value) in piece.iter().filter(|(_, value)| !value.is_null()) {
            match key.as_str() {
                "text" | "summary" => append(&mut last[key], text(value)),
                _ => last[key] = value.clone(),
            }
        }
    }

    /// Its part of the answer's native form.
    pub(super) fn into_native(mut self) -> Map<String, Value> {
        if self.0.contains_key(DETAILS) || self.0.contains_key(CONTENT) {
            self.0.remove(PLAIN);
        }
        self.0
    }
}

/// Puts the reasoning of a native form back into its message.
pub(super) fn restore(native: &Value, message: &mut Value) {
    for key in [CONTENT, PLAIN, DETAILS] {
        if let Some(value) = native.get(key) {
            message[key] = value.clone();
        }
    }
    if let Some(thought) = native.get(PART) {
        let part = |words: &Value| json!({ "type": "text", "text": words });
        let mut parts = vec![json!({ "type": "thinking", "thinking": [part(thought)] })];
        if !text(&message["content"]).is_empty() {
            parts.push(part(&message["content"]));
        }
        message["content"] = parts.into();
    }
}
