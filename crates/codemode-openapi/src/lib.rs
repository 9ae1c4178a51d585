//! Any REST API as a source of tools, from its OpenAPI document. It needs a tokio runtime.
//!
//! Each entry of a config that has `openapi` is a [`RestApi`], and each operation of its document
//! is a tool. OpenAPI 3.0 and 3.1 and Swagger 2 are read, as JSON or YAML.
//!
//! ```
//! use codemode::{CodeMode, Executor, SourceState};
//! use codemode_openapi::RestApi;
//!
//! # tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
//! let config = "{ mcpServers: { shop: { openapi: 'no-such-file.yaml' } } }";
//! let executor = Executor::tokio(tokio::runtime::Handle::current());
//! let codemode = CodeMode::builder().config(config.parse()?).executor(executor).build()?;
//! let apis = RestApi::all(codemode.config());
//! let _running: Vec<_> = apis.map(|api| codemode.add_source(api)).collect();
//! codemode.sources_started().await;
//! assert!(matches!(codemode.sources()[0].1, SourceState::Down(_)));
//! # Ok::<(), Box<dyn std::error::Error>>(()) })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod addresses;
mod call;
mod credentials;
mod document;
mod http;
mod media;
mod operation;
mod reading;
mod source;

pub use source::RestApi;
