//! Reads an answer from a response's server-sent events.

use std::pin::pin;

use codemode_harness::{AssistantMessage, Model, ModelError};
use futures_util::stream::try_unfold;
use futures_util::{Stream, StreamExt, TryStreamExt};
use reqwest::Response;
use serde_json::{Value, json};
use sse_stream::{Sse, SseStream};
use tokio::time::timeout;

use super::errors::{no_stream, refusal, root_cause, stalled, transient};
use super::wire::Wire;

const MAX_STREAM_BYTES: usize = 256 << 20;

pub(super) async fn read_answer<W: Wire>(
    response: Response,
    model: &Model,
    on_text: &(dyn Fn(&str) + Send + Sync),
) -> Result<AssistantMessage, ModelError> {
    let mut events = pin!(events(response, model));
    let mut wire = W::default();
    while let Some(event) = events.next().await {
        let event = event.map_err(unreadable)?;
        let data = event.data.unwrap_or_default();
        tracing::trace!(target: "sse", "{data:.2000}");
        if data == "[DONE]" {
            break;
        }
        if data.trim().is_empty() {
            continue;
        }
        if event.event.as_deref() == Some("error") {
            return Err(refusal(None, &data.parse().unwrap_or(Value::from(data))));
        }
        let known = wire.text().len();
        wire.add_event(&parse_event(&data)?);
        if wire.text().len() > known {
            on_text(&wire.text()[known..]);
        }
    }
    wire.finish()
        .ok_or_else(|| transient("the stream was cut before the answer ended".into()))
}

/// The stall timeout is on bytes and not on events, so that a comment which keeps the stream alive
/// counts.
fn events(response: Response, model: &Model) -> impl Stream<Item = Result<Sse, sse_stream::Error>> {
    let next_chunk = move |(mut response, bytes_read): (Response, usize)| async move {
        let chunk = timeout(model.stall_timeout, response.chunk())
            .await
            .map_err(|_| stalled(model))?;
        if bytes_read > MAX_STREAM_BYTES {
            return Err(ModelError::fatal("its answer is over 256 MiB"));
        }
        let Some(chunk) = chunk.map_err(cut_off)? else {
            return Ok(None);
        };
        let bytes_read = bytes_read + chunk.len();
        Ok(Some((chunk, (response, bytes_read))))
    };
    SseStream::from_bytes_stream(try_unfold((response, 0), next_chunk).into_stream())
}

/// An event that reports an error is given as that error.
fn parse_event(data: &str) -> Result<Value, ModelError> {
    let event: Value = serde_json::from_str(data)
        .map_err(|error| transient(format!("the stream has an event that is no JSON ({error})")))?;
    if event["type"] == "error" {
        return Err(refusal(None, &event));
    }
    // The error alone, since what stands beside it may repeat the instructions and the tools.
    let holders = [&event, &event["response"], &event["choices"][0]];
    let error = holders
        .iter()
        .map(|holder| &holder["error"])
        .find(|error| !error.is_null());
    if let Some(error) = error {
        return Err(refusal(None, &json!({ "error": error })));
    }
    if event["type"] == "response.failed" {
        return Err(transient(
            "the answer failed, and no cause was given".into(),
        ));
    }
    Ok(event)
}

fn cut_off(error: reqwest::Error) -> ModelError {
    let cause = root_cause(&error.without_url());
    transient(format!("the stream was cut ({cause})"))
}

fn unreadable(error: sse_stream::Error) -> ModelError {
    match error {
        // The parser boxes the errors that `events` gives it.
        sse_stream::Error::Body(cause) => match cause.downcast::<ModelError>() {
            Ok(error) => *error,
            Err(cause) => transient(cause.to_string()),
        },
        error => no_stream(error),
    }
}
