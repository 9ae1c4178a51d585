//! The task that writes one cell's entries, and keeps its lease while a `wait` or a call is under
//! way. As a task of its own, it finishes each write whatever becomes of whoever asked for it.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use codemode_namespaces::Cancellation;
use codemode_store::{Claim, StoreError};
use futures_channel::{mpsc, oneshot};
use futures_lite::FutureExt;
use futures_util::StreamExt;

use super::access::Access;
use super::entry::{self, Entry};
use crate::quota::Quota;

pub(super) const LEASE: Duration = Duration::from_secs(8);
const RENEWAL_GAP: Duration = Duration::from_secs(2);

pub(super) type Done = oneshot::Sender<Result<(), StoreError>>;

pub(super) enum Request {
    Note(Entry),
    /// Done when the call may go out.
    Start {
        call: u32,
        is_write: bool,
        done: Done,
    },
    Over(u32),
    /// Done when the cell may answer `waiting`.
    Suspend(Done),
    /// Done when the cell is known to be still ours.
    Resume(Done),
    Remove(Done),
}

/// What has to be written. Each includes the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Nothing,
    Lease,
    Entries,
}

pub(super) struct Scribe {
    access: Arc<Access>,
    quota: Arc<Quota>,
    claim: Claim,
    lost: Cancellation,
    entries: Vec<Entry>,
    /// How much of the journal is known to be stored.
    offset: u64,
    /// What follows that. The last write of it has failed.
    unconfirmed: Vec<u8>,
    is_awaited: bool,
    /// Whether each call that is out is a write.
    under_way: HashMap<u32, bool>,
    /// When the lease was last asked for with success. `None` if there is none.
    leased_at: Option<Instant>,
    renew_at: Option<Instant>,
}

impl Scribe {
    /// A cell of which anything is stored has just been taken, with a lease.
    pub(super) fn new(
        access: Arc<Access>,
        quota: Arc<Quota>,
        claim: Claim,
        offset: u64,
        lost: Cancellation,
    ) -> Self {
        let leased_at = (offset > 0).then(Instant::now);
        Self {
            access,
            quota,
            claim,
            lost,
            entries: Vec::new(),
            offset,
            unconfirmed: Vec::new(),
            is_awaited: true,
            under_way: HashMap::new(),
            leased_at,
            renew_at: leased_at.map(|now| now + RENEWAL_GAP),
        }
    }

    pub(super) async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Request>) {
        while let Some(batch) = self.next_batch(&mut requests).await {
            let is_due = self.renew_at.is_some_and(|at| at <= Instant::now());
            let mut need = if is_due { Need::Lease } else { Need::Nothing };
            let mut waiting = Vec::new();
            for request in batch {
                if let Request::Remove(done) = request {
                    let _ = done.send(self.remove().await);
                    return;
                }
                need = need.max(self.take(request, &mut waiting));
            }
            if self.renew_at.is_some() && !self.wants_lease() {
                need = Need::Entries;
            }
            let written = self.write(need).await;
            for done in waiting {
                let _ = done.send(written.clone());
            }
            if written == Err(StoreError::Gone) {
                return self.lost.cancel();
            }
        }
        self.let_go().await;
    }

    /// It is empty if the lease is due, and `None` if the cell has left this host.
    async fn next_batch(
        &self,
        requests: &mut mpsc::UnboundedReceiver<Request>,
    ) -> Option<Vec<Request>> {
        let due = async {
            match self.renew_at {
                Some(at) => self.access.executor.sleep_until(at).await,
                None => std::future::pending().await,
            }
            Some(Vec::new())
        };
        requests.ready_chunks(1024).next().or(due).await
    }

    fn take(&mut self, request: Request, waiting: &mut Vec<Done>) -> Need {
        match request {
            Request::Note(entry) => self.entries.push(entry),
            Request::Start {
                call,
                is_write,
                done,
            } => {
                self.under_way.insert(call, is_write);
                waiting.push(done);
                if is_write {
                    self.entries.push(Entry::Sent(call));
                    return Need::Entries;
                }
                let is_leased = (self.leased_at).is_some_and(|at| at.elapsed() < LEASE / 2);
                if self.offset > 0 && !is_leased {
                    return Need::Lease;
                }
            }
            Request::Over(call) => {
                if self.under_way.remove(&call) == Some(true) {
                    return Need::Entries;
                }
            }
            Request::Suspend(done) => {
                self.is_awaited = false;
                self.entries.push(Entry::Suspended);
                waiting.push(done);
                return Need::Entries;
            }
            Request::Resume(done) => {
                self.is_awaited = true;
                waiting.push(done);
                return Need::Lease;
            }
            Request::Remove(_) => {}
        }
        Need::Nothing
    }

    fn wants_lease(&self) -> bool {
        self.is_awaited || !self.under_way.is_empty()
    }

    async fn write(&mut self, need: Need) -> Result<(), StoreError> {
        let bytes: Arc<[u8]> = match need {
            Need::Nothing => return Ok(()),
            Need::Lease => Arc::default(),
            Need::Entries => self.encode().await?,
        };
        let leased_at = self.wants_lease().then(Instant::now);
        let mut claim = self.claim.clone();
        claim.lease = leased_at.map_or(Duration::ZERO, |_| LEASE);
        let offset = self.offset;
        let asked = (self.access).ask(|store| store.append(claim.clone(), offset, bytes.clone()));
        let written = asked.await;
        if written.is_ok() {
            self.leased_at = leased_at;
            self.offset += bytes.len() as u64;
            self.unconfirmed = self.unconfirmed.split_off(bytes.len());
        } else if leased_at.is_none() {
            self.leased_at = None;
        }
        let is_renewed = leased_at.is_some() && self.offset > 0;
        self.renew_at = is_renewed.then(|| Instant::now() + RENEWAL_GAP);
        written
    }

    /// All that is not known to be stored.
    async fn encode(&mut self) -> Result<Arc<[u8]>, StoreError> {
        let entries = take(&mut self.entries);
        let size = entries.iter().map(Entry::bytes).sum();
        let encoded = self.quota.compute_on(size, move || {
            let mut bytes = Vec::new();
            entry::encode(&entries, &mut bytes).map(|()| bytes)
        });
        let bytes = encoded.await;
        let bytes = bytes.map_err(|cause| StoreError::Unusable(cause.to_string()))?;
        self.unconfirmed.extend(bytes);
        Ok(self.unconfirmed.as_slice().into())
    }

    async fn remove(&self) -> Result<(), StoreError> {
        if self.offset == 0 && self.unconfirmed.is_empty() {
            return Ok(());
        }
        let Claim { cell, holder, .. } = &self.claim;
        let removed = (self.access).ask(|store| store.remove(cell.clone(), Some(holder.clone())));
        removed.await?.then_some(()).ok_or(StoreError::Gone)
    }

    /// Leaves the cell to the next `wait`.
    async fn let_go(mut self) {
        let is_all_stored = self.entries.is_empty() && self.unconfirmed.is_empty();
        if self.offset == 0 || (self.renew_at.is_none() && is_all_stored) {
            return;
        }
        self.is_awaited = false;
        self.under_way.clear();
        // What failed to be stored may say that output was delivered, which it then was not.
        let need = if self.unconfirmed.is_empty() {
            Need::Entries
        } else {
            Need::Lease
        };
        let _ = self.write(need).await;
    }
}
