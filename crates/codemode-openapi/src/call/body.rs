//! A cell's `body`, in the form that its operation takes.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::RequestBuilder;
use reqwest::header::CONTENT_TYPE;
use reqwest::multipart::{Form, Part};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::style::{each, encoded, plain};
use crate::media::Media;
use crate::operation::{Body, Field};

const BYTES: &str = "application/octet-stream";

#[derive(Deserialize)]
#[serde(untagged)]
enum GivenFile {
    Text(String),
    Bytes(Vec<u8>),
    #[serde(rename_all = "camelCase")]
    Described {
        data: Data,
        filename: Option<String>,
        mime_type: Option<String>,
    },
}

/// A `Buffer` crosses as `{ data }` with a list.
#[derive(Deserialize)]
#[serde(untagged)]
enum Data {
    Base64(String),
    Bytes(Vec<u8>),
}

#[derive(Default)]
struct File {
    bytes: Vec<u8>,
    name: Option<String>,
    media_type: Option<String>,
}

impl File {
    fn read(value: &Value) -> Result<Self, String> {
        let given = GivenFile::deserialize(value).map_err(
            |_| "give a file as its text, or as { data, filename?, mimeType? } with base64",
        )?;
        let (bytes, name, media_type) = match given {
            GivenFile::Text(text) => (text.into_bytes(), None, None),
            GivenFile::Bytes(bytes) => (bytes, None, None),
            GivenFile::Described {
                data,
                filename,
                mime_type,
            } => {
                let bytes = match data {
                    Data::Bytes(bytes) => bytes,
                    Data::Base64(text) => BASE64_STANDARD
                        .decode(text)
                        .map_err(|_| "a file's `data` must be base64; use Buffer to make that")?,
                };
                (bytes, filename, mime_type)
            }
        };
        Ok(Self {
            bytes,
            name,
            media_type,
        })
    }
}

pub(super) fn add(
    request: RequestBuilder,
    body: &Body,
    given: &RawValue,
) -> Result<RequestBuilder, String> {
    let parsed = || serde_json::from_str::<Value>(given.get()).map_err(|error| error.to_string());
    let fields = || {
        serde_json::from_str::<Map<String, Value>>(given.get())
            .map_err(|_| "`body` must be an object of the form's fields".to_owned())
    };
    let (media_type, bytes) = match body.media {
        // As it was written, so that no number changes.
        Media::Json | Media::Unstated => (body.media_type.replace("*+", ""), given.get().into()),
        Media::Form => (body.media_type.clone(), form(body, &fields()?).into_bytes()),
        Media::Multipart => return Ok(request.multipart(multipart(body, &fields()?)?)),
        Media::Text | Media::Binary => {
            let file = File::read(&parsed()?)
                .map_err(|why| format!("`body` is {}: {why}", body.media_type))?;
            let fixed = Some(body.media_type.clone()).filter(|it| !it.contains('*'));
            (
                fixed.or(file.media_type).unwrap_or(BYTES.into()),
                file.bytes,
            )
        }
    };
    Ok(request.header(CONTENT_TYPE, media_type).body(bytes))
}

fn form(body: &Body, given: &Map<String, Value>) -> String {
    let mut pairs = Vec::new();
    for (name, value) in given {
        match body.fields.get(name).and_then(|field| field.style) {
            Some(style) => pairs.extend(
                style
                    .encoded_pairs(name, value)
                    .into_iter()
                    .map(|(_, pair)| pair),
            ),
            None => pairs.extend(
                each(value).map(|item| format!("{}={}", encoded(name), encoded(&plain(item)))),
            ),
        }
    }
    pairs.join("&")
}

fn multipart(body: &Body, given: &Map<String, Value>) -> Result<Form, String> {
    let mut form = Form::new();
    let undescribed = Field::default();
    for (name, value) in given {
        let field = body.fields.get(name).unwrap_or(&undescribed);
        for (name, part) in parts(name, value, field)? {
            form = form.part(quotable(name)?, part);
        }
    }
    Ok(form.percent_encode_noop())
}

fn parts(name: &str, value: &Value, field: &Field) -> Result<Vec<(String, Part)>, String> {
    if let Some(style) = field.style.filter(|_| !field.is_file) {
        let pairs = style.pairs(name, value, str::to_owned).into_iter();
        return Ok(pairs.map(|(name, text)| (name, Part::text(text))).collect());
    }
    let is_json = field
        .media_type
        .as_deref()
        .is_some_and(|it| Media::of(it) == Media::Json);
    let is_bytes = field.is_file && value[0].is_number();
    let items: Vec<_> = match value {
        Value::Array(_) if is_json || is_bytes => vec![value],
        _ => each(value).collect(),
    };
    let mut parts = Vec::new();
    for item in items {
        let is_file = field.is_file || looks_like_a_file(item);
        let (part, media_type) = if is_file {
            let file = File::read(item).map_err(|why| format!("body.{name}: {why}"))?;
            let file_name = quotable(file.name.unwrap_or(name.into()))?;
            let media_type = file.media_type.or(field.media_type.clone());
            (
                Part::bytes(file.bytes).file_name(file_name),
                media_type.or(Some(BYTES.into())),
            )
        } else {
            let of_value = (item.is_object() || item.is_array()).then(|| "application/json".into());
            (
                Part::text(plain(item)),
                field.media_type.clone().or(of_value),
            )
        };
        let part = match media_type {
            Some(it) => part
                .mime_str(&it)
                .map_err(|_| format!("body.{name} has no valid media type"))?,
            None => part,
        };
        parts.push((name.into(), part));
    }
    Ok(parts)
}

/// Many documents do not say which fields are files.
fn looks_like_a_file(value: &Value) -> bool {
    let is_described = value["filename"].is_string() || value["mimeType"].is_string();
    value.get("data").is_some() && (is_described || value["type"] == "Buffer")
}

/// A name stands in quotes in its part's header, and must not get out of them.
fn quotable(name: String) -> Result<String, String> {
    if name.contains(|letter: char| letter.is_control() || matches!(letter, '"' | '\\')) {
        return Err(
            "the name of a field or file may have no quote, backslash or line break".into(),
        );
    }
    Ok(name)
}
