//! One call in a journal. Durable cells store these as they are serialised.

use std::sync::Arc;

use codemode_namespaces::{Json, ToolError, ToolOutput, ToolResult};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::id::fingerprint;
use crate::tools::size_of_output;

/// About what a record costs beside its input and its result.
const RECORD_BYTES: usize = 256;

/// What a guest has asked of a tool.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Ask {
    pub tool: String,
    pub input: Json,
    pub is_write: bool,
}

/// Equal for the asks of one tool with equal inputs, whatever the order of their keys.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Key(String);

impl Ask {
    /// This parses the input, and so may take long.
    pub(crate) fn key(&self) -> Key {
        let sorted = self.input.parse().map(|mut input: Value| {
            input.sort_all_objects();
            input.to_string()
        });
        let input = sorted.as_deref().unwrap_or(self.input.as_str());
        Key(fingerprint([&*self.tool, input]))
    }

    pub(crate) fn bytes(&self) -> usize {
        RECORD_BYTES + self.input.as_str().len()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub ask: Ask,
    pub fate: Fate,
    /// `None` if it never settled.
    pub turn: Option<Turn>,
}

/// When a call settled.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Turn {
    /// Its place in the order in which calls did.
    pub number: u32,
    pub took_ms: u32,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Fate {
    /// The tool did its work. The result is an error if a hook or a contract then withheld it.
    Succeeded(#[serde(serialize_with = "write", deserialize_with = "read")] Arc<ToolResult>),
    /// It was never sent, or was refused.
    Failed,
    /// It was sent, and nobody knows more.
    InDoubt,
}

impl Fate {
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Succeeded(result) => Result::as_ref(result).map_or(0, size_of_output),
            Self::Failed | Self::InDoubt => 0,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StoredResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(
        skip_serializing_if = "Option::is_none",
        deserialize_with = "even_null"
    )]
    details: Option<Json>,
    /// As text, so that the levels around it do not count against its depth.
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    meta: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    http: Option<Json>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
}

fn write<S: Serializer>(result: &ToolResult, writer: S) -> Result<S::Ok, S::Error> {
    let stored = match result {
        Ok(output) => StoredResult {
            error: None,
            details: output.details.clone(),
            content: output.content.as_ref().and_then(|it| Json::new(it).ok()),
            meta: output.meta.clone(),
            http: output.http.clone(),
            is_error: output.is_error,
        },
        Err(error) => StoredResult {
            error: Some(error.to_string()),
            ..StoredResult::default()
        },
    };
    stored.serialize(writer)
}

fn read<'de, D: Deserializer<'de>>(reader: D) -> Result<Arc<ToolResult>, D::Error> {
    let stored = StoredResult::deserialize(reader)?;
    if let Some(message) = stored.error {
        return Ok(Arc::new(Err(ToolError::new(message))));
    }
    let content = stored.content.map(|blocks| blocks.parse()).transpose();
    let mut output = ToolOutput::default();
    output.details = stored.details;
    output.content = content.map_err(D::Error::custom)?;
    output.meta = stored.meta;
    output.http = stored.http;
    output.is_error = stored.is_error;
    Ok(Arc::new(Ok(output)))
}

fn even_null<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(reader).map(Some)
}
