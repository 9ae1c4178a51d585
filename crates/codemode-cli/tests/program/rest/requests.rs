//! What is sent.

use codemode_fixtures::{has, lacks};
use serde_json::{Value, json};

use super::{Shop, document, orders};

const VALUES: [&str; 3] = ["'a b'", "['x', 7]", "{ r: 1, g: 'é' }"];

#[test]
fn each_style_is_written_as_the_specification_says() {
    let styles = [
        ("path", "simple", false, ["a%20b", "x,7", "r,1,g,%C3%A9"]),
        ("path", "simple", true, ["a%20b", "x,7", "r=1,g=%C3%A9"]),
        ("path", "label", false, [".a%20b", ".x,7", ".r,1,g,%C3%A9"]),
        ("path", "label", true, [".a%20b", ".x.7", ".r=1.g=%C3%A9"]),
        (
            "path",
            "matrix",
            false,
            [";p=a%20b", ";p=x,7", ";p=r,1,g,%C3%A9"],
        ),
        (
            "path",
            "matrix",
            true,
            [";p=a%20b", ";p=x;p=7", ";r=1;g=%C3%A9"],
        ),
        (
            "query",
            "form",
            false,
            ["p=a%20b", "p=x,7", "p=r,1,g,%C3%A9"],
        ),
        (
            "query",
            "form",
            true,
            ["p=a%20b", "p=x&p=7", "r=1&g=%C3%A9"],
        ),
        (
            "query",
            "spaceDelimited",
            false,
            ["p=a%20b", "p=x%207", "p=r%201%20g%20%C3%A9"],
        ),
        (
            "query",
            "pipeDelimited",
            false,
            ["p=a%20b", "p=x%7C7", "p=r%7C1%7Cg%7C%C3%A9"],
        ),
        (
            "query",
            "deepObject",
            true,
            [
                "p=a%20b",
                "p%5B0%5D=x&p%5B1%5D=7",
                "p%5Br%5D=1&p%5Bg%5D=%C3%A9",
            ],
        ),
        ("header", "simple", false, ["a b", "x,7", "r,1,g,é"]),
        ("header", "simple", true, ["a b", "x,7", "r=1,g=é"]),
        (
            "cookie",
            "form",
            false,
            ["p=a%20b", "p=x,7", "p=r,1,g,%C3%A9"],
        ),
        (
            "cookie",
            "form",
            true,
            ["p=a%20b", "p=x; p=7", "r=1; g=%C3%A9"],
        ),
    ];
    let mut paths = json!({});
    for (index, (place, style, explode, _)) in styles.iter().enumerate() {
        let parameter = json!({ "name": "p", "in": place, "style": style, "explode": explode });
        let path = format!("/{index}/{}", if *place == "path" { "{p}" } else { "" });
        paths[path]["get"] =
            json!({ "operationId": format!("op{index}"), "parameters": [parameter] });
    }
    let mut shop = Shop::new(document(paths), json!({}));
    for (index, (place, style, _, wanted)) in styles.into_iter().enumerate() {
        for (value, wanted) in VALUES.into_iter().zip(wanted) {
            let request = shop.request(&format!("op{index}({{ p: {value} }})"));
            let written = match place {
                "header" => request.header("p"),
                "cookie" => request.header("cookie"),
                _ => request.line.rsplit(['/', '?']).next().unwrap(),
            };
            assert_eq!(written, wanted, "{place} {style} {value}");
        }
    }
}

#[test]
fn a_query_takes_json_and_reserved_characters_where_it_says_so() {
    let parameters = json!([
        { "name": "filter", "in": "query", "content": { "application/json": {} } },
        { "name": "path", "in": "query", "allowReserved": true },
        { "name": "unset", "in": "query" },
    ]);
    let paths = json!({ "/find?v=1#second": { "get": { "operationId": "find", "parameters": parameters } } });
    let mut shop = Shop::new(document(paths), json!({}));
    let request = shop.request("find({ filter: { a: 1 }, path: 'a/b&c=#', unset: null })");
    assert_eq!(
        request.line,
        "GET /v2/find?v=1&filter=%7B%22a%22%3A1%7D&path=a/b%26c%3D%23"
    );
}

#[test]
fn names_that_clash_get_their_place() {
    let named = |name, place| json!({ "name": name, "in": place, "schema": { "type": "string" } });
    let paths = json!({ "/a/{id}": {
        "parameters": [named("id", "query"), { "name": "body", "in": "query", "required": true }],
        "post": {
            "operationId": "op",
            "parameters": [named("id", "header"), named("id", "path"), named("body", "query")],
            "requestBody": { "content": { "application/json": {} } },
        },
    } });
    let mut shop = Shop::new(document(paths), json!({}));
    has!(
        shop.value("(await shop.$api('op')).header"),
        "id: string",
        "The query parameter id.",
        "id_query?: string",
        "id_header?",
        "body_query?: string"
    );
    let request = shop.request("op({ id: 1, id_query: 2, id_header: 3, body_query: 4, body: 5 })");
    assert_eq!(request.line, "POST /v2/a/1?id=2&body=4");
    assert_eq!((request.header("id"), request.body.as_str()), ("3", "5"));
}

fn taking(content: Value) -> Shop {
    let operation = json!({ "operationId": "op", "requestBody": { "content": content } });
    Shop::new(document(json!({ "/a": { "post": operation } })), json!({}))
}

#[test]
fn a_form_follows_its_encoding() {
    let encoding = json!({ "cart": { "style": "deepObject" }, "tags": { "explode": false } });
    let mut shop = taking(json!({ "application/x-www-form-urlencoded": { "encoding": encoding } }));
    let request = shop.request("op({ body: { a: 'x&y', b: [1, 2], c: { d: 1 }, tags: ['p', 'q'], cart: { items: [{ n: 2 }] } } })");
    assert_eq!(
        request.header("content-type"),
        "application/x-www-form-urlencoded"
    );
    assert_eq!(
        request.body,
        "a=x%26y&b=1&b=2&c=%7B%22d%22%3A1%7D&tags=p,q&cart%5Bitems%5D%5B0%5D%5Bn%5D=2"
    );
    has!(shop.error("op({ body: 'a=1' })"), "must be an object");
}

#[test]
fn a_multipart_body_has_files_and_fields() {
    let files = json!({ "type": "array", "items": { "type": "string", "format": "binary" } });
    let schema = json!({ "allOf": [{ "properties": { "files": files } }] });
    let mut shop = taking(json!({ "multipart/form-data": { "schema": schema } }));
    let request = shop.request(
        "op({ body: { n: 1, about: { a: 1 }, files: ['text', Buffer.from('bytes'),
            { data: 'aGk=', filename: 'a b.txt', mimeType: 'text/plain' }] } })",
    );
    has!(
        request.header("content-type"),
        "multipart/form-data; boundary="
    );
    has!(
        request.body,
        "name=\"n\"\r\n\r\n1\r\n",
        "name=\"about\"\r\nContent-Type: application/json\r\n\r\n{\"a\":1}\r\n",
        "name=\"files\"; filename=\"files\"\r\nContent-Type: application/octet-stream\r\n\r\ntext\r\n",
        "\r\n\r\nbytes\r\n",
        "filename=\"a b.txt\"\r\nContent-Type: text/plain\r\n\r\nhi\r\n"
    );
    for body in [
        "{ 'a\"\\r\\nX: 1': 1 }",
        "{ files: { data: '', filename: 'a\\nb' } }",
    ] {
        has!(shop.error(&format!("op({{ body: {body} }})")), "line break");
    }
}

#[test]
fn json_is_preferred_and_other_bodies_go_as_they_are() {
    let sent = |content, body: &str| {
        let request = taking(content).request(&format!("op({{ body: {body} }})"));
        format!("{} {}", request.header("content-type"), request.body)
    };
    assert_eq!(
        sent(json!({ "text/xml": {}, "application/json": {} }), "'a'"),
        "application/json \"a\""
    );
    assert_eq!(sent(json!({ "text/xml": {} }), "'<a/>'"), "text/xml <a/>");
    assert_eq!(
        sent(
            json!({ "image/*": {} }),
            "{ data: 'aGk=', mimeType: 'image/png' }"
        ),
        "image/png hi"
    );
}

#[test]
fn swagger_has_its_own_parameters_and_bodies() {
    let list = |name, format| json!({ "name": name, "in": "query", "type": "array", "collectionFormat": format });
    let api = json!({
        "swagger": "2.0",
        "paths": { "/a": {
            "get": { "operationId": "list", "parameters": [list("a", "csv"), list("b", "multi"), list("c", "tsv")] },
            "put": { "operationId": "put", "parameters": [{ "name": "pet", "in": "body", "schema": {} }] },
            "post": { "operationId": "form", "parameters": [{ "name": "n", "in": "formData", "type": "integer" }] },
            "patch": { "operationId": "upload", "parameters": [{ "name": "f", "in": "formData", "type": "file" }] },
        } },
    });
    let mut shop = Shop::new(api, json!({ "baseUrl": "ORIGIN/v1/" }));
    let listed = shop.request("list({ a: [1, 2], b: [1, 2], c: [1, 2] })");
    assert_eq!(listed.line, "GET /v1/a?a=1,2&b=1&b=2&c=1%092");
    assert_eq!(
        shop.request("put({ body: { a: 1 } })").json(),
        json!({ "a": 1 })
    );
    assert_eq!(shop.request("form({ body: { n: 1 } })").body, "n=1");
    has!(
        shop.request("upload({ body: { f: 'hi' } })").body,
        "filename=\"f\""
    );
}

#[test]
fn no_parameter_changes_the_path_or_another_header() {
    let mut api = orders();
    api["paths"]["/orders/export"]["get"] = json!({ "operationId": "export" });
    api["paths"]["/orders/{id}"]["get"]["parameters"] =
        json!([{ "name": "X-Note", "in": "header" }, { "name": "Host", "in": "header" }]);
    let mut shop = Shop::new(api, json!({ "excludeTools": ["export"] }));
    for id in [
        "''",
        "'.'",
        "'..'",
        "'/'",
        "'../admin'",
        "'a\\\\..'",
        "[]",
        "['..']",
    ] {
        has!(
            shop.error(&format!("getOrder({{ id: {id} }})")),
            "would change the path"
        );
    }
    for call in ["getOrder({ id: 'export' })", "getOrder({ id: 'Export' })"] {
        has!(shop.error(call), "another operation, /orders/export");
    }
    has!(
        shop.error("getOrder({ id: 1, 'X-Note': 'a\\r\\nX-Admin: 1' })"),
        "X-Note"
    );
    has!(
        shop.error("getOrder({ id: 1, colour: 1 })"),
        "colour",
        "{ id, X-Note }"
    );
    has!(shop.error("getOrder({ id: 'a'.repeat(70000) })"), "64 KiB");
    assert!(shop.lines().is_empty());

    let request = shop.request("getOrder({ id: '%2e%2e/a?b#c@d', Host: 'other.example' })");
    assert_eq!(request.line, "GET /v2/orders/%252e%252e%2Fa%3Fb%23c%40d");
    lacks!(request.header("host"), "other");
    assert_eq!(
        shop.request("deleteOrder({ id: 'export' })").line,
        "DELETE /v2/orders/export"
    );
}

#[test]
fn writes_are_asked_about_allowed_or_hidden() {
    let mut asking = Shop::new(orders(), json!({ "writes": null }));
    has!(asking.error("deleteOrder({ id: 1 })"), "approval");
    asking.request("getOrder({ id: 1 })");
    assert_eq!(asking.lines(), ["GET /v2/orders/1"]);

    let mut denying = Shop::new(orders(), json!({ "writes": "deny" }));
    assert_eq!(denying.value("Object.keys(shop)"), json!(["getOrder"]));

    let mut misspelt = Shop::new(orders(), json!({ "writes": "never" }));
    has!(
        misspelt.value("(await MCP.$api()).servers[0].problem"),
        "writes",
        "deny"
    );
}

#[test]
fn a_parameter_cannot_add_another_operations_suffix() {
    let paths = json!({
        "/pulls/{n}": { "get": { "operationId": "pull" } },
        "/pulls/{id}.diff": { "get": { "operationId": "diff" } },
        "/pulls/{n}:purge": { "get": { "operationId": "purge" } },
    });
    let mut shop = Shop::new(document(paths), json!({}));
    has!(shop.error("pull({ n: '5.diff' })"), "/pulls/{id}.diff");
    has!(shop.error("pull({ n: '5:purge' })"), "/pulls/{n}:purge");
    assert_eq!(shop.request("pull({ n: '5.1' })").line, "GET /v2/pulls/5.1");
    assert_eq!(shop.request("diff({ id: 5 })").line, "GET /v2/pulls/5.diff");
}

#[test]
fn sloppy_documents_give_the_request_that_they_mean() {
    let named = |name, place| json!({ "name": name, "in": place });
    let parameters = [
        named("id", "path"),
        named("page[number]", "query"),
        named("X-HTTP-Method-Override", "header"),
    ];
    let types = json!({ "application/json-patch+json": {}, "application/json": {} });
    let picture = json!({ "anyOf": [{ "type": "null" }, { "contentMediaType": "image/png" }] });
    let form =
        json!({ "multipart/form-data": { "schema": { "properties": { "picture": picture } } } });
    let mut api = document(json!({
        "/users/:id": { "get": { "operationId": "user", "parameters": parameters } },
        "/a": { "$ref": "#/item", "put": { "requestBody": { "content": types } } },
        "/b": { "put": { "parameters": {}, "requestBody": { "content": form } } },
    }));
    api["item"] = json!({ "post": { "requestBody": { "required": true, "content": {} } } });
    let mut shop = Shop::new(api, json!({ "query": { "page[size]": 9 } }));

    let request =
        shop.request("user({ id: 1, 'page[number]': 2, 'X-HTTP-Method-Override': 'DELETE' })");
    assert_eq!(
        request.line,
        "GET /v2/users/1?page%5Bnumber%5D=2&page%5Bsize%5D=9"
    );
    assert_eq!(request.header("x-http-method-override"), "");
    has!(shop.error("user({ id: 1, accept: 'text/csv' })"), "no key");
    assert_eq!(
        shop.request("putA({ body: 1 })").header("content-type"),
        "application/json"
    );
    assert_eq!(shop.request("postA({ body: 1 })").body, "1");
    let request = shop.request("putB({ body: { picture: 'a', other: Buffer.from('b') } })");
    assert_eq!(request.body.matches("filename=").count(), 2);
}
