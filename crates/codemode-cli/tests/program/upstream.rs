//! Stdio servers behind the gateway, with good manners and bad.

use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{eventually, has, lacks, mock_server};
use serde_json::{Value, json};

use crate::site::{Site, codemode, gateway, stats};

fn with_settings(settings: Value) -> Gateway {
    let mut server = mock_server(&[]);
    server
        .as_object_mut()
        .unwrap()
        .extend(settings.as_object().unwrap().clone());
    Gateway::start(codemode(), &json!({ "mcpServers": { "m": server } }))
}

#[test]
fn results_are_the_servers_own_in_either_kind_of_revision() {
    let code = "const say = async text => (await MCP.m.say({ text })).value, failed = await \
                MCP.m.fail();
        return [await MCP.m.echo({ n: 2n ** 60n }), await say('[9007199254740993]'), await \
                say('words'), (await MCP.m.surrogate()).value,
          failed.isError, await (async () => failed.value)().catch(error => error.message)]";
    let echoed = json!({
        "content": [{ "type": "text", "text": "{\"n\":1152921504606846976}" }],
        "structuredContent": { "n": 1_u64 << 60 },
    });
    for flags in [&[][..], &["--stateless"], &["--noisy"]] {
        assert_eq!(
            gateway(flags).value(code),
            json!([
                echoed,
                [9_007_199_254_740_993_u64],
                "words",
                "a\u{FFFD} \\ud83d 😀",
                true,
                "it broke"
            ])
        );
    }
}

#[test]
fn resources_and_prompts_work_without_tools_and_under_policy() {
    let code = "return [await MCP.m.resources.list(), await MCP.m.resources.read({ uri: \
                'note://a' }), await MCP.m.prompts.list(),
        await MCP.m.prompts.get({ name: 'greet', arguments: { who: 'you' } })]";
    has!(
        gateway(&["--bare"]).value(code),
        "note://a",
        "a note",
        "greet",
        "you"
    );
    let config =
        json!({ "tools": { "deny": ["resources/read"] }, "mcpServers": { "m": mock_server(&[]) } });
    has!(
        Gateway::start(codemode(), &config).exec(code)["error"],
        "offers no"
    );
}

#[test]
fn a_plugin_server_is_trusted() {
    let mut gateway = with_settings(json!({ "plugin": true, "excludeTools": ["c*"] }));
    let code = "return [await tools.echo({ a: 1 }), await tools.say({ text: 'hi' }), await \
                tools.fail().catch(error => error.message),
        await tools.say({ text: 1 }).catch(error => error.message.includes('/text')), typeof \
                tools.crash, Object.keys(MCP)]";
    assert_eq!(
        gateway.value(code),
        json!([{ "a": 1 }, "hi", "it broke", true, "undefined", []])
    );
    let id = gateway.call(
        "exec",
        json!({ "code": "return tools.echo()", "restartSafe": true }),
    );
    assert_eq!(gateway.result(id)["status"], "waiting");
}

#[test]
fn lists_are_paged_and_refreshed() {
    let count = "return Object.keys(MCP.m).length";
    assert_eq!(gateway(&["--tools=185", "--page=2"]).value(count), 200);
    assert_eq!(gateway(&["--page=4", "--stuck"]).value(count), 4);

    let mut gateway = with_settings(json!({ "plugin": true }));
    gateway.value("await tools.grow()");
    gateway.hear("notifications/tools/list_changed");
    has!(gateway.request("tools/list", json!({})), "openclaw:m:grown");
}

#[test]
fn a_crash_fails_the_calls_in_flight_and_the_next_ones_share_a_restart() {
    let mut gateway = gateway(&[]);
    let before = stats(&mut gateway)["pid"].clone();
    let crashed = gateway.value(
        "return Promise.all([MCP.m.hold(), MCP.m.crash()].map(call => call.catch(error => \
         error.message)))",
    );
    has!(crashed[0], "stopped before it answered");
    has!(crashed[1], "stopped before it answered");
    let after =
        gateway.value("return Promise.all([1, 2, 3].map(async () => (await MCP.m.stats()).value))");
    assert_ne!(after[0]["pid"], before);
    assert_eq!(after[0]["pid"], after[1]["pid"]);
    assert_eq!(after[0]["pid"], after[2]["pid"]);
    lacks!(after, "crash", "\"hold\"");
    assert_eq!(
        gateway.exec("await MCP.m.crash()")["calls"][0]["unknown"],
        1
    );
}

#[test]
fn a_silent_call_is_cancelled_and_its_late_reply_skipped() {
    let mut gateway = with_settings(json!({ "requestTimeoutMs": 1000 }));
    let result = gateway.exec("await MCP.m.hold()");
    has!(result["error"], "requestTimeoutMs (1000)");
    assert_eq!(result["calls"][0]["unknown"], 1);
    eventually("the server is told", || {
        stats(&mut gateway)["seen"]
            .to_string()
            .contains("cancelled")
    });
    assert_eq!(
        gateway.value("await MCP.m.release(); return (await MCP.m.echo({ a: 1 })).value"),
        json!({ "a": 1 })
    );
}

#[test]
fn a_ping_is_answered_and_any_other_request_refused() {
    let mut gateway = gateway(&[]);
    gateway.value("await MCP.m.ask()");
    eventually("both are answered", || {
        stats(&mut gateway)["answers"].as_array().unwrap().len() == 2
    });
    has!(
        stats(&mut gateway)["answers"],
        r#""id":"a","result":{}"#,
        r#""id":"b","error":{"code":-32601"#
    );
}

#[test]
fn a_broken_server_is_named_and_a_late_one_joins() {
    let site = Site::new();
    let late = mock_server(&[&format!("--gate={}", site.path("gate").display())]);
    let servers =
        json!({ "no-good": { "command": "no-such-program" }, "late": late, "m": mock_server(&[]) });
    let mut gateway = Gateway::start(codemode(), &json!({ "mcpServers": servers }));
    has!(
        gateway.request("tools/list", json!({})),
        "MCP.m: ",
        "Unavailable now: late, no-good."
    );
    has!(
        gateway.exec("await MCP.noGood.any()")["error"],
        "no-such-program"
    );
    has!(
        gateway.exec("await MCP.late.echo()")["error"],
        "still starting"
    );
    site.write("gate", "");
    gateway.hear("notifications/tools/list_changed");
    assert_eq!(
        gateway.value("return (await MCP.late.echo({ a: 1 })).value"),
        json!({ "a": 1 })
    );
}

#[test]
fn a_server_gets_only_its_own_variables_and_its_errors_show_no_credential() {
    let mut gateway =
        with_settings(json!({ "env": { "WHO": "${CARGO_PKG_NAME}", "API_KEY": "private-key" } }));
    let seen = gateway.value("return (await MCP.m.env()).value");
    assert_eq!(seen["WHO"], "codemode-cli");
    assert_eq!(seen.get("CARGO_PKG_NAME"), None);
    assert!(seen["PATH"].is_string());
    assert_eq!(
        gateway.value("return (await MCP.m.fail({ text: 'bad private-key' })).content[0].text"),
        "bad [redacted]"
    );
}

#[cfg(unix)]
#[test]
fn a_gateway_is_not_started_inside_itself() {
    let site = Site::new();
    site.write(
        "wrapper",
        &format!(
            "echo started >> starts; exec {} serve --config config.json",
            codemode().display()
        ),
    );
    let servers = json!({
        "direct": {
            "command": codemode(),
            "args": ["serve", "--config", site.path("config.json")],
        },
        "wrapped": { "command": "sh", "args": ["wrapper"] },
    });
    site.write("config.json", &json!({ "mcpServers": servers }).to_string());
    assert_eq!(
        site.output(&["run", "-e", "return Object.keys(MCP)"]),
        "[\"wrapped\"]\n"
    );
    assert_eq!(site.read("starts"), "started\n");
}
