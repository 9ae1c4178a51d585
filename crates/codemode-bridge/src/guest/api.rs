//! What `MCP.$api` and `MCP.$search` say about the sources and their tools.

use codemode_advice::{clip, surface as advice};
use codemode_catalog::{Catalog, Entry, Server};
use codemode_namespaces::printable;
use codemode_vm::Rejection;
use serde_json::{Map, Value, json};

use super::{files, names};
use crate::shape::Shapes;
use crate::tools::Toolset;

const MAX_DESCRIPTION_CHARS: usize = 600;
/// Of an observed type in a search hit.
const MAX_SHAPE_BYTES: usize = 800;

pub(super) fn source<'a>(toolset: &'a Toolset, name: &str) -> Result<&'a Server, Rejection> {
    toolset
        .catalog
        .server(name)
        .ok_or_else(|| names::missing_source(toolset, name).into())
}

pub(super) fn overview(toolset: &Toolset) -> Value {
    let mut sources = Vec::new();
    for up in toolset.catalog.servers() {
        sources
            .push(json!({ "name": up.guest_name(), "tools": up.tools().len(), "path": up.path() }));
    }
    for (name, problem) in &toolset.problems {
        sources.push(json!({ "name": name, "tools": 0, "problem": problem }));
    }
    json!({ "header": advice::list_of_sources(sources.len()), "servers": sources })
}

pub(super) fn of_source(
    toolset: &Toolset,
    shapes: Option<&Shapes>,
    name: &str,
    with_schemas: bool,
) -> Result<Value, Rejection> {
    let source = source(toolset, name)?;
    let header = about(toolset, source.name()) + &files::of_source(source, shapes);
    Ok(answer(&header, source.tools(), with_schemas))
}

/// A source's instructions and resource templates, as a comment.
fn about(toolset: &Toolset, name: &str) -> String {
    let mut sources = toolset.sources().filter(|(origin, _)| origin.is_source());
    let Some((_, about)) = sources.find(|(origin, _)| origin.name() == name) else {
        return String::new();
    };
    let mut notes = Vec::new();
    if !about.instructions.is_empty() {
        notes.push(advice::instructions_of(name, &about.instructions));
    }
    if toolset
        .method(name, "resources/templates/list")
        .is_some_and(|list| list.guards.are_none())
    {
        for template in &about.resource_templates {
            let template: Value = template.parse().unwrap_or_default();
            let text = |key| template.get(key).and_then(Value::as_str);
            let purpose = text("description").or(text("name")).unwrap_or_default();
            notes.push(advice::resource_template(
                text("uriTemplate").unwrap_or_default(),
                &clip(purpose, MAX_DESCRIPTION_CHARS),
            ));
        }
    }
    // No line ends but at a newline, and none starts with a directive such as `@ts-nocheck`.
    printable(&notes.join("\n"))
        .lines()
        .map(|line| format!("// > {line}\n"))
        .collect()
}

pub(super) fn of_tool(
    toolset: &Toolset,
    shapes: Option<&Shapes>,
    name: &str,
    tool: &str,
    with_schemas: bool,
) -> Result<Value, Rejection> {
    let source = source(toolset, name)?;
    let header = source
        .declaration_with(tool, |entry| shapes?.of(entry, files::MAX_SHAPE_BYTES))
        .or_else(|| source.type_declaration(tool))
        .ok_or_else(|| names::missing_source_tool(toolset, name, tool))?;
    Ok(answer(&header, source.tool(tool).into_iter(), with_schemas))
}

fn answer<'a>(
    header: &str,
    tools: impl Iterator<Item = (&'a str, &'a Entry)>,
    with_schemas: bool,
) -> Value {
    let mut answer = json!({ "header": header });
    if with_schemas {
        let schema = |entry: &Entry| entry.standalone().input_schema.parse().unwrap_or_default();
        let schemas: Map<_, _> = tools
            .map(|(name, entry)| (name.to_owned(), schema(entry)))
            .collect();
        answer["schemas"] = schemas.into();
    }
    answer
}

pub(super) fn search_hit(catalog: &Catalog, shapes: Option<&Shapes>, entry: &Entry) -> Value {
    let observed = |entry: &Entry| shapes?.of(entry, MAX_SHAPE_BYTES);
    let source = catalog.server(entry.origin().name());
    json!({
        "path": catalog.guest_path(entry),
        "description": clip(&entry.definition().description, MAX_DESCRIPTION_CHARS),
        "signature": source.and_then(|source| source.signature_with(entry.name(), observed)),
    })
}
