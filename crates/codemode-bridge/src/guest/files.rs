//! The virtual `.d.ts` files.

use std::borrow::Cow;

use codemode_advice::names as advice;
use codemode_catalog::{Server, nearest};
use codemode_config::Script;
use codemode_vm::Rejection;
use serde_json::{Value, json};

use crate::scripts;
use crate::shape::Shapes;
use crate::tools::View;

const INDEX: &str = "mcp/index.d.ts";
/// The globals that give way to a plugin's namespace of the same name. `globals.d.ts` has the types.
const LIBRARIES: [(&str, &str); 3] = [
    ("Buffer", "declare var Buffer: CellBufferConstructor;\n"),
    ("CSV", "declare var CSV: Csv;\n"),
    (
        "scripts",
        "declare var scripts: Scripts & Record<string, Script>;\n",
    ),
];
/// Of an observed type in a declaration.
pub(super) const MAX_SHAPE_BYTES: usize = 4000;

/// A source's file, with what has been learned of its tools' results.
pub(super) fn of_source<'a>(source: &'a Server, shapes: Option<&Shapes>) -> Cow<'a, str> {
    match shapes.filter(|shapes| shapes.knows_any(source.name())) {
        Some(shapes) => source
            .declarations_with(|entry| shapes.of(entry, MAX_SHAPE_BYTES))
            .into(),
        None => source.declarations().into(),
    }
}

fn paths(view: &View) -> Vec<String> {
    let sources = view.toolset.catalog.servers();
    let mut paths = Vec::new();
    if !sources.is_empty() {
        paths.push(INDEX.into());
    }
    paths.extend(sources.iter().map(Server::path));
    paths.extend(
        view.extensions
            .iter()
            .map(|extension| extension.declarations().0.into()),
    );
    paths
}

pub(super) fn list(view: &View, shapes: Option<&Shapes>, prefix: &str) -> Result<Value, Rejection> {
    refuse_relative(prefix)?;
    let mut files = Vec::new();
    for path in paths(view) {
        if path.starts_with(prefix.trim_start_matches('/')) {
            files.push(json!({ "bytes": read(view, shapes, &path)?.len(), "path": path }));
        }
    }
    Ok(json!({ "files": files }))
}

pub(super) fn read<'a>(
    view: &'a View,
    shapes: Option<&Shapes>,
    path: &str,
) -> Result<Cow<'a, str>, Rejection> {
    refuse_relative(path)?;
    let catalog = &view.toolset.catalog;
    if path == INDEX {
        return Ok(catalog.mcp_declarations().into());
    }
    let name = path
        .strip_prefix("mcp/")
        .and_then(|file| file.strip_suffix(".d.ts"));
    if let Some(source) = name.and_then(|name| catalog.server(name)) {
        return Ok(of_source(source, shapes));
    }
    let mut extensions = view
        .extensions
        .iter()
        .map(|extension| extension.declarations());
    if let Some((_, text)) = extensions.find(|(known, _)| *known == path) {
        return Ok(text.into());
    }
    let paths = paths(view);
    let nearest = nearest(path, paths.iter().map(String::as_str));
    Err(advice::no_file(path, nearest.first().copied()).into())
}

fn refuse_relative(path: &str) -> Result<(), Rejection> {
    if path.split('/').any(|segment| matches!(segment, "." | "..")) {
        return Err(advice::RELATIVE_PATH.into());
    }
    Ok(())
}

/// The virtual files, and one for the other globals.
pub(crate) fn declarations(
    view: &View,
    shapes: Option<&Shapes>,
    files: &[Script],
) -> Vec<(String, String)> {
    let mut globals = include_str!("globals.d.ts").to_owned();
    for (global, text) in LIBRARIES {
        if !view.has_namespace(global) {
            globals += text;
        }
    }
    for script in files {
        let description = scripts::description(script).replace("*/", "* /");
        globals += &format!(
            "interface Scripts {{\n  /** {description} */\n  {}(...input: any[]): Promise<any>;\n}}\n",
            serde_json::Value::from(script.name.as_str())
        );
    }
    globals += &view.toolset.catalog.shortcut_declarations();
    for visible in view.namespaces.iter() {
        globals += &format!("declare const {}: any;\n", visible.namespace.global_name);
    }
    let mut paths = paths(view);
    // The globals use its types, even where there is no source.
    if !paths.iter().any(|path| path == INDEX) {
        paths.push(INDEX.into());
    }
    let mut files = vec![("globals.d.ts".into(), globals)];
    for path in paths {
        if let Ok(text) = read(view, shapes, &path) {
            files.push((path, text.into_owned()));
        }
    }
    files
}
