//! All that a guest can ask of the host.
//!
//! The prelude writes `call(method, target, input)` or `ask(method, target, input)`. The method is
//! the name of a variant here, and the target lists its fields in order. A guest can forge any of
//! them.

use codemode_vm::Request;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde::de::value::{Error, MapAccessDeserializer, MapDeserializer};

/// The method of [`Target::Extension`], whose calls the sandbox does not queue.
pub(crate) const EXTENSION_METHOD: &str = "extension";

/// What a `call` is aimed at. The guest gets a promise for it, and runs on.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Target {
    /// `tools.call(id, input)`
    Call { id: String },
    /// `tools.callValue(id, input)`
    CallValue { id: String },
    /// `tools.<name>(input)`
    Shortcut { name: String },
    /// `MCP.<source>.<tool>(input)`
    SourceTool { source: String, tool: String },
    /// `MCP.<source>.<group>.<verb>(input)`
    SourceMethod {
        source: String,
        group: Group,
        verb: String,
    },
    /// A function in a namespace's scope.
    Namespace { id: String, path: String },
    /// A request to the run's extension with this index.
    Extension { index: String, name: String },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Group {
    Resources,
    Prompts,
}

/// What an `ask` wants to know. The guest is blocked until the answer, and no tool is called.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Question {
    /// Whether `tools.<name>` exists.
    HasShortcut { name: String },
    /// Whether `MCP.<source>` exists.
    HasSource { source: String },
    /// Whether `MCP.<source>.<tool>` exists.
    HasSourceTool { source: String, tool: String },
    /// `Object.keys(tools)`
    Shortcuts {},
    /// `Object.keys(MCP)`
    Sources {},
    /// `Object.keys(MCP.<source>)`
    SourceTools { source: String },
    /// `ALL_TOOLS`
    AllTools {},
    /// `tools.search`, with a [`Search`] as input.
    SearchTools {},
    /// `MCP.$search`, with a [`Search`] as input.
    SearchSources {},
    /// `tools.describe(id)`
    Describe { id: String },
    /// `MCP.$api()`
    Overview {},
    /// `MCP.<source>.$api()`. The input says whether to add schemas.
    SourceApi { source: String },
    /// `MCP.<source>.$api(tool)`, likewise.
    ToolApi { source: String, tool: String },
    /// `API.list(prefix)`
    ListFiles { prefix: String },
    /// `API.read(path)`
    ReadFile { path: String },
    /// Says that `.value` was read of a result with blocks that it leaves out.
    BlocksLeftOut {},
    /// `results.save(input)`
    Save {},
    /// `results.load(id)`
    Load { id: String },
    /// `results.delete(id)`
    Delete { id: String },
    /// Whether `scripts.<name>` exists.
    HasScript { name: String },
    /// `Object.keys(scripts)`
    Scripts {},
    /// The source of `scripts.<name>`.
    Script { name: String },
    /// `scripts.save(name, function)`, with the function's source as input.
    SaveScript { name: String },
}

#[derive(Deserialize)]
pub(super) struct Search {
    pub query: String,
    pub limit: Option<f64>,
}

impl Target {
    /// `None` for a request that the prelude would never make.
    pub(crate) fn of(request: &Request) -> Option<Self> {
        read(request)
    }

    /// What a model reads as the `method` of a pending call.
    pub(crate) fn label(&self) -> &'static str {
        match self {
            Self::Call { .. } => "call",
            Self::CallValue { .. } | Self::Shortcut { .. } => "callValue",
            Self::SourceTool { .. } | Self::SourceMethod { .. } => "mcp",
            Self::Namespace { .. } => "namespace",
            Self::Extension { .. } => EXTENSION_METHOD,
        }
    }
}

impl Group {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Resources => "resources",
            Self::Prompts => "prompts",
        }
    }
}

impl Question {
    /// `None` for a request that the prelude would never make.
    pub(super) fn of(request: &Request) -> Option<Self> {
        read(request)
    }

    /// Whether its answer is sure to take no time worth a thread.
    pub(super) fn is_quick(&self) -> bool {
        matches!(
            self,
            Self::HasShortcut { .. }
                | Self::HasSource { .. }
                | Self::HasSourceTool { .. }
                | Self::BlocksLeftOut {}
                | Self::Delete { .. }
                | Self::HasScript { .. }
        )
    }

    pub(super) fn is_search(&self) -> bool {
        matches!(self, Self::SearchTools {} | Self::SearchSources {})
    }
}

/// Reads a request as serde would read `{ method: target }`.
fn read<T: DeserializeOwned>(request: &Request) -> Option<T> {
    let target: Vec<_> = request.target.iter().map(String::as_str).collect();
    let map = MapDeserializer::<_, Error>::new([(request.method.as_str(), target)].into_iter());
    T::deserialize(MapAccessDeserializer::new(map)).ok()
}
