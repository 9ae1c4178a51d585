//! Turns what went wrong with a request into a [`ModelError`], whose kind decides on a retry.

use codemode_advice::clip;
use codemode_harness::{Model, ModelError, ModelErrorKind};
use serde_json::Value;

/// How servers say that a request is too long. All phrases here are in lower case.
const OVERFLOW: [&str; 20] = [
    "context length",
    "context limit",
    "context size",
    "context window",
    "context_length_exceeded",
    "context_window_exceeded",
    "exceed_context_size",
    "exceeded model token limit",
    "exceeds max length",
    "exceeds the maximum allowed length",
    "exceeds the maximum number of tokens",
    "input is too long",
    "input length",
    "maximum prompt length",
    "prompt is too long",
    "prompt token count",
    "prompt too long",
    "reduce the length of the messages",
    "request_too_large",
    "too many tokens",
];
const TRANSIENT: [&str; 9] = [
    "api_error",
    "overloaded",
    "rate limit",
    "rate_limit",
    "server_error",
    "throttl",
    "timeout",
    "too_many_requests",
    "unavailable",
];
/// Reasoning is signed for the tools and the messages before it, so a change to those can make it
/// invalid. And some servers do not take back what they have sent.
const REASONING: [&str; 7] = [
    "different conversation",
    "signature",
    "`thinking`",
    "encrypted",
    "'reasoning'",
    "reasoning_content",
    "reasoning_details",
];
const IMAGES: [&str; 3] = ["image", "multimodal", "multi-modal"];
const CREDENTIAL: [&str; 3] = [
    "api key not valid",
    "authentication_error",
    "invalid_api_key",
];

/// An error from the server: a response with this status, or else an event in the stream.
pub(super) fn refusal(status: Option<u16>, body: &Value) -> ModelError {
    // Gemini's is a list of one.
    let body = body.get(0).unwrap_or(body);
    let error = &body["error"];
    // A router names the status of what is behind it.
    let inner_status = [&error["code"], &error["status"], &body["status_code"]]
        .into_iter()
        .filter_map(|code| code.as_u64().or_else(|| code.as_str()?.parse().ok()))
        .find(|code| (400..600).contains(code));
    let code = status.map(u64::from).or(inner_status);
    let (kind, advice) = classify(code, &body.to_string().to_lowercase());
    let place = match status {
        Some(status) => format!("HTTP {status}"),
        None => "an error in its stream".into(),
    };
    let cause = inner_cause(&error["metadata"]).unwrap_or_default();
    let message = format!("{place}: {}{cause}{advice}", quoted(body));
    ModelError::new(kind, message)
}

fn quoted(body: &Value) -> String {
    clip(message_of(body).trim(), 1000)
}

fn message_of(body: &Value) -> String {
    let body = body.get(0).unwrap_or(body);
    let candidates = [
        &body["error"]["message"],
        &body["message"],
        &body["error"],
        &body["detail"],
        body,
    ];
    let message = candidates.into_iter().find_map(Value::as_str);
    message.map_or_else(|| body.to_string(), String::from)
}

/// A router's own message says only that the server behind it has failed.
fn inner_cause(metadata: &Value) -> Option<String> {
    let raw = metadata.get("raw")?;
    let parsed = raw.as_str().and_then(|text| text.parse().ok());
    let message = quoted(parsed.as_ref().unwrap_or(raw));
    let server = metadata["provider_name"].as_str().unwrap_or("behind it");
    Some(format!(" ({server:.100}: {message})"))
}

/// The kind of a refusal, and the advice to add to its message.
fn classify(code: Option<u64>, body: &str) -> (ModelErrorKind, &'static str) {
    use ModelErrorKind as Kind;

    const CHECK_KEY: &str = "; check the provider's API key";
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
    match code {
        Some(401 | 403) => (Kind::RefusedCredential, CHECK_KEY),
        Some(402) => (Kind::RefusedCredential, "; check the account's credit"),
        Some(413) => (Kind::ContextOverflow, ""),
        Some(429) => (Kind::Transient, ""),
        Some(404 | 500) if says(&["image input"]) => (Kind::RefusedImages, ""),
        Some(404) => (
            Kind::Fatal,
            "; check the model's name and the provider's `baseUrl`",
        ),
        // Bedrock's limit on rates also speaks of too many tokens.
        _ if says(&["throttl", "please wait"]) => (Kind::Transient, ""),
        _ if says(&OVERFLOW) => (Kind::ContextOverflow, ""),
        Some(408 | 500..) => (Kind::Transient, ""),
        None if says(&TRANSIENT) => (Kind::Transient, ""),
        _ if says(&CREDENTIAL) => (Kind::RefusedCredential, CHECK_KEY),
        Some(400 | 422) | None if says(&REASONING) => (Kind::RefusedReasoning, ""),
        Some(400 | 422) | None if says(&IMAGES) => (Kind::RefusedImages, ""),
        _ => (Kind::Fatal, ""),
    }
}

pub(super) fn no_stream(cause: impl std::fmt::Display) -> ModelError {
    ModelError::fatal(format!(
        "its answer is no event stream ({cause}); check its `api` and `baseUrl`"
    ))
}

pub(super) fn transient(message: String) -> ModelError {
    ModelError::new(ModelErrorKind::Transient, message)
}

pub(super) fn stalled(model: &Model) -> ModelError {
    transient(format!(
        "it sent nothing for stallTimeoutMs ({})",
        model.stall_timeout.as_millis()
    ))
}

pub(super) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
