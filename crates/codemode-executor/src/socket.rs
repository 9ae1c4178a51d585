//! A Unix socket on any reactor.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

#[cfg(feature = "tokio")]
use crate::on_tokio;
use crate::reactor::{Direction, Reactor};

/// For so long, a socket that was found empty is taken to be so unless the reactor says otherwise.
/// After that it is tried again, since the reactor may be behind and a deadline about to be judged.
const STILL_EMPTY: Duration = Duration::from_millis(1);

/// A socket that never blocks.
#[derive(Debug)]
pub struct Socket {
    watched: Watched,
    found_empty: Option<Instant>,
}

#[derive(Debug)]
enum Watched {
    Portable(async_io::Async<UnixStream>),
    #[cfg(feature = "tokio")]
    Tokio(on_tokio::Socket),
}

impl Socket {
    /// Has the reactor watch a stream.
    ///
    /// # Errors
    /// The system refuses to watch it.
    pub fn new(reactor: &Reactor, stream: UnixStream) -> io::Result<Self> {
        let watched = match reactor {
            Reactor::Portable => Watched::Portable(async_io::Async::new(stream)?),
            #[cfg(feature = "tokio")]
            Reactor::Tokio(runtime) => Watched::Tokio(on_tokio::Socket::new(runtime, stream)?),
        };
        Ok(Self {
            watched,
            found_empty: None,
        })
    }

    /// Tries `operation` until it does not block.
    pub fn poll<T>(
        &mut self,
        context: &mut Context<'_>,
        direction: Direction,
        mut operation: impl FnMut(BorrowedFd<'_>) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        let is_read = matches!(direction, Direction::Read);
        if is_read {
            if self
                .found_empty
                .is_some_and(|at| at.elapsed() < STILL_EMPTY)
            {
                ready!(self.poll_ready(context, direction))?;
            }
            self.found_empty = None;
        }
        loop {
            match operation(self.descriptor()) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                done => return Poll::Ready(done),
            }
            if self.poll_ready(context, direction)?.is_pending() {
                if is_read {
                    self.note_empty();
                }
                return Poll::Pending;
            }
        }
    }

    /// Says that a read has left nothing behind, which spares the next one a try in vain.
    pub fn note_empty(&mut self) {
        self.found_empty = Some(Instant::now());
    }

    fn poll_ready(&self, context: &mut Context<'_>, direction: Direction) -> Poll<io::Result<()>> {
        match (&self.watched, direction) {
            (Watched::Portable(socket), Direction::Read) => socket.poll_readable(context),
            (Watched::Portable(socket), Direction::Write) => socket.poll_writable(context),
            #[cfg(feature = "tokio")]
            (Watched::Tokio(socket), _) => socket.poll_ready(context, direction),
        }
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        match &self.watched {
            Watched::Portable(socket) => socket.as_fd(),
            #[cfg(feature = "tokio")]
            Watched::Tokio(socket) => socket.reader.as_fd(),
        }
    }
}
