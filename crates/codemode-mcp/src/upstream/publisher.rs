//! Turns what a server has listed into the tools that its source reports.

use std::collections::HashMap;
use std::sync::Arc;

use codemode::catalog::SourceFilter;
use codemode::config::{Endpoint, Server};
use codemode::{SourceTools, Tool, ToolDefinition};
use rmcp::model::ServerCapabilities;
use serde_json::{Map, json};

use super::dialer::Dialer;
use super::listing::Listed;
use super::results::Role;
use super::tool::ServerTool;

/// A tool or method that has not changed stays the very same one, which spares the host its work.
pub(super) struct Publisher {
    server: Server,
    dialer: Arc<Dialer>,
    /// By name.
    tools: HashMap<String, Arc<ServerTool>>,
    methods: HashMap<&'static str, Arc<ServerTool>>,
}

impl Publisher {
    pub(super) fn new(server: Server, dialer: Arc<Dialer>) -> Self {
        Self {
            server,
            dialer,
            tools: HashMap::new(),
            methods: HashMap::new(),
        }
    }

    /// This takes long for a large list.
    pub(super) fn tools(
        &mut self,
        listed: Vec<Listed>,
        offers: &ServerCapabilities,
    ) -> Result<SourceTools, String> {
        let mut by_name = HashMap::new();
        let (listed, warnings) = self.filtered(listed)?;
        for tool in listed {
            by_name
                .entry(tool.definition.name.clone())
                .or_insert_with(|| self.tool(tool));
        }
        let mut tools =
            SourceTools::new(by_name.values().map(|tool| tool.clone() as Arc<dyn Tool>));
        tools.warnings = warnings;
        self.tools = by_name;
        for (name, required) in methods(offers) {
            tools.methods.push(self.method(name, required));
        }
        Ok(tools)
    }

    fn tool(
        &self,
        Listed {
            mut definition,
            role,
            writes,
        }: Listed,
    ) -> Arc<ServerTool> {
        // No client sends a local server its writes side by side, so many of them take no lock.
        let is_local = matches!(self.server.endpoint, Ok(Endpoint::Stdio { .. }));
        definition.in_order = writes && is_local && self.server.max_concurrency.is_none();
        definition.timeout = self.server.request_timeout;
        definition.needs_approval = self
            .server
            .needs_approval(&definition.name, definition.replay_safe);
        match self.tools.get(&definition.name) {
            Some(same) if same.definition == definition && same.role == role => same.clone(),
            _ => Arc::new(ServerTool {
                definition,
                dialer: self.dialer.clone(),
                role,
            }),
        }
    }

    fn method(&mut self, name: &'static str, required: Option<&str>) -> Arc<ServerTool> {
        let make = || {
            let properties: Map<_, _> = required
                .iter()
                .map(|&key| (key.into(), json!({ "type": "string" })))
                .collect();
            let required = required.as_slice();
            let input = json!({ "type": "object", "properties": properties, "required": required });
            let mut definition = ToolDefinition::new(name, "").with_input(input);
            definition.timeout = self.server.request_timeout;
            Arc::new(ServerTool {
                definition,
                dialer: self.dialer.clone(),
                role: Role::Method,
            })
        };
        self.methods.entry(name).or_insert_with(make).clone()
    }

    /// The tools that the filter keeps, and a warning for each glob of it that matches none.
    fn filtered(&self, mut listed: Vec<Listed>) -> Result<(Vec<Listed>, Vec<String>), String> {
        let Server {
            name,
            include_tools,
            exclude_tools,
            ..
        } = &self.server;
        if include_tools.is_none() && exclude_tools.is_empty() {
            return Ok((listed, Vec::new()));
        }
        let filter = SourceFilter::new(name, include_tools.as_deref(), exclude_tools)
            .map_err(|error| format!("its filter is wrong ({error})"))?;
        let mut warnings = Vec::new();
        for glob in filter.unmatched(listed.iter().map(|tool| tool.definition.name.as_str())) {
            warnings.push(format!("no tool matches {glob:?}; check its filter"));
        }
        listed.retain(|tool| filter.keeps(&tool.definition.name));
        Ok((listed, warnings))
    }
}

/// The methods that a server with these capabilities has, each with the key that it requires.
fn methods(offers: &ServerCapabilities) -> Vec<(&'static str, Option<&'static str>)> {
    let has_resources = offers.resources.is_some();
    let has_prompts = offers.prompts.is_some();
    let subscribes = offers
        .resources
        .as_ref()
        .is_some_and(|resources| resources.subscribe == Some(true));
    let completes = offers.completions.is_some();
    let all = [
        ("resources/list", None, has_resources),
        ("resources/templates/list", None, has_resources),
        ("resources/read", Some("uri"), has_resources),
        ("resources/subscribe", Some("uri"), subscribes),
        ("resources/complete", None, has_resources && completes),
        ("prompts/list", None, has_prompts),
        ("prompts/get", Some("name"), has_prompts),
        ("prompts/complete", None, has_prompts && completes),
    ];
    all.into_iter()
        .filter(|(.., is_there)| *is_there)
        .map(|(name, required, _)| (name, required))
        .collect()
}
