//! What the model sees.

mod control;
mod instructions;
mod listing;
mod tool_search;

use codemode_config::{CodeModeSettings, Script, Surface};
use codemode_namespaces::ToolDefinition;
pub(crate) use instructions::instructions;
pub(crate) use tool_search::ToolSearch;

use crate::tools::View;

pub(crate) struct VisibleTool {
    pub definition: ToolDefinition,
    /// The name within the letters and length that the model APIs take.
    pub api_name: String,
}

/// The control tools, and then those that are shown directly.
pub(crate) fn visible_tools(
    settings: &CodeModeSettings,
    view: &View,
    scripts: &[Script],
) -> Vec<VisibleTool> {
    let controls = match view.toolset.surface {
        Some(Surface::CodeMode) => vec![control::exec(settings, view, scripts), control::wait()],
        Some(Surface::ToolSearch) => tool_search::definitions(),
        _ => Vec::new(),
    };
    let controls = controls.into_iter().map(|definition| VisibleTool {
        api_name: definition.name.clone(),
        definition,
    });
    let shown = view.toolset.shown.iter().map(|shown| {
        let mut definition = shown.callable.entry().standalone();
        // A client would refuse each response that its sloppy document does not foresee.
        definition.output_schema.take_if(|_| definition.gives_http);
        definition.name.clone_from(&shown.name);
        VisibleTool {
            definition,
            api_name: shown.api_name.clone(),
        }
    });
    controls.chain(shown).collect()
}
