//! A cell's life under any order of events, with no process and no clock.

use std::collections::HashSet;

use codemode_protocol::frames::Decoder;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::clock::AUDIT_GAP;

#[derive(Debug, Clone)]
enum Step {
    /// What an honest worker would send, so it is skipped when it is not the worker's turn.
    Says(ToHost, &'static str),
    Calls,
    Blurts(ToHost),
    Reply(usize),
    Answer,
    Resume,
    Pass {
        milliseconds: u64,
        spinning: bool,
    },
    Lost,
    CannotStop,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let rest = (
        prop::bool::weighted(0.3),
        prop::option::of(0..300_u32),
        prop::bool::weighted(0.1),
    );
    let idle = rest.prop_map(|(yielded, next_timer_ms, large)| {
        ToHost::Idle(IdleState {
            heap_bytes: if large { usize::MAX } else { 0 },
            timers: 0,
            next_timer_ms,
            yielded,
        })
    });
    let query = ToHost::Query {
        method: String::new(),
        target: Vec::new(),
    };
    let step = prop_oneof![
        60 => Just(Step::Calls),
        50 => idle.clone().prop_map(|idle| Step::Says(idle, "")),
        10 => Just(Step::Says(ToHost::Text, "some words")),
        10 => Just(Step::Says(query, "1")),
        1 => Just(Step::Says(ToHost::Done, "1")),
        1 => idle.prop_map(Step::Blurts),
        50 => any::<usize>().prop_map(Step::Reply),
        30 => Just(Step::Answer),
        30 => Just(Step::Resume),
        60 => (0..150_u64, any::<bool>())
            .prop_map(|(milliseconds, spinning)| Step::Pass { milliseconds, spinning }),
        1 => Just(Step::Lost),
        1 => Just(Step::CannotStop),
    ];
    prop::collection::vec(step, 0..200)
}

struct FakeClock {
    now: Instant,
    processor_time: Duration,
}

impl FakeClock {
    fn at(now: Instant) -> Self {
        Self {
            now,
            processor_time: Duration::ZERO,
        }
    }

    fn advance(&mut self, wall_time: Duration, processor_time: Duration) {
        self.now += wall_time;
        self.processor_time += processor_time;
    }
}

impl Clock for FakeClock {
    fn now(&self) -> Instant {
        self.now
    }

    fn processor_time(&self) -> Option<Duration> {
        Some(self.processor_time)
    }
}

/// What the outside has seen, from effects alone.
#[derive(Default)]
struct World {
    resting: bool,
    asking: bool,
    frozen: bool,
    killed: bool,
    ended: bool,
    made: u32,
    reported: u32,
    in_flight: Vec<Call>,
    settled: HashSet<u32>,
    output_bytes: usize,
    spun: Duration,
}

impl World {
    fn see(&mut self, effect: Effect, limits: &Limits) {
        assert!(!self.ended, "{effect:?} after the end");
        match effect {
            Effect::Report(Event::Call(call)) => {
                self.reported += 1;
                assert_eq!(
                    call.request().id,
                    self.reported,
                    "calls come once and in order"
                );
                self.in_flight.push(call);
                assert!(
                    self.in_flight.len() <= limits.pending_calls
                        && self.reported as usize <= limits.total_calls
                );
            }
            Effect::Report(Event::Output(output)) => {
                self.output_bytes += serde_json::to_vec(&output).unwrap().len();
                assert!(self.output_bytes <= limits.output_bytes);
            }
            Effect::Report(Event::Query(_)) => self.asking = true,
            Effect::Report(Event::Suspended(_)) => assert!(self.frozen),
            Effect::Report(Event::Ended(_)) => self.ended = true,
            Effect::Report(event) => panic!("{event:?} was not asked for"),
            Effect::Send(frame) => {
                assert!(
                    !self.frozen && (self.resting || self.asking),
                    "the host speaks only in its turn"
                );
                self.resting = false;
                self.asking = false;
                let mut decoder = Decoder::new(usize::MAX, usize::MAX);
                decoder.room().extend(frame);
                if let (ToWorker::Wake(replies), _) = decoder.next_frame().unwrap().unwrap() {
                    assert!(
                        replies.iter().all(|reply| self.settled.remove(&reply.id)),
                        "a reply is delivered once"
                    );
                }
            }
            Effect::Stop => assert!(!std::mem::replace(&mut self.frozen, true)),
            Effect::Resume => {
                assert!(std::mem::take(&mut self.frozen));
                self.spun = Duration::ZERO;
            }
            Effect::Kill => self.killed = true,
            Effect::Distrust => {}
        }
    }

    fn input(&mut self, step: Step, clock: &mut FakeClock) -> Option<Input> {
        let may_speak = !self.resting && !self.asking;
        Some(match step {
            Step::Calls if may_speak => {
                self.made += 1;
                Input::Message(
                    ToHost::Call {
                        id: self.made,
                        method: String::new(),
                        target: Vec::new(),
                    },
                    b"{}".into(),
                )
            }
            Step::Says(message, body) if may_speak => {
                self.resting = matches!(message, ToHost::Idle(_));
                Input::Message(message, body.into())
            }
            Step::Blurts(message) if !may_speak => Input::Message(message, Vec::new()),
            Step::Reply(index) if !self.in_flight.is_empty() => {
                let call = self.in_flight.remove(index % self.in_flight.len());
                self.settled.insert(call.request().id);
                Input::Reply(call, Ok("1".into()))
            }
            Step::Answer => Input::Answer {
                reply: Ok("1".into()),
                cost: Some(Duration::from_millis(5)),
            },
            Step::Resume => Input::Resume {
                patience: Duration::from_millis(2000),
            },
            Step::Pass {
                milliseconds,
                spinning,
            } => {
                let span = Duration::from_millis(milliseconds);
                let used = if spinning && !self.frozen {
                    span
                } else {
                    Duration::ZERO
                };
                clock.advance(span, used);
                self.spun += used;
                Input::Tick
            }
            Step::Lost => Input::Lost(Death::Killed),
            Step::CannotStop => Input::Violation("it cannot be stopped".into()),
            _ => return None,
        })
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_invariants_hold_in_any_order(steps in steps(), suspend_on_calls: bool) {
        let timeout = Duration::from_millis(400);
        let limits = Limits {
            timeout,
            pending_calls: 2,
            total_calls: 12,
            output_bytes: 120,
            ..Limits::default()
        };
        let mut clock = FakeClock::at(Instant::now());
        let mut world = World::default();
        let program = Program { limits, suspend_on_calls, ..Program::new("") };
        let mut life = Life::new(&program, clock.now);
        for step in steps {
            let Some(input) = world.input(step, &mut clock) else { continue };
            life.step(input, &clock);
            while let Some(effect) = life.take_effect() {
                world.see(effect, &limits);
            }
            prop_assert_eq!(world.ended, world.killed);
            let can_run = !world.ended && !world.frozen;
            prop_assert_eq!(life.deadline().is_some(), can_run, "a worker that can run is watched");
            let most = timeout + AUDIT_GAP + Duration::from_millis(300);
            prop_assert!(!can_run || world.spun <= most);
        }
    }
}

#[test]
fn a_worker_that_cannot_be_stopped_is_not_reported_as_suspended() {
    let clock = FakeClock::at(Instant::now());
    let mut life = Life::new(&Program::new(""), clock.now);
    let yielded = IdleState {
        yielded: true,
        ..IdleState::default()
    };
    life.step(Input::Message(ToHost::Idle(yielded), Vec::new()), &clock);
    assert!(matches!(life.take_effect(), Some(Effect::Stop)));

    life.step(Input::Violation("it cannot be stopped".into()), &clock);
    let effects = Vec::from(life.effects);
    let [
        Effect::Distrust,
        Effect::Kill,
        Effect::Report(Event::Ended(Err(failure))),
    ] = &effects[..]
    else {
        panic!("{effects:?}");
    };
    assert_eq!(failure.code, Some(ErrorCode::RuntimeUnavailable));
}

/// Lets time pass for a busy guest that gets this share of a processor, and says when and why its
/// cell ends.
fn starve(percent: u32, pause: Duration) -> (Duration, String) {
    let limits = Limits {
        timeout: Duration::from_secs(1),
        ..Limits::default()
    };
    let began = Instant::now();
    let mut clock = FakeClock::at(began + pause);
    let mut life = Life::new(
        &Program {
            limits,
            ..Program::new("")
        },
        began,
    );
    while let Some(deadline) = life.deadline() {
        let span = deadline.saturating_duration_since(clock.now);
        clock.advance(span, span * percent / 100);
        life.step(Input::Tick, &clock);
    }
    match life.effects.pop_back() {
        Some(Effect::Report(Event::Ended(Err(failure)))) => (clock.now - began, failure.message),
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_limit_is_on_processor_time_and_ten_times_that_on_the_wall() {
    for (percent, pause, seconds, message) in [
        (100, 0, 1, "computed for more than"),
        (25, 0, 4, "computed for more than"),
        (5, 0, 10, "computed for only 499 ms"),
        // The host slept for an hour, of which the guest is charged the time up to its first
        // audit.
        (0, 3600, 3609, "computed for only 0 ms"),
    ] {
        let (lasted, said) = starve(percent, Duration::from_secs(pause));
        assert_eq!(lasted.as_secs(), seconds, "{said}");
        assert!(said.contains(message), "{said}");
    }
}
