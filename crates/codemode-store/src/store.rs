//! The contract between a host and its store.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

/// What each method of a [`CellStore`] gives.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// Keeps cells for any number of hosts.
///
/// Each cell has one *holder*, which alone may add to its journal. While the holder has a *lease*,
/// nobody else can take the cell. Each change must be atomic, and safe from a crash once it has
/// succeeded. A call that failed may have had its effect, and is then made again. No call should
/// take more than about five seconds. A cell that has expired, and has no lease, is as good as gone.
pub trait CellStore: Send + Sync + 'static {
    /// Puts `bytes` at `offset` of the journal, and sets the lease and the expiry. At offset 0 it
    /// first makes the cell, unless that exists.
    ///
    /// After a failure the next call has the same offset, and the same bytes or more, or none. The
    /// journal must never get shorter, in whatever order the two arrive.
    ///
    /// # Errors
    /// [`StoreError::Gone`] unless the claim is that of the cell's holder.
    fn append(&self, claim: Claim, offset: u64, bytes: Arc<[u8]>) -> StoreFuture<'_, ()>;

    /// Makes the claim's holder that of the cell, with its lease, and gives the journal.
    ///
    /// # Errors
    /// [`StoreError::Gone`] if the claim's owner has no such cell, and [`StoreError::Leased`] if
    /// another holder has a lease and the claim is not [forced](Claim::is_forced).
    fn take(&self, claim: Claim) -> StoreFuture<'_, Vec<u8>>;

    /// Deletes a cell, if this is its holder or none is named. Says whether it did.
    fn remove(&self, cell: String, holder: Option<String>) -> StoreFuture<'_, bool>;

    /// Deletes the cells that have expired.
    fn purge(&self) -> StoreFuture<'_, ()>;

    /// All owners' cells, those that expire first at the start.
    fn list(&self) -> StoreFuture<'_, Vec<Listed>>;

    /// A cell's journal, which is empty if there is no such cell.
    fn read(&self, cell: String) -> StoreFuture<'_, Vec<u8>>;
}

/// Who asks for which cell, and on what terms.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Claim {
    /// What a model knows as `runId`.
    pub cell: String,
    /// A hash that stands for whom the cell belongs to.
    pub owner: String,
    /// It is new each time that a host starts or takes the cell.
    pub holder: String,
    /// For how long from now the holder has a lease. Zero ends one.
    pub lease: Duration,
    /// When, from now, the cell expires.
    pub keep_for: Duration,
    /// Whether to take the cell even from a holder with a lease.
    pub is_forced: bool,
}

impl Claim {
    /// A claim with no lease, to a cell that is kept so long.
    pub fn new(cell: String, owner: String, holder: String, keep_for: Duration) -> Self {
        Self {
            cell,
            owner,
            holder,
            lease: Duration::ZERO,
            keep_for,
            is_forced: false,
        }
    }
}

/// One cell in [`CellStore::list`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listed {
    /// What a model knows as `runId`.
    pub id: String,
    /// Whether its holder has a lease, and so is at work on it.
    pub is_leased: bool,
    /// The time that it has left.
    pub expires_in: Duration,
}

impl Listed {
    /// A cell with these facts.
    pub fn new(id: String, is_leased: bool, expires_in: Duration) -> Self {
        Self {
            id,
            is_leased,
            expires_in,
        }
    }
}

/// Why a store did not do as it was asked. Models read these, so they hold no credential.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// There is no such cell, or it is another's.
    #[error("the cell is not in the store")]
    Gone,
    /// Its holder is at work on it.
    #[error("another gateway is at work on the cell")]
    Leased,
    /// There is no room.
    #[error("the store is full: {0}")]
    Full(String),
    /// It may work in a moment, so the host tries again.
    #[error("the store is out of reach: {0}")]
    Unreachable(String),
    /// Somebody has to mend something.
    #[error("the store cannot be used: {0}")]
    Unusable(String),
}
