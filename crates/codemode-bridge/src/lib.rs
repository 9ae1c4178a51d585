//! What a model sees, and the one path that every tool call takes.
//!
//! A [`CodeMode`] holds the sandbox, the plugins and the sources of tools. Each [`Run`] is one
//! agent's use of them: it gives the model-visible tools, executes an [`Invocation`] of one, and
//! owns its suspended cells and saved results. `exec` and `wait` end in a [`CellResult`], and every
//! call in a [`Record`].
//!
//! ```
//! use codemode_bridge::{CodeMode, Outcome, RunOptions};
//!
//! let codemode = CodeMode::builder().config("{ tools: { codeMode: true } }".parse()?).build()?;
//! let run = codemode.run(RunOptions::new())?;
//! let result = run.exec_blocking("await yield_control(); return 7");
//! let Outcome::Waiting { run_id, .. } = result.outcome else {
//!     panic!("the cell should suspend");
//! };
//! assert_eq!(run.wait_blocking(&run_id).value().map(|value| value.as_str()), Some("7"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod approver;
mod builder;
mod call;
mod cell;
mod code_mode;
mod durable;
mod embedding;
mod error;
mod extension;
mod group;
mod guest;
mod history;
mod host;
mod id;
mod invocation;
mod journal;
mod lineage;
mod memo;
mod memory;
mod options;
mod owner;
mod quota;
mod result;
mod run;
mod sandboxes;
mod saved;
mod scripts;
mod settings;
mod shape;
mod shelf;
mod sources;
mod surface;
mod tools;
mod transcript;
mod usage;

pub use approver::Approval;
pub use builder::Builder;
pub use code_mode::CodeMode;
pub use codemode_formats::{PayloadError, ToolFormat};
pub use codemode_vm::{
    CONFINED, ErrorCode, Executor, Isolation, Output, Rejection, Task, tune_allocator,
};
pub use durable::{CallState, StoredCall, StoredCell};
pub use error::Error;
pub use extension::{Extension, ExtensionHandler};
pub use group::RunGroup;
pub use history::History;
pub use invocation::{Answer, Invocation};
pub use memo::Memo;
pub use options::RunOptions;
pub use owner::{Charge, Load, OverLimit, Owner, Resource};
pub use result::{
    CallCount, CellResult, Outcome, PendingCall, Saved, Sources, Telemetry, WaitReason,
};
pub use run::Run;
pub use sources::RunningSource;
pub use tools::{Effect, Explanation, Finding, ServerTools};
pub use transcript::{Record, Status, Transcript};
