//! The guest as a WebAssembly module: what it exports, and what it needs of the host.
//!
//! The host calls [`prepare`] once and keeps what that left in memory. Each cell gets a fresh
//! instance with that memory, in which the host calls [`run`].
#![cfg(target_arch = "wasm32")]
#![allow(unsafe_code, reason = "the host and the C library are foreign")]

mod c_library;
mod imports;

use std::cell::{OnceCell, RefCell};

use codemode_guest::{Engine, Outside};

use crate::imports::Host;

/// What the engine may use of the stack in linear memory. Wasmtime's own stack for a call is
/// several times as large.
const ENGINE_STACK_BYTES: usize = 2 << 20;

thread_local! {
    static GREETING: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static ENGINE: OnceCell<Engine> = const { OnceCell::new() };
}

/// Gives the place for the greeting: the name of the time zone, a line break, and the prelude.
#[unsafe(no_mangle)]
pub extern "C" fn room_for_greeting(length: usize) -> *mut u8 {
    GREETING.with_borrow_mut(|greeting| {
        greeting.resize(length, 0);
        greeting.as_mut_ptr()
    })
}

/// Makes the engine. If that fails, it writes why and exits.
#[unsafe(no_mangle)]
pub extern "C" fn prepare() {
    let greeting = GREETING.take();
    let greeting = String::from_utf8_lossy(&greeting);
    let (zone, prelude) = greeting.split_once('\n').unwrap_or_default();
    let host = Box::leak(Box::new(Host { zone: zone.into() }));
    match Engine::new(host, ENGINE_STACK_BYTES, prelude) {
        Ok(engine) => drop(ENGINE.with(|slot| slot.set(engine))),
        Err(cause) => {
            host.write(cause.as_bytes());
            host.exit()
        }
    }
}

/// Waits for a cell, runs it with a heap of at most `memory_bytes`, and exits.
#[unsafe(no_mangle)]
pub extern "C" fn run(memory_bytes: usize) {
    ENGINE.with(|engine| engine.get().map(|engine| engine.run(memory_bytes)));
}
