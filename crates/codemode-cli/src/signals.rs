//! The ways in which this program is asked to stop.

use std::io;
use std::task::{Context, Poll};

/// Each has its number on Unix, which goes into the exit code on every system.
#[derive(Clone, Copy)]
pub(crate) enum Signal {
    /// The terminal or the console window was closed.
    Hangup = 1,
    /// Ctrl-C.
    Interrupt = 2,
    /// On Windows, Ctrl-Break.
    Terminate = 15,
}

type Receiver = Box<dyn FnMut(&mut Context<'_>) -> Poll<Option<()>>>;

/// It listens from the moment that it is made, so no signal is lost before it is first awaited.
pub(crate) struct Listener(Vec<(Signal, Receiver)>);

impl Listener {
    pub(crate) fn new(signals: &[Signal]) -> io::Result<Self> {
        let listen = |&signal| Ok((signal, receiver(signal)?));
        signals
            .iter()
            .map(listen)
            .collect::<io::Result<_>>()
            .map(Self)
    }

    pub(crate) async fn next(&mut self) -> Signal {
        std::future::poll_fn(|context| {
            for (signal, receiver) in &mut self.0 {
                if receiver(context).is_ready() {
                    return Poll::Ready(*signal);
                }
            }
            Poll::Pending
        })
        .await
    }
}

#[cfg(unix)]
fn receiver(signal: Signal) -> io::Result<Receiver> {
    use tokio::signal::unix::{self, SignalKind};

    let mut stream = unix::signal(SignalKind::from_raw(signal as i32))?;
    Ok(Box::new(move |context| stream.poll_recv(context)))
}

#[cfg(windows)]
fn receiver(signal: Signal) -> io::Result<Receiver> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};

    // Each has a type of its own.
    macro_rules! boxed {
        ($stream:expr) => {{
            let mut stream = $stream;
            Box::new(move |context| stream.poll_recv(context))
        }};
    }
    Ok(match signal {
        Signal::Hangup => boxed!(ctrl_close()?),
        Signal::Interrupt => boxed!(ctrl_c()?),
        Signal::Terminate => boxed!(ctrl_break()?),
    })
}
