//! The tools of one run.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::search::Index;
use crate::{Entry, Server, declarations, names};

const MAX_QUICK_INDEX_CHARS: usize = 8000;
/// The members of the guest's `tools` that no shortcut may replace.
const HELPERS: [&str; 4] = ["search", "describe", "call", "callValue"];

/// A fixed set of tools. The same tools give the same catalog, in whatever order they come.
#[derive(Debug)]
pub struct Catalog {
    entries: Vec<Arc<Entry>>,
    by_id: HashMap<String, usize>,
    by_bare_name: HashMap<String, Vec<usize>>,
    by_shortcut: BTreeMap<String, Vec<usize>>,
    servers: Vec<Server>,
    by_server_name: HashMap<String, usize>,
    index: OnceLock<Index>,
}

/// Which tools a search looks at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Among {
    /// All but those of MCP servers.
    Tools,
    /// Those of MCP servers.
    Mcp,
    /// All.
    All,
}

impl Among {
    fn includes(self, entry: &Entry) -> bool {
        self == Self::All || (self == Self::Mcp) == entry.owner().is_mcp()
    }
}

/// Why a name leads to no tool. The message says what to try instead.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LookupError(String);

impl Catalog {
    /// A catalog of these tools. `servers` names MCP servers that exist even if they have none.
    /// Of several tools with one id, the first is kept.
    pub fn new(entries: impl IntoIterator<Item = Entry>, servers: impl IntoIterator<Item = String>) -> Self {
        let mut by_id = HashMap::new();
        let mut entries: Vec<_> = entries
            .into_iter()
            .filter(|entry| by_id.insert(entry.id().to_owned(), 0).is_none())
            .map(Arc::new)
            .collect();
        entries.sort_by(|a, b| (a.owner(), a.name()).cmp(&(b.owner(), b.name())));

        let (mut by_bare_name, mut by_shortcut) = (HashMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        let mut by_server: BTreeMap<_, _> = servers.into_iter().map(|name| (name, Vec::new())).collect();
        for (index, entry) in entries.iter().enumerate() {
            by_id.entry(entry.id().to_owned()).insert_entry(index);
            if entry.owner().is_mcp() {
                by_server.entry(entry.owner().name().to_owned()).or_default().push(entry.clone());
            } else {
                by_bare_name.entry(entry.name().to_owned()).or_default().push(index);
                by_shortcut.entry(names::shortcut(entry.name())).or_default().push(index);
            }
        }
        by_shortcut.retain(|name, _| !HELPERS.contains(&name.as_str()));

        let guest_names = names::camel_cased(&by_server.keys().map(String::as_str).collect::<Vec<_>>(), &["index"]);
        let servers: Vec<_> = (by_server.into_iter().zip(guest_names).enumerate())
            .map(|(place, ((name, entries), guest_name))| Server::new(name, guest_name, place, entries))
            .collect();
        let both_names = servers
            .iter()
            .enumerate()
            .flat_map(|(index, server)| [(server.guest_name(), index), (server.name(), index)]);
        let by_server_name = both_names.map(|(name, index)| (name.to_owned(), index)).collect();
        Self { entries, by_id, by_bare_name, by_shortcut, servers, by_server_name, index: OnceLock::new() }
    }

    /// The tools: core, bundled plugins, other plugins, MCP, client.
    pub fn entries(&self, among: Among) -> impl Iterator<Item = &Entry> {
        self.entries.iter().map(|entry| &**entry).filter(move |entry| among.includes(entry))
    }

    /// A tool by its id or by an unambiguous bare name. Bare names ignore MCP tools.
    pub fn get(&self, id: &str, among: Among) -> Option<&Entry> {
        let index = self.by_id.get(id).or_else(|| only(self.by_bare_name.get(id)?))?;
        Some(&*self.entries[*index]).filter(|entry| among.includes(entry))
    }

    /// Like [`get`](Self::get), with advice if there is no such tool.
    pub fn find(&self, id: &str, among: Among) -> Result<&Entry, LookupError> {
        self.get(id, among).ok_or_else(|| {
            match self.by_shortcut.get(&names::shortcut(id)).or(self.by_bare_name.get(id)) {
                Some(indices) if indices.len() > 1 => {
                    let ids: Vec<_> = indices.iter().take(5).map(|&index| self.entries[index].id()).collect();
                    LookupError(format!(
                        "The name {id:?} is ambiguous. Call one of these by its id: {}.",
                        ids.join(", ")
                    ))
                }
                _ => self.unknown(id, among),
            }
        })
    }

    /// The tool behind `tools.<name>`.
    pub fn shortcut(&self, name: &str) -> Option<&Entry> {
        only(self.by_shortcut.get(name)?).map(|&index| &*self.entries[index])
    }

    /// Each name that [`shortcut`](Self::shortcut) takes, with its tool.
    pub fn shortcuts(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.by_shortcut.iter().filter_map(|(name, indices)| Some((name.as_str(), &*self.entries[*only(indices)?])))
    }

    fn unknown(&self, name: &str, among: Among) -> LookupError {
        let mut advice = names::nearest(name, self.entries(among).map(Entry::id)).join(", ");
        let bare_name = name.rsplit(':').next().unwrap_or(name);
        if among == Among::Tools
            && let Some(entry) = self.servers.iter().find_map(|server| server.tool(bare_name))
        {
            let entry = self.by_id.get(name).map_or(entry.1, |&index| &self.entries[index]);
            advice = format!("{}; MCP tools are called only that way", self.guest_path(entry));
        }
        LookupError(match advice.as_str() {
            "" => format!("There is no tool {name:?}. Search for one that does the job."),
            _ => format!("There is no tool {name:?}. Nearest: {advice}."),
        })
    }

    /// The MCP servers, by name.
    pub fn servers(&self) -> &[Server] {
        &self.servers
    }

    /// A server by its camel-cased or exact name.
    pub fn server(&self, name: &str) -> Option<&Server> {
        self.by_server_name.get(name).map(|&index| &self.servers[index])
    }

    /// How a guest calls a tool: `MCP.crmApi.createIssue` for an MCP tool, and otherwise by its id.
    pub fn guest_path(&self, entry: &Entry) -> String {
        let server = self.server(entry.owner().name()).filter(|_| entry.owner().is_mcp());
        let path =
            server.and_then(|server| Some(format!("MCP.{}.{}", server.guest_name(), server.tool(entry.name())?.0)));
        path.unwrap_or_else(|| entry.id().into())
    }

    /// The best matches, best first. A blank query gives the first tools in order.
    pub fn search(&self, query: &str, among: Among, limit: usize) -> Vec<&Entry> {
        if query.trim().trim_matches('*').is_empty() {
            return self.entries(among).take(limit).collect();
        }
        let index = self.index.get_or_init(|| Index::new(self.entries(Among::All)));
        let exact = self.by_id.get(query.trim()).copied();
        let found = index.search(query, exact, limit, |index| among.includes(&self.entries[index]));
        found.into_iter().map(|index| &*self.entries[index]).collect()
    }

    /// One line for each trusted tool, `"id" input -> output`, in at most 8000 characters.
    /// Tools with a known output come first, and a last line counts those left out.
    pub fn quick_index(&self) -> String {
        let mut trusted: Vec<_> = self.entries(Among::Tools).filter(|entry| entry.owner().is_trusted()).collect();
        trusted.sort_by_key(|entry| entry.definition().output_schema.is_none() || entry.output_hint().is_none());
        let note = |count| format!("{count} more tools are left out; find them with tools.search.");
        let mut room = MAX_QUICK_INDEX_CHARS - note(trusted.len()).len();
        let mut lines: Vec<_> = (trusted.iter())
            .map(|entry| {
                format!("{} {} -> {}", Value::from(entry.id()), entry.input_hint(), entry.output_hint().unwrap_or("?"))
            })
            .take_while(|line| room.checked_sub(line.chars().count() + 1).map(|left| room = left).is_some())
            .collect();
        if lines.len() < trusted.len() {
            lines.push(note(trusted.len() - lines.len()));
        }
        lines.join("\n")
    }

    /// The text of `mcp/index.d.ts`, which declares `MCP` and the types that each server's file uses.
    pub fn mcp_declarations(&self) -> String {
        declarations::index(&self.servers)
    }

    /// Declarations for the guest's `tools.<name>` shortcuts, to be merged into the interface `Tools`.
    pub fn shortcut_declarations(&self) -> String {
        declarations::shortcuts(self.shortcuts())
    }
}

fn only(indices: &[usize]) -> Option<&usize> {
    if let [index] = indices { Some(index) } else { None }
}
