//! The executor that an embedder chooses.

use std::fmt;
use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::alarm::Alarm;
use crate::reactor::Reactor;
use crate::threads::{self, Task};

/// How long [`Executor::give_up_at`] waits past its deadline.
const LAST_LOOK: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(20)..=Duration::from_secs(1);

/// How long a fresh worker may take to answer.
const WORKER_TIMEOUT: Duration = Duration::from_secs(10);

/// Runs the tasks that must go on while nobody awaits them, such as the calls of a suspended cell.
///
/// The default gives each task a plain thread, so a tool may block, and needs no async runtime.
///
/// ```
/// # use codemode_executor::Executor;
/// // Any way of running a future will do.
/// let executor = Executor::from_fn(|task| drop(std::thread::spawn(|| Executor::block_on(task))));
/// let (sender, receiver) = std::sync::mpsc::channel();
/// executor.spawn(async move { sender.send("ran").unwrap() });
/// assert_eq!(receiver.recv(), Ok("ran"));
/// ```
#[derive(Clone, Default)]
pub struct Executor(Kind);

#[derive(Clone, Default)]
enum Kind {
    #[default]
    Threads,
    Custom(Arc<dyn Fn(Task) + Send + Sync>),
    #[cfg(feature = "tokio")]
    Tokio(tokio::runtime::Handle),
}

impl Executor {
    /// Hands each task to `spawn`.
    pub fn from_fn(spawn: impl Fn(Task) + Send + Sync + 'static) -> Self {
        Self(Kind::Custom(Arc::new(spawn)))
    }

    /// Runs tasks, sockets and timers on a tokio runtime, which must have its I/O and time drivers
    /// on. Tools that use tokio need this.
    #[cfg(feature = "tokio")]
    pub fn tokio(handle: tokio::runtime::Handle) -> Self {
        Self(Kind::Tokio(handle))
    }

    /// Starts a task.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        match &self.0 {
            // A task that gets no thread is dropped, and whoever awaits it sees that.
            Kind::Threads => drop(threads::FOREGROUND.spawn(Box::pin(task))),
            Kind::Custom(spawn) => spawn(Box::pin(task)),
            #[cfg(feature = "tokio")]
            Kind::Tokio(handle) => drop(handle.spawn(task)),
        }
    }

    /// Ends at `deadline`.
    pub fn sleep_until(
        &self,
        deadline: Instant,
    ) -> impl Future<Output = ()> + Send + Unpin + use<> {
        let mut alarm = Alarm::new(&self.into(), deadline);
        poll_fn(move |context| alarm.poll_until(context, deadline))
    }

    /// Ends a little after `deadline`, and the later the more the host overslept. After a pause of
    /// the host all of its timers are due at once, and answers that came meanwhile need a
    /// moment to be read.
    #[doc(hidden)]
    pub async fn give_up_at(&self, deadline: Instant) {
        self.sleep_until(deadline).await;
        let last_look = deadline
            .elapsed()
            .clamp(*LAST_LOOK.start(), *LAST_LOOK.end());
        self.sleep_until(Instant::now() + last_look).await;
    }

    /// Does long work on a plain thread, where it holds up no task. Dropping the future does not
    /// stop the work.
    pub async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
        threads::FOREGROUND.unblock(work).await
    }

    /// The same on a thread that gets little of a busy machine.
    #[doc(hidden)]
    pub async fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
        threads::BACKGROUND.unblock(work).await
    }

    /// Runs a future on this thread. Never call it from inside a task of an async runtime.
    pub fn block_on<T>(future: impl Future<Output = T>) -> T {
        futures_lite::future::block_on(future)
    }
}

/// Waits for something that a fresh worker does at once if it is well.
///
/// # Errors
/// That of `answer`, or [`io::ErrorKind::TimedOut`].
pub async fn answered_in_time<T>(
    executor: &Executor,
    answer: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let give_up = async {
        executor.give_up_at(Instant::now() + WORKER_TIMEOUT).await;
        Err(io::Error::new(
            io::ErrorKind::TimedOut,
            "no worker answered",
        ))
    };
    futures_lite::future::or(answer, give_up).await
}

impl From<&Executor> for Reactor {
    fn from(executor: &Executor) -> Self {
        match &executor.0 {
            Kind::Threads | Kind::Custom(_) => Self::Portable,
            #[cfg(feature = "tokio")]
            Kind::Tokio(runtime) => Self::Tokio(runtime.clone()),
        }
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Executor").finish_non_exhaustive()
    }
}
