//! What one owner has learned of the results of sources' tools.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use codemode_catalog::Entry;
use codemode_namespaces::Json;
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::file::{self, Stored};
use super::observed::Observed;
use crate::id::fingerprint;

/// For each source. The one that was learned first gives way.
const MAX_TOOLS: usize = 256;
/// Once this much of a tool's results has taught nothing, only some of them are read.
const PATIENCE_BYTES: usize = 64 << 10;
const SAMPLED_ONE_IN: usize = 16;

#[derive(Default)]
pub(crate) struct Shapes {
    /// Where they are kept between processes.
    folder: Option<PathBuf>,
    /// By the source's name. It is never held during I/O.
    sources: Mutex<HashMap<String, Source>>,
    /// Held from reading a file until it is written.
    files: Mutex<()>,
}

#[derive(Default)]
struct Source {
    tools: IndexMap<String, Known>,
    is_loaded: bool,
    is_unsaved: bool,
}

struct Known {
    stored: Stored,
    /// The entry that was last found to have the stored definition.
    entry: Weak<Entry>,
    calls: usize,
    /// Of the results since the last one that taught something.
    bytes_in_vain: usize,
}

/// Has a folder for each owner.
pub(crate) struct ShapesFolder {
    path: PathBuf,
    /// Those of the user who runs the program.
    pub local: Arc<Shapes>,
}

impl ShapesFolder {
    pub(crate) fn new(path: PathBuf) -> Self {
        let local = Arc::new(Shapes::kept_in(path.join("local")));
        Self { path, local }
    }

    pub(crate) fn of_owner(&self, name: &str) -> Shapes {
        Shapes::kept_in(self.path.join(fingerprint([name])))
    }
}

impl Shapes {
    fn kept_in(folder: PathBuf) -> Self {
        Self {
            folder: Some(folder),
            ..Self::default()
        }
    }

    /// Takes note of a result of this size. `value` gives its `.value`, or `None` for plain text.
    pub(crate) fn learn(
        &self,
        entry: &Arc<Entry>,
        bytes: usize,
        value: impl FnOnce() -> Option<Json>,
    ) {
        if entry.definition().output_schema.is_some() {
            return;
        }
        let is_wanted = self.with_tool(entry, |known| {
            known.calls += 1;
            known.bytes_in_vain < PATIENCE_BYTES || known.calls % SAMPLED_ONE_IN == 0
        });
        if !is_wanted {
            return;
        }
        let shape = Observed::of(value().as_ref().map(Json::as_str));
        let has_changed = self.with_tool(entry, |known| {
            let has_changed = known.stored.shape.widen(shape);
            known.bytes_in_vain = if has_changed {
                0
            } else {
                known.bytes_in_vain + bytes
            };
            has_changed
        });
        if has_changed && let Some(source) = self.sources.lock().get_mut(entry.origin().name()) {
            source.is_unsaved = true;
        }
    }

    fn with_tool<T>(&self, entry: &Arc<Entry>, action: impl FnOnce(&mut Known) -> T) -> T {
        let mut sources = self.sources.lock();
        let source = sources.entry(entry.origin().name().into()).or_default();
        if let Some(known) = source.tools.get_mut(entry.name())
            && known.entry.as_ptr() == Arc::as_ptr(entry)
        {
            return action(known);
        }
        let definition = definition_of(entry);
        let earlier = source.tools.shift_remove(entry.name());
        let earlier = earlier.filter(|known| known.stored.definition == definition);
        let mut known = earlier.unwrap_or_else(|| {
            let shape = Observed::default();
            Known::new(Stored { definition, shape })
        });
        known.entry = Arc::downgrade(entry);
        let done = action(&mut known);
        source.tools.insert(entry.name().into(), known);
        source
            .tools
            .drain(..source.tools.len().saturating_sub(MAX_TOOLS));
        done
    }

    /// Whether anything is known of a source's tools. Like all below, it may read a file.
    pub(crate) fn knows_any(&self, source: &str) -> bool {
        self.load(source);
        let sources = self.sources.lock();
        sources.get(source).is_some_and(|it| !it.tools.is_empty())
    }

    /// The type of a tool's results, as TypeScript.
    pub(crate) fn of(&self, entry: &Entry, max_bytes: usize) -> Option<String> {
        let source = entry.origin().name();
        self.load(source);
        let stored = self
            .sources
            .lock()
            .get(source)?
            .tools
            .get(entry.name())?
            .stored
            .clone();
        let is_current = stored.definition == definition_of(entry);
        (is_current && stored.shape != Observed::default()).then(|| stored.shape.print(max_bytes))
    }

    pub(crate) fn needs_saving(&self) -> bool {
        self.folder.is_some() && self.sources.lock().values().any(|it| it.is_unsaved)
    }

    /// Adds what is new to the files, which another process may have added to meanwhile.
    pub(crate) fn save(&self) {
        let _one_at_a_time = self.files.lock();
        let mut unsaved = Vec::new();
        for (name, source) in self.sources.lock().iter_mut() {
            if std::mem::take(&mut source.is_unsaved) {
                unsaved.extend(self.path(name).map(|path| (name.clone(), path)));
            }
        }
        for (name, path) in unsaved {
            let saved = file::read(&path).and_then(|stored| {
                let all = self.sources.lock().entry(name).or_default().merged(stored);
                file::write(&path, &all)
            });
            if let Err(cause) = saved {
                let path = path.display();
                tracing::debug!(target: "code_mode", "cannot keep shapes in {path}: {cause}");
            }
        }
    }

    fn load(&self, name: &str) {
        let is_loaded = self.sources.lock().get(name).is_some_and(|it| it.is_loaded);
        if !is_loaded && let Some(path) = self.path(name) {
            let stored = file::read(&path).unwrap_or_default();
            self.sources
                .lock()
                .entry(name.into())
                .or_default()
                .merged(stored);
        }
    }

    fn path(&self, source: &str) -> Option<PathBuf> {
        let folder = self.folder.as_ref()?;
        Some(folder.join(format!("{}.json", fingerprint([source]))))
    }
}

impl Source {
    /// Takes in what a file holds, and gives all that is known then.
    fn merged(&mut self, file: file::Tools) -> file::Tools {
        for (name, stored) in file {
            let has_room = self.tools.len() < MAX_TOOLS;
            match self.tools.get_mut(&name) {
                Some(known) if known.stored.definition == stored.definition => {
                    known.stored.shape.widen(stored.shape);
                }
                None if has_room => drop(self.tools.insert(name, Known::new(stored))),
                _ => {}
            }
        }
        self.is_loaded = true;
        let tools = self.tools.iter();
        tools
            .map(|(name, known)| (name.clone(), known.stored.clone()))
            .collect()
    }
}

impl Known {
    fn new(stored: Stored) -> Self {
        Self {
            stored,
            entry: Weak::new(),
            calls: 0,
            bytes_in_vain: 0,
        }
    }
}

fn definition_of(entry: &Entry) -> String {
    let definition = entry.definition();
    fingerprint([&definition.description, definition.input_schema.as_str()])
}
