//! Runs a plugin's code on a task of its own, so that its panic, block or silence costs one call only.

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use codemode_namespaces::Cancellation;
use codemode_vm::Executor;
use futures_channel::oneshot;
use futures_lite::FutureExt;
use parking_lot::Mutex;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("panicked")]
    Panicked,
    #[error("gave no answer within toolTimeoutMs")]
    TimedOut,
}

pub(crate) struct Guard<'a> {
    executor: &'a Executor,
    patience: Option<Duration>,
    last_heard: Arc<Mutex<Instant>>,
    cancellation: Option<Cancellation>,
}

impl<'a> Guard<'a> {
    pub(crate) fn new(executor: &'a Executor, patience: Option<Duration>) -> Self {
        Self { executor, patience, last_heard: Arc::new(Mutex::new(Instant::now())), cancellation: None }
    }

    /// A function that starts the patience afresh.
    pub(crate) fn heartbeat(&self) -> impl Fn() + Send + Sync + use<> {
        let last_heard = self.last_heard.clone();
        move || *last_heard.lock() = Instant::now()
    }

    /// Raises this when the work is over or abandoned, and before its future is dropped.
    pub(crate) fn cancelling(self, cancellation: Cancellation) -> Self {
        Self { cancellation: Some(cancellation), ..self }
    }

    /// Dropping the future drops the work.
    pub(crate) async fn run<T: Send + 'static>(
        self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, Fault> {
        let (mut sender, mut answer) = oneshot::channel();
        let _cancel = self.cancellation.as_ref().map(Cancellation::on_drop);
        self.executor.spawn(async move {
            if sender.is_canceled() {
                return;
            }
            // The work is polled first, so it gets a last turn in which to see its cancellation.
            let work = async { AssertUnwindSafe(work).catch_unwind().await.ok() };
            let abandoned = async {
                sender.cancellation().await;
                None
            };
            if let Some(value) = work.or(abandoned).await {
                let _ = sender.send(value);
            }
        });
        let silence = async {
            loop {
                let heard = *self.last_heard.lock();
                match self.patience.and_then(|patience| heard.checked_add(patience)) {
                    Some(deadline) if deadline <= Instant::now() => return Err(Fault::TimedOut),
                    Some(deadline) => self.executor.sleep_until(deadline).await,
                    None => pending().await,
                }
            }
        };
        async { (&mut answer).await.map_err(|_| Fault::Panicked) }.or(silence).await
    }
}
