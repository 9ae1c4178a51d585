//! Tells the timers that have work to do from those that have only lost a `race` or an `any`.
//!
//! The engine does not say what waits for a promise. It does say when each is made, and from which
//! other. Where that leaves a doubt, a timer counts as work.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::hash::{BuildHasherDefault, DefaultHasher};

use rquickjs::function::{Rest, This};
use rquickjs::promise::{PromiseHookType, PromiseState};
use rquickjs::{Ctx, Function, Object, Persistent, Result, Runtime, Value};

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
    is_entering: Cell<bool>,
}

struct Made {
    number: u64,
    promise: Kept,
    /// The promise whose `then` made it.
    parent: Option<Kept>,
    /// The timer that was set just after it was made, and so most likely settles it.
    timer: Option<u32>,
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
        for name in ["race", "any"] {
            let engines: Function<'static> = constructor.get(name)?;
            let race = move |this: This<Value<'static>>, given: Rest<Value<'static>>| {
                let was_entering = self.is_entering.replace(true);
                let race: Result<Value<'static>> = engines.call((this, given));
                self.is_entering.set(was_entering);
                race
            };
            constructor.set(name, Function::new(ctx.clone(), race)?.with_name(name)?)?;
        }
        Ok(())
    }

    fn note_promise<'js>(&self, ctx: &Ctx<'js>, promise: Value<'js>, parent: Value<'js>) {
        let parent = parent.is_promise().then(|| Persistent::save(ctx, parent));
        if self.is_entering.get()
            && let Some(entrant) = parent
        {
            keep(&mut self.entrants.borrow_mut(), entrant, |it| {
                is_pending(ctx, it)
            });
            return;
        }
        self.count.set(self.count.get() + 1);
        let made = Made {
            number: self.count.get(),
            promise: Persistent::save(ctx, promise),
            parent,
            timer: None,
        };
        keep(&mut self.promises.borrow_mut(), made, |it| {
            is_pending(ctx, &it.promise)
        });
    }

    pub(crate) fn note_timer(&self, id: u32) {
        if let Some(last) = self.promises.borrow_mut().last_mut()
            && last.number == self.count.get()
            && last.parent.is_none()
        {
            last.timer.get_or_insert(id);
        }
    }

    /// Whether anything but the losers of races waits for these timers.
    pub(crate) fn leave_work(&self, ctx: &Ctx<'_>, timers: &Timers<'_>) -> bool {
        let entrants = self.entrants.borrow();
        if timers.count() == 0 || entrants.is_empty() {
            return timers.count() > 0;
        }
        let mut promises = self.promises.borrow_mut();
        promises.retain(|made| is_pending(ctx, &made.promise));

        let mut lost: Set<&Kept> = entrants.iter().collect();
        for made in promises.iter().rev() {
            if lost.contains(&made.promise) {
                lost.extend(&made.parent);
            }
        }
        let mut lost_timers = 0;
        // An async function that lost has made the promises that come next, up to that of its timer.
        let mut next_of_loser = None;
        for made in promises.iter() {
            if !lost.contains(&made.promise) && next_of_loser != Some(made.number) {
                return true;
            }
            next_of_loser =
                (made.timer.is_none() && made.parent.is_none()).then_some(made.number + 1);
            lost_timers += u32::from(made.timer.is_some_and(|id| timers.is_set(id)));
        }
        lost_timers < timers.count()
    }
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
