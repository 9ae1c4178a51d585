//! A signal that work is not wanted any more.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use event_listener::Event;

/// A flag that is raised once and seen by every clone.
#[derive(Debug, Clone, Default)]
pub struct Cancellation(Arc<(AtomicBool, Event)>);

impl Cancellation {
    /// Raises the flag.
    pub fn cancel(&self) {
        self.0.0.store(true, Ordering::SeqCst);
        self.0.1.notify(usize::MAX);
    }

    /// Whether the flag is raised. Blocking work should look now and then.
    pub fn is_cancelled(&self) -> bool {
        self.0.0.load(Ordering::SeqCst)
    }

    /// Ends when the flag is raised.
    pub async fn cancelled(&self) {
        event_listener::listener!(self.0.1 => raised);
        if !self.is_cancelled() {
            raised.await;
        }
    }

    /// A guard that raises the flag when it is dropped.
    pub fn on_drop(&self) -> CancelOnDrop {
        CancelOnDrop(self.clone())
    }
}

/// See [`Cancellation::on_drop`].
#[derive(Debug)]
#[must_use]
pub struct CancelOnDrop(Cancellation);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
