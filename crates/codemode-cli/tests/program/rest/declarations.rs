//! What a model reads of an operation.

use codemode_fixtures::http::json_response;
use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{has, lacks};
use serde_json::{Map, Value, json};

use super::{Shop, document, orders};
use crate::site::codemode;

fn reference(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

/// An API whose one operation, `op`, takes and gives this schema.
fn exchanging(schema: &Value, schemas: Value) -> Shop {
    let content = json!({ "content": { "application/json": { "schema": schema } } });
    let operation = json!({
        "operationId": "op",
        "summary": "Ships a parcel. */",
        "requestBody": content,
        "responses": { "201": content, "404": { "content": { "text/plain": { "schema": {} } } } },
    });
    let mut api = document(json!({ "/a": { "post": operation } }));
    api["components"]["schemas"] = schemas;
    Shop::new(api, json!({}))
}

fn header(shop: &mut Shop, name: &str) -> String {
    let header = shop.value(&format!("(await shop.$api({name:?})).header"));
    header.as_str().unwrap().into()
}

fn wide(count: usize, property: impl Fn(usize) -> Value) -> Value {
    let properties: Map<_, _> = (0..count)
        .map(|index| (format!("field{index}"), property(index)))
        .collect();
    json!({ "type": "object", "properties": properties })
}

fn parcels() -> Shop {
    let parcel = json!({
        "required": ["id", "grams"],
        "properties": {
            "id": { "type": "string", "readOnly": true },
            "grams": reference("grams"),
            "inner": { "nullable": true, "allOf": [reference("small-parcel")] },
        },
    });
    let schemas =
        json!({ "small-parcel": parcel, "grams": { "type": "integer", "description": "Gross." } });
    exchanging(&reference("small-parcel"), schemas)
}

#[test]
fn a_declaration_has_the_types_of_input_and_response() {
    let mut shop = parcels();
    let declared = header(&mut shop, "op");
    has!(
        declared,
        "Ships a parcel. *\\/\n     * POST /a */",
        "op(input?: { body?: shop_SmallParcel }): Promise<HttpResult<shop_SmallParcel>>",
        "/** Read-only. */\n  id?: string;",
        "/** Gross. */\n  grams: number;",
        "inner?: shop_SmallParcel | null;"
    );
    assert_eq!(declared.matches("type shop_").count(), 1);
    let found = shop.value("(await MCP.$search('ship parcels'))[0]");
    has!(found, "MCP.shop.op", "grams: number");
    has!(shop.gateway.request("tools/list", json!({})), ".http");
}

#[test]
fn a_schema_that_leaves_the_gateway_stands_alone() {
    let mut shop = parcels();
    let schema = shop.value("(await shop.$api('op', { schema: true })).schemas.op");
    assert_eq!(schema["$defs"]["SmallParcel"]["required"], json!(["grams"]));

    let mut config: Value = shop.site.read("config.json").parse().unwrap();
    config["tools"]["codeMode"] = false.into();
    let listed = Gateway::start(codemode(), &config).request("tools/list", json!({}));
    has!(listed, "shop__op", "\"$defs\":{\"SmallParcel\"");
}

#[test]
fn what_a_declaration_leaves_out_can_be_looked_up() {
    let text = json!({ "type": "string", "description": "Some words. ".repeat(9) });
    let mut named = json!({});
    for level in 0..40 {
        let next = |index| reference(&format!("Node{}", (level + index + 1) % 40));
        named[format!("Node{level}")] =
            wide(
                20,
                |index| if index < 2 { next(index) } else { text.clone() },
            );
    }
    named["Node39"]["properties"]["needle"] = text.clone();
    let needle = json!({ "properties": { "needle": text } });
    let deep = (0..45).fold(needle.clone(), |inner, _| wide(1, |_| inner.clone()));
    let broad = wide(1500, |index| {
        if index == 1499 {
            needle.clone()
        } else {
            text.clone()
        }
    });
    let choices: Vec<_> = (0..5000)
        .map(|index| format!("choice{index}"))
        .chain(["needle".into()])
        .collect();

    for schema in [reference("Node0"), deep, broad, json!({ "enum": choices })] {
        let mut shop = exchanging(&schema, named.clone());
        let declared = header(&mut shop, "op");
        assert!(declared.len() <= 16_000, "{}", declared.len());
        let reached = shop.gateway.value(
            r"const names = new Set(['op']);
            for (const name of names) {
                const { header } = await MCP.shop.$api(name);
                if (header.includes('needle')) return true;
                for (const [, cut] of header.matchAll(/^type (\w+) = unknown;/gm)) names.add(cut);
            }",
        );
        assert_eq!(reached, true, "{declared}");
    }
}

#[test]
fn a_type_is_found_by_its_name_in_the_document() {
    let mut shop = parcels();
    for name in ["small-parcel", "SmallParcel", "shop_SmallParcel"] {
        assert!(
            header(&mut shop, name).starts_with("type shop_SmallParcel = {"),
            "{name}"
        );
    }
    has!(shop.error("$api('LargeParcel')"), "LargeParcel");
}

#[test]
fn an_input_with_too_many_parameters_is_cut() {
    let parameter = |index| json!({ "name": format!("p{index}"), "in": "query", "description": "é".repeat(300) });
    let parameters: Vec<_> = (0..1000).map(parameter).collect();
    let paths = json!({ "/a/{id}": { "get": { "operationId": "op", "parameters": parameters } } });
    let mut shop = Shop::new(document(paths), json!({}));
    let declared = header(&mut shop, "op");
    assert!(declared.len() <= 16_000, "{}", declared.len());
    has!(declared, "id: string", "p0?", "{ schema: true }");
    has!(
        shop.value("(await shop.$api('op', { schema: true })).schemas.op.properties.p999"),
        "é"
    );
}

#[test]
fn a_response_with_no_schema_is_learned() {
    let mut shop = Shop::answering(orders(), json!({}), |_| {
        json_response(200, &json!({ "cents": 5 }))
    });
    lacks!(header(&mut shop, "getOrder"), "cents");
    shop.request("getOrder({ id: 1 })");
    has!(
        header(&mut shop, "getOrder"),
        "HttpResult</* observed */ { cents: number }>"
    );
}

#[test]
fn a_result_has_no_type_that_its_document_does_not_promise() {
    let data = json!({ "content": { "text/plain": { "schema": { "type": "array" } } } });
    for (responses, result) in [
        (json!({ "204": {} }), "HttpResult<null>"),
        (json!({ "200": {}, "204": {} }), "HttpResult"),
        (json!({ "302": {}, "default": data }), "HttpResult"),
        (
            json!({ "200": data, "204": {} }),
            "HttpResult<Array<unknown> | null>",
        ),
    ] {
        let mut shop = Shop::new(
            document(json!({ "/a": { "get": { "responses": responses } } })),
            json!({}),
        );
        has!(header(&mut shop, "getA"), &format!("Promise<{result}>;"));
    }
}
