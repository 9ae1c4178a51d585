//! A cell's life: one enum, and one function for its transitions. There is no process or clock in
//! here.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use codemode_advice::limits as advice;
use codemode_protocol::frames::{self, IdleState, ToHost, ToWorker};
use codemode_protocol::{Death, ErrorCode, Failure, failures};
use serde_json::value::RawValue;

use crate::clock::{Clock, Slice};
use crate::event::{Call, Event, Output, Pause, Query, Reply, Request};
use crate::ledger::{self, Breach, Ledger};
use crate::program::{Limits, Program};

const OUT_OF_TURN: Breach = Breach::Protocol("it spoke out of turn");

/// A replay may run on a slower machine, so each of its turns has this many times the timeout.
const REPLAY_TIME_FACTOR: u32 = 2;

#[derive(Debug)]
pub(crate) struct Life {
    phase: Phase,
    limits: Limits,
    suspend_on_calls: bool,
    reports_turns: bool,
    is_replayed: bool,
    ledger: Ledger,
    effects: VecDeque<Effect>,
    /// This is the guest's word, and good only for advice.
    pub has_dropped_work: bool,
}

#[derive(Debug, Clone, Copy)]
enum Phase {
    /// The worker is at work, and its clock runs.
    Busy {
        slice: Slice,
        since: Instant,
        with: Work,
    },
    /// The guest waits for calls or timers, which costs it no time.
    Idle { slice: Slice, waiting: Waiting },
    /// A replayed guest is idle, and is woken only when the replay says so.
    Held { slice: Slice, waiting: Waiting },
    /// The worker is stopped. Its calls go on, and their replies are held.
    Suspended { waiting: Waiting },
    /// The worker is killed.
    Ended,
}

/// `calls_before` counts the calls that the guest had made when it was last woken.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Work {
    Parsing,
    Guest { calls_before: u32 },
    Query { calls_before: u32, asked: Instant },
    Collecting,
}

/// What an idle guest has said of itself.
#[derive(Debug, Clone, Copy)]
struct Waiting {
    state: IdleState,
    next_timer: Option<Instant>,
}

impl Waiting {
    fn new(state: IdleState, now: Instant) -> Self {
        let next_timer = state
            .next_timer_ms
            .map(|delay| now + Duration::from_millis(delay.into()));
        Self { state, next_timer }
    }
}

#[derive(Debug)]
pub(crate) enum Input {
    Message(ToHost, Vec<u8>),
    Reply(Call, Reply),
    Answer {
        reply: Reply,
        /// The host's processor time, if it is known.
        cost: Option<Duration>,
    },
    Resume {
        patience: Duration,
    },
    Wake {
        replies: usize,
    },
    GoLive {
        patience: Duration,
        was_suspended: bool,
    },
    /// Time has passed, or there is nothing more to read for now.
    Tick,
    Lost(Death),
    Violation(String),
}

#[derive(Debug)]
pub(crate) enum Effect {
    Report(Event),
    Send(Vec<u8>),
    Stop,
    Resume,
    Distrust,
    Kill,
}

impl Life {
    pub(crate) fn new(program: &Program, now: Instant) -> Self {
        let Program {
            limits,
            suspend_on_calls,
            unqueued_method,
            reports_turns,
            is_replayed,
            ..
        } = *program;
        let factor = if is_replayed { REPLAY_TIME_FACTOR } else { 1 };
        let timeout = limits.timeout.saturating_mul(factor);
        let slice = Slice::new(timeout, timeout, now, Duration::ZERO);
        let phase = Phase::Busy {
            slice,
            since: now,
            with: Work::Guest { calls_before: 0 },
        };
        Self {
            phase,
            limits,
            suspend_on_calls,
            reports_turns: reports_turns || is_replayed,
            is_replayed,
            ledger: Ledger::new(limits, unqueued_method),
            effects: VecDeque::new(),
            has_dropped_work: false,
        }
    }

    pub(crate) fn step(&mut self, input: Input, clock: &impl Clock) {
        if matches!(self.phase, Phase::Ended) {
            return;
        }
        self.phase = match self.transition(input, clock) {
            Ok(phase) => phase,
            Err(Breach::Limit(failure)) => self.end(Err(failure)),
            Err(Breach::Protocol(what)) => self.distrust(what),
        };
        while !matches!(self.phase, Phase::Ended)
            && let Some(call) = self.ledger.admit()
        {
            self.report(Event::Call(call));
        }
    }

    pub(crate) fn take_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    /// When the next [`Input::Tick`] is due.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        match self.phase {
            Phase::Busy { slice, .. } | Phase::Held { slice, .. } => Some(slice.audit),
            Phase::Idle { slice, waiting } => [slice.audit, slice.ends]
                .into_iter()
                .chain(waiting.next_timer)
                .min(),
            Phase::Suspended { .. } | Phase::Ended => None,
        }
    }

    pub(crate) fn is_held(&self) -> bool {
        matches!(self.phase, Phase::Held { .. }) && self.effects.is_empty()
    }

    pub(crate) fn queued(&self) -> impl Iterator<Item = &Request> {
        let admitted = self.effects.iter().filter_map(|effect| match effect {
            Effect::Report(Event::Call(call)) => Some(call.request()),
            _ => None,
        });
        admitted.chain(self.ledger.queued())
    }

    fn transition(&mut self, input: Input, clock: &impl Clock) -> Result<Phase, Breach> {
        let now = clock.now();
        Ok(match (self.phase, input) {
            (Phase::Busy { slice, since, with }, Input::Message(message, body)) => {
                match (with, message) {
                    (Work::Guest { calls_before }, ToHost::Idle(state)) => {
                        let has_called = self.ledger.calls_made() > calls_before;
                        self.fall_idle(
                            slice.was_busy(since, now),
                            Waiting::new(state, now),
                            has_called,
                            now,
                        )
                    }
                    (Work::Collecting, ToHost::Idle(state))
                        if self.is_too_large_to_suspend(state) =>
                    {
                        let message = advice::too_large_to_suspend(
                            state.heap_bytes,
                            self.limits.snapshot_bytes,
                        );
                        self.end(Err(Failure::new(ErrorCode::SnapshotLimitExceeded, message)))
                    }
                    (Work::Collecting, ToHost::Idle(state)) => {
                        self.suspend(slice, Waiting::new(state, now), now)
                    }
                    (Work::Guest { .. }, ToHost::Done) => self.end(Ok(self.ledger.value(body)?)),
                    (_, ToHost::Failed { code, message }) => {
                        let mut failure = failures::of_guest(message);
                        failure.code = code;
                        self.end(Err(failure))
                    }
                    (with, message) => Phase::Busy {
                        slice,
                        since,
                        with: self.receive(with, message, body, now)?,
                    },
                }
            }
            (_, Input::Message(..)) => return Err(OUT_OF_TURN),

            (
                Phase::Busy {
                    slice,
                    since,
                    with:
                        Work::Query {
                            calls_before,
                            asked,
                        },
                },
                Input::Answer { reply, cost },
            ) => {
                let slice = slice
                    .was_busy(since, now)
                    .was_answered(cost.unwrap_or(now - asked));
                let slice = slice.audited(clock).map_err(Breach::Limit)?;
                let (fulfilled, text) = ledger::reply_text(reply);
                self.send(&ToWorker::Answer { fulfilled }, text.as_bytes());
                Phase::Busy {
                    slice,
                    since: now,
                    with: Work::Guest { calls_before },
                }
            }
            (phase, Input::Reply(call, reply)) => {
                self.ledger.settle(call, reply)?;
                phase
            }

            (Phase::Busy { slice, since, with }, Input::Tick) => {
                let slice = slice
                    .was_busy(since, now)
                    .audited(clock)
                    .map_err(Breach::Limit)?;
                Phase::Busy {
                    slice,
                    since: now,
                    with,
                }
            }
            (Phase::Idle { slice, waiting }, Input::Tick) if now >= slice.ends => {
                self.suspend(slice, waiting, now)
            }
            (Phase::Idle { slice, waiting }, Input::Tick) => {
                let slice = slice.audited(clock).map_err(Breach::Limit)?;
                self.wake_if_due(slice, waiting, now)
            }
            (Phase::Suspended { waiting }, Input::Resume { patience }) => {
                self.effects.push_back(Effect::Resume);
                let slice = Slice::starting(self.limits.timeout, patience, clock);
                self.wake_if_due(slice, waiting, now)
            }

            (Phase::Held { slice, waiting }, Input::Tick) => {
                let slice = slice.audited(clock).map_err(Breach::Limit)?;
                Phase::Held { slice, waiting }
            }
            (Phase::Held { .. }, Input::Wake { replies }) => {
                let timeout = self.limits.timeout.saturating_mul(REPLAY_TIME_FACTOR);
                self.wake(Slice::starting(timeout, timeout, clock), replies, now)
            }
            (
                Phase::Held { waiting, .. },
                Input::GoLive {
                    patience,
                    was_suspended,
                },
            ) => {
                self.is_replayed = false;
                let slice = Slice::starting(self.limits.timeout, patience, clock);
                if was_suspended {
                    self.wake_if_due(slice, waiting, now)
                } else {
                    self.fall_idle(slice, waiting, false, now)
                }
            }

            (
                Phase::Busy {
                    with: Work::Parsing,
                    ..
                },
                Input::Lost(Death::Crashed),
            ) => {
                self.effects.push_back(Effect::Distrust);
                self.end(Err(Failure::new(
                    ErrorCode::InvalidInput,
                    advice::PARSER_CRASHED,
                )))
            }
            (_, Input::Lost(death)) => self.distrust(&death.to_string()),
            (_, Input::Violation(what)) => self.distrust(&what),
            // The input does not apply in this phase.
            (phase, _) => phase,
        })
    }

    /// Takes a message after which the worker is still busy.
    fn receive(
        &mut self,
        work: Work,
        message: ToHost,
        body: Vec<u8>,
        now: Instant,
    ) -> Result<Work, Breach> {
        let output = match (work, message) {
            (Work::Guest { calls_before: 0 }, ToHost::Parsing(true)) => return Ok(Work::Parsing),
            (Work::Parsing, ToHost::Parsing(false)) => return Ok(Work::Guest { calls_before: 0 }),
            (Work::Guest { .. }, ToHost::Call { id, method, target }) => {
                self.ledger.queue(Request {
                    id,
                    method,
                    target,
                    input: ledger::json(body)?,
                })?;
                return Ok(work);
            }
            (Work::Guest { calls_before }, ToHost::Query { method, target }) => {
                let request = Request {
                    id: 0,
                    method,
                    target,
                    input: ledger::json(body)?,
                };
                self.report(Event::Query(Query {
                    request,
                    cost: None,
                }));
                return Ok(Work::Query {
                    calls_before,
                    asked: now,
                });
            }
            (Work::Guest { .. }, ToHost::Read) => {
                self.report(Event::Read(ledger::readings(&body)?));
                return Ok(work);
            }
            (Work::Guest { .. }, ToHost::DropsWork) if !self.has_dropped_work => {
                self.has_dropped_work = true;
                return Ok(work);
            }
            (Work::Guest { .. }, ToHost::Text) => Output::Text {
                text: ledger::text(body)?,
            },
            (Work::Guest { .. }, ToHost::Json) => Output::Json {
                value: ledger::json(body)?,
            },
            (Work::Guest { .. }, ToHost::Image { mime_type }) => Output::Image {
                mime_type,
                data: ledger::text(body)?,
            },
            _ => return Err(OUT_OF_TURN),
        };
        let output = self.ledger.write(output)?;
        self.report(Event::Output(output));
        Ok(work)
    }

    fn fall_idle(
        &mut self,
        slice: Slice,
        waiting: Waiting,
        has_called: bool,
        now: Instant,
    ) -> Phase {
        if self.reports_turns {
            self.report(Event::Idle(waiting.next_timer));
        }
        if self.is_replayed {
            Phase::Held { slice, waiting }
        } else if waiting.state.yielded || (self.suspend_on_calls && has_called) {
            self.suspend(slice, waiting, now)
        } else if self.ledger.has_calls() || waiting.next_timer.is_some() {
            Phase::Idle { slice, waiting }
        } else {
            self.end(Err(failures::of_guest(advice::STUCK)))
        }
    }

    fn wake_if_due(&mut self, slice: Slice, waiting: Waiting, now: Instant) -> Phase {
        let is_timer_due = waiting.next_timer.is_some_and(|timer| timer <= now);
        if !(waiting.state.yielded || self.ledger.has_replies() || is_timer_due) {
            return Phase::Idle { slice, waiting };
        }
        self.wake(slice, usize::MAX, now)
    }

    fn wake(&mut self, slice: Slice, most_replies: usize, now: Instant) -> Phase {
        let (frame, replies) = self.ledger.deliver(most_replies);
        self.effects.push_back(Effect::Send(frame));
        if self.reports_turns && !self.is_replayed {
            self.report(Event::Woken(replies));
        }
        Phase::Busy {
            slice,
            since: now,
            with: Work::Guest {
                calls_before: self.ledger.calls_made(),
            },
        }
    }

    fn suspend(&mut self, slice: Slice, waiting: Waiting, now: Instant) -> Phase {
        if self.is_too_large_to_suspend(waiting.state) {
            // Some of that may be garbage, and only the live heap counts.
            self.send(&ToWorker::Collect, &[]);
            return Phase::Busy {
                slice,
                since: now,
                with: Work::Collecting,
            };
        }
        let IdleState {
            yielded, timers, ..
        } = waiting.state;
        self.effects.push_back(Effect::Stop);
        self.report(Event::Suspended(Pause { yielded, timers }));
        Phase::Suspended { waiting }
    }

    fn is_too_large_to_suspend(&self, state: IdleState) -> bool {
        state.heap_bytes > self.limits.snapshot_bytes
    }

    fn distrust(&mut self, why: &str) -> Phase {
        // A worker that could not be stopped is not suspended.
        self.effects
            .retain(|effect| !matches!(effect, Effect::Report(Event::Suspended(_))));
        self.effects.push_back(Effect::Distrust);
        self.end(Err(Failure::new(
            ErrorCode::RuntimeUnavailable,
            advice::worker_is_lost(why),
        )))
    }

    fn end(&mut self, outcome: Result<Option<Box<RawValue>>, Failure>) -> Phase {
        self.effects.push_back(Effect::Kill);
        self.report(Event::Ended(outcome));
        Phase::Ended
    }

    fn send(&mut self, head: &ToWorker, body: &[u8]) {
        let mut frame = Vec::new();
        frames::encode(&mut frame, head, [body]);
        self.effects.push_back(Effect::Send(frame));
    }

    fn report(&mut self, event: Event) {
        self.effects.push_back(Effect::Report(event));
    }
}

#[cfg(test)]
mod tests;
