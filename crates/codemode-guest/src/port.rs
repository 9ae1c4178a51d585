//! The guest's end of the frames.

use std::cell::RefCell;

use codemode_advice::guest as advice;
use codemode_protocol::frames::{self, Decoder, Settled, ToHost, ToWorker};
use codemode_protocol::{ErrorCode, Failure};

use crate::outside::outside;

/// Posted frames are written once there are this many bytes of them.
const POST_BYTES: usize = 32 << 10;

thread_local! {
    static POSTED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Queues a frame, so that a call and the `Idle` that usually follows it wake the host once.
pub(crate) fn post(head: &ToHost, body: &[u8]) {
    let is_full = POSTED.with_borrow_mut(|posted| {
        frames::encode(posted, head, [body]);
        posted.len() >= POST_BYTES
    });
    if is_full {
        flush();
    }
}

pub(crate) fn send(head: &ToHost, body: &[u8]) {
    post(head, body);
    flush();
}

pub(crate) fn flush() {
    POSTED.with_borrow_mut(|posted| {
        if !posted.is_empty() {
            outside().write(posted);
            posted.clear();
            posted.shrink_to(POST_BYTES);
        }
    });
}

/// Forgets the frames that were posted and not yet written.
pub(crate) fn retract() {
    POSTED.with_borrow_mut(Vec::clear);
}

/// Ends the cell, with nothing for its code to catch.
pub(crate) fn fail(failure: Failure) -> ! {
    send(
        &ToHost::Failed {
            code: failure.code,
            message: failure.message,
        },
        &[],
    );
    outside().exit()
}

/// The host sends one frame and then waits, so nothing is left over for a later call.
pub(crate) fn receive() -> (ToWorker, Vec<u8>) {
    let mut decoder = Decoder::new(usize::MAX, usize::MAX);
    loop {
        outside().read(decoder.room());
        match decoder.next_frame() {
            Ok(Some(frame)) => return frame,
            Ok(None) => {}
            Err(_) => outside().exit(),
        }
    }
}

/// 128 random bits.
pub(crate) fn entropy() -> [u8; 16] {
    match outside().random() {
        Ok(bytes) => bytes,
        Err(error) => fail(Failure::new(
            ErrorCode::InternalError,
            advice::no_random_bytes(&error.to_string()),
        )),
    }
}

/// Writes a call and reads its reply, neither of which leaves this process.
pub(crate) fn rehearse() {
    let call = ToHost::Call {
        id: 1,
        method: "a".into(),
        target: vec!["b\n".into()],
    };
    post(&call, b"null");
    retract();
    let reply = ToWorker::Wake(vec![Settled {
        id: 1,
        fulfilled: true,
        bytes: 0,
    }]);
    let mut decoder = Decoder::new(usize::MAX, usize::MAX);
    frames::encode(decoder.room(), &reply, []);
    let _ = std::hint::black_box(decoder.next_frame::<ToWorker>());
}
