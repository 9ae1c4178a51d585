//! Damaged documents and inputs.

use codemode_fixtures::{lacks, noise};
use serde_json::json;

use super::{Shop, document};

const WORDS: &str = "$ref #/components/schemas/Order #/paths ~1 allOf oneOf properties items type \
    object array in name path query header cookie body formData style explode deepObject matrix \
    label spaceDelimited content schema multipart/form-data application/x-www-form-urlencoded \
    swagger 2.0 get post parameters requestBody required {id} {} id tags .. ? #";

#[test]
fn noise_in_a_document_or_an_input_sends_no_request_outside_the_api() {
    let order = json!({ "$ref": "#/components/schemas/Order" });
    let parameters = json!([
        { "name": "id", "in": "path", "style": "simple" },
        { "name": "tags", "in": "query", "style": "form", "explode": false, "schema": order },
        { "name": "name", "in": "header" },
    ]);
    let body = json!({ "content": { "multipart/form-data": { "schema": order } } });
    let answers = json!({ "200": { "content": { "application/json": { "schema": order } } } });
    let mut api = document(json!({ "/orders/{id}.json": {
        "parameters": parameters,
        "get": { "responses": answers },
        "post": { "requestBody": body },
    } }));
    api["components"]["schemas"]["Order"] =
        json!({ "properties": { "items": { "items": order } } });
    let input = json!({ "id": ["a"], "tags": { "type": 1 }, "name": "b" });

    let mut sent = 0;
    for mut noise in noise::rounds(10, WORDS) {
        let mut shop = Shop::new(noise.damaged(&api), json!({ "baseUrl": "ORIGIN/v2" }));
        let inputs: Vec<_> = (0..20).map(|_| noise.damaged(&input)).collect();
        shop.value(&format!(
            "Promise.allSettled(Object.keys(shop ?? {{}}).flatMap(name => [
                shop.$api(name),
                ...{}.flatMap(it => [shop[name](it), shop[name]({{ id: 1, body: it }})]),
            ])).then(it => it.length)",
            json!(inputs)
        ));
        lacks!(shop.gateway.log(), "panicked");
        for line in shop.lines() {
            assert!(line.contains(" /v2"), "{line}");
            sent += 1;
        }
    }
    assert!(sent > 100, "only {sent} requests went out");
}
