//! A schema as a declaration, with an alias for each `$ref`.

use std::collections::{HashMap, HashSet};

use codemode_namespaces::Json;
use indexmap::IndexMap;
use serde_json::Value;

use super::reader::{Place, Reader};
use super::{Layout, Shared, Type};

/// A schema may yield this many times its own size, since a `$ref` can be written out more than
/// once.
const GROWTH: usize = 4;
pub(crate) const MAX_BUDGET: usize = 256 << 10;

/// The aliases of one file.
pub(crate) struct Aliases<'s> {
    prefix: String,
    shared: &'s Shared<'s>,
    /// The alias of each shared schema that has been named, by its pointer.
    shared_names: IndexMap<String, String>,
    /// How many of those have been declared ahead of the rest.
    declared_shared: usize,
    /// About how many bytes a tool's own schema may yield.
    pub max_budget: usize,
    /// Servers repeat one block of definitions in every tool. Each distinct block has a number.
    blocks: HashMap<String, usize>,
    schemas: usize,
    /// Each alias, by the number of its schema or block and by its pointer.
    names: HashMap<(usize, String), String>,
    taken: HashSet<String>,
    text: String,
}

impl<'s> Aliases<'s> {
    pub(crate) fn new(prefix: &str, shared: &'s Shared<'s>) -> Self {
        Self {
            prefix: prefix.into(),
            shared,
            shared_names: IndexMap::new(),
            declared_shared: 0,
            max_budget: MAX_BUDGET,
            blocks: HashMap::new(),
            schemas: 0,
            names: HashMap::new(),
            taken: HashSet::new(),
            text: String::new(),
        }
    }

    /// The declarations of all aliases. The shared schemas that were named first are declared
    /// while `room` bytes last, and the rest are `unknown`, below `heading`.
    pub(crate) fn finish(mut self, room: usize, heading: &str) -> String {
        let mut left_out = String::new();
        let mut next = self.declared_shared;
        let mut owed = heading.len() + self.size_of_stubs(next);
        while let Some((_, alias)) = self.shared_names.get_index(next) {
            let stub = stub(alias);
            let named_before = self.shared_names.len();
            let declaration = self.shared_declaration(next);
            let owed_after = owed - stub.len() + self.size_of_stubs(named_before);
            if self.text.len() + declaration.len() + owed_after <= room {
                self.text += &declaration;
                owed = owed_after;
            } else {
                for (_, alias) in self.shared_names.drain(named_before..) {
                    self.taken.remove(&alias);
                }
                left_out += &stub;
            }
            next += 1;
        }
        if left_out.is_empty() {
            return self.text;
        }
        self.text + heading + &left_out
    }

    /// The declaration of one shared schema, however large. It must be the first to be named.
    pub(crate) fn declare_shared(&mut self, pointer: &str) -> String {
        self.shared_name(pointer);
        self.declared_shared = 1;
        self.shared_declaration(0)
    }

    fn size_of_stubs(&self, from: usize) -> usize {
        let aliases = self.shared_names[from..].values();
        aliases.map(|alias| stub(alias).len()).sum()
    }

    fn shared_name(&mut self, pointer: &str) -> String {
        if let Some(name) = self.shared_names.get(pointer) {
            return name.clone();
        }
        let name = self.new_name(pointer);
        self.shared_names.insert(pointer.into(), name.clone());
        name
    }

    fn shared_declaration(&mut self, index: usize) -> String {
        let shared = self.shared;
        let Some((pointer, alias)) = self.shared_names.get_index(index) else {
            return String::new();
        };
        let alias = alias.clone();
        let target = shared.get(pointer).unwrap_or(&Value::Null);
        let mut reader = Reader {
            root: &Value::Null,
            shared,
            budget: budget_for(shared.size(pointer)).min(MAX_BUDGET),
            namer: Some(&mut |pointer, _| self.shared_name(pointer)),
            open: vec![target],
        };
        let kind = reader.read(target, Place::ALIAS);
        format!("type {alias} = {};\n", print(&kind, 0))
    }

    /// The schema's type, for a line that is indented by `indent` levels.
    pub(crate) fn declare(&mut self, schema: &Json, indent: usize) -> String {
        let root: Value = schema.parse().unwrap_or_default();
        self.schemas += 1;
        let own_scope = self.schemas;
        let block = self.block_of(&root);
        let shared = self.shared;
        let mut budget = budget_for(schema.as_str().len()).min(self.max_budget);
        let mut waiting: Vec<(Option<String>, &Value)> = vec![(None, &root)];
        let mut declared = String::new();
        while let Some((alias, target)) = waiting.pop() {
            let mut namer = |pointer: &str, target| {
                if shared.get(pointer).is_some() {
                    return self.shared_name(pointer);
                }
                let scope = match block {
                    Some(block) if is_definition(pointer) => block,
                    _ => own_scope,
                };
                let key = (scope, pointer.to_owned());
                if let Some(name) = self.names.get(&key) {
                    return name.clone();
                }
                let name = self.new_name(pointer);
                self.names.insert(key, name.clone());
                waiting.push((Some(name.clone()), target));
                name
            };
            let mut reader = Reader {
                root: &root,
                shared,
                budget,
                namer: Some(&mut namer),
                open: vec![target],
            };
            let place = if alias.is_some() {
                Place::ALIAS
            } else {
                Place::default()
            };
            let kind = reader.read(target, place);
            budget = reader.budget;
            match alias {
                Some(alias) => self.text += &format!("type {alias} = {};\n", print(&kind, 0)),
                None => declared = print(&kind, indent),
            }
        }
        declared
    }

    /// A name that no other alias has, made from the pointer's last part.
    fn new_name(&mut self, pointer: &str) -> String {
        let last = pointer.rsplit('/').next().unwrap_or_default();
        let mut name = self.prefix.clone();
        name.extend(last.chars().filter(char::is_ascii_alphanumeric).take(48));
        if !self.taken.insert(name.clone()) {
            name = format!("{name}_{}", self.taken.len());
            self.taken.insert(name.clone());
        }
        name
    }

    /// The number of the schema's block of definitions, unless that points outside itself.
    fn block_of(&mut self, root: &Value) -> Option<usize> {
        let block = format!("{}{}", root["$defs"], root["definitions"]);
        let is_closed = block.split("\"$ref\":\"").skip(1).all(is_definition);
        if !is_closed {
            return None;
        }
        // Blocks count down and schemas count up, so no block has the number of a schema.
        let unused_number = usize::MAX - self.schemas;
        Some(*self.blocks.entry(block).or_insert(unused_number))
    }
}

fn budget_for(schema_bytes: usize) -> usize {
    1024 + GROWTH * schema_bytes
}

fn print(kind: &Type, indent: usize) -> String {
    kind.print(Layout {
        levels: usize::MAX,
        indent: Some(indent),
    })
}

fn stub(alias: &str) -> String {
    format!("type {alias} = unknown;\n")
}

fn is_definition(pointer: &str) -> bool {
    pointer.starts_with("#/$defs/") || pointer.starts_with("#/definitions/")
}
