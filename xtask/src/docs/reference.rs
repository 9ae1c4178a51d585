//! The reference tables against the program. A table is known by the first cell of its head.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use codemode_config::Config;
use serde_json::Value;

use super::Page;
use crate::shell::output;

/// What each kind of table must list.
#[derive(Default)]
pub(super) struct Facts(BTreeMap<&'static str, Listing>);

/// The names that a table must list, each with what its row must also say.
type Listing = BTreeMap<String, Vec<String>>;

impl Facts {
    pub(super) fn gather(program: &Path) -> Result<Self> {
        let mut facts = Self::default();
        let schema = Config::schema();
        facts.config_keys(&schema, &schema, "");
        facts.commands(program, &[])?;
        facts.globals(program)?;
        facts.error_codes()?;
        // A table of which nothing was found would not be checked at all.
        for kind in ["key", "command", "option", "global", "code"] {
            ensure!(
                facts.0.contains_key(kind),
                "no {kind} was found in the program"
            );
        }
        Ok(facts)
    }

    fn add(&mut self, table: &'static str, name: &str, details: Vec<String>) {
        self.0
            .entry(table)
            .or_default()
            .entry(name.into())
            .or_default()
            .extend(details);
    }

    fn globals(&mut self, program: &Path) -> Result<()> {
        // Those that load on first use are getters, and the engine's own are neither.
        let code = "text(Object.entries(Object.getOwnPropertyDescriptors(globalThis))
            .filter(([, it]) => it.enumerable || it.get).map(([name]) => name).join(' '))";
        let printed = output(Command::new(program).args(["run", "--eval", code]))?;
        for name in printed.lines().next().unwrap_or_default().split(' ') {
            self.add("global", name, Vec::new());
        }
        Ok(())
    }

    fn error_codes(&mut self) -> Result<()> {
        let file = std::fs::read_to_string("crates/codemode-protocol/src/failure.rs")?;
        let (variants, _) = file
            .split_once("pub enum ErrorCode {")
            .and_then(|(_, rest)| rest.split_once("\n}"))
            .context("no ErrorCode")?;
        for line in variants.lines().filter(|line| !line.contains("//")) {
            if let Some(variant) = line.trim().strip_suffix(',') {
                self.add("code", &snake_case(variant), Vec::new());
            }
        }
        Ok(())
    }

    /// A key is listed by its last part, with its default and range if it is a limit.
    fn config_keys(&mut self, root: &Value, schema: &Value, name: &str) {
        if let (Some(default), Some(least), Some(most)) = (
            schema.get("default"),
            schema.get("minimum"),
            schema.get("maximum"),
        ) && default.is_number()
        {
            self.add(
                "key",
                name,
                vec![format!("| {default} |"), format!("| {least} to {most} |")],
            );
        }
        for (key, property) in schema["properties"].as_object().into_iter().flatten() {
            self.add("key", key, Vec::new());
            self.config_keys(root, property, key);
        }
        let target = schema["$ref"]
            .as_str()
            .and_then(|pointer| root.pointer(&pointer[1..]));
        let parts = ["anyOf", "oneOf", "allOf"]
            .into_iter()
            .filter_map(|key| schema[key].as_array())
            .flatten();
        for inner in parts
            .chain(target)
            .chain(schema.get("items"))
            .chain(schema.get("additionalProperties"))
        {
            self.config_keys(root, inner, name);
        }
    }

    /// A command's row names each of its own options. The common ones have a table of their own.
    fn commands(&mut self, program: &Path, path: &[&str]) -> Result<()> {
        let help = output(Command::new(program).args(path).arg("-h"))?;
        let section = |title: &str| {
            let lines = help
                .lines()
                .skip_while(|line| *line != title)
                .skip(1)
                .take_while(|line| !line.is_empty());
            lines
                .filter(|line| !line.starts_with("        "))
                .collect::<Vec<_>>()
        };
        let options = |title| {
            let long = section(title)
                .into_iter()
                .filter_map(|line| line.split_whitespace().find(|word| word.starts_with("--")));
            long.filter(|option| !["--help", "--version"].contains(option))
                .map(String::from)
                .collect::<Vec<_>>()
        };
        for option in options("Common options:") {
            self.add("option", &option, Vec::new());
        }
        let commands = section("Commands:");
        if commands.is_empty() {
            self.add("command", &path.join(" "), options("Options:"));
        }
        let names = commands
            .iter()
            .filter_map(|line| line.split_whitespace().next())
            .filter(|name| *name != "help");
        for name in names {
            self.commands(program, &[path, &[name]].concat())?;
        }
        Ok(())
    }

    pub(super) fn missed_by(&self, pages: &[Page]) -> Vec<String> {
        let mut problems = Vec::new();
        for (kind, listing) in &self.0 {
            let tables = pages
                .iter()
                .flat_map(|page| &page.tables)
                .filter(|table| table[0][0] == *kind);
            let mut listed = BTreeSet::new();
            for row in tables.flat_map(|table| &table[1..]) {
                problems.extend(wrong_names_and_details(kind, listing, row));
                if *kind == "command" {
                    problems.extend(invented_options(listing, row));
                }
                listed.extend(names(kind, &row[0]));
            }
            for name in listing.keys() {
                if !listed.contains(name) {
                    problems.push(format!("the docs miss the {kind} {name}"));
                }
            }
        }
        problems
    }
}

fn wrong_names_and_details(kind: &str, listing: &Listing, row: &[String]) -> Vec<String> {
    let text = format!("| {} |", row.join(" | "));
    let mut problems = Vec::new();
    for name in names(kind, &row[0]) {
        let Some(details) = listing.get(&name) else {
            problems.push(format!(
                "the docs list the {kind} {name}, which does not exist"
            ));
            continue;
        };
        for detail in details {
            if !text.contains(detail) {
                problems.push(format!("the row of {name} lacks {detail:?}"));
            }
        }
    }
    problems
}

fn invented_options(commands: &Listing, row: &[String]) -> Vec<String> {
    let known: Vec<&str> = names("command", &row[0])
        .iter()
        .filter_map(|name| commands.get(name))
        .flatten()
        .map(String::as_str)
        .collect();
    row.join(" ")
        .split(|letter: char| letter != '-' && !letter.is_alphabetic())
        .filter(|word| word.starts_with("--") && !known.contains(word))
        .map(|option| format!("{} has no option {option}", row[0]))
        .collect()
}

fn snake_case(variant: &str) -> String {
    let mut name = String::new();
    for letter in variant.chars() {
        if letter.is_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.extend(letter.to_lowercase());
    }
    name
}

/// The names in a row's first cell: each part of `a.b` for keys, `tools` of `tools.search(…)` for
/// globals.
fn names(kind: &str, cell: &str) -> Vec<String> {
    let name = |code: &str| -> Vec<String> {
        match kind {
            "key" => code
                .split('.')
                .filter(|part| !part.starts_with('<'))
                .map(|part| part.trim_end_matches("[]").into())
                .collect(),
            "command" => vec![
                code.split(' ')
                    .take_while(|word| word.starts_with(char::is_lowercase))
                    .collect::<Vec<_>>()
                    .join(" "),
            ],
            _ => code
                .split(['.', '(', ' '])
                .take(1)
                .map(Into::into)
                .collect(),
        }
    };
    cell.split('`').skip(1).step_by(2).flat_map(name).collect()
}

#[test]
fn a_name_that_is_missed_invented_or_stated_wrongly_fails() {
    let mut facts = Facts::default();
    let schema = serde_json::json!({
        "properties": { "maxA": { "default": 5, "minimum": 1, "maximum": 9 } },
    });
    facts.config_keys(&schema, &schema, "");
    facts.add("code", "timeout", Vec::new());
    facts.add("global", "tools", Vec::new());
    facts.add("command", "tools list", vec!["--json".into()]);
    let right = concat!(
        "|key|d|r|\n|-|-|-|\n|`maxA`|5|1 to 9|\n\n",
        "|code|\n|-|\n|`timeout`|\n\n",
        "|global|\n|-|\n|`tools.call(id)`|\n\n",
        "|command|\n|-|\n|`tools list [--json]`|",
    );
    let count = |markdown: &str| {
        facts
            .missed_by(&[Page::parse(Path::new("a.md"), markdown)])
            .len()
    };
    assert_eq!(count(right), 0);
    for (from, to) in [
        ("maxA", "maxB"),
        ("|5|", "|6|"),
        ("to 9", "to 99"),
        ("|`timeout`|", ""),
        ("tools.call", "tool.call"),
        ("list", "ls"),
        (" [--json]", ""),
        ("json]", "json] --all"),
    ] {
        assert!(count(&right.replace(from, to)) > 0, "{from} to {to}");
    }
}
