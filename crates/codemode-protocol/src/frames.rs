//! The frames between the supervisor and a guest.
//!
//! A frame is two little-endian `u32` lengths, a JSON head and an opaque body. Large values travel
//! as the body, so that neither side has to escape them.
//!
//! The two sides take turns. The host sends `Start`, `Wake` or `Collect`; the worker runs until it
//! sends `Idle`, `Done` or `Failed`. So a worker that says it is idle has nothing left to read.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::failure::{ErrorCode, MAX_MESSAGE_BYTES};

/// The longest head that a guest may send.
pub const MAX_HEAD_BYTES: usize = 32 << 10;
const _: () = assert!(
    6 * MAX_MESSAGE_BYTES < MAX_HEAD_BYTES,
    "an escaped message must fit"
);
const HEADER_BYTES: usize = 8;
const READ_BYTES: usize = 2048;

/// The head of a frame from the host.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ToWorker {
    /// Run a cell. The body is the setup, then the readings to give again, then the code.
    Start {
        /// How to read the code.
        syntax: Syntax,
        /// The cell's limit on time. The host enforces it; the guest only plans by it.
        timeout_ms: u32,
        /// The length of the setup.
        setup_bytes: usize,
        /// The length of the readings, as JSON.
        readings_bytes: usize,
        /// Which further readings to report.
        reported: Reported,
    },
    /// Go on. The body is each of these replies in turn.
    Wake(Vec<Settled>),
    /// The answer to a question.
    Answer {
        /// Whether the body is a value, or else a rejection.
        fulfilled: bool,
    },
    /// Collect garbage, and report the heap again.
    Collect,
}

/// The language of a cell's code. TypeScript needs the `typescript` feature.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Syntax {
    /// JavaScript alone.
    JavaScript,
    /// TypeScript, transpiled but not checked.
    TypeScript,
    /// JavaScript if it parses as such, else TypeScript.
    Either,
}

/// Which of its [`Readings`](crate::Readings) a guest reports.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Reported {
    /// None.
    #[default]
    Nothing,
    /// Those that its code can see.
    Visible,
    /// Those of its timers too.
    All,
}

/// The reply to one call.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Settled {
    /// The call's id.
    pub id: u32,
    /// Whether its text is a value, or else a rejection.
    pub fulfilled: bool,
    /// The length of its text.
    pub bytes: usize,
}

/// The head of a frame from a guest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ToHost {
    /// Brackets work by a parser that may overflow its stack, so that such a death is blamed on the
    /// code.
    Parsing(bool),
    /// Asks for something that takes time. The body is the input.
    Call {
        /// Counts the cell's calls from one.
        id: u32,
        /// What is asked for.
        method: String,
        /// Names that say of what.
        target: Vec<String>,
    },
    /// Asks for something, and blocks until the answer. The body is the input.
    Query {
        /// What is asked for.
        method: String,
        /// Names that say of what.
        target: Vec<String>,
    },
    /// The body is text for the output.
    Text,
    /// The body is a value for the output.
    Json,
    /// The body is a picture for the output, in base64.
    Image {
        /// Such as `image/png`.
        mime_type: String,
    },
    /// The body is the readings since the last such frame, as JSON.
    Read,
    /// The guest can do nothing until it is woken.
    Idle(IdleState),
    /// The guest is about to end, though timers that have work to do are still set.
    DropsWork,
    /// The body is the cell's value, and empty if there is none.
    Done,
    /// The cell has no value.
    Failed {
        /// `None` if the guest's own code threw.
        code: Option<ErrorCode>,
        /// What went wrong.
        message: String,
    },
}

/// What an idle guest says of itself.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct IdleState {
    /// The size of its heap, garbage included.
    pub heap_bytes: usize,
    /// How many timers are set.
    pub timers: u32,
    /// When the first of them is due.
    pub next_timer_ms: Option<u32>,
    /// Whether it has called `yield_control`.
    pub yielded: bool,
}

/// Appends one frame, whose body is `parts` joined.
pub fn encode<'a>(
    out: &mut Vec<u8>,
    head: &impl Serialize,
    parts: impl IntoIterator<Item = &'a [u8]>,
) {
    let header = out.len();
    out.extend([0; HEADER_BYTES]);
    serde_json::to_writer(&mut *out, head).expect("a head is plain data");
    let body = out.len();
    for part in parts {
        out.extend_from_slice(part);
    }
    let lengths = [body - header - HEADER_BYTES, out.len() - body];
    let lengths = lengths.map(|length| u32::try_from(length).unwrap_or(u32::MAX).to_le_bytes());
    out[header..header + HEADER_BYTES].copy_from_slice(lengths.as_flattened());
}

/// What is wrong with a stream of frames.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FrameError {
    /// A length is over its limit.
    #[error("a frame that is too large")]
    TooLarge,
    /// A head is not one of those above.
    #[error("a frame that cannot be read")]
    Malformed,
}

/// Cuts a stream of bytes into frames.
#[derive(Debug)]
pub struct Decoder {
    buffer: Vec<u8>,
    consumed: usize,
    /// What the next frame still lacks, as far as is known.
    missing: usize,
    max_head: usize,
    max_body: usize,
}

impl Decoder {
    /// A decoder that refuses any longer head or body.
    pub fn new(max_head: usize, max_body: usize) -> Self {
        Self {
            buffer: Vec::new(),
            consumed: 0,
            missing: 0,
            max_head,
            max_body,
        }
    }

    /// The buffer to append to, with room for the rest of the frame.
    pub fn room(&mut self) -> &mut Vec<u8> {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        if self.buffer.is_empty() {
            self.buffer.shrink_to(READ_BYTES);
        }
        self.buffer.reserve_exact(if self.missing > 0 {
            self.missing
        } else {
            READ_BYTES
        });
        &mut self.buffer
    }

    /// The head and body of the next frame, if all of it has come.
    ///
    /// # Errors
    /// The head cannot be read, or a length is past its limit. That is seen before any of the frame
    /// is buffered.
    pub fn next_frame<H: DeserializeOwned>(&mut self) -> Result<Option<(H, Vec<u8>)>, FrameError> {
        self.missing = 0;
        let Some((head_bytes, rest)) = split_length(&self.buffer[self.consumed..]) else {
            return Ok(None);
        };
        let Some((body_bytes, rest)) = split_length(rest) else {
            return Ok(None);
        };
        if head_bytes > self.max_head || body_bytes > self.max_body {
            return Err(FrameError::TooLarge);
        }
        let Some(frame) = rest.get(..head_bytes + body_bytes) else {
            self.missing = head_bytes + body_bytes - rest.len();
            return Ok(None);
        };
        let (head, body) = frame.split_at(head_bytes);
        let head = serde_json::from_slice(head).map_err(|_| FrameError::Malformed)?;
        self.consumed += HEADER_BYTES + frame.len();
        if body.len() > READ_BYTES && self.consumed == self.buffer.len() {
            // A large frame ends where the buffer does, so the buffer becomes its body without a
            // second one.
            self.buffer
                .drain(..std::mem::take(&mut self.consumed) - body_bytes);
            return Ok(Some((head, std::mem::take(&mut self.buffer))));
        }
        Ok(Some((head, body.to_vec())))
    }
}

fn split_length(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    Some((u32::from_le_bytes(*length) as usize, rest))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn feed(
        bytes: &[u8],
        step: usize,
        max_body: usize,
    ) -> Result<Vec<(ToHost, Vec<u8>)>, FrameError> {
        let mut decoder = Decoder::new(MAX_HEAD_BYTES, max_body);
        let mut frames = Vec::new();
        for chunk in bytes.chunks(step) {
            let room = decoder.room();
            assert!(room.capacity() <= 2 * (MAX_HEAD_BYTES + max_body + step + READ_BYTES));
            room.extend(chunk);
            while let Some(frame) = decoder.next_frame()? {
                frames.push(frame);
            }
        }
        Ok(frames)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn frames_survive_any_chunking(
            sent in vec((".{0,20}", vec(any::<u8>(), 0..5000)), 0..6),
            step in 1..7000_usize,
        ) {
            let frame = |(mime_type, body)| (ToHost::Image { mime_type }, body);
            let sent: Vec<(ToHost, Vec<u8>)> = sent.into_iter().map(frame).collect();
            let mut bytes = Vec::new();
            for (head, body) in &sent {
                encode(&mut bytes, head, [body.as_slice()]);
            }
            prop_assert_eq!(feed(&bytes, step, 5000), Ok(sent));
        }

        #[test]
        fn a_damaged_stream_gives_the_same_in_any_chunking(
            at in 0..60_usize,
            byte: u8,
            step in 1..40_usize,
        ) {
            let mut bytes = Vec::new();
            for _ in 0..3 {
                encode(&mut bytes, &ToHost::Text, [&b"abcdefgh"[..]]);
            }
            bytes[at] = byte;
            prop_assert_eq!(feed(&bytes, step, 64), feed(&bytes, bytes.len(), 64));
        }
    }

    #[test]
    fn a_length_past_the_limit_is_refused_from_the_header_alone() {
        assert_eq!(
            feed(&[6, 0, 0, 0, 65, 0, 0, 0], 8, 64),
            Err(FrameError::TooLarge)
        );
    }
}
