//! What a cell reports, and what it is answered.

use std::time::{Duration, Instant};

use codemode_executor::thread_time;
use codemode_protocol::{Failure, Readings, Rejection};
use serde::Serialize;
use serde_json::value::RawValue;

/// One thing that happened in a [`Cell`](crate::Cell).
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// The guest holds a promise for this call, and there is room for it in flight.
    Call(Call),
    /// The guest is blocked on this question, and its clock is running.
    Query(Query),
    /// The guest wrote something.
    Output(Output),
    /// The guest stands still until [`resume`](crate::Cell::resume). Queued calls are still
    /// reported.
    Suspended(Pause),
    /// The worker is gone. The value is `None` when the guest returned nothing.
    Ended(Result<Option<Box<RawValue>>, Failure>),
    /// The guest has read clocks or drawn its seed, before whatever is reported next. Only with
    /// [`Program::readings`](crate::Program::readings).
    #[doc(hidden)]
    Read(Readings),
    /// The guest can do nothing until it is woken, at the latest when its next timer is due. Only
    /// with [`Program::reports_turns`](crate::Program::reports_turns), as is the next.
    #[doc(hidden)]
    Idle(Option<Instant>),
    /// The guest was woken, with so many of the oldest replies that it had not seen.
    #[doc(hidden)]
    Woken(usize),
}

/// The arguments of the prelude's `host.call` or `host.ask`. A guest can forge all of them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Request {
    /// Counts the cell's calls from one; zero for a query.
    pub id: u32,
    /// What is asked for.
    pub method: String,
    /// Names that say of what. The prelude passes an array of strings, or `null` for none.
    pub target: Vec<String>,
    /// Valid JSON within the size and depth limits.
    pub input: Box<RawValue>,
}

/// A call in flight. [`Cell::reply`](crate::Cell::reply) consumes it, so it settles once.
#[derive(Debug)]
pub struct Call {
    pub(crate) request: Request,
    /// What the call counts against the cell's memory.
    pub(crate) weight: usize,
    /// The items in its input.
    pub(crate) items: usize,
}

impl Call {
    /// What the guest asked for.
    pub fn request(&self) -> &Request {
        &self.request
    }
}

/// A question that [`Cell::answer`](crate::Cell::answer) consumes.
#[derive(Debug)]
pub struct Query {
    pub(crate) request: Request,
    /// `None` unless the work on it was timed.
    pub(crate) cost: Option<Duration>,
}

impl Query {
    /// What the guest asked for.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Works on the question, on any thread, and has the guest pay for the processor time of that
    /// alone. Otherwise it pays for all the time until its answer.
    #[doc(hidden)]
    pub fn timed<T>(&mut self, work: impl FnOnce(&Request) -> T) -> T {
        let before = thread_time();
        let done = work(&self.request);
        *self.cost.get_or_insert_default() += thread_time().saturating_sub(before);
        done
    }
}

/// JSON text for the guest, or an error to throw there.
pub type Reply = Result<String, Rejection>;

/// One item of a cell's output.
#[derive(Debug, Clone, Serialize)]
#[serde(
    tag = "type",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
#[non_exhaustive]
pub enum Output {
    /// From `text` and `console`.
    Text {
        /// The text.
        text: String,
    },
    /// From `json`.
    Json {
        /// The value.
        value: Box<RawValue>,
    },
    /// From `image`.
    Image {
        /// Such as `image/png`.
        mime_type: String,
        /// The picture in base64. It is left out when the item is serialised.
        #[serde(skip)]
        data: String,
    },
}

/// Why a cell is suspended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pause {
    /// The guest called `yield_control`; otherwise it is idle on calls or timers.
    pub yielded: bool,
    /// How many timers are set.
    pub timers: u32,
}
