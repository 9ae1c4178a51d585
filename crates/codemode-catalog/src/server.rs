//! An MCP server as the guest sees it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use crate::{Entry, declarations, names};

/// One server's tools, under their camel-cased and their exact names.
#[derive(Debug)]
pub struct Server {
    name: String,
    guest_name: String,
    tools: Vec<(String, Arc<Entry>)>,
    by_name: HashMap<String, usize>,
    /// Sets this server's type names apart from those of the others.
    type_prefix: String,
    declarations: OnceLock<String>,
}

impl Server {
    pub(crate) fn new(name: String, guest_name: String, place: usize, entries: Vec<Arc<Entry>>) -> Self {
        let exact: Vec<_> = entries.iter().map(|entry| entry.name()).collect();
        let camel = names::camel_cased(&exact, &[]);
        let by_name = camel.iter().map(String::as_str).zip(0..).chain(exact.into_iter().zip(0..));
        let by_name = by_name.map(|(name, index)| (name.to_owned(), index)).collect();
        let type_prefix = if guest_name.is_ascii() { format!("{guest_name}_") } else { format!("$server{place}_") };
        let tools = camel.into_iter().zip(entries).collect();
        Self { name, guest_name, tools, by_name, type_prefix, declarations: OnceLock::new() }
    }

    /// Its name in the config.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its camel-cased name, as in `MCP.crmApi`.
    pub fn guest_name(&self) -> &str {
        &self.guest_name
    }

    /// Each tool with its camel-cased name.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = (&str, &Entry)> {
        self.tools.iter().map(|(name, entry)| (name.as_str(), &**entry))
    }

    /// A tool and its camel-cased name, by that name or its exact one.
    pub fn tool(&self, name: &str) -> Option<(&str, &Entry)> {
        self.by_name.get(name).map(|&index| (self.tools[index].0.as_str(), &*self.tools[index].1))
    }

    /// The path of its virtual `.d.ts` file.
    pub fn path(&self) -> String {
        format!("mcp/{}.d.ts", self.guest_name)
    }

    /// That file's text.
    pub fn declarations(&self) -> &str {
        self.declarations.get_or_init(|| declarations::server(self, &self.type_prefix, self.tools()))
    }

    /// That text for one tool alone.
    pub fn declaration(&self, tool: &str) -> Option<String> {
        self.tool(tool).map(|tool| declarations::server(self, &self.type_prefix, [tool].into_iter()))
    }

    /// A tool's call on one line, such as `createIssue(input: { title: string }): Promise<McpResult>`.
    pub fn signature(&self, tool: &str) -> Option<String> {
        self.tool(tool).map(|(name, entry)| declarations::signature(name, entry))
    }
}
