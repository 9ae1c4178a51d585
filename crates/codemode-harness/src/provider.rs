//! The trait that a model API implements.

use std::time::Duration;

use codemode::{BoxFuture, ToolFormat};
use serde_json::Value;

use crate::{AssistantMessage, Message, Model, SessionError};

/// One wire format. Building a request and sending it are two steps, so that the harness can check
/// it between.
pub trait Provider: Send + Sync + 'static {
    /// What `api` names in a provider's config.
    fn api(&self) -> &str;

    /// The shape in which it wants tools.
    fn tool_format(&self) -> ToolFormat;

    /// The body of a request, with its tools under `tools`.
    fn payload(&self, request: &ModelRequest<'_>) -> Value;

    /// Sends a body, and gives `on_text` the answer's text as it comes. It may reword a body that
    /// the server refuses, but for its tools, and leaves all other retries to its caller. Dropping
    /// the future cancels it.
    ///
    /// # Errors
    /// The request failed or was refused. The error's [`kind`](ModelError::kind) says what may
    /// help.
    fn send<'a>(
        &'a self,
        model: &'a Model,
        payload: &'a Value,
        on_text: &'a (dyn Fn(&str) + Send + Sync),
    ) -> BoxFuture<'a, Result<AssistantMessage, ModelError>>;
}

/// What a model is asked.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct ModelRequest<'a> {
    /// The model.
    pub model: &'a Model,
    /// The conversation, in which each call has its result.
    pub messages: &'a [Message],
    /// The system prompt; may be empty.
    pub instructions: &'a str,
    /// In the provider's [`tool_format`](Provider::tool_format); may be empty.
    pub tools: &'a [Value],
    /// The same for requests that share a beginning; may be empty.
    pub cache_key: &'a str,
}

impl<'a> ModelRequest<'a> {
    /// A request with no instructions and no tools.
    pub fn new(model: &'a Model, messages: &'a [Message]) -> Self {
        Self {
            model,
            messages,
            instructions: "",
            tools: &[],
            cache_key: "",
        }
    }
}

/// Why a request or an attempt failed.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ModelError {
    /// What may be done about it.
    pub kind: ModelErrorKind,
    /// The cause, and what the user can do.
    pub message: String,
    /// How long the server asked to be left alone.
    pub retry_after: Option<Duration>,
}

/// What may be done about a [`ModelError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ModelErrorKind {
    /// Another try may work. From an attempt, it lets the core move to a fallback model.
    Transient,
    /// A shorter request may work.
    ContextOverflow,
    /// The same request without its pictures may work.
    RefusedImages,
    /// The same request without the [`native`](AssistantMessage::native) form of earlier answers
    /// may work.
    RefusedReasoning,
    /// Nothing will help.
    Fatal,
    /// Another credential may work. From an attempt, it lets the core move to the next auth
    /// profile.
    RefusedCredential,
}

impl ModelError {
    /// An error of this kind.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            retry_after: None,
        }
    }

    /// An error that ends the turn.
    pub fn fatal(message: impl Into<String>) -> Self {
        Self::new(ModelErrorKind::Fatal, message)
    }
}

impl From<SessionError> for ModelError {
    fn from(error: SessionError) -> Self {
        Self::fatal(error.to_string())
    }
}
