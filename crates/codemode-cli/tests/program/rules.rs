//! Rules and approvals, through the program.

use codemode_fixtures::http::{Server, response};
use codemode_fixtures::model::{APIS, Step, exec, in_turn, say};
use codemode_fixtures::puppet::Puppet;
use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{has, lacks, mock_server};
use serde_json::{Value, json};

use crate::agent;
use crate::site::{Site, begin, codemode, outcome};

const EXEMPT: &str = "it runs";

/// How a client gets to a tool.
enum Route {
    Cell(&'static str),
    /// A surface, and a call to one of its tools.
    Shown(Value, &'static str, Value),
    Request(&'static str, Value),
}

fn routes() -> Vec<Route> {
    let direct = json!({ "codeMode": false });
    let search = json!({ "toolSearch": { "mode": "tools" } });
    vec![
        Route::Cell("MCP.m.grow({ n: 9 })"),
        Route::Cell("scripts.grow()"),
        Route::Cell("scripts.save('own', () => MCP.m.grow({ n: 9 })).then(() => scripts.own())"),
        Route::Cell("tools.grow({ n: 9 })"),
        Route::Cell("tools.call('openclaw:trusted:grow', { n: 9 })"),
        Route::Cell("tools.callValue('openclaw:trusted:grow', { n: 9 })"),
        Route::Cell("MCP.shop.grow({ n: 9 })"),
        Route::Cell("MCP.p.resources.read({ uri: 'a:b' })"),
        Route::Shown(direct.clone(), "m__grow", json!({ "n": 9 })),
        Route::Shown(direct, "shop__grow", json!({ "n": 9 })),
        Route::Shown(
            json!({ "directOnly": ["grow"] }),
            "m__grow",
            json!({ "n": 9 }),
        ),
        Route::Shown(
            search,
            "tool_call",
            json!({ "id": "mcp:m:grow", "args": { "n": 9 } }),
        ),
        Route::Request("resources/read", json!({ "uri": "a:b" })),
    ]
}

fn with_nobody_to_ask(config: &Value) -> Gateway {
    Gateway::spawn(codemode(), config, |_| {}).greeted("2025-06-18", &json!({}))
}

fn resources() -> Puppet {
    let puppet = Puppet::stdio();
    puppet.greets(&json!({ "resources": {} }), "");
    puppet.always(
        "resources/list",
        json!({ "resources": [{ "uri": "a:b", "name": "b" }] }),
    );
    puppet.always("resources/read", json!({ "contents": [] }));
    puppet
}

#[test]
fn each_kind_of_rule_holds_on_every_route() {
    let api = Server::start(|_| response(204, &[], ""));
    let site = Site::new();
    site.write(
        "scripts/grow.js",
        "export default () => MCP.m.grow({ n: 9 })",
    );
    let grow = json!({ "operationId": "grow", "parameters": [{ "name": "n", "in": "query" }] });
    site.write(
        "api.json",
        &json!({ "openapi": "3.0.0", "paths": { "/": { "post": grow } } }).to_string(),
    );
    let mut trusted = mock_server(&[]);
    trusted["plugin"] = true.into();

    let small = json!({ "properties": { "n": { "maximum": 5 } }, "required": ["n"] });
    let large = json!({ "anyOf": [{ "properties": { "n": { "const": 9 } }, "required": ["n"] }, { "required": ["uri"] }] });
    let tools = ["grow", "resources/read"];
    for (rule, words) in [
        (
            json!({ "tools": tools, "then": "deny" }),
            "is denied. The rule tools.rules[0]",
        ),
        (
            json!({ "tools": tools, "unless": small, "then": "deny" }),
            "applies to this input",
        ),
        (
            json!({ "tools": tools, "unless": large, "then": "deny" }),
            EXEMPT,
        ),
        (
            json!({ "tools": ["*"], "only": "writes", "then": "ask" }),
            "nobody to ask. The rule",
        ),
        (
            json!({ "tools": tools, "after": ["mcp:web:*"], "then": "ask" }),
            "since mcp:web:resources/read",
        ),
    ] {
        for route in routes() {
            let (readable, web) = (resources(), resources());
            web.always(
                "resources/list",
                json!({ "resources": [{ "uri": "web:page", "name": "page" }] }),
            );
            let mut config = json!({
                "scripts": site.path("scripts"),
                "mcpServers": {
                    "m": mock_server(&[]),
                    "trusted": trusted,
                    "p": readable.entry(json!({})),
                    "web": web.entry(json!({})),
                    "shop": { "openapi": site.path("api.json"), "baseUrl": api.url, "writes": "allow" },
                },
            });
            if let Route::Shown(surface, ..) = &route {
                config["tools"] = surface.clone();
            }
            config["tools"]["rules"] = json!([rule]);
            let mut gateway = with_nobody_to_ask(&config);
            if rule.get("after").is_some() {
                gateway.request("resources/read", json!({ "uri": "web:page" }));
            }
            let (answer, is_read) = match route {
                Route::Cell(call) => (
                    gateway.exec(&format!("await {call}")),
                    call.contains("resources"),
                ),
                Route::Shown(_, name, input) => (
                    gateway.request("tools/call", json!({ "name": name, "arguments": input })),
                    false,
                ),
                Route::Request(method, params) => (gateway.request(method, params), true),
            };
            if words == EXEMPT || (is_read && rule.get("only").is_some()) {
                lacks!(answer, "rule");
            } else {
                has!(answer, words, "did not run");
            }
        }
    }
    // Its two routes, with the input that is exempt.
    assert_eq!(api.requests().len(), 2);
}

fn after_web() -> Value {
    json!([{ "tools": ["grow"], "after": ["mcp:web:*"], "then": "ask" }])
}

#[test]
fn a_clients_own_listing_is_no_read() {
    let web = resources();
    let servers = json!({ "m": mock_server(&[]), "web": web.entry(json!({})) });
    let mut gateway =
        with_nobody_to_ask(&json!({ "mcpServers": servers, "tools": { "rules": after_web() } }));
    has!(gateway.request("resources/list", json!({})), "a:b");
    gateway.value("await MCP.m.grow()");
    has!(
        gateway.exec("await MCP.web.resources.list(); await MCP.m.grow()"),
        "mcp:web:resources/list has been"
    );
}

#[test]
fn the_form_names_the_rule_and_offers_a_wider_yes() {
    let config = json!({ "mcpServers": { "m": mock_server(&[]), "web": mock_server(&[]) }, "tools": { "rules": after_web() } });
    let mut gateway = Gateway::spawn(codemode(), &config, |_| {})
        .greeted("2025-06-18", &json!({ "elicitation": {} }));
    let code = "await MCP.web.say({ text: 'a' }); await Promise.all([MCP.m.grow(), MCP.m.grow()])";
    for allow in ["cell", "session"] {
        let id = begin(&mut gateway, code);
        let question = gateway.hear("elicitation/create");
        has!(
            question["params"]["message"],
            "mcp:m:grow",
            "tools.rules[0]",
            "mcp:web:say"
        );
        assert_eq!(
            question["params"]["requestedSchema"]["properties"]["allow"]["enum"],
            json!(["once", "cell", "session"])
        );
        gateway.send(json!({ "id": question["id"], "result": { "action": "accept", "content": { "allow": allow } } }));
        assert_eq!(outcome(&mut gateway, id)["status"], "completed");
    }
    gateway.value(code);
}

#[test]
fn a_stateless_clients_history_ends_when_it_has_been_idle() {
    let config = json!({
        "mcpServers": { "m": mock_server(&[]), "web": mock_server(&[]) },
        "tools": { "rules": after_web(), "codeMode": { "snapshotTtlSeconds": 2 } },
        "gateway": { "idleSeconds": 1 },
    });
    let mut gateway = Gateway::spawn(codemode(), &config, |_| {});
    let mut exec = |code: &str| {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        gateway.request(
            "tools/call",
            json!({ "name": "exec", "arguments": { "code": code }, "_meta": meta }),
        )
    };
    exec("await MCP.web.say({ text: 'a' })");
    has!(exec("await MCP.m.grow()"), "needs approval");
    // Time is the very thing under test, and a call would start it afresh.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    has!(exec("await MCP.m.grow()"), "completed");
}

#[cfg(unix)]
#[test]
fn the_terminal_offers_the_same_choices() {
    let rules = json!([{ "tools": ["*"], "only": "writes", "then": "ask" }]);
    let site = Site::configured(
        &json!({ "mcpServers": { "m": mock_server(&[]) }, "tools": { "rules": rules } }),
    );
    let (mut person, device) = codemode_fixtures::terminal::Terminal::open();
    let mut command = site.command(&["run", "-e", "for (const n of [1, 2, 3]) await MCP.m.grow()"]);
    let mut run = command
        .stdin(device.try_clone().unwrap())
        .stderr(device)
        .spawn()
        .unwrap();
    has!(
        person.answer("[y/N]", "y"),
        "tools.rules[0]",
        "for the session"
    );
    person.answer("[y/N]", "c");
    assert!(run.wait().unwrap().success());
}

#[test]
fn what_an_agent_has_read_is_stored_with_its_session() {
    let read = "await MCP.web.say({ text: 'a' })";
    let direct = Step::Call(vec![("web__stats", "{}".into())]);
    for first_turn in [
        vec![exec(read)],
        vec![direct],
        vec![exec("await agents.run('read')"), exec(read), say("read")],
    ] {
        let grow = || [exec("await MCP.m.grow()"), say("done")];
        let steps = first_turn
            .into_iter()
            .chain([say("done")])
            .chain(grow())
            .chain(grow());
        let model = in_turn(steps.collect::<Vec<_>>());
        let mut config = agent::config(&model, APIS[0]);
        config["mcpServers"]["web"] = mock_server(&[]);
        config["tools"] =
            json!({ "rules": after_web(), "swarm": true, "directOnly": ["mcp:web:stats"] });
        let site = Site::configured(&config);
        let turn = |session| {
            site.output(&["agent", "--session", session, "Go"]);
            model.requests().pop().unwrap().body
        };
        turn("one");
        has!(turn("one"), "needs approval");
        lacks!(turn("other"), "needs approval");
    }
}

const JSON5: &str = "\u{FEFF}{\r
  tools: {\r
    deny: ['fail',\r
           'crash'],\r
    rules: [\r
      // Small ones pass.\r
      { tools: ['grow'], unless: { required: ['small'] }, then: 'ask' },\r
      { tools: ['grow'], after: ['say'], then: 'deny' },\r
    ],\r
  },\r
  agents: { list: [{ id: 'reader', tools: { allow: ['say'] } }] },\r
  mcpServers: { m: SERVER },\r
}";

#[test]
fn explain_names_the_line_that_decides() {
    let site = Site::new();
    site.write(
        "config.json",
        &JSON5.replace("SERVER", &mock_server(&[]).to_string()),
    );
    let explain = |arguments: &[&str]| site.output(&[&["tools", "explain"], arguments].concat());
    has!(explain(&["mcp:m:say"]), "would run", "no setting");
    has!(
        explain(&["crash"]),
        "mcp:m:crash would be denied",
        "config.json:4: tools.deny[1] denies"
    );
    has!(
        explain(&["grow"]),
        "would ask",
        ":7: tools.rules[0] asks",
        ":8: tools.rules[1] does not apply"
    );
    has!(
        explain(&["grow", "--input", r#"{"small":1}"#]),
        "would run",
        "satisfies `unless`"
    );
    has!(
        explain(&["grow", "--after", "say"]),
        "would be denied\n  config.json:8",
        "mcp:m:say has been called"
    );
    has!(
        explain(&["grow", "--agent", "reader"]),
        "would be denied",
        ":11: agents.list[0].tools.allow"
    );
    let json: Value = explain(&["grow", "--json"]).parse().unwrap();
    assert_eq!(
        (&json["effect"], &json["findings"][0]["line"]),
        (&json!("ask"), &json!(7))
    );
    has!(
        site.complaint(1, &["tools", "explain", "absent"]),
        "no tool"
    );
    has!(
        site.complaint(2, &["tools", "explain", "grow", "--input", "{"]),
        "--input"
    );

    let toml = Site::new();
    toml.write("a.toml", "workspace = '.'\n[[tools.rules]]\ntools = ['grep']\nthen = 'ask'\n\n[[tools.rules]]\ntools = ['ls', 'sl']\nthen = 'deny'\n");
    let ran = toml.run(&["tools", "explain", "ls", "--config", "a.toml"]);
    has!(ran.stdout, "a.toml:6: tools.rules[1] denies");
    has!(ran.stderr, "tools.rules[1]: \"sl\" matches no tool");
}
