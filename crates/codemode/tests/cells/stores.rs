//! A real store that a test can watch and break.

use std::sync::{Arc, Mutex};

use codemode::store::{CellStore, Claim, Listed, Sqlite, StoreError, StoreFuture};
use codemode::{Builder, Executor};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::lab::Lab;

pub(crate) struct TestStore {
    pub folder: TempDir,
    real: Sqlite,
    /// Each append and removal fails with this.
    pub fault: Mutex<Option<StoreError>>,
    /// The last claim that appended, and all the bytes so far.
    pub written: Mutex<(Option<Claim>, Vec<u8>)>,
}

impl TestStore {
    pub(crate) fn new() -> Arc<Self> {
        let folder = TempDir::new().unwrap();
        Arc::new(Self {
            real: Sqlite::new(folder.path().join("cells.sqlite")),
            folder,
            fault: Mutex::default(),
            written: Mutex::default(),
        })
    }

    pub(crate) fn lab(self: &Arc<Self>) -> Lab {
        self.lab_with(json!({}), |builder| builder)
    }

    /// With these keys of `tools`.
    pub(crate) fn lab_with(
        self: &Arc<Self>,
        mut tools: Value,
        adjust: impl FnOnce(Builder) -> Builder,
    ) -> Lab {
        tools["codeMode"]["durable"] = json!(true);
        Lab::with(tools, |builder| adjust(builder.cell_store(self.clone()))).with_put()
    }

    pub(crate) fn cells(&self) -> Vec<Listed> {
        Executor::block_on(self.list()).unwrap()
    }

    /// Stores a journal as a host would have that then died, and gives what `wait` needs.
    pub(crate) fn plant(&self, id: &str, journal: &[u8]) -> Value {
        let mut claim = self.written.lock().unwrap().0.clone().unwrap();
        claim.cell = id.into();
        claim.lease = std::time::Duration::ZERO;
        Executor::block_on(self.real.append(claim, 0, journal.into())).unwrap();
        json!({ "status": "waiting", "runId": id })
    }

    pub(crate) fn take_written(&self) -> String {
        String::from_utf8(std::mem::take(&mut self.written.lock().unwrap().1)).unwrap()
    }
}

impl CellStore for TestStore {
    fn append(&self, claim: Claim, offset: u64, bytes: Arc<[u8]>) -> StoreFuture<'_, ()> {
        if let Some(fault) = self.fault.lock().unwrap().clone() {
            return Box::pin(async { Err(fault) });
        }
        let mut written = self.written.lock().unwrap();
        written.0 = Some(claim.clone());
        written.1.extend(&*bytes);
        self.real.append(claim, offset, bytes)
    }

    fn take(&self, claim: Claim) -> StoreFuture<'_, Vec<u8>> {
        self.real.take(claim)
    }

    fn remove(&self, cell: String, holder: Option<String>) -> StoreFuture<'_, bool> {
        match self.fault.lock().unwrap().clone() {
            Some(fault) => Box::pin(async { Err(fault) }),
            None => self.real.remove(cell, holder),
        }
    }

    fn purge(&self) -> StoreFuture<'_, ()> {
        self.real.purge()
    }

    fn list(&self) -> StoreFuture<'_, Vec<Listed>> {
        self.real.list()
    }

    fn read(&self, cell: String) -> StoreFuture<'_, Vec<u8>> {
        self.real.read(cell)
    }
}
