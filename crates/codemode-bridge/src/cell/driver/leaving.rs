//! The end of a cell's time on this host, and its last answer.

use std::mem::take;

use codemode_advice as advice;
use codemode_store::StoreError;
use codemode_vm::{ErrorCode, Failure};

use super::{Driver, terminated, unavailable};
use crate::cell::ending::{self, End, Ending};
use crate::cell::guest::Exit;
use crate::cell::parking::Waiter;
use crate::result::CellResult;

impl Driver<'_> {
    /// A durable cell that a model knows of is kept, unless it has come to its end.
    pub(super) async fn leave(mut self, exit: Exit, waiter: Waiter) {
        use advice::journal::{cannot_go_on, cannot_suspend, store_failed};
        let is_kept = self.is_kept();
        self.place = None;
        // A failure offers `resume`, and the stored cell must not be there to go on beside that.
        let exit = match (exit, &self.guest.keeper) {
            (Exit::Ended(Err(failure)), Some(keeper)) if is_kept && !is_lost_worker(&failure) => {
                let removed = keeper.remove().await;
                removed.map_or_else(Exit::Unstored, |()| Exit::Ended(Err(failure)))
            }
            (exit, _) => exit,
        };
        let failure = match exit {
            // A host that is shut down may lose its workers first.
            Exit::Ended(Err(failure)) if is_kept && is_lost_worker(&failure) => {
                unavailable(store_failed(advice::journal::WORKER_LOST))
            }
            Exit::Ended(end) => return self.end(end, waiter).await,
            Exit::Cancelled(failure) => failure,
            Exit::NotRevived(cause) => unavailable(cannot_go_on(&cause)),
            // With no answer, the `wait` turns to the store.
            Exit::Unstored(StoreError::Gone) if is_kept => return,
            Exit::Unstored(StoreError::Gone) => terminated(),
            Exit::Unstored(error) if is_kept => unavailable(store_failed(&error.to_string())),
            Exit::Unstored(error) => unavailable(cannot_suspend(&error.to_string())),
        };
        if is_kept {
            waiter.answer(self.environment.refusal(self.view, failure));
        } else {
            self.end(Err(failure), waiter).await;
        }
    }

    async fn end(mut self, end: End, mut waiter: Waiter) {
        let result = self.finish(end).await;
        // If this host dies with the answer on its way, another can still give it.
        let delivered = waiter.delivered.take();
        match delivered.filter(|_| self.is_kept()) {
            Some(delivered) => {
                waiter.answer(result);
                delivered.cancelled().await;
                self.remove().await;
            }
            None => {
                self.remove().await;
                waiter.answer(result);
            }
        }
    }

    pub(super) async fn remove(&mut self) {
        self.guest.halt();
        if let Some(keeper) = &self.guest.keeper
            && let Err(error) = keeper.remove().await
            && error != StoreError::Gone
        {
            let cell = &keeper.cell_id;
            tracing::warn!(target: "code_mode", "{cell} may stay until it expires: {error}");
        }
    }

    async fn finish(&mut self, end: End) -> CellResult {
        self.guest.halt();
        // A program may end right after its last cell.
        if let Some(shapes) = self.environment.shapes.clone()
            && shapes.needs_saving()
        {
            let quota = &self.environment.path.quota;
            quota.unblock(move || shapes.save()).await;
        }
        let guest = &mut self.guest;
        let mut ending = Ending {
            view: self.view,
            viewer: &self.environment.viewer,
            quota: &self.environment.path.quota,
            results: &self.environment.results,
            findings: take(&mut guest.findings),
            calls: guest.calls.counts.to_vec(),
            call_hints: take(&mut guest.calls.hints),
            output: &guest.output,
            has_written: guest.has_written,
            has_dropped_work: guest.has_dropped_work,
        };
        let hint = ending.hint(&end).await;
        let outcome = ending.outcome(end).await;
        let result = self.result(outcome, hint);
        ending::close(&mut self.guest.calls.journal, result)
    }
}

fn is_lost_worker(failure: &Failure) -> bool {
    failure.code == Some(ErrorCode::RuntimeUnavailable)
}
