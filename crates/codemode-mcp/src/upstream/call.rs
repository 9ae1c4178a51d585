//! One call to a server, from its request to its result, through any rounds of questions and any
//! task.

use std::collections::HashSet;

use codemode::{CallContext, Json, Progress, ToolOutput};
use codemode_advice::{clip, servers as advice};
use futures_util::future::try_join_all;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, CustomRequest, RequestMetaObject,
};
use rmcp::service::ServiceError;
use serde_json::{Map, Value, json};

use super::callers::Entered;
use super::connection::{self, Connection};
use super::decode::error_data;
use super::results::{self, Answer, Role, Step};
use super::tasks::{Task, TaskState};
use crate::relay::Party;
use crate::work::compute_on;

/// How often a call is sent again to a server that asks for input.
const MAX_ROUNDS: usize = 10;

pub(super) enum CallError {
    Service(Box<ServiceError>),
    /// What to say of a server that has not done the work.
    Undone(String),
    /// What to say of one that may have.
    InDoubt(String),
}

impl From<ServiceError> for CallError {
    fn from(error: ServiceError) -> Self {
        Self::Service(Box::new(error))
    }
}

impl From<String> for CallError {
    fn from(what: String) -> Self {
        Self::InDoubt(what)
    }
}

pub(super) struct Call<'a> {
    connection: &'a Connection,
    context: &'a CallContext,
    entered: Entered<'a>,
}

/// What a request that is made again adds to the first.
#[derive(Default)]
struct Retry {
    answers: Option<Map<String, Value>>,
    state: Option<String>,
}

impl<'a> Call<'a> {
    pub(super) fn new(connection: &'a Connection, context: &'a CallContext) -> Self {
        let entered = connection.handler.0.callers.enter(context);
        Self {
            connection,
            context,
            entered,
        }
    }

    /// Dropping the future cancels the call.
    pub(super) async fn make(
        self,
        name: &str,
        role: Role,
        input: &Json,
    ) -> Result<ToolOutput, CallError> {
        let result = self.rounds(name, role, input).await;
        // After any other error the server may still be at work.
        let has_answered = match &result {
            Err(CallError::Service(error)) => matches!(**error, ServiceError::McpError(_)),
            _ => true,
        };
        if has_answered {
            self.entered.finish();
        }
        result
    }

    async fn rounds(&self, name: &str, role: Role, input: &Json) -> Result<ToolOutput, CallError> {
        // The stateless revision has no way to ask for a task.
        let role = if role == Role::TaskTool && self.connection.is_stateless() {
            Role::Tool
        } else {
            role
        };
        let mut retry = Retry::default();
        for _ in 0..MAX_ROUNDS {
            let name = name.to_owned();
            let input = input.clone();
            let request = compute_on(input.as_str().len(), move || {
                request(name, role, &input, retry)
            })
            .await;
            let request = request
                .map_err(|cause| CallError::Undone(advice::wrong_input(&cause.to_string())))?;
            let reply = self.send(request).await?;
            // Most calls are complete at once, and the boxes keep the future of each small.
            match read(reply, role).await? {
                Step::Complete(output) => return Ok(output),
                Step::Task(id) => {
                    return Box::pin(self.follow(Task::new(self.connection, id))).await;
                }
                Step::NeedsInput { questions, state } => {
                    let answers = Box::pin(self.answer(questions)).await;
                    let answers = answers.map_err(CallError::Undone)?;
                    retry = Retry {
                        answers: (!answers.is_empty()).then_some(answers),
                        state,
                    };
                }
            }
        }
        Err(CallError::Undone(advice::ASKS_WITHOUT_END.into()))
    }

    fn send(&self, request: ClientRequest) -> impl Future<Output = Result<Answer, ServiceError>> {
        let mut meta = self.connection.is_stateless().then(|| self.meta());
        for (name, value) in self.context.trace.iter().flat_map(|trace| trace.fields()) {
            meta.get_or_insert_default()
                .insert(name.into(), value.into());
        }
        self.connection.send(request, meta, &self.entered)
    }

    /// In the stateless revision, each request says what its own caller can answer and wants to
    /// hear.
    fn meta(&self) -> RequestMetaObject {
        let setting = &self.connection.handler.0.setting;
        let party = setting.relay.party_for(Party::of(self.context));
        let abilities = party
            .as_ref()
            .map_or(&Value::Null, |party| &party.abilities);
        let mut offer = setting.relay.offer(abilities, setting.wants_roots);
        offer["extensions"] = json!({ rmcp::model::TASKS_EXTENSION_ID: {} });
        let mut meta = json!({ "io.modelcontextprotocol/clientCapabilities": offer });
        if let Some(level) = Party::of(self.context).and_then(|party| party.log_level) {
            meta["io.modelcontextprotocol/logLevel"] = level.name().into();
        }
        serde_json::from_value(meta).unwrap_or_default()
    }

    async fn answer(&self, questions: Map<String, Value>) -> Result<Map<String, Value>, String> {
        let ask = async |(key, question): (String, Value)| {
            let method = question["method"].as_str().unwrap_or_default();
            let params = question.get("params").cloned().unwrap_or(json!({}));
            match self
                .connection
                .handler
                .ask(method, params, Some(self.context))
                .await
            {
                Ok(answer) => Ok((key, answer)),
                Err(refusal) => Err(advice::unanswered_question(&clip(&refusal.message, 300))),
            }
        };
        Ok(try_join_all(questions.into_iter().map(ask))
            .await?
            .into_iter()
            .collect())
    }

    async fn about_task(&self, method: &str, params: Value) -> Result<String, CallError> {
        let request = connection::request(method, params)
            .map_err(|cause| advice::failed(&cause.to_string()))?;
        match self.send(request).await {
            // Only this one's error is the task's own.
            Err(error @ ServiceError::McpError(_)) if method == "tasks/result" => Err(error.into()),
            Err(error @ (ServiceError::McpError(_) | ServiceError::TransportSend(_))) => {
                Err(advice::cut_off(&clip(&error.to_string(), 500)).into())
            }
            reply => Ok(reply?.text),
        }
    }

    /// Asks after a task until it has a result. Each answer counts as progress.
    async fn follow(&self, mut task: Task<'_>) -> Result<ToolOutput, CallError> {
        let mut answered = HashSet::new();
        let mut polls = 0.0;
        let reply = loop {
            let state: TaskState =
                results::result_of(&self.about_task("tasks/get", task.params()).await?)?;
            let pause = state.pause();
            match (state.status.as_str(), state.result, state.error) {
                (_, Some(result), _) => break format!("{{\"result\":{result}}}"),
                (_, _, Some(error)) => {
                    task.finish();
                    return Err(ServiceError::McpError(error_data(error)).into());
                }
                ("cancelled", ..) => {
                    task.finish();
                    return Err(advice::TASK_CANCELLED.to_owned().into());
                }
                ("working", ..) => {}
                // This waits for the end, and brings the server's questions meanwhile.
                _ if !self.connection.is_stateless() => {
                    break self.about_task("tasks/result", task.params()).await?;
                }
                _ => {
                    let mut questions = state.input_requests.unwrap_or_default();
                    questions.retain(|key, _| answered.insert(key.clone()));
                    if !questions.is_empty() {
                        let mut params = task.params();
                        params["inputResponses"] = self.answer(questions).await?.into();
                        self.about_task("tasks/update", params).await?;
                    }
                }
            }
            polls += 1.0;
            let mut progress = Progress::new(polls, None);
            progress.message = state.status_message.map(|message| clip(&message, 1000));
            self.context.progress(progress);
            tokio::time::sleep(pause).await;
        };
        task.finish();
        match read(reply.into(), Role::Tool).await? {
            Step::Complete(output) => Ok(output),
            _ => Err(advice::unreadable_result("its task ended in no result").into()),
        }
    }
}

async fn read(answer: Answer, role: Role) -> Result<Step, String> {
    compute_on(answer.text.len(), move || results::read(answer, role)).await
}

fn request(
    name: String,
    role: Role,
    input: &Json,
    retry: Retry,
) -> serde_json::Result<ClientRequest> {
    if role == Role::Method {
        let mut params: Map<String, Value> = input.parse()?;
        params.extend(
            retry
                .answers
                .map(|answers| ("inputResponses".into(), answers.into())),
        );
        params.extend(
            retry
                .state
                .map(|state| ("requestState".into(), state.into())),
        );
        // Completing has a name for each kind of thing, so that policy can tell them apart.
        let method = if name.ends_with("/complete") {
            "completion/complete"
        } else {
            &name
        };
        return connection::request(method, params.into());
    }
    let mut params = CallToolRequestParams::new(name).with_arguments(input.parse()?);
    params.input_responses = retry.answers.map(|answers| answers.into_iter().collect());
    params.request_state = retry.state;
    if role == Role::TaskTool {
        let mut params = serde_json::to_value(params)?;
        params["task"] = json!({});
        return Ok(ClientRequest::CustomRequest(CustomRequest::new(
            "tools/call",
            Some(params),
        )));
    }
    Ok(ClientRequest::CallToolRequest(CallToolRequest::new(params)))
}
