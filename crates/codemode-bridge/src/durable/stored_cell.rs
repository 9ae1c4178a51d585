//! A stored cell, for people to look at.

use std::collections::BTreeMap;

use codemode_namespaces::Json;
use codemode_store::StoreError;
use serde::Serialize;

use super::entry::{self, Called, Entry, Settlement};
use crate::journal::Fate;

/// What a journal in a `CellStore` says of its cell.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StoredCell {
    /// As it was submitted.
    pub code: String,
    /// Whether it has answered `waiting`, so that a model knows its id.
    pub has_waited: bool,
    /// In starting order.
    pub calls: Vec<StoredCall>,
}

/// One call of a [`StoredCell`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct StoredCall {
    /// The catalog id.
    pub tool: String,
    /// As the cell gave it.
    pub input: Json,
    /// How far it has come.
    pub state: CallState,
}

/// How far a [`StoredCall`] has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallState {
    /// It has had no effect yet. It may be waiting for an approval.
    Pending,
    /// A write that is out. If no gateway is at work on the cell, it is in doubt.
    Sent,
    /// The tool did its work.
    Succeeded,
    /// It was never sent, or was refused.
    Failed,
    /// A write that got no answer, and may have taken effect.
    InDoubt,
}

impl StoredCell {
    /// Reads a journal.
    ///
    /// # Errors
    /// It is damaged, or from a later version.
    pub fn read(journal: &[u8]) -> Result<Self, StoreError> {
        let (beginning, entries) = entry::decode(journal)?;
        let mut has_waited = false;
        let mut asks = BTreeMap::new();
        let mut states = BTreeMap::new();
        for entry in entries {
            match entry {
                Entry::Called(Called {
                    call,
                    ask: Some(ask),
                    ..
                }) => {
                    asks.insert(call, ask);
                }
                Entry::Sent(call) => {
                    states.insert(call, CallState::Sent);
                }
                Entry::Settled(Settlement { call, fate, .. }) => {
                    let is_write = asks.get(&call).is_some_and(|ask| ask.is_write);
                    let state = match fate {
                        Fate::Succeeded(_) => CallState::Succeeded,
                        Fate::InDoubt if is_write => CallState::InDoubt,
                        Fate::InDoubt | Fate::Failed => CallState::Failed,
                    };
                    states.insert(call, state);
                }
                Entry::Suspended => has_waited = true,
                _ => {}
            }
        }
        let calls = asks.into_iter().map(|(call, ask)| StoredCall {
            tool: ask.tool,
            input: ask.input,
            state: states.remove(&call).unwrap_or(CallState::Pending),
        });
        Ok(Self {
            code: beginning.code,
            has_waited,
            calls: calls.collect(),
        })
    }
}
