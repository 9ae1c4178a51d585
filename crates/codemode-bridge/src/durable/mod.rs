//! Cells that outlive their host. All that reaches such a guest is stored, so any host can replay
//! it to where it stood.

mod access;
mod entry;
mod keeper;
mod past;
mod scribe;
mod stored_cell;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use access::Access;
use codemode_namespaces::Cancellation;
use codemode_store::{Claim, StoreError};
pub(crate) use entry::{Beginning, Called, Entry, Settlement, fingerprint_of};
use futures_channel::mpsc;
pub(crate) use keeper::Keeper;
pub(crate) use past::{Past, Revived, Turn};
use scribe::{LEASE, Scribe};
pub use stored_cell::{CallState, StoredCall, StoredCell};

use crate::history::History;
use crate::id::fresh_id;
use crate::quota::Quota;

/// One run's part of the store.
pub(crate) struct Durable {
    pub access: Arc<Access>,
    pub quota: Arc<Quota>,
    /// Runs with the same can continue each other's cells.
    pub owner: String,
    pub keep_for: Duration,
}

impl Durable {
    pub(crate) fn begin(&self, beginning: Beginning, history: Option<History>) -> Arc<Keeper> {
        let keeper = self.keeper(self.claim(fresh_id("cm")), 0, history);
        keeper.note(Entry::Begin(beginning.into()));
        keeper
    }

    /// Makes a cell ours, and gives its journal.
    pub(crate) async fn take(
        &self,
        cell_id: &str,
        is_forced: bool,
        history: Option<History>,
    ) -> Result<(Arc<Keeper>, Vec<u8>), StoreError> {
        let mut claim = self.claim(cell_id.into());
        claim.lease = LEASE;
        claim.is_forced = is_forced;
        let journal = self.access.ask(|store| store.take(claim.clone())).await?;
        Ok((self.keeper(claim, journal.len(), history), journal))
    }

    fn claim(&self, cell_id: String) -> Claim {
        Claim::new(
            cell_id,
            self.owner.clone(),
            fresh_id("holder"),
            self.keep_for,
        )
    }

    fn keeper(&self, claim: Claim, stored_bytes: usize, history: Option<History>) -> Arc<Keeper> {
        let (requests, received) = mpsc::unbounded();
        let keeper = Keeper {
            cell_id: claim.cell.clone(),
            lost: Cancellation::default(),
            requests,
            bytes: stored_bytes.into(),
            history,
            noted_tools: Default::default(),
        };
        let scribe = Scribe::new(
            self.access.clone(),
            self.quota.clone(),
            claim,
            stored_bytes as u64,
            keeper.lost.clone(),
        );
        self.access.executor.spawn(scribe.run(received));
        Arc::new(keeper)
    }
}
