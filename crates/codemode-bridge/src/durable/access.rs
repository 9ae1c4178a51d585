//! A host's use of its store: it rides out a short outage, and deletes what has expired.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use codemode_store::{CellStore, StoreError, StoreFuture};
use codemode_vm::Executor;
use parking_lot::Mutex;

/// For so long an outage is taken for a restart. After that each use fails at its first try.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(8);
const RETRY_GAP: Duration = Duration::from_millis(200);
const MAX_PURGE_GAP: Duration = Duration::from_secs(60);

pub(crate) struct Access {
    store: Arc<dyn CellStore>,
    pub executor: Executor,
    down_since: Mutex<Option<Instant>>,
}

impl Access {
    /// No cell is kept for less than `shortest_life`.
    pub(crate) fn new(
        store: Arc<dyn CellStore>,
        executor: Executor,
        shortest_life: Duration,
    ) -> Arc<Self> {
        let access = Arc::new(Self {
            store,
            executor,
            down_since: Mutex::default(),
        });
        let gap = shortest_life.min(MAX_PURGE_GAP);
        access.executor.spawn(purge(Arc::downgrade(&access), gap));
        access
    }

    pub(super) async fn ask<T>(
        &self,
        work: impl Fn(&dyn CellStore) -> StoreFuture<'_, T>,
    ) -> Result<T, StoreError> {
        loop {
            let result = work(&*self.store).await;
            let Err(StoreError::Unreachable(cause)) = &result else {
                *self.down_since.lock() = None;
                return result;
            };
            let since = *self.down_since.lock().get_or_insert_with(|| {
                tracing::warn!(target: "code_mode", "the store is out of reach: {cause}");
                Instant::now()
            });
            if since.elapsed() >= OUTAGE_PATIENCE {
                return result;
            }
            self.executor.sleep_until(Instant::now() + RETRY_GAP).await;
        }
    }
}

async fn purge(host: Weak<Access>, gap: Duration) {
    while let Some(access) = host.upgrade() {
        if let Err(error) = access.ask(|store| store.purge()).await {
            tracing::warn!(target: "code_mode", "cannot delete expired cells: {error}");
        }
        let pause = access.executor.sleep_until(Instant::now() + gap);
        drop(access);
        pause.await;
    }
}
