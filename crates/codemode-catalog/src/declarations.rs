//! The `.d.ts` files. Whatever a server sent, they pass `tsc --strict` together.

use std::fmt::Write;

use codemode_advice::surface as advice;

use crate::Entry;
use crate::types::text::{comment, key};
use crate::types::{Aliases, MAX_BUDGET, Shared, hint};

const MAX_DESCRIPTION_CHARS: usize = 4000;
/// Of the declaration of one tool that has shared schemas.
const MAX_BYTES: usize = 16_000;
/// What its own schemas may yield. The first of these with which it fits is taken.
const BUDGETS: [usize; 5] = [MAX_BUDGET, 8000, 4000, 1000, 0];

/// Declares `MCP`, and the types that each source's file uses.
pub(crate) const COMMON: &str = include_str!("mcp.d.ts");

/// Gives the type that a tool's results were seen to have, as TypeScript.
pub(crate) type Observed<'a> = &'a dyn Fn(&Entry) -> Option<String>;

/// The names under which a source is declared.
#[derive(Clone, Copy)]
pub(crate) struct Names<'a> {
    pub exact: &'a str,
    pub guest: &'a str,
    pub type_prefix: &'a str,
}

pub(crate) fn source(names: Names, tools: &[(&str, &Entry)], observed: Observed<'_>) -> String {
    let first = tools.first().map(|(_, entry)| entry.definition());
    let shared = first.map(Shared::of).unwrap_or_default();
    let mut aliases = Aliases::new(names.type_prefix, &shared);
    interface(names, tools, observed, &mut aliases) + &aliases.finish(usize::MAX, "")
}

pub(crate) fn tool(names: Names, tool: (&str, &Entry), observed: Observed<'_>) -> String {
    let (name, entry) = tool;
    if entry.definition().shared_schemas.is_none() {
        return source(names, &[tool], observed);
    }
    let shared = Shared::of(entry.definition());
    let mut text = String::new();
    for budget in BUDGETS {
        let mut aliases = Aliases::new(names.type_prefix, &shared);
        aliases.max_budget = budget;
        text = interface(names, &[tool], observed, &mut aliases);
        if budget < MAX_BUDGET {
            text += &advice::input_left_out(names.guest, name);
        }
        text = with_aliases(text, names, aliases);
        if text.len() <= MAX_BYTES {
            break;
        }
    }
    text
}

/// One of the schemas that `entry` shares, by its name, with or without the prefix.
pub(crate) fn shared_type(names: Names, entry: &Entry, wanted: &str) -> Option<String> {
    let letters = |name: &str| {
        name.replace(|it: char| !it.is_alphanumeric(), "")
            .to_lowercase()
    };
    let wanted = wanted.strip_prefix(names.type_prefix).unwrap_or(wanted);
    let wanted_letters = letters(wanted);
    let schemas = entry.definition().shared_schemas.as_ref()?;
    let alike = || {
        schemas
            .iter()
            .find(|(name, _)| letters(name) == wanted_letters)
    };
    let (name, _) = schemas.get_key_value(wanted).or_else(alike)?;

    let shared = Shared::of(entry.definition());
    let mut aliases = Aliases::new(names.type_prefix, &shared);
    let text = aliases.declare_shared(&Shared::pointer(name));
    Some(with_aliases(text, names, aliases))
}

fn with_aliases(text: String, names: Names, aliases: Aliases) -> String {
    let room = MAX_BYTES.saturating_sub(text.len());
    text + &aliases.finish(room, &advice::types_left_out(names.guest))
}

fn interface(
    names: Names,
    tools: &[(&str, &Entry)],
    observed: Observed<'_>,
    aliases: &mut Aliases,
) -> String {
    let (exact_name, name) = (names.exact, names.guest);
    let mut text =
        format!("// Call these as MCP.{name}.name({{ … }}). A result's `.value` is its data.\n");
    let _ = writeln!(
        text,
        "interface McpServers {{\n  {}: McpServer & {{",
        key(name)
    );
    for (name, entry) in tools {
        text += &method(name, entry, 2, aliases, |output| {
            result_type(output, entry, observed)
        });
    }
    text += "  };\n";
    if exact_name != name && !exact_name.starts_with('$') {
        let _ = writeln!(text, "  {}: McpServers[\"{name}\"];", key(exact_name));
    }
    text + "}\n"
}

pub(crate) fn shortcuts<'a>(tools: impl Iterator<Item = (&'a str, &'a Entry)>) -> String {
    let shared = Shared::default();
    let mut aliases = Aliases::new("$tools_", &shared);
    let methods: String = tools
        .map(|(name, entry)| {
            method(name, entry, 1, &mut aliases, |output| {
                output.unwrap_or("any".into())
            })
        })
        .collect();
    format!("interface Tools {{\n{methods}}}\n") + &aliases.finish(usize::MAX, "")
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
    let shared = Shared::of(definition);
    let output = output_schema.map(|schema| hint::sketch(schema, &shared, 400));
    format!(
        "{name}({}: {}): Promise<{}>",
        parameter(entry),
        hint::sketch(&definition.input_schema, &shared, 600),
        result_type(output, entry, observed)
    )
}

fn result_type(declared: Option<String>, entry: &Entry, observed: Observed<'_>) -> String {
    let data = declared.or_else(|| Some(format!("/* observed */ {}", observed(entry)?)));
    let result = if entry.definition().gives_http {
        "HttpResult"
    } else {
        "McpResult"
    };
    data.map_or(result.into(), |data| format!("{result}<{data}>"))
}

fn parameter(entry: &Entry) -> &'static str {
    if entry.required_keys().is_empty() {
        "input?"
    } else {
        "input"
    }
}
