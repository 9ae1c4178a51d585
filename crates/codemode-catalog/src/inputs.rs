//! The top level of an input schema.

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Inputs {
    pub required: Vec<String>,
    pub properties: Option<IndexMap<String, IgnoredAny>>,
    additional_properties: Option<Value>,
    pattern_properties: Option<IgnoredAny>,
    all_of: Option<IgnoredAny>,
    any_of: Option<IgnoredAny>,
    one_of: Option<IgnoredAny>,
    r#if: Option<IgnoredAny>,
    #[serde(rename = "$ref")]
    reference: Option<IgnoredAny>,
}

impl Inputs {
    /// In the schema's order.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        let properties = self.properties.iter().flat_map(IndexMap::keys);
        properties.map(String::as_str)
    }

    pub(crate) fn declares(&self, key: &str) -> bool {
        let properties = self.properties.as_ref();
        properties.is_some_and(|properties| properties.contains_key(key))
    }

    /// Whether [`keys`](Self::keys) are all that the schema means its tool to be given.
    pub(crate) fn are_all_listed(&self) -> bool {
        let elsewhere = [
            self.pattern_properties,
            self.all_of,
            self.any_of,
            self.one_of,
            self.r#if,
            self.reference,
        ];
        let takes_others = match &self.additional_properties {
            Some(others) => *others != false,
            None => self.properties.is_none(),
        };
        !takes_others && elsewhere.iter().all(Option::is_none)
    }
}
