//! Anthropic Messages.

use std::collections::{BTreeMap, HashMap};

use codemode::ToolFormat;
use codemode_harness::{
    AssistantMessage, Image, Message, Model, ModelRequest, ToolMessage, ToolRequest,
};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::wire::{
    CALL, Wire, append, arguments, count, native, non_empty, stopped, text, with_calls,
};

/// The API demands a limit. `params.max_tokens` replaces this one.
const MAX_TOKENS: u32 = 16_000;

#[derive(Default)]
pub(crate) struct Messages {
    answer: AssistantMessage,
    blocks: BTreeMap<u64, Value>,
    /// Each figure in an event is the total so far.
    usage: BTreeMap<String, u64>,
    is_finished: bool,
}

impl Wire for Messages {
    const API: &str = "anthropic-messages";
    const PATH: &str = "/messages";
    const TOOLS: ToolFormat = ToolFormat::Anthropic;

    fn payload(request: &ModelRequest<'_>) -> Value {
        let mut messages = conversation(request);
        // The cache holds all that stands before this mark: the tools, the system prompt and the
        // conversation.
        if let Some(message) = messages.last_mut()
            && let Some(block) = message.blocks.last_mut()
        {
            block["cache_control"] = json!({ "type": "ephemeral" });
        }
        // This API's levels start at `low`.
        let effort = request.model.thinking.as_deref();
        let effort = effort.map(|level| if level == "minimal" { "low" } else { level });
        let off = request.model.is_thinking_off.then_some("disabled");
        let thinking = off.or(effort.map(|_| "adaptive"));
        let mut payload = json!({
            "max_tokens": MAX_TOKENS,
            "system": non_empty(request.instructions),
            "thinking": thinking.map(|kind| json!({ "type": kind })),
            "output_config": effort.map(|effort| json!({ "effort": effort })),
        });
        payload["messages"] = messages.into_iter().map(ApiMessage::into_json).collect();
        payload
    }

    fn authorize(request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        let request = request.header("anthropic-version", "2023-06-01");
        match key {
            Some(key) => request.header("x-api-key", key),
            None => request,
        }
    }

    fn add_event(&mut self, event: &Value) {
        self.note_usage(&event["message"]["usage"]);
        self.note_usage(&event["usage"]);
        let index = count(&event["index"]);
        let block = &event["content_block"];
        let delta = &event["delta"];
        match text(&event["type"]) {
            "message_delta" if self.answer.stopped.is_none() => {
                self.answer.stopped = stopped(&delta["stop_reason"]);
            }
            "message_stop" => self.is_finished = true,
            "content_block_start" if block.is_object() => {
                self.blocks.insert(index, block.clone());
            }
            "content_block_delta" => self.extend_block(index, delta),
            _ => {}
        }
        self.answer.text += delta["text"].as_str().unwrap_or(text(&block["text"]));
    }

    fn text(&self) -> &str {
        &self.answer.text
    }

    fn finish(mut self) -> Option<AssistantMessage> {
        self.total_usage();
        self.move_blocks_to_answer();
        self.is_finished.then_some(self.answer)
    }
}

impl Messages {
    fn note_usage(&mut self, reported: &Value) {
        for (name, tokens) in reported.as_object().into_iter().flatten() {
            if let Some(tokens) = tokens.as_u64() {
                self.usage.insert(name.clone(), tokens);
            }
        }
    }

    fn extend_block(&mut self, index: u64, delta: &Value) {
        let block = self
            .blocks
            .entry(index)
            .or_insert_with(|| json!({ "type": "text" }));
        for key in ["text", "thinking", "signature", "partial_json"] {
            if let Some(more) = delta[key].as_str() {
                append(&mut block[key], more);
            }
        }
    }

    /// This API's `input_tokens` leaves out what was written to the cache or read from it.
    fn total_usage(&mut self) {
        let tokens = |name: &str| self.usage.get(name).copied().unwrap_or_default();
        let cached = tokens("cache_read_input_tokens");
        self.answer.usage.input_tokens = tokens("input_tokens")
            .saturating_add(tokens("cache_creation_input_tokens"))
            .saturating_add(cached);
        self.answer.usage.cached_tokens = cached;
        self.answer.usage.output_tokens = tokens("output_tokens");
    }

    /// Only an answer with thinking needs a native form, which keeps the order of its blocks.
    fn move_blocks_to_answer(&mut self) {
        let blocks = std::mem::take(&mut self.blocks);
        let has_thinking = blocks
            .values()
            .any(|block| text(&block["type"]).ends_with("thinking"));
        let answer = &mut self.answer;
        for block in blocks.into_values() {
            match text(&block["type"]) {
                "thinking" | "redacted_thinking" => answer.native.push(block),
                "text" if has_thinking => answer.native.extend(content(text(&block["text"]), &[])),
                "tool_use" => {
                    answer.calls.push(tool_request(&block));
                    if has_thinking {
                        answer.native.push(CALL);
                    }
                }
                _ => {}
            }
        }
    }
}

fn tool_request(block: &Value) -> ToolRequest {
    let arguments = match block["partial_json"].as_str() {
        Some(streamed) => streamed.to_owned(),
        None => block["input"].to_string(),
    };
    ToolRequest::new(text(&block["id"]), text(&block["name"]), arguments)
}

struct ApiMessage {
    role: &'static str,
    blocks: Vec<Value>,
}

impl ApiMessage {
    /// `json!` would copy the blocks.
    fn into_json(self) -> Value {
        let mut message = json!({ "role": self.role });
        message["content"] = self.blocks.into();
        message
    }
}

/// Neighbours with the same role become one message.
fn conversation(request: &ModelRequest<'_>) -> Vec<ApiMessage> {
    let mut messages: Vec<ApiMessage> = Vec::new();
    let mut ids = CallIds::default();
    for message in request.messages {
        let (role, blocks) = match message {
            Message::User { text, images, .. } => ("user", content(text, images)),
            Message::Assistant(answer) => (
                "assistant",
                assistant_blocks(answer, request.model, &mut ids),
            ),
            Message::Tool(result) => ("user", result_blocks(result, &ids)),
            _ => continue,
        };
        match messages.last_mut() {
            Some(last) if last.role == role => last.blocks.extend(blocks),
            _ => messages.push(ApiMessage { role, blocks }),
        }
    }
    // Nothing may stand before a result.
    for message in &mut messages {
        message
            .blocks
            .sort_by_key(|block| block["type"] != "tool_result");
    }
    messages
}

fn assistant_blocks(answer: &AssistantMessage, model: &Model, ids: &mut CallIds) -> Vec<Value> {
    let blocks = match native(answer, model) {
        Some(blocks) => blocks.to_vec(),
        None => content(&answer.text, &[]),
    };
    let calls = answer.calls.iter().map(|call| {
        json!({
            "type": "tool_use",
            "id": ids.of_call(&call.id),
            "name": call.name,
            "input": arguments(&call.arguments),
        })
    });
    with_calls(blocks, calls)
}

/// An error must have text and nothing else, so its pictures stand beside it.
fn result_blocks(result: &ToolMessage, ids: &CallIds) -> Vec<Value> {
    let (inside, beside) = if result.is_error {
        let words = non_empty(result.text.trim()).unwrap_or("The call failed.");
        (content(words, &[]), content("", &result.images))
    } else {
        (content(&result.text, &result.images), Vec::new())
    };
    let mut block = json!({
        "type": "tool_result",
        "tool_use_id": ids.of_result(&result.call_id),
        "is_error": result.is_error,
    });
    block["content"] = inside.into();
    [block].into_iter().chain(beside).collect()
}

fn content(text: &str, images: &[Image]) -> Vec<Value> {
    let mut blocks = Vec::new();
    // The API refuses a text block that is blank.
    if !text.trim().is_empty() {
        blocks.push(json!({ "type": "text", "text": text }));
    }
    for image in images {
        blocks.push(json!({
            "type": "image",
            "source": { "type": "base64", "media_type": image.mime_type, "data": image.data },
        }));
    }
    blocks
}

/// Makes call ids that this API takes. Another provider's may repeat, or have letters that it
/// refuses.
#[derive(Default)]
struct CallIds {
    uses: HashMap<String, usize>,
}

impl CallIds {
    fn of_call(&mut self, id: &str) -> String {
        *self.uses.entry(id.into()).or_default() += 1;
        self.of_result(id)
    }

    fn of_result(&self, id: &str) -> String {
        let is_refused = |letter: char| !letter.is_ascii_alphanumeric() && letter != '-';
        let plain = id.replace(is_refused, "_");
        match self.uses.get(id) {
            Some(uses @ 2..) => format!("{plain}-{uses}"),
            _ => plain,
        }
    }
}
