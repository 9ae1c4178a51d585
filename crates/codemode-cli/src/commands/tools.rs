//! `codemode tools`.

use std::path::Path;

use anyhow::Context;
use codemode::Run;
use codemode::catalog::{Among, Entry};
use serde_json::Value;

use crate::arguments::ToolsCommand;
use crate::exit::Exit;
use crate::host::Host;
use crate::surface::Surface;
use crate::terminal::{self, BOLD, DIM, plain, styled};

pub(super) async fn run(host: &Host, command: ToolsCommand, as_json: bool) -> Result<(), Exit> {
    host.wait_and_warn(None).await;
    let run = host.run()?;
    let catalog = run.catalog();
    match command {
        ToolsCommand::List => list(&catalog.entries(Among::All).collect::<Vec<_>>(), as_json),
        ToolsCommand::Search { query, limit } => {
            let settings = &host.codemode.config().tools(None).code_mode;
            let limit = limit.unwrap_or(settings.search_default_limit);
            host.prepare_meaning_or_warn().await;
            let found = catalog.search(&query.join(" "), Among::All, limit);
            list(&found, as_json)
        }
        ToolsCommand::Describe { id } => match catalog.find(&id, Among::All) {
            Ok(entry) => describe(entry, as_json),
            Err(error) => {
                terminal::error(&error.to_string());
                Err(Exit::Failed)
            }
        },
        ToolsCommand::Explain(arguments) => {
            super::explain::run(&host.codemode, &arguments, as_json)
        }
        ToolsCommand::Types { out } => types(&run, &out, as_json),
        ToolsCommand::Surface => surface(&run, as_json),
    }
}

fn describe(entry: &Entry, as_json: bool) -> Result<(), Exit> {
    if as_json {
        return terminal::json(&entry.description());
    }
    // Schemas are kept as the server wrote them, so they are read again to be laid out.
    let compact = serde_json::to_string(&entry.description())?;
    let description: Value = serde_json::from_str(&compact)?;
    terminal::line(plain(format_args!("{description:#}")))
}

pub(super) fn list(entries: &[&Entry], as_json: bool) -> Result<(), Exit> {
    if as_json {
        let summaries: Vec<_> = entries.iter().map(|entry| entry.summary()).collect();
        return terminal::json(&summaries);
    }
    if entries.is_empty() {
        terminal::stderr_line(plain(
            "no tool was found; a server's tools need --config, and `codemode doctor` checks them",
        ));
    }
    let widths = entries.iter().map(|entry| entry.id().chars().count());
    let width = widths.max().unwrap_or(0).min(50);
    for entry in entries {
        let summary = terminal::summary(&entry.definition().description, 70);
        terminal::line(plain(format_args!("{:width$}  ", entry.id())) + styled(DIM, summary))?;
    }
    Ok(())
}

fn types(run: &Run, out: &Path, as_json: bool) -> Result<(), Exit> {
    let mut written = Vec::new();
    for (path, text) in run.declarations() {
        let path = out.join(path);
        let cannot_write = || format!("cannot write {}", path.display());
        std::fs::create_dir_all(path.parent().unwrap_or(out)).with_context(cannot_write)?;
        std::fs::write(&path, text).with_context(cannot_write)?;
        written.push(path);
    }
    if as_json {
        return terminal::json(&written);
    }
    for path in &written {
        terminal::line(plain(path.display()))?;
    }
    Ok(())
}

fn surface(run: &Run, as_json: bool) -> Result<(), Exit> {
    let surface = Surface::of(run);
    if as_json {
        return terminal::json(&surface);
    }
    let shown = run.tools();
    for tool in &shown {
        terminal::line(styled(BOLD, &tool.name))?;
        terminal::line(plain(&tool.description))?;
        terminal::line(styled(DIM, &tool.input_schema) + plain("\n"))?;
    }
    terminal::line(plain(format_args!(
        "The model sees {} tools in {} bytes. Shown directly, the catalog's {} take {}.",
        shown.len(),
        surface.bytes,
        surface.catalog_size,
        surface.direct_bytes
    )))
}
