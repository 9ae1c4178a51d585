//! Interrupts each guest that computes, a hundred times a second.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(10);

/// A thread that advances the engine's epoch, and sleeps while no guest is awake.
pub(crate) struct Ticker {
    awake: Arc<AtomicUsize>,
    thread: Thread,
}

/// Keeps the ticker going.
pub(crate) struct Awake(&'static Ticker);

impl Ticker {
    pub(crate) fn start(engine: Engine) -> io::Result<Self> {
        let awake = Arc::new(AtomicUsize::new(0));
        let counted = awake.clone();
        let tick = move || {
            loop {
                if counted.load(Ordering::SeqCst) == 0 {
                    thread::park();
                }
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        };
        let spawned = thread::Builder::new()
            .name("codemode-ticker".into())
            .spawn(tick)?;
        Ok(Self {
            awake,
            thread: spawned.thread().clone(),
        })
    }

    pub(crate) fn keep_going(&'static self) -> Awake {
        self.awake.fetch_add(1, Ordering::SeqCst);
        self.thread.unpark();
        Awake(self)
    }
}

impl Drop for Awake {
    fn drop(&mut self) {
        self.0.awake.fetch_sub(1, Ordering::SeqCst);
    }
}
