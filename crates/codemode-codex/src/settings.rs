//! What Codex is told, so that the model and the tools are those that the core chose.

use std::path::Path;

use codemode_harness::codemode::ToolFormat;
use codemode_harness::{Attempt, Model};
use serde_json::{Map, Value, json};

/// Outside a namespace, Codex's own `exec` and `wait` would replace ours without a word.
pub(crate) const NAMESPACE: &str = "codemode";
/// Where Codex's own login is good.
pub(crate) const OFFICIAL_ENDPOINTS: [&str; 2] = [
    "https://api.openai.com/v1",
    "https://chatgpt.com/backend-api/codex",
];
/// Carries a key from the config to Codex, which would store one that came in a message.
pub(crate) const KEY_VARIABLE: &str = "CODEMODE_CODEX_API_KEY";

const PROVIDER: &str = "codemode";
const SHELL_TOOL: &str = "openclaw:core:exec";
const DIRECTIONS: &str = "The tools for this task are in the `codemode` namespace. Call them \
                          there directly: a tool of the same name outside it cannot reach them.";
/// Each gives the model tools that our policy cannot see, or has a turn go on without end.
const FEATURES_OFF: [&str; 13] = [
    "apps",
    "browser_use",
    "computer_use",
    "goals",
    "image_generation",
    "model_catalog_lookup",
    "multi_agent",
    "multi_agent_v2",
    "plugins",
    "sleep_tool",
    "tool_suggest",
    "unbounded_connection_retries",
    "view_image",
];
/// Above our own limits, so that Codex cuts no result in its middle.
const TOOL_OUTPUT_TOKENS: u32 = 1_000_000;

/// Whether Codex's own config and login decide how the model is reached.
pub(crate) fn uses_own_login(model: &Model) -> bool {
    model.api_key.is_none()
        && (model.base_url.is_empty() || OFFICIAL_ENDPOINTS.contains(&model.base_url.as_str()))
}

/// The folder of Codex's own shell, if it may have one. Its commands pass no hook, approval or
/// middleware of ours.
pub(crate) fn shell_folder(attempt: &Attempt) -> Option<&Path> {
    let workspace = attempt.workspace()?;
    attempt.allows_native(SHELL_TOOL).then_some(workspace)
}

/// Codex reads project settings from this folder, so it is never one that the user did not choose.
pub(crate) fn folder(attempt: &Attempt) -> String {
    let root = std::path::absolute("/").unwrap_or_default();
    shell_folder(attempt)
        .unwrap_or(&root)
        .to_string_lossy()
        .into()
}

/// The visible tools, in one namespace. With no tools there is no namespace either.
pub(crate) fn tools(attempt: &Attempt) -> Vec<Value> {
    let mut tools = Vec::new();
    for tool in attempt.tools_for(ToolFormat::OpenAiResponses) {
        tools.push(json!({
            "type": "function",
            "name": tool["name"],
            "description": tool["description"],
            "inputSchema": tool["parameters"],
        }));
    }
    if tools.is_empty() {
        return Vec::new();
    }
    vec![json!({
        "type": "namespace",
        "name": NAMESPACE,
        "description": "The user's tools.",
        "tools": tools,
    })]
}

/// What starting and resuming a thread have in common. `codex_config` is Codex's config as the user
/// has it.
pub(crate) fn for_thread(attempt: &Attempt, codex_config: &Value) -> Value {
    let model = attempt.model();
    let config = config_overrides(attempt, codex_config);
    json!({
        "model": model.name,
        "modelProvider": (!uses_own_login(model)).then_some(PROVIDER),
        "developerInstructions": format!("{}\n\n{DIRECTIONS}", attempt.instructions()),
        "cwd": folder(attempt),
        "sandbox": "read-only",
        "config": config,
    })
}

fn config_overrides(attempt: &Attempt, codex_config: &Value) -> Value {
    let model = attempt.model();
    let mut config = json!({
        "features.code_mode.direct_only_tool_namespaces": [NAMESPACE],
        "features.default_mode_request_user_input": true,
        "features.shell_tool": shell_folder(attempt).is_some(),
        "agents.enabled": false,
        // The core has put `AGENTS.md` in the instructions, unless the config says not to.
        "project_doc_max_bytes": 0,
        "web_search": "disabled",
        "mcp_servers": disabled_mcp_servers(codex_config),
        "shell_environment_policy.inherit": "core",
        "tool_output_token_limit": TOOL_OUTPUT_TOKENS,
    });
    for feature in FEATURES_OFF {
        config[format!("features.{feature}")] = false.into();
    }
    if let Some(tokens) = model.context_tokens {
        config["model_context_window"] = tokens.into();
    }
    if !uses_own_login(model) {
        config[format!("model_providers.{PROVIDER}")] = provider(model);
    }
    config
}

/// Turns off each of Codex's own MCP servers, whose tools our policy cannot see.
fn disabled_mcp_servers(codex_config: &Value) -> Map<String, Value> {
    let mut disabled = Map::new();
    if let Some(servers) = codex_config["mcp_servers"].as_object() {
        for name in servers.keys() {
            disabled.insert(name.clone(), json!({ "enabled": false }));
        }
    }
    disabled
}

fn provider(model: &Model) -> Value {
    let (base_url, query) = model
        .base_url
        .split_once('?')
        .unwrap_or((&model.base_url, ""));
    let mut provider =
        json!({ "name": model.provider, "base_url": base_url, "wire_api": "responses" });
    for (name, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
        provider["query_params"][name] = value.into();
    }
    if model.api_key.is_some() {
        provider["env_key"] = KEY_VARIABLE.into();
    }
    provider
}

/// What holds for one turn, whatever an earlier one or the user's own config said.
pub(crate) fn for_turn(attempt: &Attempt) -> Value {
    let mut settings = match shell_folder(attempt) {
        Some(_) => {
            json!({ "approvalPolicy": "on-request", "sandboxPolicy": { "type": "workspaceWrite" } })
        }
        // Some models are shown the patch tool whatever the settings. With no environment it has
        // nowhere to act.
        None => json!({ "approvalPolicy": "never", "environments": [] }),
    };
    settings["approvalsReviewer"] = "user".into();
    settings["effort"] = attempt.model().thinking.clone().into();
    settings
}
