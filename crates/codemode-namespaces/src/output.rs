//! What a call ends with.

use std::borrow::Cow;
use std::fmt;

use serde_json::{Value, json};

use crate::Json;

/// The end of a call.
pub type ToolResult = Result<ToolOutput, ToolError>;

/// A tool's answer: data for a cell, and content for a model.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ToolOutput {
    /// What `tools.callValue` gives, and what the output schema describes.
    pub details: Option<Json>,
    /// MCP content blocks. With `None`, a model is shown the details as text; see
    /// [`blocks`](Self::blocks).
    pub content: Option<Vec<Value>>,
    /// The tool ran and reports a failure, as with MCP's `isError`.
    pub is_error: bool,
    /// With `is_error`: the call may have had its effect all the same, so no resume repeats it.
    pub is_in_doubt: bool,
    /// An object that says more about the result. A cell reads it as `_meta`.
    pub meta: Option<Json>,
    /// The `status` and `headers` of the response that a source's result comes from. A cell reads
    /// it as `http`.
    pub http: Option<Json>,
}

impl ToolOutput {
    /// Data.
    pub fn json(details: impl Into<Json>) -> Self {
        Self {
            details: Some(details.into()),
            ..Self::default()
        }
    }

    /// Plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            content: Some(vec![json!({ "type": "text", "text": text.into() })]),
            ..Self::default()
        }
    }

    /// Text that reports a failure.
    pub fn error(text: impl Into<String>) -> Self {
        Self {
            is_error: true,
            ..Self::text(text)
        }
    }

    /// Adds a picture, given in base64.
    #[must_use]
    pub fn with_image(self, mime_type: &str, data: impl Into<String>) -> Self {
        let mut blocks = self.blocks().into_owned();
        blocks.push(json!({ "type": "image", "mimeType": mime_type, "data": data.into() }));
        Self {
            content: Some(blocks),
            ..self
        }
    }

    /// The content blocks, made from the details if the tool gave none.
    pub fn blocks(&self) -> Cow<'_, [Value]> {
        match (&self.content, &self.details) {
            (Some(blocks), _) => blocks.into(),
            (None, Some(details)) => {
                let text = details
                    .parse::<String>()
                    .unwrap_or_else(|_| details.to_string());
                vec![json!({ "type": "text", "text": text })].into()
            }
            (None, None) => Vec::new().into(),
        }
    }

    /// The text blocks, one on each line.
    pub fn to_text(&self) -> String {
        self.blocks()
            .iter()
            .filter_map(|block| block["text"].as_str())
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// A failed call. A cell sees the message as a plain `Error`, so it should say what to do next.
///
/// Any standard error converts into it, so `?` works inside a tool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolError {
    message: String,
    is_cut_off: bool,
}

impl ToolError {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            is_cut_off: false,
        }
    }

    /// Marks the call as started and never answered. The model is told that its effect is unknown.
    #[must_use]
    pub fn cut_off(self) -> Self {
        Self {
            is_cut_off: true,
            ..self
        }
    }

    /// Whether it was marked with [`cut_off`](Self::cut_off).
    pub fn is_cut_off(&self) -> bool {
        self.is_cut_off
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

impl From<ToolError> for Box<dyn std::error::Error + Send + Sync> {
    fn from(error: ToolError) -> Self {
        error.message.into()
    }
}

impl From<ToolError> for Box<dyn std::error::Error> {
    fn from(error: ToolError) -> Self {
        error.message.into()
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}
