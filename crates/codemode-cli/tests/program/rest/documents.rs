//! Documents as people write them, and where they may lead.

use codemode_fixtures::http::{Server, json_response, response};
use codemode_fixtures::{has, lacks};
use serde_json::{Value, json};

use super::{Shop, document, orders};
use crate::site::Site;

const YAML: &str = "\
# A comment
openapi: 3.1
servers:
  - url: 'http://{host}:{port}/v2'
    variables: { host: { default: localhost }, port: { default: 1 } }
paths:
  /a:
    get: &shared
      operationId: a
      parameters:
        - { name: on, in: query, schema: { enum: [no, yes] } }
      responses:
        200:
          content: { application/json: { schema: { type: [integer, 'null'], maximum: .inf } } }
  /b:
    get:
      <<: *shared
      operationId: b
";

fn site(entry: Value) -> Site {
    Site::configured(&json!({ "mcpServers": { "shop": entry } }))
}

fn doctor(site: &Site) -> String {
    site.run(&["doctor"]).stdout
}

fn declarations(site: &Site) -> String {
    site.output(&["run", "-e", "text((await MCP.shop.$api()).header)"])
}

#[test]
fn a_file_may_be_saved_in_any_usual_way() {
    let site = site(json!({ "openapi": "api.txt" }));
    site.write("api.txt", YAML);
    has!(
        doctor(&site),
        "2 tools, OpenAPI 3.1 at http://localhost:1/v2"
    );
    let clean = declarations(&site);
    has!(
        clean,
        r#"b(input?: { on?: "no" | "yes" }): Promise<HttpResult<number | null>>"#
    );
    site.write(
        "api.txt",
        &format!("\u{FEFF}{}", YAML.replace('\n', "\r\n")),
    );
    assert_eq!(declarations(&site), clean);

    let json = r#"{ "swagger": 2.0, "host": "a.example", "paths": { "/a": { "get": {}, }, } }"#;
    site.write("api.txt", &format!("\u{FEFF}// A comment\r\n{json}"));
    has!(doctor(&site), "1 tools, Swagger 2.0 at https://a.example/");
}

#[test]
fn a_document_that_cannot_be_used_says_why() {
    let site = site(json!({ "openapi": "api.txt" }));
    has!(doctor(&site), "FAIL server shop", "api.txt");
    let mut bomb = "a0: &a0 [x, x]\n".to_owned();
    for level in 1..40 {
        bomb += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
    }
    for (text, words) in [
        ("<!doctype html>", "web page"),
        ("{\n\"openapi\": }", "JSON:2:"),
        ("a: [", "YAML"),
        ("name: other", "no `openapi` or `swagger`"),
        ("openapi: 3.0.0\nservers: [{ url: /v1 }]", "set `baseUrl`"),
        (&format!("{{\"a\":{}", "[".repeat(10_000)), "deep"),
        (&format!("{{\"a\":[{}", "0,".repeat(4_000_000)), "4,000,000"),
        (&" ".repeat(65 << 20), "64 MiB"),
        (&bomb, "YAML"),
    ] {
        site.write("api.txt", text);
        has!(doctor(&site), "FAIL server shop", words);
    }
}

#[test]
fn a_bad_operation_costs_only_itself() {
    let mut api = document(json!({
        "/a": { "get": { "operationId": "same" }, "put": { "operationId": "same" }, "post": 7, "x-note": 1 },
        "/b/{id}": { "get": {}, "put": { "parameters": [{ "$ref": "#/nowhere" }] } },
        "/c-d": { "get": {}, "put": { "parameters": [{ "in": "query" }] } },
        "/c_d": { "get": {}, "put": { "requestBody": { "$ref": "#/round" } } },
        "/e": { "$ref": "#/nothing" },
    }));
    api["round"] = json!({ "$ref": "#/round" });
    let mut shop = Shop::new(api, json!({}));
    assert_eq!(
        shop.value("Object.keys(shop).map(name => name.replace(/^getCD.{8}$/, 'getCD…'))"),
        json!(["getBById", "getCD…", "getCD…", "putA", "same"])
    );
    assert_eq!(shop.request("getBById({ id: 1 })").line, "GET /v2/b/1");
    has!(
        shop.site.output(&["doctor"]),
        "warn server shop: PUT /a repeats the id same",
        "POST /a is left out",
        "PUT /b/{id} is left out: the $ref #/nowhere",
        "PUT /c-d is left out",
        "PUT /c_d is left out",
        "/e is left out"
    );
    has!(
        shop.site.run(&["run", "-e", ""]).stderr,
        "POST /a is left out"
    );
}

/// A document whose one operation has a parameter of each of these schemas.
fn referring_to(references: &[&str]) -> Value {
    let parameter =
        |reference| json!({ "name": reference, "in": "query", "schema": { "$ref": reference } });
    let parameters: Vec<_> = references.iter().map(parameter).collect();
    json!({ "openapi": "3.0.0", "own": { "enum": ["own"] }, "paths": { "/a": { "get": { "parameters": parameters } } } })
}

#[test]
fn a_ref_stays_in_the_documents_folder() {
    let other = Server::start(|_| json_response(200, &json!({ "enum": ["leaked"] })));
    let site = site(json!({ "openapi": "api/main.json", "baseUrl": other.url }));
    site.write("outside.yaml", "enum: [leaked]");
    site.write("api-old/a.yaml", "enum: [leaked]");
    site.write(
        "api/parts/a b.yaml",
        "A: { anyOf: [{ $ref: '#/B' }, { $ref: '../main.json#/own' }] }\nB: { enum: [inside] }",
    );
    #[cfg(unix)]
    std::os::unix::fs::symlink(site.path("outside.yaml"), site.path("api/link.yaml")).unwrap();
    let absolute = site.path("outside.yaml").display().to_string();
    let references = [
        "parts/a%20b.yaml#/A",
        "../outside.yaml",
        "%2e%2e/outside.yaml",
        "..%2Foutside.yaml",
        "../api-old/a.yaml",
        "link.yaml",
        &absolute,
        &other.url,
    ];
    site.write("api/main.json", &referring_to(&references).to_string());
    let declared = declarations(&site);
    has!(declared, r#""inside" | "own""#);
    lacks!(declared, "leaked");
    has!(doctor(&site), "outside the document's folder");
    assert!(other.requests().is_empty());
}

#[test]
fn a_document_from_the_web_does_not_choose_where_a_credential_goes() {
    let other = Server::start(|_| json_response(200, &orders()));
    let elsewhere = other.url.clone();
    let host = Server::start(move |request| {
        let mut api = referring_to(&["part.json", "../above.json"]);
        match request.line.as_str() {
            "GET /docs/part.json" => api = json!({ "enum": ["inside"] }),
            "GET /docs/moved.json" => return response(302, &[("location", &elsewhere)], ""),
            "GET /docs/foreign.json" => api["servers"] = json!([{ "url": elsewhere }]),
            "GET /docs/upload.json" => {
                api["paths"]["/a"]["servers"] = json!([{ "url": elsewhere }])
            }
            _ => {
                let flows = json!({ "authorizationCode": { "tokenUrl": elsewhere } });
                api["components"]["securitySchemes"]["o"]["flows"] = flows;
                api["servers"] = json!([{ "url": "../v2" }]);
            }
        }
        json_response(200, &api)
    });
    let at = |file: &str, mut entry: Value| {
        entry["openapi"] = format!("{}/docs/{file}", host.url).into();
        entry["headers"] = json!({ "X-Key": "made-up-key" });
        site(entry)
    };
    has!(
        doctor(&at("own.json", json!({}))),
        &format!("at {}/v2", host.url)
    );
    has!(declarations(&at("own.json", json!({}))), "inside");
    assert!(
        host.requests()
            .iter()
            .all(|it| it.header("x-key") == "made-up-key" && it.line.contains("/docs/"))
    );

    has!(
        doctor(&at("own.json", json!({ "oauth": { "clientId": "me" } }))),
        "FAIL",
        "oauth.tokenUrl"
    );
    has!(
        doctor(&at("foreign.json", json!({}))),
        "FAIL",
        "another origin",
        "baseUrl"
    );
    has!(doctor(&at("moved.json", json!({}))), "FAIL", "baseUrl");
    let call = ["run", "-e", "await MCP.shop.getA()"];
    has!(
        at("upload.json", json!({})).complaint(1, &call),
        "is served by"
    );
    assert!(
        other
            .requests()
            .iter()
            .all(|it| it.header("x-key").is_empty())
    );

    let before = host.requests().len();
    at("foreign.json", json!({ "baseUrl": other.url })).output(&call);
    assert_eq!(
        other.requests().pop().unwrap().header("x-key"),
        "made-up-key"
    );
    assert_eq!(host.requests()[before].header("x-key"), "");
}

#[test]
fn an_mcp_server_may_have_these_keys_for_another_program() {
    let mut entry = codemode_fixtures::mock_server(&[]);
    for key in ["openapi", "baseUrl", "query", "basicAuth", "writes"] {
        entry[key] = json!([7]);
    }
    has!(doctor(&site(entry)), "ok   server shop");
}
