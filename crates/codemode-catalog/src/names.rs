//! The names by which a guest reaches tools and servers.

use std::collections::{HashMap, HashSet};

use codemode_namespaces::is_identifier;
use heck::ToLowerCamelCase;

const MAX_NAME_CHARS: usize = 128;

/// The name with `_` for what an identifier cannot hold.
pub(crate) fn shortcut(name: &str) -> String {
    identifier(name.chars().map(|letter| if continues_identifier(letter) { letter } else { '_' }).collect())
}

/// A distinct camel-cased identifier for each name. None is the exact name of another, and none is `reserved`.
pub(crate) fn camel_cased(names: &[&str], reserved: &[&str]) -> Vec<String> {
    let mut taken: HashSet<String> = names.iter().chain(reserved).map(|&name| name.into()).collect();
    let mut next_number = HashMap::new();
    let camel_case = |&name: &&str| {
        let letters = name.to_lower_camel_case();
        let base =
            identifier(letters.chars().filter(|&letter| continues_identifier(letter)).take(MAX_NAME_CHARS).collect());
        let mut candidate = base.clone();
        while (candidate != name || reserved.contains(&name)) && !taken.insert(candidate.clone()) {
            let number = next_number.entry(base.clone()).and_modify(|number| *number += 1).or_insert(2);
            candidate = format!("{base}{number}");
        }
        candidate
    };
    names.iter().map(camel_case).collect()
}

fn continues_identifier(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || is_identifier(&format!("_{letter}"))
}

fn identifier(name: String) -> String {
    if is_identifier(&name) { name } else { format!("_{name}") }
}

/// Up to three of `known` that `wanted` may be a slip for, best first. An id is also judged by its last part.
pub fn nearest<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let key = |name: &str| -> String {
        let last = name.rsplit(':').next().unwrap_or(name);
        last.chars().filter(|letter| letter.is_alphanumeric()).take(64).flat_map(char::to_lowercase).collect()
    };
    let wanted = key(wanted);
    let mut scored: Vec<_> = (known.into_iter().map(|name| (key(name), name)))
        .map(|(key, name)| {
            let is_part = wanted.len() > 2 && key.len() > 2 && (key.contains(&wanted) || wanted.contains(&key));
            (strsim::jaro_winkler(&wanted, &key).max(if is_part { 0.8 } else { 0.0 }), name)
        })
        .filter(|(score, _)| *score > 0.75)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(3).map(|(_, name)| name).collect()
}
