//! Damaged streams and refusals.

use codemode_fixtures::noise;
use serde_json::{Value, json};

use super::errors::refusal;
use super::quirks::Quirks;
use super::wire::Wire;
use super::{Chat, Messages, Responses};

const WORDS: &str = "arguments call_id choices content content_block content_block_delta \
    content_block_start delta error extra_content finish_reason function function_call id index \
    input item max_tokens message message_delta message_stop messages metadata name output \
    partial_json raw reasoning reasoning.text reasoning_content reasoning_details refusal response \
    response.completed response.incomplete response.output_item.done role signature stop_reason \
    stream_options text thinking tool tool_calls tool_use type usage user adaptive 4096 > <think>";

fn check<W: Wire>(events: Value) {
    for mut noise in noise::rounds(500, WORDS) {
        let mut wire = W::default();
        for event in noise.damaged(&events).as_array().into_iter().flatten() {
            // What was printed cannot be taken back.
            let before = wire.text().to_owned();
            wire.add_event(event);
            assert!(wire.text().starts_with(&before), "{event}");
        }
        wire.finish();
    }
}

#[test]
fn noise_in_a_stream_takes_no_text_back() {
    let call = json!({ "index": 0, "id": "c", "function": { "name": "f", "arguments": "{}" } });
    let thought = json!([{ "type": "reasoning.text", "text": "hm", "index": 0 }]);
    check::<Chat>(json!([
        { "choices": [{ "delta": { "content": "a", "reasoning_details": thought } }] },
        { "choices": [{ "delta": { "content": "é", "tool_calls": [call] } }] },
        { "choices": [{ "delta": { "tool_calls": [call] }, "finish_reason": "stop" }] },
        { "usage": { "prompt_tokens": 1, "prompt_tokens_details": { "cached_tokens": 2 } } },
    ]));
    check::<Messages>(json!([
        { "type": "message_start", "message": { "usage": { "input_tokens": 1 } } },
        { "type": "content_block_start", "index": 0, "content_block": { "type": "text" } },
        { "type": "content_block_delta", "index": 0, "delta": { "text": "é" } },
        { "type": "content_block_start", "index": 1, "content_block": { "type": "tool_use" } },
        { "type": "content_block_delta", "index": 1, "delta": { "partial_json": "{}" } },
        { "type": "message_delta", "delta": { "stop_reason": "tool_use" } },
        { "type": "message_stop" },
    ]));
    let item = json!({ "type": "function_call", "call_id": "c", "name": "f", "arguments": "{}" });
    let said = json!({ "type": "message", "content": [{ "text": "é" }] });
    check::<Responses>(json!([
        { "type": "response.output_item.added", "item": said },
        { "type": "response.output_text.delta", "delta": "é" },
        { "type": "response.output_item.done", "item": item },
        { "type": "response.completed", "response": { "output": [said, item], "usage": {} } },
    ]));
}

#[test]
fn noise_in_a_refusal_gives_a_short_message_and_few_retries() {
    let request =
        json!({ "max_tokens": 9000, "stream_options": {}, "messages": [{ "role": "tool" }] });
    for mut noise in noise::rounds(500, WORDS) {
        let body = json!({ "error": { "message": noise.text(400), "metadata": { "raw": "{}" } } });
        let error = refusal(Some(400), &noise.damaged(&body));
        assert!(error.message.chars().count() < 2300, "{}", error.message);
        let mut quirks = Quirks::default();
        let retries = std::iter::successors(Some(request.clone()), |it| quirks.learn(it, &error));
        assert!(retries.take(50).count() < 50);
    }
}
