//! What a cell has used of the host: calls, held bytes and output. Every check here assumes a lying
//! worker.

use std::collections::VecDeque;

use codemode_advice::limits as advice;
use codemode_protocol::frames::{self, Settled, ToWorker};
use codemode_protocol::{
    ErrorCode, Failure, MAX_DEPTH, MAX_IMAGE_BYTES, MAX_ITEMS, Readings, failures, is_picture,
    json_depth, json_items,
};
use serde_json::value::RawValue;

use crate::event::{Call, Output, Reply, Request};
use crate::program::Limits;

/// What the host spends on a call or a reply besides its text.
const OVERHEAD_BYTES: usize = 128;
/// Replies are batched up to this size, so that a worker needs little room beside its heap.
const BATCH_BYTES: usize = 256 << 10;

/// Why a cell has to end.
#[derive(Debug)]
pub(crate) enum Breach {
    /// Any guest could have done this.
    Limit(Failure),
    /// Only a worker that is out of our control could have done this.
    Protocol(&'static str),
}

#[derive(Debug)]
pub(crate) struct Ledger {
    limits: Limits,
    unqueued_method: Option<&'static str>,
    calls_made: u32,
    queued: VecDeque<Call>,
    /// The call that was just made, if it skips the queue.
    unqueued: Option<Call>,
    in_flight: usize,
    items_in_flight: usize,
    unsettled: usize,
    replies: VecDeque<(Settled, String)>,
    held_bytes: usize,
    output_bytes: usize,
    image_bytes: usize,
}

impl Ledger {
    pub(crate) fn new(limits: Limits, unqueued_method: Option<&'static str>) -> Self {
        Self {
            limits,
            unqueued_method,
            unqueued: None,
            unsettled: 0,
            calls_made: 0,
            queued: VecDeque::new(),
            in_flight: 0,
            items_in_flight: 0,
            replies: VecDeque::new(),
            held_bytes: 0,
            output_bytes: "[".len(),
            image_bytes: 0,
        }
    }

    pub(crate) fn calls_made(&self) -> u32 {
        self.calls_made
    }

    pub(crate) fn queued(&self) -> impl Iterator<Item = &Request> {
        self.queued.iter().map(Call::request)
    }

    /// Whether a call is queued, in flight, or settled but not delivered.
    pub(crate) fn has_calls(&self) -> bool {
        self.unsettled > 0 || self.has_replies()
    }

    pub(crate) fn has_replies(&self) -> bool {
        !self.replies.is_empty()
    }

    pub(crate) fn queue(&mut self, request: Request) -> Result<(), Breach> {
        if request.id != self.calls_made + 1 {
            return Err(Breach::Protocol("it forged a call id"));
        }
        self.calls_made += 1;
        let names: usize = request
            .target
            .iter()
            .map(|name| name.len() + size_of::<String>())
            .sum();
        let weight = OVERHEAD_BYTES + request.method.len() + names + request.input.get().len();
        let items = json_items(request.input.get());
        if items > MAX_ITEMS {
            return Err(Breach::Protocol("it sent an input with too many items"));
        }
        self.unsettled += 1;
        let call = Call {
            request,
            weight,
            items,
        };
        if self.is_queued(&call.request) {
            self.queued.push_back(call);
        } else {
            self.unqueued = Some(call);
        }
        if self.calls_made as usize > self.limits.total_calls {
            let message = advice::too_many_calls(self.limits.total_calls);
            return Err(Breach::Limit(Failure::new(
                ErrorCode::CallLimitExceeded,
                message,
            )));
        }
        self.hold(weight)
    }

    /// The next queued call, if there is room for it in flight.
    pub(crate) fn admit(&mut self) -> Option<Call> {
        if let Some(call) = self.unqueued.take() {
            return Some(call);
        }
        let has_room = |call: &mut Call| {
            self.in_flight < self.limits.pending_calls
                && self.items_in_flight + call.items <= MAX_ITEMS
        };
        let call = self.queued.pop_front_if(has_room)?;
        self.in_flight += 1;
        self.items_in_flight += call.items;
        Some(call)
    }

    fn is_queued(&self, request: &Request) -> bool {
        self.unqueued_method != Some(&request.method)
    }

    pub(crate) fn settle(&mut self, call: Call, reply: Reply) -> Result<(), Breach> {
        self.unsettled = self.unsettled.saturating_sub(1);
        if self.is_queued(&call.request) {
            self.in_flight = self.in_flight.saturating_sub(1);
            self.items_in_flight = self.items_in_flight.saturating_sub(call.items);
        }
        self.held_bytes = self.held_bytes.saturating_sub(call.weight);
        let (fulfilled, text) = reply_text(reply);
        let bytes = text.len();
        self.replies.push_back((
            Settled {
                id: call.request.id,
                fulfilled,
                bytes,
            },
            text,
        ));
        self.hold(OVERHEAD_BYTES + bytes)
    }

    /// A `Wake` frame with at most so many of the oldest replies, and their number.
    pub(crate) fn deliver(&mut self, most: usize) -> (Vec<u8>, usize) {
        let mut batch = Vec::new();
        let mut bytes = 0;
        while batch.len() < most
            && bytes < BATCH_BYTES
            && let Some((settled, text)) = self.replies.pop_front()
        {
            bytes += OVERHEAD_BYTES + text.len();
            batch.push((settled, text));
        }
        self.held_bytes = self.held_bytes.saturating_sub(bytes);
        let mut frame = Vec::with_capacity(bytes);
        let head = ToWorker::Wake(batch.iter().map(|(settled, _)| *settled).collect());
        frames::encode(
            &mut frame,
            &head,
            batch.iter().map(|(_, text)| text.as_bytes()),
        );
        (frame, batch.len())
    }

    fn hold(&mut self, bytes: usize) -> Result<(), Breach> {
        self.held_bytes += bytes;
        if self.held_bytes > self.limits.memory_bytes {
            return Err(Breach::Limit(failures::out_of_memory(
                self.limits.memory_bytes,
            )));
        }
        Ok(())
    }

    pub(crate) fn write(&mut self, output: Output) -> Result<Output, Breach> {
        if let Output::Image { mime_type, data } = &output {
            if !is_picture(mime_type, data) {
                return Err(Breach::Protocol("it sent a picture that is none"));
            }
            self.image_bytes += data.trim_end_matches('=').len() * 3 / 4;
            if self.image_bytes > MAX_IMAGE_BYTES {
                return Err(Breach::Limit(failures::too_many_pictures()));
            }
        }
        let limit = self.limits.output_bytes;
        self.output_bytes += match &output {
            // Escaping makes text no shorter, so a flood is refused before it is copied.
            Output::Text { text } if text.len() > limit => text.len(),
            _ => serde_json::to_vec(&output).map_or(0, |json| json.len()) + ",".len(),
        };
        if self.output_bytes > limit {
            let message = advice::too_much_output(limit);
            return Err(Breach::Limit(Failure::new(
                ErrorCode::OutputLimitExceeded,
                message,
            )));
        }
        Ok(output)
    }

    pub(crate) fn value(&self, body: Vec<u8>) -> Result<Option<Box<RawValue>>, Breach> {
        if body.is_empty() {
            return Ok(None);
        }
        let bytes = body.len();
        let value = json(body)?;
        if bytes > self.limits.output_bytes {
            let message = advice::value_too_large(bytes, self.limits.output_bytes);
            let mut failure = Failure::new(ErrorCode::OutputLimitExceeded, message);
            failure.oversized_value = Some(value);
            return Err(Breach::Limit(failure));
        }
        Ok(Some(value))
    }
}

/// Whether the reply is a value, and its JSON.
pub(crate) fn reply_text(reply: Reply) -> (bool, String) {
    match reply {
        Ok(json) => (true, json),
        Err(rejection) => (false, serde_json::to_string(&rejection).unwrap_or_default()),
    }
}

pub(crate) fn text(body: Vec<u8>) -> Result<String, Breach> {
    String::from_utf8(body).map_err(|_| Breach::Protocol("it sent text that is not UTF-8"))
}

pub(crate) fn readings(body: &[u8]) -> Result<Readings, Breach> {
    let read = (body.len() <= BATCH_BYTES).then(|| serde_json::from_slice(body).ok());
    read.flatten()
        .ok_or(Breach::Protocol("it sent readings that are malformed"))
}

/// JSON that is safe to embed anywhere: of bounded depth, and on one line.
pub(crate) fn json(body: Vec<u8>) -> Result<Box<RawValue>, Breach> {
    let malformed = Breach::Protocol("it sent a value that is malformed or too deep");
    let json = text(body)?;
    if json.contains('\n') || json.contains('\r') || json_depth(&json) > MAX_DEPTH {
        return Err(malformed);
    }
    RawValue::from_string(json).map_err(|_| malformed)
}
