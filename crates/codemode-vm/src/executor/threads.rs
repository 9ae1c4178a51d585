//! The default executor: a thread for each task, kept for a while for the next one.

use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::{Executor, Task};

const KEEP_ALIVE: Duration = Duration::from_secs(5);

/// With no capacity, a send succeeds only if a thread is waiting, so no task queues behind a blocked one.
static HAND_OFF: LazyLock<(Sender<Task>, Receiver<Task>)> = LazyLock::new(|| crossbeam_channel::bounded(0));

pub(super) fn spawn(task: Task) {
    let Err(refused) = HAND_OFF.0.try_send(task) else { return };
    let first = refused.into_inner();
    // If the system has no thread to give, the task is dropped, and whoever awaits it sees that.
    let _ = thread::Builder::new().name("codemode".into()).spawn(|| {
        Executor::block_on(first);
        while let Ok(task) = HAND_OFF.1.recv_timeout(KEEP_ALIVE) {
            Executor::block_on(task);
        }
    });
}
