//! Carries an entry's `${…}` over, and finds the variables that the gateway must be given.

use std::collections::BTreeSet;
use std::path::Path;

use codemode_dialects::text;
use serde_json::Value;

use crate::list::{List, items, members};
use crate::stay::{Stay, stay_if};

/// Tells a gateway in the home scope which project its client has open.
pub(crate) const PROJECT_VARIABLE: &str = "CODEMODE_PROJECT";

/// What a client does with `${…}` in an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expansion {
    Nothing,
    /// `${NAME}` and `${NAME:-default}`.
    Shell,
    /// `${NAME}` in capitals, unless it is written `$${NAME}`.
    Capitals,
    /// `${env:NAME}`, `${workspaceFolder}` and the like.
    Editor {
        /// Whether `${workspaceFolder}` has a value even when no folder is open.
        always_has_project: bool,
    },
}

/// Respells an entry in our dialect, and gives the names of the variables that it uses.
pub(crate) fn respell(
    entry: &mut Value,
    expansion: Expansion,
    list: &List,
) -> Result<BTreeSet<String>, Stay> {
    match expansion {
        Expansion::Nothing => text::rewrite(entry, text::literal),
        Expansion::Capitals => text::rewrite(entry, capitals_only),
        Expansion::Shell | Expansion::Editor { .. } => {}
    }
    // The client would send such a reference as it is, and we would read the file.
    text::try_rewrite(entry, &mut |written| {
        text::replace_references(written, |reference| {
            let reads_file = reference.trim_start_matches("env:").starts_with("file:");
            stay_if(reads_file, Stay::Needs("a ${file:…} to be left as it is"))?;
            Ok::<_, Stay>(format!("${{{reference}}}"))
        })
    })?;
    list.dialect
        .respell(entry, list.file.parent().unwrap_or(&list.file));

    let mut names = named_by_keys(entry);
    let own = literal_variables(entry);
    text::try_rewrite(entry, &mut |written| {
        text::replace_references(written, |reference| {
            let respelled = match expansion {
                Expansion::Editor { always_has_project } => {
                    editor_reference(reference, list.project.as_deref(), always_has_project)?
                }
                _ => format!("${{{reference}}}"),
            };
            names.extend(
                variable_in(&respelled)
                    .filter(|name| !own.contains(*name))
                    .map(String::from),
            );
            Ok::<_, Stay>(respelled)
        })
    })?;
    Ok(names)
}

fn capitals_only(written: &str) -> String {
    let mut respelled = String::new();
    let mut pieces = written.split("${");
    respelled += pieces.next().unwrap_or_default();
    for piece in pieces {
        let name = text::leading_name(piece);
        let is_escaped = respelled.ends_with('$');
        if is_escaped {
            respelled.pop();
        }
        let is_variable = !is_escaped && !name.is_empty() && !name.contains(char::is_lowercase);
        respelled += if is_variable { "${" } else { "${$}{" };
        respelled += piece;
    }
    respelled
}

fn editor_reference(
    reference: &str,
    project: Option<&Path>,
    always_has_project: bool,
) -> Result<String, Stay> {
    let literal = |path: &Path| text::literal(&path.to_string_lossy());
    match (reference, reference.split_once(':'), project) {
        ("workspaceFolder" | "workspaceRoot", _, Some(folder)) => Ok(literal(folder)),
        ("workspaceFolderBasename", _, Some(folder)) => {
            Ok(literal(folder.file_name().unwrap_or_default().as_ref()))
        }
        ("workspaceFolder", _, None) if always_has_project => {
            Ok(format!("${{{PROJECT_VARIABLE}}}"))
        }
        _ if reference.starts_with("workspace") => {
            Err(Stay::Needs("the folder that the editor has open"))
        }
        (_, Some(("input", _)), _) => Err(Stay::Needs(
            "an ${input:…}, which only the editor can ask for",
        )),
        (_, Some(("config" | "command", _)), _) => {
            Err(Stay::Needs("a setting or command of the editor"))
        }
        // For an editor, a variable that is not set is empty.
        (_, Some(("env", name)), _) if !name.contains(":-") => Ok(format!("${{{name}:-}}")),
        (_, Some(("env", with_default)), _) => Ok(format!("${{{with_default}}}")),
        _ => Ok(format!("${{{reference}}}")),
    }
}

/// The variable of the environment that one of our references reads.
fn variable_in(reference: &str) -> Option<&str> {
    let inside = reference.strip_prefix("${")?;
    let name = text::leading_name(inside);
    let rest = &inside[name.len()..];
    let is_built_in = ["", "userHome", "pathSeparator"].contains(&name);
    (!is_built_in && (rest == "}" || rest.starts_with(":-"))).then_some(name)
}

/// Codex names variables in keys of their own.
fn named_by_keys(entry: &Value) -> BTreeSet<String> {
    let passed = items(&entry["env_vars"]).map(|variable| variable.get("name").unwrap_or(variable));
    let in_headers = members(&entry["env_http_headers"]).map(|(_, name)| name);
    let all = passed
        .chain(in_headers)
        .chain([&entry["bearer_token_env_var"]]);
    all.filter_map(Value::as_str).map(String::from).collect()
}

/// The variables to which the entry itself gives a value. An empty one from the client would
/// override that.
fn literal_variables(entry: &Value) -> BTreeSet<String> {
    let is_literal = |value: &Value| value.as_str().is_some_and(|text| !text.contains("${"));
    let literal = members(&entry["env"]).filter(|(_, value)| is_literal(value));
    literal.map(|(name, _)| name.into()).collect()
}
