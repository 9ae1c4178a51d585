//! The one path from any route to a tool: hooks, checks, approval, the tool, hooks, its contract,
//! the transcript.

mod guard;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use codemode_advice::calls as advice;
use codemode_namespaces::{
    BoxFuture, CallContext, Cancellation, Json, RunContext, ToolCall, ToolError, ToolResult,
    Verdict,
};
use codemode_vm::Executor;

use guard::Fault;
pub(crate) use guard::Guard;

use crate::approver::Approver;
use crate::invocation::{Caller, or_empty};
use crate::quota::Quota;
use crate::tools::{Callable, Toolset, size_of_output};
use crate::transcript::{Recording, Status, Transcript};

/// What all the calls of one run go through.
pub(crate) struct CallPath {
    pub executor: Executor,
    pub run: Arc<RunContext>,
    pub quota: Arc<Quota>,
    pub approver: Option<Approver>,
    pub transcripts: Vec<Arc<dyn Transcript>>,
    pub tool_timeout: Duration,
}

pub(crate) struct Request {
    callable: Callable,
    input: Json,
    id: String,
    parent_id: Option<String>,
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
            gate: None,
            started: Arc::default(),
            after: Vec::new(),
        }
    }
}

pub(crate) struct Finished {
    pub status: Status,
    /// The tool did its work, whatever a hook or a contract then made of its result.
    pub has_succeeded: bool,
    pub result: ToolResult,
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
            started,
            after,
            gate,
        } = request;
        let mut call = self.tool_call(id, callable.entry().id(), callable.entry().name(), input);
        call.parent_id = parent_id;
        let mut recording = Recording::begin(&self.transcripts, call, callable.is_replay_safe());

        let mut has_succeeded = false;
        let result = async {
            self.admit(toolset, caller, &callable, &mut recording.call)
                .await?;
            // The tool's timeout begins only after these two queues.
            for earlier in &after {
                earlier.cancelled().await;
            }
            let _place = match callable.concurrency() {
                Some(places) => Some(self.quota.owner.charge(places, 1).await),
                None => None,
            };
            if let Some(gate) = gate {
                gate.await?;
            }
            started.store(true, Ordering::Relaxed);
            recording.status = Status::Cancelled;
            let result = self.invoke(caller, &callable, &recording.call).await?;
            has_succeeded = result.as_ref().is_ok_and(|output| !output.is_error);
            self.conclude(toolset, &callable, &mut recording, result)
                .await
        };
        let result = result.await;
        let status = recording.status;
        recording.finish(|| result.clone());
        Finished {
            status,
            has_succeeded,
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

    /// All that may stop a call before it has an effect.
    async fn admit(
        &self,
        toolset: &Toolset,
        caller: &Caller,
        callable: &Callable,
        call: &mut ToolCall,
    ) -> Result<(), ToolError> {
        // Most calls meet no hook and no approval, and the boxes keep the future of each small.
        if toolset.has_before_hooks() {
            Box::pin(self.before_hooks(toolset, call)).await?;
        }
        let input = call.input.clone();
        self.check(callable, input.as_str().len(), move |tool| {
            tool.check_input(&input)
        })
        .await?;
        if callable.needs_approval {
            Box::pin(self.approve(caller.approver.clone(), call)).await?;
        }
        Ok(())
    }

    /// All that follows the tool. At each step, the status is right for a call that ends there.
    async fn conclude(
        &self,
        toolset: &Toolset,
        callable: &Callable,
        recording: &mut Recording<'_>,
        result: ToolResult,
    ) -> ToolResult {
        let is_cut_off = result.as_ref().is_err_and(ToolError::is_cut_off);
        let result = self.after_hooks(toolset, &recording.call, result).await;
        if !is_cut_off {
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

    /// Asks this approver, or else the run's.
    pub(crate) async fn approve(
        &self,
        approver: Option<Approver>,
        call: &ToolCall,
    ) -> Result<(), ToolError> {
        let Some(approver) = approver.or_else(|| self.approver.clone()) else {
            return Err(ToolError::new(advice::nobody_to_ask(&call.tool_id)));
        };
        let seen = call.clone();
        // A person may take as long as they like.
        let guard = Guard::new(&self.executor, None);
        match guard.run(async move { approver(seen).await }).await {
            Ok(true) => Ok(()),
            Ok(false) | Err(_) => Err(ToolError::new(advice::not_approved(&call.tool_id))),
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
