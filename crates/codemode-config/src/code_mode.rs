//! The block `tools.codeMode`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The limits of code mode. Reading a [`Config`](crate::Config) clamps each to its range.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CodeModeSettings {
    /// Whether code mode is on. See [`Surface`](crate::Surface) for what that comes to.
    pub(crate) enabled: Option<bool>,
    /// `quickjs` takes the best sandbox that the system has, and `quickjs-wasi` takes WebAssembly
    /// wherever that is built in.
    runtime: Runtime,
    /// Code mode hides every tool that is not direct-only.
    mode: Mode,
    /// The languages that a cell may be written in; never empty.
    pub languages: Vec<Language>,
    /// The processor time of a guest in one `exec` or `wait`, and how long `exec` lasts before it
    /// suspends.
    #[schemars(range(min = 100, max = 60_000))]
    pub timeout_ms: u64,
    /// A guest's heap.
    #[schemars(range(min = 1_048_576, max = 1_073_741_824))]
    pub memory_limit_bytes: usize,
    /// A cell's output, and apart from it its value, as JSON.
    #[schemars(range(min = 1024, max = 10_485_760))]
    pub max_output_bytes: usize,
    /// The live heap of a cell that suspends.
    #[schemars(range(min = 1024, max = 268_435_456))]
    pub max_snapshot_bytes: usize,
    /// A cell's nested calls in flight. More queue.
    #[schemars(range(min = 1, max = 128))]
    pub max_pending_tool_calls: usize,
    /// How long a suspended cell, a journal or a saved result is kept unused. With `durable`, the
    /// default is a day.
    #[schemars(range(min = 1, max = 86_400))]
    pub snapshot_ttl_seconds: u64,
    /// Search results when the guest names no limit; at most `maxSearchLimit`.
    #[schemars(range(min = 1, max = 50))]
    pub search_default_limit: usize,
    /// The most results of one search.
    #[schemars(range(min = 1, max = 50))]
    pub max_search_limit: usize,
    /// A sentence-embedding model that search also goes by: a name on Hugging Face, or a folder.
    pub(crate) search_model: Option<String>,
    /// How long `wait` lasts before it suspends again.
    #[schemars(range(min = 100, max = 600_000))]
    pub max_wait_ms: u64,
    /// How long a tool or hook may give neither answer nor progress.
    #[schemars(range(min = 100, max = 86_400_000))]
    pub tool_timeout_ms: u64,
    /// A cell's nested calls in all.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_tool_calls: usize,
    /// Suspended cells, over all runs.
    #[schemars(range(min = 1, max = 4096))]
    pub max_suspended_runs: usize,
    /// Running cells, over all runs. More queue.
    #[schemars(range(min = 1, max = 1024))]
    pub max_running_cells: usize,
    /// Saved results, over all runs.
    #[schemars(range(min = 67_108_864, max = 68_719_476_736_u64))]
    pub max_saved_bytes: u64,
    /// Changes nothing, since cells are confined on every system.
    pub allow_unconfined: bool,
    /// Add the run's counts to each result.
    pub telemetry: bool,
    /// Learn the types of servers' results, and show them where a tool declares none.
    pub learn_shapes: bool,
    /// Keep suspended cells in a store, so that they outlive their gateway.
    pub durable: bool,
}

impl CodeModeSettings {
    /// Whether `runtime` is `quickjs-wasi`.
    pub fn prefers_web_assembly(&self) -> bool {
        self.runtime == Runtime::QuickjsWasi
    }
}

impl Default for CodeModeSettings {
    fn default() -> Self {
        Self {
            enabled: None,
            runtime: Runtime::Quickjs,
            mode: Mode::Only,
            languages: vec![Language::JavaScript, Language::TypeScript],
            timeout_ms: 10_000,
            memory_limit_bytes: 64 << 20,
            max_output_bytes: 64 << 10,
            max_snapshot_bytes: 10 << 20,
            max_pending_tool_calls: 16,
            snapshot_ttl_seconds: 900,
            search_default_limit: 8,
            max_search_limit: 50,
            search_model: None,
            max_wait_ms: 50_000,
            tool_timeout_ms: 300_000,
            max_tool_calls: 10_000,
            max_suspended_runs: 64,
            max_running_cells: 32,
            max_saved_bytes: 512 << 20,
            allow_unconfined: false,
            telemetry: true,
            learn_shapes: true,
            durable: false,
        }
    }
}

/// A language that cells are written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// Run as it is.
    JavaScript,
    /// Transpiled, not type-checked.
    TypeScript,
}

impl Language {
    /// The name in a config and in `exec`'s arguments.
    pub fn name(self) -> &'static str {
        match self {
            Self::JavaScript => "javascript",
            Self::TypeScript => "typescript",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Runtime {
    Quickjs,
    QuickjsWasi,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Only,
}
