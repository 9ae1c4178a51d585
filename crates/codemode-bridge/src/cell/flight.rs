//! What a model is told of a cell's calls: each that is in flight, and how the others ended.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use indexmap::IndexMap;

use super::making::Callee;
use crate::guest::{Route, Target};
use crate::result::{CallCount, PendingCall};
use crate::transcript::Status;

pub(super) struct Flight {
    method: &'static str,
    pub tool: Option<String>,
    pub gives_errors_as_values: bool,
    pub is_reused: bool,
    pub asked_at: Instant,
    pub started: Arc<AtomicBool>,
}

impl Flight {
    pub(super) fn new(target: Option<&Target>, callee: Option<&Callee>) -> Self {
        let route = callee.and_then(Callee::route);
        Self {
            method: target.map_or("unknown", Target::label),
            tool: route.map(|route| route.callable.entry().id().into()),
            gives_errors_as_values: route.is_some_and(Route::is_to_source_tool),
            is_reused: false,
            asked_at: Instant::now(),
            started: Arc::default(),
        }
    }

    pub(super) fn pending(&self, id: u32) -> PendingCall {
        PendingCall {
            id: id.to_string(),
            method: self.method,
            tool: self.tool.clone(),
        }
    }
}

/// By tool.
#[derive(Default)]
pub(super) struct Counts(IndexMap<String, CallCount>);

impl Counts {
    pub(super) fn add(&mut self, tool: Option<String>, status: Status) {
        let Some(tool) = tool else { return };
        let count = (self.0.entry(tool)).or_insert_with_key(|tool| CallCount::of(tool));
        match status {
            Status::Completed => count.succeeded += 1,
            Status::Failed => count.failed += 1,
            Status::Cancelled | Status::Waiting => count.unknown += 1,
            Status::Blocked => count.not_started += 1,
        }
    }

    pub(super) fn to_vec(&self) -> Vec<CallCount> {
        self.0.values().cloned().collect()
    }
}
