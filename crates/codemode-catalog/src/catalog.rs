//! The tools of one run.

use std::collections::{BTreeMap, HashMap};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use codemode_advice::{names as advice, surface::left_out_of_index};
use serde_json::Value;

use crate::meaning::Meaning;
use crate::{
    Embedder, EmbeddingError, Entry, Origin, Section, Server, declarations, names, search, section,
};

const MAX_QUICK_INDEX_CHARS: usize = 8000;
/// A small model takes a quarter of an hour for so many.
const MAX_EMBEDDED_TOOLS: usize = 50_000;
/// The members of the guest's `tools` that no shortcut may replace.
const HELPERS: [&str; 4] = ["search", "describe", "call", "callValue"];

/// A fixed set of tools. The same tools give the same catalog, in whatever order they come.
///
/// ```
/// use codemode_catalog::{Among, Catalog, Entry, Origin, ToolDefinition};
///
/// let tool = ToolDefinition::new("create_issue", "Opens an issue.");
/// let catalog = Catalog::new([Entry::new(Origin::Server("github".into()), tool)], []);
///
/// let entry = catalog.find("mcp:github:create_issue", Among::All)?;
/// assert_eq!(catalog.guest_path(entry), "MCP.github.createIssue");
/// assert_eq!(catalog.search("issues", Among::Mcp, 5).len(), 1);
/// # Ok::<(), codemode_catalog::LookupError>(())
/// ```
#[derive(Debug)]
pub struct Catalog {
    sections: Vec<Arc<Section>>,
    servers: Vec<Server>,
    by_server_name: HashMap<String, usize>,
    /// Set once each tool has its meaning. A panic in it leaves nothing of ours half done.
    embedder: OnceLock<AssertUnwindSafe<Arc<dyn Embedder>>>,
}

/// Which tools a search looks at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Among {
    /// All but those of sources.
    Tools,
    /// Those of sources, which a guest reaches under `MCP`.
    Mcp,
    /// All.
    All,
}

impl Among {
    fn includes(self, origin: &Origin) -> bool {
        match self {
            Self::Tools => !origin.is_source(),
            Self::Mcp => origin.is_source(),
            Self::All => true,
        }
    }
}

/// Why a name leads to no tool. The message says what to try instead.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LookupError(String);

impl Catalog {
    /// A catalog of these tools. `servers` names sources that exist even if they have none.
    /// Of several tools with one id, the first is kept.
    pub fn new(
        entries: impl IntoIterator<Item = Entry>,
        servers: impl IntoIterator<Item = String>,
    ) -> Self {
        let mut by_origin: BTreeMap<_, _> = servers
            .into_iter()
            .map(|name| (Origin::Server(name), Vec::new()))
            .collect();
        for entry in entries {
            by_origin
                .entry(entry.origin().clone())
                .or_default()
                .push(Arc::new(entry));
        }
        Self::from_sections(
            by_origin
                .into_iter()
                .map(|(origin, entries)| Arc::new(Section::new(origin, entries, None))),
        )
    }

    /// A catalog that shares these sections with others. Its own cost does not grow with the number
    /// of tools.
    #[doc(hidden)]
    pub fn from_sections(sections: impl IntoIterator<Item = Arc<Section>>) -> Self {
        let sections = section::disjoint(sections.into_iter().collect());
        let of_servers = || {
            sections
                .iter()
                .filter(|section| section.origin().is_source())
        };
        let exact_names = of_servers().map(|section| section.origin().name());
        let wanted = exact_names
            .map(|name| (name, names::camel_cased(name).into()))
            .collect();
        let mut servers = Vec::new();
        let mut by_server_name = HashMap::new();
        for (section, guest_name) in of_servers().zip(names::distinct(wanted, &["index"])) {
            let place = servers.len();
            by_server_name.insert(guest_name.to_string(), place);
            by_server_name.insert(section.origin().name().to_owned(), place);
            servers.push(Server::new(section.clone(), guest_name.to_string(), place));
        }
        Self {
            sections,
            servers,
            by_server_name,
            embedder: OnceLock::new(),
        }
    }

    fn sections(&self, among: Among) -> impl Iterator<Item = &Section> {
        self.sections
            .iter()
            .map(|section| &**section)
            .filter(move |section| among.includes(section.origin()))
    }

    /// The tools: core, bundled plugins, other plugins, MCP, client.
    pub fn entries(&self, among: Among) -> impl Iterator<Item = &Entry> {
        self.sections(among)
            .flat_map(Section::entries)
            .map(|entry| &**entry)
    }

    /// A tool by its id or by an unambiguous bare name. Bare names ignore MCP tools.
    pub fn get(&self, id: &str, among: Among) -> Option<&Entry> {
        let entry = self.by_id(id).or_else(|| only(self.by_bare_name(id)))?;
        among.includes(entry.origin()).then_some(entry)
    }

    fn by_id(&self, id: &str) -> Option<&Entry> {
        self.sections.iter().find_map(|section| section.by_id(id))
    }

    fn by_bare_name(&self, name: &str) -> impl Iterator<Item = &Entry> {
        self.sections(Among::Tools)
            .filter_map(|section| section.by_name(name))
            .map(|(_, entry)| entry)
    }

    fn by_shortcut(&self, name: &str) -> impl Iterator<Item = &Entry> {
        self.sections(Among::Tools)
            .flat_map(move |section| section.by_guest_name(name))
            .map(|(_, entry)| entry)
    }

    /// Like [`get`](Self::get), but says what to try instead.
    ///
    /// # Errors
    /// There is no such tool, or several have that name. In a large catalog, finding the nearest
    /// takes a while.
    pub fn find(&self, id: &str, among: Among) -> Result<&Entry, LookupError> {
        if let Some(entry) = self.get(id, among) {
            return Ok(entry);
        }
        Err(self
            .ambiguous(id)
            .unwrap_or_else(|| self.unknown(id, among)))
    }

    /// The tool behind `tools.<name>`.
    pub fn shortcut(&self, name: &str) -> Option<&Entry> {
        if HELPERS.contains(&name) {
            return None;
        }
        only(self.by_shortcut(name))
    }

    /// Each name that [`shortcut`](Self::shortcut) takes, with its tool.
    pub fn shortcuts(&self) -> impl Iterator<Item = (&str, &Entry)> {
        let tools = self.sections(Among::Tools).flat_map(Section::tools);
        let usable: BTreeMap<_, _> = tools
            .filter(|(name, _)| self.shortcut(name).is_some())
            .collect();
        usable.into_iter()
    }

    fn ambiguous(&self, name: &str) -> Option<LookupError> {
        let shortcut = names::shortcut(name);
        let mut ids = Vec::new();
        if !HELPERS.contains(&shortcut.as_str()) {
            ids.extend(self.by_shortcut(&shortcut).take(5).map(Entry::id));
        }
        if ids.is_empty() {
            ids.extend(self.by_bare_name(name).take(5).map(Entry::id));
        }
        (ids.len() > 1).then(|| LookupError(advice::ambiguous(name, &ids)))
    }

    fn unknown(&self, name: &str, among: Among) -> LookupError {
        let bare_name = name.rsplit(':').next().unwrap_or(name);
        if among == Among::Tools
            && let Some((_, namesake)) = self
                .servers
                .iter()
                .find_map(|server| server.tool(bare_name))
        {
            let path = self.guest_path(self.by_id(name).unwrap_or(namesake));
            return LookupError(advice::is_a_tool_of_a_source(name, &path));
        }
        let nearest = names::nearest(name, self.entries(among).map(Entry::id));
        LookupError(advice::no_tool(name, &nearest))
    }

    /// The sources, by name.
    pub fn servers(&self) -> &[Server] {
        &self.servers
    }

    /// A server by its camel-cased or exact name.
    pub fn server(&self, name: &str) -> Option<&Server> {
        self.by_server_name
            .get(name)
            .map(|&index| &self.servers[index])
    }

    /// How a guest calls a tool: `MCP.crmApi.createIssue` for an MCP tool, and otherwise by its id.
    pub fn guest_path(&self, entry: &Entry) -> String {
        if entry.origin().is_source()
            && let Some(server) = self.server(entry.origin().name())
            && let Some((guest_name, _)) = server.tool(entry.name())
        {
            return format!("MCP.{}.{guest_name}", server.guest_name());
        }
        entry.id().into()
    }

    /// The best matches, best first. A blank query gives the first tools in order.
    ///
    /// It goes by words, and by meaning too once the tools are [embedded](Self::embed).
    pub fn search(&self, query: &str, among: Among, limit: usize) -> Vec<&Entry> {
        if query.trim().trim_matches('*').is_empty() {
            return self.entries(among).take(limit).collect();
        }
        let exact = self.by_id(query.trim());
        let embedder = self.embedder.get().map(|embedder| &*embedder.0);
        search::best(self.segments(), query, exact, embedder, limit, |entry| {
            among.includes(entry.origin())
        })
    }

    /// Has a model read each tool, and after that each query. `progress` is told how many tools are
    /// done, and of how many.
    ///
    /// A tool is read once, so all catalogs that share tools must be given the same model.
    ///
    /// # Errors
    /// The model's, or there are more than 50,000 tools. Search then goes on by words.
    pub fn embed(
        &self,
        embedder: Arc<dyn Embedder>,
        mut progress: impl FnMut(usize, usize),
    ) -> Result<(), EmbeddingError> {
        let total = self.entries(Among::All).count();
        if total > MAX_EMBEDDED_TOOLS {
            return Err(EmbeddingError::new(format!(
                "there are {total} tools, and search by meaning takes {MAX_EMBEDDED_TOOLS}; \
                 leave some out with tools.deny"
            )));
        }
        for (done, entry) in (1..).zip(self.entries(Among::All)) {
            if entry.meaning.get().is_none() {
                let vector = embedder.embed_tool(&search::gist(entry))?;
                entry.meaning.get_or_init(|| Meaning::new(vector));
            }
            progress(done, total);
        }
        self.embedder.get_or_init(|| AssertUnwindSafe(embedder));
        Ok(())
    }

    /// Whether [`embed`](Self::embed) has succeeded.
    #[doc(hidden)]
    pub fn is_embedded(&self) -> bool {
        self.embedder.get().is_some()
    }

    /// Builds what is missing of the search index, which the first search would otherwise do.
    #[doc(hidden)]
    pub fn prepare_search(&self) {
        search::prepare(self.segments());
    }

    fn segments(&self) -> impl Iterator<Item = &search::Segment> {
        self.sections
            .iter()
            .flat_map(|section| section.segments())
            .map(|segment| &**segment)
    }

    /// One line for each trusted tool, `"id" input -> output`, in at most 8000 characters.
    /// Tools with a known output come first, and a last line counts those left out.
    pub fn quick_index(&self) -> String {
        let mut trusted: Vec<_> = self
            .entries(Among::Tools)
            .filter(|entry| entry.origin().is_trusted())
            .collect();
        trusted.sort_by_key(|entry| {
            entry.definition().output_schema.is_none() || entry.output_hint().is_none()
        });
        let mut room = MAX_QUICK_INDEX_CHARS - left_out_of_index(trusted.len()).len();
        let mut lines = Vec::new();
        for entry in &trusted {
            let output = entry.output_hint().unwrap_or("?");
            let line = format!(
                "{} {} -> {output}",
                Value::from(entry.id()),
                entry.input_hint()
            );
            let Some(left) = room.checked_sub(line.chars().count() + 1) else {
                break;
            };
            room = left;
            lines.push(line);
        }
        if lines.len() < trusted.len() {
            lines.push(left_out_of_index(trusted.len() - lines.len()));
        }
        lines.join("\n")
    }

    /// The text of `mcp/index.d.ts`, which declares `MCP` and the types that each server's file
    /// uses.
    pub fn mcp_declarations(&self) -> String {
        let index: String = self.servers.iter().map(Server::index_line).collect();
        index + declarations::COMMON
    }

    /// Declarations for the guest's `tools.<name>` shortcuts, to be merged into the interface
    /// `Tools`.
    pub fn shortcut_declarations(&self) -> String {
        declarations::shortcuts(self.shortcuts())
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let first = items.next()?;
    items.next().is_none().then_some(first)
}
