//! OpenAI Chat Completions, which most local servers speak too.

use std::collections::HashMap;

use codemode::ToolFormat;
use codemode_harness::{AssistantMessage, Image, Message, Model, ModelRequest, ToolRequest};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::reasoning::{self, Reasoning};
use super::wire::{Wire, arguments, count, data_url, effort, native, stopped, text};

#[derive(Default)]
pub(crate) struct Chat {
    answer: AssistantMessage,
    reasoning: Reasoning,
    calls: Vec<StreamedCall>,
    /// The place in `calls` of the latest call with each index.
    places: HashMap<Option<u64>, usize>,
    is_finished: bool,
}

#[derive(Default)]
struct StreamedCall {
    request: ToolRequest,
    /// Gemini signs the call here, and wants the signature back.
    extra_content: Value,
}

impl StreamedCall {
    /// Gemini gives every call the index 0, and some servers give none. Others repeat a call's id
    /// and name in each of its parts.
    fn is_followed_by(&self, part: &Value) -> bool {
        let ToolRequest {
            id,
            name,
            arguments,
            ..
        } = &self.request;
        let (new_id, function) = (text(&part["id"]), &part["function"]);
        let is_another_id = !id.is_empty() && !new_id.is_empty() && id != new_id;
        let starts_again = || {
            arguments_in(function).starts_with('{')
                && serde_json::from_str::<IgnoredAny>(arguments).is_ok()
        };
        !name.is_empty() && !text(&function["name"]).is_empty() && (is_another_id || starts_again())
    }
}

/// Some servers send an object in place of its text.
fn arguments_in(function: &Value) -> String {
    match &function["arguments"] {
        object @ Value::Object(_) => object.to_string(),
        other => text(other).into(),
    }
}

impl Wire for Chat {
    const API: &str = "openai-completions";
    const PATH: &str = "/chat/completions";
    const TOOLS: ToolFormat = ToolFormat::OpenAiChat;

    fn payload(request: &ModelRequest<'_>) -> Value {
        let mut payload = json!({
            "stream_options": { "include_usage": true },
            "reasoning_effort": effort(request.model),
        });
        payload["messages"] = conversation(request).into();
        payload
    }

    fn add_event(&mut self, event: &Value) {
        self.set_usage(&event["usage"]);
        let choice = &event["choices"][0];
        let finish_reason = &choice["finish_reason"];
        if finish_reason.is_string() && finish_reason != "error" {
            self.is_finished = true;
        }
        if self.answer.stopped.is_none() {
            self.answer.stopped = stopped(finish_reason);
        }
        let delta = &choice["delta"];
        self.reasoning.add(delta);
        for part in delta["tool_calls"].as_array().into_iter().flatten() {
            self.add_call_part(part);
        }
        self.answer.text += text(&delta["content"]);
        // Mistral sends its content in parts.
        for part in delta["content"].as_array().into_iter().flatten() {
            self.answer.text += text(&part["text"]);
        }
        self.answer.text += text(&delta["refusal"]);
    }

    fn text(&self) -> &str {
        &self.answer.text
    }

    fn finish(mut self) -> Option<AssistantMessage> {
        let mut native = self.reasoning.into_native();
        let mut extras = Vec::new();
        for call in self.calls {
            self.answer.calls.push(call.request);
            extras.push(call.extra_content);
        }
        if !extras.iter().all(Value::is_null) {
            native.insert("extra_content".into(), extras.into());
        }
        let is_blank = self.answer.text.is_empty() && self.answer.calls.is_empty();
        if native.values().any(|value| value != "" || !is_blank) {
            self.answer.native.push(native.into());
        }
        self.is_finished.then_some(self.answer)
    }
}

impl Chat {
    fn set_usage(&mut self, reported: &Value) {
        if reported.is_object() {
            let usage = &mut self.answer.usage;
            usage.input_tokens = count(&reported["prompt_tokens"]);
            usage.cached_tokens = count(&reported["prompt_tokens_details"]["cached_tokens"]);
            usage.output_tokens = count(&reported["completion_tokens"]);
        }
    }

    fn add_call_part(&mut self, part: &Value) {
        let index = part["index"].as_u64();
        let open = self.places.get(&index).copied();
        let open = open.filter(|place| !self.calls[*place].is_followed_by(part));
        let place = open.unwrap_or_else(|| {
            self.calls.push(StreamedCall::default());
            self.calls.len() - 1
        });
        self.places.insert(index, place);
        let call = &mut self.calls[place];
        if call.request.id.is_empty() {
            call.request.id = text(&part["id"]).into();
        }
        if call.request.name.is_empty() {
            call.request.name = text(&part["function"]["name"]).into();
        }
        call.request.arguments += &arguments_in(&part["function"]);
        if let Some(extra) = part.get("extra_content") {
            call.extra_content = extra.clone();
        }
    }
}

fn conversation(request: &ModelRequest<'_>) -> Vec<Value> {
    let mut messages = Vec::new();
    if !request.instructions.is_empty() {
        messages.push(json!({ "role": "system", "content": request.instructions }));
    }
    let mut pictures = Vec::new();
    for (index, message) in request.messages.iter().enumerate() {
        match message {
            Message::User { text, images, .. } => messages.push(user(text, images)),
            Message::Assistant(answer) => messages.push(assistant(answer, request.model)),
            Message::Tool(result) => {
                pictures.extend(result.images.iter().cloned());
                messages.push(json!({
                    "role": "tool",
                    "tool_call_id": result.call_id,
                    "content": result.text,
                }));
            }
            _ => continue,
        }
        // A tool's message can hold only text, and nothing may stand between the results of one
        // step. So their pictures follow the last of them.
        let result_follows = matches!(request.messages.get(index + 1), Some(Message::Tool(_)));
        if !pictures.is_empty() && !result_follows {
            messages.push(user("The pictures from those results:", &pictures));
            pictures.clear();
        }
    }
    messages
}

fn user(text: &str, images: &[Image]) -> Value {
    if images.is_empty() {
        return json!({ "role": "user", "content": text });
    }
    let mut parts = vec![json!({ "type": "text", "text": text })];
    for image in images {
        parts.push(json!({ "type": "image_url", "image_url": { "url": data_url(image) } }));
    }
    json!({ "role": "user", "content": parts })
}

fn assistant(answer: &AssistantMessage, model: &Model) -> Value {
    let mut message = json!({ "role": "assistant", "content": answer.text });
    let native = native(answer, model)
        .and_then(|parts| parts.first())
        .unwrap_or(&Value::Null);
    let mut calls = Vec::new();
    for (index, call) in answer.calls.iter().enumerate() {
        calls.push(tool_call(call, &native["extra_content"][index]));
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    reasoning::restore(native, &mut message);
    message
}

fn tool_call(call: &ToolRequest, extra_content: &Value) -> Value {
    let mut tool_call = json!({
        "id": call.id,
        "type": "function",
        "function": { "name": call.name, "arguments": arguments(&call.arguments).to_string() },
    });
    if extra_content.is_object() {
        tool_call["extra_content"] = extra_content.clone();
    }
    tool_call
}
