//! A plugin that adds to how turns run.

use std::sync::Arc;

use codemode::BoxFuture;

use crate::middleware::Middleware;
use crate::{Harness, Provider, ToolMessage, TurnEnd};

pub(crate) type AgentEnd = Arc<dyn Fn(TurnEnd) -> BoxFuture<'static, ()> + Send + Sync>;

/// Harnesses, providers and hooks under one id. `plugins.allow` and `plugins.entries` decide
/// whether it is on.
///
/// ```
/// use codemode_harness::codemode::CodeMode;
/// use codemode_harness::{Core, EMBEDDED, HarnessPlugin, Store};
///
/// let plugin = HarnessPlugin::new("mask")
///     .middleware_runtimes([EMBEDDED])
///     .result_middleware(|mut result| async move {
///         result.text = result.text.replace("swordfish", "***");
///         result
///     });
///
/// let folder = tempfile::tempdir()?;
/// let codemode = CodeMode::builder().config("{}".parse()?).build()?;
/// let core = Core::new(codemode, Store::at(folder.path()))?.with_plugin(plugin)?;
/// // Its id is taken.
/// assert!(core.with_plugin(HarnessPlugin::new("mask")).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct HarnessPlugin {
    pub(crate) id: String,
    pub(crate) is_opt_in: bool,
    pub(crate) runtimes: Vec<String>,
    pub(crate) harnesses: Vec<Arc<dyn Harness>>,
    pub(crate) providers: Vec<Arc<dyn Provider>>,
    pub(crate) middleware: Vec<Middleware>,
    pub(crate) agent_end: Vec<AgentEnd>,
}

impl HarnessPlugin {
    /// A plugin with nothing in it.
    pub fn new(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            ..Self::default()
        }
    }

    /// Keeps it off until `plugins.entries.<id>.enabled` is `true`.
    pub fn off_by_default(self) -> Self {
        Self {
            is_opt_in: true,
            ..self
        }
    }

    /// Names, in its manifest, the harnesses whose tool results its middleware may touch.
    pub fn middleware_runtimes(self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            runtimes: ids.into_iter().map(Into::into).collect(),
            ..self
        }
    }

    /// Adds a harness.
    pub fn harness(mut self, harness: impl Harness) -> Self {
        self.harnesses.push(Arc::new(harness));
        self
    }

    /// Adds a model API.
    pub fn provider(mut self, provider: impl Provider) -> Self {
        self.providers.push(Arc::new(provider));
        self
    }

    /// Changes each tool result before a model sees it. If it panics or is silent for
    /// `toolTimeoutMs`, the result is withheld.
    pub fn result_middleware<F>(
        mut self,
        change: impl Fn(ToolMessage) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = ToolMessage> + Send + 'static,
    {
        self.middleware
            .push(Arc::new(move |result| Box::pin(change(result))));
        self
    }

    /// Runs after each attempt at a turn. Its panic changes nothing.
    pub fn agent_end<F>(mut self, hook: impl Fn(TurnEnd) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.agent_end
            .push(Arc::new(move |end| Box::pin(hook(end))));
        self
    }
}
