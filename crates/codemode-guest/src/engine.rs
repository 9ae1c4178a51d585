//! A ready context, and the loop that runs one cell in it.

use std::time::Duration;

use codemode_advice::guest as advice;
use codemode_protocol::frames::{IdleState, Reported, Settled, Syntax, ToHost, ToWorker};
use codemode_protocol::{ErrorCode, Failure};
use rquickjs::promise::PromiseState;
use rquickjs::{CatchResultExt, Context, Ctx, Function, Object, Promise, Result, Runtime, Value};

use crate::blame::blame;
use crate::compile::compile;
use crate::decode::decode;
use crate::encode::Encoder;
use crate::heap::Heap;
use crate::natives::Natives;
use crate::outside::{Outside, has_time_to_spare, outside, set_outside};
use crate::races::{Races, TimedWork};
use crate::rejections::Rejections;
use crate::{chance, json, library, port, readings, sort};

/// It uses what most cells do.
const REHEARSED_CELL: &[u8] =
    b"const a = (b) => b.c ?? 1; return a(await Object.assign({}, { c: [1, 'd'] }))";

/// Busy waiting counts as the cell's own time, so it gets a small part of that.
const BUSY_WAITING_DIVISOR: u32 = 20;

/// A JavaScript engine with all of its globals, and no cell's code yet. It is never freed.
pub struct Engine {
    runtime: Runtime,
    ctx: Ctx<'static>,
    heap: &'static Heap,
    natives: &'static Natives<'static>,
    rejections: Rejections,
    /// What the prelude returned.
    set_up: Option<Function<'static>>,
}

impl Engine {
    /// Makes an engine on this thread, which must have twice `stack_bytes` of stack left, since the
    /// engine checks its depth between calls only. The `prelude` is the embedder's JavaScript,
    /// and may be empty.
    ///
    /// # Errors
    /// The prelude threw, or the engine could not be made.
    pub fn new(
        outside: &'static dyn Outside,
        stack_bytes: usize,
        prelude: &str,
    ) -> std::result::Result<Self, String> {
        set_outside(outside);
        let heap = Heap::leak();
        let runtime = Runtime::new_with_alloc(heap).map_err(|error| error.to_string())?;
        runtime.set_max_stack_size(stack_bytes);
        let rejections = Rejections::track(&runtime);
        let context = Box::leak(Box::new(
            Context::full(&runtime).map_err(|error| error.to_string())?,
        ));
        // SAFETY: the context is never freed. The lock that `from_raw` asks for keeps other threads
        // out, and an `Engine` cannot leave this one.
        let ctx: Ctx<'static> = context.with(|ctx| unsafe { Ctx::from_raw(ctx.as_raw()) });

        // This is no time limit, since many built-ins never call it. It is a chance for chores
        // while a guest computes.
        let interrupted = ctx.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || {
            port::flush();
            heap.pace_collector(&interrupted);
            false
        })));

        let installed = install_globals(&ctx, heap, prelude).catch(&ctx);
        let (natives, set_up) =
            installed.map_err(|error| format!("the prelude failed: {error}"))?;
        ctx.run_gc();
        Ok(Self {
            runtime,
            ctx,
            heap,
            natives,
            rejections,
            set_up,
        })
    }

    /// Takes the page faults that a fresh fork of this engine would take in its first moments.
    pub fn warm_up(&self) {
        self.heap.prefault();
        self.rehearse_while(has_time_to_spare);
    }

    /// Runs a few words of our own, which leave nothing behind, to bring the program's code in.
    pub fn rehearse(&self) {
        self.rehearse_while(|| true);
    }

    fn rehearse_while(&self, goes_on: impl Fn() -> bool) {
        if goes_on() {
            port::rehearse();
            readings::start(&[], Reported::Nothing);
            let _ = decode(&self.ctx, br#"{"a":["b\n",1]}"#);
        }
        if goes_on()
            && let Ok(compiled) = compile(
                &self.ctx,
                &String::from_utf8_lossy(REHEARSED_CELL),
                Syntax::JavaScript,
            )
            && goes_on()
        {
            let _ = self.evaluate(&compiled.main, Duration::ZERO);
        }
    }

    /// Waits for a cell, runs it with a heap of at most `memory_bytes`, and exits.
    pub fn run(&self, memory_bytes: usize) -> ! {
        self.heap.set_limit(memory_bytes);
        self.heap.pace_collector(&self.ctx);
        let (
            ToWorker::Start {
                syntax,
                timeout_ms,
                setup_bytes,
                readings_bytes,
                reported,
            },
            body,
        ) = port::receive()
        else {
            outside().exit()
        };
        let (setup, rest) = body.split_at(setup_bytes);
        let (recorded, code) = rest.split_at(readings_bytes);
        readings::start(recorded, reported);
        chance::start();
        let code = (self.natives.code).get_or_init(|| String::from_utf8_lossy(code).into());
        let timeout = Duration::from_millis(timeout_ms.into());
        outside().allow_busy_waiting(timeout / BUSY_WAITING_DIVISOR);
        match self.run_cell(setup, code, syntax, timeout) {
            Ok(value) => port::send(&ToHost::Done, &value),
            Err(failure) => port::fail(failure),
        }
        outside().exit()
    }

    /// Waits for a cell, and fails it without a look at it.
    pub fn refuse(&self, failure: Failure) -> ! {
        // Without this the answer could be lost to a broken pipe.
        port::receive();
        port::fail(failure)
    }

    fn run_cell(
        &self,
        setup: &[u8],
        code: &str,
        syntax: Syntax,
        linger: Duration,
    ) -> std::result::Result<Vec<u8>, Failure> {
        if let Err(error) = self.set_up(setup, code).catch(&self.ctx) {
            return Err(Failure::new(
                ErrorCode::InternalError,
                advice::setup_failed(&error.to_string()),
            ));
        }
        let compiled = compile(&self.ctx, code, syntax)?;
        self.evaluate(&compiled.main, linger)
            .map_err(|error| blame(&self.ctx, self.natives, error, code, &compiled.origins))
    }

    fn set_up(&self, setup: &[u8], code: &str) -> Result<()> {
        if Races::may_start_in(code) {
            self.natives.races.watch(&self.runtime, &self.ctx)?;
        }
        match &self.set_up {
            Some(set_up) if !setup.is_empty() => set_up.call((decode(&self.ctx, setup)?,)),
            _ => Ok(()),
        }
    }

    /// Runs until the value is ready and every call has settled, and gives the value as JSON.
    ///
    /// Code that returns nothing has often left a `main()` running. So it also gets the timers that
    /// are due within `linger`.
    fn evaluate(&self, main: &Function<'static>, linger: Duration) -> Result<Vec<u8>> {
        let outcome: Promise<'static> = main.call(())?;
        let is_unsettled = || {
            self.natives.pending.borrow().holds_cell() || outcome.state() == PromiseState::Pending
        };
        self.run_while(&outcome, is_unsettled)?;
        let value: Value<'static> = outcome
            .result()
            .unwrap_or(Err(rquickjs::Error::WouldBlock))?;
        if value.is_undefined() && self.has_timers() {
            let last = readings::timer_time() + linger;
            let is_due = || self.natives.pending.borrow().timers.has_one_due(last);
            let is_awaited = || self.natives.timed_work(&self.ctx) == TimedWork::Awaited;
            self.run_while(&outcome, || is_unsettled() || (is_due() && is_awaited()))?;
        }
        let json = self.natives.encode_output(&self.ctx, value)?;
        // Reading the value ran its getters, which may have made calls of their own.
        self.run_while(&outcome, is_unsettled)?;
        self.rejections.throw_first(&self.ctx)?;
        if self.natives.timed_work(&self.ctx) != TimedWork::None {
            port::post(&ToHost::DropsWork, &[]);
        }
        Ok(json)
    }

    fn run_while(&self, outcome: &Promise<'static>, goes_on: impl Fn() -> bool) -> Result<()> {
        self.run_jobs(outcome)?;
        while goes_on() {
            let (replies, body) = self.wait_for_host()?;
            let woken_at = self.has_timers().then(readings::timer_time);
            self.deliver(replies, body, outcome)?;
            while let Some(woken_at) = woken_at
                && goes_on()
                && let Some(callback) = self.due_timer(woken_at)
            {
                callback.call::<_, ()>(())?;
                self.run_jobs(outcome)?;
            }
        }
        Ok(())
    }

    fn has_timers(&self) -> bool {
        self.natives.pending.borrow().timers.count() > 0
    }

    fn due_timer(&self, by: Duration) -> Option<Function<'static>> {
        self.natives.pending.borrow_mut().timers.take_due(by)
    }

    /// Runs promise jobs, and throws if the cell has thrown.
    fn run_jobs(&self, outcome: &Promise<'static>) -> Result<()> {
        if let Err(job) = self.ctx.drain_jobs() {
            return Err(self.ctx.throw(job.into_value(&self.ctx)?));
        }
        outcome.result::<Value<'_>>().transpose().map(drop)
    }

    /// Says that the guest is idle, and gives the replies with which the host wakes it.
    fn wait_for_host(&self) -> Result<(Vec<Settled>, Vec<u8>)> {
        if !self.natives.pending.borrow().holds_cell() && !self.has_timers() {
            // The cell is stuck, and a rejection that nobody saw is the likely cause.
            self.rejections.throw_first(&self.ctx)?;
        }
        readings::report();
        loop {
            port::send(&ToHost::Idle(self.idle_state()), &[]);
            match port::receive() {
                (ToWorker::Wake(replies), body) => return Ok((replies, body)),
                _ => self.ctx.run_gc(),
            }
        }
    }

    fn idle_state(&self) -> IdleState {
        let pending = self.natives.pending.borrow();
        IdleState {
            heap_bytes: self.heap.used(),
            timers: pending.timers.count(),
            next_timer_ms: pending.timers.milliseconds_to_next(),
            yielded: !pending.yields.is_empty(),
        }
    }

    /// Each reply has its full effect before the next, so it does not matter which come together.
    fn deliver(
        &self,
        replies: Vec<Settled>,
        body: Vec<u8>,
        outcome: &Promise<'static>,
    ) -> Result<()> {
        let yields = std::mem::take(&mut self.natives.pending.borrow_mut().yields);
        for resolve in yields {
            resolve.call::<_, ()>(())?;
        }
        self.run_jobs(outcome)?;
        let mut unread = body.as_slice();
        for Settled {
            id,
            fulfilled,
            bytes,
        } in replies
        {
            self.natives.settle(
                &self.ctx,
                id,
                fulfilled,
                unread.split_off(..bytes).unwrap_or_default(),
            )?;
            self.run_jobs(outcome)?;
        }
        Ok(())
    }
}

/// Gives the natives, and the function that the prelude returned.
fn install_globals(
    ctx: &Ctx<'static>,
    heap: &'static Heap,
    prelude: &str,
) -> Result<(&'static Natives<'static>, Option<Function<'static>>)> {
    let function = |script| library::function(ctx, script);
    let encoder = Encoder::new(function(include_str!("js/simplify.js"))?.call(())?)?;
    let natives = &*Box::leak(Box::new(Natives::new(encoder)));
    json::speed_up(ctx, &natives.encoder, heap)?;
    sort::speed_up(ctx, heap)?;
    function(include_str!("js/match.js"))?.call::<_, ()>(())?;
    let own = natives.to_object(ctx)?;
    let host: Object<'static> = function(include_str!("js/globals.js"))?.call((own.clone(),))?;
    function(include_str!("js/locales.js"))?.call::<_, ()>((host.clone(), own))?;
    let set_up = if prelude.is_empty() {
        None
    } else {
        function(prelude)?.call((host,))?
    };
    Ok((natives, set_up))
}
