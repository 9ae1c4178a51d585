//! The plugins that a core was given.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use codemode::Executor;
use codemode::config::PluginSettings;
use futures_lite::FutureExt;

use crate::middleware::Middleware;
use crate::{EMBEDDED, Harness, HarnessPlugin, Provider, Turn, TurnEnd, TurnError};

#[derive(Clone, Default)]
pub(super) struct Plugins {
    enabled: Vec<HarnessPlugin>,
    /// Kept so that a model name of theirs gets the advice to enable the plugin.
    disabled_harnesses: Vec<Arc<dyn Harness>>,
}

impl Plugins {
    pub(super) fn add(
        &mut self,
        plugin: HarnessPlugin,
        settings: &PluginSettings,
    ) -> Result<(), TurnError> {
        if is_enabled(&plugin, settings) {
            self.check_names(&plugin)?;
            self.enabled.push(plugin);
        } else {
            self.disabled_harnesses.extend(plugin.harnesses);
        }
        Ok(())
    }

    /// The harnesses of the enabled plugins, in the order in which they were added.
    pub(super) fn harnesses(&self) -> impl Iterator<Item = &Arc<dyn Harness>> {
        self.enabled.iter().flat_map(|plugin| &plugin.harnesses)
    }

    pub(super) fn harness(&self, id: &str) -> Option<&Arc<dyn Harness>> {
        self.harnesses().find(|harness| harness.id() == id)
    }

    pub(super) fn disabled_harnesses(&self) -> &[Arc<dyn Harness>] {
        &self.disabled_harnesses
    }

    pub(super) fn provider(&self, api: &str) -> Option<Arc<dyn Provider>> {
        let mut providers = self.enabled.iter().flat_map(|plugin| &plugin.providers);
        providers.find(|provider| provider.api() == api).cloned()
    }

    pub(super) fn check_api(&self, api: &str) -> Result<(), TurnError> {
        if self.provider(api).is_some() {
            return Ok(());
        }
        let providers = self.enabled.iter().flat_map(|plugin| &plugin.providers);
        let known: Vec<_> = providers.map(|provider| provider.api()).collect();
        Err(TurnError::Config(format!(
            "no provider speaks the api {api:?}; write one of {}",
            known.join(", ")
        )))
    }

    /// The middleware that may touch this harness's tool results.
    pub(super) fn middleware_for(&self, harness_id: &str) -> Vec<Middleware> {
        let mut middleware = Vec::new();
        for plugin in &self.enabled {
            if plugin.runtimes.iter().any(|id| id == harness_id) {
                middleware.extend_from_slice(&plugin.middleware);
            }
        }
        middleware
    }

    pub(super) async fn run_end_hooks(&self, end: &TurnEnd, turn: &Turn, executor: &Executor) {
        for plugin in &self.enabled {
            for hook in &plugin.agent_end {
                let (hook, end) = (hook.clone(), end.clone());
                let running = ignore_panic(async move { hook(end).await });
                if turn.awaits_hooks {
                    running.await;
                } else {
                    executor.spawn(running);
                }
            }
        }
    }

    /// Fails if the plugin has a name that an enabled one has, or has a name twice.
    fn check_names(&self, plugin: &HarnessPlugin) -> Result<(), TurnError> {
        let mut taken: HashSet<_> = self.enabled.iter().flat_map(names_of).collect();
        for (kind, name) in names_of(plugin) {
            if !taken.insert((kind, name)) {
                return Err(TurnError::Config(format!(
                    "the plugin {:?} is refused: its {kind} {name:?} is taken",
                    plugin.id
                )));
            }
        }
        Ok(())
    }
}

pub(super) async fn ignore_panic(work: impl Future<Output = ()>) {
    let _ = AssertUnwindSafe(work).catch_unwind().await;
}

fn is_enabled(plugin: &HarnessPlugin, settings: &PluginSettings) -> bool {
    if plugin.id == EMBEDDED {
        return true;
    }
    if let Some(allowed) = &settings.allow
        && !allowed.contains(&plugin.id)
    {
        return false;
    }
    let entry = settings.entries.get(&plugin.id);
    let configured = entry.and_then(|entry| entry.enabled);
    configured.unwrap_or(!plugin.is_opt_in)
}

/// The names that a plugin takes, each after its kind.
fn names_of(plugin: &HarnessPlugin) -> Vec<(&'static str, &str)> {
    let mut names = Vec::new();
    for harness in &plugin.harnesses {
        names.push(("harness id", harness.id()));
    }
    for provider in &plugin.providers {
        names.push(("api", provider.api()));
    }
    names.push(("id", plugin.id.as_str()));
    names
}
