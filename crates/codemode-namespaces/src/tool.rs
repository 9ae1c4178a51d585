//! The one trait that a tool implements.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use crate::{CallContext, Json, ToolResult};

/// A future that may move between threads.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Something that a model or a cell can call. For a function between Rust types, use
/// [`tool_fn`](crate::tool_fn).
///
/// Policy, hooks, approval and schema checks go around this trait, so a tool does none of them.
pub trait Tool: Send + Sync + 'static {
    /// The tool's name and schemas, which must not change.
    fn definition(&self) -> &ToolDefinition;

    /// Runs the tool.
    ///
    /// When the call is cancelled or times out, [`CallContext::cancellation`] is raised and this
    /// future is dropped. A panic fails this call and nothing else.
    fn call(&self, input: Json, context: CallContext) -> BoxFuture<'_, ToolResult>;
}

/// What a model may know of a tool.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ToolDefinition {
    /// Unique among its origin's tools.
    pub name: String,
    /// A name for people.
    pub label: Option<String>,
    /// What it does. Search reads this.
    pub description: String,
    /// A JSON Schema for the input.
    pub input_schema: Json,
    /// A JSON Schema for the result's details.
    pub output_schema: Option<Json>,
    /// It only reads. Rules for writes spare it, a resume may call it again, and so may a
    /// restart-safe cell if the tool is trusted.
    pub replay_safe: bool,
    /// The model calls it directly, in code mode too, as for a result that cannot cross as JSON.
    pub direct_only: bool,
    /// Each call to it needs a yes, as if `tools.requireApproval` listed it.
    pub needs_approval: bool,
    /// One cell's calls to this tool, and to others of its origin that say so, run one at a time,
    /// in the order in which they were made. Time in that queue is no part of the timeout.
    pub in_order: bool,
    /// Replaces `toolTimeoutMs`.
    pub timeout: Option<Duration>,
    /// MCP tool annotations, passed on when the tool is shown directly. Policy does not read them.
    pub annotations: Option<Json>,
    /// A model wrote the input schema. It is then held to limits that keep checking an input
    /// against it cheap.
    pub schema_is_untrusted: bool,
    /// Schemas that its own may refer to as `#/$defs/NAME`, and that all tools of its source have
    /// in common. Its declaration is then cut to 16,000 characters, and `$api("NAME")` gives what
    /// is left out. This is for an untrusted source, whose schemas are shown and not enforced.
    pub shared_schemas: Option<Arc<BTreeMap<String, Json>>>,
    /// Its results have [`http`](crate::ToolOutput::http), and its declaration says so.
    pub gives_http: bool,
}

impl ToolDefinition {
    /// A tool that takes any object and declares no output.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            label: None,
            description: description.into(),
            input_schema: json!({ "type": "object" }).into(),
            output_schema: None,
            replay_safe: false,
            direct_only: false,
            needs_approval: false,
            in_order: false,
            timeout: None,
            annotations: None,
            schema_is_untrusted: false,
            shared_schemas: None,
            gives_http: false,
        }
    }

    /// Sets the input's schema.
    #[must_use]
    pub fn with_input(self, schema: impl Into<Json>) -> Self {
        Self {
            input_schema: schema.into(),
            ..self
        }
    }

    /// Sets the output's schema.
    #[must_use]
    pub fn with_output(self, schema: impl Into<Json>) -> Self {
        Self {
            output_schema: Some(schema.into()),
            ..self
        }
    }
}
