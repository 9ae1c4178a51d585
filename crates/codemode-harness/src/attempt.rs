//! What a harness is given.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use codemode::{
    Cancellation, CodeMode, Invocation, Json, PayloadError, Run, ToolDefinition, ToolFormat,
    ToolOutput,
};
use futures_lite::FutureExt;
use serde_json::Value;

use crate::middleware::{self, Middleware};
use crate::turn_state::TurnState;
use crate::{
    Event, Image, Message, Model, Provider, Question, RuntimePlan, SessionError, ToolMessage,
    ToolRequest, ToolTerminal, UserAnswer,
};

/// One prepared try at a turn. The prompt is already in the transcript.
pub struct Attempt {
    pub(crate) model: Model,
    pub(crate) provider: Option<Arc<dyn Provider>>,
    pub(crate) plan: RuntimePlan,
    pub(crate) instructions: String,
    pub(crate) middleware: Vec<Middleware>,
    pub(crate) codemode: CodeMode,
    pub(crate) workspace: Option<Arc<Path>>,
    pub(crate) run: Arc<Run>,
    pub(crate) state: Arc<TurnState>,
}

impl Attempt {
    /// What the user said.
    pub fn prompt(&self) -> &str {
        &self.state.turn.prompt
    }

    /// The pictures that came with it.
    pub fn images(&self) -> &[Image] {
        &self.state.turn.images
    }

    /// The system prompt.
    pub fn instructions(&self) -> &str {
        &self.instructions
    }

    /// The model, with its credentials and budgets.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The provider for the model's API, if one is registered.
    pub fn provider(&self) -> Option<&dyn Provider> {
        self.provider.as_deref()
    }

    /// The absolute path of the folder that the turn works in, if it has one.
    pub fn workspace(&self) -> Option<&Path> {
        self.workspace.as_deref()
    }

    /// The policies that all harnesses share.
    pub fn plan(&self) -> &RuntimePlan {
        &self.plan
    }

    /// Raised when the caller ends the turn.
    pub fn cancellation(&self) -> &Cancellation {
        &self.state.turn.cancellation
    }

    /// Whether to fill in [`runtime_artifact`](crate::AttemptResult::runtime_artifact). Otherwise
    /// hash nothing.
    pub fn wants_runtime_artifact(&self) -> bool {
        self.state.turn.wants_artifact
    }

    /// Passes a partial reply or some progress to the caller.
    pub fn emit(&self, event: Event<'_>) {
        (self.state.turn.on_event)(event);
    }

    /// Puts a question to the user. `None` if nobody can be asked, or the reply is no answer to it.
    pub async fn ask(&self, question: &Question) -> Option<UserAnswer> {
        let ask_user = self.state.turn.asker.as_ref()?;
        let reply = ask_user(question.clone()).await?;
        question.read(&reply)
    }

    /// The session's id.
    pub fn session_id(&self) -> &str {
        self.run.context().session_id.as_deref().unwrap_or_default()
    }

    /// The conversation so far, repaired, with no nested calls.
    pub fn history(&self) -> Vec<Message> {
        match self.state.session() {
            Ok(session) => self.plan.repair(session.messages()),
            Err(_) => Vec::new(),
        }
    }

    /// Adds to the transcript. Record each answer of the model before running its calls; its usage
    /// counts for the turn.
    ///
    /// # Errors
    /// The transcript cannot be written.
    pub fn record(&self, message: Message) -> Result<(), SessionError> {
        if let Message::Assistant(answer) = &message {
            self.state.count(answer.usage);
            // The APIs refuse a conversation that holds an empty answer.
            if answer.text.trim().is_empty() && answer.calls.is_empty() {
                return Ok(());
            }
        }
        self.state.session()?.add(message)
    }

    /// The thread that this harness has bound to the session.
    pub fn thread(&self) -> Option<Value> {
        let (owner, thread) = self.state.session().ok()?.binding()?;
        (owner == self.plan.selection.harness).then_some(thread)
    }

    /// Binds a thread of the harness's own to the session, which makes it the session's owner until
    /// a reset.
    ///
    /// # Errors
    /// The transcript cannot be written.
    pub fn bind_thread(&self, thread: Value) -> Result<(), SessionError> {
        self.state
            .session()?
            .bind(&self.plan.selection.harness, thread)
    }

    /// The visible tools: direct, Tool Search or code mode, as the config says.
    pub fn tools(&self) -> Vec<ToolDefinition> {
        self.run.tools()
    }

    /// The same, in the shape of a model API, and under names that it takes.
    pub fn tools_for(&self, format: ToolFormat) -> Vec<Value> {
        self.run.tools_for(format)
    }

    /// Checks that a final request shows exactly those tools.
    ///
    /// # Errors
    /// Code mode is on, and the request lacks `exec` or `wait`, has a tool twice, or has one that
    /// is not visible.
    pub fn check_payload(&self, payload: &Value) -> Result<(), PayloadError> {
        self.run.check_payload(payload)
    }

    /// Runs a call to a visible tool, reports its end, applies the middleware, and records the
    /// result.
    ///
    /// # Errors
    /// The result cannot be written to the transcript; the tool may have run all the same. A tool's
    /// own failure is no error here, but a result with [`is_error`](ToolMessage::is_error).
    pub async fn call_tool(&self, request: &ToolRequest) -> Result<ToolMessage, SessionError> {
        self.state.terminals.lock().begin(&request.id);
        self.emit(Event::ToolStarted(request));
        let arguments = parse_arguments(&request.arguments);
        let output = match &arguments {
            Ok(arguments) => self.invoke(request, arguments.clone()).await,
            Err(error) => ToolOutput::error(format!(
                "The arguments are no JSON ({error}). Nothing ran; call again."
            )),
        };
        let result = message_of(request, &output);
        // This counts only for a call that reached no tool, and so left no record.
        self.observe_tool_terminal(&ToolTerminal {
            may_have_started: false,
            mutates: false,
            error: result.is_error.then(|| result.text.clone()),
            ..ToolTerminal::new(&request.id, &request.name, arguments.unwrap_or_default())
        });
        let result = self.apply_middleware(result).await;
        self.record(Message::Tool(result.clone()))?;
        Ok(result)
    }

    async fn invoke(&self, request: &ToolRequest, arguments: Json) -> ToolOutput {
        let on_event = self.state.turn.on_event.clone();
        let invocation = Invocation::new(&request.name, arguments)
            .id(&request.id)
            .cancel_on(self.cancellation().clone())
            .on_progress(move |progress| on_event(Event::Progress(&progress)));
        self.run.call(invocation).await.into_output()
    }

    /// Whether a runtime may use its own version of the tool with this id, whose calls and results
    /// the core cannot check: policy allows the tool, and no approval, hook or middleware would be
    /// bypassed.
    pub fn allows_native(&self, tool_id: &str) -> bool {
        self.middleware.is_empty() && self.run.is_unguarded(tool_id)
    }

    /// Asks the turn's approver about a native tool's call. With nobody to ask, the answer is no.
    pub async fn approve_native(&self, name: &str, input: impl Into<Json>) -> bool {
        let cancelled = async {
            self.cancellation().cancelled().await;
            false
        };
        let harness = &self.plan.selection.harness;
        let approval = self.run.approve(harness, name, input.into());
        cancelled.or(approval).await
    }

    /// Reports the end of one of the harness's own native tools, once.
    /// [`call_tool`](Self::call_tool) reports its own.
    pub fn observe_tool_terminal(&self, terminal: &ToolTerminal) {
        self.state.observe(terminal);
    }

    /// Passes a native tool's result through the middleware, as it must before a model sees it.
    pub async fn apply_middleware(&self, result: ToolMessage) -> ToolMessage {
        let agent = self.state.turn.agent.as_deref();
        let timeout_ms = self
            .codemode
            .config()
            .tools(agent)
            .code_mode
            .tool_timeout_ms;
        let timeout = Duration::from_millis(timeout_ms);
        middleware::apply(&self.middleware, result, self.codemode.executor(), timeout).await
    }
}

/// A model may write nothing for a tool that takes no arguments.
fn parse_arguments(text: &str) -> serde_json::Result<Json> {
    let text = if text.trim().is_empty() { "{}" } else { text };
    serde_json::from_str(text)
}

fn message_of(request: &ToolRequest, output: &ToolOutput) -> ToolMessage {
    let mut texts = Vec::new();
    let mut images = Vec::new();
    for block in output.blocks().iter() {
        match image_of(block) {
            Some(image) => images.push(image),
            None => texts.push(text_of(block)),
        }
    }
    let text = match &output.details {
        Some(details) if texts.is_empty() => details.to_string(),
        _ => texts.join("\n"),
    };
    ToolMessage {
        images,
        ..ToolMessage::new(request, text, output.is_error)
    }
}

/// The block's picture, if it is one of a type that models take.
fn image_of(block: &Value) -> Option<Image> {
    let mime_type = block["mimeType"].as_str()?;
    let data = block["data"].as_str()?;
    let is_taken = ["image/png", "image/jpeg", "image/gif", "image/webp"].contains(&mime_type);
    (block["type"] == "image" && is_taken).then(|| Image::new(mime_type, data))
}

fn text_of(block: &Value) -> String {
    if let Some(kind @ ("audio" | "image")) = block["type"].as_str() {
        return format!("[{kind} of a type that models do not take]");
    }
    match block["text"].as_str() {
        Some(text) => text.into(),
        None => block.to_string(),
    }
}
