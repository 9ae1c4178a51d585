//! MCP servers as a source of tools, and code mode as an MCP server. Everything here needs a tokio
//! runtime.
//!
//! [`Servers`] starts the servers in a config, and keeps a [`CodeMode`](codemode::CodeMode) up to
//! date with their tools. A [`Gateway`] serves that code mode to MCP clients. [`Login`] signs in to
//! a server that uses OAuth.
//!
//! ```
//! use codemode::{CodeMode, Executor, RunOptions};
//!
//! # tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
//! let config = "{
//!     tools: { codeMode: true },
//!     mcpServers: { notes: { command: 'no-such-program' } },
//! }";
//! let executor = Executor::tokio(tokio::runtime::Handle::current());
//! let codemode = CodeMode::builder().config(config.parse()?).executor(executor).build()?;
//! let servers = codemode_mcp::Servers::start(&codemode);
//! servers.started().await;
//! let tools = codemode.run(RunOptions::new())?.tools();
//! assert!(tools[0].description.contains("Unavailable now: notes"));
//! servers.stop().await;
//! # Ok::<(), Box<dyn std::error::Error>>(()) })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod gateway;
mod lines;
mod oauth;
mod relay;
mod remote;
mod text;
mod upstream;
mod work;

pub use gateway::{Gateway, ServeError};
pub use oauth::{Login, LoginError, OAuthClient};
pub use relay::Audience;
pub use upstream::{ServerStatus, Servers};
