//! Servers that speak an API in their own way.

use codemode_fixtures::http::{Server, json_response};
use codemode_fixtures::model::{APIS, Step, exec, in_turn, say};
use codemode_fixtures::{has, lacks};
use serde_json::{Value, json};

use crate::agent::config;
use crate::site::Site;

const GO: [&str; 4] = ["agent", "--session", "s", "Go"];
const PICTURE: &str = "image((await MCP.m.picture()).content[0]);";

/// Runs a turn, and gives its answer and the bodies of its requests.
fn turn(api: &str, thinking: Option<&str>, steps: impl Into<Vec<Step>>) -> (String, Vec<Value>) {
    let model = in_turn(steps);
    let mut config = config(&model, api);
    config["agents"]["defaults"]["thinking"] = thinking.into();
    let answer = Site::configured(&config).output(&GO);
    (
        answer,
        model.requests().iter().map(|it| it.json()).collect(),
    )
}

/// An answer of Chat Completions.
fn deltas(deltas: &[Value]) -> Step {
    let events = deltas
        .iter()
        .map(|delta| json!({ "choices": [{ "delta": delta }] }));
    Step::Events(
        events
            .chain([json!({ "choices": [{ "finish_reason": "stop" }] })])
            .collect(),
    )
}

fn call(id: &str, code: &str) -> Value {
    let function = json!({ "name": "exec", "arguments": json!({ "code": code }).to_string() });
    json!({ "tool_calls": [{ "index": 0, "id": id, "function": function }] })
}

#[test]
fn the_picture_of_a_failed_cell_stands_beside_its_error() {
    let (_, requests) = turn(
        APIS[2],
        None,
        [exec(&format!("{PICTURE} throw 1")), say("done")],
    );
    let blocks = &requests[1]["messages"][2]["content"];
    assert_eq!(
        (&blocks[0]["is_error"], &blocks[1]["type"]),
        (&json!(true), &json!("image"))
    );
    lacks!(blocks[0], "R0lGOD");
}

#[test]
fn a_refusal_of_adaptive_thinking_is_remembered() {
    let refusal = Step::Refuse(400, "adaptive thinking is not supported on this model");
    let (_, requests) = turn(
        APIS[2],
        Some("low"),
        [refusal, exec("return 1"), say("done")],
    );
    assert_eq!(requests[0]["thinking"]["type"], "adaptive");
    for request in &requests[1..] {
        assert_eq!(
            request["thinking"],
            json!({ "type": "enabled", "budget_tokens": 2048 })
        );
        lacks!(request, "output_config");
    }
}

#[test]
fn off_means_off_or_else_as_little_as_the_model_can() {
    let pointers = ["/reasoning_effort", "/reasoning/effort", "/thinking/type"];
    for ((api, pointer), off) in APIS
        .into_iter()
        .zip(pointers)
        .zip(["none", "none", "disabled"])
    {
        let steps = [
            Step::Refuse(400, "reasoning cannot be switched off"),
            say("done"),
        ];
        let (_, requests) = turn(api, Some("off"), steps);
        assert_eq!(requests[0].pointer(pointer), Some(&json!(off)));
        assert_eq!(requests[1].pointer(pointer), None);
    }
}

#[test]
fn reasoning_goes_back_as_it_came() {
    let piece = |more: Value| json!({ "reasoning": "a", "reasoning_details": [more] });
    let pieces = [
        piece(json!({ "type": "reasoning.text", "index": 0, "text": "a" })),
        piece(json!({ "type": "reasoning.text", "index": 0, "text": "b", "signature": "s" })),
        call("a", "return 1"),
    ];
    let (_, requests) = turn(APIS[0], None, [deltas(&pieces), say("done")]);
    assert_eq!(
        requests[1]["messages"][2]["reasoning_details"],
        json!([{ "type": "reasoning.text", "index": 0, "text": "ab", "signature": "s" }])
    );
    let empty = [json!({ "reasoning_content": "" }), call("a", "return 1")];
    let (_, requests) = turn(APIS[0], None, [deltas(&empty), say("done")]);
    assert_eq!(requests[1]["messages"][2]["reasoning_content"], "");
}

#[test]
fn calls_with_one_index_are_told_apart_and_content_may_come_in_parts() {
    let parts = json!({ "content": [{ "type": "thinking", "thinking": [{ "text": "hm" }] }, { "text": "do" }] });
    let calls = deltas(&[call("", "return 'first'"), call("", "return 'second'")]);
    let (answer, requests) = turn(
        APIS[0],
        None,
        [calls, deltas(&[parts, json!({ "content": "ne" })])],
    );
    assert_eq!(answer, "done\n");
    has!(requests[1]["messages"][3]["content"], "first");
    has!(requests[1]["messages"][4]["content"], "second");
}

#[test]
fn a_server_may_want_an_answer_between_a_result_and_the_user() {
    let refusal = Step::Refuse(400, "Unexpected role 'user' after role 'tool'");
    let (_, requests) = turn(APIS[0], None, [exec(PICTURE), refusal, say("done")]);
    let roles: Vec<_> = requests[2]["messages"].as_array().unwrap()[3..]
        .iter()
        .map(|it| &it["role"])
        .collect();
    assert_eq!(roles, ["tool", "assistant", "user"]);
}

#[test]
fn a_full_context_is_known_in_each_wording_and_inside_a_stream() {
    let failed = json!({ "error": { "code": "context_length_exceeded" } });
    for refusal in [
        Step::Refuse(
            400,
            "The input token count (9) exceeds the maximum number of tokens allowed (8).",
        ),
        Step::Refuse(400, "Input is too long for requested model."),
        Step::Refuse(
            400,
            "This model's maximum prompt length is 8 but the request contains 9 tokens.",
        ),
        Step::Refuse(
            400,
            "The input (9 tokens) is longer than the model's context length (8 tokens).",
        ),
        Step::Refuse(
            500,
            "prompt too long; exceeded max context length by 1 tokens",
        ),
        Step::Events(json!([{ "type": "response.failed", "response": failed }])),
    ] {
        let (_, requests) = turn(
            APIS[1],
            None,
            [exec("return 'ab'.repeat(99)"), refusal, say("done")],
        );
        lacks!(requests[2], "abab");
    }
}

#[test]
fn the_real_cause_of_an_error_is_shown() {
    let raw = json!({ "error": { "message": "the real cause" } }).to_string();
    for error in [
        json!("the real cause"),
        json!({ "message": "Provider returned error", "metadata": { "raw": raw } }),
    ] {
        let model = Server::start(move |_| json_response(400, &json!({ "error": error })));
        let said = Site::configured(&config(&model, APIS[0])).complaint(1, &GO);
        has!(said, ": the real cause");
    }
}

#[test]
fn text_that_comes_again_is_printed_once() {
    let cut = || Step::Events(json!([{ "choices": [{ "delta": { "content": "Hél" } }] }]));
    assert_eq!(turn(APIS[0], None, [cut(), say("Héllo")]).0, "Héllo\n");
    assert_eq!(turn(APIS[0], None, [cut(), say("Hè")]).0, "Hél\nHè\n");
    assert_eq!(turn(APIS[0], None, [cut(), say("Hé")]).0, "Hél\nHé\n");
}
