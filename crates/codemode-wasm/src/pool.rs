//! The threads that guests run on, started ahead of their cells.

use std::io;
use std::sync::Arc;

use codemode_executor::{Executor, answered_in_time};
use codemode_protocol::{Boundary, Spares, Starting, Worker};
use futures_channel::oneshot;
use jiff::tz::TimeZone;
use parking_lot::Mutex;

use crate::channel::{GuestEnd, HostEnd, channel};
use crate::instance::Instance;
use crate::runtime::{NATIVE_STACK_BYTES, NO_THREAD, Runtime};
use crate::snapshot::Snapshot;

/// Stack for the host's functions, which a guest may call at its deepest.
const HOST_STACK_BYTES: usize = 1 << 20;

/// Gives each cell an instance. Its threads end when it and all of its workers are dropped.
#[derive(Debug)]
pub struct Wasm {
    executor: Executor,
    template: Arc<Template>,
    spares: Mutex<Spares<Spare>>,
}

/// What each of a pool's instances starts from.
#[derive(Debug)]
struct Template {
    prelude: String,
    /// The first worker makes these.
    ready: Mutex<Option<Arc<(TimeZone, Snapshot)>>>,
}

#[derive(Debug)]
struct Spare {
    worker: HostEnd,
    readiness: oneshot::Receiver<wasmtime::Result<()>>,
}

impl Wasm {
    /// Nothing is loaded until the pool is warmed or used. The guest runs `prelude` once.
    pub fn new(executor: Executor, prelude: String) -> Self {
        Self {
            executor,
            template: Arc::new(Template {
                prelude,
                ready: Mutex::default(),
            }),
            spares: Mutex::default(),
        }
    }

    async fn start_worker(&self, memory_bytes: usize) -> io::Result<Box<dyn Worker>> {
        // Compiling comes to an end, but may take longer than a worker is given.
        if !Runtime::is_loaded() {
            Executor::unblock(Runtime::get).await.map_err(explain)?;
        }
        let spare = self.spares.lock().take(memory_bytes);
        let Spare { worker, readiness } = spare.map_or_else(|| self.spawn(memory_bytes), Ok)?;
        let ready = async { readiness.await.map_err(io::Error::other)?.map_err(explain) };
        answered_in_time(&self.executor, ready).await?;
        Ok(Box::new(worker))
    }

    fn spawn(&self, memory_bytes: usize) -> io::Result<Spare> {
        let (worker, end) = channel();
        let (report, readiness) = oneshot::channel();
        let template = self.template.clone();
        let serve = move || match template.instantiate(&end) {
            Ok(mut instance) => {
                let _ = report.send(Ok(()));
                end.close(instance.run(memory_bytes));
            }
            Err(error) => drop(report.send(Err(error))),
        };
        std::thread::Builder::new()
            .name("codemode-guest".into())
            .stack_size(NATIVE_STACK_BYTES + HOST_STACK_BYTES)
            .spawn(serve)
            .map_err(|error| io::Error::other(format!("{NO_THREAD}: {error}")))?;
        Ok(Spare { worker, readiness })
    }
}

impl Boundary for Wasm {
    fn warm(&self, memory_bytes: usize) {
        // The next start meets the same error, and reports it.
        let _ = (self.spares.lock()).refill(memory_bytes, || self.spawn(memory_bytes));
    }

    fn start(&self, memory_bytes: usize) -> Starting<'_> {
        Box::pin(self.start_worker(memory_bytes))
    }
}

impl Template {
    fn instantiate(&self, end: &GuestEnd) -> wasmtime::Result<Instance> {
        let (zone, snapshot) = &*self.ready(end)?;
        let mut instance = Instance::new(end, zone)?;
        instance.restore(snapshot)?;
        Ok(instance)
    }

    fn ready(&self, end: &GuestEnd) -> wasmtime::Result<Arc<(TimeZone, Snapshot)>> {
        let mut slot = self.ready.lock();
        if let Some(ready) = &*slot {
            return Ok(ready.clone());
        }
        let zone = TimeZone::system();
        let snapshot = Instance::snapshot(end, &zone, &self.prelude)?;
        Ok(slot.insert(Arc::new((zone, snapshot))).clone())
    }
}

fn explain(error: wasmtime::Error) -> io::Error {
    io::Error::other(format!("{error:#}"))
}
