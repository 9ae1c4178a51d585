//! Drives a cell's [`Life`] with a real worker and a real clock.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use codemode_executor::{Alarm, Executor};

use crate::clock::Clock;
use crate::event::{Call, Event, Query, Reply, Request};
use crate::life::{Effect, Input, Life};
use crate::link::{Link, Received};
use crate::program::Program;

/// One running program. Dropping it kills the worker.
///
/// Limits are enforced while [`next`](Self::next) is awaited, so keep awaiting it unless the cell
/// is suspended.
#[derive(Debug)]
pub struct Cell {
    life: Life,
    /// `None` once the worker is killed.
    link: Option<Link>,
    alarm: Alarm,
}

impl Cell {
    pub(crate) fn new(executor: &Executor, link: Link, program: &Program) -> Self {
        let now = Instant::now();
        let life = Life::new(program, now);
        let alarm = Alarm::new(&executor.into(), life.deadline().unwrap_or(now));
        Self {
            life,
            link: Some(link),
            alarm,
        }
    }

    /// The next event. Nothing is lost if this future is dropped. After [`Event::Ended`] it never
    /// resolves.
    pub async fn next(&mut self) -> Event {
        poll_fn(|context| self.poll_next(context)).await
    }

    /// Settles a call. The guest sees it when it is next idle and not suspended.
    pub fn reply(&mut self, call: Call, reply: Reply) {
        self.step(Input::Reply(call, reply));
    }

    /// Unblocks the guest.
    pub fn answer(&mut self, query: Query, reply: Reply) {
        self.step(Input::Answer {
            reply,
            cost: query.cost,
        });
    }

    /// Continues a suspended cell with a new time budget. It suspends again if it is idle after
    /// `patience`.
    pub fn resume(&mut self, patience: Duration) {
        self.step(Input::Resume { patience });
    }

    /// Whether a [replayed](Program::is_replayed) guest is idle, with no event left to report.
    #[doc(hidden)]
    pub fn is_held(&self) -> bool {
        self.life.is_held()
    }

    /// Wakes a held guest, as an [`Event::Woken`] with this number once did.
    #[doc(hidden)]
    pub fn wake(&mut self, replies: usize) {
        self.step(Input::Wake { replies });
    }

    /// Ends the replay of a held guest. If it `was_suspended` at this point, it goes on as after
    /// [`resume`](Self::resume).
    #[doc(hidden)]
    pub fn go_live(&mut self, patience: Duration, was_suspended: bool) {
        self.step(Input::GoLive {
            patience,
            was_suspended,
        });
    }

    /// The calls that the guest has made and that were not yet reported as events, in order.
    pub fn queued(&self) -> impl Iterator<Item = &Request> {
        self.life.queued()
    }

    /// Whether the guest ended while timers that had work to do were still set.
    #[doc(hidden)]
    pub fn has_dropped_work(&self) -> bool {
        self.life.has_dropped_work
    }

    fn step(&mut self, input: Input) {
        self.life.step(input, &self.link);
    }

    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Event> {
        let mut has_read_all = false;
        loop {
            if let Some(event) = self.apply_effects() {
                return Poll::Ready(event);
            }
            let Some(link) = &mut self.link else {
                return Poll::Pending;
            };
            // A write fails when the worker is gone, and reading then finds its last words or its
            // end.
            let _ = link.poll_flush(context);
            let input = if has_read_all {
                let Some(deadline) = self.life.deadline() else {
                    return Poll::Pending;
                };
                ready!(self.alarm.poll_until(context, deadline));
                Input::Tick
            } else {
                match link.poll_receive(context) {
                    Poll::Ready(Received::Frame(head, body)) => Input::Message(head, body),
                    Poll::Ready(Received::Garbage(error)) => {
                        Input::Violation(format!("it sent {error}"))
                    }
                    Poll::Ready(Received::End) => {
                        Input::Lost(ready!(link.worker.poll_death(context)))
                    }
                    Poll::Pending => {
                        has_read_all = true;
                        Input::Tick
                    }
                }
            };
            self.step(input);
        }
    }

    /// Does what the life has decided, up to the next event.
    fn apply_effects(&mut self) -> Option<Event> {
        while let Some(effect) = self.life.take_effect() {
            let mut applied = Ok(());
            match (effect, &mut self.link) {
                (Effect::Report(event), _) => return Some(event),
                (_, None) => {}
                (Effect::Send(_), Some(link)) if link.is_behind() => {
                    applied = Err(io::Error::other("it spoke before it had read its input"));
                }
                (Effect::Send(frame), Some(link)) => link.send(frame),
                (Effect::Stop, Some(link)) => applied = link.worker.stop(),
                (Effect::Resume, Some(link)) => applied = link.worker.resume(),
                (Effect::Distrust, Some(link)) => link.worker.distrust(),
                (Effect::Kill, link) => *link = None,
            }
            if let Err(error) = applied {
                self.step(Input::Violation(error.to_string()));
            }
        }
        None
    }
}

impl Clock for Option<Link> {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn processor_time(&self) -> Option<Duration> {
        self.as_ref()?.worker.processor_time()
    }
}
