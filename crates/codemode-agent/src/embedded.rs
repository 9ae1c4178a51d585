//! The tool loop.

use std::time::Duration;

use codemode::BoxFuture;
use codemode_harness::{
    AssistantMessage, Attempt, AttemptResult, EMBEDDED, Event, FinalAnswer, Finalization, Harness,
    Message, ModelError, ModelErrorKind, ModelRequest, Provider, Route, RuntimeArtifact, Support,
    ToolMessage, ToolRequest,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::shorten::{is_over_budget, leave_out_oldest, leave_out_pictures, leave_out_reasoning};

const RETRIES: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// A server that asks for longer is given up on, so that a fallback can be tried.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const PARALLEL_CALLS: usize = 16;

pub(crate) struct Embedded;

impl Harness for Embedded {
    fn id(&self) -> &str {
        EMBEDDED
    }

    fn label(&self) -> &str {
        "The embedded harness"
    }

    fn supports(&self, _: &Route) -> Support {
        Support::Yes { priority: 0 }
    }

    fn needs_provider(&self) -> bool {
        true
    }

    fn run_attempt<'a>(
        &'a self,
        attempt: &'a Attempt,
    ) -> BoxFuture<'a, Result<AttemptResult, ModelError>> {
        Box::pin(async {
            let mut result = tool_loop(attempt).await?;
            if attempt.wants_runtime_artifact() {
                result.runtime_artifact = artifact();
            }
            Ok(result)
        })
    }

    fn finalize_settled_turn<'a>(
        &'a self,
        request: &'a Finalization,
    ) -> Option<BoxFuture<'a, Result<FinalAnswer, ModelError>>> {
        let provider = request.provider.as_deref()?;
        Some(Box::pin(answer_without_tools(provider, request)))
    }

    fn validate_runtime_artifact(&self, expected: &RuntimeArtifact) -> bool {
        artifact().as_ref() == Some(expected)
    }
}

/// Identifies this program by the hash of its file.
fn artifact() -> Option<RuntimeArtifact> {
    let program = std::fs::read(std::env::current_exe().ok()?).ok()?;
    let digest = Sha256::digest(program);
    let hex: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(RuntimeArtifact::new("codemode", hex))
}

async fn answer_without_tools(
    provider: &dyn Provider,
    request: &Finalization,
) -> Result<FinalAnswer, ModelError> {
    // Reasoning is signed together with the tools, which this request lacks.
    let mut messages = request.messages.clone();
    leave_out_reasoning(&mut messages);
    let mut payload = payload(provider, &ModelRequest::new(&request.model, &messages));
    // The user's own parameters must not bring tools back in.
    if let Some(body) = payload.as_object_mut() {
        body.retain(|key, _| !is_about_tools(key));
    }
    let answer = provider.send(&request.model, &payload, &|_| {}).await?;
    if let Some(why) = answer.stopped {
        return Err(ModelError::fatal(why));
    }
    if !answer.calls.is_empty() {
        return Err(ModelError::fatal(
            "the model asked for more tools in place of an answer",
        ));
    }
    Ok(FinalAnswer::new(answer.text, answer.usage))
}

fn is_about_tools(parameter: &str) -> bool {
    parameter.contains("tool") || parameter.starts_with("function") || parameter == "mcp_servers"
}

async fn tool_loop(attempt: &Attempt) -> Result<AttemptResult, ModelError> {
    let model = attempt.model();
    let provider = attempt.provider();
    let provider = provider.ok_or_else(|| ModelError::fatal("no provider speaks its `api`"))?;
    let mut messages = attempt.history();
    for _ in 0..model.max_steps {
        let mut answer = tokio::select! {
            biased;
            () = attempt.cancellation().cancelled() => return Err(ModelError::fatal("cancelled")),
            answer = ask(attempt, provider, &mut messages) => answer?,
        };
        if let Some(why) = answer.stopped.clone() {
            // Its last call may be cut short, so none runs. Its text is kept.
            answer.calls.clear();
            answer.native.clear();
            attempt.record(Message::Assistant(answer))?;
            return Err(ModelError::fatal(format!("{model}: {why}")));
        }
        attempt.record(Message::Assistant(answer.clone()))?;
        if answer.calls.is_empty() {
            let mut result = AttemptResult::new(answer.text);
            result.has_reasoning = !answer.native.is_empty();
            return Ok(result);
        }
        let results = call_tools(attempt, &answer.calls).await?;
        messages.push(Message::Assistant(answer));
        messages.extend(results.into_iter().map(Message::Tool));
    }
    Err(ModelError::fatal(format!(
        "the turn reached maxSteps ({}); say \"go on\" in the same session, or raise it",
        model.max_steps
    )))
}

/// Runs several calls at once, and gives their results in the order of the calls.
async fn call_tools(
    attempt: &Attempt,
    calls: &[ToolRequest],
) -> Result<Vec<ToolMessage>, ModelError> {
    let calls: Vec<_> = calls.iter().map(|call| attempt.call_tool(call)).collect();
    let results = stream::iter(calls).buffered(PARALLEL_CALLS);
    Ok(results.try_collect().await?)
}

/// One step's answer, after whatever retries it takes.
async fn ask(
    attempt: &Attempt,
    provider: &dyn Provider,
    messages: &mut [Message],
) -> Result<AssistantMessage, ModelError> {
    let model = attempt.model();
    let tools = attempt.tools_for(provider.tool_format());
    let on_text = |text: &str| attempt.emit(Event::Text(text));
    let mut retries = 0;
    loop {
        let mut request = ModelRequest::new(model, messages);
        request.instructions = attempt.instructions();
        request.tools = &tools;
        request.cache_key = attempt.session_id();
        let payload = payload(provider, &request);
        attempt
            .check_payload(&payload)
            .map_err(|error| ModelError::fatal(error.to_string()))?;
        if is_over_budget(model, messages) && leave_out_oldest(messages) {
            attempt.emit(Event::Retrying(
                "contextTokens is reached; leaving the oldest tool results out",
            ));
            continue;
        }
        match provider.send(model, &payload, &on_text).await {
            Ok(answer) => return Ok(answer),
            Err(error) => prepare_retry(attempt, error, messages, &mut retries).await?,
        }
    }
}

/// Shortens the messages or waits, as the error calls for. Fails if asking again cannot help.
/// `retries` counts only the waits.
async fn prepare_retry(
    attempt: &Attempt,
    error: ModelError,
    messages: &mut [Message],
    retries: &mut u32,
) -> Result<(), ModelError> {
    let announce = |reason: &str| attempt.emit(Event::Retrying(reason));
    let backoff = FIRST_BACKOFF * 2_u32.pow(*retries);
    let pause = error.retry_after.unwrap_or(backoff);
    match error.kind {
        ModelErrorKind::ContextOverflow if leave_out_oldest(messages) => {
            announce("the context is full; leaving the oldest tool results out");
        }
        ModelErrorKind::ContextOverflow => {
            return Err(ModelError::fatal(format!(
                "the context is full even without tool results; start a new session. {error}"
            )));
        }
        ModelErrorKind::RefusedReasoning if leave_out_reasoning(messages) => {
            announce(&format!("{error}; leaving earlier reasoning out"));
        }
        ModelErrorKind::RefusedImages if leave_out_pictures(messages) => {
            announce(&format!("{error}; leaving pictures out"));
        }
        ModelErrorKind::Transient if *retries < RETRIES && pause <= LONGEST_WAIT => {
            *retries += 1;
            announce(&format!("{error}; trying again in {pause:.1?}"));
            tokio::time::sleep(pause).await;
        }
        _ => return Err(error),
    }
    Ok(())
}

fn payload(provider: &dyn Provider, request: &ModelRequest<'_>) -> Value {
    let mut payload = provider.payload(request);
    if let Some(body) = payload.as_object_mut() {
        body.extend(request.model.params.clone());
        // A parameter of `null` takes away one that a server does not know.
        body.retain(|_, value| !value.is_null());
    }
    payload
}
