//! OpenAI Chat Completions, which most local servers speak too.

use std::collections::BTreeMap;

use codemode::ToolFormat;
use codemode_harness::{AssistantMessage, Image, Message, ModelRequest, ToolRequest};
use serde_json::{Value, json};

use super::{Wire, arguments, count, data_url, own_reasoning, text};

#[derive(Default)]
pub(crate) struct Chat {
    answer: AssistantMessage,
    reasoning: String,
    calls: BTreeMap<u64, ToolRequest>,
    is_finished: bool,
}

impl Wire for Chat {
    const API: &str = "openai-completions";
    const PATH: &str = "/chat/completions";
    const TOOLS: ToolFormat = ToolFormat::OpenAiChat;

    fn payload(request: &ModelRequest<'_>) -> Value {
        let system = Some(request.instructions).filter(|text| !text.is_empty());
        let mut messages = Vec::from_iter(system.map(|text| json!({ "role": "system", "content": text })));
        let mut pictures = Vec::new();
        for (index, message) in request.messages.iter().enumerate() {
            messages.push(match message {
                Message::User { text, images, .. } => user(text, images),
                Message::Assistant(answer) => assistant(answer, own_reasoning(answer, request.model)),
                Message::Tool(result) => {
                    pictures.extend(result.images.iter().cloned());
                    json!({ "role": "tool", "tool_call_id": result.call_id, "content": result.text })
                }
                _ => continue,
            });
            // A tool's message can hold only text, and nothing may stand between the results of one step.
            if !pictures.is_empty() && !matches!(request.messages.get(index + 1), Some(Message::Tool(_))) {
                messages.push(user("The pictures from those results:", &std::mem::take(&mut pictures)));
            }
        }
        let mut payload =
            json!({ "stream_options": { "include_usage": true }, "reasoning_effort": request.model.thinking });
        payload["messages"] = messages.into();
        payload
    }

    fn take<'e>(&mut self, event: &'e Value) -> Option<&'e str> {
        let (usage, choice) = (&event["usage"], &event["choices"][0]);
        if usage.is_object() {
            self.answer.usage.input_tokens = count(&usage["prompt_tokens"]);
            self.answer.usage.cached_tokens = count(&usage["prompt_tokens_details"]["cached_tokens"]);
            self.answer.usage.output_tokens = count(&usage["completion_tokens"]);
        }
        self.is_finished |= choice["finish_reason"].is_string();
        let delta = &choice["delta"];
        self.reasoning += text(&delta["reasoning_content"]);
        for part in delta["tool_calls"].as_array().into_iter().flatten() {
            // Some servers send each call whole, with no index.
            let call = self.calls.entry(part["index"].as_u64().unwrap_or(self.calls.len() as u64)).or_default();
            for (field, given) in [(&mut call.id, &part["id"]), (&mut call.name, &part["function"]["name"])] {
                if field.is_empty() {
                    *field = text(given).into();
                }
            }
            call.arguments += text(&part["function"]["arguments"]);
        }
        delta["content"].as_str().or(delta["refusal"].as_str()).inspect(|more| self.answer.text += more)
    }

    fn finish(mut self) -> Option<AssistantMessage> {
        self.answer.calls = self.calls.into_values().collect();
        self.answer.reasoning.extend((!self.reasoning.is_empty()).then(|| self.reasoning.into()));
        self.is_finished.then_some(self.answer)
    }
}

fn user(text: &str, images: &[Image]) -> Value {
    let pictures = images.iter().map(|image| json!({ "type": "image_url", "image_url": { "url": data_url(image) } }));
    let content = if images.is_empty() {
        text.into()
    } else {
        Value::from_iter([json!({ "type": "text", "text": text })].into_iter().chain(pictures))
    };
    json!({ "role": "user", "content": content })
}

fn assistant(answer: &AssistantMessage, reasoning: &[Value]) -> Value {
    let mut message = json!({ "role": "assistant", "content": answer.text });
    if !answer.calls.is_empty() {
        let call = |call: &ToolRequest| json!({ "id": call.id, "type": "function", "function": { "name": call.name, "arguments": arguments(&call.arguments).to_string() } });
        message["tool_calls"] = answer.calls.iter().map(call).collect();
        reasoning.iter().for_each(|text| message["reasoning_content"] = text.clone());
    }
    message
}
