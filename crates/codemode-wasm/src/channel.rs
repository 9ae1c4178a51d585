//! All that the supervisor and a guest's thread share: bytes each way, and orders.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use codemode_executor::{lower_thread_priority, thread_time};
use codemode_protocol::{Death, Worker};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::ticker::{Awake, Ticker};

/// A guest that has written this much waits for the host to read it.
const OUTGOING_BYTES: usize = 256 << 10;

#[derive(Debug, Default)]
struct Channel {
    state: Mutex<State>,
    /// Wakes the guest's thread.
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    to_guest: VecDeque<u8>,
    to_host: VecDeque<u8>,
    /// The supervisor's task, if it waits for the guest.
    waker: Option<Waker>,
    /// The supervisor has more to write.
    is_host_blocked: bool,
    is_stopped: bool,
    is_killed: bool,
    /// A lower priority that the thread has yet to take.
    divisor: Option<usize>,
    /// As of the thread's last tick or wait.
    processor_time: Duration,
    death: Option<Death>,
}

/// The supervisor's end. Dropping it ends the guest within a tick.
#[derive(Debug)]
pub(crate) struct HostEnd(Arc<Channel>);

/// The end that the guest's thread has.
pub(crate) struct GuestEnd(Arc<Channel>);

/// The supervisor has dropped its end.
#[derive(Debug, thiserror::Error)]
#[error("the guest was killed")]
pub(crate) struct Killed;

pub(crate) fn channel() -> (HostEnd, GuestEnd) {
    let channel = Arc::new(Channel::default());
    (HostEnd(channel.clone()), GuestEnd(channel))
}

impl HostEnd {
    /// Changes the state, and has the guest's thread look at it.
    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.0.state.lock());
        self.0.changed.notify_one();
    }
}

impl Worker for HostEnd {
    /// Takes all or nothing, so the channel holds one frame at most.
    fn poll_write(&mut self, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let mut state = self.0.state.lock();
        if state.death.is_some() {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        if !state.to_guest.is_empty() {
            state.is_host_blocked = true;
            state.waker = Some(context.waker().clone());
            return Poll::Pending;
        }
        state.to_guest = bytes.to_vec().into();
        drop(state);
        self.0.changed.notify_one();
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_read(
        &mut self,
        context: &mut Context<'_>,
        buffer: &mut Vec<u8>,
    ) -> Poll<io::Result<usize>> {
        let mut state = self.0.state.lock();
        if state.to_host.is_empty() && state.death.is_none() {
            state.waker = Some(context.waker().clone());
            return Poll::Pending;
        }
        let was_full = state.to_host.len() >= OUTGOING_BYTES;
        let (written, _) = state.to_host.as_slices();
        let length = written.len().min(buffer.capacity() - buffer.len());
        buffer.extend_from_slice(&written[..length]);
        state.to_host.drain(..length);
        if state.to_host.is_empty() {
            state.to_host = VecDeque::new();
        }
        drop(state);
        if was_full {
            self.0.changed.notify_one();
        }
        Poll::Ready(Ok(length))
    }

    fn stop(&mut self) -> io::Result<()> {
        self.0.state.lock().is_stopped = true;
        Ok(())
    }

    fn resume(&mut self) -> io::Result<()> {
        self.change(|state| state.is_stopped = false);
        Ok(())
    }

    fn processor_time(&self) -> Option<Duration> {
        Some(self.0.state.lock().processor_time)
    }

    fn lower_priority(&mut self, divisor: usize) {
        self.0.state.lock().divisor = Some(divisor);
    }

    fn poll_death(&mut self, _: &mut Context<'_>) -> Poll<Death> {
        Poll::Ready(self.0.state.lock().death.unwrap_or(Death::Trapped))
    }

    /// Instances share nothing that one of them could change.
    fn distrust(&mut self) {}
}

impl Drop for HostEnd {
    fn drop(&mut self) {
        self.change(|state| state.is_killed = true);
    }
}

impl GuestEnd {
    /// The way by which a guest on this thread reaches the channel. It is ticked while it lasts.
    pub(crate) fn port(&self, ticker: &'static Ticker) -> Port {
        Port {
            channel: self.0.clone(),
            ticker,
            awake: Some(ticker.keep_going()),
            time_before: thread_time(),
        }
    }

    /// What the guest has written and the host has not read.
    pub(crate) fn take_unread(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.state.lock().to_host).into()
    }

    pub(crate) fn close(self, death: Death) {
        self.0.state.lock().death = Some(death);
    }
}

impl Drop for GuestEnd {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.death.get_or_insert(Death::Trapped);
        wake_host(state);
    }
}

/// The guest's calls. Each may block its thread.
pub(crate) struct Port {
    channel: Arc<Channel>,
    ticker: &'static Ticker,
    awake: Option<Awake>,
    /// What the thread had spent by then, as on loading the engine, is not the cell's.
    time_before: Duration,
}

impl Port {
    /// Obeys the supervisor's orders.
    pub(crate) fn tick(&mut self) -> Result<(), Killed> {
        self.when(|_| true).map(drop)
    }

    /// Waits for bytes, and says how many it has put into the buffer.
    pub(crate) fn receive(&mut self, buffer: &mut [u8]) -> Result<usize, Killed> {
        let mut state = self.when(|state| !state.to_guest.is_empty())?;
        let length = state.to_guest.read(buffer).unwrap_or_default();
        if state.to_guest.is_empty() {
            state.to_guest = VecDeque::new();
            if std::mem::take(&mut state.is_host_blocked) {
                wake_host(state);
            }
        }
        Ok(length)
    }

    pub(crate) fn transmit(&mut self, bytes: &[u8]) -> Result<(), Killed> {
        for piece in bytes.chunks(OUTGOING_BYTES) {
            let mut state = self.when(|state| state.to_host.len() < OUTGOING_BYTES)?;
            state.to_host.extend(piece);
            wake_host(state);
        }
        Ok(())
    }

    /// Waits until the guest is not stopped and the state is ready.
    fn when(&mut self, is_ready: impl Fn(&State) -> bool) -> Result<MutexGuard<'_, State>, Killed> {
        let processor_time = thread_time().saturating_sub(self.time_before);
        let mut state = self.channel.state.lock();
        state.processor_time = processor_time;
        while !state.is_killed && (state.is_stopped || !is_ready(&state)) {
            self.awake = None;
            self.channel.changed.wait(&mut state);
        }
        if state.is_killed {
            return Err(Killed);
        }
        self.awake.get_or_insert_with(|| self.ticker.keep_going());
        if let Some(divisor) = state.divisor.take() {
            lower_thread_priority(divisor);
        }
        Ok(state)
    }
}

fn wake_host(mut state: MutexGuard<'_, State>) {
    let waker = state.waker.take();
    drop(state);
    if let Some(waker) = waker {
        waker.wake();
    }
}
