//! One child agent.

use std::sync::Arc;

use codemode::{Config, Json, RunContext, RunOptions};
use codemode_harness::{Core, Session, Turn, TurnError};
use serde::Deserialize;
use serde_json::Value;

use super::structured::{Collector, TOOL, ValueSchema};

const MAX_SCHEMA_BYTES: usize = 16 << 10;
const MAX_INPUT_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Request {
    prompt: String,
    label: Option<String>,
    phase: Option<String>,
    model: Option<String>,
    thinking: Option<String>,
    agent_id: Option<String>,
    schema: Option<Json>,
}

impl Request {
    fn parse(input: &Json) -> Result<Self, String> {
        if input.as_str().len() > MAX_INPUT_BYTES {
            return Err("A child's prompt may have 1 MiB.".into());
        }
        let request: Self = input
            .parse()
            .map_err(|error| format!("agents.run takes a prompt and options: {error}"))?;
        if let Some(schema) = &request.schema {
            check_schema(schema.as_str())?;
        }
        Ok(request)
    }
}

/// The schema comes from the guest and is applied in the host, so it must be small and cannot refer
/// to itself.
fn check_schema(schema: &str) -> Result<(), String> {
    let references = ["$ref\"", "$dynamicRef\"", "$recursiveRef\""];
    if schema.len() > MAX_SCHEMA_BYTES || references.iter().any(|key| schema.contains(key)) {
        return Err("A child's schema may have 16 KiB and no $ref.".into());
    }
    Ok(())
}

/// The parent's own `subagents` decides, or else that of the defaults.
fn check_may_start(config: &Config, parent: Option<&str>, wanted: &str) -> Result<(), String> {
    let agents = config.agents().map_err(|error| error.to_string())?;
    let own = agents
        .list
        .iter()
        .filter(|agent| Some(agent.id.as_str()) == parent);
    let subagents = own
        .chain([&agents.defaults])
        .find_map(|agent| agent.subagents.as_ref());
    if let Some(subagents) = subagents
        && subagents
            .allow_agents
            .iter()
            .any(|id| id == wanted || id == "*")
    {
        return Ok(());
    }
    Err(format!(
        "The agent {wanted:?} is not in this agent's subagents.allowAgents."
    ))
}

pub(super) struct Child {
    core: Core,
    request: Request,
    parent: Arc<RunContext>,
}

impl Child {
    /// `default_model` applies only to a child of the parent's own agent.
    pub(super) fn new(
        core: &Core,
        default_model: Option<&str>,
        parent: &Arc<RunContext>,
        input: &Json,
    ) -> Result<Self, String> {
        let mut request = Request::parse(input)?;
        let config = core.codemode().config();
        let parent_agent = parent.agent_id.as_deref();
        let settings = &config.tools(parent_agent).swarm;
        if config.tools(None).swarm.enabled && !settings.enabled {
            return Err("Swarm is off for this agent.".into());
        }
        match request.agent_id.as_deref() {
            Some(wanted) if Some(wanted) == parent_agent => {}
            Some(wanted) => check_may_start(config, parent_agent, wanted)?,
            None => {
                let default_agent = settings.default_agent_id.as_deref().or(parent_agent);
                request.agent_id = default_agent.map(String::from);
            }
        }
        if request.model.is_none() && request.agent_id == parent.agent_id {
            request.model = default_model.map(String::from);
        }
        Ok(Self {
            core: core.clone(),
            request,
            parent: parent.clone(),
        })
    }

    pub(super) fn label(&self) -> Option<String> {
        match (&self.request.phase, &self.request.label) {
            (Some(phase), Some(label)) => Some(format!("{phase}: {label}")),
            (Some(only), None) | (None, Some(only)) => Some(only.clone()),
            (None, None) => None,
        }
    }

    pub(super) async fn run(self) -> Result<Json, String> {
        let key = format!("child-{}", uuid::Uuid::new_v4().simple());
        let session = self
            .core
            .store()
            .open(&key)
            .map_err(|error| error.to_string())?;
        // Its run has no Swarm, so it starts no children, and nobody answers its requests for
        // approval.
        let options = RunOptions::new().approver(|_| async { false });
        match &self.request.schema {
            Some(schema) => self.ask_for_value(&session, options, schema).await,
            None => self.ask_for_text(&session, options).await,
        }
    }

    async fn ask_for_text(&self, session: &Session, options: RunOptions) -> Result<Json, String> {
        let turn = self.turn(&self.request.prompt, options);
        match self.core.turn(session, turn).await {
            Ok(answer) => Ok(Value::from(answer.text).into()),
            Err(error) => Err(error.to_string()),
        }
    }

    async fn ask_for_value(
        &self,
        session: &Session,
        options: RunOptions,
        schema: &Json,
    ) -> Result<Json, String> {
        let schema = ValueSchema::new(schema);
        let options = options.control_tool(schema.tool());
        let collector = Collector::default();
        let mut prompt = format!(
            "{}\n\nGive your answer by calling {TOOL}.",
            self.request.prompt
        );
        loop {
            let observer = collector.clone();
            let turn = self
                .turn(&prompt, options.clone())
                .cancel_on(collector.done.clone())
                .on_event(move |event| observer.observe(event));
            let ended = self.core.turn(session, turn).await;
            if let Some(input) = collector.take_accepted_input() {
                return Ok(schema.value_in(input));
            }
            match ended {
                Ok(_)
                | Err(TurnError::NoAnswer(_) | TurnError::Incomplete(_) | TurnError::Cancelled) => {
                    collector.count_missing_call()?;
                }
                Err(error) => return Err(error.to_string()),
            }
            prompt = format!("You have not called {TOOL}. Call it now with your answer.");
        }
    }

    fn turn(&self, prompt: &str, options: RunOptions) -> Turn {
        Turn::new(prompt)
            .agent(self.request.agent_id.clone())
            .model(self.request.model.clone())
            .thinking(self.request.thinking.clone())
            .run_options(options)
            .child_of(&self.parent)
    }
}
