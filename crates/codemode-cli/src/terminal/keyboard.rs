//! Reading what a person types, for one reader at a time.

use std::io;

use tokio::sync::{Mutex, MutexGuard};
use tokio::task::JoinHandle;

pub(crate) enum Typed {
    Line(String),
    /// Ctrl-C, while the terminal makes no signal of it.
    Interrupt,
    End,
}

pub(super) struct Keyboard {
    /// A read cannot be cancelled. One whose reader has gone serves the next, and so swallows no
    /// line.
    unfinished: Option<JoinHandle<Typed>>,
    has_been_read: bool,
}

impl Keyboard {
    pub(super) async fn take() -> MutexGuard<'static, Self> {
        static KEYBOARD: Mutex<Keyboard> = Mutex::const_new(Keyboard {
            unfinished: None,
            has_been_read: false,
        });
        KEYBOARD.lock().await
    }

    pub(super) fn is_being_read(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Drops what has been typed since the last read.
    pub(super) fn forget(&mut self) {
        self.unfinished.take_if(|read| read.is_finished());
        #[cfg(unix)]
        if self.has_been_read {
            let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
        }
    }

    pub(super) async fn read_line(&mut self) -> Typed {
        // Unlike the read, this wait can be given up.
        #[cfg(unix)]
        while !self.is_being_read() && would_read_block() {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        self.read_with(|| match io::stdin().lines().next() {
            Some(Ok(line)) => Typed::Line(line),
            _ => Typed::End,
        })
        .await
    }

    pub(super) async fn read_with(
        &mut self,
        read: impl FnOnce() -> Typed + Send + 'static,
    ) -> Typed {
        self.has_been_read = true;
        let reading = self
            .unfinished
            .get_or_insert_with(|| tokio::task::spawn_blocking(read));
        let typed = reading.await.unwrap_or(Typed::End);
        self.unfinished = None;
        typed
    }
}

#[cfg(unix)]
pub(crate) fn would_read_block() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let input = io::stdin();
    poll(
        &mut [PollFd::new(&input, PollFlags::IN)],
        Some(&Timespec::default()),
    ) == Ok(0)
}
