//! Cells that outlive a real gateway, and writes that a real server leaves in doubt.

use std::fs;

use codemode_fixtures::http::{self, Client, Server, json_response, response};
use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{eventually, has, lacks, mock_server};
use serde_json::{Value, json};

use crate::site::{Site, codemode};

fn config(flags: &[&str]) -> Value {
    json!({
        "tools": { "codeMode": { "durable": true } },
        "mcpServers": { "m": mock_server(flags) },
    })
}

pub(crate) fn serve(site: &Site, config: &Value) -> Gateway {
    let gateway = Gateway::spawn(codemode(), config, |command| {
        command.env("CODEMODE_STATE_DIR", site.path("state"));
    });
    gateway.greeted("2025-06-18", &json!({ "elicitation": {} }))
}

fn kill(mut gateway: Gateway) {
    gateway.process.kill().unwrap();
}

fn cells(site: &Site) -> Value {
    site.output(&["cells", "list", "--json"]).parse().unwrap()
}

#[test]
fn a_write_that_was_out_at_a_kill_is_in_doubt() {
    let site = Site::new();
    let mut first = serve(&site, &config(&[]));
    let waiting = first.exec(
        "text('before'); await MCP.m.say({ text: 'a\x1b[2Jb' });
        const held = MCP.m.hold().catch(error => error.message);
        while ((await MCP.m.stats()).value.held < 1);
        await yield_control(); text('after'); return held",
    );
    let id = waiting["runId"].as_str().unwrap();
    assert_eq!(cells(&site)[0]["state"], "running");
    kill(first);

    eventually("the lease lapses", || cells(&site)[0]["inDoubt"] == 1);
    has!(site.output(&["cells", "list"]), id, "waiting, 1 in doubt");
    let shown = site.output(&["cells", "show", id]);
    has!(
        shown,
        "yield_control",
        "succeeded  mcp:m:say",
        "in doubt   mcp:m:hold {}"
    );
    lacks!(shown, "\x1b");
    for file in fs::read_dir(site.path("state/cells")).unwrap() {
        codemode_fixtures::assert_private(&file.unwrap().path());
    }

    let mut second = serve(&site, &config(&[]));
    let done = second.settle(waiting);
    has!(done["value"], "may have taken effect");
    assert_eq!(done["output"], json!([{ "type": "text", "text": "after" }]));
    assert_eq!(second.value("return (await MCP.m.stats()).value.held"), 0);
    assert_eq!(cells(&site), json!([]));
}

#[test]
fn an_approval_is_asked_for_again_after_a_restart() {
    let site = Site::new();
    let mut config = config(&[]);
    config["tools"]["requireApproval"] = json!(["mcp:m:say"]);
    let mut first = serve(&site, &config);
    let waiting = first.exec(
        "const said = MCP.m.say({ text: 'yes' }); await yield_control(); return (await said).value",
    );
    drop(first);

    let mut second = serve(&site, &config);
    let id = second.call("wait", json!({ "runId": waiting["runId"] }));
    let question = second.hear("elicitation/create");
    second.send(json!({ "id": question["id"], "result": { "action": "accept", "content": {} } }));
    assert_eq!(second.result(id)["value"], "yes");
}

#[test]
fn a_cell_is_refused_while_its_server_is_another_and_can_be_cancelled() {
    let site = Site::new();
    let code = "await MCP.m.say({ text: '1' }); await yield_control(); return 1";
    let mut first = serve(&site, &config(&[]));
    let [kept, cancelled] = [first.exec(code), first.exec(code)];
    let id = cancelled["runId"].as_str().unwrap();
    site.output(&["cells", "cancel", id]);
    has!(site.complaint(2, &["cells", "cancel", id]), "no cell");
    assert_eq!(first.settle(cancelled)["code"], "invalid_input");
    kill(first);

    let refused = serve(&site, &config(&["--stateless"])).settle(kept.clone());
    has!(refused["error"], "server m", "another command");
    assert_eq!(serve(&site, &config(&[])).settle(kept)["value"], 1);
}

#[test]
fn a_cell_belongs_to_its_token_in_any_session() {
    let mut config = config(&[]);
    config["gateway"] = json!({ "tokens": ["first-token", "second-token"] });
    let (_gateway, url) = http::gateway(codemode(), &config);
    let session = |token| Client::new(&url, Some(token)).greeted();
    let code = json!({ "code": "await yield_control(); return 1" });
    let wait = json!({ "runId": session("first-token").call("exec", &code)["runId"] });
    assert_eq!(
        session("second-token").call("wait", &wait)["code"],
        "invalid_input"
    );
    assert_eq!(session("first-token").call("wait", &wait)["value"], 1);
}

#[test]
fn a_cell_that_format_1_has_stored_goes_on() {
    let site = Site::new();
    fs::create_dir_all(site.path("state/cells")).unwrap();
    let sample = include_bytes!("samples/cells-v1.sqlite");
    fs::write(site.path("state/cells/cells.sqlite"), sample).unwrap();
    site.write("note.txt", "as it is now");
    let config =
        json!({ "tools": { "codeMode": { "durable": true } }, "workspace": site.path("") });

    let waiting = json!({ "status": "waiting", "runId": cells(&site)[0]["id"] });
    let done = serve(&site, &config).settle(waiting);
    let expected: Value = include_str!("samples/cells-v1.json").parse().unwrap();
    assert_eq!(done["value"], expected, "{done}");
}

#[test]
fn a_store_that_cannot_be_used_is_named_and_lets_no_write_out() {
    let site = Site::configured(&config(&[]));
    site.write("state/cells/cells.sqlite", &"no database".repeat(100));
    let ran = site.complaint(1, &["run", "-e", "await MCP.m.crash()"]);
    has!(ran, "was not called", "not a database");
    lacks!(ran, "resume");
    has!(site.run(&["doctor"]).stdout, "store", "not a database");

    let mut config = config(&[]);
    config["gateway"] = json!({ "store": "mysql://host/cells" });
    has!(
        Site::configured(&config).complaint(2, &["doctor"]),
        "gateway.store",
        "postgres://"
    );
}

#[test]
fn only_a_refusal_lets_a_write_be_made_again() {
    let server = Server::start(|request| {
        let message = request.json();
        let answer = |status, key: &str, value| {
            json_response(
                status,
                &json!({ "jsonrpc": "2.0", "id": message["id"], key: value }),
            )
        };
        let error = json!({ "code": -32603, "message": "no" });
        let input = &message["params"]["arguments"];
        let status = input["status"].as_u64().unwrap_or_default() as u16;
        match (message["method"].as_str(), input["with"].as_str()) {
            (Some("initialize"), _) => {
                let info = json!({ "name": "far", "version": "1" });
                let about = json!({
                    "protocolVersion": "2025-06-18",
                    "capabilities": { "tools": {} },
                    "serverInfo": info,
                });
                answer(200, "result", about)
            }
            (Some("tools/list"), _) => {
                let put = json!({ "name": "put", "inputSchema": { "type": "object" } });
                answer(200, "result", json!({ "tools": [put] }))
            }
            (_, Some("error")) => answer(status, "error", error),
            (_, Some("isError")) => answer(status, "result", json!({ "isError": true })),
            (_, Some("nothing")) => answer(status, "result", json!({})),
            (_, Some(_)) => response(status, &[], "words"),
            _ if message["id"].is_null() => response(202, &[], ""),
            _ => answer(
                200,
                "error",
                json!({ "code": -32601, "message": "unknown" }),
            ),
        }
    });
    let config = json!({ "mcpServers": { "far": { "url": format!("{}/mcp", server.url) } } });
    let mut gateway = Gateway::start(codemode(), &config);
    for (status, with, is_in_doubt) in [
        (504, "words", true),
        (500, "error", true),
        (200, "words", true),
        (200, "nothing", true),
        (200, "error", false),
        (200, "isError", false),
        (429, "words", false),
    ] {
        let input = json!({ "status": status, "with": with });
        let code = format!("(await MCP.far.put({input})).value");
        let failed = gateway.exec(&code);
        assert_eq!(
            failed["calls"][0]["unknown"],
            u8::from(is_in_doubt),
            "{input}: {failed}"
        );
        let again = gateway.call("exec", json!({ "code": code, "resume": failed["resume"] }));
        assert_eq!(gateway.result(again)["status"], "failed");
        let mut sent = server.requests();
        sent.retain(|request| request.json()["params"]["arguments"] == input);
        assert_eq!(sent.len(), if is_in_doubt { 1 } else { 2 }, "{input}");
    }
}
