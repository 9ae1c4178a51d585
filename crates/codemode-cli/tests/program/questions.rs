//! What a server asks of its client: a form, a sample of a model, or roots.

use codemode_fixtures::http::{self, Client, exec_request};
use codemode_fixtures::puppet::{Puppet, text_result};
use codemode_fixtures::stdio::{Gateway, cell_result};
use codemode_fixtures::{has, lacks};
use serde_json::{Value, json};

use crate::site::{Site, begin, codemode, outcome, with_puppet};

const CALL: &str = "return (await MCP.p.a()).value";

fn form() -> Value {
    let properties = json!({
        "size": { "type": "integer", "maximum": 9 },
        "colour": { "type": "string", "enum": ["red", "blue"], "default": "red" },
    });
    let schema = json!({ "type": "object", "properties": properties, "required": ["size"] });
    json!({ "message": "Which?\u{1b}[2J", "requestedSchema": schema })
}

fn sample() -> Value {
    let message = json!({ "role": "user", "content": { "type": "text", "text": "Hello" } });
    json!({ "messages": [message], "maxTokens": 5 })
}

fn able() -> Value {
    json!({ "elicitation": {}, "sampling": {}, "roots": { "listChanged": true } })
}

fn client_with(capabilities: &Value, config: &Value) -> Gateway {
    Gateway::spawn(codemode(), config, |_| {}).greeted("2025-11-25", capabilities)
}

/// The names of the capabilities that a server was offered.
fn offered(puppet: &Puppet) -> Vec<String> {
    let greeting = puppet.hear("initialize");
    let offer = greeting["params"]["capabilities"].as_object().unwrap();
    let mut names: Vec<_> = offer.keys().cloned().collect();
    names.sort();
    names
}

#[test]
fn a_question_and_its_answer_pass_unchanged() {
    let puppet = Puppet::stdio();
    let mut gateway = client_with(&able(), &with_puppet(&puppet, json!({})));
    assert_eq!(offered(&puppet), ["elicitation", "sampling"]);
    let id = begin(&mut gateway, CALL);
    let call = puppet.hear("tools/call");
    let filled = json!({ "action": "accept", "content": { "size": 3 } });
    let sampled =
        json!({ "model": "m", "role": "assistant", "content": { "type": "text", "text": "Hi" } });
    for (method, params, result) in [
        ("elicitation/create", form(), filled),
        ("sampling/createMessage", sample(), sampled),
    ] {
        puppet.ask(method, params.clone());
        let mut question = gateway.hear(method);
        question["params"].as_object_mut().unwrap().remove("_meta");
        assert_eq!(question["params"], params);
        gateway.send(json!({ "id": question["id"], "result": result }));
        assert_eq!(puppet.hear("")["result"], result);
    }
    puppet.answer(&call, text_result("done"));
    assert_eq!(outcome(&mut gateway, id)["value"], "done");
}

#[test]
fn a_server_is_offered_only_what_can_be_answered() {
    let puppet = Puppet::stdio();
    let mut gateway = client_with(&json!({}), &with_puppet(&puppet, json!({ "roots": true })));
    assert!(offered(&puppet).is_empty());
    begin(&mut gateway, CALL);
    puppet.hear("tools/call");
    for method in ["elicitation/create", "sampling/createMessage", "roots/list"] {
        puppet.ask(method, form());
        assert_eq!(puppet.hear("")["error"]["code"], -32601);
    }
}

#[test]
fn the_time_that_a_person_takes_is_no_timeout() {
    let [puppet, clock] = [(); 2].map(|()| Puppet::stdio());
    let mut config = with_puppet(&puppet, json!({ "requestTimeoutMs": 1000 }));
    config["mcpServers"]["clock"] = clock.entry(json!({ "requestTimeoutMs": 1500 }));
    let mut gateway = client_with(&able(), &config);
    let id = begin(&mut gateway, CALL);
    let call = puppet.hear("tools/call");
    puppet.ask("elicitation/create", form());
    let question = gateway.hear("elicitation/create");
    // A longer timeout runs out meanwhile.
    has!(
        gateway.exec("await MCP.clock.a()")["error"],
        "requestTimeoutMs"
    );
    gateway.send(json!({ "id": question["id"], "result": { "action": "decline" } }));
    assert_eq!(puppet.hear("")["result"]["action"], "decline");
    puppet.answer(&call, text_result("done"));
    assert_eq!(outcome(&mut gateway, id)["value"], "done");
}

#[test]
fn roots_go_only_to_a_server_that_is_meant_to_have_them() {
    let [puppet, other] = [(); 2].map(|()| Puppet::stdio());
    let mut config = with_puppet(&puppet, json!({ "roots": true }));
    config["mcpServers"]["other"] = other.entry(json!({}));
    let mut gateway = client_with(&able(), &config);
    gateway.request("tools/list", json!({}));
    assert_eq!(offered(&puppet), ["elicitation", "roots", "sampling"]);

    puppet.ask("roots/list", json!({}));
    let roots = json!({ "roots": [{ "uri": "file:///project" }] });
    let question = gateway.hear("roots/list");
    gateway.send(json!({ "id": question["id"], "result": roots }));
    assert_eq!(puppet.hear("")["result"], roots);
    other.ask("roots/list", json!({}));
    assert_eq!(other.hear("")["error"]["code"], -32601);

    gateway.send(json!({ "method": "notifications/roots/list_changed" }));
    puppet.hear("notifications/roots/list_changed");
    assert!(!other.has_heard("notifications/roots/list_changed"));
}

#[test]
fn under_run_the_root_is_the_workspace_and_nobody_is_asked_without_a_terminal() {
    let puppet = Puppet::stdio();
    let site = Site::configured(&with_puppet(&puppet, json!({ "roots": true })));
    site.write("project/file", "");
    let arguments = ["run", "--workspace", "project", "-e", CALL];
    let mut run = site.command(&arguments).spawn().unwrap();
    assert_eq!(offered(&puppet), ["roots"]);
    let call = puppet.hear("tools/call");
    puppet.ask("roots/list", json!({}));
    let folder = url::Url::from_file_path(site.path("project")).unwrap();
    assert_eq!(
        puppet.hear("")["result"]["roots"],
        json!([{ "uri": folder.as_str(), "name": "project" }])
    );
    puppet.answer(&call, text_result("done"));
    assert!(run.wait().unwrap().success());
}

#[cfg(unix)]
#[test]
fn under_run_a_form_is_filled_in_at_the_terminal() {
    use codemode_fixtures::terminal::Terminal;

    let puppet = Puppet::stdio();
    let site = Site::configured(&with_puppet(&puppet, json!({})));
    let (mut person, device) = Terminal::open();
    let mut command = site.command(&["run", "-e", CALL]);
    command.stdin(device.try_clone().unwrap()).stderr(device);
    let mut run = command.spawn().unwrap();
    let call = puppet.hear("tools/call");
    puppet.ask("elicitation/create", form());

    let heading = person.answer("[y/N]", "y");
    has!(heading, "The server p asks:", "Which?");
    lacks!(heading, "\u{1b}[2J");
    person.answer("size", "10");
    has!(person.answer("size", "7"), "at most 9");
    person.answer("red, blue", "");
    assert_eq!(
        puppet.hear("")["result"],
        json!({ "action": "accept", "content": { "size": 7, "colour": "red" } })
    );
    puppet.answer(&call, text_result("done"));
    assert!(run.wait().unwrap().success());
}

#[test]
fn on_a_shared_gateway_a_question_reaches_its_own_client_or_none() {
    let puppet = Puppet::stdio();
    let config = with_puppet(&puppet, json!({ "roots": true }));
    let (_gateway, url) = http::gateway(codemode(), &config);
    let [first, second] = [(); 2].map(|()| Client::new(&url, None).greeted_with(&able()));
    assert_eq!(offered(&puppet), ["elicitation", "sampling"]);

    let mut first_hears = first.stream(&exec_request(1, CALL));
    let first_call = puppet.hear("tools/call");
    puppet.ask("elicitation/create", form());
    let question = first_hears.next().unwrap();
    assert_eq!(question["method"], "elicitation/create");
    let answer =
        json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": "cancel" } });
    first.post(&answer.to_string());
    assert_eq!(puppet.hear("")["result"]["action"], "cancel");
    puppet.ask("roots/list", json!({}));
    assert_eq!(puppet.hear("")["error"]["code"], -32601);

    let second_hears = second.stream(&exec_request(1, CALL));
    let second_call = puppet.hear("tools/call");
    puppet.tell("message", json!({ "level": "error", "data": "whose?" }));
    puppet.ask("elicitation/create", form());
    has!(puppet.hear("")["error"], "cannot be told which client");
    for (call, mut hears) in [(first_call, first_hears), (second_call, second_hears)] {
        puppet.answer(&call, text_result("done"));
        assert_eq!(cell_result(&hears.next().unwrap())["value"], "done");
    }
}

#[test]
fn a_call_that_was_given_up_may_still_be_the_cause_of_a_question() {
    let puppet = Puppet::stdio();
    let (_gateway, url) = http::gateway(codemode(), &with_puppet(&puppet, json!({})));
    let [first, second] = [(); 2].map(|()| Client::new(&url, None).greeted_with(&able()));
    let _first_hears = first.stream(&exec_request(1, CALL));
    puppet.hear("tools/call");
    first.close();
    puppet.hear("notifications/cancelled");

    let mut second_hears = second.stream(&exec_request(1, CALL));
    let call = puppet.hear("tools/call");
    puppet.ask("elicitation/create", form());
    has!(puppet.hear("")["error"], "cannot be told which client");
    puppet.answer(&call, text_result("done"));
    assert_eq!(cell_result(&second_hears.next().unwrap())["value"], "done");
}

#[test]
fn a_question_in_a_result_is_answered_by_calling_again() {
    let puppet = Puppet::stdio();
    let mut gateway = client_with(&able(), &with_puppet(&puppet, json!({})));
    let id = begin(&mut gateway, CALL);
    let asks = json!({
        "resultType": "input_required",
        "inputRequests": { "which": { "method": "elicitation/create", "params": form() } },
        "requestState": "half",
    });
    puppet.answer(&puppet.hear("tools/call"), asks);
    let question = gateway.hear("elicitation/create");
    gateway.send(json!({ "id": question["id"], "result": { "action": "decline" } }));
    let again = puppet.hear("tools/call");
    assert_eq!(again["params"]["requestState"], "half");
    assert_eq!(
        again["params"]["inputResponses"],
        json!({ "which": { "action": "decline" } })
    );
    puppet.answer(&again, text_result("done"));
    assert_eq!(outcome(&mut gateway, id)["value"], "done");
}

#[test]
fn a_log_that_may_follow_another_tokens_answer_is_dropped() {
    let puppet = Puppet::stdio();
    let mut config = with_puppet(&puppet, json!({}));
    config["gateway"] = json!({ "tokens": ["first-token", "second-token"] });
    let (_gateway, url) = http::gateway(codemode(), &config);
    for token in ["first-token", "first-token", "second-token"] {
        let is_first = token == "first-token";
        let client = Client::new(&url, Some(token)).greeted_with(&able());
        let mut hears = client.stream(&exec_request(1, CALL));
        let call = puppet.hear("tools/call");
        puppet.tell(
            "message",
            json!({ "level": "error", "data": "the first's" }),
        );
        // The question comes after the log, if that is passed on.
        puppet.ask("elicitation/create", form());
        let first_heard = if is_first {
            "notifications/message"
        } else {
            "elicitation/create"
        };
        assert_eq!(hears.next().unwrap()["method"], first_heard);
        puppet.answer(&call, text_result("done"));
        assert!(hears.any(|message| message["result"].is_object()));
    }
}

#[test]
fn a_clients_own_listing_does_not_hide_the_cause_of_its_question() {
    let puppet = Puppet::stdio();
    puppet.greets(&json!({ "tools": {}, "prompts": {} }), "");
    let (_gateway, url) = http::gateway(codemode(), &with_puppet(&puppet, json!({})));
    let client = Client::new(&url, None).greeted_with(&able());
    let mut hears = client.stream(&exec_request(1, CALL));
    puppet.hear("tools/call");
    let list = json!({ "jsonrpc": "2.0", "id": 2, "method": "prompts/list" });
    let _listing = client.send_unread("POST", &list.to_string());
    puppet.hear("prompts/list");
    puppet.ask("elicitation/create", form());
    assert_eq!(hears.next().unwrap()["method"], "elicitation/create");
}
