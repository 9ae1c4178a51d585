//! What an operation takes as its body, and what it gives.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::parameters::{self, Declared};
use super::schemas::{Schemas, described, file, is_file};
use super::written::Written;
use crate::document::{Document, items, members};
use crate::media::Media;
use crate::operation::{Body, Field, Place};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";
/// Of the fields of a form that are looked at, and of an operation's media types and responses.
const MAX_ENTRIES: usize = 2000;

pub(super) struct Request {
    pub body: Body,
    pub schema: Value,
    pub is_required: bool,
}

pub(super) fn request<'d>(
    written: &Written<'d>,
    declared: &Declared<'d>,
    schemas: &mut Schemas<'d>,
    operation: &str,
) -> Result<Option<Request>, String> {
    let document = schemas.document;
    let hint = format!("{operation} body");
    let consumes = swagger_types(written, document, "consumes");
    if !declared.form.is_empty() {
        return Ok(Some(swagger_form(declared, &consumes, schemas, &hint)));
    }
    let (owner, media_type, content) = match declared.body {
        Some(parameter) => (parameter, Media::best(consumes).unwrap_or(JSON), parameter),
        None => {
            let owner = document.follow(&written.own["requestBody"])?;
            let unsaid = (owner["required"] == true).then_some((JSON, &Value::Null));
            let Some((media_type, content)) = best_content(owner).or(unsaid) else {
                return Ok(None);
            };
            (owner, media_type, content)
        }
    };
    let written_schema = &content["schema"];
    let (media_type, media) = match Media::of(media_type) {
        Media::Unstated if is_file(document.follow(written_schema).unwrap_or(&Value::Null)) => {
            (media_type, Media::Binary)
        }
        Media::Unstated => (JSON, Media::Json),
        media => (media_type, media),
    };
    let mut fields = HashMap::new();
    let schema = match media {
        Media::Text => json!({ "type": "string", "format": media_type }),
        Media::Binary => file(),
        Media::Form | Media::Multipart => {
            fields = form_fields(content, document);
            schemas.convert(written_schema, &hint)
        }
        Media::Json | Media::Unstated => schemas.convert(written_schema, &hint),
    };
    Ok(Some(Request {
        body: Body {
            media_type: media_type.into(),
            media,
            fields,
        },
        schema: described(schema, owner),
        is_required: owner["required"] == true,
    }))
}

fn best_content(owner: &Value) -> Option<(&str, &Value)> {
    let types = members(&owner["content"]).take(MAX_ENTRIES);
    let best = Media::best(types.map(|(name, _)| name))?;
    Some((best, &owner["content"][best]))
}

fn swagger_types<'d>(written: &Written<'d>, document: &'d Document, key: &str) -> Vec<&'d str> {
    let listed = written.own.get(key).unwrap_or(&document.root[key]);
    let listed = items(listed).iter().take(MAX_ENTRIES);
    listed.filter_map(Value::as_str).collect()
}

fn swagger_form<'d>(
    declared: &Declared<'d>,
    consumes: &[&str],
    schemas: &mut Schemas<'d>,
    hint: &str,
) -> Request {
    let mut properties = Map::new();
    let mut required = Vec::new();
    let mut fields = HashMap::new();
    for (name, &parameter) in &declared.form {
        properties.insert(
            name.clone(),
            parameters::schema_of(parameter, schemas, hint),
        );
        required.extend((parameter["required"] == true).then_some(name));
        let field = Field {
            style: Some(parameters::swagger_style(parameter)),
            media_type: None,
            is_file: is_file(parameter),
        };
        fields.insert(name.clone(), field);
    }
    let takes = |media| consumes.iter().any(|name| Media::of(name) == media);
    let is_multipart = fields.values().any(|field| field.is_file)
        || (takes(Media::Multipart) && !takes(Media::Form));
    let media_type = if is_multipart { MULTIPART } else { FORM };
    Request {
        body: Body {
            media_type: media_type.into(),
            media: Media::of(media_type),
            fields,
        },
        is_required: !required.is_empty(),
        schema: json!({ "type": "object", "properties": properties, "required": required }),
    }
}

fn form_fields(content: &Value, document: &Document) -> HashMap<String, Field> {
    let follow = |schema| document.follow(schema).unwrap_or(&Value::Null);
    let mut fields: HashMap<String, Field> = HashMap::new();
    let mut waiting = vec![&content["schema"]];
    // The count also ends a schema that is a part of itself.
    let mut steps = 0..MAX_ENTRIES;
    while let Some(schema) = waiting.pop().map(follow) {
        for ((name, property), _) in members(&schema["properties"]).zip(&mut steps) {
            let property = follow(property);
            let options = ["anyOf", "oneOf"].map(|key| items(&property[key]).iter().take(4));
            let mut parts = options.into_iter().flatten().chain([property]).map(follow);
            if parts.any(|part| is_file(part) || is_file(follow(&part["items"]))) {
                fields.entry(name.into()).or_default().is_file = true;
            }
        }
        for key in ["allOf", "anyOf", "oneOf"] {
            waiting.extend(
                items(&schema[key])
                    .iter()
                    .zip(&mut steps)
                    .map(|(part, _)| part),
            );
        }
    }
    for (name, encoding) in members(&content["encoding"]).take(MAX_ENTRIES) {
        let field = fields.entry(name.into()).or_default();
        let has_style = ["style", "explode", "allowReserved"]
            .iter()
            .any(|key| encoding.get(key).is_some());
        field.style = has_style.then(|| parameters::style(encoding, Place::Query));
        let media_type = encoding["contentType"].as_str();
        // A list or a pattern leaves the choice to the cell.
        field.media_type = media_type
            .filter(|it| !it.contains([',', '*']))
            .map(Into::into);
    }
    fields
}

/// The media type to ask for, and the schema of a successful call's value.
pub(super) fn response<'d>(
    written: &Written<'d>,
    schemas: &mut Schemas<'d>,
    operation: &str,
) -> (Option<String>, Option<Value>) {
    let document = schemas.document;
    let responses = &written.own["responses"];
    let all = members(responses).take(MAX_ENTRIES);
    let mut successes: Vec<_> = all.filter(|(status, _)| status.starts_with('2')).collect();
    // Beside a redirect, `default` is for errors.
    if successes.is_empty() && !members(responses).any(|(status, _)| status.starts_with('3')) {
        successes.push(("default", &responses["default"]));
    }
    let produces = Media::best(swagger_types(written, document, "produces"));
    let mut accept = produces;
    let mut options = Vec::new();
    let is_empty_at_times = successes.iter().any(|(status, _)| *status == "204");
    let is_always_empty = is_empty_at_times && successes.len() == 1;
    for (status, response) in successes {
        let response = document.follow(response).unwrap_or(&Value::Null);
        let (media_type, content) =
            best_content(response).unwrap_or((produces.unwrap_or(JSON), response));
        accept = accept.or(response.get("content").map(|_| media_type));
        let Some(schema) = content.get("schema").filter(|_| status != "204") else {
            continue;
        };
        let target = document.follow(schema).unwrap_or(schema);
        let is_file = is_file(target);
        let is_data = target["type"] == "object" || target["type"] == "array";
        let option = match Media::of(media_type) {
            _ if is_data && media_type.starts_with("text/plain") => {
                schemas.convert(schema, &format!("{operation} result"))
            }
            Media::Text | Media::Form => json!({ "type": "string" }),
            Media::Json | Media::Unstated if !is_file => {
                schemas.convert(schema, &format!("{operation} result"))
            }
            _ => bytes(),
        };
        if !options.contains(&option) {
            options.push(option);
        }
    }
    // With no schema, the shape of its results is learned.
    options.retain(|option| *option != json!({}));
    if is_always_empty || (is_empty_at_times && !options.is_empty()) {
        options.push(json!({ "type": "null" }));
    }
    let schema = match options.len() {
        0 | 1 => options.pop(),
        _ => Some(json!({ "anyOf": options })),
    };
    (accept.map(Into::into), schema)
}

/// What a body that is no text becomes.
fn bytes() -> Value {
    json!({
        "type": "object",
        "properties": {
            "mimeType": { "type": "string" },
            "data": { "type": "string", "format": "base64" },
        },
        "required": ["mimeType", "data"],
    })
}
