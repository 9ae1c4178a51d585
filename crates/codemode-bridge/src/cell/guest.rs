//! A cell's guest, and all that serves it: its calls, its questions and its output.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;

use codemode_namespaces::{BoxFuture, Json};
use codemode_store::StoreError;
use codemode_vm::{Call, Cell, Event, Failure, Output, Pause, Query, Reply};
use futures_lite::FutureExt;

use super::calls::Calls;
use super::ending::End;
use super::pacing::GuestState;
use crate::durable::{Entry, Keeper, fingerprint_of};
use crate::guest::{Answered, Findings};

/// Dropping it kills the worker and cancels the calls.
pub(super) struct Guest {
    /// `None` once it has ended.
    pub cell: Option<Cell>,
    pub calls: Calls,
    /// `None` unless the cell is durable.
    pub keeper: Option<Arc<Keeper>>,
    /// The answer that the guest is blocked on.
    answering: Option<BoxFuture<'static, Answered>>,
    pub findings: Findings,
    /// What has not been delivered yet.
    pub output: Vec<Output>,
    pub has_written: bool,
    pub has_dropped_work: bool,
}

/// Why a guest has stopped running.
pub(super) enum Stop {
    Suspended(Pause),
    Left(Exit),
}

/// Why a cell's time on this host is over.
pub(super) enum Exit {
    Ended(End),
    /// Its caller or its run has gone away.
    Cancelled(Failure),
    /// The store has failed, or says that the cell is no longer ours.
    Unstored(StoreError),
    /// Its replay has failed, for this cause.
    NotRevived(String),
}

/// What happens next in a running cell.
enum Next {
    Settled(Call, Reply),
    Answered(Answered),
    Event(Event),
    Lost,
}

impl Guest {
    pub(super) fn new(cell: Cell, calls: Calls, keeper: Option<Arc<Keeper>>) -> Self {
        Self {
            cell: Some(cell),
            calls,
            keeper,
            answering: None,
            findings: Findings::default(),
            output: Vec::new(),
            has_written: false,
            has_dropped_work: false,
        }
    }

    /// Serves the guest until it suspends or leaves. Nothing is lost if this future is dropped.
    pub(super) async fn serve(&mut self) -> Stop {
        let lost = self.keeper.as_ref().map(|keeper| keeper.lost.clone());
        let mut lost = pin!(async {
            match lost {
                Some(lost) => lost.cancelled().await,
                None => pending().await,
            }
            Next::Lost
        });
        loop {
            let Some(cell) = &mut self.cell else {
                return pending().await;
            };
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
            match lost.as_mut().or(settled).or(answered).or(event).await {
                Next::Lost => return Stop::Left(Exit::Unstored(StoreError::Gone)),
                Next::Settled(call, reply) => cell.reply(call, reply),
                Next::Answered(answered) => self.give(answered),
                Next::Event(Event::Query(query)) => self.answering = Some(self.answer(query)),
                Next::Event(event) => {
                    if let Some(stop) = self.take(event) {
                        return stop;
                    }
                }
            }
        }
    }

    /// Takes any event but a question.
    pub(super) fn take(&mut self, event: Event) -> Option<Stop> {
        let ended = |end| Stop::Left(Exit::Ended(end));
        match event {
            Event::Call(call) => return self.calls.start(call).err().map(Err).map(ended),
            Event::Suspended(pause) => {
                self.calls.pacer.guest = GuestState::Suspended;
                return Some(Stop::Suspended(pause));
            }
            Event::Ended(end) => return Some(ended(end.map(|value| value.map(Json::from)))),
            Event::Output(item) => {
                self.has_written = true;
                self.output.push(item);
            }
            Event::Read(readings) => self.calls.note_readings(readings),
            Event::Idle(next_timer) => self.calls.pacer.guest = GuestState::Idle { next_timer },
            Event::Woken(replies) => self.calls.note_woken(replies),
            _ => {}
        }
        None
    }

    pub(super) fn answer(&self, query: Query) -> BoxFuture<'static, Answered> {
        let maker = &self.calls.maker;
        let answerer = maker.environment.answerer.clone();
        Box::pin(answerer.answer(maker.view.clone(), query))
    }

    pub(super) fn give(&mut self, answered: Answered) {
        self.answering = None;
        self.findings.add(answered.findings);
        if let Some(keeper) = &self.keeper {
            keeper.note(Entry::Answered {
                request: fingerprint_of(answered.query.request()),
                reply: answered.reply.clone(),
            });
        }
        if let Some(cell) = &mut self.cell {
            cell.answer(answered.query, answered.reply);
        }
    }

    pub(super) fn halt(&mut self) {
        if let Some(cell) = self.cell.take() {
            self.has_dropped_work = cell.has_dropped_work();
            self.calls.cut_off(cell.queued());
        }
    }
}

impl Drop for Guest {
    /// The journal has to learn which writes were cut off.
    fn drop(&mut self) {
        self.halt();
    }
}
