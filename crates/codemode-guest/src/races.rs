//! Tells the timers that have work to do from those that have only lost a `race` or an `any`.
//!
//! The engine does not say what waits for a promise. It does say when each is made, and from which
//! other. Where that leaves a doubt, a timer counts as work.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::hash::{BuildHasherDefault, DefaultHasher};

use rquickjs::function::{Rest, This};
use rquickjs::promise::{PromiseHookType, PromiseState};
use rquickjs::{Ctx, Exception, Function, Object, Persistent, Result, Runtime, Value};

use crate::pending::Timers;

type Kept = Persistent<Value<'static>>;
/// A random hasher would need a system call that a worker may not make.
type Set<T> = HashSet<T, BuildHasherDefault<DefaultHasher>>;

#[derive(Default)]
pub(crate) struct Races {
    /// In the order in which they were made. Some may have settled since.
    promises: RefCell<Vec<Made>>,
    count: Cell<u64>,
    /// The promises that were given to a race.
    entrants: RefCell<Vec<Kept>>,
    under_way: Cell<Option<Method>>,
}

/// What the timers that are set stand for.
#[derive(PartialEq)]
pub(crate) enum TimedWork {
    None,
    /// An async function that has lost a race would go on.
    OfLosers,
    Awaited,
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Race,
    Catch,
}

struct Made {
    number: u64,
    promise: Kept,
    origin: Origin,
}

enum Origin {
    /// The `then` of this promise.
    Then(Kept),
    /// The `catch` of this promise.
    Catch(Kept),
    AsyncFunction,
    /// An executor that set this timer.
    Timer(u32),
    Other,
}

impl Made {
    fn parent(&self) -> Option<&Kept> {
        match &self.origin {
            Origin::Then(parent) | Origin::Catch(parent) => Some(parent),
            _ => None,
        }
    }
}

impl Races {
    /// Watching slows each promise down, so it is only for code that may start a race.
    pub(crate) fn may_start_in(code: &str) -> bool {
        [".race", ".any", "scripts"]
            .iter()
            .any(|word| code.contains(word))
    }

    pub(crate) fn watch(&'static self, runtime: &Runtime, ctx: &Ctx<'static>) -> Result<()> {
        runtime.set_promise_hook(Some(Box::new(|ctx, event, promise, parent| {
            if matches!(event, PromiseHookType::Init) {
                self.note_promise(&ctx, promise, parent);
            }
        })));
        let constructor: Object<'static> = ctx.globals().get("Promise")?;
        self.wrap(&constructor, "race", Method::Race)?;
        self.wrap(&constructor, "any", Method::Race)?;
        self.wrap(&constructor.get("prototype")?, "catch", Method::Catch)
    }

    fn wrap(&'static self, owner: &Object<'static>, name: &str, method: Method) -> Result<()> {
        let engines: Function<'static> = owner.get(name)?;
        let watched = move |this: This<Value<'static>>, given: Rest<Value<'static>>| {
            let outer = self.under_way.replace(Some(method));
            let promise: Result<Value<'static>> = engines.call((this, given));
            self.under_way.set(outer);
            promise
        };
        let watched = Function::new(owner.ctx().clone(), watched)?;
        owner.set(name, watched.with_name(name)?)
    }

    fn note_promise<'js>(&self, ctx: &Ctx<'js>, promise: Value<'js>, parent: Value<'js>) {
        let parent = parent.is_promise().then(|| Persistent::save(ctx, parent));
        let origin = match (parent, self.under_way.get()) {
            (Some(entrant), Some(Method::Race)) => {
                let entrants = &mut self.entrants.borrow_mut();
                return keep(entrants, entrant, |it| is_pending(ctx, it));
            }
            (Some(parent), Some(Method::Catch)) => Origin::Catch(parent),
            (Some(parent), None) => Origin::Then(parent),
            // Any other promise is made by a native function, which has no script.
            (None, _) if ctx.script_or_module_name(0).is_some() => Origin::AsyncFunction,
            (None, _) => Origin::Other,
        };
        self.count.set(self.count.get() + 1);
        let made = Made {
            number: self.count.get(),
            promise: Persistent::save(ctx, promise),
            origin,
        };
        keep(&mut self.promises.borrow_mut(), made, |it| {
            is_pending(ctx, &it.promise)
        });
    }

    pub(crate) fn note_timer(&self, ctx: &Ctx<'_>, id: u32) {
        if self.count.get() > 0
            && is_in_executor(ctx)
            && let Some(last) = self.promises.borrow_mut().last_mut()
            && last.number == self.count.get()
            && matches!(last.origin, Origin::Other)
        {
            last.origin = Origin::Timer(id);
        }
    }

    pub(crate) fn timed_work(&self, ctx: &Ctx<'_>, timers: &Timers<'_>) -> TimedWork {
        if timers.count() == 0 {
            return TimedWork::None;
        }
        let entrants = self.entrants.borrow();
        if entrants.is_empty() {
            return TimedWork::Awaited;
        }
        let mut promises = self.promises.borrow_mut();
        promises.retain(|made| is_pending(ctx, &made.promise));

        let mut lost: Set<&Kept> = entrants.iter().collect();
        for made in promises.iter().rev() {
            if lost.contains(&made.promise) {
                lost.extend(made.parent());
            }
        }
        let mut work = TimedWork::None;
        let mut lost_timers = 0;
        // An async function that lost has made the promises that come next, up to that of its timer.
        let mut next_of_loser = None;
        for made in promises.iter() {
            let is_loser = lost.contains(&made.promise) || next_of_loser == Some(made.number);
            match &made.origin {
                Origin::Catch(parent) if lost.contains(parent) => {}
                _ if !is_loser => return TimedWork::Awaited,
                Origin::AsyncFunction => {
                    work = TimedWork::OfLosers;
                    next_of_loser = Some(made.number + 1);
                }
                Origin::Timer(id) => lost_timers += u32::from(timers.is_set(*id)),
                _ => {}
            }
        }
        if lost_timers < timers.count() {
            return TimedWork::Awaited;
        }
        work
    }
}

fn is_in_executor(ctx: &Ctx<'_>) -> bool {
    let here = Exception::from_message(ctx.clone(), "").ok();
    let stack = here.and_then(|error| error.stack());
    stack.is_some_and(|stack| stack.contains("at Promise (native)"))
}

/// Adds to a list, and lets go of what is not needed any more, since a promise holds its value.
fn keep<T>(list: &mut Vec<T>, item: T, is_needed: impl Fn(&T) -> bool) {
    while list.pop_if(|last| !is_needed(last)).is_some() {}
    if list.len() == list.capacity() {
        list.retain(is_needed);
        list.reserve(list.len());
    }
    list.push(item);
}

fn is_pending(ctx: &Ctx<'_>, promise: &Kept) -> bool {
    let promise = promise
        .clone()
        .restore(ctx)
        .ok()
        .and_then(Value::into_promise);
    promise.is_some_and(|promise| promise.state() == PromiseState::Pending)
}
