//! Brings a fresh guest to where a stored cell stood. No call goes out before it is there.

use std::collections::{BTreeMap, VecDeque};
use std::mem::take;
use std::time::Duration;

use codemode_advice::journal as advice;
use codemode_vm::{Call, Cell, Event, Query, Request};

use super::guest::{Exit, Guest, Stop};
use super::making::Callee;
use crate::durable::{Past, Settlement, Turn, fingerprint_of};
use crate::journal::Fate;

struct Replay<'a> {
    guest: &'a mut Guest,
    past: Past,
    /// The calls that the guest has made, and that have no reply yet.
    open: BTreeMap<u32, Call>,
}

/// Afterwards the guest is live, and is suspended if it is idle after `patience`.
pub(super) async fn replay(guest: &mut Guest, past: Past, patience: Duration) -> Result<(), Exit> {
    let mut replay = Replay {
        guest,
        past,
        open: BTreeMap::new(),
    };
    let mut was_suspended = false;
    replay.run_until_held().await?;
    while let Some(turn) = replay.past.turns.pop_front() {
        was_suspended = matches!(turn, Turn::Suspended);
        match turn {
            Turn::Suspended => replay.guest.output.clear(),
            Turn::Woken(calls) => {
                replay.wake(calls).await?;
                replay.run_until_held().await?;
            }
        }
    }
    for settled in replay.past.take_unseen() {
        // One that is still queued gets its result from the journal later.
        if let Some(call) = replay.open.remove(&settled.call) {
            replay.reply(call, settled).await?;
        }
    }
    replay.go_live(patience, was_suspended)
}

impl Replay<'_> {
    async fn run_until_held(&mut self) -> Result<(), Exit> {
        let may_end = self.past.turns.is_empty();
        while !cell(self.guest)?.is_held() {
            match cell(self.guest)?.next().await {
                Event::Call(call) => {
                    check(&mut self.past, call.request())?;
                    self.open.insert(call.request().id, call);
                }
                Event::Query(query) => self.answer(query).await?,
                event => match self.guest.take(event) {
                    None => {}
                    Some(Stop::Left(Exit::Ended(Err(failure))))
                        if failure.code.is_some() && (!may_end || !self.has_made_all_calls()) =>
                    {
                        return Err(Exit::NotRevived(failure.message));
                    }
                    Some(Stop::Left(exit)) if may_end && self.has_made_all_calls() => {
                        self.start_open_calls()?;
                        return Err(exit);
                    }
                    Some(_) => return Err(diverged()),
                },
            }
        }
        Ok(())
    }

    async fn answer(&mut self, query: Query) -> Result<(), Exit> {
        let answers = self.past.answers.get_mut(&fingerprint_of(query.request()));
        let Some(reply) = answers.and_then(VecDeque::pop_front) else {
            let answered = self.guest.answer(query).await;
            self.guest.give(answered);
            return Ok(());
        };
        let answerer = &self.guest.calls.maker.environment.answerer;
        answerer.redo(query.request(), &reply, &self.past.newer_scripts);
        cell(self.guest)?.answer(query, reply);
        Ok(())
    }

    async fn wake(&mut self, calls: Vec<u32>) -> Result<(), Exit> {
        for number in &calls {
            let call = self.open.remove(number).ok_or_else(diverged)?;
            let settled = self.past.take_settled(*number).ok_or_else(diverged)?;
            self.reply(call, settled).await?;
        }
        self.guest.calls.note_replayed_turn();
        cell(self.guest)?.wake(calls.len());
        Ok(())
    }

    async fn reply(&mut self, call: Call, settled: Settlement) -> Result<(), Exit> {
        let reply = match (settled.reply, settled.fate) {
            (Some(reply), _) => reply,
            (None, Fate::Succeeded(result)) => {
                let callee = self.callee(call.request())?.ok_or_else(diverged)?;
                let maker = self.guest.calls.maker.clone();
                maker.reuse(callee, result).await.reply
            }
            (None, _) => return Err(diverged()),
        };
        self.guest
            .calls
            .note_replayed(call.request(), settled.status, &reply);
        cell(self.guest)?.reply(call, reply);
        // That may have made room for a queued call.
        self.run_until_held().await
    }

    /// Fails if the call once reached a tool, and now would not.
    fn callee(&self, request: &Request) -> Result<Option<Callee>, Exit> {
        let (_, callee) = self.guest.calls.resolve(request);
        match self.past.tools.get(&request.id) {
            Some(tool) if callee.is_none() => Err(Exit::NotRevived(advice::missing_tool(tool))),
            _ => Ok(callee),
        }
    }

    fn has_made_all_calls(&mut self) -> bool {
        let mut queued = self.guest.cell.iter().flat_map(Cell::queued);
        queued.all(|request| check(&mut self.past, request).is_ok()) && self.past.calls.is_empty()
    }

    /// The journal knows which of them were sent before.
    fn start_open_calls(&mut self) -> Result<(), Exit> {
        let queued = self.guest.cell.iter().flat_map(Cell::queued);
        for request in self.open.values().map(Call::request).chain(queued) {
            self.callee(request)?;
        }
        for call in take(&mut self.open).into_values() {
            let started = self.guest.calls.start(call);
            started.map_err(|failure| Exit::Ended(Err(failure)))?;
        }
        Ok(())
    }

    fn go_live(mut self, patience: Duration, was_suspended: bool) -> Result<(), Exit> {
        if !self.has_made_all_calls() {
            return Err(diverged());
        }
        self.start_open_calls()?;
        cell(self.guest)?.go_live(patience, was_suspended);
        Ok(())
    }
}

/// Ticks a call off, and fails if the journal has another under its number.
fn check(past: &mut Past, request: &Request) -> Result<(), Exit> {
    match past.calls.remove(&request.id) {
        Some(recorded) if recorded != fingerprint_of(request) => Err(diverged()),
        _ => Ok(()),
    }
}

fn cell(guest: &mut Guest) -> Result<&mut Cell, Exit> {
    guest.cell.as_mut().ok_or_else(diverged)
}

fn diverged() -> Exit {
    Exit::NotRevived(advice::DIVERGED.into())
}
