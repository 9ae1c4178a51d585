//! How another crate adds globals to the guest.

use std::sync::Arc;

use codemode_namespaces::{BoxFuture, Json, Progress, RunContext};
use codemode_vm::Rejection;

/// Answers one cell's requests, each a name and an input. It is called in the guest's order and
/// must not block. The futures that it returns are dropped when the cell ends.
pub type ExtensionHandler =
    Box<dyn FnMut(&str, Json) -> BoxFuture<'static, Result<Json, Rejection>> + Send>;

/// Globals that are no tools, such as Swarm's `agents`. For an API over tools, use a namespace.
///
/// Requests count against `maxToolCalls` and the memory limit, and fail a restart-safe cell. They
/// do not wait for `maxPendingToolCalls` and pass no hooks, so an extension limits and guards its
/// own work.
pub trait Extension: Send + Sync + 'static {
    /// A JavaScript function that runs before each cell. It gets `define(name, value)`, which adds
    /// a global, and `request(name, input)`, which gives a promise for the handler's answer.
    fn globals(&self) -> &str;

    /// What the description of `exec` says of the globals.
    fn description(&self) -> &str;

    /// The path and text of a `.d.ts` file for `API.read`.
    fn declarations(&self) -> (&str, &str);

    /// Whether the request of this name does more than report or look up. A cell that is resumed or
    /// replayed treats such a one as a write, and does not make it twice.
    fn has_effect(&self, _name: &str) -> bool {
        true
    }

    /// Makes the handler for a cell, at its first request. `progress` reaches whoever called
    /// `exec`.
    fn open(
        &self,
        run: &Arc<RunContext>,
        progress: Arc<dyn Fn(Progress) + Send + Sync>,
    ) -> ExtensionHandler;
}
