//! Credentials come from the config, and stay out of the model's sight.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use codemode_fixtures::http::{Request, json_response, response};
use codemode_fixtures::{has, lacks};
use serde_json::{Value, json};

use super::{Shop, document, orders};
use crate::logins::sign_in;
use crate::remote::{form, protected};
use crate::site::finish;

fn keys() -> Value {
    json!({
        "headers": { "X-Api-Key": "header/key==", "Cookie": "sid=cookie-key", "X-Version": "2026-01-01" },
        "query": { "appid": "query key" },
        "basicAuth": { "username": "me", "password": "a-password" },
    })
}

fn with_parameters() -> Value {
    let named = |name, place| json!({ "name": name, "in": place, "required": name != "more" });
    let parameters = [
        named("x_api_key", "header"),
        named("Authorization", "header"),
        named("appid", "query"),
        named("sid", "cookie"),
        named("theme", "cookie"),
        named("more", "query"),
    ];
    let mut api =
        document(json!({ "/me": { "get": { "operationId": "me", "parameters": parameters } } }));
    api["components"]["securitySchemes"]["key"] =
        json!({ "type": "apiKey", "in": "query", "name": "appid" });
    api
}

#[test]
fn a_cell_cannot_replace_them() {
    let mut shop = Shop::new(with_parameters(), keys());
    lacks!(
        shop.value("(await shop.$api('me')).header"),
        "api_key",
        "Authorization",
        "appid",
        "sid"
    );
    let request =
        shop.request("me({ x_api_key: 1, Authorization: 1, appid: 1, sid: 1, theme: 'a; sid=1' })");
    assert_eq!(request.line, "GET /v2/me?appid=query+key");
    assert_eq!(request.header("x-api-key"), "header/key==");
    assert_eq!(request.header("x_api_key"), "");
    assert_eq!(
        request.header("authorization"),
        "Basic bWU6YS1wYXNzd29yZA=="
    );
    assert_eq!(
        request.header("cookie"),
        "sid=cookie-key; theme=a%3B%20sid%3D1"
    );
    for input in [
        "theme: 1, more: { APPID: 1 }",
        "theme: 1, more: { 'appid[]': 1 }",
        "theme: { sid: 1 }",
    ] {
        has!(
            shop.error(&format!("me({{ {input} }})")),
            "only the config sets"
        );
    }
}

#[test]
fn an_echo_does_not_show_them() {
    let echo = |request: &Request| {
        let (status, media_type) = match request.header("cookie").rsplit('=').next() {
            Some("error") => (400, "application/json"),
            Some("binary") => (200, "application/pdf"),
            _ => (200, "application/json"),
        };
        let mut body =
            json!([request.line, request.headers, "a-password", "query key"]).to_string();
        if media_type == "application/json" {
            body = body.replace('/', "\\/").replace('=', "\\u003d");
        }
        response(
            status,
            &[("content-type", media_type), ("link", &request.line)],
            &body,
        )
    };
    let mut shop = Shop::answering(with_parameters(), keys(), echo);
    for theme in ["fine", "error", "binary"] {
        let result = shop.value(&format!("shop.me({{ theme: '{theme}' }})"));
        has!(result, "[redacted]", "2026-01-01");
        lacks!(
            result,
            "header/key",
            "header\\\\/key",
            "cookie-key",
            "query+key",
            "query key",
            "a-password",
            "bWU6"
        );
    }
}

#[test]
fn those_in_the_base_url_are_sent_and_not_shown() {
    let shop = Shop::new(orders(), json!({}));
    let base_url = shop.api.url.replace("//", "//me:a-password@") + "/v3?api_key=query-key";
    let mut through = Shop::new(orders(), json!({ "baseUrl": base_url }));
    through.value("(await shop.getOrder({ id: 1 })).value");
    let request = &shop.api.requests()[0];
    assert_eq!(request.line, "GET /v3/orders/1?api_key=query-key");
    assert_eq!(
        request.header("authorization"),
        "Basic bWU6YS1wYXNzd29yZA=="
    );
    let report = through.site.output(&["doctor"]);
    has!(
        report,
        &format!("3 tools, OpenAPI 3.0.3 at {}/v3\n", shop.api.url)
    );
}

#[test]
fn client_credentials_come_from_the_documents_token_url() {
    let mut api = orders();
    api["components"]["securitySchemes"]["o"] =
        json!({ "type": "oauth2", "flows": { "clientCredentials": { "tokenUrl": "/token" } } });
    let oauth =
        json!({ "grant": "client_credentials", "clientId": "me", "clientSecret": "client-secret" });
    let issued = AtomicUsize::new(0);
    let mut shop = Shop::answering(api, json!({ "oauth": oauth }), move |request| {
        if request.line == "POST /token" && form(&request.body)["client_secret"] == "client-secret"
        {
            let token = format!("token-{}", issued.fetch_add(1, Relaxed));
            return json_response(
                200,
                &json!({ "access_token": token, "token_type": "Bearer" }),
            );
        }
        match (request.header("authorization"), request.line.as_str()) {
            ("Bearer token-0", _) | ("Bearer token-1", "POST /v2/orders") => response(401, &[], ""),
            (token, _) => response(200, &[], token),
        }
    });
    assert_eq!(
        shop.value("(await shop.getOrder({ id: 1 })).value"),
        "Bearer [redacted]"
    );
    has!(shop.error("createOrder({ body: 1 })"), "401", "once more");
    assert_eq!(
        shop.request("createOrder({ body: 1 })")
            .header("authorization"),
        "Bearer token-2"
    );
    assert_eq!(
        shop.lines()
            .iter()
            .filter(|line| *line == "POST /v2/orders")
            .count(),
        2
    );
}

#[test]
fn a_running_gateway_picks_up_a_login() {
    let mut shop = Shop::answering(
        orders(),
        json!({ "baseUrl": "ORIGIN/mcp" }),
        |request| match (request.line.as_str(), request.header("authorization")) {
            ("GET /mcp/orders/1", "") => response(401, &[], ""),
            ("GET /mcp/orders/1", _) => response(200, &[], "mine"),
            _ => protected(request),
        },
    );
    has!(shop.error("getOrder({ id: 1 })"), "codemode login shop");
    sign_in(&shop.site, "shop", "the-code");
    assert_eq!(shop.value("(await shop.getOrder({ id: 1 })).value"), "mine");
    lacks!(shop.lines().join("\n"), "POST /mcp");
}

#[test]
fn one_in_the_path_is_not_shown() {
    let echo = |request: &Request| response(200, &[], &request.line);
    let shop = Shop::answering(
        orders(),
        json!({ "baseUrl": "ORIGIN/bot${BOT_TOKEN}" }),
        echo,
    );
    let mut run = shop
        .site
        .command(&["run", "-e", "return MCP.shop.getOrder({ id: 1 })"]);
    has!(
        finish(run.env("BOT_TOKEN", "path-key"), "").stdout,
        "GET /bot[redacted]/orders/1"
    );
}
