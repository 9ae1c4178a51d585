//! OpenAI Responses, with nothing stored on the server.

use codemode::ToolFormat;
use codemode_harness::{AssistantMessage, Image, Message, ModelRequest, ToolRequest};
use serde_json::{Value, json};

use super::{Wire, arguments, count, data_url, own_reasoning, text};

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
        let mut input = Vec::new();
        for message in request.messages {
            match message {
                Message::User { text, images, .. } => {
                    input.push(json!({ "role": "user", "content": content(text, images) }))
                }
                Message::Assistant(answer) => {
                    // With nothing stored, an item that lacks its encrypted content cannot be found again.
                    input.extend(
                        own_reasoning(answer, request.model)
                            .iter()
                            .filter(|item| item["encrypted_content"].is_string())
                            .cloned(),
                    );
                    input.extend(
                        (!answer.text.is_empty())
                            .then(|| json!({ "type": "message", "role": "assistant", "content": answer.text })),
                    );
                    input.extend(answer.calls.iter().map(|call| {
                        json!({ "type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments(&call.arguments).to_string() })
                    }));
                }
                Message::Tool(result) => {
                    input.push(json!({ "type": "function_call_output", "call_id": result.call_id, "output": content(&result.text, &result.images) }));
                }
                _ => {}
            }
        }
        let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
        let mut payload = json!({
            "instructions": given(request.instructions),
            "prompt_cache_key": given(request.cache_key),
            "store": false,
            "include": ["reasoning.encrypted_content"],
            "reasoning": request.model.thinking.as_ref().map(|effort| json!({ "effort": effort })),
        });
        payload["input"] = input.into();
        payload
    }

    fn take<'e>(&mut self, event: &'e Value) -> Option<&'e str> {
        let (item, usage) = (&event["item"], &event["response"]["usage"]);
        let more = match (text(&event["type"]), text(&item["type"])) {
            ("response.output_text.delta" | "response.refusal.delta", _) => {
                self.has_streamed = true;
                event["delta"].as_str()
            }
            ("response.output_item.done", "message") => {
                item["content"][0]["text"].as_str().filter(|_| !std::mem::take(&mut self.has_streamed))
            }
            ("response.output_item.done", "reasoning") => {
                self.answer.reasoning.push(item.clone());
                None
            }
            ("response.output_item.done", "function_call") => {
                self.answer.calls.push(ToolRequest::new(
                    text(&item["call_id"]),
                    text(&item["name"]),
                    text(&item["arguments"]),
                ));
                None
            }
            ("response.completed" | "response.incomplete", _) => {
                self.answer.usage.input_tokens = count(&usage["input_tokens"]);
                self.answer.usage.cached_tokens = count(&usage["input_tokens_details"]["cached_tokens"]);
                self.answer.usage.output_tokens = count(&usage["output_tokens"]);
                self.is_finished = true;
                None
            }
            _ => None,
        };
        more.inspect(|more| self.answer.text += more)
    }

    fn finish(self) -> Option<AssistantMessage> {
        self.is_finished.then_some(self.answer)
    }
}

fn content(text: &str, images: &[Image]) -> Value {
    let pictures =
        images.iter().map(|image| json!({ "type": "input_image", "detail": "auto", "image_url": data_url(image) }));
    if images.is_empty() {
        text.into()
    } else {
        [json!({ "type": "input_text", "text": text })].into_iter().chain(pictures).collect()
    }
}
