//! A tool that can be called.

use std::sync::Arc;

use codemode_catalog::Entry;
use codemode_namespaces::{Json, Tool, ToolError, ToolOutput};

use super::contract::Contract;
use super::rules::{Guards, Role};
use crate::owner::Resource;

/// A tool under its id, whatever the policy.
pub(super) struct OfferedTool {
    pub entry: Arc<Entry>,
    pub tool: Arc<dyn Tool>,
    contract: Contract,
}

impl OfferedTool {
    pub(super) fn new(entry: Arc<Entry>, tool: Arc<dyn Tool>) -> Self {
        Self {
            entry,
            tool,
            contract: Contract::default(),
        }
    }
}

/// A tool that policy allows. Only a toolset makes these, so holding one is the permission to call
/// it.
#[derive(Clone)]
pub(crate) struct Callable {
    offered: Arc<OfferedTool>,
    pub role: Role,
    pub guards: Guards,
    concurrency: Option<Arc<Resource>>,
}

impl Callable {
    pub(super) fn new(offered: Arc<OfferedTool>, role: Role, guards: Guards) -> Self {
        Self {
            offered,
            role,
            guards,
            concurrency: None,
        }
    }

    pub(super) fn limited_by(self, concurrency: Option<Arc<Resource>>) -> Self {
        Self {
            concurrency,
            ..self
        }
    }

    /// The places for calls to its source, if that has a limit.
    pub(crate) fn concurrency(&self) -> Option<&Resource> {
        self.concurrency.as_deref()
    }

    pub(crate) fn entry(&self) -> &Arc<Entry> {
        &self.offered.entry
    }

    pub(crate) fn tool(&self) -> &Arc<dyn Tool> {
        &self.offered.tool
    }

    /// An untrusted tool's word for it does not count.
    pub(crate) fn is_replay_safe(&self) -> bool {
        self.entry().origin().is_trusted() && self.entry().definition().replay_safe
    }

    /// Whether checking its input or output may take long even on a small value.
    pub(crate) fn has_slow_checks(&self) -> bool {
        self.offered.contract.may_be_slow(self.entry())
    }

    pub(crate) fn check_input(&self, input: &Json) -> Result<(), ToolError> {
        self.offered.contract.check_input(self.entry(), input)
    }

    pub(crate) fn check_output(&self, output: &ToolOutput) -> Result<(), ToolError> {
        self.offered.contract.check_output(self.entry(), output)
    }
}
