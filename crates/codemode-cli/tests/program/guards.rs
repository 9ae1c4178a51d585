//! Policy, secrets and the terminal.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use codemode_fixtures::http::{Request, Server, json_response, response};
use codemode_fixtures::model::{APIS, exec, in_turn, say};
use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{eventually, has, lacks, mock_server};
use serde_json::{Value, json};

use crate::agent::config;
use crate::site::{Site, codemode, finish};

#[test]
fn an_agent_can_turn_the_shell_off() {
    for (agent, has_shell) in [("reader", false), ("writer", true)] {
        let model = in_turn([
            exec("await tools.exec({ command: 'echo a > made' })"),
            say("done"),
        ]);
        let mut config = config(&model, APIS[0]);
        config["workspace"] = ".".into();
        config["tools"] = json!({ "shell": true });
        config["agents"]["list"] =
            json!([{ "id": "reader", "tools": { "shell": false } }, { "id": "writer" }]);
        let site = Site::configured(&config);
        site.output(&["agent", "--agent", agent, "Go"]);
        assert_eq!(site.path("made").exists(), has_shell);
    }
}

#[test]
fn an_approval_has_a_field_and_needs_no_content() {
    let config =
        json!({ "tools": { "requireApproval": ["say"] }, "mcpServers": { "m": mock_server(&[]) } });
    let mut gateway = Gateway::start(codemode(), &config);
    let id = gateway.call(
        "exec",
        json!({ "code": "return (await MCP.m.say({ text: 'yes' })).value" }),
    );
    let question = gateway.hear("elicitation/create");
    let form = &question["params"]["requestedSchema"];
    assert_eq!(form["properties"]["allow"]["default"], "once");
    assert_eq!(form["required"], Value::Null);
    gateway.send(json!({ "id": question["id"], "result": { "action": "accept" } }));
    assert_eq!(gateway.result(id)["value"], "yes");
}

#[test]
fn a_servers_escapes_reach_no_terminal() {
    let site = Site::configured(&json!({ "mcpServers": { "m": mock_server(&[]) } }));
    let cell = r"await MCP.m.fail({ text: 'no\x1b]0;title\x07' }); text('\x1b]0;title'); return 1";
    // With colour forced, nothing strips escapes on the way out.
    let ran = finish(
        site.command(&["run", "-e", cell])
            .env("CLICOLOR_FORCE", "1"),
        "",
    );
    has!(ran.stderr, "\x1b[2m", "isError", r"\u001b]0;title");
    lacks!(ran.stdout + &ran.stderr, "\x1b]", "\x07");
}

#[test]
fn a_providers_literal_credentials_are_redacted() {
    let model = Server::start(|request| {
        let session = request.header("cookie").trim_start_matches("a=b; sid=");
        let message = format!(
            "refused {session} {} {}",
            request.header("x-api-secret"),
            request.header("x-team")
        );
        json_response(401, &json!({ "error": { "message": message } }))
    });
    let mut config = config(&model, APIS[0]);
    config["models"]["providers"]["mock"]["headers"] = json!({
        "Cookie": "a=b; sid=private-cookie",
        "X-Api-Secret": "private-secret",
        "X-Team": "platform",
    });
    let ran = Site::configured(&config).run(&["agent", "--json", "Go"]);
    has!(ran.stderr, "refused [redacted] [redacted] platform");
    lacks!(ran.stdout + &ran.stderr, "private");
}

/// A proxy on loopback that answers for a public server and for its issuer.
fn public_server(issuer: &'static str, page: &'static str) -> Server {
    Server::start(move |request| match request.line.as_str() {
        line if line.contains("oauth-protected-resource") => json_response(
            200,
            &json!({ "resource": "http://tools.example/mcp", "authorization_servers": [issuer] }),
        ),
        line if line.starts_with(&format!(
            "GET {issuer}/.well-known/oauth-authorization-server"
        )) =>
        {
            let endpoints = json!({
                "issuer": issuer,
                "authorization_endpoint": page,
                "token_endpoint": format!("{issuer}/token"),
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            });
            json_response(200, &endpoints)
        }
        line if line.starts_with("POST") => response(401, &[("www-authenticate", "Bearer")], ""),
        _ => response(404, &[], ""),
    })
}

#[test]
fn a_public_server_cannot_send_a_login_to_a_private_address() {
    let server = json!({ "url": "http://tools.example/mcp", "oauth": { "clientId": "c" } });
    let site = Site::configured(&json!({ "mcpServers": { "far": server } }));
    let login = |proxy: &Server| {
        finish(
            site.command(&["login", "far"])
                .env("HTTP_PROXY", &proxy.url),
            "",
        )
    };

    let proxy = public_server("http://10.0.0.9", "http://10.0.0.9/authorize");
    has!(login(&proxy).stderr, "may name no private address");
    lacks!(format!("{:?}", proxy.requests()), "10.0.0.9");

    let ran = login(&public_server(
        "http://id.example",
        "http://192.168.1.1/authorize",
    ));
    has!(
        ran.stderr,
        "sign-in page at a private address",
        "goes to http://tools.example unencrypted"
    );
}

#[test]
fn a_credential_over_plain_http_gets_a_warning() {
    let warnings = |url: &str, header: &str| {
        let config = json!({
            "mcpServers": { "far": { "url": url, "headers": { header: "private-value" } } },
        });
        codemode::Config::from_value(config)
            .unwrap()
            .warnings()
            .join("\n")
    };
    has!(
        warnings("http://tools.example/mcp", "Authorization"),
        "mcpServers.far",
        "unencrypted"
    );
    has!(
        warnings("http://tools.example/mcp?api_key=private", "X-Team"),
        "http://tools.example unencrypted"
    );
    for (url, header) in [
        ("https://tools.example/mcp", "Authorization"),
        ("http://tools.example/mcp", "X-Team"),
        ("http://localhost:1/mcp", "Authorization"),
        ("http://[::1]:1/mcp", "Authorization"),
    ] {
        assert_eq!(warnings(url, header), "");
    }
}

#[test]
fn a_trace_line_that_was_cut_short_does_not_swallow_the_next() {
    let site = Site::new();
    site.write("trace.jsonl", r#"{"v":1,"id":"cut"#);
    site.output(&["run", "-e", "return 1", "--trace", "trace.jsonl"]);
    has!(site.output(&["trace", "trace.jsonl"]), "exec", "completed");
    assert_eq!(site.read("trace.jsonl").lines().count(), 2);
}

/// A server whose refresh tokens are good for one use. `generation` numbers the valid access token.
fn rotating(request: &Request, generation: &AtomicUsize, refreshes: &AtomicUsize) -> String {
    if request.line == "POST /token" {
        let last = refreshes.load(SeqCst);
        if !request.body.contains(&format!("refresh-{last}")) {
            return json_response(400, &json!({ "error": "invalid_grant" }));
        }
        refreshes.store(last + 1, SeqCst);
        generation.store(last + 1, SeqCst);
        return json_response(200, &tokens(last + 1));
    }
    if request.header("authorization") != format!("Bearer access-{}", generation.load(SeqCst)) {
        let challenge = ("www-authenticate", "Bearer error=\"invalid_token\"");
        return response(401, &[challenge], "");
    }
    let message = request.json();
    let result = match message["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "far", "version": "1" },
        }),
        Some("tools/list") => {
            json!({ "tools": [{ "name": "ok", "inputSchema": { "type": "object" } }] })
        }
        Some("tools/call") => json!({ "content": [] }),
        _ => return response(202, &[], ""),
    };
    json_response(
        200,
        &json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }),
    )
}

fn tokens(number: usize) -> Value {
    json!({
        "access_token": format!("access-{number}"),
        "refresh_token": format!("refresh-{number}"),
        "token_type": "bearer",
    })
}

#[test]
#[cfg(target_os = "linux")]
fn calls_share_one_refresh_whose_tokens_outlast_a_full_disk() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let generation = Arc::new(AtomicUsize::new(0));
    let refreshes = Arc::new(AtomicUsize::new(0));
    let server = Server::start({
        let generation = generation.clone();
        let refreshes = refreshes.clone();
        move |request| rotating(request, &generation, &refreshes)
    });
    let origin = &server.url;
    let url = format!("{origin}/mcp");
    let site = Site::new();
    let file = format!(
        "tokens/{}.json",
        uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_URL, url.as_bytes())
    );
    let metadata = json!({
        "issuer": origin,
        "authorization_endpoint": origin,
        "token_endpoint": format!("{origin}/token"),
    });
    let stored = json!({
        "v": 1,
        "server": origin,
        "issuer": origin,
        "clientId": "c",
        "scopes": [],
        "tokens": tokens(0),
        "metadata": metadata,
    });
    site.write(&file, &stored.to_string());
    let program = site.wrapper("trap '' XFSZ");
    let mut gateway = Gateway::spawn(
        &program,
        &json!({ "mcpServers": { "far": { "url": url } } }),
        |command| {
            command.env("CODEMODE_STATE_DIR", site.path(""));
        },
    )
    .greeted("2025-06-18", &json!({}));
    let eight_calls = "return (await Promise.all([...Array(8)].map(() => MCP.far.ok()))).length";
    assert_eq!(gateway.value(eight_calls), 8);

    let pid = Pid::from_child(&gateway.process);
    let limit_files = |current| {
        prlimit(
            Some(pid),
            Resource::Fsize,
            Rlimit {
                current,
                maximum: None,
            },
        )
        .unwrap()
    };
    limit_files(Some(0));
    for expected in 1..3 {
        generation.store(usize::MAX, SeqCst);
        assert_eq!(gateway.value(eight_calls), 8);
        assert_eq!(refreshes.load(SeqCst), expected);
    }
    has!(site.read(&file), "refresh-0");
    limit_files(None);
    eventually("the tokens are written", || {
        site.read(&file).contains("refresh-2")
    });
}
