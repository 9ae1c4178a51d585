//! All of codemode's settings as plain data: read, clamped and validated.
//!
//! A [`Config`] comes from a JSON5 or TOML file, which may be another program's list of MCP
//! servers. It holds the [`ToolSettings`] for each agent, with their [`CodeModeSettings`], and each
//! [`Server`].
//!
//! ```
//! use codemode_config::Config;
//!
//! let config: Config = "{ tools: { codeMode: { enabled: true, timeoutMs: 999999 } } }".parse()?;
//! assert_eq!(config.tools(None).code_mode.timeout_ms, 60_000);
//! assert!(config.warnings()[0].contains("tools.codeMode.timeoutMs"));
//! # Ok::<(), codemode_config::ConfigError>(())
//! ```
#![forbid(unsafe_code)]

mod agents;
mod approval;
mod code_mode;
mod config;
mod connection;
mod endpoint;
mod error;
mod foreign;
mod gateway;
mod rule;
mod scripts;
mod search_model;
mod section;
mod server;
mod server_entry;
mod server_list;
mod tools;
mod transport;
mod variables;

pub use agents::{
    AgentRuntime, AgentSettings, Agents, ModelChoice, ModelSettings, PluginEntry, PluginSettings,
    ProviderSettings, RuntimePolicy, Subagents,
};
pub use code_mode::{CodeModeSettings, Language};
pub use codemode_system::{Secrets, inherited_environment, state_dir};
pub use config::Config;
pub use connection::Connection;
pub use error::ConfigError;
pub use gateway::{GatewaySettings, NamedToken};
pub use rule::{Only, Rule, Then};
pub use scripts::Script;
pub use search_model::SearchModel;
pub use server::{Endpoint, OAuthSettings, OpenApiSettings, Server, Writes};
pub use tools::{Surface, SwarmSettings, ToolSettings};
pub use transport::{Proxy, Transport};
pub use variables::UnsetVariable;
