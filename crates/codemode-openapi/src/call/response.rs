//! A response as a tool's result.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use codemode::config::Secrets;
use codemode::{Json, ToolOutput, ToolResult};
use codemode_advice::{clip, rest as advice};
use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::api::{Api, wait_asked_for};
use crate::http::{self, explained, shown};
use crate::media::Media;

const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_QUOTED_CHARS: usize = 2000;
/// A larger picture is only in `.value`, since a result could not hold it twice.
const MAX_PICTURE_BYTES: usize = 4 << 20;
/// A larger body is read on another thread.
const MAX_QUICK_BYTES: usize = 64 << 10;

pub(super) async fn read(api: &Api, response: Response, is_write: bool) -> ToolResult {
    let status = response.status();
    let secrets = api.credentials.secrets.clone();
    let about = json!({ "status": status.as_u16(), "headers": headers(&response, &secrets) });
    let media_type = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|it| it.to_str().ok());
    let media_type = secrets.redact(media_type.unwrap_or_default()).into_owned();
    let redirect = http::redirect(&response);
    // These two say where the outcome of a write is.
    let has_acted = is_write && matches!(status.as_u16(), 302 | 303);

    let mut output = if let Some(target) = redirect.filter(|_| !has_acted) {
        ToolOutput::error(secrets.redact(&advice::redirected(status.as_u16(), &shown(&target))))
    } else if status.as_u16() >= 400 {
        let next_step = next_step(api, &response, is_write);
        let body = http::body(response, MAX_ERROR_BYTES)
            .await
            .unwrap_or_default();
        let text = decoded(&body, &media_type);
        let text = compact_json(&text).map_or(text, Cow::Owned);
        let text = api
            .credentials
            .all_secrets
            .redact(&secrets.redact(&text))
            .into_owned();
        let message = format!("HTTP {status}: {}", clip(text.trim(), MAX_QUOTED_CHARS));
        // A proxy that gave up cannot know what became of the write.
        if is_write && matches!(status.as_u16(), 502 | 504) {
            return Err(api.broken(&message, true));
        }
        ToolOutput::error(
            format!("{message}\n{next_step}")
                .trim_end()
                .trim_end_matches(':'),
        )
    } else {
        let body = http::body(response, MAX_BODY_BYTES).await;
        let body = body.map_err(|error| api.broken(&explained(error), is_write))?;
        match body.len() {
            ..=MAX_QUICK_BYTES => value_of(&body, &media_type, &secrets),
            size if size > MAX_BODY_BYTES => return Err(api.broken(advice::TOO_LARGE, is_write)),
            _ => {
                tokio::task::spawn_blocking(move || value_of(&body, &media_type, &secrets)).await?
            }
        }
    };
    output.is_in_doubt = is_write && status.is_server_error();
    output.http = Some(about.into());
    Ok(output)
}

fn headers(response: &Response, secrets: &Secrets) -> Map<String, Value> {
    let mut headers = Map::new();
    for name in response.headers().keys() {
        if !name.as_str().starts_with("set-cookie") {
            let values = response.headers().get_all(name).iter();
            let values: Vec<_> = values
                .map(|it| String::from_utf8_lossy(it.as_bytes()))
                .collect();
            headers.insert(name.to_string(), secrets.redact(&values.join(", ")).into());
        }
    }
    headers
}

fn next_step(api: &Api, response: &Response, is_write: bool) -> String {
    match (response.status().as_u16(), wait_asked_for(response)) {
        (500.., _) if is_write => advice::MAY_HAVE_ACTED.into(),
        (_, Some(wait)) => advice::try_later(wait.as_secs()),
        (401, _) if api.credentials.has_secret() => advice::WRONG_CREDENTIAL.into(),
        (401, _) => advice::needs_login(&api.name, is_write),
        _ => String::new(),
    }
}

fn value_of(body: &[u8], media_type: &str, secrets: &Secrets) -> ToolOutput {
    if body.is_empty() {
        return ToolOutput::json(Value::Null);
    }
    let media = Media::of(media_type);
    let text = decoded(body, media_type);
    let is_binary = match media {
        Media::Binary | Media::Multipart => !media_type.contains("charset"),
        Media::Unstated => str::from_utf8(body).is_err(),
        _ => false,
    };
    // Base64 would hide a credential from the search for it.
    if is_binary && secrets.redact(&text) == text {
        return binary(body, media_type);
    }
    // Many servers send JSON under another type.
    let may_be_json = media == Media::Json || text.trim_start().starts_with(['{', '[']);
    let json = may_be_json.then(|| compact_json(&text)).flatten();
    let json = json.and_then(|json| RawValue::from_string(secrets.redact(&json).into()).ok());
    match json {
        Some(json) if media == Media::Json => ToolOutput::json(json),
        Some(json) => {
            let mut output = ToolOutput::text(secrets.redact(&text));
            output.details = Some(Json::from(json));
            output
        }
        None => ToolOutput::json(Value::from(secrets.redact(&text))),
    }
}

fn binary(body: &[u8], media_type: &str) -> ToolOutput {
    let mime_type = match media_type.split(';').next() {
        None | Some("") => "application/octet-stream",
        Some(essence) => essence.trim(),
    };
    let data = BASE64_STANDARD.encode(body);
    let mut output = ToolOutput::json(json!({ "mimeType": mime_type, "data": data }));
    if mime_type.starts_with("image/") && body.len() <= MAX_PICTURE_BYTES {
        output.content = Some(vec![
            json!({ "type": "image", "mimeType": mime_type, "data": data }),
        ]);
    }
    output
}

fn decoded<'a>(body: &'a [u8], media_type: &str) -> Cow<'a, str> {
    let mime = media_type.parse::<Mime>().ok();
    let charset = mime.as_ref().and_then(|mime| mime.get_param(mime::CHARSET));
    let encoding = charset.and_then(|charset| Encoding::for_label(charset.as_str().as_bytes()));
    encoding.unwrap_or(UTF_8).decode(body).0
}

/// With no spaces, and no escape that a credential could hide behind. `None` if it is no JSON.
fn compact_json(text: &str) -> Option<String> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let mut writer = serde_json::Serializer::new(Vec::with_capacity(text.len()));
    serde_transcode::transcode(&mut reader, &mut writer).ok()?;
    reader.end().ok()?;
    String::from_utf8(writer.into_inner()).ok()
}
