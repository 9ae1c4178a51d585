//! The supervisor over a worker that says whatever it is given. A fuzz target drives this too.

use std::collections::VecDeque;
use std::io;
use std::task::{Context, Poll};
use std::time::Duration;

use codemode_executor::Executor;
use codemode_protocol::{Death, Failure, MAX_MESSAGE_BYTES, Worker};
use serde::de::IgnoredAny;

use crate::cell::Cell;
use crate::event::Event;
use crate::link::Link;
use crate::program::Program;

const OUTPUT_BYTES: usize = 200;

/// Runs a cell whose worker sends these bytes, in chunks of this size, and then dies.
///
/// # Errors
/// The cell's failure.
///
/// # Panics
/// If the cell gets anything past its limits.
pub fn run_cell(stream: &[u8], chunk_bytes: usize) -> Result<(), Failure> {
    let mut program = Program::new("");
    program.limits.output_bytes = OUTPUT_BYTES;
    program.limits.memory_bytes = 1000;
    program.limits.pending_calls = 2;
    let worker = Scripted {
        chunks: stream.chunks(chunk_bytes).map(Vec::from).collect(),
        is_resting: false,
    };
    let mut cell = Cell::new(&Executor::default(), Link::new(Box::new(worker)), &program);
    let mut written = 0;
    loop {
        match Executor::block_on(cell.next()) {
            Event::Output(output) => {
                let text = serde_json::to_string(&output).expect("output is plain data");
                written += text.len();
                assert!(written <= OUTPUT_BYTES && !text.contains('\n'));
                serde_json::from_str::<IgnoredAny>(&text).expect("output is JSON");
            }
            Event::Call(call) => cell.reply(call, Ok("1".into())),
            Event::Query(query) => cell.answer(query, Ok("1".into())),
            Event::Suspended(_) => cell.resume(Duration::MAX),
            Event::Read(_) | Event::Idle(_) | Event::Woken(_) => {}
            Event::Ended(Ok(_)) => return Ok(()),
            Event::Ended(Err(failure)) => {
                assert!(failure.message.len() <= MAX_MESSAGE_BYTES);
                return Err(failure);
            }
        }
    }
}

#[derive(Debug)]
struct Scripted {
    chunks: VecDeque<Vec<u8>>,
    /// It pauses after each chunk, so that the supervisor gets to act on what it has read.
    is_resting: bool,
}

impl Worker for Scripted {
    fn poll_write(&mut self, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_read(
        &mut self,
        context: &mut Context<'_>,
        buffer: &mut Vec<u8>,
    ) -> Poll<io::Result<usize>> {
        if std::mem::take(&mut self.is_resting) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        self.is_resting = true;
        let chunk = self.chunks.pop_front().unwrap_or_default();
        buffer.extend(&chunk);
        Poll::Ready(Ok(chunk.len()))
    }

    fn stop(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn resume(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn processor_time(&self) -> Option<Duration> {
        Some(Duration::ZERO)
    }

    fn lower_priority(&mut self, _: usize) {}

    fn poll_death(&mut self, _: &mut Context<'_>) -> Poll<Death> {
        Poll::Ready(Death::Killed)
    }

    fn distrust(&mut self) {}
}

#[cfg(test)]
mod tests {
    use codemode_protocol::ErrorCode;
    use codemode_protocol::frames::{ToHost, encode};

    use super::*;

    #[test]
    fn the_supervisor_needs_nothing_of_a_worker_but_the_trait() {
        let mut stream = Vec::new();
        encode(&mut stream, &ToHost::Text, [&b"hello"[..]]);
        let without_end = stream.clone();
        encode(&mut stream, &ToHost::Done, [&b"1"[..]]);
        let code = |stream: &[u8]| run_cell(stream, 3).map_err(|failure| failure.code);

        assert_eq!(code(&stream), Ok(()));
        assert_eq!(code(&without_end), Err(Some(ErrorCode::RuntimeUnavailable)));
        assert_eq!(
            code(&without_end.repeat(9)),
            Err(Some(ErrorCode::OutputLimitExceeded))
        );
    }
}
