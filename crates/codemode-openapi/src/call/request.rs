//! A cell's input as a request.

use codemode::Json;
use codemode_advice::clip;
use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use reqwest::header::{
    ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HeaderMap, HeaderName, HeaderValue,
};
use reqwest::{Request, RequestBuilder};
use serde_json::Value;
use serde_json::value::RawValue;
use url::Url;

use super::api::Api;
use super::body;
use super::style::encoded;
use crate::http::{explained, shown};
use crate::operation::{BODY, Operation, Parameter, Place, fill, is_read};

/// Of a request's parameters together.
const MAX_PARAMETER_BYTES: usize = 64 << 10;

/// The error says what is wrong with the input.
pub(super) fn build(api: &Api, operation: &Operation, input: &Json) -> Result<Request, String> {
    let mut given: IndexMap<String, &RawValue> =
        input.parse().map_err(|_| "it must be one object")?;
    given.retain(|_, value| value.get() != "null");
    let given_body = operation
        .body
        .as_ref()
        .and_then(|body| Some((body, given.shift_remove(BODY)?)));
    if given.values().map(|value| value.get().len()).sum::<usize>() > MAX_PARAMETER_BYTES {
        return Err("its parameters are over 64 KiB; send fewer at a time".into());
    }
    let mut parts = Parts::default();
    for parameter in &operation.parameters {
        if let Some(value) = given.swap_remove(&parameter.key) {
            let value = serde_json::from_str(value.get()).map_err(|error| error.to_string())?;
            parts.add(api, parameter, &value)?;
        }
    }
    refuse_unknown(api, operation, given.keys())?;

    let request = api
        .client
        .request(operation.method.clone(), parts.url(api, operation)?);
    let request = request.headers(parts.headers(api, operation)?);
    let request: RequestBuilder = match given_body {
        Some((body, given)) => body::add(request, body, given)?,
        // Some servers refuse a write that does not state its length.
        None if !is_read(&operation.method) => request.header(CONTENT_LENGTH, 0),
        None => request,
    };
    request.build().map_err(explained)
}

/// Sent without them, the request would do something else than was asked.
fn refuse_unknown<'a>(
    api: &Api,
    operation: &Operation,
    mut keys: impl Iterator<Item = &'a String>,
) -> Result<(), String> {
    // Where the config sets a value, that wins. A wish for another format cannot be met.
    let is_configured = |key: &str| {
        let is_format = matches!(key.to_ascii_lowercase().as_str(), "accept" | "content-type");
        !is_format
            && Place::ALL
                .iter()
                .any(|&place| api.credentials.sets(place, key))
    };
    let Some(unknown) = keys.find(|key| !is_configured(key)) else {
        return Ok(());
    };
    let known = operation
        .parameters
        .iter()
        .map(|parameter| parameter.key.as_str());
    let known: Vec<_> = known.chain(operation.body.as_ref().map(|_| BODY)).collect();
    Err(format!(
        "it has no key {:?}, and takes only {{ {} }}",
        clip(unknown, 100),
        clip(&known.join(", "), 1000)
    ))
}

/// The parameters, each written for its place.
#[derive(Default)]
struct Parts<'a> {
    path: IndexMap<&'a str, String>,
    query: Vec<String>,
    headers: HeaderMap,
    cookies: Vec<String>,
}

impl<'a> Parts<'a> {
    fn add(&mut self, api: &Api, parameter: &'a Parameter, value: &Value) -> Result<(), String> {
        let Parameter {
            key,
            name,
            place,
            style,
        } = parameter;
        let pairs = match place {
            Place::Path => {
                self.path.insert(name, style.text(name, value, encoded));
                return Ok(());
            }
            Place::Header => {
                let forbidden = || format!("`{key}` has a character that a header cannot hold");
                let text = style.text(name, value, str::to_owned);
                let value = HeaderValue::from_bytes(text.as_bytes()).map_err(|_| forbidden())?;
                self.headers
                    .insert(HeaderName::try_from(name).map_err(|_| forbidden())?, value);
                return Ok(());
            }
            Place::Query => &mut self.query,
            Place::Cookie => &mut self.cookies,
        };
        // An exploded object brings names of its own.
        for (name, pair) in style.encoded_pairs(name, value) {
            if api.credentials.sets(*place, &name) {
                return Err(format!(
                    "`{key}` names {:?}, which only the config sets",
                    clip(&name, 100)
                ));
            }
            pairs.push(pair);
        }
        Ok(())
    }

    fn url(&self, api: &Api, operation: &Operation) -> Result<Url, String> {
        let mut url = operation.server.as_ref().unwrap_or(&api.base).clone();
        if url.origin() != api.base.origin() {
            return Err(format!(
                "it is served by {}; the user can add an entry with that `baseUrl`",
                shown(&url)
            ));
        }
        let filled = fill(&operation.path, |name| match self.path.get(name) {
            Some(text) if stays_in_place(text) => Ok(text.clone()),
            Some(_) => Err(format!(
                "`{name}` would change the path; it cannot be empty, or have `.` or `..` as a part"
            )),
            None => Err(format!("it lacks `{name}`")),
        })?;
        if let Some(other) = api
            .routes
            .other(&operation.method, &operation.path, &filled)
        {
            return Err(format!(
                "that is the path of another operation, {other}; call that one"
            ));
        }
        let (path, own_query) = filled.split_once('?').unwrap_or((&filled, ""));
        let prefix = url.path().trim_end_matches('/').to_owned();
        url.set_path(&format!("{prefix}{path}"));
        if !url.path().starts_with(&format!("{prefix}/")) {
            return Err("its path leaves the API's address; the document is at fault".into());
        }
        let pairs = [own_query]
            .into_iter()
            .chain(self.query.iter().map(String::as_str));
        let pairs: Vec<_> = pairs.filter(|pair| !pair.is_empty()).collect();
        url.set_query((!pairs.is_empty()).then(|| pairs.join("&")).as_deref());
        Ok(api.credentials.added_to(url))
    }

    fn headers(self, api: &Api, operation: &Operation) -> Result<HeaderMap, String> {
        let mut headers = self.headers;
        if let Some(wanted) = &operation.accept
            && let Ok(accept) = HeaderValue::try_from(wanted)
        {
            headers.insert(ACCEPT, accept);
        }
        headers.extend(api.credentials.headers.clone());
        // Only the body knows its type.
        headers.remove(CONTENT_TYPE);
        if !self.cookies.is_empty() {
            let configured = headers.get(COOKIE).and_then(|it| it.to_str().ok());
            let cookies = configured
                .into_iter()
                .chain(self.cookies.iter().map(String::as_str));
            let cookies = HeaderValue::try_from(cookies.collect::<Vec<_>>().join("; "));
            headers.insert(COOKIE, cookies.map_err(|error| error.to_string())?);
        }
        Ok(headers)
    }
}

/// A slash is sent encoded, but a proxy may decode it and then resolve the dots.
fn stays_in_place(encoded: &str) -> bool {
    let decoded = percent_decode_str(encoded).decode_utf8_lossy();
    let parts = || decoded.split(['/', '\\']);
    parts().any(|part| !part.is_empty()) && !parts().any(|part| matches!(part, "." | ".."))
}
