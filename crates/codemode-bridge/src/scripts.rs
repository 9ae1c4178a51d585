//! The functions that a cell calls as `scripts.<name>`: the user's files, and what the run has
//! saved. The host only keeps their source. They run in the cell that calls them.

use std::collections::BTreeMap;
use std::sync::Arc;

use codemode_advice::{clip, scripts as advice};
use codemode_config::{Language, Script};
use codemode_vm::Rejection;
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::owner::{Charge, Owner, Resource};

/// For all runs together.
pub(crate) const MAX_HOST_BYTES: usize = 128 << 20;
const MAX_SAVED: usize = 100;
const MAX_SOURCE_BYTES: usize = 64 << 10;
/// About what a saved script costs beside its source.
const ENTRY_BYTES: usize = 256;
const MAX_DESCRIPTION_CHARS: usize = 200;
const MAX_PARAMETERS_CHARS: usize = 120;

pub(crate) struct Scripts {
    pub files: Arc<[Script]>,
    saved: Mutex<IndexMap<String, (String, Charge)>>,
    owner: Owner,
    bytes: Resource,
}

impl Scripts {
    pub(crate) fn new(files: Arc<[Script]>, owner: Owner, bytes: Resource) -> Self {
        Self {
            files,
            saved: Mutex::default(),
            owner,
            bytes,
        }
    }

    pub(crate) fn names(&self) -> Vec<String> {
        let files = self.files.iter().map(|file| file.name.clone());
        files.chain(self.saved.lock().keys().cloned()).collect()
    }

    /// What the prelude compiles: a module with a default export.
    pub(crate) fn module(&self, name: &str) -> Result<Value, Rejection> {
        if let Some(file) = self.file(name) {
            let is_typescript = file.language == Language::TypeScript;
            return Ok(json!({ "source": file.source, "isTypeScript": is_typescript }));
        }
        let saved = self.saved.lock().get(name).map(|(source, _)| {
            json!({ "source": format!("export default ({source})"), "isTypeScript": false })
        });
        saved.ok_or_else(|| self.why_missing(name).into())
    }

    pub(crate) fn why_missing(&self, name: &str) -> String {
        let names = self.names();
        advice::missing(name, &names.iter().map(String::as_str).collect::<Vec<_>>())
    }

    pub(crate) fn save(&self, name: String, source: String) -> Result<(), Rejection> {
        if !Script::is_name(&name) {
            return Err(advice::bad_name(&name).into());
        }
        if self.file(&name).is_some() {
            return Err(advice::is_a_file(&name).into());
        }
        if source.len() > MAX_SOURCE_BYTES {
            return Err(advice::too_long(MAX_SOURCE_BYTES >> 10).into());
        }
        let mut saved = self.saved.lock();
        let has_place = saved.len() < MAX_SAVED || saved.contains_key(&name);
        match self
            .owner
            .try_charge(&self.bytes, ENTRY_BYTES + source.len())
        {
            Ok(charge) if has_place => {
                saved.insert(name, (source, charge));
                Ok(())
            }
            _ => Err(advice::NO_ROOM.into()),
        }
    }

    /// The sources of those that cells have saved, by name.
    pub(crate) fn saved(&self) -> BTreeMap<String, String> {
        let saved = self.saved.lock();
        let sources = saved
            .iter()
            .map(|(name, (source, _))| (name.clone(), source.clone()));
        sources.collect()
    }

    /// Adds those of another run, as far as their names are free and there is room.
    pub(crate) fn restore(&self, scripts: BTreeMap<String, String>) {
        for (name, source) in scripts {
            if !self.saved.lock().contains_key(&name) {
                let _ = self.save(name, source);
            }
        }
    }

    fn file(&self, name: &str) -> Option<&Script> {
        self.files.iter().find(|file| file.name == name)
    }
}

/// A file's first comment, on one line.
pub(crate) fn description(script: &Script) -> String {
    let is_directive = |line: &&str| {
        let words = line.trim_start_matches(['/', '*', ' ']);
        ["@ts-", "eslint-", "oxlint-", "<reference"]
            .iter()
            .any(|it| words.starts_with(it))
    };
    let lines = script
        .source
        .lines()
        .map(str::trim)
        .filter(|line| !is_directive(line));
    let mut lines = lines.skip_while(|line| !line.starts_with("//") && !line.starts_with("/*"));
    let first = lines.next().unwrap_or_default();
    let is_block = first.starts_with("/*");
    let mut comment = Vec::new();
    for line in [first].into_iter().chain(lines) {
        match line.split_once("*/") {
            _ if !is_block && !line.starts_with("//") => break,
            Some((last, _)) if is_block => {
                comment.push(last);
                break;
            }
            _ => comment.push(line),
        }
    }
    let texts = comment
        .iter()
        .map(|line| line.trim_start_matches(['/', '*']));
    one_line(texts.flat_map(str::split_whitespace), MAX_DESCRIPTION_CHARS)
}

/// The parameters of a file's default export, where they stand right behind those words.
pub(crate) fn parameters(script: &Script) -> Option<String> {
    let (_, exported) = script.source.rsplit_once("export default")?;
    let (before, rest) = exported.split_once('(')?;
    let before = before.trim_start().trim_start_matches("async").trim_start();
    if !before.is_empty() && !before.starts_with("function") {
        return None;
    }
    let mut depth = 1;
    let end = rest.find(|letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        depth == 0
    })?;
    Some(one_line(
        rest[..end].split_whitespace(),
        MAX_PARAMETERS_CHARS,
    ))
}

fn one_line<'a>(words: impl Iterator<Item = &'a str>, max_chars: usize) -> String {
    let words: Vec<_> = words.take(max_chars).collect();
    clip(&words.join(" "), max_chars).replace(char::is_control, " ")
}
