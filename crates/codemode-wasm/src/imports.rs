//! All that a guest can ask of the host. None of it reaches a file, a socket or the environment.

use std::time::{Instant, SystemTime};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use wasmtime::error::Context;
use wasmtime::{Caller, InstancePre, Linker, Memory, Module, Result, StoreLimits, bail};

use crate::channel::Port;

const MODULE: &str = "codemode";

/// What the host keeps for one instance.
pub(crate) struct Guest {
    pub port: Port,
    pub zone: TimeZone,
    pub limits: StoreLimits,
    /// Set once the instance is made.
    pub memory: Option<Memory>,
}

pub(crate) fn link(module: &Module) -> Result<InstancePre<Guest>> {
    let origin = Instant::now();
    let mut linker = Linker::new(module.engine());
    linker
        .func_wrap(MODULE, "receive", receive)?
        .func_wrap(MODULE, "transmit", transmit)?
        .func_wrap(MODULE, "finish", finish)?
        .func_wrap(MODULE, "monotonic_nanos", move || {
            origin.elapsed().as_nanos() as u64
        })?
        .func_wrap(MODULE, "wall_nanos", wall_nanos)?
        .func_wrap(MODULE, "random_bits", random_bits)?
        .func_wrap(MODULE, "utc_offset", utc_offset)?;
    // A dependency of the TypeScript stripper names a few functions of a browser, and calls none.
    linker.define_unknown_imports_as_traps(module)?;
    linker.instantiate_pre(module)
}

fn receive(mut caller: Caller<'_, Guest>, start: u32, room: u32) -> Result<u32> {
    let (buffer, port) = bytes(&mut caller, start, room)?;
    Ok(port.receive(buffer)? as u32)
}

fn transmit(mut caller: Caller<'_, Guest>, start: u32, length: u32) -> Result<()> {
    let (bytes, port) = bytes(&mut caller, start, length)?;
    Ok(port.transmit(bytes)?)
}

fn finish() -> Result<()> {
    bail!("the guest has ended")
}

fn wall_nanos() -> u64 {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_1970.as_nanos() as u64
}

fn random_bits() -> Result<u64> {
    Ok(getrandom::u64()?)
}

fn utc_offset(caller: Caller<'_, Guest>, seconds: i64) -> i32 {
    let seconds = seconds.clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
    let moment = Timestamp::from_second(seconds).unwrap_or_default();
    caller.data().zone.to_offset(moment).seconds()
}

/// A part of the guest's memory.
fn bytes<'a>(
    caller: &'a mut Caller<'_, Guest>,
    start: u32,
    length: u32,
) -> Result<(&'a mut [u8], &'a mut Port)> {
    let memory = caller.data().memory.context("the guest is not ready")?;
    let (memory, guest) = memory.data_and_store_mut(caller);
    let rest = memory.get_mut(start as usize..);
    let bytes = rest.and_then(|rest| rest.get_mut(..length as usize));
    Ok((
        bytes.context("the guest named bytes outside its memory")?,
        &mut guest.port,
    ))
}
