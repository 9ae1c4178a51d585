//! Counts what a run has done, for the `telemetry` of its results.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::result::Telemetry;
use crate::tools::Toolset;

#[derive(Default)]
pub(crate) struct Usage {
    searches: AtomicUsize,
    descriptions: AtomicUsize,
    calls: AtomicUsize,
    is_shown: bool,
}

impl Usage {
    pub(crate) fn new(is_shown: bool) -> Self {
        Self {
            is_shown,
            ..Self::default()
        }
    }

    pub(crate) fn count_search(&self) {
        self.searches.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_description(&self) {
        self.descriptions.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_call(&self) {
        self.calls.fetch_add(1, Relaxed);
    }

    pub(crate) fn telemetry(&self, toolset: &Toolset) -> Telemetry {
        let sources = toolset.counts;
        Telemetry {
            catalog_size: sources.openclaw + sources.mcp + sources.client,
            sources,
            search_count: self.searches.load(Relaxed),
            describe_count: self.descriptions.load(Relaxed),
            call_count: self.calls.load(Relaxed),
            visible_tools: toolset.visible_names.clone(),
            is_shown: self.is_shown,
        }
    }
}
