//! Codex's approval modes, which stand on a server's entry.

use std::collections::HashMap;

use serde_json::Value;

/// Which of a server's tools need a yes. The default is none.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Approval {
    default: Mode,
    tools: HashMap<String, Mode>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Never,
    UnlessReadOnly,
    Always,
}

impl Approval {
    /// Takes an entry's `default_tools_approval_mode` and its `tools`.
    pub(crate) fn read(
        default: &Value,
        tools: &Value,
        path: &str,
        warnings: &mut Vec<String>,
    ) -> Self {
        let mut mode = |written: &Value, key: &str| match written.as_str()? {
            "approve" => Some(Mode::Never),
            "auto" | "writes" => Some(Mode::UnlessReadOnly),
            "prompt" => Some(Mode::Always),
            _ => {
                warnings.push(format!(
                    "{path}.{key} is not approve, auto, writes or prompt; each call will need a yes"
                ));
                Some(Mode::Always)
            }
        };
        let mut approval = Self {
            default: mode(default, "default_tools_approval_mode").unwrap_or_default(),
            tools: HashMap::new(),
        };
        for (name, tool) in tools.as_object().into_iter().flatten() {
            if let Some(mode) = mode(
                &tool["approval_mode"],
                &format!("tools.{name}.approval_mode"),
            ) {
                approval.tools.insert(name.clone(), mode);
            }
        }
        approval
    }

    pub(crate) fn is_needed(&self, tool: &str, is_read_only: bool) -> bool {
        match self.tools.get(tool).unwrap_or(&self.default) {
            Mode::Never => false,
            Mode::UnlessReadOnly => !is_read_only,
            Mode::Always => true,
        }
    }
}
