//! The task that runs a cell: it serves the guest, answers each `exec` or `wait`, and between them
//! keeps the calls going.

use std::future::pending;
use std::mem::take;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use codemode_advice as advice;
use codemode_namespaces::{BoxFuture, Cancellation, Json};
use codemode_vm::{Call, Cell, ErrorCode, Event, Failure, Output, Pause, Program, Reply};
use futures_channel::oneshot;
use futures_lite::FutureExt;
use futures_util::future::{Either, select};

use super::arguments::invalid;
use super::calls::Calls;
use super::ending::{End, Ending};
use super::environment::Environment;
use super::parking::Waiter;
use crate::guest::{Answered, Findings};
use crate::id::fresh_id;
use crate::invocation::Caller;
use crate::owner::Charge;
use crate::result::{CellResult, Outcome, WaitReason};
use crate::tools::View;

pub(super) async fn drive(
    environment: Arc<Environment>,
    view: View,
    caller: Caller,
    mut program: Program,
    mut waiter: Waiter,
) {
    let path = &environment.path;
    let restart_safe = program.suspend_on_calls;
    let start = async {
        let running_slot = path.quota.running_slot().await;
        program.processor_divisor = path.quota.processor_divisor();
        let cell = environment.sandbox.start(program).await?;
        Ok((cell, running_slot))
    };
    let started = unless_cancelled(&path.run.cancellation, &mut waiter, start).await;
    let (cell, running_slot) = match started.flatten() {
        Ok(started) => started,
        Err(failure) => {
            waiter.answer(environment.refusal(&view, failure));
            return;
        }
    };
    let driver = Driver {
        environment: &environment,
        view: &view,
        cell: Some(cell),
        calls: Calls::new(&environment, view.clone(), caller, restart_safe),
        answering: None,
        findings: Findings::default(),
        output: Vec::new(),
        has_written: false,
        has_dropped_work: false,
        restart_safe,
        place: None,
    };
    driver.run(waiter, running_slot).await;
}

/// Does the work, unless the caller or the whole run goes away first.
async fn unless_cancelled<T>(
    run_ended: &Cancellation,
    waiter: &mut Waiter,
    work: impl Future<Output = T>,
) -> Result<T, Failure> {
    let cancelled = async {
        waiter.abandoned().or(run_ended.cancelled()).await;
        Err(Failure::new(ErrorCode::Aborted, advice::limits::CANCELLED))
    };
    cancelled.or(async { Ok(work.await) }).await
}

/// Dropping it kills the worker, cancels the calls, and frees the cell's place.
struct Driver<'a> {
    environment: &'a Environment,
    view: &'a View,
    /// `None` once the cell has ended.
    cell: Option<Cell>,
    calls: Calls,
    /// The answer that the guest is blocked on.
    answering: Option<BoxFuture<'static, Answered>>,
    findings: Findings,
    /// What has not been delivered yet.
    output: Vec<Output>,
    has_written: bool,
    has_dropped_work: bool,
    restart_safe: bool,
    /// Held from the first suspension on.
    place: Option<ParkedPlace>,
}

struct ParkedPlace {
    cell_id: String,
    _charges: Vec<Charge>,
}

/// What happens next in a running cell.
enum Next {
    Settled(Call, Reply),
    Answered(Answered),
    Event(Event),
}

/// Why a guest has stopped running.
enum Stop {
    Suspended(Pause),
    Ended(End),
}

/// How a cell's time between two waiters ends.
enum Unparked {
    /// No `wait` came in time, or the run is over.
    Expired,
    Resumed(Waiter),
    EndedMeanwhile(Waiter, End),
}

impl Driver<'_> {
    async fn run(mut self, mut waiter: Waiter, mut running_slot: Vec<Charge>) {
        let Environment {
            path,
            parking,
            settings,
            ..
        } = self.environment;
        let run_ended = &path.run.cancellation;
        let end = loop {
            let pause = match unless_cancelled(run_ended, &mut waiter, self.serve()).await {
                Ok(Stop::Suspended(pause)) => pause,
                Ok(Stop::Ended(end)) => break end,
                Err(failure) => break Err(failure),
            };
            let cell_id = match self.take_place() {
                Ok(cell_id) => cell_id,
                Err(failure) => break Err(failure),
            };
            let next_waiter = parking.park(&cell_id, &path.run.run_id);
            drop(running_slot);
            if !waiter.answer(self.waiting(cell_id, pause)) {
                return;
            }

            match self.park_until_waited(next_waiter).await {
                Unparked::Expired => return,
                Unparked::Resumed(next) => waiter = next,
                Unparked::EndedMeanwhile(last, end) => {
                    waiter = last;
                    break end;
                }
            }
            if waiter.terminates {
                break Err(Failure::new(ErrorCode::Aborted, advice::limits::TERMINATED));
            }
            running_slot =
                match unless_cancelled(run_ended, &mut waiter, path.quota.running_slot()).await {
                    Ok(running_slot) => running_slot,
                    Err(failure) => break Err(failure),
                };
            if let Some(cell) = &mut self.cell {
                cell.resume(Duration::from_millis(settings.max_wait_ms));
            }
        };
        waiter.answer(self.finish(end).await);
    }

    /// Serves the guest until it suspends or ends. Nothing is lost if this future is dropped.
    async fn serve(&mut self) -> Stop {
        let Some(cell) = &mut self.cell else {
            return pending().await;
        };
        loop {
            let settled = async {
                let (call, reply) = self.calls.next_settled().await;
                Next::Settled(call, reply)
            };
            let answered = async {
                let Some(answering) = &mut self.answering else {
                    return pending().await;
                };
                Next::Answered(answering.await)
            };
            let event = async { Next::Event(cell.next().await) };
            match settled.or(answered).or(event).await {
                Next::Settled(call, reply) => cell.reply(call, reply),
                Next::Answered(Answered {
                    query,
                    reply,
                    findings,
                }) => {
                    self.answering = None;
                    self.findings.add(findings);
                    cell.answer(query, reply);
                }
                Next::Event(Event::Call(call)) => {
                    if let Err(failure) = self.calls.start(call) {
                        return Stop::Ended(Err(failure));
                    }
                }
                Next::Event(Event::Query(query)) => {
                    let answerer = self.environment.answerer.clone();
                    self.answering = Some(Box::pin(answerer.answer(self.view.clone(), query)));
                }
                Next::Event(Event::Output(item)) => {
                    self.has_written = true;
                    self.output.push(item);
                }
                Next::Event(Event::Suspended(pause)) => return Stop::Suspended(pause),
                Next::Event(Event::Ended(end)) => {
                    return Stop::Ended(end.map(|value| value.map(Json::from)));
                }
                Next::Event(_) => {}
            }
        }
    }

    /// Gives the id under which the cell is parked.
    fn take_place(&mut self) -> Result<String, Failure> {
        if let Some(place) = &self.place {
            return Ok(place.cell_id.clone());
        }
        let charges = self.environment.path.quota.parked_place();
        let charges = charges.map_err(|_| invalid(advice::arguments::TOO_MANY_SUSPENDED))?;
        let cell_id = fresh_id("cm");
        self.place = Some(ParkedPlace {
            cell_id: cell_id.clone(),
            _charges: charges,
        });
        Ok(cell_id)
    }

    /// Keeps the calls going until a `wait` comes.
    async fn park_until_waited(&mut self, next_waiter: oneshot::Receiver<Waiter>) -> Unparked {
        let Environment { path, settings, .. } = self.environment;
        let expiry = Instant::now() + Duration::from_secs(settings.snapshot_ttl_seconds);
        let expired = async {
            path.executor
                .sleep_until(expiry)
                .or(path.run.cancellation.cancelled())
                .await;
            None
        };
        let mut waited = pin!(async { next_waiter.await.ok() }.or(expired));
        let end = loop {
            match select(pin!(self.serve()), waited.as_mut()).await {
                Either::Left((Stop::Suspended(_), _)) => {}
                Either::Left((Stop::Ended(end), _)) => break end,
                Either::Right((waiter, _)) => {
                    return waiter.map_or(Unparked::Expired, Unparked::Resumed);
                }
            }
        };
        self.halt();
        match waited.await {
            Some(waiter) => Unparked::EndedMeanwhile(waiter, end),
            None => Unparked::Expired,
        }
    }

    fn halt(&mut self) {
        if let Some(cell) = self.cell.take() {
            self.has_dropped_work = cell.has_dropped_work();
            self.calls.cut_off(cell.queued());
        }
    }

    fn waiting(&mut self, cell_id: String, pause: Pause) -> CellResult {
        let queued = self.cell.iter().flat_map(Cell::queued);
        let outcome = Outcome::Waiting {
            run_id: cell_id,
            reason: if pause.yielded {
                WaitReason::Yield
            } else {
                WaitReason::PendingTools
            },
            pending_tool_calls: self.calls.pending(queued, pause.timers),
        };
        let hint = self.findings.hint.take();
        self.result(outcome, hint)
    }

    async fn finish(mut self, end: End) -> CellResult {
        self.halt();
        // A program may end right after its last cell.
        if let Some(shapes) = self.environment.shapes.clone()
            && shapes.needs_saving()
        {
            let quota = &self.environment.path.quota;
            quota.unblock(move || shapes.save()).await;
        }
        let mut ending = Ending {
            view: self.view,
            viewer: &self.environment.viewer,
            quota: &self.environment.path.quota,
            results: &self.environment.results,
            findings: take(&mut self.findings),
            calls: self.calls.counts(),
            call_hints: take(&mut self.calls.hints),
            output: &self.output,
            has_written: self.has_written,
            has_dropped_work: self.has_dropped_work,
        };
        let hint = ending.hint(&end).await;
        let outcome = ending.outcome(end).await;
        self.result(outcome, hint)
    }

    fn result(&mut self, outcome: Outcome, hint: Option<String>) -> CellResult {
        CellResult {
            outcome,
            output: take(&mut self.output),
            replay_safe: self.restart_safe,
            hint,
            telemetry: self.environment.usage.telemetry(&self.view.toolset),
        }
    }
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        if let Some(place) = &self.place {
            self.environment.parking.leave(&place.cell_id);
        }
        self.environment.trimmer.trim_soon();
    }
}
