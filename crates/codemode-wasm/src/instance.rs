//! One instance of the guest, and the calls into it.

use codemode_protocol::{Death, address_space_for};
use jiff::tz::TimeZone;
use wasmtime::error::Context;
use wasmtime::{
    Memory, Result, Store, StoreLimits, StoreLimitsBuilder, Trap, UpdateDeadline, WasmParams,
    WasmResults, bail,
};

use crate::channel::GuestEnd;
use crate::imports::Guest;
use crate::runtime::Runtime;
use crate::snapshot::Snapshot;

pub(crate) struct Instance {
    store: Store<Guest>,
    exports: wasmtime::Instance,
    memory: Memory,
}

impl Instance {
    pub(crate) fn new(end: &GuestEnd, zone: &TimeZone) -> Result<Self> {
        let runtime = Runtime::get()?;
        let guest = Guest {
            port: end.port(&runtime.ticker),
            zone: zone.clone(),
            limits: StoreLimits::default(),
            memory: None,
        };
        let mut store = Store::new(runtime.guest.module().engine(), guest);
        store.limiter(|guest| &mut guest.limits);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|mut store| {
            store.data_mut().port.tick()?;
            Ok(UpdateDeadline::Continue(1))
        });
        let exports = runtime.guest.instantiate(&mut store)?;
        let memory = exports.get_memory(&mut store, "memory");
        let memory = memory.context("the guest has no memory")?;
        store.data_mut().memory = Some(memory);
        Ok(Self {
            store,
            exports,
            memory,
        })
    }

    /// Has an instance make its engine and run the prelude, and keeps what that changed.
    pub(crate) fn snapshot(end: &GuestEnd, zone: &TimeZone, prelude: &str) -> Result<Snapshot> {
        let mut ready = Self::new(end, zone)?;
        let greeting = format!("{}\n{prelude}", zone.iana_name().unwrap_or_default());
        let place: u32 = ready.call("room_for_greeting", u32::try_from(greeting.len())?)?;
        (ready.memory).write(&mut ready.store, place as usize, greeting.as_bytes())?;
        if let Err(error) = ready.call::<(), ()>("prepare", ()) {
            match end.take_unread().as_slice() {
                [] => return Err(error),
                cause => bail!("{}", String::from_utf8_lossy(cause)),
            }
        }
        let stack_bytes = ready.stack_bytes()?;
        let fresh = Self::new(end, zone)?;
        Ok(Snapshot::of_changes(
            fresh.bytes(),
            ready.bytes(),
            stack_bytes,
        ))
    }

    pub(crate) fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let missing = (snapshot.memory_bytes - self.bytes().len()) as u64;
        let pages = missing / self.memory.page_size(&self.store);
        self.memory.grow(&mut self.store, pages)?;
        snapshot.restore(self.memory.data_mut(&mut self.store));
        Ok(())
    }

    /// Runs one cell, and says what its end means if it had no last word.
    pub(crate) fn run(&mut self, memory_bytes: usize) -> Death {
        let most = address_space_for(memory_bytes as u64).saturating_add(self.bytes().len() as u64);
        let most = usize::try_from(most).unwrap_or(usize::MAX);
        self.store.data_mut().limits = StoreLimitsBuilder::new().memory_size(most).build();
        let ended = self.call::<_, ()>("run", u32::try_from(memory_bytes).unwrap_or(u32::MAX));
        match ended.err().and_then(|error| error.downcast().ok()) {
            Some(Trap::StackOverflow | Trap::MemoryOutOfBounds) => Death::Crashed,
            _ => Death::Trapped,
        }
    }

    fn call<P: WasmParams, R: WasmResults>(&mut self, name: &str, arguments: P) -> Result<R> {
        let function = self.exports.get_typed_func(&mut self.store, name)?;
        function.call(&mut self.store, arguments)
    }

    fn bytes(&self) -> &[u8] {
        self.memory.data(&self.store)
    }

    /// The stack comes first in memory, and is empty between calls.
    fn stack_bytes(&mut self) -> Result<usize> {
        let data_start = self.exports.get_global(&mut self.store, "__global_base");
        let address = data_start.and_then(|global| global.get(&mut self.store).i32());
        Ok(usize::try_from(
            address.context("the guest's layout is not known")?,
        )?)
    }
}
