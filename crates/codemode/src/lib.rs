//! Code mode for AI agents. A model with hundreds of tools is shown `exec` and `wait`; the program
//! that it writes runs in a confined process, calls the hidden tools, and returns only what
//! matters.
//!
//! Build one [`CodeMode`] from a [`Config`] and [`Plugin`]s. Start a [`Run`] for each conversation,
//! send [`Run::tools`] to the model, and give each of its calls to [`Run::call`]. No async runtime
//! is needed, and no set-up: the sandbox starts itself from your own executable.
//!
//! ```
//! use codemode::{CodeMode, Plugin, RunOptions, ToolError, tool_fn};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Pair { a: i64, b: i64 }
//!
//! let add = tool_fn("add", "Adds two numbers.", |Pair { a, b }, _| async move {
//!     Ok::<_, ToolError>(a + b)
//! });
//! let codemode = CodeMode::builder()
//!     .config("{ tools: { codeMode: true } }".parse()?)
//!     .plugin(Plugin::new("math").tool(add))
//!     .build()?;
//!
//! let run = codemode.run(RunOptions::new())?;
//! let shown: Vec<_> = run.tools().into_iter().map(|tool| tool.name).collect();
//! assert_eq!(shown, ["exec", "wait"]);
//! let result = run.exec_blocking("return await tools.add({ a: 40, b: 2 })");
//! assert_eq!(result.value().map(|value| value.as_str()), Some("42"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! This crate only re-exports. A plugin, or a [`ToolSource`], needs `codemode-namespaces` alone.
#![forbid(unsafe_code)]

pub use codemode_bridge::{
    Answer, Approval, Builder, CONFINED, CallCount, CallState, CellResult, Charge, CodeMode,
    Effect, Error, ErrorCode, Executor, Explanation, Extension, ExtensionHandler, Finding, History,
    Invocation, Isolation, Load, Memo, Outcome, Output, OverLimit, Owner, PayloadError,
    PendingCall, Record, Rejection, Resource, Run, RunGroup, RunOptions, RunningSource, Saved,
    ServerTools, Sources, Status, StoredCall, StoredCell, Task, Telemetry, ToolFormat, Transcript,
    WaitReason, tune_allocator,
};
pub use codemode_catalog as catalog;
pub use codemode_config as config;
pub use codemode_config::{Config, ConfigError};
pub use codemode_namespaces::{
    BoxFuture, CallContext, Cancellation, FnTool, Json, Namespace, Plugin, Progress, Refusal,
    RegistrationError, RunContext, Scope, SourceLink, SourceProblem, SourceState, SourceTools,
    Tool, ToolCall, ToolDefinition, ToolError, ToolOutput, ToolResult, ToolSource, TraceContext,
    Verdict, blocking_tool_fn, printable, tool_fn,
};
#[cfg(feature = "semantic")]
pub use codemode_semantic::SentenceModel;
pub use codemode_store as store;
