//! All that a plugin author needs: tools, hooks and namespaces. It links no engine and no async
//! runtime.
//!
//! A [`Plugin`] is a value that holds [`Tool`]s, hooks and [`Namespace`]s. A host puts plugins in a
//! [`Registry`]. Most tools are a function from one Rust type to another, made with [`tool_fn`] or
//! [`blocking_tool_fn`]; each call gets a [`CallContext`]. Tools that come from outside, and may
//! change, are a [`ToolSource`].
//!
//! ```
//! use codemode_namespaces::{Namespace, Plugin, Registry, Scope, ToolError, tool_fn};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Query { state: String }
//!
//! #[derive(serde::Serialize, schemars::JsonSchema)]
//! struct Issue { number: u32, title: String }
//!
//! let list = tool_fn("list_issues", "List issues by state.", |query: Query, _context| async move {
//!     Ok::<_, ToolError>(vec![Issue { number: 1, title: format!("An {} issue", query.state) }])
//! });
//! let issues = Namespace::new("issues", "Issues", "The issue tracker.")
//!     .requires(["list_issues"])
//!     .scope(|_run| Scope::new().tool("list", "list_issues"));
//!
//! Registry::default().register(Plugin::new("tracker").tool(list).namespace(issues))?;
//! # Ok::<(), codemode_namespaces::RegistrationError>(())
//! ```
#![forbid(unsafe_code)]

mod cancellation;
mod context;
mod hook;
mod json;
mod namespace;
mod output;
mod plugin;
mod printable;
mod refusal;
mod registry;
mod scope;
mod source;
mod tool;
mod trace;
mod typed;

pub use cancellation::{CancelOnDrop, Cancellation};
pub use context::{CallContext, Progress, RunContext};
pub use hook::{AfterToolCall, BeforeToolCall, ToolCall, Verdict};
pub use json::Json;
pub use namespace::{Namespace, RESERVED_GLOBALS, is_identifier};
pub use output::{ToolError, ToolOutput, ToolResult};
pub use plugin::Plugin;
pub use printable::printable;
pub use refusal::{Refusal, RegistrationError};
pub use registry::Registry;
pub use scope::{ResolvedScope, Scope};
pub use source::{SourceLink, SourceProblem, SourceState, SourceTools, ToolSource};
pub use tool::{BoxFuture, Tool, ToolDefinition};
pub use trace::TraceContext;
pub use typed::{FnTool, blocking_tool_fn, tool_fn};
