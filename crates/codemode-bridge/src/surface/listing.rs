//! The lists in the description of `exec`, as detailed as there is room for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use codemode_advice::surface as advice;
use codemode_catalog::{Entry, Server};
use codemode_config::Script;
use codemode_namespaces::is_identifier;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::scripts;

/// Claude Code writes `…` as three dots, which would make the description longer than we count.
const MORE: &str = "...";
/// Of a tool or a key. A longer name could be a sentence.
const MAX_NAME_BYTES: usize = 48;
const MAX_KEYS: usize = 12;

/// One line for each source: its tools with all their input keys, or with the required ones, or with
/// none, or their count.
pub(super) fn sources(sources: &[Server], room: usize) -> String {
    let lines = sources.iter().map(|source| {
        let name = source.guest_name();
        let count = format!(
            "MCP.{name}: {}",
            advice::count_of_tools(source.tools().len())
        );
        let Some(names) = tools(source, room, |_| String::new()) else {
            return [(); 4].map(|()| count.clone());
        };
        let wrapper = wrapper_key(source).map(|key| advice::wrapped_in(&key));
        let line = |tools: &str| format!("MCP.{name}{}: {tools}", wrapper.as_deref().unwrap_or(""));
        let required = tools(source, room, |entry| keys(entry, false)).unwrap_or(names.clone());
        let all = tools(source, room, |entry| keys(entry, true)).unwrap_or(required.clone());
        [line(&all), line(&required), line(&names), count]
    });
    fit(&lines.collect::<Vec<_>>(), room, advice::more_sources)
}

/// One line for each script: with its parameters and its description, or with less.
pub(super) fn scripts(files: &[Script], room: usize) -> String {
    let lines = files.iter().map(|script| {
        let name = format!("scripts.{}", script.name);
        let call = format!(
            "{name}({})",
            scripts::parameters(script).unwrap_or("input".into())
        );
        let described = format!("{call} {}", scripts::description(script));
        [described.trim_end().into(), call, name]
    });
    fit(&lines.collect::<Vec<_>>(), room, advice::more_scripts)
}

/// `None` if that alone is over the room.
fn tools(source: &Server, room: usize, inputs: impl Fn(&Entry) -> String) -> Option<String> {
    let mut text = String::new();
    let mut is_complete = true;
    for (name, entry) in source.tools() {
        if !is_shown(name) {
            is_complete = false;
            continue;
        }
        text += &format!("{name}{} ", inputs(entry));
        if text.len() > room {
            return None;
        }
    }
    if !is_complete {
        text += MORE;
    }
    Some(text.trim_end().to_owned()).filter(|text| !text.is_empty())
}

/// Such as `{owner,repo,page?}`, or `{owner,repo,...}`.
fn keys(entry: &Entry, with_optional: bool) -> String {
    let required = entry.required_keys();
    let is_optional = |key: &&str| !required.iter().take(MAX_KEYS).any(|it| it == key);
    let optional = entry.input_keys().filter(is_optional).map(|key| (key, "?"));
    let mut all = required
        .iter()
        .map(|key| (key.as_str(), ""))
        .chain(optional);
    let wanted = if with_optional {
        MAX_KEYS
    } else {
        required.len().min(MAX_KEYS)
    };
    let mut shown = Vec::new();
    let mut is_complete = entry.lists_all_keys();
    for (key, mark) in all.by_ref().take(wanted) {
        if is_shown(key) {
            shown.push(format!("{key}{mark}"));
        } else {
            is_complete = false;
        }
    }
    if all.next().is_some() || !is_complete {
        shown.push(MORE.into());
    }
    format!("{{{}}}", shown.join(","))
}

/// Many servers declare that each result is an object with one key, such as `result`. A model that
/// is not told takes that object for the result itself.
fn wrapper_key(source: &Server) -> Option<String> {
    #[derive(Deserialize)]
    struct Schema {
        properties: BTreeMap<String, IgnoredAny>,
    }
    let mut keys = source.tools().map(|(_, entry)| {
        let mut schema: Schema = entry.definition().output_schema.as_ref()?.parse().ok()?;
        let (key, _) = schema.properties.pop_first()?;
        schema.properties.is_empty().then_some(key)
    });
    let first = keys.next()??;
    (is_shown(&first) && keys.all(|key| key.as_ref() == Some(&first))).then_some(first)
}

fn is_shown(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES && is_identifier(name)
}

/// Takes for each line its ways to be written, from the longest on, and chooses one of each. All
/// lines give up one kind of detail, the largest first, before any gives up the next.
fn fit<const WAYS: usize>(
    lines: &[[String; WAYS]],
    room: usize,
    left_out: fn(usize) -> String,
) -> String {
    let size = |text: &str| text.chars().count() + 1;
    let mut chosen: Vec<&str> = lines.iter().map(|ways| ways[0].as_str()).collect();
    let mut total: usize = chosen.iter().map(|text| size(text)).sum();
    let mut order: Vec<_> = (0..lines.len()).collect();
    #[expect(clippy::needless_range_loop, reason = "`way` is the inner index")]
    for way in 1..WAYS {
        order.sort_by_cached_key(|&line| Reverse(size(chosen[line])));
        for &line in &order {
            if total > room && size(&lines[line][way]) < size(chosen[line]) {
                total -= size(chosen[line]) - size(&lines[line][way]);
                chosen[line] = &lines[line][way];
            }
        }
    }
    // The last step may have freed more than was needed.
    order.sort_by_cached_key(|&line| size(&lines[line][0]));
    for way in (0..WAYS).rev() {
        for &line in &order {
            let more = size(&lines[line][way]).saturating_sub(size(chosen[line]));
            if more > 0 && total + more <= room {
                total += more;
                chosen[line] = &lines[line][way];
            }
        }
    }
    if total <= room {
        return chosen.join("\n");
    }

    let longest_note = size(&left_out(lines.len()));
    while total + longest_note > room
        && let Some(last) = chosen.pop()
    {
        total -= size(last);
    }
    let note = left_out(lines.len() - chosen.len());
    chosen.push(&note);
    chosen.join("\n")
}
