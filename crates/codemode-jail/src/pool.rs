//! The template and its spare workers.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use codemode_executor::{Executor, Reactor, answered_in_time};
use codemode_protocol::{Boundary, Spares, Starting, Worker};
use parking_lot::Mutex;

use crate::template::Template;
use crate::worker::Forked;

/// Forks confined workers. Its processes end when it and all of its workers are dropped, or when
/// the host dies.
#[derive(Debug)]
pub struct Jail {
    settings: Settings,
    pool: Mutex<Option<Pool>>,
}

/// What a [`Jail`] is made of.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Watches the workers' sockets.
    pub executor: Executor,
    /// What the guest runs once, in the template.
    pub prelude: String,
    /// The template's executable, if it is not the host's own.
    pub program: Option<PathBuf>,
}

#[derive(Debug)]
struct Pool {
    template: Arc<Template>,
    spares: Spares<UnixStream>,
}

impl Jail {
    /// No process starts until the jail is warmed or used.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            pool: Mutex::new(None),
        }
    }

    async fn start_worker(&self, memory_bytes: usize) -> io::Result<Box<dyn Worker>> {
        let executor = &self.settings.executor;
        let (template, socket) =
            self.with_pool(|pool| Ok((pool.template.clone(), pool.take(memory_bytes)?)))?;
        let greeted = Forked::greet(Reactor::from(executor), template.clone(), socket);
        let worker = answered_in_time(executor, greeted).await;
        let worker = worker.inspect_err(|_| template.retire())?;
        Ok(Box::new(worker))
    }

    /// Starts a template first if there is none, or the last one is retired.
    fn with_pool<T>(&self, action: impl FnOnce(&mut Pool) -> io::Result<T>) -> io::Result<T> {
        let Settings {
            prelude, program, ..
        } = &self.settings;
        let mut slot = self.pool.lock();
        let pool = match slot.take().filter(|pool| !pool.template.is_retired()) {
            Some(pool) => pool,
            None => Pool {
                template: Arc::new(Template::start(program.as_deref(), prelude)?),
                spares: Spares::default(),
            },
        };
        action(slot.insert(pool))
    }
}

impl Boundary for Jail {
    fn warm(&self, memory_bytes: usize) {
        // The next start meets the same error, and reports it.
        let _ = self.with_pool(|pool| pool.refill(memory_bytes));
    }

    fn start(&self, memory_bytes: usize) -> Starting<'_> {
        Box::pin(self.start_worker(memory_bytes))
    }
}

impl Pool {
    fn take(&mut self, memory_bytes: usize) -> io::Result<UnixStream> {
        let spare = self.spares.take(memory_bytes);
        spare.map_or_else(|| self.template.fork(memory_bytes), Ok)
    }

    fn refill(&mut self, memory_bytes: usize) -> io::Result<()> {
        (self.spares).refill(memory_bytes, || self.template.fork(memory_bytes))
    }
}
