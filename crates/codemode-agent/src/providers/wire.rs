//! What an API's format has to supply, and the pieces that the three formats share.

use codemode::ToolFormat;
use codemode_harness::{AssistantMessage, Image, Model, ModelRequest};
use reqwest::RequestBuilder;
use serde_json::Value;

/// Holds a call's place in the native form of an answer.
pub(super) const CALL: Value = Value::Null;

/// One API's format. A value gathers one answer from its events.
pub(crate) trait Wire: Default + Send + Sync + 'static {
    const API: &str;
    const PATH: &str;
    const TOOLS: ToolFormat;

    fn payload(request: &ModelRequest<'_>) -> Value;

    fn authorize(request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        match key {
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }

    fn add_event(&mut self, event: &Value);

    /// The answer's text so far. It only grows.
    fn text(&self) -> &str;

    /// `None` if the stream ended before the answer did.
    fn finish(self) -> Option<AssistantMessage>;
}

/// Why an answer is not whole, from the reason that any of the APIs gives for its end.
pub(super) fn stopped(reason: &Value) -> Option<String> {
    match reason.as_str()? {
        "length"
        | "max_tokens"
        | "max_output_tokens"
        | "model_length"
        | "model_context_window_exceeded" => Some(
            "the answer was cut at the token limit; raise that in the model's `params`, or say \
             \"go on\" in the same session"
                .into(),
        ),
        "refusal" | "content_filter" => {
            Some("the model or its filter refused to answer; ask in another way".into())
        }
        _ => None,
    }
}

/// The level of thinking as OpenAI's APIs name it.
pub(super) fn effort(model: &Model) -> Option<&str> {
    let off = model.is_thinking_off.then_some("none");
    off.or(model.thinking.as_deref())
}

pub(super) fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.mime_type, image.data)
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn append(so_far: &mut Value, more: &str) {
    match so_far {
        Value::String(so_far) => *so_far += more,
        vacant => *vacant = more.into(),
    }
}

pub(super) fn non_empty(text: &str) -> Option<&str> {
    if text.is_empty() { None } else { Some(text) }
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// The answer in the API's own form, if this model wrote it. That form holds signed reasoning,
/// which no other model takes.
pub(super) fn native<'a>(answer: &'a AssistantMessage, model: &Model) -> Option<&'a [Value]> {
    if answer.native.is_empty() || answer.model != model.to_string() {
        return None;
    }
    Some(&answer.native)
}

/// Puts each call where its [`CALL`] stands, and the others at the end.
pub(super) fn with_calls(parts: Vec<Value>, mut calls: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut placed = Vec::new();
    for part in parts {
        if part != CALL {
            placed.push(part);
        } else if let Some(call) = calls.next() {
            placed.push(call);
        }
    }
    placed.extend(calls);
    placed
}

/// A model's arguments as an object. Servers refuse a conversation that replays malformed ones.
pub(super) fn arguments(text: &str) -> Value {
    Value::Object(serde_json::from_str(text).unwrap_or_default())
}
