//! Streamable HTTP servers behind the gateway, and signing in to them.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};

use codemode_fixtures::http::{Request, Server, gateway, json_response, response};
use codemode_fixtures::{has, lacks, mock_server};
use serde_json::{Value, json};

use crate::site::{Site, codemode, finish};

const CALL: [&str; 3] = ["run", "-e", "return (await MCP.far.whoami()).value"];

pub(crate) fn form(text: &str) -> HashMap<String, String> {
    url::form_urlencoded::parse(text.as_bytes())
        .into_owned()
        .collect()
}

/// An MCP server that is its own authorization server.
pub(crate) fn protected(request: &Request) -> String {
    let origin = format!("http://{}", request.header("host"));
    match request.line.as_str() {
        "GET /resource" | "GET /.well-known/oauth-protected-resource/mcp" => {
            let resource = json!({
                "resource": format!("{origin}/mcp"),
                "authorization_servers": [origin],
                "scopes_supported": ["read"],
            });
            json_response(200, &resource)
        }
        "GET /.well-known/oauth-authorization-server" => {
            let metadata = json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            });
            json_response(200, &metadata)
        }
        "POST /register" => {
            let client = json!({
                "client_id": "client-1",
                "client_secret": "issued-secret",
                "redirect_uris": request.json()["redirect_uris"],
            });
            json_response(201, &client)
        }
        "POST /token" => issue_token(request),
        "POST /mcp" => answer_mcp(request, &origin),
        _ => response(404, &[], ""),
    }
}

fn issue_token(request: &Request) -> String {
    if !request.header("authorization").starts_with("Basic") {
        return json_response(401, &json!({ "error": "invalid_client" }));
    }
    let token = if form(&request.body)["grant_type"] == "refresh_token" {
        "second-token"
    } else {
        "first-token"
    };
    let tokens = json!({
        "access_token": token,
        "token_type": "Bearer",
        "expires_in": 3600,
        "refresh_token": "refresh-token",
    });
    json_response(200, &tokens)
}

/// The one tool, `whoami`, gives the first five letters of the caller's token.
fn answer_mcp(request: &Request, origin: &str) -> String {
    let authorization = request.header("authorization");
    if !["Bearer first-token", "Bearer second-token"].contains(&authorization) {
        let challenge = format!("Bearer resource_metadata=\"{origin}/resource\"");
        return response(401, &[("www-authenticate", &challenge)], "");
    }
    let message = request.json();
    let result = match message["method"].as_str() {
        Some("initialize") => initialize_result(),
        Some("tools/list") => {
            json!({ "tools": [{ "name": "whoami", "inputSchema": { "type": "object" } }] })
        }
        Some("tools/call") => {
            json!({ "content": [{ "type": "text", "text": authorization[7..12] }] })
        }
        _ => return response(202, &[], ""),
    };
    json_response(
        200,
        &json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }),
    )
}

fn initialize_result() -> Value {
    json!({
        "protocolVersion": "2025-06-18",
        "capabilities": { "tools": {} },
        "serverInfo": { "name": "far", "version": "1" },
    })
}

#[test]
fn login_uses_pkce_and_its_stored_tokens_are_private_and_refreshed() {
    let server = Server::start(protected);
    let site = Site::configured(
        &json!({ "mcpServers": { "far": { "url": format!("{}/mcp", server.url) } } }),
    );
    has!(
        site.complaint(1, &CALL),
        "needs a login; run `codemode login far`"
    );

    let mut login = site.command(&["login", "far"]).spawn().unwrap();
    let page = BufReader::new(login.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap)
        .find(|line| line.starts_with("http"))
        .unwrap();
    let asked = form(page.split_once('?').unwrap().1);
    assert_eq!(
        [
            &asked["code_challenge_method"],
            &asked["resource"],
            &asked["scope"]
        ],
        ["S256", &format!("{}/mcp", server.url), "read"]
    );
    let come_back =
        |state: &str| ureq::get(format!("{}?code=c&state={state}", asked["redirect_uri"])).call();
    let forged = come_back("forged").unwrap_err();
    assert!(matches!(forged, ureq::Error::StatusCode(400)), "{forged}");
    come_back(&asked["state"]).unwrap();
    assert!(login.wait().unwrap().success());
    assert!(
        server
            .requests()
            .iter()
            .any(|request| form(&request.body).contains_key("code_verifier"))
    );
    assert_eq!(site.output(&CALL), "\"first\"\n");

    let file = std::fs::read_dir(site.path("state/tokens"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    codemode_fixtures::assert_private(&file);
    // The sample of format 1 has expired, so it must be refreshed with the secret that it holds.
    std::fs::write(
        &file,
        include_str!("samples/tokens-v1.json").replace("ORIGIN", &server.url),
    )
    .unwrap();
    let ran = finish(site.command(&CALL).env("CODEMODE_LOG", "trace"), "");
    assert_eq!(ran.stdout, "\"secon\"\n", "{}", ran.stderr);
    lacks!(ran.stderr, "-token", "issued-secret");
    has!(
        std::fs::read_to_string(&file).unwrap(),
        "second-token",
        "issued-secret"
    );

    std::fs::write(&file, r#"{ "v": 2 }"#).unwrap();
    has!(site.complaint(1, &CALL), "newer codemode");
}

#[test]
fn a_gateway_can_stand_behind_another_with_its_token_in_a_header() {
    let config = json!({
        "tools": { "codeMode": false },
        "gateway": { "tokens": ["private-token"] },
        "mcpServers": { "m": mock_server(&[]) },
    });
    let (_inner, url) = gateway(codemode(), &config);
    let site = |token: &str| {
        Site::configured(&json!({
            "mcpServers": {
                "far": {
                    "url": url,
                    "headers": { "Authorization": format!("Bearer {token}") },
                },
            },
        }))
    };
    let call = [
        "run",
        "-e",
        "return (await MCP.far.m__echo({ a: 1 })).value",
    ];
    assert_eq!(site("private-token").output(&call), "{\"a\":1}\n");
    let refused = site("private-wrong").complaint(1, &call);
    has!(refused, "refuses the credential");
    lacks!(refused, "private");
}

#[test]
fn a_server_that_cannot_be_used_is_named_as_what_it_is() {
    let elsewhere = Server::start(|_| response(200, &[], ""));
    let target = elsewhere.url.clone();
    let server = Server::start(move |request| match request.line.as_str() {
        "POST /moved" => response(307, &[("location", &target)], ""),
        _ => response(404, &[], ""),
    });
    for (url, named) in [
        (format!("{}/moved", server.url), "redirects to"),
        (
            format!("{}/private-path?key=private-key", server.url),
            "404",
        ),
        ("ftp://localhost".into(), "https://"),
    ] {
        let complaint = Site::configured(&json!({ "mcpServers": { "far": { "url": url } } }))
            .complaint(1, &CALL);
        has!(complaint, named);
        lacks!(complaint, "private");
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn text_that_a_server_cut_inside_a_character_still_arrives() {
    let server = Server::start(|request| match request.json() {
        call if call["method"] == "tools/call" => {
            let result = r#"{"content":[{"type":"text","text":"cut \ud83d"}]}"#;
            let event = format!(
                "data: {{\"jsonrpc\":\"2.0\",\"id\":{},\"result\":{result}}}\n\n",
                call["id"]
            );
            response(200, &[("content-type", "text/event-stream")], &event)
        }
        _ => protected(request),
    });
    let far = json!({
        "url": format!("{}/mcp", server.url),
        "headers": { "Authorization": "Bearer first-token" },
    });
    assert_eq!(
        Site::configured(&json!({ "mcpServers": { "far": far } })).output(&CALL),
        "\"cut \u{FFFD}\"\n"
    );
}

#[test]
fn a_failed_post_settles_its_call_and_a_forgotten_session_is_replaced() {
    let server = Server::start(|request| {
        let message = request.json();
        let reply =
            |result| json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }).to_string();
        let headers = [
            ("content-type", "application/json"),
            ("mcp-session-id", "s"),
        ];
        match (
            message["method"].as_str(),
            message["params"]["arguments"]["answer"].as_str(),
        ) {
            (Some("initialize"), _) => response(200, &headers, &reply(initialize_result())),
            (Some("tools/list"), _) => {
                response(200, &headers, &reply(json!({ "tools": [{ "name": "t" }] })))
            }
            (Some("ping"), _) | (_, Some("forgotten")) => json_response(
                400,
                &json!({
                    "jsonrpc": "2.0",
                    "id": null,
                    "error": { "code": -32000, "message": "No such session" },
                }),
            ),
            (_, Some("dropped")) => "HTTP/1.1 2".into(),
            (_, Some(_)) => response(
                200,
                &headers,
                &reply(json!({
                    "content": [],
                    "isError": true,
                    "structuredContent": { "bad": "private-token" },
                })),
            ),
            _ if request.line.starts_with("GET") => response(405, &[], ""),
            _ => response(202, &[], ""),
        }
    });
    let far = json!({ "url": server.url, "headers": { "Authorization": "Bearer private-token" } });
    let cell = "for (const answer of ['forgotten', 'refused', 'dropped'])
        await MCP.far.t({ answer }).then(result => result.value).catch(error => \
                text(error.message));
        throw 0";
    let site = Site::configured(&json!({ "mcpServers": { "far": far } }));
    let printed = finish(&mut site.command(&["run", "--json", "-e", cell]), "").stdout;
    let result: Value = serde_json::from_str(&printed).unwrap();
    has!(result["output"][0]["text"], "No such session");
    has!(result["output"][1]["text"], "bad");
    lacks!(printed, "private");
    assert_eq!(result["calls"][0]["failed"], 2);
    assert_eq!(result["calls"][0]["unknown"], 1);
    assert_eq!(
        server
            .requests()
            .iter()
            .filter(|request| request.json()["method"] == "initialize")
            .count(),
        2
    );
}
