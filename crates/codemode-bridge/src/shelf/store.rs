//! The values of all runs, in the order of their last use.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::group::Home;
use crate::owner::{Charge, OverLimit, Owner, Resource};

pub(crate) const MAX_RUN_BYTES: usize = 64 << 20;
/// About what an entry costs beside its text, so that many tiny values count for what they cost.
const ENTRY_BYTES: usize = 512;

/// A run, as it keeps or asks for a value.
#[derive(Clone)]
pub(crate) struct User {
    pub run: Arc<str>,
    /// Each run that has the same may use the value.
    pub home: Home,
    pub owner: Owner,
}

pub(super) struct Store<T> {
    pub bytes: Resource,
    items: HashMap<Arc<str>, Item<T>>,
    holdings: HashMap<Holder, Holding>,
    uses: u64,
}

struct Item<T> {
    value: T,
    bytes: usize,
    keeper: User,
    /// Its key in the holdings of its run and its owner.
    last_use: u64,
    used_at: Instant,
    _charge: Charge,
}

#[derive(PartialEq, Eq, Hash)]
enum Holder {
    Run(Arc<str>),
    Owner(usize),
}

#[derive(Default)]
struct Holding {
    bytes: usize,
    by_last_use: BTreeMap<u64, Arc<str>>,
}

/// Why a run cannot have a value.
pub(crate) enum Missing {
    Unknown,
    OtherRun,
}

impl<T: Clone> Store<T> {
    pub(super) fn new(bytes: Resource) -> Self {
        Self {
            bytes,
            items: HashMap::new(),
            holdings: HashMap::new(),
            uses: 0,
        }
    }

    pub(super) fn insert(&mut self, id: &str, value: T, bytes: usize, user: &User) {
        let User { run, owner, .. } = user;
        self.take(id);
        let bytes = bytes.max(ENTRY_BYTES);
        self.make_room_in_run(bytes, run);
        let charge = self.charge(bytes, owner);
        let charge = charge.unwrap_or_else(|| owner.charge_regardless(&self.bytes, bytes));
        let item = Item {
            value,
            bytes,
            keeper: user.clone(),
            last_use: 0,
            used_at: Instant::now(),
            _charge: charge,
        };
        self.put(id.into(), item);
    }

    fn make_room_in_run(&mut self, bytes: usize, run: &Arc<str>) {
        let run = Holder::Run(run.clone());
        while let Some(full) = self
            .holdings
            .get(&run)
            .filter(|holding| holding.bytes + bytes > MAX_RUN_BYTES)
            && let Some(id) = full.oldest()
        {
            self.take(&id);
        }
    }

    /// Drops the least recently used values of whoever is at a limit: this owner, or the host's
    /// largest. `None` if there is none left to drop.
    pub(super) fn charge(&mut self, bytes: usize, owner: &Owner) -> Option<Charge> {
        loop {
            let full = match owner.try_charge(&self.bytes, bytes) {
                Ok(charge) => return Some(charge),
                Err(OverLimit::Owner) => self.holdings.get(&Holder::Owner(owner.key())),
                Err(OverLimit::Host) => self.largest_owner(),
            };
            let id = full?.oldest()?;
            self.take(&id);
        }
    }

    fn largest_owner(&self) -> Option<&Holding> {
        let owners = self
            .holdings
            .iter()
            .filter(|(holder, _)| matches!(holder, Holder::Owner(_)));
        owners
            .map(|(_, holding)| holding)
            .max_by_key(|holding| holding.bytes)
    }

    pub(super) fn get(&mut self, id: &str, user: &User) -> Result<T, Missing> {
        let item = self.take_own(id, user)?;
        let value = item.value.clone();
        self.put(id.into(), item);
        Ok(value)
    }

    /// The least recently used first.
    pub(super) fn of_run(&self, run: &Arc<str>) -> impl Iterator<Item = (&str, &T)> {
        let holding = self.holdings.get(&Holder::Run(run.clone()));
        let ids = holding
            .into_iter()
            .flat_map(|holding| holding.by_last_use.values());
        ids.filter_map(|id| Some((&**id, &self.items.get(id)?.value)))
    }

    pub(super) fn remove(&mut self, id: &str, user: &User) -> Result<T, Missing> {
        self.take_own(id, user).map(|item| item.value)
    }

    /// Drops the run's values that have been unused for this long, and says when the next one will
    /// have been.
    pub(super) fn expire(&mut self, run: &Arc<str>, idle: Duration) -> Option<Instant> {
        loop {
            let id = self.holdings.get(&Holder::Run(run.clone()))?.oldest()?;
            let expiry = self.items.get(&id)?.used_at + idle;
            if expiry > Instant::now() {
                return Some(expiry);
            }
            self.take(&id);
        }
    }

    fn take_own(&mut self, id: &str, user: &User) -> Result<Item<T>, Missing> {
        if self
            .items
            .get(id)
            .is_some_and(|item| item.keeper.home.id != user.home.id)
        {
            return Err(Missing::OtherRun);
        }
        self.take(id).ok_or(Missing::Unknown)
    }

    fn put(&mut self, id: Arc<str>, mut item: Item<T>) {
        self.uses += 1;
        item.last_use = self.uses;
        item.used_at = Instant::now();
        for holder in item.holders() {
            let holding = self.holdings.entry(holder).or_default();
            holding.bytes += item.bytes;
            holding.by_last_use.insert(item.last_use, id.clone());
        }
        self.items.insert(id, item);
    }

    fn take(&mut self, id: &str) -> Option<Item<T>> {
        let item = self.items.remove(id)?;
        for holder in item.holders() {
            let holding = self.holdings.get_mut(&holder)?;
            holding.bytes -= item.bytes;
            holding.by_last_use.remove(&item.last_use);
            if holding.by_last_use.is_empty() {
                self.holdings.remove(&holder);
            }
        }
        if self.items.len() < self.items.capacity() / 8 {
            self.items.shrink_to(2 * self.items.len());
        }
        Some(item)
    }
}

impl<T> Item<T> {
    fn holders(&self) -> [Holder; 2] {
        [
            Holder::Run(self.keeper.run.clone()),
            Holder::Owner(self.keeper.owner.key()),
        ]
    }
}

impl Holding {
    fn oldest(&self) -> Option<Arc<str>> {
        self.by_last_use.values().next().cloned()
    }
}
