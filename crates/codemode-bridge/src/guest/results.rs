//! JSON that is kept between one run's cells.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use codemode_namespaces::Json;
use codemode_vm::Rejection;
use futures_lite::FutureExt;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;

use super::shape;
use crate::run::RunState;
use crate::{Saved, clip};

const CAPACITY_BYTES: u64 = 64 << 20;
/// About what the cache spends on an entry, so that many tiny values count for what they cost.
const ENTRY_BYTES: usize = 512;
const PREVIEW_BYTES: usize = 300;

#[derive(Default)]
pub(crate) struct Results {
    cache: OnceLock<Cache<String, Json>>,
    sweeping: AtomicBool,
}

impl Results {
    pub(crate) fn save(&self, run: &Arc<RunState>, value: Json) -> Saved {
        let idle = Duration::from_secs(run.settings().snapshot_ttl_seconds);
        let cache = self.cache.get_or_init(|| {
            Cache::builder()
                .max_capacity(CAPACITY_BYTES)
                .weigher(|_, json: &Json| json.as_str().len().max(ENTRY_BYTES).try_into().unwrap_or(u32::MAX))
                .eviction_policy(EvictionPolicy::lru())
                .time_to_idle(idle)
                .build()
        });
        let text = value.as_str();
        let preview = clip(text, text[..text.floor_char_boundary(PREVIEW_BYTES)].chars().count());
        let saved = Saved { id: crate::fresh_id("res"), bytes: text.len(), shape: shape::of(text), preview };
        cache.insert(saved.id.clone(), value);
        cache.run_pending_tasks();
        if !self.sweeping.swap(true, SeqCst) {
            run.engine.executor.spawn(sweep(run.clone(), cache.clone(), idle));
        }
        saved
    }

    pub(super) fn load(&self, id: &str) -> Result<Json, Rejection> {
        let gone = || format!("There is no saved result {id:?}: it was deleted, expired, or made room for newer ones.");
        self.cache.get().and_then(|cache| cache.get(id)).ok_or_else(|| gone().into())
    }

    pub(super) fn delete(&self, id: &str) -> bool {
        self.cache.get().and_then(|cache| cache.remove(id)).is_some()
    }
}

/// The cache frees an expired value only when it is used, and a quiet run does not use it.
async fn sweep(run: Arc<RunState>, cache: Cache<String, Json>, idle: Duration) {
    while !run.context.cancellation.is_cancelled() {
        run.engine.executor.sleep_until(Instant::now() + idle).or(run.context.cancellation.cancelled()).await;
        run.results.sweeping.store(false, SeqCst);
        cache.run_pending_tasks();
        if cache.entry_count() == 0 || run.results.sweeping.swap(true, SeqCst) {
            return;
        }
    }
}
