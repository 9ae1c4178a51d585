//! One cell's nested calls: what becomes of each, which are in flight, and how the others ended.

use std::collections::{BTreeMap, VecDeque};
use std::future::{poll_fn, ready};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};

use codemode_advice as advice;
use codemode_namespaces::{BoxFuture, Json};
use codemode_vm::{Call, Failure, Readings, Reply, Request};
use futures_util::StreamExt;
use futures_util::stream::{FuturesOrdered, FuturesUnordered};

use super::arguments::invalid;
use super::flight::{Counts, Flight};
use super::hints::CallHints;
use super::making::{self, Callee, Maker, Outgoing, Settled};
use super::order::Order;
use super::pacing::{GuestState, Pacer};
use crate::durable::{Called, Entry, Keeper, Settlement, fingerprint_of};
use crate::guest::{Route, Target};
use crate::journal::{Ask, Fate, Key, OpenJournal, Verdict};
use crate::result::PendingCall;
use crate::transcript::Status;

/// How many pending calls a `waiting` result names.
const MAX_PENDING_SHOWN: usize = 128;

type Work = BoxFuture<'static, Settled>;

pub(super) struct Calls {
    pub maker: Arc<Maker>,
    pub journal: OpenJournal,
    keeper: Option<Arc<Keeper>>,
    restart_safe: bool,
    /// A resumed cell's calls meet the journal in their order, once their keys are known.
    undecided: FuturesOrdered<BoxFuture<'static, (Started, Key)>>,
    pub pacer: Pacer<(Call, Settled)>,
    futures: FuturesUnordered<BoxFuture<'static, (Call, Settled)>>,
    /// By the call's number in the cell.
    in_flight: BTreeMap<u32, Flight>,
    /// The calls whose replies a durable guest has yet to see, oldest first.
    unseen: VecDeque<u32>,
    pub counts: Counts,
    order: Order,
    pub hints: CallHints,
}

/// A call that reaches something.
struct Started {
    call: Call,
    callee: Callee,
    input: Json,
    ask: Option<Ask>,
    started: Arc<AtomicBool>,
}

impl Calls {
    pub(super) fn new(
        maker: Maker,
        journal: OpenJournal,
        keeper: Option<Arc<Keeper>>,
        restart_safe: bool,
    ) -> Self {
        Self {
            maker: Arc::new(maker),
            journal,
            keeper,
            restart_safe,
            undecided: FuturesOrdered::new(),
            pacer: Pacer::new(),
            futures: FuturesUnordered::new(),
            in_flight: BTreeMap::new(),
            unseen: VecDeque::new(),
            counts: Counts::default(),
            order: Order::default(),
            hints: CallHints::default(),
        }
    }

    /// An error ends the cell. Anything that the guest may catch comes as the call's reply.
    pub(super) fn start(&mut self, call: Call) -> Result<(), Failure> {
        let request = call.request();
        let (target, callee) = self.resolve(request);
        let flight = Flight::new(target.as_ref(), callee.as_ref());
        if self.restart_safe && callee.as_ref().is_some_and(may_have_effect) {
            let failure = invalid(advice::limits::not_restart_safe(flight.tool.as_deref()));
            self.counts.add(flight.tool, Status::Blocked);
            return Err(failure);
        }
        let started = flight.started.clone();
        self.in_flight.insert(request.id, flight);
        let Some(callee) = callee else {
            self.note_call(request, None, None);
            self.launch(call, Box::pin(self.maker.clone().refuse(target)));
            return Ok(());
        };

        let input = Json::from(request.input.clone());
        let started = Started {
            ask: callee.ask(&self.maker.view, &input),
            call,
            callee,
            input,
            started,
        };
        match &started.ask {
            Some(ask) if self.journal.attempt.needs_keys() => {
                let ask = ask.clone();
                let quota = self.maker.environment.path.quota.clone();
                self.undecided.push_back(Box::pin(async move {
                    let key = quota.compute_on(ask.bytes(), move || ask.key());
                    (started, key.await)
                }));
            }
            _ => self.decide(started, None),
        }
        Ok(())
    }

    pub(super) fn resolve(&self, request: &Request) -> (Option<Target>, Option<Callee>) {
        let target = Target::of(request);
        let callee = (target.as_ref()).and_then(|it| Callee::find(&self.maker.view, it));
        (target, callee)
    }

    fn decide(&mut self, started: Started, key: Option<&Key>) {
        let request = started.call.request();
        let number = request.id;
        self.note_call(request, started.ask.as_ref(), started.callee.route());
        let Some(ask) = &started.ask else {
            return self.make(started);
        };
        let verdict = self.journal.attempt.begin(number, ask, key);
        self.journal.make_room();
        let attempt = &self.journal.attempt;
        if attempt.earlier() > 0
            && let Some(turn) = attempt.turn_of(number)
        {
            self.pacer.expect(number, turn);
        }
        let max_calls = self.maker.environment.settings.max_tool_calls;
        let refusal = match verdict {
            // The sandbox has allowed for each earlier call, reused or not.
            Verdict::Make if (number as usize).saturating_sub(attempt.reused) > max_calls => {
                Settled::blocked(advice::limits::too_many_calls(max_calls))
            }
            Verdict::Make => return self.make(started),
            Verdict::Reuse(result) => {
                let work = Box::pin(self.maker.clone().reuse(started.callee, result));
                self.launch(started.call, work);
                self.in_flight
                    .entry(number)
                    .and_modify(|it| it.is_reused = true);
                return;
            }
            Verdict::InDoubt => {
                // The cell may catch the error, and a host that died has left no trace of the call.
                let caller = self.maker.environment.path.run.caller.as_deref();
                let tool = ask.tool.as_str();
                tracing::warn!(target: "code_mode", tool, caller, "a write is in doubt, and is not made again");
                Settled::in_doubt(advice::journal::in_doubt(tool))
            }
            Verdict::Changed(recorded) => Settled::blocked(advice::journal::changed_write(
                &ask.tool,
                recorded.as_str(),
                ask.input.as_str(),
            )),
        };
        self.launch(started.call, Box::pin(ready(refusal)));
    }

    fn make(&mut self, started: Started) {
        let number = started.call.request().id;
        let route = started.callee.route();
        let place = route.map(|route| self.order.join(route.callable.entry()));
        let guarded = self.keeper.clone().zip(started.ask);
        let outgoing = Outgoing {
            number,
            input: started.input,
            place: place.unwrap_or_default(),
            started: started.started,
            gate: guarded.map(|(keeper, ask)| making::gate(keeper, number, ask)),
        };
        let work = self.maker.clone().make(started.callee, outgoing);
        self.launch(started.call, work);
    }

    fn launch(&self, call: Call, work: Work) {
        self.futures
            .push(Box::pin(async move { (call, work.await) }));
    }

    fn note_call(&self, request: &Request, ask: Option<&Ask>, route: Option<&Route>) {
        let Some(keeper) = &self.keeper else { return };
        let source = route.and_then(|route| {
            let name = route.callable.entry().origin().name();
            Some((name.into(), self.maker.environment.sources.identity(name)?))
        });
        keeper.note(Entry::Called(Called {
            call: request.id,
            request: fingerprint_of(request),
            ask: ask.cloned(),
            source,
        }));
    }

    pub(super) fn note_readings(&mut self, readings: Readings) {
        if let Some(keeper) = &self.keeper {
            keeper.note(Entry::Read(readings.clone()));
        }
        self.journal.attempt.read(readings);
        self.journal.make_room();
    }

    pub(super) fn note_woken(&mut self, replies: usize) {
        self.pacer.guest = GuestState::Busy;
        if let Some(keeper) = &self.keeper {
            let seen = self.unseen.drain(..replies.min(self.unseen.len()));
            keeper.note(Entry::Woken(seen.collect()));
        }
    }

    /// The reply must go to the cell before anything else does.
    pub(super) async fn next_settled(&mut self) -> (Call, Reply) {
        let (call, settled) = poll_fn(|context| self.poll_settled(context)).await;
        let reply = self.conclude(call.request().id, settled);
        (call, reply)
    }

    fn conclude(&mut self, number: u32, settled: Settled) -> Reply {
        self.hints.note_input(settled.hint);
        let mut took_ms = 0;
        if let Some(flight) = self.in_flight.remove(&number) {
            took_ms = flight
                .asked_at
                .elapsed()
                .as_millis()
                .try_into()
                .unwrap_or(u32::MAX);
            self.tally(flight, settled.status, &settled.reply);
        }
        if let Some(keeper) = &self.keeper {
            let has_result = matches!(settled.fate, Fate::Succeeded(_));
            keeper.note(Entry::Settled(Settlement {
                call: number,
                took_ms,
                status: settled.status,
                fate: settled.fate.clone(),
                reply: (!has_result).then(|| settled.reply.clone()),
            }));
            keeper.over(number);
            self.unseen.push_back(number);
        }
        self.journal
            .attempt
            .settle(number, settled.fate, Some(took_ms));
        self.journal.make_room();
        settled.reply
    }

    fn poll_settled(&mut self, context: &mut Context<'_>) -> Poll<(Call, Settled)> {
        while !self.undecided.is_empty()
            && let Poll::Ready(Some((started, key))) = self.undecided.poll_next_unpin(context)
        {
            self.decide(started, Some(&key));
        }
        while let Poll::Ready(Some((call, settled))) = self.futures.poll_next_unpin(context) {
            if self.journal.attempt.earlier() == 0 {
                return Poll::Ready((call, settled));
            }
            self.pacer.hold(call.request().id, (call, settled));
        }
        let released = self.undecided.is_empty().then(|| self.pacer.release());
        released.flatten().map_or(Poll::Pending, Poll::Ready)
    }

    /// Counts a call that settled before a replay.
    pub(super) fn note_replayed(&mut self, request: &Request, status: Status, reply: &Reply) {
        self.tally(self.flight_of(request), status, reply);
        self.unseen.push_back(request.id);
    }

    /// The replayed guest has seen all replies so far.
    pub(super) fn note_replayed_turn(&mut self) {
        self.unseen.clear();
    }

    fn tally(&mut self, flight: Flight, status: Status, reply: &Reply) {
        if flight.gives_errors_as_values
            && let Some(tool) = &flight.tool
            && let Ok(result) = reply
        {
            self.hints.note_result(tool, status, result);
        }
        if !flight.is_reused {
            self.counts.add(flight.tool, status);
        }
    }

    /// Whether all that the cell has is in its journal.
    pub(super) fn is_at_rest(&self) -> bool {
        self.in_flight.is_empty() && self.maker.handlers.lock().is_empty()
    }

    /// Cancels the calls in flight, and counts them and those that were `queued`.
    pub(super) fn cut_off<'a>(&mut self, queued: impl Iterator<Item = &'a Request>) {
        self.futures.clear();
        self.undecided = FuturesOrdered::new();
        for (call, settled) in self.pacer.release_all() {
            let _unseen = self.conclude(call.request().id, settled);
        }
        self.maker.handlers.lock().clear();
        for (number, flight) in std::mem::take(&mut self.in_flight) {
            if flight.started.load(Relaxed) {
                self.journal.attempt.settle(number, Fate::InDoubt, None);
                self.counts.add(flight.tool, Status::Cancelled);
            } else if !flight.is_reused {
                self.counts.add(flight.tool, Status::Blocked);
            }
        }
        for request in queued {
            self.counts
                .add(self.flight_of(request).tool, Status::Blocked);
        }
    }

    pub(super) fn pending<'a>(
        &self,
        queued: impl Iterator<Item = &'a Request>,
        timers: u32,
    ) -> Vec<PendingCall> {
        let in_flight = self
            .in_flight
            .iter()
            .map(|(&id, flight)| flight.pending(id));
        let queued = queued.map(|request| self.flight_of(request).pending(request.id));
        let timers = (1..=timers).map(|number| PendingCall {
            id: format!("timer{number}"),
            method: "sleep",
            tool: None,
        });
        in_flight
            .chain(queued)
            .chain(timers)
            .take(MAX_PENDING_SHOWN)
            .collect()
    }

    fn flight_of(&self, request: &Request) -> Flight {
        let (target, callee) = self.resolve(request);
        Flight::new(target.as_ref(), callee.as_ref())
    }
}

fn may_have_effect(callee: &Callee) -> bool {
    !callee.route().is_some_and(Route::is_replay_safe)
}
