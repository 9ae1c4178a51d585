//! What a cell gets, and when a request is made again.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use codemode_fixtures::http::{Server, json_response, response};
use codemode_fixtures::{has, lacks};
use serde_json::json;

use super::{Shop, orders};

#[test]
fn any_body_is_a_value() {
    let cases = [
        (
            "application/json",
            "\u{FEFF}{ \"a\": [1] }",
            json!({ "a": [1] }),
        ),
        ("application/problem+json", "7", json!(7)),
        ("application/json", "not json", json!("not json")),
        ("application/json", "", json!(null)),
        ("text/plain", "007", json!("007")),
        ("text/html", "[1]", json!([1])),
        ("text/csv; charset=iso-8859-1", "é", json!("Ã©")),
        (
            "application/pdf",
            "hi",
            json!({ "mimeType": "application/pdf", "data": "aGk=" }),
        ),
    ];
    let answers = cases.clone();
    let mut shop = Shop::answering(orders(), json!({}), move |request| {
        let index: usize = request.line.rsplit('/').next().unwrap().parse().unwrap();
        let (media_type, body, _) = answers[index];
        response(200, &[("content-type", media_type)], body)
    });
    for (index, (media_type, _, wanted)) in cases.into_iter().enumerate() {
        let value = shop.value(&format!("(await shop.getOrder({{ id: {index} }})).value"));
        assert_eq!(value, wanted, "{media_type}");
    }
}

#[test]
fn a_result_has_its_status_and_headers_but_no_cookie() {
    let headers = [
        ("Link", "<a>"),
        ("Link", "<b>"),
        ("Set-Cookie", "session=1"),
    ];
    let mut shop = Shop::answering(orders(), json!({}), move |_| {
        response(404, &headers, "no such order")
    });
    let http = shop.value("(await shop.getOrder({ id: 1 })).http");
    assert_eq!(
        (&http["status"], &http["headers"]["link"]),
        (&json!(404), &json!("<a>, <b>"))
    );
    lacks!(http, "session");
    assert_eq!(
        shop.error("getOrder({ id: 1 })"),
        "HTTP 404 Not Found: no such order"
    );
}

#[test]
fn an_id_of_64_bits_keeps_every_digit() {
    let mut shop = Shop::answering(orders(), json!({}), |_| {
        json_response(200, &json!({ "id": u64::MAX - 1 }))
    });
    let id = "(await shop.getOrder({ id: 1 })).value.id";
    assert_eq!(
        shop.request(&format!("getOrder({{ id: {id} }})")).line,
        "GET /v2/orders/18446744073709551614"
    );
    assert_eq!(
        shop.request(&format!("createOrder({{ body: [{id}] }})"))
            .body,
        "[18446744073709551614]"
    );
}

#[test]
fn a_read_waits_as_it_is_told_and_a_write_goes_once() {
    let count = AtomicUsize::new(0);
    let mut shop = Shop::answering(orders(), json!({}), move |request| {
        let busy = |status, wait| response(status, &[("retry-after", wait)], "busy");
        match (request.line.as_str(), count.fetch_add(1, Relaxed)) {
            (_, 0) => busy(429, "0"),
            (_, 1) => busy(503, "Sun, 06 Nov 1994 08:49:37 GMT"),
            (_, 2) => json_response(200, &json!("at last")),
            ("GET /v2/orders/late", _) => busy(429, "3600"),
            _ => busy(503, "0"),
        }
    });
    assert_eq!(
        shop.value("(await shop.getOrder({ id: 1 })).value"),
        "at last"
    );
    for (call, requests, words) in [
        ("getOrder({ id: 1 })", 4, "503"),
        ("getOrder({ id: 'late' })", 1, "in 3600 s"),
        ("deleteOrder({ id: 1 })", 1, "503"),
    ] {
        let before = shop.lines().len();
        has!(shop.error(call), words);
        assert_eq!(shop.lines().len() - before, requests, "{call}");
    }
}

#[test]
fn only_a_read_follows_a_redirect_and_only_within_the_origin() {
    let other = Server::start(|_| response(200, &[], ""));
    let elsewhere = other.url.clone();
    let mut shop = Shop::answering(
        orders(),
        json!({ "query": { "key": "query-key" } }),
        move |request| {
            let to = |status, location| response(status, &[("location", location)], "");
            match request.line.trim_end_matches("?key=query-key") {
                "GET /v2/orders/old" => to(301, "new"),
                "GET /v2/orders/new" => response(200, &[], "found"),
                "GET /v2/orders/away" => to(302, &elsewhere),
                "POST /v2/orders" => to(303, "/v2/orders/new"),
                _ => to(307, "/v2/orders/again"),
            }
        },
    );
    assert_eq!(
        shop.request("getOrder({ id: 'old' })").line,
        "GET /v2/orders/new?key=query-key"
    );
    assert_eq!(
        shop.request("createOrder({ body: 1 })").line,
        "POST /v2/orders?key=query-key"
    );
    has!(shop.error("deleteOrder({ id: 1 })"), "307");
    assert_eq!(shop.lines().len(), 4);
    has!(shop.error("getOrder({ id: 'again' })"), "five times");
    has!(shop.error("getOrder({ id: 'away' })"), &other.url);
    assert!(other.requests().is_empty());
}

#[test]
fn a_huge_answer_is_refused() {
    let mut shop = Shop::answering(orders(), json!({}), |_| {
        response(200, &[], &"a".repeat(17 << 20))
    });
    has!(shop.error("getOrder({ id: 1 })"), "over 16 MiB");
    has!(
        shop.error("deleteOrder({ id: 1 })"),
        "over 16 MiB",
        "may have had its effect"
    );
}

#[test]
fn a_resumed_cell_makes_no_write_again() {
    let mut shop = Shop::answering(orders(), json!({}), |request| match request.line.as_str() {
        "POST /v2/orders" => response(201, &[("location", "/7")], ""),
        _ => "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\ncut".into(),
    });
    let code = "const made = await MCP.shop.createOrder({ body: 1 });
        await MCP.shop.deleteOrder({ id: 1 }).catch(() => {}); return made.http.headers.location";
    let failed = shop.gateway.exec(&format!("{code}.no.such"));
    let id = shop
        .gateway
        .call("exec", json!({ "code": code, "resume": failed["resume"] }));
    let resumed = shop.gateway.result(id);
    assert_eq!(resumed["value"], "/7", "{resumed}");
    assert_eq!(shop.lines(), ["POST /v2/orders", "DELETE /v2/orders/1"]);
}

#[test]
fn a_write_that_got_a_5xx_is_in_doubt_and_one_that_got_a_4xx_is_made_again() {
    for (status, sent) in [(409, 2), (500, 1), (503, 1), (504, 1)] {
        let answer = move |_: &_| response(status, &[], "no");
        let mut shop = Shop::answering(orders(), json!({}), answer);
        let code = "(await MCP.shop.deleteOrder({ id: 1 })).value";
        let failed = shop.gateway.exec(code);
        let again = json!({ "code": code, "resume": failed["resume"] });
        let id = shop.gateway.call("exec", again);
        assert_eq!(shop.gateway.result(id)["status"], "failed");
        assert_eq!(shop.lines().len(), sent, "{status}");
    }
}

#[test]
fn a_durable_cell_keeps_the_headers_that_it_has_read() {
    let shop = Shop::answering(orders(), json!({}), |_| {
        response(201, &[("location", "/7")], "")
    });
    let mut config: serde_json::Value = shop.site.read("config.json").parse().unwrap();
    config["tools"]["codeMode"]["durable"] = true.into();
    let mut first = crate::durable::serve(&shop.site, &config);
    let waiting = first.exec(
        "const made = await MCP.shop.createOrder({ body: 1 });
        await yield_control(); return made.http.headers.location",
    );
    drop(first);
    assert_eq!(
        crate::durable::serve(&shop.site, &config).settle(waiting)["value"],
        "/7"
    );
    assert_eq!(shop.lines().len(), 1);
}
