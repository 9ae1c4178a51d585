//! From all that is offered to what one run may call.
//!
//! The [`Inventory`] holds an offer from each plugin, source and client. An agent's rules make a
//! [`Toolset`] of those, and a run's [`Viewer`] adds what is its own, which gives a [`View`].

mod allowed;
mod callable;
mod contract;
mod dialect;
mod explain;
mod inventory;
mod offer;
mod rule;
mod rules;
mod schema;
mod shown;
mod timed;
mod toolset;
mod unmatched;
mod view;

pub(crate) use callable::Callable;
pub(crate) use contract::{details, size_of_output};
pub(crate) use explain::Case;
pub use explain::{Effect, Explanation, Finding};
pub(crate) use inventory::Inventory;
pub(crate) use offer::About;
pub use offer::ServerTools;
pub(crate) use rule::Rule;
pub(crate) use rules::Guards;
pub(crate) use shown::control_names;
pub(crate) use timed::Subject;
pub(crate) use toolset::Toolset;
pub(crate) use view::{OwnTools, View, Viewer};
