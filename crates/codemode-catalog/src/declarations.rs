//! The `.d.ts` files. Whatever a server sent, they pass `tsc --strict` together.

use std::fmt::Write;

use crate::Entry;
use crate::types::text::{comment, key};
use crate::types::{Aliases, hint};

const MAX_DESCRIPTION_CHARS: usize = 4000;

/// Declares `MCP`, and the types that each source's file uses.
pub(crate) const COMMON: &str = include_str!("mcp.d.ts");

/// Gives the type that a tool's results were seen to have, as TypeScript.
pub(crate) type Observed<'a> = &'a dyn Fn(&Entry) -> Option<String>;

pub(crate) fn source<'a>(
    exact_name: &str,
    name: &str,
    type_prefix: &str,
    tools: impl Iterator<Item = (&'a str, &'a Entry)>,
    observed: Observed<'_>,
) -> String {
    let mut aliases = Aliases::new(type_prefix);
    let mut text =
        format!("// Call these as MCP.{name}.name({{ … }}). A result's `.value` is its data.\n");
    let _ = writeln!(
        text,
        "interface McpServers {{\n  {}: McpServer & {{",
        key(name)
    );
    for (name, entry) in tools {
        text += &method(name, entry, 2, &mut aliases, |output| {
            result_type(output, entry, observed)
        });
    }
    text += "  };\n";
    if exact_name != name && !exact_name.starts_with('$') {
        let _ = writeln!(text, "  {}: McpServers[\"{name}\"];", key(exact_name));
    }
    text + "}\n" + aliases.text()
}

pub(crate) fn shortcuts<'a>(tools: impl Iterator<Item = (&'a str, &'a Entry)>) -> String {
    let mut aliases = Aliases::new("$tools_");
    let methods: String = tools
        .map(|(name, entry)| {
            method(name, entry, 1, &mut aliases, |output| {
                output.unwrap_or("any".into())
            })
        })
        .collect();
    format!("interface Tools {{\n{methods}}}\n{}", aliases.text())
}

fn method(
    name: &str,
    entry: &Entry,
    level: usize,
    aliases: &mut Aliases,
    result: impl Fn(Option<String>) -> String,
) -> String {
    let definition = entry.definition();
    let indent = "  ".repeat(level);
    let input = aliases.declare(&definition.input_schema, level);
    let output_schema = definition.output_schema.as_ref();
    let output = result(output_schema.map(|schema| aliases.declare(schema, level)));
    let comment = comment(&definition.description, MAX_DESCRIPTION_CHARS, &indent);
    format!(
        "{comment}{indent}{}({}: {input}): Promise<{output}>;\n",
        key(name),
        parameter(entry)
    )
}

pub(crate) fn signature(name: &str, entry: &Entry, observed: Observed<'_>) -> String {
    let definition = entry.definition();
    let output_schema = definition.output_schema.as_ref();
    let output = output_schema.map(|schema| hint::sketch(schema, 400));
    format!(
        "{name}({}: {}): Promise<{}>",
        parameter(entry),
        hint::sketch(&definition.input_schema, 600),
        result_type(output, entry, observed)
    )
}

fn result_type(declared: Option<String>, entry: &Entry, observed: Observed<'_>) -> String {
    let data = declared.or_else(|| Some(format!("/* observed */ {}", observed(entry)?)));
    data.map_or("McpResult".into(), |data| format!("McpResult<{data}>"))
}

fn parameter(entry: &Entry) -> &'static str {
    if entry.required_keys().is_empty() {
        "input?"
    } else {
        "input"
    }
}
