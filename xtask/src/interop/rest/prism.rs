//! Prism reads each style of parameter back, and checks it against the very value that was given.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use codemode_fixtures::stdio::Gateway;
use serde_json::{Map, Value, json};

use crate::interop::{Listening, free_port};
use crate::tools;

const ALL: &[&str] = &["string", "array", "object"];
/// With the types that Prism can read in that style. A comma in a path makes it crash, and it
/// looks for the `%20` of `spaceDelimited` after it has decoded that.
const STYLES: [(&str, &str, bool, &[&str]); 14] = [
    ("path", "simple", false, &["string"]),
    ("path", "simple", true, &["string"]),
    ("path", "label", false, &["string"]),
    ("path", "label", true, &["string", "array"]),
    ("path", "matrix", false, &["string"]),
    ("path", "matrix", true, ALL),
    ("query", "form", false, ALL),
    ("query", "form", true, ALL),
    ("query", "pipeDelimited", false, &["array"]),
    ("query", "deepObject", true, &["object"]),
    ("header", "simple", false, ALL),
    ("header", "simple", true, ALL),
    ("cookie", "form", false, &["string"]),
    ("cookie", "form", true, &["string"]),
];

/// A value, and a schema that allows no other.
fn sample(kind: &str) -> (Value, Value) {
    let only = |text| json!({ "type": "string", "enum": [text] });
    match kind {
        "string" => (json!("blue"), only("blue")),
        "array" => (
            json!(["red", "red"]),
            json!({ "type": "array", "minItems": 2, "items": only("red") }),
        ),
        _ => {
            let properties = json!({ "r": only("x"), "g": only("y") });
            let schema =
                json!({ "type": "object", "required": ["r", "g"], "properties": properties });
            (json!({ "r": "x", "g": "y" }), schema)
        }
    }
}

pub(super) fn check(program: &Path) -> Result<()> {
    let mut paths = json!({});
    let mut inputs = Map::new();
    let responses = json!({ "204": { "description": "Accepted." } });
    for (place, style, explode, kinds) in STYLES {
        for kind in kinds {
            let (value, schema) = sample(kind);
            let name = format!("{place}-{style}-{explode}-{kind}");
            let path = format!("/{name}{}", if place == "path" { "/{p}" } else { "" });
            let parameter = json!({ "name": "p", "in": place, "required": true, "style": style, "explode": explode, "schema": schema });
            paths[path]["get"] =
                json!({ "operationId": name, "parameters": [parameter], "responses": responses });
            inputs.insert(name, json!({ "p": value }));
        }
    }
    for (name, media_type) in [
        ("json", "application/json"),
        ("form", "application/x-www-form-urlencoded"),
        ("multipart", "multipart/form-data"),
    ] {
        let (value, schema) = sample("object");
        let body = json!({ "required": true, "content": { media_type: { "schema": schema } } });
        paths[format!("/{name}")]["post"] =
            json!({ "operationId": name, "requestBody": body, "responses": responses });
        inputs.insert(name.into(), json!({ "body": value }));
    }
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("styles.json");
    let info = json!({ "title": "Styles", "version": "1" });
    fs::write(
        &file,
        json!({ "openapi": "3.0.3", "info": info, "paths": paths }).to_string(),
    )?;

    let port = free_port()?;
    let mut prism = Command::new(
        tools::large_npm_package("prism", "@stoplight/prism-cli@5.16.0")?.join(".bin/prism"),
    );
    prism
        .args(["mock", "--multiprocess=false", "--port", &port.to_string()])
        .arg(&file);
    let _server = Listening::start(&mut prism, port)?;
    let entry = json!({ "openapi": file, "baseUrl": format!("http://127.0.0.1:{port}"), "writes": "allow" });
    let mut gateway = Gateway::start(program, &json!({ "mcpServers": { "api": entry } }));
    let count = inputs.len();
    for (name, input) in inputs {
        let mut call = |input: &str| gateway.value(&format!("return MCP.api[{name:?}]({input})"));
        let accepted = call(&input.to_string());
        ensure!(accepted["http"]["status"] == 204, "{name}: {accepted}");
        let other = input
            .to_string()
            .replace("blue", "red")
            .replace("\"red\"]", "\"x\"]")
            .replace("\"y\"", "\"x\"");
        // Prism does not look into cookies.
        let refused = call(&other);
        ensure!(
            name.starts_with("cookie") || refused["http"]["status"] == 422,
            "{name} takes {other} too"
        );
    }
    println!("     Prism accepts {count} kinds of request");
    Ok(())
}
