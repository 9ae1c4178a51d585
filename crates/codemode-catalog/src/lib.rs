//! Tool definitions in; ids, policy, hints, a quick index, search and `.d.ts` text out. It does no
//! I/O.
//!
//! A [`Catalog`] is the set of [`Entry`]s that a [`Policy`] leaves, each under its [`Origin`]. It
//! never changes, and works out hints, declarations and its search index only when they are first
//! asked for.
//!
//! ```
//! use codemode_catalog::{Among, Catalog, Entry, Origin, Policy, ToolDefinition};
//! use serde_json::json;
//!
//! let schema = json!({
//!     "type": "object",
//!     "properties": { "city": { "type": "string" } },
//!     "required": ["city"],
//! });
//! let tools = [
//!     ToolDefinition::new("get_forecast", "The weather.").with_input(schema),
//!     ToolDefinition::new("wipe", ""),
//! ];
//! let policy = Policy::default().deny(["*:wipe"])?;
//! let entries = tools.map(|tool| Entry::new(Origin::Plugin("weather".into()), tool));
//! let catalog = Catalog::new(entries.into_iter().filter(|entry| policy.allows(entry)), []);
//!
//! assert_eq!(catalog.quick_index(), "\"openclaw:weather:get_forecast\" { city: string } -> ?");
//! let found = catalog.search("forecasts", Among::Tools, 5);
//! assert_eq!(found[0].id(), "openclaw:weather:get_forecast");
//! # Ok::<(), codemode_catalog::BadGlob>(())
//! ```
#![forbid(unsafe_code)]

mod catalog;
mod declarations;
mod entry;
mod filter;
mod inputs;
mod meaning;
mod names;
mod policy;
mod search;
mod section;
mod server;
mod spelling;
mod types;

pub use catalog::{Among, Catalog, LookupError};
pub use codemode_namespaces::ToolDefinition;
pub use entry::{Entry, Origin, Origin as Owner};
pub use filter::SourceFilter;
pub use meaning::{Embedder, EmbeddingError};
pub use names::nearest;
pub use policy::{BadGlob, Globs, Policy};
pub use section::Section;
pub use server::Server;
pub use spelling::right_spelling;
