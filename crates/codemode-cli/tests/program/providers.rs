//! What the three model APIs send beside plain answers, and demand back.

use codemode_fixtures::http::{Server, response};
use codemode_fixtures::model::{APIS, Step, exec, in_turn, say};
use codemode_fixtures::{has, lacks};
use serde_json::{Value, json};

use crate::agent::config;
use crate::site::Site;

const GO: [&str; 4] = ["agent", "--session", "s", "Go"];

/// The body of the request that follows these events.
fn replay(api: &str, events: Value) -> Value {
    let model = in_turn([Step::Events(events), say("done")]);
    Site::configured(&config(&model, api)).output(&GO);
    model.requests()[1].json()
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[key].clone())
        .collect()
}

#[test]
fn a_cut_answer_fails_the_turn_keeps_its_text_and_runs_no_call() {
    let call =
        json!({ "id": "c", "function": { "name": "exec", "arguments": r#"{"code":"return 1"}"# } });
    let cut = [
        json!([{
            "choices": [{
                "delta": { "content": "half", "tool_calls": [call] },
                "finish_reason": "length",
            }],
        }]),
        json!([
            { "type": "response.output_text.delta", "delta": "half" },
            {
                "type": "response.incomplete",
                "response": { "incomplete_details": { "reason": "max_output_tokens" } },
            },
        ]),
        json!([
            { "type": "content_block_delta", "delta": { "text": "half" } },
            { "type": "message_delta", "delta": { "stop_reason": "max_tokens" } },
            { "type": "message_stop" },
        ]),
    ];
    for (api, events) in APIS.into_iter().zip(cut) {
        let site = Site::configured(&config(&in_turn([Step::Events(events)]), api));
        has!(site.complaint(1, &GO), "token limit");
        let transcript = site.output(&["sessions", "show", "s"]);
        has!(transcript, "half");
        lacks!(transcript, "exec");
    }
}

#[test]
fn an_answer_goes_back_in_its_own_order_with_its_marks() {
    let call =
        json!({ "id": "c", "function": { "name": "wait" }, "extra_content": { "signed": 1 } });
    let body = replay(
        APIS[0],
        json!([{ "choices": [{ "delta": { "tool_calls": [call] }, "finish_reason": "stop" }] }]),
    );
    assert_eq!(
        body["messages"][2]["tool_calls"][0]["extra_content"],
        json!({ "signed": 1 })
    );

    let done = |item| json!({ "type": "response.output_item.done", "item": item });
    let commentary =
        json!({ "type": "message", "phase": "commentary", "content": [{ "text": "Checking." }] });
    let events = json!([
        done(json!({ "type": "function_call", "call_id": "c", "name": "wait" })),
        done(commentary),
        { "type": "response.completed" },
    ]);
    assert_eq!(
        column(&replay(APIS[1], events)["input"], "phase"),
        json!([null, null, "commentary", null])
    );

    let kinds = [
        "thinking", "text", "tool_use", "thinking", "text", "tool_use",
    ];
    let blocks = kinds.iter().enumerate().map(|(index, kind)| {
        let block = json!({
            "type": kind,
            "text": "a",
            "id": format!("c{index}"),
            "name": "wait",
            "input": {},
        });
        json!({ "type": "content_block_start", "index": index, "content_block": block })
    });
    let body = replay(
        APIS[2],
        blocks.chain([json!({ "type": "message_stop" })]).collect(),
    );
    assert_eq!(
        column(&body["messages"][1]["content"], "type"),
        json!(kinds)
    );
}

#[test]
fn a_server_that_asks_for_a_long_pause_is_given_up_on() {
    for pause in ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"] {
        let model = Server::start(move |_| response(429, &[("retry-after", pause)], "slow"));
        has!(
            Site::configured(&config(&model, APIS[0])).complaint(1, &GO),
            "429"
        );
        assert_eq!(model.requests().len(), 1, "{pause}");
    }
}

#[test]
fn a_provider_key_that_would_change_the_route_is_refused_and_others_are_ignored() {
    let model = in_turn([say("done")]);
    let with = |key: &str| {
        let mut config = config(&model, APIS[0]);
        config["models"]["providers"]["mock"][key] = json!({});
        Site::configured(&config)
    };
    for (key, advice) in [
        ("baseURL", "`baseUrl`"),
        ("api_key", "`apiKey`"),
        ("proxy", "expected a URL"),
    ] {
        has!(with(key).complaint(2, &GO), key, advice);
    }
    assert!(model.requests().is_empty());
    assert_eq!(with("models").output(&GO), "done\n");
}

#[test]
fn repeated_call_ids_reach_anthropic_distinct() {
    let block = json!({ "type": "tool_use", "id": "c", "name": "wait", "input": {} });
    let call = Step::Events(json!([
        { "type": "content_block_start", "content_block": block },
        { "type": "message_stop" },
    ]));
    let model = in_turn([call.clone(), call, say("done")]);
    Site::configured(&config(&model, APIS[2])).output(&GO);
    has!(
        model.requests()[2].body,
        r#""id":"c""#,
        r#""id":"c-2""#,
        r#""tool_use_id":"c-2""#
    );
}

#[test]
fn what_a_server_refuses_is_left_out_and_errors_in_the_stream_are_retried() {
    let model = in_turn([
        exec("image((await MCP.m.picture()).content[0])"),
        Step::Refuse(400, "the block is bound to a different conversation"),
        Step::Refuse(400, "this model takes no image"),
        Step::Events(json!([{ "error": { "code": 502 } }])),
        Step::Events(json!([{ "type": "error", "error": { "code": "server_is_overloaded" } }])),
        say("done"),
    ]);
    assert_eq!(
        Site::configured(&config(&model, APIS[2])).output(&GO),
        "done\n"
    );
    has!(model.requests()[1].body, "pondered", "R0lGOD");
    lacks!(model.requests()[5].body, "pondered", "R0lGOD");
}
