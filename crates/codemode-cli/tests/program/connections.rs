//! How a server is reached: transports, redirects, proxies and variables.

use codemode_fixtures::http::{Request, Server, json_response, response};
use codemode_fixtures::puppet::{Puppet, text_result};
use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{has, lacks, mock_server};
use serde_json::{Value, json};

use crate::site::{Site, begin, codemode, finish, outcome, with_puppet};

const CALL: [&str; 3] = ["run", "-e", "return (await MCP.far.a()).value"];

/// A Streamable HTTP server. Its tool `a` works, and its tool `b` gets an HTTP error.
fn streamable(request: &Request) -> String {
    let message = request.json();
    let result = match message["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "far", "version": "1" },
        }),
        Some("tools/list") => json!({ "tools": [{ "name": "a" }, { "name": "b" }] }),
        Some("tools/call") if message["params"]["name"] == "a" => text_result("reached"),
        Some("tools/call") => return response(502, &[], "the back end is down"),
        Some(_) => return response(202, &[], ""),
        None => return response(405, &[], ""),
    };
    json_response(
        200,
        &json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }),
    )
}

fn site_for(server: &Server, mut entry: Value) -> Site {
    entry["url"] = format!("{}/mcp", server.url).into();
    Site::configured(&json!({ "mcpServers": { "far": entry } }))
}

#[test]
fn the_old_transport_works_by_its_type_and_as_a_fallback_and_comes_back() {
    for keys in [json!({ "type": "sse" }), json!({})] {
        let puppet = Puppet::old_sse();
        let mut gateway = Gateway::start(codemode(), &with_puppet(&puppet, keys));
        let id = begin(&mut gateway, "await MCP.p.a()");
        puppet.hear("tools/call");
        puppet.hang_up();
        has!(
            outcome(&mut gateway, id)["error"],
            "may have had its effect"
        );
        puppet.always("tools/call", text_result("reached"));
        assert_eq!(gateway.value("return (await MCP.p.a()).value"), "reached");
    }
}

#[test]
fn a_wrong_type_does_no_harm_and_each_request_says_who_we_are() {
    let server = Server::start(streamable);
    assert_eq!(
        site_for(&server, json!({ "type": "sse" })).output(&CALL),
        "\"reached\"\n"
    );
    for request in server.requests() {
        assert!(
            request.header("user-agent").starts_with("codemode/"),
            "{request:?}"
        );
    }
}

#[test]
fn the_old_transport_posts_to_its_own_origin_only() {
    let elsewhere = Server::start(streamable);
    let greeting = format!("event: endpoint\ndata: {}/messages\n\n", elsewhere.url);
    let server = Server::start(move |request| match request.line.as_str() {
        "GET /mcp" => response(200, &[("content-type", "text/event-stream")], &greeting),
        _ => response(405, &[], ""),
    });
    has!(
        site_for(&server, json!({})).complaint(1, &CALL),
        &elsewhere.url
    );
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_redirect_is_followed_within_the_origin_with_its_body_and_headers() {
    for status in [301, 302, 307, 308] {
        let server = Server::start(move |request| match request.header("x-api-key") {
            _ if request.line.ends_with("/mcp") => response(status, &[("location", "/mcp/")], ""),
            "private-key" => streamable(request),
            _ => response(403, &[], ""),
        });
        let site = site_for(
            &server,
            json!({ "headers": { "x-api-key": "private-key" } }),
        );
        assert_eq!(site.output(&CALL), "\"reached\"\n");
    }
}

#[test]
fn any_other_redirect_is_named_and_not_followed() {
    let elsewhere = Server::start(streamable);
    let target = format!("{}/new", elsewhere.url);
    let location = format!("{target}?ticket=private");
    let server = Server::start(move |_| response(307, &[("location", &location)], ""));
    let complaint = site_for(&server, json!({})).complaint(1, &CALL);
    has!(complaint, &target);
    lacks!(complaint, "private");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn loopback_bypasses_a_proxy() {
    let proxy = Server::start(|_| response(502, &[], ""));
    let site = site_for(&Server::start(streamable), json!({}));
    let ran = finish(site.command(&CALL).env("HTTP_PROXY", &proxy.url), "");
    assert_eq!(ran.stdout, "\"reached\"\n", "{}", ran.stderr);
    assert!(proxy.requests().is_empty());
}

#[test]
fn one_calls_http_error_spares_the_others() {
    let server = Server::start(streamable);
    let code = "const call = name => MCP.far[name]().then(it => it.value, error => error.message);
        return [...await Promise.all(['a', 'b', 'a'].map(call)), await call('a')]";
    let output = site_for(&server, json!({})).output(&["run", "-e", code]);
    has!(output, "HTTP 502", "the back end is down");
    assert_eq!(output.matches("reached").count(), 3);
    let is_greeting = |request: &&Request| request.json()["method"] == "initialize";
    assert_eq!(server.requests().iter().filter(is_greeting).count(), 1);
}

#[test]
fn a_server_inherits_the_way_to_the_network_and_the_display_and_a_shell_does_not() {
    let inherited = json!({
        "HTTPS_PROXY": "http://127.0.0.1:9",
        "NODE_EXTRA_CA_CERTS": "/etc/ours.pem",
        "DISPLAY": ":7",
    });
    let config = json!({ "tools": { "shell": true }, "mcpServers": { "m": mock_server(&[]) } });
    let site = Site::configured(&config);
    let code = "return [(await MCP.m.env()).value, (await tools.exec({ command: 'set' })).stdout]";
    let mut command = site.command(&["run", "--workspace", ".", "-e", code]);
    for (name, value) in inherited.as_object().unwrap() {
        command.env(name, value.as_str().unwrap());
    }
    let [server, shell]: [Value; 2] =
        serde_json::from_str(&finish(&mut command, "").stdout).unwrap();
    has!(shell, "PATH=");
    for (name, value) in inherited.as_object().unwrap() {
        assert_eq!(&server[name], value);
        lacks!(shell, name);
    }
}

#[test]
fn a_response_with_no_answer_fails_its_own_call_and_keeps_the_session() {
    for empty in [
        response(
            200,
            &[("content-type", "text/event-stream")],
            ": nothing\n\n",
        ),
        response(204, &[], ""),
    ] {
        let server = Server::start(
            move |request| match request.json()["params"]["name"] == "b" {
                true => empty.clone(),
                false => streamable(request),
            },
        );
        let code = "await MCP.far.b().catch(error => text(error.message)); return (await MCP.far.a()).value";
        has!(
            site_for(&server, json!({})).output(&["run", "-e", code]),
            "ended with no answer",
            "reached"
        );
        let is_greeting = |request: &&Request| request.json()["method"] == "initialize";
        assert_eq!(server.requests().iter().filter(is_greeting).count(), 1);
    }
}
