//! Why a worker died. Only its parent, the template, can know.

use std::io;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use codemode_executor::{Alarm, Direction, Reactor, Socket};
use codemode_protocol::Death;
use rustix::process::Pid;

use crate::sys;
use crate::template::Template;

const PATIENCE: Duration = Duration::from_secs(1);

/// A question to the template about a worker's end.
#[derive(Debug)]
pub(crate) struct Inquiry {
    answer: io::Result<Socket>,
    alarm: Alarm,
    deadline: Instant,
}

impl Inquiry {
    pub(crate) fn new(reactor: &Reactor, template: &Template, worker: Pid) -> Self {
        let answer = template
            .ask_how_ended(worker)
            .and_then(|stream| Socket::new(reactor, stream));
        let deadline = Instant::now() + PATIENCE;
        Self {
            answer,
            alarm: Alarm::new(reactor, deadline),
            deadline,
        }
    }

    pub(crate) fn poll(&mut self, context: &mut Context<'_>) -> Poll<Death> {
        let Ok(answer) = &mut self.answer else {
            return Poll::Ready(Death::Unknown);
        };
        match answer.poll(context, Direction::Read, sys::receive_number) {
            Poll::Ready(Ok((signal, _))) => Poll::Ready(death_by(signal as i32)),
            Poll::Ready(Err(_)) => Poll::Ready(Death::Unknown),
            Poll::Pending => self
                .alarm
                .poll_until(context, self.deadline)
                .map(|()| Death::Unknown),
        }
    }
}

fn death_by(signal: i32) -> Death {
    match signal {
        libc::SIGKILL => Death::Killed,
        libc::SIGSYS => Death::ForbiddenCall,
        libc::SIGSEGV | libc::SIGBUS => Death::Crashed,
        other => Death::Signal(other),
    }
}
