//! All the tools of a host, and the toolset that they give each agent.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use codemode_catalog::Catalog;
use codemode_config::Config;
use codemode_namespaces::{Plugin, RegistrationError, Registry, Tool};
use event_listener::{Event, EventListener};
use parking_lot::Mutex;

use super::explain::{self, Case, Explanation};
use super::offer::{Offer, ServerTools};
use super::rules::Rules;
use super::toolset::Toolset;
use super::unmatched::{self, UnmatchedGlob};
use crate::error::Error;

/// Whoever makes a change builds the new toolsets, so that no run ever waits for that.
pub(crate) struct Inventory {
    /// Held for the whole of a change.
    offers: Mutex<Offers>,
    /// Held only to read or replace the pointer.
    current: Mutex<Arc<Snapshot>>,
    changed: Event,
}

struct Offers {
    registry: Registry,
    plugins: BTreeMap<String, Arc<Offer>>,
    sources: BTreeMap<String, Arc<Offer>>,
    clients: Vec<Arc<Offer>>,
}

struct Snapshot {
    /// The one whose policy is in force.
    config: Arc<Config>,
    offers: Vec<Arc<Offer>>,
    global: Arc<Toolset>,
    /// `None` for an agent whose policy cannot be read.
    by_agent: HashMap<String, Option<Arc<Toolset>>>,
}

impl Inventory {
    pub(crate) fn new(
        config: &Config,
        client_tools: &[(String, Arc<dyn Tool>)],
    ) -> Result<Self, Error> {
        let offers = Offers {
            registry: Registry::default(),
            plugins: BTreeMap::new(),
            sources: BTreeMap::new(),
            clients: Offer::of_clients(client_tools),
        };
        let snapshot = Snapshot::empty(config)?.updated(&offers);
        Ok(Self {
            offers: Mutex::new(offers),
            current: Mutex::new(Arc::new(snapshot)),
            changed: Event::new(),
        })
    }

    pub(crate) fn register(&self, plugin: Plugin) -> Result<(), RegistrationError> {
        let mut offers = self.offers.lock();
        let offer = Arc::new(Offer::of_plugin(&plugin));
        let id = plugin.id.clone();
        offers.registry.register(plugin)?;
        offers.plugins.insert(id, offer);
        self.publish(&offers);
        Ok(())
    }

    pub(crate) fn clear_plugin(&self, id: &str) -> bool {
        let mut offers = self.offers.lock();
        offers.plugins.remove(id);
        let was_there = offers.registry.clear(id);
        self.publish(&offers);
        was_there
    }

    pub(crate) fn set_source(&self, name: String, tools: ServerTools) {
        let mut offers = self.offers.lock();
        let earlier = offers.sources.get(&name).map(Arc::as_ref);
        let offer = Offer::of_source(&name, tools, earlier);
        if earlier.is_none_or(|earlier| !earlier.is_same_as(&offer)) {
            offers.sources.insert(name, Arc::new(offer));
            self.publish(&offers);
        }
    }

    pub(crate) fn remove_source(&self, name: &str) {
        let mut offers = self.offers.lock();
        offers.sources.remove(name);
        self.publish(&offers);
    }

    pub(crate) fn set_policy(&self, config: &Config) -> Result<(), Error> {
        let offers = self.offers.lock();
        let earlier = self.snapshot();
        let mut next = Snapshot::empty(config)?;
        for id in config.agent_ids() {
            next.toolset(Some(id))?;
        }
        // The runs of an agent that has gone must not fall back on the global policy.
        for id in earlier.by_agent.keys() {
            let no_tools = || Some(Arc::new(Toolset::none()));
            next.by_agent.entry(id.clone()).or_insert_with(no_tools);
        }
        let next = Arc::new(next.updated(&offers));
        for agent in earlier
            .by_agent
            .keys()
            .map(|id| Some(id.as_str()))
            .chain([None])
        {
            if let (Ok(old), Ok(new)) = (earlier.toolset(agent), next.toolset(agent)) {
                old.rules.supersede(new.rules.clone());
            }
        }
        self.replace(next);
        Ok(())
    }

    fn publish(&self, offers: &Offers) {
        // This outlives the lock below, since freeing a large snapshot takes long.
        let earlier = self.snapshot();
        self.replace(Arc::new(earlier.updated(offers)));
    }

    fn replace(&self, snapshot: Arc<Snapshot>) {
        *self.current.lock() = snapshot;
        self.changed.notify(usize::MAX);
    }

    pub(crate) fn changed(&self) -> EventListener {
        self.changed.listen()
    }

    fn snapshot(&self) -> Arc<Snapshot> {
        self.current.lock().clone()
    }

    pub(crate) fn toolset(&self, agent: Option<&str>) -> Result<Arc<Toolset>, Error> {
        self.snapshot().toolset(agent)
    }

    /// The global one, and those of the agents.
    pub(crate) fn catalogs(&self) -> Vec<Arc<Catalog>> {
        let snapshot = self.snapshot();
        let toolsets = [&snapshot.global].into_iter();
        let toolsets = toolsets.chain(snapshot.by_agent.values().flatten());
        toolsets.map(|toolset| toolset.catalog.clone()).collect()
    }

    pub(crate) fn unmatched_globs(&self, agent: Option<&str>) -> Vec<UnmatchedGlob> {
        let snapshot = self.snapshot();
        unmatched::globs(snapshot.config.tools(agent), &snapshot.offers)
    }

    pub(crate) fn explain(&self, case: &Case) -> Result<Option<Explanation>, Error> {
        let snapshot = self.snapshot();
        let rules = &snapshot.toolset(case.agent)?.rules;
        Ok(explain::explain(
            case,
            &snapshot.config,
            rules,
            &snapshot.offers,
        ))
    }
}

impl Snapshot {
    /// With this config's policy, and no tools yet.
    fn empty(config: &Config) -> Result<Self, Error> {
        let empty =
            |agent| Rules::new(config.tools(agent)).map(|rules| Arc::new(Toolset::new(rules)));
        let global = empty(None)?;
        let mut by_agent = HashMap::new();
        for id in config.agent_ids() {
            let toolset = match empty(Some(id)) {
                // That stops only this agent's runs.
                Err(Error::Policy(_)) => None,
                toolset => Some(toolset?),
            };
            by_agent.insert(id.to_owned(), toolset);
        }
        Ok(Self {
            config: Arc::new(config.clone()),
            offers: Vec::new(),
            global,
            by_agent,
        })
    }

    fn toolset(&self, agent: Option<&str>) -> Result<Arc<Toolset>, Error> {
        match agent.and_then(|id| self.by_agent.get(id)) {
            Some(Some(toolset)) => Ok(toolset.clone()),
            Some(None) => Rules::new(self.config.tools(agent)).map(|_| Arc::new(Toolset::none())),
            None => Ok(self.global.clone()),
        }
    }
    fn updated(&self, offers: &Offers) -> Self {
        let Offers {
            registry,
            plugins,
            sources,
            clients,
        } = offers;
        let offers: Vec<_> = plugins
            .values()
            .chain(sources.values())
            .chain(clients)
            .cloned()
            .collect();
        let update = |toolset: &Toolset| Arc::new(toolset.updated(&offers, registry.plugins()));
        let by_agent = self
            .by_agent
            .iter()
            .map(|(id, toolset)| (id.clone(), toolset.as_deref().map(update)))
            .collect();
        Self {
            config: self.config.clone(),
            global: update(&self.global),
            by_agent,
            offers,
        }
    }
}
