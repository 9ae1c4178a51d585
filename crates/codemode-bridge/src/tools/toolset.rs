//! The tools that policy leaves to a run at one moment. A denied tool is not in here, so no route
//! can find it.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, OnceLock};

use codemode_catalog::{Among, Catalog, Entry, Origin};
use codemode_config::Surface;
use codemode_namespaces::{Plugin, Tool};

use super::allowed::Allowed;
use super::callable::{Callable, OfferedTool};
use super::offer::{About, Offer};
use super::rules::{Guards, Role, Rules};
use super::shown::{self, Shown};
use crate::result::Sources;

pub(crate) struct Toolset {
    /// `None` for a run with no tools on purpose.
    pub surface: Option<Surface>,
    pub catalog: Arc<Catalog>,
    pub counts: Sources,
    /// The tools that the model calls itself.
    pub shown: Vec<Shown>,
    /// Their names, after those of the control tools.
    pub visible_names: Arc<[String]>,
    pub plugins: Vec<Arc<Plugin>>,
    /// Why each unusable source is so.
    pub problems: BTreeMap<String, String>,
    pub rules: Arc<Rules>,
    parts: Vec<Arc<Allowed>>,
    quick_index: OnceLock<String>,
}

impl Toolset {
    /// A toolset with nothing in it yet.
    pub(super) fn new(rules: Rules) -> Self {
        Self::assemble(Arc::new(rules), Vec::new(), Vec::new(), &[])
    }

    /// For a run with no tools on purpose.
    pub(crate) fn none() -> Self {
        Self::new(Rules::default())
    }

    /// The toolset that the same rules give for these offers. Only an offer that is new costs
    /// anything.
    pub(super) fn updated(&self, offers: &[Arc<Offer>], plugins: &[Arc<Plugin>]) -> Self {
        let parts = offers
            .iter()
            .filter_map(|offer| self.allowed(offer))
            .collect();
        Self::assemble(self.rules.clone(), parts, plugins.to_vec(), &[])
    }

    /// This toolset, and what one run has of its own.
    pub(super) fn extended(&self, offers: &[Arc<Offer>], control_tools: &[Arc<dyn Tool>]) -> Self {
        let mut parts = self.parts.clone();
        parts.extend(offers.iter().filter_map(|offer| self.allowed(offer)));
        Self::assemble(
            self.rules.clone(),
            parts,
            self.plugins.clone(),
            control_tools,
        )
    }

    fn allowed(&self, offer: &Arc<Offer>) -> Option<Arc<Allowed>> {
        self.rules.surface?;
        if let Some(same) = self
            .parts
            .iter()
            .find(|part| Arc::ptr_eq(&part.offer, offer))
        {
            return Some(same.clone());
        }
        let earlier = self
            .parts
            .iter()
            .find(|part| part.offer.origin == offer.origin);
        Some(Arc::new(Allowed::new(
            &self.rules,
            offer,
            earlier.map(Arc::as_ref),
        )))
    }

    fn assemble(
        rules: Arc<Rules>,
        parts: Vec<Arc<Allowed>>,
        plugins: Vec<Arc<Plugin>>,
        control_tools: &[Arc<dyn Tool>],
    ) -> Self {
        let surface = rules.surface;
        let catalog = Catalog::from_sections(parts.iter().filter_map(|part| part.section.clone()));
        let mut direct = Vec::new();
        if surface.is_some() {
            direct.extend(control_tools.iter().rev().map(outside_policy));
        }
        direct.extend(direct_tools(&parts, &catalog));
        let shown = shown::name_tools(surface, direct);
        let control_names = shown::control_names(surface)
            .iter()
            .map(|&name| name.to_owned());
        let problem = |part: &Arc<Allowed>| {
            Some((part.offer.origin.name().to_owned(), part.problem.clone()?))
        };
        Self {
            surface,
            catalog: Arc::new(catalog),
            counts: count(&parts),
            visible_names: control_names
                .chain(shown.iter().map(|shown| shown.name.clone()))
                .collect(),
            shown,
            problems: parts.iter().filter_map(problem).collect(),
            quick_index: OnceLock::new(),
            plugins,
            rules,
            parts,
        }
    }

    /// A tool in the catalog or a source's method, by its id.
    pub(crate) fn callable(&self, id: &str) -> Option<&Callable> {
        match self
            .catalog
            .get(id, Among::All)
            .filter(|entry| entry.id() == id)
        {
            Some(entry) => self.parts.iter().find_map(|part| part.callable(entry)),
            None => self
                .parts
                .iter()
                .flat_map(|part| &part.methods)
                .find(|method| method.entry().id() == id),
        }
    }

    /// Each source that policy leaves anything of, whether up or down, trusted or not.
    pub(crate) fn sources(&self) -> impl Iterator<Item = (&Origin, &About)> {
        let visible = self.parts.iter().filter(|part| part.is_visible());
        visible.filter_map(|part| Some((&part.offer.origin, part.offer.about.as_ref()?)))
    }

    /// A method of a source, such as `resources/read`.
    pub(crate) fn method(&self, source: &str, method: &str) -> Option<&Callable> {
        let mut parts = self
            .parts
            .iter()
            .filter(|part| part.offer.origin.name() == source);
        parts.find_map(|part| part.method(method))
    }

    /// A tool that the model calls itself, by either of its names.
    pub(crate) fn shown_as(&self, name: &str) -> Option<&Callable> {
        let shown = self
            .shown
            .iter()
            .find(|shown| shown.name == name || shown.api_name == name)?;
        Some(&shown.callable)
    }

    pub(crate) fn has_before_hooks(&self) -> bool {
        self.plugins
            .iter()
            .any(|plugin| !plugin.before_hooks.is_empty())
    }

    pub(crate) fn is_unguarded(&self, id: &str) -> bool {
        let has_after_hooks = self
            .plugins
            .iter()
            .any(|plugin| !plugin.after_hooks.is_empty());
        if self.has_before_hooks() || has_after_hooks {
            return false;
        }
        let mut shown = self.shown.iter().map(|shown| &shown.callable);
        let callable = self
            .callable(id)
            .or_else(|| shown.find(|tool| tool.entry().id() == id));
        let sets_off_a_rule = self.rules.list.iter().any(|rule| rule.is_set_off_by(id));
        callable.is_some_and(|callable| callable.guards.are_none()) && !sets_off_a_rule
    }

    pub(crate) fn quick_index(&self) -> &str {
        self.quick_index.get_or_init(|| self.catalog.quick_index())
    }
}

fn outside_policy(tool: &Arc<dyn Tool>) -> Callable {
    let entry = Entry::new(Origin::Core, tool.definition().clone());
    let offered = OfferedTool::new(Arc::new(entry), tool.clone());
    Callable::new(Arc::new(offered), Role::Control, Guards::default())
}

fn count(parts: &[Arc<Allowed>]) -> Sources {
    let of_kind = |kind| {
        let parts = parts.iter().filter(|part| part.offer.origin.kind() == kind);
        parts.map(|part| part.catalogued.len()).sum()
    };
    Sources {
        openclaw: of_kind("openclaw"),
        mcp: of_kind("mcp"),
        client: of_kind("client"),
    }
}

/// In the catalog's order, and each id once.
fn direct_tools(parts: &[Arc<Allowed>], catalog: &Catalog) -> Vec<Callable> {
    let mut tools: Vec<_> = parts.iter().flat_map(|part| &part.direct).collect();
    tools.sort_by_key(|tool| (tool.entry().origin(), tool.entry().name()));
    let mut ids = HashSet::new();
    tools.retain(|tool| {
        let entry = &**tool.entry();
        let known = catalog.get(entry.id(), Among::All);
        known.is_none_or(|known| std::ptr::eq(known, entry)) && ids.insert(entry.id())
    });
    tools.into_iter().cloned().collect()
}
