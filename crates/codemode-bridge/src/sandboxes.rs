//! The host's sandboxes. Agents may differ in `runtime`, and one that nobody uses starts nothing.

use std::sync::Arc;

use codemode_config::CodeModeSettings;
use codemode_vm::{Isolation, Sandbox, SandboxBuilder};

pub(crate) struct Sandboxes {
    best: Arc<Sandbox>,
    web_assembly: Arc<Sandbox>,
}

impl Sandboxes {
    pub(crate) fn new(builder: SandboxBuilder) -> Self {
        Self {
            best: Arc::new(builder.clone().build()),
            web_assembly: Arc::new(builder.prefer(Isolation::WebAssembly).build()),
        }
    }

    pub(crate) fn named_by(&self, settings: &CodeModeSettings) -> &Arc<Sandbox> {
        if settings.prefers_web_assembly() {
            &self.web_assembly
        } else {
            &self.best
        }
    }
}
