//! `codemode tools explain`.

use anyhow::{Context, anyhow};
use codemode::{CodeMode, Config, Effect, Explanation, History};
use serde_json::Value;

use crate::arguments::ExplainArguments;
use crate::config_lines::line_of;
use crate::exit::Exit;
use crate::terminal::{self, BAD, DIM, GOOD, WARNING, plain, styled};

pub(super) fn run(
    codemode: &CodeMode,
    arguments: &ExplainArguments,
    as_json: bool,
) -> Result<(), Exit> {
    let config = codemode.config();
    let agent = arguments.agent.as_deref();
    if agent.is_some_and(|agent| !config.agent_ids().any(|id| id == agent)) {
        return Err(anyhow!("--agent names no agent of agents.list").into());
    }
    let input: Value = arguments.input.parse().context("--input is no JSON")?;
    let history = History::new();
    let explain = |tool: &str| {
        codemode.explain(agent, tool, &input, &history)?.ok_or_else(|| {
            terminal::error(&format!(
                "there is no tool {tool:?}. Its server may be down, or its entry's filter or `writes` \
                 may hide it; `codemode tools list` shows the ids"
            ));
            Exit::Failed
        })
    };
    for tool in &arguments.after {
        history.add(&explain(tool)?.id);
    }
    let explanation = explain(&arguments.id)?;
    if as_json {
        return print_json(config, &explanation);
    }
    let verdict = match explanation.effect {
        Effect::Run => styled(GOOD, "would run"),
        Effect::Ask => styled(WARNING, "would ask for approval"),
        _ => styled(BAD, "would be denied"),
    };
    terminal::line(plain(format_args!("{} ", explanation.id)) + verdict)?;
    if explanation.findings.is_empty() {
        terminal::line(styled(DIM, "  no setting names it"))?;
    }
    for finding in &explanation.findings {
        let place = config.file().zip(line_of(config, &finding.setting));
        let place = place.map(|(file, line)| format!("{}:{line}: ", file.display()));
        let effect = match finding.effect {
            Effect::Run => "does not apply",
            Effect::Ask => "asks",
            _ => "denies",
        };
        let (setting, reason) = (&finding.setting, &finding.reason);
        terminal::line(plain(format_args!(
            "  {}{setting} {effect}: {reason}",
            place.unwrap_or_default()
        )))?;
    }
    Ok(())
}

fn print_json(config: &Config, explanation: &Explanation) -> Result<(), Exit> {
    let mut json = serde_json::to_value(explanation)?;
    for (index, finding) in explanation.findings.iter().enumerate() {
        json["findings"][index]["line"] = line_of(config, &finding.setting).into();
    }
    terminal::json(&json)
}
