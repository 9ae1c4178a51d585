//! Plain threads: one for each task, kept for a while for the next one.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use futures_channel::oneshot;
use futures_lite::future::block_on;
use parking_lot::Mutex;

use crate::scheduling::lower_thread_priority;

/// A future that an executor runs to its end.
pub type Task = std::pin::Pin<Box<dyn Future<Output = ()> + Send>>;

const KEEP_ALIVE: Duration = Duration::from_secs(5);
const BACKGROUND_DIVISOR: usize = 10;

pub(crate) static FOREGROUND: Threads = Threads::new(false);
/// A thread cannot get its priority back, so these are kept apart.
pub(crate) static BACKGROUND: Threads = Threads::new(true);

pub(crate) struct Threads {
    /// With no capacity, a send succeeds only if a thread is waiting, so no task queues behind a
    /// blocked one.
    hand_off: LazyLock<(Sender<Task>, Receiver<Task>)>,
    gives_way: bool,
}

impl Threads {
    const fn new(gives_way: bool) -> Self {
        Self {
            hand_off: LazyLock::new(|| crossbeam_channel::bounded(0)),
            gives_way,
        }
    }

    /// Gives the task back if the system has no thread for it.
    pub(crate) fn spawn(&'static self, task: Task) -> Result<(), Task> {
        let Err(refused) = self.hand_off.0.try_send(task) else {
            return Ok(());
        };
        let first = Arc::new(Mutex::new(Some(refused.into_inner())));
        let theirs = first.clone();
        let work = move || {
            if self.gives_way {
                lower_thread_priority(BACKGROUND_DIVISOR);
            }
            let mut next = theirs.lock().take();
            while let Some(task) = next {
                block_on(task);
                next = self.hand_off.1.recv_timeout(KEEP_ALIVE).ok();
            }
        };
        if thread::Builder::new()
            .name("codemode".into())
            .spawn(work)
            .is_ok()
        {
            return Ok(());
        }
        first.lock().take().map_or(Ok(()), Err)
    }

    pub(crate) async fn unblock<T: Send + 'static>(
        &'static self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let (sender, outcome) = oneshot::channel();
        let task = Box::pin(async move {
            let _ = sender.send(catch_unwind(AssertUnwindSafe(work)));
        });
        if let Err(task) = self.spawn(task) {
            task.await;
        }
        outcome
            .await
            .expect("the task ran, here or on its thread")
            .unwrap_or_else(|panic| resume_unwind(panic))
    }
}
