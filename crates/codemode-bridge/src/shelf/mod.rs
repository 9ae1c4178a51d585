//! What runs keep in memory between their cells: charged to their owners, and dropped when unused.

mod store;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use codemode_namespaces::{Cancellation, RunContext};
use codemode_vm::Executor;
use futures_lite::FutureExt;
use parking_lot::Mutex;
use store::Store;
pub(crate) use store::{MAX_RUN_BYTES, Missing};

use crate::memory::Trimmer;
use crate::owner::{Charge, Owner, Resource};

/// The values of one kind in a whole host.
#[derive(Clone)]
pub(crate) struct Shelves<T> {
    store: Arc<Mutex<Store<T>>>,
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

    /// One run's part of them. A value is kept while it is used at least every `idle`, and until
    /// the run ends.
    pub(crate) fn of(&self, run: &RunContext, owner: Owner, idle: Duration) -> Arc<Shelf<T>> {
        Arc::new(Shelf {
            all: self.clone(),
            run: run.run_id.as_str().into(),
            run_ended: run.cancellation.clone(),
            owner,
            idle,
            is_swept: AtomicBool::new(false),
        })
    }
}

pub(crate) struct Shelf<T> {
    all: Shelves<T>,
    run: Arc<str>,
    run_ended: Cancellation,
    owner: Owner,
    idle: Duration,
    /// Whether a task is there to drop the values. It changes only under the store's lock.
    is_swept: AtomicBool,
}

impl<T: Clone + Send + 'static> Shelf<T> {
    pub(crate) fn put(self: &Arc<Self>, id: &str, value: T, bytes: usize) {
        let mut store = self.all.store.lock();
        store.insert(id, value, bytes, &self.run, &self.owner);
        let was_swept = self.is_swept.swap(true, SeqCst);
        drop(store);
        if !was_swept {
            self.all.executor.spawn(self.clone().sweep());
        }
    }

    pub(crate) fn get(&self, id: &str) -> Result<T, Missing> {
        self.all.store.lock().get(id, &self.run)
    }

    pub(crate) fn take(&self, id: &str) -> Result<T, Missing> {
        self.all.store.lock().remove(id, &self.run)
    }

    /// Room for a value that is still being made, at the cost of the least recently used.
    pub(crate) fn reserve(&self, bytes: usize) -> Option<Charge> {
        self.all.store.lock().charge(bytes, &self.owner)
    }

    /// Drops each value when its time comes, until there is none.
    async fn sweep(self: Arc<Self>) {
        while let Some(next) = self.drop_expired() {
            self.all
                .executor
                .sleep_until(next)
                .or(self.run_ended.cancelled())
                .await;
            self.all.trimmer.trim_soon();
        }
    }

    fn drop_expired(&self) -> Option<Instant> {
        let idle = if self.run_ended.is_cancelled() {
            Duration::ZERO
        } else {
            self.idle
        };
        let mut store = self.all.store.lock();
        let next = store.expire(&self.run, idle);
        self.is_swept.store(next.is_some(), SeqCst);
        next
    }
}
