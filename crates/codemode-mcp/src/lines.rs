//! JSON-RPC as lines over a pair of streams, with limits in both directions.

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinHandle;

/// A result of 16 MiB may stand in a message twice, once of them escaped.
pub(crate) const MAX_LINE_BYTES: usize = 64 << 20;
/// What may wait for a peer that does not read.
const MAX_BACKLOG_BYTES: usize = 256 << 20;
const BUFFER_BYTES: usize = 64 << 10;

pub(crate) enum Line {
    Text(String),
    TooLong,
}

pub(crate) struct LineReader {
    stream: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    line: Vec<u8>,
    skipping: bool,
}

impl LineReader {
    pub(crate) fn new(stream: impl AsyncRead + Send + Unpin + 'static) -> Self {
        Self { stream: BufReader::with_capacity(BUFFER_BYTES, Box::new(stream)), line: Vec::new(), skipping: false }
    }

    /// `None` at the end of the stream. Nothing is lost if this future is dropped.
    pub(crate) async fn next(&mut self, max_bytes: usize) -> Option<Line> {
        loop {
            let chunk = self.stream.fill_buf().await.ok()?;
            let newline = memchr::memchr(b'\n', chunk);
            let (is_last, taken) = (chunk.is_empty(), newline.map_or(chunk.len(), |newline| newline + 1));
            if is_last && self.line.is_empty() {
                return None;
            }
            let was_skipping = self.skipping;
            if !was_skipping {
                self.line.extend_from_slice(&chunk[..taken]);
            }
            self.stream.consume(taken);
            let is_too_long = self.line.len() > max_bytes;
            self.skipping = (was_skipping || is_too_long) && newline.is_none();
            if is_too_long {
                self.line = Vec::new();
                return Some(Line::TooLong);
            }
            if !was_skipping && (newline.is_some() || is_last) {
                let text = String::from_utf8(std::mem::take(&mut self.line));
                return Some(Line::Text(text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())));
            }
        }
    }
}

/// Writes messages whole and in order, whatever becomes of the futures that sent them.
pub(crate) struct LineWriter {
    queue: Option<mpsc::UnboundedSender<(Vec<u8>, OwnedSemaphorePermit)>>,
    room: Arc<Semaphore>,
    task: JoinHandle<io::Result<()>>,
}

impl LineWriter {
    pub(crate) fn new(stream: impl AsyncWrite + Send + Unpin + 'static) -> Self {
        let (queue, mut lines) = mpsc::unbounded_channel::<(Vec<u8>, _)>();
        let task = tokio::spawn(async move {
            let mut stream = BufWriter::new(stream);
            while let Some((line, _room)) = lines.recv().await {
                stream.write_all(&line).await?;
                if lines.is_empty() {
                    stream.flush().await?;
                }
            }
            Ok(())
        });
        Self { queue: Some(queue), room: Arc::new(Semaphore::new(MAX_BACKLOG_BYTES)), task }
    }

    pub(crate) fn send(&self, message: &impl serde::Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let room = self.room.clone().try_acquire_many_owned(line.len().try_into().unwrap_or(u32::MAX));
        let room = room.map_err(|_| io::Error::other("the other side does not read its input"))?;
        self.queue
            .as_ref()
            .and_then(|queue| queue.send((line, room)).ok())
            .ok_or_else(|| io::ErrorKind::BrokenPipe.into())
    }

    /// Writes what is queued, and closes the stream.
    pub(crate) async fn close(&mut self) -> io::Result<()> {
        match self.queue.take() {
            Some(queue) => {
                drop(queue);
                (&mut self.task).await?
            }
            None => Ok(()),
        }
    }
}

impl Drop for LineWriter {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Replaces each escaped lone surrogate by U+FFFD. JavaScript programs write them, and Rust's strings hold none.
pub(crate) fn mend_surrogates(json: &mut String) {
    let unit = |json: &str, at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut at = 0;
    while let Some(found) = json.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        at += match (unit(json, at), unit(json, at + 6)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => 12,
            (Some(0xD800..0xE000), _) => {
                json.replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
}
