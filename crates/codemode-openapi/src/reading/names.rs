//! A name for each operation, which stays the same as others come and go.

use std::collections::{HashMap, HashSet};

use codemode_advice::clip_bytes;
use heck::ToSnakeCase;
use indexmap::IndexSet;

use super::written::Written;
use crate::document::text;

const MAX_NAME_BYTES: usize = 256;

pub(super) struct Names {
    /// How many operations have each name, as their id or by their path.
    claims: HashMap<String, usize>,
    given: HashSet<String>,
}

impl Names {
    pub(super) fn new(operations: &[Written]) -> Self {
        let mut claims = HashMap::new();
        for operation in operations {
            let wanted = match id(operation) {
                Some(id) if !claims.contains_key(&id) => id,
                _ => from_path(operation),
            };
            *claims.entry(wanted).or_default() += 1;
        }
        Self {
            claims,
            given: HashSet::new(),
        }
    }

    /// Of several operations with one id, the first keeps it.
    pub(super) fn take(&mut self, operation: &Written, warnings: &mut IndexSet<String>) -> String {
        let id = id(operation);
        if let Some(id) = &id
            && self.given.insert(id.clone())
        {
            return id.clone();
        }
        let mut name = from_path(operation);
        if self.claims.get(&name).is_some_and(|&claims| claims > 1) {
            name += &format!("_{:08x}", crc32fast::hash(operation.path.as_bytes()));
        }
        if let Some(id) = id {
            warnings.insert(format!(
                "{} repeats the id {id}, and is named {name}",
                operation.title()
            ));
        }
        name
    }
}

fn id(operation: &Written) -> Option<String> {
    let id = text(&operation.own["operationId"])?.trim().to_owned();
    let is_usable = id.len() <= MAX_NAME_BYTES
        && id.contains(char::is_alphanumeric)
        && !id.contains(char::is_control);
    is_usable.then_some(id)
}

/// `GET /orders/{id}` is `get_orders_by_id`.
fn from_path(operation: &Written) -> String {
    let path = clip_bytes(operation.path, MAX_NAME_BYTES / 2).replace('{', " by ");
    format!("{} {path}", operation.method).to_snake_case()
}
