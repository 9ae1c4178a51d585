//! An operation as it stands in the document.

use codemode_advice::clip;
use reqwest::Method;
use serde_json::Value;

pub(super) struct Written<'d> {
    pub method: Method,
    pub path: &'d str,
    /// What it shares with the other operations of its path.
    pub item: &'d Value,
    pub own: &'d Value,
}

impl Written<'_> {
    pub(super) fn title(&self) -> String {
        format!("{} {}", self.method, clip(self.path, 200))
    }
}
