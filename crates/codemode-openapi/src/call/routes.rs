//! Keeps a parameter from turning one operation's path into another's.
//!
//! `/orders/{id}` with the id `export` is `/orders/export`, which policy may have denied.

use std::collections::HashMap;
use std::convert::Infallible;

use percent_encoding::percent_decode_str;
use reqwest::Method;

use crate::operation::fill;

const ANY: &str = "{}";

/// The paths of all operations, as a tree of methods and then segments.
#[derive(Default)]
pub(crate) struct Routes {
    below: HashMap<String, Routes>,
    /// Those keys that have words beside a parameter, such as `{}.diff`.
    patterns: Vec<String>,
    /// The path that ends here.
    path: Option<String>,
}

impl Routes {
    pub(crate) fn add(&mut self, method: &Method, template: &str) {
        let mut node = self;
        for step in [method.to_string()]
            .into_iter()
            .chain(segments(template).map(step))
        {
            let is_pattern = step.contains(ANY) && step.contains(char::is_alphanumeric);
            if is_pattern && !node.below.contains_key(&step) {
                node.patterns.push(step.clone());
            }
            node = node.below.entry(step).or_default();
        }
        node.path.get_or_insert_with(|| template.into());
    }

    /// Another operation's path that has, as fixed text, what has been filled into `template`.
    pub(super) fn other(&self, method: &Method, template: &str, filled: &str) -> Option<&str> {
        let mut own = self.below.get(method.as_str())?;
        let mut others: Vec<&Self> = Vec::new();
        for (written, sent) in segments(template).zip(segments(filled)) {
            let step = step(written);
            let mut next: Vec<_> = others.iter().filter_map(|it| it.below.get(&step)).collect();
            if step.contains(ANY) {
                let sent = percent_decode_str(sent).decode_utf8_lossy().to_lowercase();
                for node in others.iter().chain([&own]) {
                    next.extend(node.narrower(&step, &sent));
                }
            }
            others = next;
            own = own.below.get(&step)?;
        }
        others.iter().find_map(|other| other.path.as_deref())
    }

    /// Those below that a segment fits, and that fix more of it than `step` does.
    fn narrower(&self, step: &str, segment: &str) -> Vec<&Self> {
        let patterns = self.patterns.iter().map(String::as_str);
        let fitting =
            patterns.filter(|pattern| pattern.len() > step.len() && fits(pattern, segment));
        let keys = fitting.chain([segment]).filter(|key| *key != step);
        keys.filter_map(|key| self.below.get(key)).collect()
    }
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('?').next().unwrap_or_default().split('/')
}

/// A parameter's name makes no difference to a route, and to many servers neither does letter case.
fn step(segment: &str) -> String {
    let Ok(step) = fill(segment, |_| Ok::<_, Infallible>(ANY.into()));
    step.to_lowercase()
}

fn fits(pattern: &str, segment: &str) -> bool {
    let parts: Vec<_> = pattern.split(ANY).collect();
    let [start, between @ .., end] = parts.as_slice() else {
        return false;
    };
    let middle = segment
        .strip_prefix(start)
        .and_then(|rest| rest.strip_suffix(end));
    middle.is_some_and(|middle| between.iter().all(|part| middle.contains(part)))
}
