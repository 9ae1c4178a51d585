//! The one path from any route to a tool: hooks, checks, rules and approval, the tool, hooks, its
//! contract, the transcript.

mod approval;
mod guard;
mod ruling;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use codemode_advice::calls as advice;
use codemode_namespaces::{
    BoxFuture, CallContext, Cancellation, Json, RunContext, ToolCall, ToolError, ToolResult,
    Verdict,
};
use codemode_vm::Executor;

pub(crate) use approval::CellApprovals;
use approval::Petition;
use guard::Fault;
pub(crate) use guard::Guard;
pub(crate) use ruling::Judge;

use crate::approver::{Approval, Approver};
use crate::invocation::{Caller, or_empty};
use crate::quota::Quota;
use crate::tools::{Callable, Toolset, size_of_output};
use crate::transcript::{Recording, Status, Transcript};

/// What all the calls of one run go through.
pub(crate) struct CallPath {
    pub executor: Executor,
    pub run: Arc<RunContext>,
    pub quota: Arc<Quota>,
    pub judge: Judge,
    pub approver: Option<Approver>,
    pub transcripts: Vec<Arc<dyn Transcript>>,
    pub tool_timeout: Duration,
}

pub(crate) struct Request {
    callable: Callable,
    input: Json,
    id: String,
    parent_id: Option<String>,
    /// What it shares with the other calls of its cell.
    pub approvals: Option<Arc<CellApprovals>>,
    /// Whether a model may come to read its result.
    pub is_for_model: bool,
    /// Raised when the tool may have started, for whoever cuts the call off.
    pub started: Arc<AtomicBool>,
    /// The tool starts only after each of these is raised.
    pub after: Vec<Cancellation>,
    pub gate: Option<Gate>,
}

/// The last thing that may stop a call, right before it goes out.
pub(crate) type Gate = BoxFuture<'static, Result<(), ToolError>>;

impl Request {
    /// The model's own call.
    pub(crate) fn direct(callable: Callable, input: Json, caller: &Caller) -> Self {
        Self {
            callable,
            input: or_empty(input),
            id: caller.id.clone(),
            parent_id: None,
            approvals: None,
            is_for_model: true,
            gate: None,
            started: Arc::default(),
            after: Vec::new(),
        }
    }

    /// The call with this number inside the model's call.
    pub(crate) fn nested(callable: Callable, input: Json, caller: &Caller, number: u32) -> Self {
        Self {
            callable,
            input: or_empty(input),
            id: format!("{}.{number}", caller.id),
            parent_id: Some(caller.id.clone()),
            approvals: None,
            is_for_model: true,
            gate: None,
            started: Arc::default(),
            after: Vec::new(),
        }
    }
}

pub(crate) struct Finished {
    pub status: Status,
    pub work: ToolWork,
    pub result: ToolResult,
}

/// What the tool itself did, whatever a hook or a contract then made of its result.
#[derive(Clone, Copy)]
pub(crate) enum ToolWork {
    /// It was not called, or it refused.
    NotDone,
    Done,
    Unknown,
}

impl ToolWork {
    fn of(result: &ToolResult) -> Self {
        match result {
            Ok(output) if !output.is_error => Self::Done,
            Ok(output) if output.is_in_doubt => Self::Unknown,
            Err(error) if error.is_cut_off() => Self::Unknown,
            _ => Self::NotDone,
        }
    }
}

impl CallPath {
    /// Makes a call. Dropping the future cancels it.
    pub(crate) async fn call(
        &self,
        toolset: &Toolset,
        caller: &Caller,
        request: Request,
    ) -> Finished {
        let Request {
            callable,
            input,
            id,
            parent_id,
            approvals,
            is_for_model,
            started,
            after,
            gate,
        } = request;
        let mut call = self.tool_call(id, callable.entry().id(), callable.entry().name(), input);
        call.parent_id = parent_id;
        call.trace.clone_from(&caller.trace);
        let mut recording = Recording::begin(&self.transcripts, call, callable.is_replay_safe());

        let mut work = ToolWork::NotDone;
        let result = async {
            self.admit(toolset, &callable, &mut recording.call).await?;
            let mut petition = Petition {
                executor: &self.executor,
                judge: &self.judge,
                toolset,
                callable: &callable,
                approver: caller.approver.as_ref().or(self.approver.as_ref()),
                is_in_rounds: caller.is_asked_in_rounds,
                cell: approvals.as_deref(),
                approved: Vec::new(),
            };
            if ruling::current_guards(toolset, &callable).is_none_or(|guards| !guards.are_none()) {
                Box::pin(petition.permit(&mut recording)).await?;
            }
            // The tool's timeout begins only after these two queues.
            for earlier in &after {
                earlier.cancelled().await;
            }
            let _place = match callable.concurrency() {
                Some(places) => Some(self.quota.owner.charge(places, 1).await),
                None => None,
            };
            // A reload may have denied it, or put it under approval, while it was queued.
            if toolset.rules.newest().is_some() {
                Box::pin(petition.permit(&mut recording)).await?;
            }
            if let Some(gate) = gate {
                gate.await?;
            }
            started.store(true, Ordering::Relaxed);
            recording.status = Status::Cancelled;
            work = ToolWork::Unknown;
            if is_for_model {
                self.judge.history.add(&recording.call.tool_id);
            }
            let result = self.invoke(caller, &callable, &recording.call).await?;
            work = ToolWork::of(&result);
            self.conclude(toolset, &callable, &mut recording, result)
                .await
        };
        let result = result.await;
        let status = recording.status;
        recording.finish(|| result.clone());
        Finished {
            status,
            work,
            result,
        }
    }

    /// A call of this run, as hooks, approvers and transcripts see it.
    pub(crate) fn tool_call(
        &self,
        id: String,
        tool_id: &str,
        tool_name: &str,
        input: Json,
    ) -> ToolCall {
        let mut call = ToolCall::default();
        call.id = id;
        call.tool_id = tool_id.into();
        call.tool_name = tool_name.into();
        call.input = input;
        call.run = self.run.clone();
        call
    }

    /// Leaves the input as the tool would get it.
    async fn admit(
        &self,
        toolset: &Toolset,
        callable: &Callable,
        call: &mut ToolCall,
    ) -> Result<(), ToolError> {
        // Most calls meet no hook and no rule, and the boxes keep the future of each small.
        if toolset.has_before_hooks() {
            Box::pin(self.before_hooks(toolset, call)).await?;
        }
        let input = call.input.clone();
        self.check(callable, input.as_str().len(), move |tool| {
            tool.check_input(&input)
        })
        .await
    }

    /// All that follows the tool. At each step, the status is right for a call that ends there.
    async fn conclude(
        &self,
        toolset: &Toolset,
        callable: &Callable,
        recording: &mut Recording<'_>,
        result: ToolResult,
    ) -> ToolResult {
        let is_unknown = matches!(ToolWork::of(&result), ToolWork::Unknown);
        let result = self.after_hooks(toolset, &recording.call, result).await;
        if !is_unknown {
            recording.status = Status::Failed;
        }
        let mut output = result?;
        if output.is_error {
            return Ok(output);
        }
        if callable.entry().origin().is_trusted() {
            let bytes = size_of_output(&output);
            output = self
                .check(callable, bytes, |tool| {
                    tool.check_output(&output).map(|()| output)
                })
                .await?;
        }
        recording.status = Status::Completed;
        Ok(output)
    }

    /// Runs a check on a value of this size, on another thread if it may take long.
    async fn check<T: Send + 'static>(
        &self,
        callable: &Callable,
        bytes: usize,
        check: impl FnOnce(&Callable) -> T + Send + 'static,
    ) -> T {
        let tool = callable.clone();
        let check = move || check(&tool);
        if callable.has_slow_checks() {
            self.quota.compute(check).await
        } else {
            self.quota.compute_on(bytes, check).await
        }
    }

    pub(crate) async fn before_hooks(
        &self,
        toolset: &Toolset,
        call: &mut ToolCall,
    ) -> Result<(), ToolError> {
        for plugin in &toolset.plugins {
            for hook in plugin.before_hooks.iter().cloned() {
                let seen = call.clone();
                let reason = match self.hook_guard().run(async move { hook(seen).await }).await {
                    Ok(Verdict::Allow) => continue,
                    Ok(Verdict::Rewrite(input)) => {
                        call.input = input;
                        continue;
                    }
                    Ok(Verdict::Block(reason)) => reason,
                    Ok(verdict) => format!("its hook answered {verdict:?}"),
                    Err(fault) => format!("its hook {fault}"),
                };
                return Err(ToolError::new(advice::blocked(
                    &plugin.id,
                    &call.tool_id,
                    &reason,
                )));
            }
        }
        Ok(())
    }

    /// Asks the run's approver, whatever the policy and the earlier answers.
    pub(crate) async fn is_approved(&self, call: ToolCall) -> bool {
        match &self.approver {
            Some(approver) => approval::ask(&self.executor, approver, call).await != Approval::No,
            None => false,
        }
    }

    /// Gives the tool's own result, or fails if there was none in time.
    async fn invoke(
        &self,
        caller: &Caller,
        callable: &Callable,
        call: &ToolCall,
    ) -> Result<ToolResult, ToolError> {
        let (timeout, key) = match callable.entry().definition().timeout {
            Some(timeout) => (timeout, "requestTimeoutMs"),
            None => (self.tool_timeout, "toolTimeoutMs"),
        };
        let guard = Guard::new(&self.executor, Some(timeout));
        let heartbeat = guard.heartbeat();
        let report = caller.progress.clone();
        let context = CallContext::new(self.run.clone(), call.id.clone(), move |progress| {
            heartbeat();
            if let Some(report) = &report {
                report(progress);
            }
        });
        let mut context = context.on_pause(guard.pauser());
        context.attachment.clone_from(&caller.attachment);
        context.trace.clone_from(&call.trace);
        let guard = guard.cancelling(context.cancellation.clone());
        let tool = callable.tool().clone();
        let input = call.input.clone();
        let id = &call.tool_id;
        let message = match guard
            .run(async move { tool.call(input, context).await })
            .await
        {
            Ok(result) => return Ok(result),
            Err(Fault::Panicked) => return Ok(Err(ToolError::new(advice::panicked(id)).cut_off())),
            Err(Fault::TimedOut) => advice::timed_out(id, key, timeout.as_millis()),
            Err(Fault::Unfinished) => {
                advice::never_finished(id, guard::MAX_TIMEOUTS, key, timeout.as_millis())
            }
        };
        Err(ToolError::new(message))
    }

    async fn after_hooks(
        &self,
        toolset: &Toolset,
        call: &ToolCall,
        mut result: ToolResult,
    ) -> ToolResult {
        for plugin in &toolset.plugins {
            for hook in plugin.after_hooks.iter().cloned() {
                let seen = call.clone();
                let changed = self
                    .hook_guard()
                    .run(async move { hook(seen, result).await });
                result = Box::pin(changed).await.map_err(|fault| {
                    ToolError::new(advice::withheld(
                        &call.tool_id,
                        &plugin.id,
                        &fault.to_string(),
                    ))
                })?;
            }
        }
        result
    }

    fn hook_guard(&self) -> Guard<'_> {
        Guard::new(&self.executor, Some(self.tool_timeout))
    }
}
