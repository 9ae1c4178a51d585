//! The names that a guest looks up, and what to tell it of one that leads to nothing.

use codemode_advice::{clip, names as advice};
use codemode_catalog::{Among, Server, nearest};

use crate::tools::Toolset;

const MAX_ADVICE_CHARS: usize = 500;
const MAX_LISTED_SOURCES: usize = 40;

pub(crate) enum Name {
    /// `tools.<name>`
    Shortcut(String),
    /// `MCP.<source>`
    Source(String),
    /// `MCP.<source>.<tool>`
    SourceTool(String, String),
}

/// What a guest has looked for in vain.
pub(crate) enum Missed {
    Name(Name),
    /// With what to say of it.
    Script(String),
}

impl Missed {
    /// This may take long.
    pub(crate) fn explain(self, toolset: &Toolset, latest: &Toolset) -> String {
        let advice = match self {
            Self::Name(name) if name.exists(latest) => advice::ADDED_MEANWHILE.into(),
            Self::Name(Name::Shortcut(name)) => missing_tool(toolset, &name),
            Self::Name(Name::Source(source)) => missing_source(toolset, &source),
            Self::Name(Name::SourceTool(source, tool)) => {
                missing_source_tool(toolset, &source, &tool)
            }
            Self::Script(advice) => advice,
        };
        clip(&advice, MAX_ADVICE_CHARS)
    }
}

impl Name {
    pub(super) fn exists(&self, toolset: &Toolset) -> bool {
        let catalog = &toolset.catalog;
        match self {
            Self::Shortcut(name) => catalog.shortcut(name).is_some(),
            Self::Source(source) => catalog.server(source).is_some(),
            Self::SourceTool(source, tool) => catalog
                .server(source)
                .is_some_and(|source| source.tool(tool).is_some()),
        }
    }

    /// The engine itself looks for these two on any object that it awaits or serialises.
    pub(super) fn is_the_engines(&self) -> bool {
        let (Self::Shortcut(last) | Self::Source(last) | Self::SourceTool(_, last)) = self;
        matches!(last.as_str(), "then" | "toJSON")
    }

    /// Its key in the prelude's table of known names.
    pub(super) fn key(&self) -> String {
        match self {
            Self::Shortcut(name) => format!("tools\n{name}"),
            Self::Source(source) => format!("MCP\n{source}"),
            Self::SourceTool(source, tool) => format!("MCP\n{source}\n{tool}"),
        }
    }
}

/// Why an id or a shortcut leads to no tool. Like the two below, this may take long.
pub(super) fn missing_tool(toolset: &Toolset, id: &str) -> String {
    let error = match toolset.catalog.find(id, Among::Tools) {
        Ok(entry) => return advice::no_shortcut(id, entry.id()),
        Err(error) => error,
    };
    let origin = id.split(':').nth(1).unwrap_or_default();
    match toolset.problems.get(origin) {
        Some(problem) => advice::source_is_down(origin, problem),
        None => error.to_string(),
    }
}

pub(super) fn missing_source(toolset: &Toolset, name: &str) -> String {
    let down = nearest(name, toolset.problems.keys().map(String::as_str));
    if let Some((name, problem)) = down
        .first()
        .and_then(|name| toolset.problems.get_key_value(*name))
    {
        return advice::source_is_down(name, problem);
    }
    let catalog = &toolset.catalog;
    let names = || catalog.servers().iter().map(Server::guest_name);
    let namesake = catalog
        .servers()
        .iter()
        .find_map(|source| source.tool(name));
    let as_tool = namesake.map(|(_, entry)| catalog.guest_path(entry));
    let all: Vec<_> = names().take(MAX_LISTED_SOURCES).collect();
    advice::no_source(name, &nearest(name, names()), as_tool.as_deref(), &all)
}

pub(super) fn missing_source_tool(toolset: &Toolset, source: &str, tool: &str) -> String {
    let tools = toolset
        .catalog
        .server(source)
        .into_iter()
        .flat_map(Server::tools);
    let nearest = nearest(tool, tools.map(|(name, _)| name));
    let mut advice = advice::no_tool_in_source(source, tool, &nearest);
    // With the signature, the next cell can be the right one.
    if let Some(signature) = nearest
        .first()
        .and_then(|name| toolset.catalog.server(source)?.signature(name))
    {
        advice += &format!("\n{signature}");
    }
    advice
}
