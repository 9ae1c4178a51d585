//! One gateway for many people: named tokens, and reloading.

use codemode_fixtures::http::{Client, gateway};
use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{eventually, has, lacks, mock_server};
use serde_json::{Value, json};

use crate::site::{Site, codemode};

pub(crate) fn config() -> Value {
    let tokens = json!([
        { "name": "reports", "token": "token-of-reports", "agent": "reader" },
        { "name": "deploys", "token": "token-of-deploys" },
        "plain-token",
    ]);
    json!({
        "gateway": { "tokens": tokens },
        "agents": { "list": [{ "id": "reader", "tools": { "deny": ["grow"] } }] },
        "mcpServers": { "m": mock_server(&[]) },
    })
}

pub(crate) fn session(url: &str, token: &str) -> Client {
    Client::new(url, Some(token)).greeted()
}

pub(crate) fn exec(client: &Client, code: &str) -> Value {
    client.call("exec", &json!({ "code": code }))
}

fn wait(client: &Client, waiting: &Value) -> Value {
    client.call("wait", &json!({ "runId": waiting["runId"] }))
}

#[test]
fn a_named_token_has_its_agents_policy() {
    let (_gateway, url) = gateway(codemode(), &config());
    for (token, has_it) in [
        ("token-of-reports", false),
        ("token-of-deploys", true),
        ("plain-token", true),
    ] {
        assert_eq!(
            exec(&session(&url, token), "return 'grow' in MCP.m")["value"],
            has_it
        );
    }
}

#[test]
fn a_token_that_is_written_wrongly_stops_the_gateway() {
    let named = |name, token| json!({ "name": name, "token": token });
    for (tokens, words) in [
        (
            json!([{ "name": "a", "token": "t", "agent": "nobody" }]),
            "agents.list",
        ),
        (
            json!([{ "name": "a", "token": "t", "agnet": "reader" }]),
            "agnet",
        ),
        (json!([{ "token": "t" }]), "name"),
        (json!([named("a\nb", "t")]), "one line"),
        (json!([named("a", "t"), named("a", "u")]), "this name"),
        (json!(["t", named("a", "t")]), "this token"),
    ] {
        let site = Site::configured(&json!({ "gateway": { "tokens": tokens } }));
        has!(
            site.complaint(2, &["serve", "--http", "0"]),
            "gateway.tokens[",
            words
        );
    }
}

#[test]
fn only_a_named_tokens_cells_and_results_follow_it() {
    let (_gateway, url) = gateway(codemode(), &config());
    for (token, follows) in [("token-of-deploys", true), ("plain-token", false)] {
        let first = session(&url, token);
        let load = format!(
            "return results.load({})",
            exec(&first, "return (await results.save(7)).id")["value"]
        );
        let waiting = exec(
            &first,
            "await yield_control(); return (await MCP.m.say({ text: '8' })).value",
        );
        first.close();
        let other = session(&url, "token-of-reports");
        assert_eq!(
            [
                &exec(&other, &load)["status"],
                &wait(&other, &waiting)["status"]
            ],
            ["failed"; 2]
        );
        let second = session(&url, token);
        assert_eq!(exec(&second, &load)["value"] == 7, follows);
        assert_eq!(wait(&second, &waiting)["value"] == 8, follows);
    }
}

#[test]
fn a_cell_that_has_followed_asks_the_new_session() {
    let mut config = config();
    config["tools"]["requireApproval"] = json!(["say"]);
    let (_gateway, url) = gateway(codemode(), &config);
    let open =
        || Client::new(&url, Some("token-of-deploys")).greeted_with(&json!({ "elicitation": {} }));
    let first = open();
    let waiting = exec(
        &first,
        "await yield_control(); return (await MCP.m.say({ text: '8' })).value",
    );
    first.close();
    let second = open();
    let params = json!({ "name": "wait", "arguments": { "runId": waiting["runId"] } });
    let mut messages = second.stream(
        &json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string(),
    );
    let question = messages.next().unwrap();
    second.post(
        &json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": "accept" } })
            .to_string(),
    );
    has!(messages.next().unwrap(), r#"value\":8"#);
}

/// Gives what it reports.
#[cfg(unix)]
fn reload(gateway: &Gateway, text: impl ToString) -> String {
    let before = gateway.log().len();
    std::fs::write(gateway.folder.path().join("config.json"), text.to_string()).unwrap();
    let hangup = std::process::Command::new("kill")
        .args(["-HUP", &gateway.process.id().to_string()])
        .status();
    assert!(hangup.unwrap().success());
    eventually("it reports", || {
        gateway.log()[before..].contains("reloaded")
    });
    gateway.log()[before..].into()
}

#[cfg(unix)]
#[test]
fn a_revoked_tokens_cells_end_and_nobody_elses() {
    let mut config = config();
    let (gateway, url) = gateway(codemode(), &config);
    let hold = "const held = MCP.m.hold(); await yield_control(); await held";
    let clients =
        ["token-of-reports", "token-of-deploys", "plain-token"].map(|token| session(&url, token));
    let cells = clients.each_ref().map(|client| exec(client, hold));
    let stats =
        |key: &str| exec(&clients[0], "return (await MCP.m.stats()).value")["value"][key].take();
    eventually("all three are held", || stats("held") == 3);

    let mut wider = config.clone();
    wider["gateway"]["tokens"] = json!([]);
    let mut wrong = config.clone();
    wrong["tools"]["deny"] = json!(["["]);
    wrong["gateway"]["tokens"] = json!(["another-token"]);
    let mut unset = config.clone();
    unset["mcpServers"]["m"]["env"] = json!({ "KEY": "${NO_SUCH_VARIABLE}" });
    for text in [
        "{ broken".into(),
        wider.to_string(),
        wrong.to_string(),
        unset.to_string(),
    ] {
        has!(reload(&gateway, text), "nothing has changed");
        assert_eq!(exec(&clients[2], "return 1")["value"], 1);
    }

    config["gateway"]["tokens"] = json!([config["gateway"]["tokens"][0], "new-token"]);
    let report = reload(&gateway, &config);
    has!(report, "2 tokens, 2 revoked");
    lacks!(report, "restart");
    for revoked in &clients[1..] {
        assert_eq!(revoked.try_call("exec", &json!({ "code": "" })).status, 401);
    }
    eventually("their calls are cancelled", || {
        stats("seen").to_string().matches("cancelled").count() == 2
    });
    exec(&session(&url, "new-token"), "await MCP.m.release()");
    assert_eq!(wait(&clients[0], &cells[0])["status"], "completed");
}

#[cfg(unix)]
#[test]
fn a_reload_changes_the_policy_and_only_the_servers_that_differ() {
    let mut config = config();
    for name in ["changed", "removed"] {
        config["mcpServers"][name] = mock_server(&[]);
    }
    let (gateway, url) = gateway(codemode(), &config);
    let client = session(&url, "plain-token");
    let pid = |name: &str| {
        exec(
            &client,
            &format!("return (await MCP.{name}.stats()).value.pid"),
        )["value"]
            .take()
    };
    let before = [pid("m"), pid("changed")];
    let waiting = exec(&client, "await yield_control(); await MCP.m.grow()");

    let site = Site::new();
    site.write(
        "api.json",
        r#"{ "openapi": "3.0.0", "paths": { "/a": { "get": {} } } }"#,
    );
    config["mcpServers"]["changed"]["env"] = json!({ "NEW": "1" });
    config["mcpServers"]["added"] =
        json!({ "openapi": site.path("api.json"), "baseUrl": "http://127.0.0.1:1" });
    config["mcpServers"]
        .as_object_mut()
        .unwrap()
        .remove("removed");
    config["tools"] = json!({ "deny": ["grow"], "codeMode": { "timeoutMs": 500 } });
    has!(
        reload(&gateway, &config),
        "restarted changed",
        "started added",
        "stopped removed",
        "a restart changes the limits"
    );

    let names = || exec(&client, "return Object.keys(MCP).sort()")["value"].take();
    eventually("they have started", || {
        names() == json!(["added", "changed", "m"])
    });
    assert!(pid("m") == before[0] && pid("changed") != before[1] && before[1].is_number());
    has!(wait(&client, &waiting), "is denied", "policy has changed");
}

#[cfg(unix)]
#[test]
fn a_reload_that_switches_the_shell_off_gives_it_to_nobody() {
    let mut config = config();
    config["workspace"] = ".".into();
    config["tools"]["shell"] = true.into();
    config["agents"]["list"][0]["tools"]["shell"] = false.into();
    let (gateway, url) = gateway(codemode(), &config);
    let has_shell = |token| {
        exec(
            &session(&url, token),
            "await tools.call('openclaw:core:exec', { command: 'true' })",
        )["status"]
            == "completed"
    };
    let tokens = ["plain-token", "token-of-reports"];
    assert_eq!(tokens.map(has_shell), [true, false]);
    config["tools"]["shell"] = false.into();
    for _ in 0..2 {
        reload(&gateway, &config);
        assert_eq!(tokens.map(has_shell), [false, false]);
    }
}

#[cfg(unix)]
#[test]
fn a_reload_reads_a_tokens_file_again() {
    let site = Site::new();
    site.write("token", "first-token");
    let mut config = config();
    config["gateway"]["tokens"] = json!([format!("${{file:{}}}", site.path("token").display())]);
    let (gateway, url) = gateway(codemode(), &config);
    site.write("token", "second-token");
    has!(reload(&gateway, &config), "1 revoked");
    assert_eq!(exec(&session(&url, "second-token"), "return 1")["value"], 1);
}

#[cfg(unix)]
#[test]
fn a_reload_denies_a_call_that_is_queued() {
    use codemode_fixtures::puppet::{Puppet, text_result};

    let mut config = config();
    let puppet = Puppet::stdio();
    config["mcpServers"]["p"] = puppet.entry(json!({ "maxConcurrency": 1 }));
    let (gateway, url) = gateway(codemode(), &config);
    let client = session(&url, "plain-token");
    let waiting = exec(
        &client,
        "const [, b] = [MCP.p.a(), MCP.p.b()]; await yield_control(); await b",
    );
    let first = puppet.hear("tools/call");
    config["tools"]["deny"] = json!(["mcp:p:b"]);
    reload(&gateway, &config);
    puppet.answer(&first, text_result(""));
    has!(wait(&client, &waiting), "policy has changed");
}
