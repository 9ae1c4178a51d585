//! Tool Search: the same catalog and call path as three plain tools, for models that write code
//! badly.

use std::sync::Arc;

use codemode_advice::{arguments, names, surface as advice};
use codemode_catalog::{Among, Entry};
use codemode_namespaces::{Json, ToolDefinition, ToolError, ToolOutput, ToolResult};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::call::{CallPath, Request};
use crate::embedding::Embedding;
use crate::invocation::Invocation;
use crate::settings::SearchLimit;
use crate::tools::Toolset;
use crate::usage::Usage;

pub(super) fn definitions() -> Vec<ToolDefinition> {
    let define = |name, description, required: &str, properties: Value| {
        let schema = json!({ "type": "object", "properties": properties, "required": [required] });
        ToolDefinition::new(name, description).with_input(schema)
    };
    let search = json!({ "query": { "type": "string" }, "limit": { "type": "integer" } });
    let id = json!({ "type": "string", "description": advice::TOOL_ID });
    let args = json!({ "type": "object", "description": advice::TOOL_INPUT });
    vec![
        define("tool_search", advice::TOOL_SEARCH, "query", search),
        define(
            "tool_describe",
            advice::TOOL_DESCRIBE,
            "id",
            json!({ "id": id }),
        ),
        define(
            "tool_call",
            advice::TOOL_CALL,
            "id",
            json!({ "id": id, "args": args }),
        ),
    ]
}

pub(crate) struct ToolSearch {
    pub path: Arc<CallPath>,
    pub usage: Arc<Usage>,
    pub limit: SearchLimit,
    pub embedding: Option<Arc<Embedding>>,
}

#[derive(Deserialize)]
struct Arguments {
    query: Option<String>,
    #[serde(default)]
    limit: Value,
    id: Option<String>,
    #[serde(default)]
    args: Json,
}

impl ToolSearch {
    pub(crate) async fn call(&self, toolset: &Toolset, invocation: &Invocation) -> ToolResult {
        let Arguments {
            query,
            limit,
            id,
            args,
        } = invocation.arguments.parse()?;
        let needs = |key| ToolError::new(arguments::needs_string(&invocation.name, key));
        match invocation.name.as_str() {
            "tool_search" => {
                self.usage.count_search();
                self.search(
                    toolset,
                    query.ok_or_else(|| needs("query"))?,
                    limit.as_f64(),
                )
                .await
            }
            "tool_describe" => {
                self.usage.count_description();
                let entry = self.find(toolset, id.ok_or_else(|| needs("id"))?).await?;
                Ok(ToolOutput::json(Json::new(&entry.description())?))
            }
            _ => {
                let entry = self.find(toolset, id.ok_or_else(|| needs("id"))?).await?;
                let callable = toolset.callable(entry.id()).ok_or_else(|| needs("id"))?;
                self.usage.count_call();
                let request = Request::nested(callable.clone(), args, &invocation.caller, 1);
                self.path
                    .call(toolset, &invocation.caller, request)
                    .await
                    .result
            }
        }
    }

    async fn search(&self, toolset: &Toolset, query: String, limit: Option<f64>) -> ToolResult {
        let catalog = toolset.catalog.clone();
        if let Some(embedding) = &self.embedding {
            embedding.before_search(&catalog).await;
        }
        let limit = self.limit.when_asked_for(limit);
        let search = move || {
            let found = catalog.search(&query, Among::All, limit);
            Json::new(&found.into_iter().map(Entry::summary).collect::<Vec<_>>())
        };
        Ok(ToolOutput::json(self.path.quota.unblock(search).await?))
    }

    async fn find<'a>(&self, toolset: &'a Toolset, id: String) -> Result<&'a Entry, ToolError> {
        if let Some(entry) = toolset.catalog.get(&id, Among::All) {
            return Ok(entry);
        }
        // Looking for the nearest names takes long in a large catalog.
        let catalog = toolset.catalog.clone();
        let error = self
            .path
            .quota
            .compute(move || catalog.find(&id, Among::All).err())
            .await;
        Err(error.map_or_else(|| ToolError::new(names::NO_ROUTE), ToolError::from))
    }
}
