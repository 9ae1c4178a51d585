//! JSON that is kept between one run's cells.

mod store;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use codemode_advice::{clip_bytes, names as advice};
use codemode_namespaces::{Cancellation, Json, RunContext};
use codemode_vm::{Executor, Rejection};
use futures_lite::FutureExt;
use parking_lot::Mutex;
use store::{Missing, Store};

use crate::id::fresh_id;
use crate::memory::Trimmer;
use crate::owner::{Owner, Resource};
use crate::result::Saved;
use crate::shape;

const PREVIEW_BYTES: usize = 300;

/// The saved results of a whole host.
#[derive(Clone)]
pub(crate) struct AllResults {
    store: Arc<Mutex<Store>>,
    executor: Executor,
    trimmer: Trimmer,
}

impl AllResults {
    pub(crate) fn new(max_bytes: u64, executor: Executor, trimmer: Trimmer) -> Self {
        let bytes = Resource::halved(max_bytes.try_into().unwrap_or(usize::MAX));
        Self {
            store: Arc::new(Mutex::new(Store::new(bytes))),
            executor,
            trimmer,
        }
    }

    /// One run's part of them, which is kept while it is used at least every `idle`, and until the
    /// run ends.
    pub(crate) fn of(&self, run: &RunContext, owner: Owner, idle: Duration) -> Results {
        Results {
            all: self.clone(),
            run: run.run_id.as_str().into(),
            run_ended: run.cancellation.clone(),
            owner,
            idle,
            is_swept: Arc::default(),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Results {
    all: AllResults,
    run: Arc<str>,
    run_ended: Cancellation,
    owner: Owner,
    idle: Duration,
    /// Whether a task is there to drop the values. It changes only under the store's lock.
    is_swept: Arc<AtomicBool>,
}

impl Results {
    pub(crate) fn save(&self, value: Json) -> Saved {
        let text = value.as_str();
        let saved = Saved {
            id: fresh_id("res"),
            bytes: text.len(),
            shape: shape::of(text),
            preview: clip_bytes(text, PREVIEW_BYTES),
        };
        let mut store = self.all.store.lock();
        store.insert(&saved.id, value, &self.run, &self.owner);
        let was_swept = self.is_swept.swap(true, SeqCst);
        drop(store);
        if !was_swept {
            self.all.executor.spawn(self.clone().sweep());
        }
        saved
    }

    pub(crate) fn load(&self, id: &str) -> Result<Json, Rejection> {
        self.all
            .store
            .lock()
            .get(id, &self.run)
            .map_err(|missing| match missing {
                Missing::Unknown => advice::no_saved_result(id).into(),
                Missing::OtherRun => advice::anothers_saved_result(id).into(),
            })
    }

    pub(crate) fn delete(&self, id: &str) -> bool {
        self.all.store.lock().remove(id, &self.run).is_ok()
    }

    /// Drops each value when its time comes, until there is none.
    async fn sweep(self) {
        while let Some(next) = self.drop_expired() {
            self.all
                .executor
                .sleep_until(next)
                .or(self.run_ended.cancelled())
                .await;
            self.all.trimmer.trim_soon();
        }
    }

    fn drop_expired(&self) -> Option<std::time::Instant> {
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
