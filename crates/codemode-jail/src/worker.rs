//! The host's handle on one forked worker: a socket, and signals.

use std::future::poll_fn;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use codemode_executor::{Direction, Reactor, Socket, niceness_for};
use codemode_protocol::{Death, Worker};
use rustix::buffer::spare_capacity;
use rustix::process::{Pid, Signal, getpriority_process, setpriority_process};

use crate::control::{NO_WORKER, to_pid};
use crate::inquiry::Inquiry;
use crate::sys;
use crate::template::Template;

#[derive(Debug)]
pub(crate) struct Forked {
    reactor: Reactor,
    socket: Socket,
    pid: Pid,
    process: sys::Process,
    has_clock: bool,
    /// Set once the worker is found gone.
    inquiry: Option<Inquiry>,
    template: Arc<Template>,
}

impl Forked {
    /// Waits for the worker's id. It sends that before it has read anything, so it can be believed.
    pub(crate) async fn greet(
        reactor: Reactor,
        template: Arc<Template>,
        stream: UnixStream,
    ) -> io::Result<Self> {
        let mut socket = Socket::new(&reactor, stream)?;
        let (id, handle) =
            poll_fn(|context| socket.poll(context, Direction::Read, sys::receive_number)).await?;
        if id == NO_WORKER {
            return Err(io::Error::other(read_reason(&mut socket).await?));
        }
        let pid = to_pid(id).ok_or(io::ErrorKind::InvalidData)?;
        let process = sys::Process::new(pid, handle)?;
        // The workers of one template are all alike in this, so the first speaks for them.
        let has_clock = match template.has_clocks.get() {
            Some(has_clock) => *has_clock,
            None => {
                // No limit holds for a worker that cannot be signalled, so it must get no code.
                process.signal(Signal::CONT)?;
                *(template.has_clocks).get_or_init(|| process.processor_time().is_some())
            }
        };
        Ok(Self {
            reactor,
            socket,
            pid,
            process,
            has_clock,
            inquiry: None,
            template,
        })
    }
}

impl Worker for Forked {
    fn poll_write(&mut self, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.socket
            .poll(context, Direction::Write, |socket| sys::send(socket, bytes))
    }

    fn poll_read(
        &mut self,
        context: &mut Context<'_>,
        buffer: &mut Vec<u8>,
    ) -> Poll<io::Result<usize>> {
        let polled = (self.socket).poll(context, Direction::Read, |socket| read(socket, buffer));
        if matches!(polled, Poll::Ready(Ok(1..))) && buffer.len() < buffer.capacity() {
            self.socket.note_empty();
        }
        polled
    }

    fn stop(&mut self) -> io::Result<()> {
        self.process.signal(Signal::STOP)
    }

    fn resume(&mut self) -> io::Result<()> {
        self.process.signal(Signal::CONT)
    }

    fn processor_time(&self) -> Option<Duration> {
        // A worker that is gone has none any more.
        self.has_clock
            .then(|| self.process.processor_time().unwrap_or_default())
    }

    /// This goes by the id, which is still the worker's own, since it has just taken its program.
    fn lower_priority(&mut self, divisor: usize) {
        let steps = niceness_for(divisor);
        if steps > 0
            && let Ok(niceness) = getpriority_process(Some(self.pid))
        {
            let _ = setpriority_process(Some(self.pid), niceness + steps);
        }
    }

    fn poll_death(&mut self, context: &mut Context<'_>) -> Poll<Death> {
        let inquiry = self.inquiry.get_or_insert_with(|| {
            // The template waits for the worker's end, so there must be one. This does not change
            // the cause of an earlier death.
            let _ = self.process.signal(Signal::KILL);
            Inquiry::new(&self.reactor, &self.template, self.pid)
        });
        inquiry.poll(context)
    }

    fn distrust(&mut self) {
        self.template.retire();
    }
}

impl Drop for Forked {
    fn drop(&mut self) {
        if self.process.signal(Signal::KILL).is_err() {
            // A worker ends with its template.
            self.template.retire();
        }
    }
}

fn read(socket: BorrowedFd<'_>, buffer: &mut Vec<u8>) -> io::Result<usize> {
    Ok(rustix::io::read(socket, spare_capacity(buffer))?)
}

/// What a template says in place of a worker.
async fn read_reason(socket: &mut Socket) -> io::Result<String> {
    let mut reason = Vec::with_capacity(1024);
    poll_fn(|context| socket.poll(context, Direction::Read, |socket| read(socket, &mut reason)))
        .await?;
    Ok(String::from_utf8_lossy(&reason).into_owned())
}
