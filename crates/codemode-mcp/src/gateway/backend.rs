//! What a gateway serves.

use std::sync::Arc;
use std::time::Duration;

use codemode::{BoxFuture, CodeMode, RunOptions};
use futures_util::future::Shared;

use crate::relay::Relay;

/// Gives what a run starts from, for the agent that its token names.
pub(super) type Options = Arc<dyn Fn(Option<&str>) -> RunOptions + Send + Sync>;

/// The code mode behind a gateway, and how its clients' runs begin.
#[derive(Clone)]
pub(super) struct Backend {
    pub codemode: CodeMode,
    /// Answers about tools wait for this.
    pub started: Shared<BoxFuture<'static, ()>>,
    pub options: Options,
    pub relay: Arc<Relay>,
    /// `gateway.idleSeconds`, as it was at the start.
    pub least_idle_time: Duration,
}

impl Backend {
    pub(super) fn options_for(&self, agent: Option<&str>) -> RunOptions {
        let options = (self.options)(agent);
        match agent {
            Some(agent) => options.agent(agent),
            None => options,
        }
    }

    /// How long a client may do nothing before its run ends. Its user may only be taking a break,
    /// and nothing that the run keeps may end before its own time.
    pub(super) fn idle_time(&self, agent: Option<&str>) -> Duration {
        let config = self.codemode.config();
        let kept_for = Duration::from_secs(config.tools(agent).code_mode.snapshot_ttl_seconds);
        self.least_idle_time.max(kept_for)
    }
}
