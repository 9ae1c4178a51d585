//! The definitions of `exec` and `wait`. They teach only what the run has, and of a source they hold
//! only names.

use codemode_advice::{clip, surface as advice};
use codemode_config::{CodeModeSettings, Language, Script};
use codemode_namespaces::{Namespace, ToolDefinition};
use serde_json::json;

use super::listing;
use crate::settings;
use crate::tools::View;

/// Clients cut a description soon after this. The index of trusted tools does not count.
const MAX_DESCRIPTION_CHARS: usize = 4000;
/// The sources' names are shown even where plugins have used up all the room.
const MIN_SOURCES_CHARS: usize = 300;
const MAX_SCRIPTS_CHARS: usize = 1000;
/// Of the names of the sources that are down. The rest can be listed from a cell.
const MAX_NAMES_CHARS: usize = 300;

const SEPARATOR: &str = "\n\n";

/// What a cell has beside standard JavaScript, by its global.
const LIBRARIES: [(&str, &str); 5] = [
    ("Intl", "Intl"),
    ("URL", "URL"),
    ("Buffer", "Buffer"),
    ("crypto", "crypto.subtle.digest"),
    (
        "CSV",
        "CSV.stringify(rows), CSV.parse(text, { delimiter }?) to objects of strings",
    ),
];

pub(super) fn exec(settings: &CodeModeSettings, view: &View, scripts: &[Script]) -> ToolDefinition {
    let languages = settings::languages(settings);
    ToolDefinition::new("exec", description(&languages, view, scripts)).with_input(json!({
        "type": "object",
        "properties": {
            "code": { "type": "string", "description": advice::CODE },
            "command": { "type": "string", "description": advice::COMMAND },
            "language": { "type": "string", "enum": languages },
            "restartSafe": { "type": "boolean", "description": advice::RESTART_SAFE },
            "resume": { "type": "string", "description": advice::RESUME },
        },
    }))
}

pub(super) fn wait() -> ToolDefinition {
    ToolDefinition::new("wait", advice::WAIT).with_input(json!({
        "type": "object",
        "properties": {
            "runId": { "type": "string" },
            "terminate": { "type": "boolean", "description": advice::TERMINATE },
        },
        "required": ["runId"],
    }))
}

fn description(languages: &[Language], view: &View, scripts: &[Script]) -> String {
    let toolset = &view.toolset;
    let titles: Vec<_> = languages.iter().map(title).collect();
    let has_scripts = !view.has_namespace("scripts");
    let mut parts = vec![advice::exec(
        &titles.join(" or "),
        &libraries(view),
        has_scripts,
    )];
    if has_scripts && !scripts.is_empty() {
        parts.push(advice::scripts(&listing::scripts(
            scripts,
            MAX_SCRIPTS_CHARS,
        )));
    }
    if !toolset.problems.is_empty() {
        parts.push(advice::unavailable_sources(&list(
            toolset.problems.keys().map(String::as_str),
        )));
    }
    for visible in view.namespaces.iter() {
        let Namespace {
            global_name,
            description,
            prompt,
            ..
        } = &visible.namespace;
        parts.push(advice::namespace(
            global_name,
            description,
            prompt.as_deref().unwrap_or_default(),
        ));
    }
    for extension in view.extensions.iter() {
        parts.push(extension.description().into());
    }
    if toolset.counts.openclaw == 0 && toolset.counts.client > 0 {
        parts.push(advice::TOOLS.into());
    }
    let sources = toolset.catalog.servers();
    if !sources.is_empty() {
        let has_http = sources.iter().any(|source| {
            let first = source.tools().next();
            first.is_some_and(|(_, entry)| entry.definition().gives_http)
        });
        parts.insert(1, advice::sources("", has_http));
        let room = MAX_DESCRIPTION_CHARS.saturating_sub(parts.join(SEPARATOR).chars().count());
        let lines = listing::sources(sources, room.max(MIN_SOURCES_CHARS));
        parts[1] = advice::sources(&lines, has_http);
    }
    if toolset.counts.openclaw > 0 {
        parts.push(advice::trusted_tools(toolset.quick_index()));
    }
    parts.join(SEPARATOR)
}

fn libraries(view: &View) -> Vec<&'static str> {
    let is_there =
        |global| (cfg!(feature = "intl") || global != "Intl") && !view.has_namespace(global);
    let there = LIBRARIES.into_iter().filter(|(global, _)| is_there(global));
    there.map(|(_, text)| text).collect()
}

fn title(language: &Language) -> &'static str {
    match language {
        Language::TypeScript => "TypeScript",
        _ => "JavaScript",
    }
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.collect();
    clip(&names.join(", "), MAX_NAMES_CHARS).replace(char::is_control, " ")
}
