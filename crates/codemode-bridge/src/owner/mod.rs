//! Whatever runs share is charged to an owner, under a limit for that owner and one for the host.

mod pool;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
pub use pool::Load;
pub(crate) use pool::{Hold, Pool};

use crate::shape::{Shapes, ShapesFolder};

/// Whom a run's use of the host is charged to, such as all the clients that have one token.
///
/// Its runs see nothing of each other but learned shapes and durable cells. Clones are the same
/// owner.
///
/// ```
/// # use codemode_bridge as codemode;
/// use codemode::{Owner, Resource};
///
/// let uploads = Resource::new(3, 2);
/// let (first, second) = (Owner::shared(), Owner::shared());
/// let held = first.try_charge(&uploads, 2)?;
/// assert!(first.try_charge(&uploads, 1).is_err() && second.try_charge(&uploads, 1).is_ok());
/// drop(held);
/// assert!(first.try_charge(&uploads, 1).is_ok());
/// # Ok::<(), codemode_bridge::OverLimit>(())
/// ```
#[derive(Clone)]
pub struct Owner(Arc<Account>);

#[derive(Default)]
struct Account {
    is_sole: AtomicBool,
    name: OnceLock<String>,
    shapes: OnceLock<Arc<Shapes>>,
    /// Its own pool for each resource that it has used.
    pools: Mutex<Vec<(Resource, Arc<Pool>)>>,
}

/// Something that owners share, counted in any unit. Clones are the same resource.
#[derive(Clone)]
pub struct Resource {
    host: Arc<Pool>,
    owner_limit: usize,
}

/// An amount of a [`Resource`]. Dropping it gives that back.
#[must_use]
pub struct Charge {
    _holds: [Hold; 2],
}

/// Which limit a charge would pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OverLimit {
    /// The owner has all that it may have.
    #[error("the owner's limit is reached")]
    Owner,
    /// The owners together have all that there is.
    #[error("the host's limit is reached")]
    Host,
}

impl Resource {
    /// A resource of which the host has so much, and one owner may have so much.
    pub fn new(host_limit: usize, owner_limit: usize) -> Self {
        Self {
            host: Pool::new(host_limit),
            owner_limit,
        }
    }

    /// A resource of which one owner may have half.
    pub(crate) fn halved(host_limit: usize) -> Self {
        Self::new(host_limit, host_limit.div_ceil(2))
    }

    /// What all owners together have of it.
    pub fn load(&self) -> Load {
        self.host.load()
    }
}

impl Owner {
    /// One owner among several, which is held to each resource's limit for an owner.
    pub fn shared() -> Self {
        Self(Arc::default())
    }

    /// An owner that has nobody to leave room for, and is held only to the host's limits.
    pub fn sole() -> Self {
        Self(Arc::new(Account {
            is_sole: true.into(),
            ..Account::default()
        }))
    }

    /// Holds a sole owner to an owner's limits from now on, since it has got company. It keeps what
    /// it has.
    #[doc(hidden)]
    pub fn make_shared(&self) {
        let pools = self.0.pools.lock();
        self.0.is_sole.store(false, Relaxed);
        for (resource, own) in &*pools {
            own.set_limit(resource.owner_limit);
        }
    }

    /// What it has of a resource.
    pub fn load(&self, resource: &Resource) -> Load {
        let mut load = self.pool(resource).load();
        load.limit = load.limit.min(resource.load().limit);
        load
    }

    fn is_sole(&self) -> bool {
        self.0.is_sole.load(Relaxed)
    }

    /// Names the owner, before its first run, so that it finds its learned shapes and its durable
    /// cells in a later process too. Only a hash of the name is stored, so a token will do.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        self.0.name.get_or_init(|| name.into());
        self
    }

    /// What another process knows it by. All sole owners with no name count as one.
    pub(crate) fn lasting_name(&self) -> Option<&str> {
        let name = self.0.name.get().map(String::as_str);
        name.or(self.is_sole().then_some(""))
    }

    /// What this owner has learned of tools' results.
    pub(crate) fn shapes(&self, folder: Option<&ShapesFolder>) -> Arc<Shapes> {
        let shapes = self
            .0
            .shapes
            .get_or_init(|| match (folder, self.0.name.get()) {
                (Some(folder), Some(name)) => Arc::new(folder.of_owner(name)),
                (Some(folder), None) if self.is_sole() => folder.local.clone(),
                _ => Arc::default(),
            });
        shapes.clone()
    }

    /// Takes an amount, if there is room for it now.
    ///
    /// # Errors
    /// Says which limit it would pass.
    pub fn try_charge(&self, resource: &Resource, amount: usize) -> Result<Charge, OverLimit> {
        let own = self
            .pool(resource)
            .try_take(amount)
            .ok_or(OverLimit::Owner)?;
        let host = resource.host.try_take(amount).ok_or(OverLimit::Host)?;
        Ok(Charge {
            _holds: [own, host],
        })
    }

    /// Waits in line for an amount. For an amount of zero, that is until no limit is passed.
    pub async fn charge(&self, resource: &Resource, amount: usize) -> Charge {
        // An owner waits in its own line first, so that it cannot fill the host's.
        let own = self.pool(resource).take(amount).await;
        let host = resource.host.take(amount).await;
        Charge {
            _holds: [own, host],
        }
    }

    /// Counts an amount that is already in use, even past the limits.
    pub fn charge_regardless(&self, resource: &Resource, amount: usize) -> Charge {
        Charge {
            _holds: [
                self.pool(resource).overdraw(amount),
                resource.host.overdraw(amount),
            ],
        }
    }

    /// How much it has, unless it has nobody to share with.
    pub(crate) fn share_of(&self, resource: &Resource) -> Option<usize> {
        (!self.is_sole()).then(|| self.pool(resource).load().used)
    }

    /// Tells it from every other owner that is alive.
    pub(crate) fn key(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    fn pool(&self, resource: &Resource) -> Arc<Pool> {
        let mut pools = self.0.pools.lock();
        if let Some((_, own)) = pools
            .iter()
            .find(|(known, _)| Arc::ptr_eq(&known.host, &resource.host))
        {
            return own.clone();
        }
        let own = Pool::new(if self.is_sole() {
            usize::MAX
        } else {
            resource.owner_limit
        });
        pools.push((resource.clone(), own.clone()));
        own
    }
}

impl fmt::Debug for Owner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Owner")
            .field("is_sole", &self.0.is_sole)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Resource")
            .field("owner_limit", &self.owner_limit)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Charge {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Charge").finish_non_exhaustive()
    }
}
