//! OpenAI Responses, with nothing stored on the server.

use codemode::ToolFormat;
use codemode_harness::{AssistantMessage, Image, Message, Model, ModelRequest, ToolRequest};
use serde_json::{Value, json};

use super::wire::{
    CALL, Wire, arguments, count, data_url, effort, native, non_empty, stopped, text, with_calls,
};

#[derive(Default)]
pub(crate) struct Responses {
    answer: AssistantMessage,
    /// The text of the present item has come as deltas.
    has_streamed: bool,
    is_finished: bool,
}

impl Wire for Responses {
    const API: &str = "openai-responses";
    const PATH: &str = "/responses";
    const TOOLS: ToolFormat = ToolFormat::OpenAiResponses;

    fn payload(request: &ModelRequest<'_>) -> Value {
        let mut payload = json!({
            "instructions": non_empty(request.instructions),
            "prompt_cache_key": non_empty(request.cache_key),
            "store": false,
            "include": ["reasoning.encrypted_content"],
            "reasoning": effort(request.model).map(|effort| json!({ "effort": effort })),
        });
        payload["input"] = conversation(request).into();
        payload
    }

    fn add_event(&mut self, event: &Value) {
        let item = &event["item"];
        let more = match (text(&event["type"]), text(&item["type"])) {
            ("response.output_text.delta" | "response.refusal.delta", _) => {
                self.has_streamed = true;
                event["delta"].as_str()
            }
            ("response.output_item.added", "message") if !self.answer.text.is_empty() => {
                Some("\n\n")
            }
            ("response.output_item.done", "message") => self.end_message(item),
            ("response.output_item.done", "reasoning") => {
                self.answer.native.push(item.clone());
                None
            }
            ("response.output_item.done", "function_call") => {
                self.add_call(item);
                None
            }
            ("response.completed" | "response.incomplete", _) => {
                self.end_response(&event["response"]);
                None
            }
            _ => None,
        };
        self.answer.text += more.unwrap_or_default();
    }

    fn text(&self) -> &str {
        &self.answer.text
    }

    fn finish(mut self) -> Option<AssistantMessage> {
        // Without reasoning or a phase, the text and the calls say all that the native form does.
        let is_needed = |item: &Value| item["type"] == "reasoning" || item["phase"].is_string();
        if !self.answer.native.iter().any(is_needed) {
            self.answer.native.clear();
        }
        self.is_finished.then_some(self.answer)
    }
}

impl Responses {
    /// Keeps a finished message, and gives its text unless that has come as deltas.
    fn end_message<'e>(&mut self, item: &'e Value) -> Option<&'e str> {
        let mut whole = String::new();
        for part in item["content"].as_array().into_iter().flatten() {
            whole += text(part.get("text").unwrap_or(&part["refusal"]));
        }
        if !whole.is_empty() {
            let mut message = assistant_message(&whole);
            if item["phase"].is_string() {
                message["phase"] = item["phase"].clone();
            }
            self.answer.native.push(message);
        }
        if std::mem::take(&mut self.has_streamed) {
            return None;
        }
        item["content"][0]["text"].as_str()
    }

    fn add_call(&mut self, item: &Value) {
        self.answer.native.push(CALL);
        self.answer.calls.push(ToolRequest::new(
            text(&item["call_id"]),
            text(&item["name"]),
            text(&item["arguments"]),
        ));
    }

    fn end_response(&mut self, response: &Value) {
        let usage = &response["usage"];
        self.answer.usage.input_tokens = count(&usage["input_tokens"]);
        self.answer.usage.cached_tokens = count(&usage["input_tokens_details"]["cached_tokens"]);
        self.answer.usage.output_tokens = count(&usage["output_tokens"]);
        self.answer.stopped = stopped(&response["incomplete_details"]["reason"]);
        self.is_finished = true;
    }
}

fn conversation(request: &ModelRequest<'_>) -> Vec<Value> {
    let mut items = Vec::new();
    for message in request.messages {
        match message {
            Message::User { text, images, .. } => {
                items.push(json!({ "role": "user", "content": content(text, images) }));
            }
            Message::Assistant(answer) => items.extend(assistant_items(answer, request.model)),
            Message::Tool(result) => items.push(json!({
                "type": "function_call_output",
                "call_id": result.call_id,
                "output": content(&result.text, &result.images),
            })),
            _ => {}
        }
    }
    // With nothing stored, an item that lacks its encrypted content cannot be found again.
    items.retain(|item| item["type"] != "reasoning" || item["encrypted_content"].is_string());
    items
}

fn assistant_items(answer: &AssistantMessage, model: &Model) -> Vec<Value> {
    let items = match native(answer, model) {
        Some(items) => items.to_vec(),
        None if answer.text.is_empty() => Vec::new(),
        None => vec![assistant_message(&answer.text)],
    };
    with_calls(items, answer.calls.iter().map(function_call))
}

fn assistant_message(text: &str) -> Value {
    json!({ "type": "message", "role": "assistant", "content": text })
}

fn function_call(call: &ToolRequest) -> Value {
    json!({
        "type": "function_call",
        "call_id": call.id,
        "name": call.name,
        "arguments": arguments(&call.arguments).to_string(),
    })
}

fn content(text: &str, images: &[Image]) -> Value {
    if images.is_empty() {
        return text.into();
    }
    let mut parts = vec![json!({ "type": "input_text", "text": text })];
    for image in images {
        let url = data_url(image);
        parts.push(json!({ "type": "input_image", "detail": "auto", "image_url": url }));
    }
    parts.into()
}
