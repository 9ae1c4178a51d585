//! What runs keep in memory between their cells: charged to their owners, and dropped when unused.

mod store;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use codemode_vm::Executor;
use futures_lite::FutureExt;
use parking_lot::Mutex;
use store::Store;
pub(crate) use store::{MAX_RUN_BYTES, Missing, User};

use crate::history::{History, Mark};
use crate::memory::Trimmer;
use crate::owner::{Charge, Resource};

/// The values of one kind in a whole host.
#[derive(Clone)]
pub(crate) struct Shelves<T> {
    /// A value may hold whatever its run had read.
    store: Arc<Mutex<Store<(T, Mark)>>>,
    executor: Executor,
    trimmer: Trimmer,
}

impl<T: Clone> Shelves<T> {
    pub(crate) fn new(max_bytes: u64, executor: Executor, trimmer: Trimmer) -> Self {
        let bytes = Resource::halved(max_bytes.try_into().unwrap_or(usize::MAX));
        Self {
            store: Arc::new(Mutex::new(Store::new(bytes))),
            executor,
            trimmer,
        }
    }

    pub(crate) fn bytes(&self) -> Resource {
        self.store.lock().bytes.clone()
    }

    /// One run's part of them. A value is kept while it is used at least every `idle`, and until
    /// the run's home ends.
    pub(crate) fn of(&self, user: User, history: History, idle: Duration) -> Arc<Shelf<T>> {
        Arc::new(Shelf {
            all: self.clone(),
            user,
            history,
            idle,
            is_swept: AtomicBool::new(false),
        })
    }
}

pub(crate) struct Shelf<T> {
    all: Shelves<T>,
    user: User,
    history: History,
    idle: Duration,
    /// Whether a task is there to drop the values. It changes only under the store's lock.
    is_swept: AtomicBool,
}

impl<T: Clone + Send + 'static> Shelf<T> {
    pub(crate) fn put(self: &Arc<Self>, id: &str, value: T, bytes: usize) {
        let mut store = self.all.store.lock();
        store.insert(id, (value, self.history.mark()), bytes, &self.user);
        let was_swept = self.is_swept.swap(true, SeqCst);
        drop(store);
        if !was_swept {
            self.all.executor.spawn(self.clone().sweep());
        }
    }

    pub(crate) fn get(&self, id: &str) -> Result<T, Missing> {
        let kept = self.all.store.lock().get(id, &self.user)?;
        Ok(self.unwrapped(kept))
    }

    pub(crate) fn take(&self, id: &str) -> Result<T, Missing> {
        let kept = self.all.store.lock().remove(id, &self.user)?;
        Ok(self.unwrapped(kept))
    }

    /// What the run has put here, the least recently used first.
    pub(crate) fn own(&self) -> Vec<(String, T)> {
        let store = self.all.store.lock();
        let own = store.of_run(&self.user.run);
        own.map(|(id, (value, _))| (id.into(), value.clone()))
            .collect()
    }

    fn unwrapped(&self, (value, mark): (T, Mark)) -> T {
        self.history.absorb(&mark);
        value
    }

    /// Room for a value that is still being made, at the cost of the least recently used.
    pub(crate) fn reserve(&self, bytes: usize) -> Option<Charge> {
        self.all.store.lock().charge(bytes, &self.user.owner)
    }

    /// Drops each value when its time comes, until there is none.
    async fn sweep(self: Arc<Self>) {
        while let Some(next) = self.drop_expired() {
            self.all
                .executor
                .sleep_until(next)
                .or(self.user.home.ended.cancelled())
                .await;
            self.all.trimmer.trim_soon();
        }
    }

    fn drop_expired(&self) -> Option<Instant> {
        let idle = if self.user.home.ended.is_cancelled() {
            Duration::ZERO
        } else {
            self.idle
        };
        let mut store = self.all.store.lock();
        let next = store.expire(&self.user.run, idle);
        self.is_swept.store(next.is_some(), SeqCst);
        next
    }
}
