//! The task that runs a cell: it answers each `exec` or `wait`, and between them keeps the calls
//! going.

mod leaving;

use std::mem::take;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use codemode_advice as advice;
use codemode_namespaces::Cancellation;
use codemode_vm::{Cell, ErrorCode, Failure, Pause, Program};
use futures_channel::oneshot;
use futures_lite::FutureExt;
use futures_util::future::{Either, select};

use super::arguments::invalid;
use super::calls::Calls;
use super::ending::End;
use super::environment::Environment;
use super::guest::{Exit, Guest, Stop};
use super::making::Maker;
use super::parking::{Place, Waiter};
use super::replay::replay;
use crate::durable::{Entry, Keeper, Past};
use crate::id::fresh_id;
use crate::invocation::Caller;
use crate::journal::OpenJournal;
use crate::owner::Charge;
use crate::result::{CellResult, Outcome, WaitReason};
use crate::tools::View;

/// A durable cell that has been at rest for so long gives up its worker. A `wait` then replays it.
const REST: Duration = Duration::from_secs(10);

const PLACE_POLL_GAP: Duration = Duration::from_millis(50);

/// A cell that is about to run.
pub(super) struct Launch {
    pub view: View,
    pub caller: Caller,
    pub program: Program,
    pub journal: OpenJournal,
    pub keeper: Option<Arc<Keeper>>,
    /// What it has done before, if it comes from the store.
    pub past: Option<Box<Past>>,
}

pub(super) async fn drive(environment: Arc<Environment>, launch: Launch, mut waiter: Waiter) {
    let Launch {
        view,
        caller,
        mut program,
        journal,
        keeper,
        past,
    } = launch;
    let path = &environment.path;
    let restart_safe = program.suspend_on_calls;
    let earlier_calls = journal.attempt.earlier();
    // So that a cell which met this limit gets further when it is resumed.
    program.limits.total_calls += earlier_calls;
    program.reports_turns = keeper.is_some() || earlier_calls > 0;
    let start = async {
        let running_slot = path.quota.running_slot().await;
        program.processor_divisor = path.quota.processor_divisor();
        let cell = environment.sandbox.start(program).await?;
        Ok((cell, running_slot))
    };
    let started = unless_cancelled(&environment.home.ended, &mut waiter, start).await;
    let (cell, running_slot) = match started.flatten() {
        Ok(started) => started,
        Err(failure) => {
            drop(journal);
            waiter.answer(environment.refusal(&view, failure));
            return;
        }
    };
    let maker = Maker::new(environment.clone(), view.clone(), caller);
    let calls = Calls::new(maker, journal, keeper.clone(), restart_safe);
    let driver = Driver {
        environment: &environment,
        view: &view,
        guest: Guest::new(cell, calls, keeper),
        past,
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
    let gone = async {
        waiter.abandoned().or(run_ended.cancelled()).await;
        Err(cancelled())
    };
    gone.or(async { Ok(work.await) }).await
}

/// Dropping it frees all that the cell has on this host.
struct Driver<'a> {
    environment: &'a Environment,
    view: &'a View,
    guest: Guest,
    past: Option<Box<Past>>,
    restart_safe: bool,
    /// Held from the first suspension on.
    place: Option<Place>,
}

/// How a cell's time between two waiters ends.
enum Unparked {
    /// No `wait` came in time.
    Expired,
    /// The run is over, or the cell is left to the store.
    Left,
    Resumed(Waiter),
    EndedMeanwhile(Waiter, End),
}

impl Driver<'_> {
    async fn run(mut self, mut waiter: Waiter, mut running_slot: Vec<Charge>) {
        let run_ended = &self.environment.home.ended;
        let exit = loop {
            let suspended = unless_cancelled(run_ended, &mut waiter, self.run_until_suspended());
            let (cell_id, pause) = match suspended.await.map_err(Exit::Cancelled).flatten() {
                Ok(suspended) => suspended,
                Err(exit) => break exit,
            };
            // This is not cancelled, since the store would not know of that.
            if let Err(exit) = self.store_suspension().await {
                break exit;
            }
            let next_waiter = self.place.as_ref().map(Place::open);
            running_slot.clear();
            if !waiter.answer(self.waiting(cell_id, pause)) {
                return self.take_back_suspension().await;
            }
            self.guest.calls.journal.outlives_host = self.guest.keeper.is_some();
            let Some(next_waiter) = next_waiter else {
                return;
            };

            match self.park_until_waited(next_waiter).await {
                Unparked::Expired => return self.remove().await,
                Unparked::Left => return,
                Unparked::Resumed(next) => waiter = next,
                Unparked::EndedMeanwhile(last, end) => {
                    waiter = last;
                    break Exit::Ended(end);
                }
            }
            self.guest
                .calls
                .maker
                .approvals
                .follow(waiter.history.clone());
            let terminates = waiter.terminates;
            let resumed = unless_cancelled(run_ended, &mut waiter, self.resume(terminates));
            running_slot = match resumed.await.map_err(Exit::Cancelled).flatten() {
                Ok(running_slot) => running_slot,
                Err(exit) => break exit,
            };
        };
        self.guest.halt();
        drop(running_slot);
        self.leave(exit, waiter).await;
    }

    /// Gives the cell's id too.
    async fn run_until_suspended(&mut self) -> Result<(String, Pause), Exit> {
        if let Some(past) = self.past.take() {
            let patience = self.environment.max_wait();
            Box::pin(replay(&mut self.guest, *past, patience)).await?;
        }
        let pause = match self.guest.serve().await {
            Stop::Suspended(pause) => pause,
            Stop::Left(exit) => return Err(exit),
        };
        loop {
            if let Some(cell_id) = self.take_place() {
                return Ok((cell_id, pause));
            }
            if !self.is_kept() {
                let failure = invalid(advice::arguments::TOO_MANY_SUSPENDED);
                return Err(Exit::Ended(Err(failure)));
            }
            // It was promised a day, so its `wait` lasts until it has a place or needs none.
            if let Some(Stop::Left(exit)) = self.serve_for(PLACE_POLL_GAP).await {
                return Err(exit);
            }
        }
    }

    async fn store_suspension(&mut self) -> Result<(), Exit> {
        let Some(keeper) = &self.guest.keeper else {
            return Ok(());
        };
        if let Err(error) = keeper.check_size() {
            let message = advice::journal::cannot_suspend(&error.to_string());
            let failure = Failure::new(ErrorCode::SnapshotLimitExceeded, message);
            return Err(Exit::Ended(Err(failure)));
        }
        keeper.suspend().await.map_err(Exit::Unstored)
    }

    async fn take_back_suspension(&mut self) {
        match &self.guest.keeper {
            Some(keeper) if self.is_kept() => keeper.note(Entry::Undelivered),
            _ => self.remove().await,
        }
    }

    /// Whether the cell is durable, and a model knows of it.
    fn is_kept(&self) -> bool {
        self.guest.calls.journal.outlives_host
    }

    /// Gives the id under which the cell is parked. A durable one that is at rest can do without a
    /// place.
    fn take_place(&mut self) -> Option<String> {
        if let Some(place) = &self.place {
            return Some(place.cell_id.clone());
        }
        let Environment {
            path,
            parking,
            home,
            ..
        } = self.environment;
        let keeper = self.guest.keeper.as_ref();
        let cell_id = keeper.map_or_else(|| fresh_id("cm"), |keeper| keeper.cell_id.clone());
        match path.quota.parked_place() {
            Ok(charges) => {
                self.place = Some(parking.place(&cell_id, home, &path.judge.history, charges))
            }
            Err(_) if self.is_all_in_store() => {}
            Err(_) => return None,
        }
        Some(cell_id)
    }

    fn is_all_in_store(&self) -> bool {
        self.guest.keeper.is_some() && self.guest.calls.is_at_rest()
    }

    /// Keeps the calls going until a `wait` comes.
    async fn park_until_waited(&mut self, next_waiter: oneshot::Receiver<Waiter>) -> Unparked {
        let Environment {
            path,
            settings,
            home,
            ..
        } = self.environment;
        let expiry = Instant::now() + Duration::from_secs(settings.snapshot_ttl_seconds);
        let run_ended = async {
            home.ended.cancelled().await;
            Unparked::Left
        };
        let expired = async {
            path.executor.sleep_until(expiry).await;
            Unparked::Expired
        };
        let waited = async { next_waiter.await.map_or(Unparked::Left, Unparked::Resumed) };
        let mut unparked = pin!(waited.or(run_ended).or(expired));
        let is_durable = self.guest.keeper.is_some();
        let end = loop {
            match select(unparked.as_mut(), pin!(self.serve_while_needed())).await {
                Either::Left((unparked, _)) => return unparked,
                Either::Right((Some(Stop::Suspended(_)), _)) => {}
                Either::Right((Some(Stop::Left(Exit::Ended(end))), _)) if !is_durable => break end,
                Either::Right(_) => return Unparked::Left,
            }
        };
        self.guest.halt();
        match unparked.await {
            Unparked::Resumed(waiter) => Unparked::EndedMeanwhile(waiter, end),
            unparked => unparked,
        }
    }

    /// `None` once the store has all of the cell.
    async fn serve_while_needed(&mut self) -> Option<Stop> {
        let Some(keeper) = self.guest.keeper.clone() else {
            return Some(self.guest.serve().await);
        };
        loop {
            let stop = self.serve_for(REST).await;
            if stop.is_some() {
                return stop;
            }
            if self.is_all_in_store() {
                keeper.note(Entry::Rested);
                return None;
            }
        }
    }

    async fn serve_for(&mut self, time: Duration) -> Option<Stop> {
        let executor = &self.environment.path.executor;
        let over = async {
            executor.sleep_until(Instant::now() + time).await;
            None
        };
        async { Some(self.guest.serve().await) }.or(over).await
    }

    /// Gives the running slot.
    async fn resume(&mut self, terminates: bool) -> Result<Vec<Charge>, Exit> {
        if let Some(keeper) = &self.guest.keeper {
            keeper.resume().await.map_err(Exit::Unstored)?;
        }
        if terminates {
            return Err(Exit::Ended(Err(terminated())));
        }
        let running_slot = self.environment.path.quota.running_slot().await;
        if let Some(cell) = &mut self.guest.cell {
            cell.resume(self.environment.max_wait());
        }
        Ok(running_slot)
    }

    fn waiting(&mut self, cell_id: String, pause: Pause) -> CellResult {
        let queued = self.guest.cell.iter().flat_map(Cell::queued);
        let outcome = Outcome::Waiting {
            run_id: cell_id,
            reason: if pause.yielded {
                WaitReason::Yield
            } else {
                WaitReason::PendingTools
            },
            pending_tool_calls: self.guest.calls.pending(queued, pause.timers),
        };
        let hint = self.guest.findings.hint.take();
        self.result(outcome, hint)
    }

    fn result(&mut self, outcome: Outcome, hint: Option<String>) -> CellResult {
        let journal = &self.guest.calls.journal;
        CellResult {
            output: take(&mut self.guest.output),
            replay_safe: self.restart_safe,
            reused: journal.is_resumed().then_some(journal.attempt.reused),
            hint,
            ..self.environment.result(self.view, outcome)
        }
    }
}

pub(super) fn cancelled() -> Failure {
    Failure::new(ErrorCode::Aborted, advice::limits::CANCELLED)
}

pub(super) fn unavailable(message: String) -> Failure {
    Failure::new(ErrorCode::RuntimeUnavailable, message)
}

pub(super) fn terminated() -> Failure {
    Failure::new(ErrorCode::Aborted, advice::limits::TERMINATED)
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        self.environment.trimmer.trim_soon();
    }
}
