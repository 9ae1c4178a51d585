//! A toolset as one run sees it, with the tools, scopes and extensions that are that run's own.

use std::sync::{Arc, Weak};

use codemode_config::Surface;
use codemode_namespaces::{Namespace, Plugin, RegistrationError, ResolvedScope, RunContext, Tool};
use parking_lot::Mutex;

use super::offer::Offer;
use super::toolset::Toolset;
use crate::extension::Extension;

/// All that a cell can reach. It never changes, so a cell keeps the one that it started with.
#[derive(Clone)]
pub(crate) struct View {
    pub toolset: Arc<Toolset>,
    /// By global name.
    pub namespaces: Arc<[VisibleNamespace]>,
    pub extensions: Arc<[Arc<dyn Extension>]>,
}

pub(crate) struct VisibleNamespace {
    pub plugin: Arc<Plugin>,
    pub namespace: Namespace,
    pub scope: Arc<ResolvedScope>,
}

impl View {
    /// Whether a plugin's namespace stands in place of this global.
    pub(crate) fn has_namespace(&self, global: &str) -> bool {
        let mut namespaces = self.namespaces.iter();
        namespaces.any(|visible| visible.namespace.global_name == global)
    }
}

impl VisibleNamespace {
    pub(crate) fn tool_id(&self, tool: &str) -> String {
        tool_id(&self.plugin, tool)
    }
}

/// A namespace goes by this id, so a tool of the same name from another origin counts for nothing.
fn tool_id(plugin: &Plugin, tool: &str) -> String {
    format!("openclaw:{}:{tool}", plugin.id)
}

/// How a run's tools differ from its agent's.
pub(crate) struct OwnTools {
    pub without_tools: bool,
    pub client_tools: Vec<(String, Arc<dyn Tool>)>,
    pub control_tools: Vec<Arc<dyn Tool>>,
    pub extensions: Arc<[Arc<dyn Extension>]>,
}

impl OwnTools {
    /// `None` for most runs, which share their agent's toolset.
    fn toolset(&self, common: &Toolset) -> Option<Toolset> {
        if self.without_tools {
            Some(Toolset::none())
        } else if self.client_tools.is_empty() && self.control_tools.is_empty() {
            None
        } else {
            Some(common.extended(&Offer::of_clients(&self.client_tools), &self.control_tools))
        }
    }
}

/// Makes a run's view, and makes it anew when its agent's toolset has changed.
pub(crate) struct Viewer {
    own: OwnTools,
    run: Arc<RunContext>,
    /// Gives the agent's toolset.
    common: Box<dyn Fn() -> Arc<Toolset> + Send + Sync>,
    last: Mutex<LastView>,
}

#[derive(Default)]
struct LastView {
    /// The agent's toolset at that time. An idle run does not keep alive one that others have left
    /// behind.
    common: Weak<Toolset>,
    /// What the run made of that, if it has tools of its own.
    own: Option<Arc<Toolset>>,
    namespaces: Arc<[VisibleNamespace]>,
}

impl Viewer {
    pub(crate) fn new(
        own: OwnTools,
        run: Arc<RunContext>,
        common: impl Fn() -> Arc<Toolset> + Send + Sync + 'static,
    ) -> Result<Self, RegistrationError> {
        let toolset = common();
        let viewer = Self {
            own,
            run,
            common: Box::new(common),
            last: Mutex::default(),
        };
        let refusals = viewer.update(&mut viewer.last.lock(), &toolset);
        match refusals.into_iter().next() {
            Some(refusal) => Err(refusal),
            None => Ok(viewer),
        }
    }

    /// The run's tools, brought up to date.
    pub(crate) fn view(&self) -> View {
        let mut last = self.last.lock();
        let common = (self.common)();
        if Arc::as_ptr(&common) != last.common.as_ptr() {
            for refusal in self.update(&mut last, &common) {
                tracing::warn!(target: "code_mode", "{refusal}; its namespace is hidden");
            }
        }
        View {
            toolset: last.own.clone().unwrap_or(common),
            namespaces: last.namespaces.clone(),
            extensions: self.own.extensions.clone(),
        }
    }

    /// Scopes that the run had are kept. A namespace whose scope is refused stays hidden.
    fn update(&self, last: &mut LastView, common: &Arc<Toolset>) -> Vec<RegistrationError> {
        let own = self.own.toolset(common).map(Arc::new);
        let mut namespaces = Vec::new();
        let mut refusals = Vec::new();
        for (plugin, namespace) in usable_namespaces(own.as_ref().unwrap_or(common)) {
            let is_same = |kept: &&VisibleNamespace| {
                Arc::ptr_eq(&kept.plugin, plugin) && kept.namespace.id == namespace.id
            };
            let scope = match last.namespaces.iter().find(is_same) {
                Some(kept) => Ok(kept.scope.clone()),
                None => namespace.resolve(&self.run).map(Arc::new),
            };
            match scope {
                Ok(scope) => namespaces.push(VisibleNamespace {
                    plugin: plugin.clone(),
                    namespace: namespace.clone(),
                    scope,
                }),
                Err(cause) => refusals.push(RegistrationError::new(&plugin.id, cause)),
            }
        }
        namespaces.sort_by(|a, b| a.namespace.global_name.cmp(&b.namespace.global_name));
        *last = LastView {
            common: Arc::downgrade(common),
            own,
            namespaces: namespaces.into(),
        };
        refusals
    }
}

/// Those whose required tools are all their own plugin's, and all allowed.
fn usable_namespaces(toolset: &Toolset) -> Vec<(&Arc<Plugin>, &Namespace)> {
    if toolset.surface != Some(Surface::CodeMode) {
        return Vec::new();
    }
    let mut usable = Vec::new();
    for plugin in &toolset.plugins {
        let is_there = |name: &String| {
            plugin
                .tools
                .iter()
                .any(|tool| tool.definition().name == *name)
                && toolset.callable(&tool_id(plugin, name)).is_some()
        };
        for namespace in &plugin.namespaces {
            if namespace.required_tools.iter().all(is_there) {
                usable.push((plugin, namespace));
            }
        }
    }
    usable
}
