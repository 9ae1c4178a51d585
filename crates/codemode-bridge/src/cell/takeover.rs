//! A `wait` for a durable cell that this run does not have in memory.

use std::sync::Arc;
use std::time::{Duration, Instant};

use codemode_advice::journal as advice;
use codemode_namespaces::TraceContext;
use codemode_store::StoreError;
use codemode_vm::Failure;
use futures_lite::FutureExt;

use super::driver::{self, Launch, unavailable};
use super::environment::Environment;
use super::flight::Counts;
use super::parking::{Unreached, Waiter};
use super::{arguments, ending};
use crate::durable::{Durable, Keeper, Revived};
use crate::invocation::Invocation;
use crate::journal::OpenJournal;
use crate::result::{CellResult, Outcome, WaitReason};

/// How often the store is asked whether another host is done with the cell.
const POLL_GAP: Duration = Duration::from_millis(100);

pub(super) struct Takeover<'a> {
    pub environment: &'a Arc<Environment>,
    pub durable: &'a Durable,
    pub invocation: &'a Invocation,
    /// That of the `wait` itself.
    pub trace: Option<TraceContext>,
    pub cell_id: &'a str,
    pub terminates: bool,
}

impl Takeover<'_> {
    /// If the store does not have the cell either, the `wait` fails as `unreached` says.
    pub(super) async fn wait(self, unreached: Unreached) -> Result<CellResult, Failure> {
        let path = &self.environment.path;
        let deadline = Instant::now() + self.environment.max_wait();
        loop {
            let cancelled = async {
                let cancellation = &self.invocation.cancellation;
                cancellation
                    .cancelled()
                    .or(path.run.cancellation.cancelled())
                    .await;
                None
            };
            let (keeper, journal) = match cancelled
                .or(async { Some(self.take(deadline).await) })
                .await
            {
                None => return Err(driver::cancelled()),
                Some(Ok(taken)) => taken,
                Some(Err(StoreError::Gone)) => return Err(unreached.into()),
                Some(Err(StoreError::Leased)) => return Ok(self.not_ready()),
                Some(Err(error)) => {
                    return Err(unavailable(advice::store_failed(&error.to_string())));
                }
            };
            let revived = path
                .quota
                .compute_on(journal.len(), move || Revived::read(&journal));
            let revived = revived.await;
            for tool_id in revived.iter().flat_map(|revived| &revived.history) {
                self.environment.history().add(tool_id);
            }
            if self.terminates {
                return match keeper.remove().await {
                    Ok(()) => Ok(self.terminated(revived.ok())),
                    Err(error) => Err(unavailable(advice::store_failed(&error.to_string()))),
                };
            }
            let launch = revived.map_err(|error| error.to_string());
            let launch = launch.and_then(|revived| self.launch(revived, keeper));
            let launch = launch.map_err(|cause| unavailable(advice::cannot_go_on(&cause)))?;
            let (waiter, answer) = Waiter::new(self.invocation, self.environment.history(), false);
            (path.executor).spawn(driver::drive(self.environment.clone(), launch, waiter));
            // There is no answer if yet another host has taken the cell.
            if let Ok(result) = answer.await {
                return Ok(result);
            }
        }
    }

    /// Fails with [`StoreError::Leased`] if the cell cannot be had by the deadline.
    async fn take(&self, deadline: Instant) -> Result<(Arc<Keeper>, Vec<u8>), StoreError> {
        let Environment { path, sources, .. } = &**self.environment;
        let history = self
            .environment
            .history_to_store(&self.environment.viewer.view());
        while Instant::now() < deadline {
            // A cell keeps the tools that it starts with.
            if self.terminates || sources.have_started() {
                match self
                    .durable
                    .take(self.cell_id, self.terminates, history.clone())
                    .await
                {
                    Err(StoreError::Leased) => {}
                    taken => return taken,
                }
            }
            path.executor.sleep_until(Instant::now() + POLL_GAP).await;
        }
        Err(StoreError::Leased)
    }

    /// An error is the cause for which the cell cannot go on.
    fn launch(&self, mut revived: Revived, keeper: Arc<Keeper>) -> Result<Launch, String> {
        let environment = self.environment;
        for (name, identity) in &revived.sources {
            if environment.sources.identity(name).as_ref() != Some(identity) {
                return Err(advice::changed_source(name));
            }
        }
        let beginning = revived.beginning;
        for (id, value) in beginning.results {
            environment.results.save_as(&id, value);
        }
        revived.past.newer_scripts = environment.answerer.scripts.names();
        environment.answerer.scripts.restore(beginning.scripts);

        let mut program = arguments::program(beginning.code, &environment.settings);
        program.syntax = beginning.syntax;
        program.setup = beginning.setup;
        program.suspend_on_calls = beginning.restart_safe;
        program.limits.pending_calls = beginning.pending_calls;
        program.readings = Some(revived.readings);
        program.is_replayed = true;
        let shelf = environment.journals.clone();
        let mut journal = OpenJournal::new(revived.attempt, beginning.resume, shelf);
        journal.outlives_host = true;
        let mut caller = self.invocation.caller.clone();
        caller.trace.clone_from(&self.trace);
        Ok(Launch {
            view: environment.viewer.view(),
            caller,
            program,
            journal,
            keeper: Some(keeper),
            past: Some(revived.past.into()),
        })
    }

    fn not_ready(&self) -> CellResult {
        let outcome = Outcome::Waiting {
            run_id: self.cell_id.into(),
            reason: WaitReason::PendingTools,
            pending_tool_calls: Vec::new(),
        };
        CellResult {
            hint: Some(advice::NOT_READY.into()),
            ..(self.environment).result(&self.environment.viewer.view(), outcome)
        }
    }

    /// Even a cell whose journal cannot be read can be ended.
    fn terminated(&self, revived: Option<Revived>) -> CellResult {
        let environment = self.environment;
        let mut result = environment.refusal(&environment.viewer.view(), driver::terminated());
        let Some(Revived {
            attempt,
            beginning,
            past,
            ..
        }) = revived
        else {
            return result;
        };
        if let Outcome::Failed { calls, .. } = &mut result.outcome {
            let mut counts = Counts::default();
            for (tool, status) in past.statuses() {
                counts.add(Some(tool.into()), status);
            }
            *calls = counts.to_vec();
        }
        let shelf = environment.journals.clone();
        ending::close(
            &mut OpenJournal::new(attempt, beginning.resume, shelf),
            result,
        )
    }
}
