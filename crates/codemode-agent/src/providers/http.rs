//! A provider that posts a request in one API's format.

use std::borrow::Cow;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::time::{Duration, SystemTime};

use codemode::{BoxFuture, ToolFormat};
use codemode_harness::{AssistantMessage, Model, ModelError, ModelRequest, Provider};
use parking_lot::Mutex;
use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, HeaderMap, RETRY_AFTER};
use serde_json::Value;
use tokio::time::timeout;

use super::client::Clients;
use super::errors::{no_stream, refusal, root_cause, stalled, transient};
use super::quirks::Quirks;
use super::stream::read_answer;
use super::wire::Wire;

const MAX_ERROR_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Http<W> {
    clients: Clients,
    /// By each model's address and name.
    quirks: Mutex<HashMap<(String, String), Quirks>>,
    wire: PhantomData<W>,
}

impl<W: Wire> Provider for Http<W> {
    fn api(&self) -> &str {
        W::API
    }

    fn tool_format(&self) -> ToolFormat {
        W::TOOLS
    }

    fn payload(&self, request: &ModelRequest<'_>) -> Value {
        let mut payload = W::payload(request);
        payload["model"] = request.model.name.as_str().into();
        payload["stream"] = true.into();
        if !request.tools.is_empty() {
            payload["tools"] = request.tools.into();
        }
        payload
    }

    fn send<'a>(
        &'a self,
        model: &'a Model,
        payload: &'a Value,
        on_text: &'a (dyn Fn(&str) + Send + Sync),
    ) -> BoxFuture<'a, Result<AssistantMessage, ModelError>> {
        Box::pin(async move {
            let answer = self.ask_despite_quirks(model, payload, on_text).await;
            let mut answer = answer.map_err(|mut error| {
                error.message = format!("{model}: {}", error.message);
                error
            })?;
            answer.model = model.to_string();
            for call in &mut answer.calls {
                if call.id.is_empty() {
                    call.id = format!("call_{}", uuid::Uuid::new_v4().simple());
                }
            }
            Ok(answer)
        })
    }
}

impl<W: Wire> Http<W> {
    /// A quirk is remembered only once the server has taken the mended request.
    async fn ask_despite_quirks(
        &self,
        model: &Model,
        payload: &Value,
        on_text: &(dyn Fn(&str) + Send + Sync),
    ) -> Result<AssistantMessage, ModelError> {
        let key = (model.base_url.clone(), model.name.clone());
        let mut quirks = self.quirks.lock().get(&key).cloned().unwrap_or_default();
        let mut payload = Cow::Borrowed(payload);
        if !quirks.are_none() {
            quirks.mend(payload.to_mut());
        }
        loop {
            let answer = async {
                let response = self.post(model, &payload).await?;
                read_answer::<W>(response, model, on_text).await
            };
            let error = match answer.await {
                Ok(answer) => {
                    self.quirks.lock().insert(key, quirks);
                    return Ok(answer);
                }
                Err(error) => error,
            };
            let Some(mended) = quirks.learn(&payload, &error) else {
                return Err(error);
            };
            tracing::debug!(target: "model_transport", %model, "mending the request after {error}");
            payload = Cow::Owned(mended);
        }
    }

    /// Gives a successful response, whose body is still to be read.
    async fn post(&self, model: &Model, payload: &Value) -> Result<Response, ModelError> {
        let request = self.clients.of(model)?.post(url(&model.base_url, W::PATH));
        let request = W::authorize(request, model.api_key.as_deref());
        let request = request.headers(configured_headers(model)?).json(payload);
        tracing::debug!(target: "model_transport", %model, api = W::API, "sending a request");
        tracing::debug!(target: "model_payload", tools = ?tool_names(payload));
        tracing::trace!(target: "model_payload", "{:.16000}", payload.to_string());
        let response = timeout(model.stall_timeout, request.send())
            .await
            .map_err(|_| stalled(model))?
            .map_err(not_sent)?;
        let status = response.status();
        if !status.is_success() {
            let retry_after = retry_after(response.headers());
            let mut error = refusal(Some(status.as_u16()), &read_body(response, model).await);
            error.retry_after = retry_after;
            return Err(error);
        }
        let Some(content_type) = other_content_type(response.headers()) else {
            return Ok(response);
        };
        // Some servers send an error with the status of a success.
        let body = read_body(response, model).await;
        Err(match body["error"] {
            Value::Null => no_stream(content_type),
            _ => refusal(None, &body),
        })
    }
}

/// A query, such as Azure's `api-version`, stays at the end.
fn url(base_url: &str, path: &str) -> String {
    match base_url.split_once('?') {
        Some((base, query)) => format!("{}{path}?{query}", base.trim_end_matches('/')),
        None => format!("{base_url}{path}"),
    }
}

fn configured_headers(model: &Model) -> Result<HeaderMap, ModelError> {
    let parse = |(name, value): &(String, String)| Some((name.parse().ok()?, value.parse().ok()?));
    let headers: Option<HeaderMap> = model.headers.iter().map(parse).collect();
    headers
        .ok_or_else(|| ModelError::fatal("one of its `headers` has a character that HTTP forbids"))
}

fn tool_names(payload: &Value) -> Vec<&str> {
    let tools = payload["tools"].as_array().into_iter().flatten();
    tools
        .filter_map(|tool| tool["name"].as_str().or(tool["function"]["name"].as_str()))
        .collect()
}

fn not_sent(error: reqwest::Error) -> ModelError {
    if error.is_builder() {
        return ModelError::fatal(
            "its provider needs a `baseUrl` such as http://127.0.0.1:8080/v1, and a valid key",
        );
    }
    transient(format!(
        "the request failed ({}); check that the server is up at its `baseUrl`",
        root_cause(&error.without_url())
    ))
}

/// The type, if it is surely no event stream.
fn other_content_type(headers: &HeaderMap) -> Option<&'static str> {
    let content_type = headers.get(CONTENT_TYPE)?.to_str().ok()?;
    let mut others = ["application/json", "text/html"].into_iter();
    others.find(|other| content_type.starts_with(other))
}

/// The start of a body, as JSON or else as a string.
async fn read_body(mut response: Response, model: &Model) -> Value {
    let mut bytes = Vec::new();
    while bytes.len() < MAX_ERROR_BYTES
        && let Ok(Ok(Some(chunk))) = timeout(model.stall_timeout, response.chunk()).await
    {
        bytes.extend(chunk);
    }
    serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into())
}

/// The header holds seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?;
    if let Ok(seconds) = value.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = httpdate::parse_http_date(value).ok()?;
    date.duration_since(SystemTime::now()).ok()
}
