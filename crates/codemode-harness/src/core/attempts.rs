//! A turn's attempts: the first, its fallbacks, and finalisation.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::slice;
use std::sync::Arc;
use std::time::{Duration, Instant};

use codemode::{CodeMode, Run, ToolFormat};
use futures_lite::FutureExt;

use super::plugins::Plugins;
use super::prepare::{Prepared, Preparer};
use crate::turn_state::TurnState;
use crate::{
    AssistantMessage, Attempt, AttemptResult, Event, FinalAnswer, Finalization, Harness, Message,
    ModelError, ModelErrorKind, RuntimePlan, TurnEnd, TurnError, TurnResult,
};

const FINAL_PROMPT: &str = "The tool calls above have finished. Give your final answer now from \
                            their results. You have no tools.";
const NO_ANSWER: &str = "no answer came";
/// How long a harness gets to end by itself after a cancellation.
const CANCEL_GRACE: Duration = Duration::from_secs(2);

/// Makes and runs the attempts of one turn.
pub(super) struct Attempts<'a> {
    pub preparer: Preparer<'a>,
    pub codemode: &'a CodeMode,
    pub plugins: &'a Plugins,
    pub workspace: Option<&'a Arc<Path>>,
    pub instructions: String,
    pub run: &'a Arc<Run>,
    pub state: &'a Arc<TurnState>,
}

impl Attempts<'_> {
    /// Tries each model with each of its credentials, until one answers or fails in a way that ends
    /// the turn. Each goes on from the transcript, so no call is repeated.
    pub(super) async fn run_until_answered(
        &self,
        primary: Vec<Prepared>,
        fallbacks: &[String],
    ) -> Result<TurnResult, TurnError> {
        let mut fallbacks = fallbacks.iter();
        let mut queue = VecDeque::from(primary);
        let mut failure = TurnError::Attempt(NO_ANSWER.into());
        // Whether the present model was only busy for one of its credentials.
        let mut was_busy = false;
        while let Some(prepared) = queue.pop_front() {
            let harness = prepared.harness.clone();
            let attempt = self.new_attempt(prepared);
            let running = async { harness.run_attempt(&attempt).await };
            failure = match self.guarded(running).await? {
                Ok(result) => match attempt.plan.classify(&result) {
                    None => return conclude(&attempt, result),
                    Some(_) if self.state.terminals.lock().any_started => {
                        return self.finalize(&*harness, &attempt, result).await;
                    }
                    Some(outcome) => {
                        // Another credential would reach the same model.
                        queue.clear();
                        TurnError::NoAnswer(outcome)
                    }
                },
                Err(error) => {
                    was_busy |= error.kind == ModelErrorKind::Transient;
                    let may_go_on = match error.kind {
                        ModelErrorKind::Transient => true,
                        ModelErrorKind::RefusedCredential => was_busy || !queue.is_empty(),
                        _ => false,
                    };
                    if !may_go_on {
                        return Err(TurnError::Attempt(error.message));
                    }
                    TurnError::Attempt(error.message)
                }
            };
            if queue.is_empty() {
                was_busy = false;
                queue.extend(self.next_fallback(&mut fallbacks, &*harness));
            }
            if let Some(Prepared { model, .. }) = queue.front() {
                let end = TurnEnd::new(
                    self.preparer.session,
                    &self.state.turn,
                    Err(failure.clone()),
                );
                let end = TurnEnd {
                    is_last: false,
                    ..end
                };
                self.plugins
                    .run_end_hooks(&end, &self.state.turn, self.codemode.executor())
                    .await;
                let profile = model
                    .profile
                    .as_ref()
                    .map(|id| format!(" with the profile {id}"));
                let reason = format!(
                    "{failure}; moving to {model}{}",
                    profile.unwrap_or_default()
                );
                attempt.emit(Event::Retrying(&reason));
            }
        }
        Err(failure)
    }

    fn new_attempt(&self, prepared: Prepared) -> Attempt {
        let Prepared {
            selection, model, ..
        } = prepared;
        let provider = self.plugins.provider(&model.api);
        let middleware = self.plugins.middleware_for(&selection.harness);
        let tool_format = match &provider {
            Some(provider) => provider.tool_format(),
            None => ToolFormat::OpenAiResponses,
        };
        Attempt {
            model,
            provider,
            plan: RuntimePlan {
                selection,
                tool_format,
            },
            instructions: self.instructions.clone(),
            middleware,
            codemode: self.codemode.clone(),
            workspace: self.workspace.cloned(),
            run: self.run.clone(),
            state: self.state.clone(),
        }
    }

    /// The next of these models that would go to the same harness. No other may replay the turn.
    fn next_fallback(
        &self,
        models: &mut slice::Iter<'_, String>,
        harness: &dyn Harness,
    ) -> Vec<Prepared> {
        for model in models {
            match self.preparer.prepare(model) {
                Ok(fallback) if fallback[0].harness.id() == harness.id() => return fallback,
                Ok(_) => {}
                Err(error) => {
                    tracing::warn!(target: "agents", "the fallback {model} is skipped: {error}");
                }
            }
        }
        Vec::new()
    }

    /// Ends a turn in which tools ran but the model said nothing.
    async fn finalize(
        &self,
        harness: &dyn Harness,
        attempt: &Attempt,
        mut result: AttemptResult,
    ) -> Result<TurnResult, TurnError> {
        let answer = self.final_answer(harness, attempt).await?;
        attempt.record(Message::Assistant(AssistantMessage {
            text: answer.text.clone(),
            model: attempt.model.to_string(),
            usage: answer.usage,
            ..Default::default()
        }))?;
        attempt.emit(Event::Text(&answer.text));
        result.text = answer.text;
        conclude(attempt, result)
    }

    /// Asks the model once more, with no tools.
    async fn final_answer(
        &self,
        harness: &dyn Harness,
        attempt: &Attempt,
    ) -> Result<FinalAnswer, TurnError> {
        let mut messages = attempt.history();
        messages.push(Message::user(FINAL_PROMPT));
        let request = Finalization {
            model: attempt.model.clone(),
            provider: attempt.provider.clone(),
            messages,
        };
        let finalizing = async {
            match harness.finalize_settled_turn(&request) {
                Some(answer) => answer.await,
                None => Err(ModelError::fatal(NO_ANSWER)),
            }
        };
        match self.guarded(finalizing).await? {
            Ok(answer) if answer.text.trim().is_empty() => {
                Err(TurnError::Incomplete(NO_ANSWER.into()))
            }
            Ok(answer) => Ok(answer),
            Err(error) => Err(TurnError::Incomplete(error.message)),
        }
    }

    /// Runs a harness's code: its panic is an error, its errors show no credential, and it cannot
    /// ignore a cancellation. The inner result is the harness's; the outer error is the
    /// cancellation.
    async fn guarded<T>(
        &self,
        work: impl Future<Output = Result<T, ModelError>>,
    ) -> Result<Result<T, ModelError>, TurnError> {
        let cancellation = &self.state.turn.cancellation;
        let finished = async {
            let caught = AssertUnwindSafe(work).catch_unwind().await;
            Some(caught.unwrap_or_else(|_| Err(ModelError::fatal("the harness panicked"))))
        };
        let overdue = async {
            cancellation.cancelled().await;
            let deadline = Instant::now() + CANCEL_GRACE;
            self.codemode.executor().sleep_until(deadline).await;
            None
        };
        match finished.or(overdue).await {
            Some(result) if !cancellation.is_cancelled() => {
                Ok(result.map_err(|error| self.redacted(error)))
            }
            _ => Err(TurnError::Cancelled),
        }
    }

    fn redacted(&self, error: ModelError) -> ModelError {
        let secrets = self.codemode.config().secrets();
        ModelError {
            message: secrets.redact(&error.message).into(),
            ..error
        }
    }
}

/// Makes the turn's result from that of its last attempt.
fn conclude(attempt: &Attempt, result: AttemptResult) -> Result<TurnResult, TurnError> {
    let AttemptResult {
        mut text,
        tool_media_urls,
        host_owned_tool_media_urls,
        runtime_artifact,
        ..
    } = result;
    let is_tool_media = |url| tool_media_urls.contains(url);
    if !host_owned_tool_media_urls.iter().all(is_tool_media) {
        return Err(TurnError::Attempt(
            "the harness claims media as its own that is not among its tool media".into(),
        ));
    }
    if attempt.plan.is_silent(&text) {
        text.clear();
    }
    Ok(TurnResult {
        text,
        selection: attempt.plan.selection.clone(),
        usage: *attempt.state.usage.lock(),
        last_tool_error: attempt.state.terminals.lock().last_error(),
        tool_media_urls,
        host_owned_tool_media_urls,
        runtime_artifact,
    })
}
