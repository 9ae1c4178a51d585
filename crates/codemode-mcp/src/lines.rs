//! JSON-RPC as lines over a pair of streams, with limits in both directions.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinHandle;

/// A result of 16 MiB may stand in a message twice, once of them escaped.
pub(crate) const MAX_LINE_BYTES: usize = 64 << 20;
/// About what a queued line costs beside its text.
const QUEUED_BYTES: usize = 256;
const BUFFER_BYTES: usize = 64 << 10;
const ESCAPE_BYTES: usize = "\\uXXXX".len();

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
        Self {
            stream: BufReader::with_capacity(BUFFER_BYTES, Box::new(stream)),
            line: Vec::new(),
            skipping: false,
        }
    }

    /// `None` at the end of the stream. Nothing is lost if this future is dropped.
    pub(crate) async fn next(&mut self, max_bytes: usize) -> Option<Line> {
        loop {
            let chunk = self.stream.fill_buf().await.ok()?;
            let newline = memchr::memchr(b'\n', chunk);
            let is_last = chunk.is_empty();
            let taken = newline.map_or(chunk.len(), |newline| newline + 1);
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
                return Some(Line::Text(into_text(std::mem::take(&mut self.line))));
            }
        }
    }
}

/// Copies the bytes only if they are not valid UTF-8.
fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

/// Writes messages whole and in order, whatever becomes of the futures that sent them.
pub(crate) struct LineWriter {
    queue: Option<mpsc::UnboundedSender<Queued>>,
    sender: LineSender,
    task: JoinHandle<io::Result<()>>,
}

/// Adds to a writer's queue, and does not keep its stream open.
#[derive(Clone)]
pub(crate) struct LineSender {
    queue: mpsc::WeakUnboundedSender<Queued>,
    backlog: Arc<Backlog>,
}

#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    shrunk: Notify,
}

struct Queued {
    line: Vec<u8>,
    backlog: Arc<Backlog>,
    _until_written: Box<dyn Send>,
}

impl Drop for Queued {
    fn drop(&mut self) {
        let bytes = QUEUED_BYTES + self.line.len();
        self.backlog.bytes.fetch_sub(bytes, Ordering::SeqCst);
        self.backlog.shrunk.notify_one();
    }
}

impl LineSender {
    /// Queues a message, however long the queue is, and keeps something until it is written.
    pub(crate) fn send(
        &self,
        message: &impl serde::Serialize,
        until_written: impl Send + 'static,
    ) -> io::Result<()> {
        let queue = self.queue.upgrade().ok_or(io::ErrorKind::BrokenPipe)?;
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        let bytes = QUEUED_BYTES + line.len();
        self.backlog.bytes.fetch_add(bytes, Ordering::SeqCst);
        let queued = Queued {
            line,
            backlog: self.backlog.clone(),
            _until_written: Box::new(until_written),
        };
        queue
            .send(queued)
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    /// The bytes that wait for the other side to read.
    pub(crate) fn backlog(&self) -> usize {
        self.backlog.bytes.load(Ordering::SeqCst)
    }
}

impl LineWriter {
    pub(crate) fn new(stream: impl AsyncWrite + Send + Unpin + 'static) -> Self {
        let (queue, mut lines) = mpsc::unbounded_channel::<Queued>();
        let task = tokio::spawn(async move {
            let mut stream = BufWriter::new(stream);
            while let Some(queued) = lines.recv().await {
                stream.write_all(&queued.line).await?;
                if lines.is_empty() {
                    stream.flush().await?;
                }
            }
            Ok(())
        });
        let sender = LineSender {
            queue: queue.downgrade(),
            backlog: Arc::default(),
        };
        Self {
            queue: Some(queue),
            sender,
            task,
        }
    }

    pub(crate) fn sender(&self) -> &LineSender {
        &self.sender
    }

    pub(crate) async fn backlog_at_most(&mut self, bytes: usize) {
        while self.sender.backlog() > bytes {
            self.sender.backlog.shrunk.notified().await;
        }
    }

    /// Writes what is queued, and closes the stream.
    pub(crate) async fn close(&mut self) -> io::Result<()> {
        let Some(queue) = self.queue.take() else {
            return Ok(());
        };
        drop(queue);
        (&mut self.task).await?
    }
}

impl Drop for LineWriter {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Replaces each escaped lone surrogate by U+FFFD. JavaScript programs write them, and Rust's
/// strings hold none.
pub(crate) fn mend_surrogates(json: &mut String) {
    let mut at = 0;
    while let Some(backslash) = next_backslash(json, at) {
        let first = escaped_unit(json, backslash);
        let second = escaped_unit(json, backslash + ESCAPE_BYTES);
        let skipped = match (first, second) {
            // A high surrogate and a low one make a pair.
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => 2 * ESCAPE_BYTES,
            (Some(0xD800..0xE000), _) => {
                json.replace_range(backslash..backslash + ESCAPE_BYTES, "\\ufffd");
                ESCAPE_BYTES
            }
            // The backslash and what it escapes, which may be another backslash.
            _ => 2,
        };
        at = backslash + skipped;
    }
}

fn next_backslash(json: &str, from: usize) -> Option<usize> {
    let rest = json.as_bytes().get(from..)?;
    memchr::memchr(b'\\', rest).map(|found| from + found)
}

/// The UTF-16 code unit of the `\uXXXX` that starts at `at`.
fn escaped_unit(json: &str, at: usize) -> Option<u16> {
    let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix("\\u")?;
    u16::from_str_radix(digits, 16).ok()
}

#[test]
fn noise_of_escapes_becomes_json_and_sound_json_stays() {
    let is_sound = |json: &str| serde_json::from_str::<String>(json).is_ok();
    for mut noise in codemode_fixtures::noise::rounds(1000, r"\ud83d \ude00 \u0041 \\ \u d83d") {
        let given = format!("\"{}\"", noise.text(6));
        let mut mended = given.clone();
        mend_surrogates(&mut mended);
        assert_eq!(mended.len(), given.len());
        assert!(!is_sound(&given) || mended == given, "{given}");
        let without_halves = given
            .replace(r"\ud83d", r"\u0041")
            .replace(r"\ude00", r"\u0041");
        assert!(is_sound(&mended) || !is_sound(&without_halves), "{given}");
    }
}
