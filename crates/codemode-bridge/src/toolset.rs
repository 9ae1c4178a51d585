//! The tools that policy leaves to a run at one moment. A denied tool is not in here, so no route can find it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use codemode_catalog::{Among, BadGlob, Catalog, Entry, Owner, Policy};
use codemode_config::{Surface, ToolSettings};
use codemode_namespaces::{Plugin, Tool};

use crate::call::Callable;
use crate::engine::ToolSources;
use crate::surface::{self, Shown};
use crate::{RunOptions, Sources};

type ClientTools = [(String, Arc<dyn Tool>)];

pub(crate) struct Toolset {
    pub generation: u64,
    /// `None` for a run with no tools on purpose.
    pub surface: Option<Surface>,
    pub catalog: Arc<Catalog>,
    pub sources: Sources,
    /// The tools that the model calls itself.
    pub shown: Vec<Shown>,
    pub plugins: Vec<Arc<Plugin>>,
    /// Why each unusable server is so.
    pub problems: BTreeMap<String, String>,
    /// The catalog's tools and the servers' methods, by id.
    callables: HashMap<String, Arc<Callable>>,
    quick_index: OnceLock<String>,
}

impl Toolset {
    pub(crate) fn new(
        settings: &ToolSettings,
        sources: &ToolSources,
        common: &ClientTools,
        options: &RunOptions,
    ) -> Result<Self, BadGlob> {
        let policy = policy(settings)?;
        let has_tools = !options.without_tools && !settings.allow.iter().any(Vec::is_empty);
        let surface = has_tools.then_some(settings.surface);
        let allowed = |(entry, _): &(Entry, _)| has_tools && policy.allows(entry);
        let callable = |entry: &Entry, tool| Arc::new(Callable::new(entry, tool, policy.needs_approval(entry)));

        let (mut callables, mut catalogued, mut direct) = (HashMap::new(), Vec::new(), Vec::new());
        let mut tools: Vec<_> =
            all_tools(sources, common).chain(client_tools(&options.services.client_tools)).filter(allowed).collect();
        tools.sort_by(|(a, _), (b, _)| (a.owner(), a.name()).cmp(&(b.owner(), b.name())));
        for (entry, tool) in tools {
            let (hides, callable) = (settings.surface != Surface::Direct, callable(&entry, tool));
            let is_replaced = hides && !entry.owner().is_mcp() && surface::TOOL_SEARCH_NAMES.contains(&entry.name());
            if is_replaced || callables.contains_key(entry.id()) {
                continue;
            }
            let stays_visible = hides && policy.is_direct_only(&entry);
            if stays_visible || !hides {
                direct.push(callable.clone());
            }
            if !stays_visible {
                callables.insert(entry.id().to_owned(), callable);
                catalogued.push(entry);
            }
        }
        for tool in options.control_tools.iter().filter(|_| has_tools) {
            direct.insert(
                0,
                Arc::new(Callable::new(&Entry::new(Owner::Core, tool.definition().clone()), tool.clone(), false)),
            );
        }

        let (mut servers, mut problems) = (Vec::new(), BTreeMap::new());
        for (name, server) in &sources.servers {
            let methods: Vec<_> = entries(Owner::Server(name.clone()), &server.methods).filter(allowed).collect();
            // A server whose every tool would be denied is absent, so its state is no business of the run's.
            let owner = if server.trusted { Owner::Plugin(name.clone()) } else { Owner::Server(name.clone()) };
            let is_wanted = has_tools && policy.may_allow(owner);
            match &server.problem {
                Some(problem) if is_wanted => drop(problems.insert(name.clone(), problem.clone())),
                None if !server.trusted && (!methods.is_empty() || (server.tools.is_empty() && is_wanted)) => {
                    servers.push(name.clone())
                }
                _ => continue,
            }
            for (entry, tool) in methods {
                callables.entry(entry.id().to_owned()).or_insert_with(|| callable(&entry, tool));
            }
        }

        let catalog = Arc::new(Catalog::new(catalogued, servers));
        let count = |source| catalog.entries(Among::All).filter(|entry| entry.owner().source() == source).count();
        Ok(Self {
            generation: sources.generation,
            sources: Sources { openclaw: count("openclaw"), mcp: count("mcp"), client: count("client") },
            shown: surface::name_tools(surface, direct),
            plugins: sources.registry.plugins().to_vec(),
            quick_index: OnceLock::new(),
            surface,
            catalog,
            problems,
            callables,
        })
    }

    pub(crate) fn callable(&self, id: &str) -> Option<&Arc<Callable>> {
        self.callables.get(id)
    }

    pub(crate) fn is_unguarded(&self, id: &str) -> bool {
        let shown = || self.shown.iter().map(|shown| &shown.callable).find(|callable| callable.entry.id() == id);
        let has_hooks =
            self.plugins.iter().any(|plugin| !plugin.before_hooks.is_empty() || !plugin.after_hooks.is_empty());
        !has_hooks && self.callable(id).or_else(shown).is_some_and(|callable| !callable.needs_approval)
    }

    pub(crate) fn quick_index(&self) -> &str {
        self.quick_index.get_or_init(|| self.catalog.quick_index())
    }
}

pub(crate) fn policy(settings: &ToolSettings) -> Result<Policy, BadGlob> {
    let policy = settings.allow.iter().try_fold(Policy::default(), Policy::allow)?;
    policy.deny(&settings.deny)?.direct_only(&settings.direct_only)?.require_approval(&settings.require_approval)
}

pub(crate) fn unmatched_globs(settings: &ToolSettings, sources: &ToolSources, common: &ClientTools) -> Vec<String> {
    let globs = [&settings.deny, &settings.direct_only, &settings.require_approval].into_iter().chain(&settings.allow);
    let Some(policy) = policy(settings).ok().filter(|_| globs.flatten().next().is_some()) else { return Vec::new() };
    let methods =
        sources.servers.iter().flat_map(|(name, server)| entries(Owner::Server(name.clone()), &server.methods));
    let entries: Vec<_> = all_tools(sources, common).chain(methods).map(|(entry, _)| entry).collect();
    let warning = |(list, glob)| format!("tools.{list}: {glob:?} matches no tool; `codemode tools list` shows the ids");
    policy.unmatched(&entries).into_iter().map(warning).collect()
}

fn all_tools<'a>(sources: &'a ToolSources, common: &'a ClientTools) -> impl Iterator<Item = (Entry, Arc<dyn Tool>)> {
    let plugins = sources.registry.plugins().iter().flat_map(|plugin| {
        let owner = match plugin.id.clone() {
            id if id == "core" => Owner::Core,
            id if plugin.bundled => Owner::Bundled(id),
            id => Owner::Plugin(id),
        };
        entries(owner, &plugin.tools)
    });
    let servers = sources.servers.iter().flat_map(|(name, server)| {
        entries(if server.trusted { Owner::Plugin(name.clone()) } else { Owner::Server(name.clone()) }, &server.tools)
    });
    plugins.chain(servers).chain(client_tools(common))
}

fn client_tools(tools: &ClientTools) -> impl Iterator<Item = (Entry, Arc<dyn Tool>)> {
    tools.iter().flat_map(|(app, tool)| entries(Owner::Client(app.clone()), std::slice::from_ref(tool)))
}

fn entries(owner: Owner, tools: &[Arc<dyn Tool>]) -> impl Iterator<Item = (Entry, Arc<dyn Tool>)> {
    tools.iter().map(move |tool| (Entry::new(owner.clone(), tool.definition().clone()), tool.clone()))
}
