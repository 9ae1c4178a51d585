//! One origin's part of a catalog.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use crate::search::{self, Segment};
use crate::{Entry, Origin, names};

/// The tools of one origin. Catalogs share a section, with all that was worked out about it, while
/// it does not change.
#[derive(Debug)]
#[doc(hidden)]
pub struct Section {
    origin: Origin,
    /// How each of its ids starts.
    prefix: String,
    /// By name.
    entries: Vec<Arc<Entry>>,
    /// The name that a guest writes after a dot, for each entry.
    guest_names: Vec<Arc<str>>,
    /// The entries' places, by guest name.
    by_guest_name: Vec<u32>,
    segments: Vec<Arc<Segment>>,
    pub(crate) declarations: OnceLock<Declarations>,
}

/// The text of a server's declarations, and the names that it was written for.
#[derive(Debug)]
pub(crate) struct Declarations {
    pub guest_name: String,
    pub type_prefix: String,
    pub text: String,
}

impl Section {
    /// A section of those entries that are this origin's. Of several with one name, the first is
    /// kept.
    ///
    /// Where it has the very same entries as the origin's `earlier` section, it shares that one's
    /// search index.
    pub fn new(
        origin: Origin,
        entries: impl IntoIterator<Item = Arc<Entry>>,
        earlier: Option<&Self>,
    ) -> Self {
        let prefix = origin.id_prefix();
        let is_own = |entry: &Arc<Entry>| entry.id().strip_prefix(&prefix) == Some(entry.name());
        let mut entries: Vec<_> = entries.into_iter().filter(is_own).collect();
        entries.sort_by(|a, b| a.name().cmp(b.name()));
        entries.dedup_by(|later, first| later.name() == first.name());

        let wanted = entries
            .iter()
            .map(|entry| (entry.name(), entry.guest_name().clone()));
        let guest_names: Vec<_> = if origin.is_source() {
            names::distinct(wanted.collect(), &[])
        } else {
            wanted.map(|(_, name)| name).collect()
        };
        let mut by_guest_name: Vec<u32> = (0..).take(entries.len()).collect();
        by_guest_name.sort_by_key(|&place| &guest_names[place as usize]);

        let segments = search::segments(&entries, earlier.map_or(&[], |earlier| &earlier.segments));
        Self {
            origin,
            prefix,
            entries,
            guest_names,
            by_guest_name,
            segments,
            declarations: OnceLock::new(),
        }
    }

    pub(crate) fn origin(&self) -> &Origin {
        &self.origin
    }

    pub(crate) fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    pub(crate) fn segments(&self) -> &[Arc<Segment>] {
        &self.segments
    }

    /// Each entry with its guest name.
    pub(crate) fn tools(&self) -> impl ExactSizeIterator<Item = (&str, &Entry)> {
        (0..self.entries.len()).map(|place| self.tool(place))
    }

    fn tool(&self, place: usize) -> (&str, &Entry) {
        (&self.guest_names[place], &self.entries[place])
    }

    pub(crate) fn by_id(&self, id: &str) -> Option<&Entry> {
        self.by_name(id.strip_prefix(&self.prefix)?)
            .map(|(_, entry)| entry)
    }

    pub(crate) fn by_name(&self, name: &str) -> Option<(&str, &Entry)> {
        let place = self
            .entries
            .binary_search_by(|entry| entry.name().cmp(name))
            .ok()?;
        Some(self.tool(place))
    }

    pub(crate) fn by_guest_name<'a>(
        &'a self,
        name: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Entry)> {
        let first = self
            .by_guest_name
            .partition_point(|&place| *self.guest_names[place as usize] < *name);
        let from_there = self.by_guest_name[first..]
            .iter()
            .map(|&place| self.tool(place as usize));
        from_there.take_while(move |(guest_name, _)| *guest_name == name)
    }
}

/// The sections in the order of their origins, changed where that is needed for no id to stand
/// twice.
pub(crate) fn disjoint(mut sections: Vec<Arc<Section>>) -> Vec<Arc<Section>> {
    sections.sort_by(|a, b| a.origin.cmp(&b.origin));
    let mut merged = merge_same_prefixes(sections);
    drop_ids_of_other_origins(&mut merged);
    merged
}

fn merge_same_prefixes(sections: Vec<Arc<Section>>) -> Vec<Arc<Section>> {
    let mut merged: Vec<Arc<Section>> = Vec::new();
    for section in sections {
        match merged
            .iter_mut()
            .find(|first| first.prefix == section.prefix)
        {
            Some(first) => {
                let entries = first.entries.iter().chain(&section.entries).cloned();
                *first = Arc::new(Section::new(first.origin.clone(), entries, Some(first)));
            }
            None => merged.push(section),
        }
    }
    merged
}

/// The tool `b:c` of the server `a` must not take the id of the tool `c` of the server `a:b`.
fn drop_ids_of_other_origins(sections: &mut [Arc<Section>]) {
    let with_colon = sections
        .iter()
        .filter(|section| section.origin.name().contains(':'));
    let nested_prefixes: HashSet<String> =
        with_colon.map(|section| section.prefix.clone()).collect();
    for prefix in nested_prefixes {
        let is_outer =
            |outer: &&mut Arc<Section>| prefix != outer.prefix && prefix.starts_with(&outer.prefix);
        for outer in sections.iter_mut().filter(is_outer) {
            let entries = outer
                .entries
                .iter()
                .filter(|entry| !entry.id().starts_with(&prefix))
                .cloned();
            *outer = Arc::new(Section::new(outer.origin.clone(), entries, Some(outer)));
        }
    }
}
