//! How a model's turn runs around code mode. It needs no particular async runtime.
//!
//! The [`Core`] chooses the model, the credentials, the tools and the [`Session`]. A [`Harness`]
//! then runs one prepared [`Attempt`] at the [`Turn`], and changes none of them. Harnesses, model
//! [`Provider`]s and result middleware come in a [`HarnessPlugin`].
//!
//! ```
//! use codemode_harness::codemode::{BoxFuture, CodeMode, Executor};
//! use codemode_harness::*;
//!
//! struct Parrot;
//!
//! impl Harness for Parrot {
//!     fn id(&self) -> &str { "parrot" }
//!     fn supports(&self, _: &Route) -> Support { Support::Yes { priority: 1 } }
//!     fn run_attempt<'a>(
//!         &'a self,
//!         attempt: &'a Attempt,
//!     ) -> BoxFuture<'a, Result<AttemptResult, ModelError>> {
//!         Box::pin(async {
//!             let mut answer = AssistantMessage::default();
//!             answer.text = attempt.prompt().into();
//!             attempt.record(Message::Assistant(answer))?;
//!             Ok(AttemptResult::new(attempt.prompt()))
//!         })
//!     }
//! }
//!
//! let config = "{
//!     models: { providers: { local: {} } },
//!     agents: { defaults: { model: 'local/any' } },
//! }".parse()?;
//! let folder = tempfile::tempdir()?;
//! let core = Core::new(CodeMode::builder().config(config).build()?, Store::at(folder.path()))?
//!     .with_plugin(HarnessPlugin::new("birds").harness(Parrot))?;
//! let answer = Executor::block_on(core.turn(&core.store().open("chat")?, Turn::new("hello")))?;
//! assert_eq!(answer.text, "hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod attempt;
mod core;
mod harness;
mod memo_file;
mod message;
mod middleware;
mod model;
mod outcome;
mod plan;
mod plugin;
mod provider;
mod question;
mod selection;
mod session;
mod session_file;
mod store;
mod terminal;
mod turn;
mod turn_state;

pub use attempt::Attempt;
pub use codemode;
pub use codemode::config::{Proxy, Transport};
pub use harness::{FinalAnswer, Finalization, Harness};
pub use message::{AssistantMessage, Image, Message, ToolMessage, ToolRequest, Usage};
pub use model::Model;
pub use outcome::{AttemptResult, RuntimeArtifact, TerminalOutcome};
pub use plan::{RuntimePlan, SILENT_REPLY};
pub use plugin::HarnessPlugin;
pub use provider::{ModelError, ModelErrorKind, ModelRequest, Provider};
pub use question::{Question, UserAnswer};
pub use selection::{EMBEDDED, Route, Selection, Support};
pub use session::{Session, SessionError};
pub use store::{SessionSummary, Store};
pub use terminal::ToolTerminal;
pub use turn::{Delegation, Event, Turn, TurnEnd, TurnError, TurnResult};

pub use crate::core::Core;
