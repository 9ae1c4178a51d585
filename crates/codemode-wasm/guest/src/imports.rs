//! All that the module imports.

use std::io;
use std::time::Duration;

use codemode_guest::Outside;

#[link(wasm_import_module = "codemode")]
unsafe extern "C" {
    /// Waits for bytes, puts at most `room` of them at `start`, and says how many.
    fn receive(start: *mut u8, room: usize) -> usize;
    fn transmit(start: *const u8, length: usize);
    safe fn finish() -> !;
    safe fn monotonic_nanos() -> u64;
    pub(crate) safe fn wall_nanos() -> u64;
    safe fn random_bits() -> u64;
    /// The seconds by which local time was ahead of UTC at this Unix time.
    pub(crate) safe fn utc_offset(seconds: i64) -> i32;
}

pub(crate) struct Host {
    /// Empty if it has no name.
    pub zone: String,
}

impl Outside for Host {
    fn read(&self, buffer: &mut Vec<u8>) {
        let room = buffer.spare_capacity_mut();
        // SAFETY: the host fills as many bytes as it says, and no more than there is room for.
        unsafe {
            let received = receive(room.as_mut_ptr().cast(), room.len());
            buffer.set_len(buffer.len() + received);
        }
    }

    fn write(&self, bytes: &[u8]) {
        // SAFETY: the host only reads these bytes, and only during the call.
        unsafe { transmit(bytes.as_ptr(), bytes.len()) }
    }

    fn exit(&self) -> ! {
        finish()
    }

    fn monotonic_time(&self) -> Duration {
        Duration::from_nanos(monotonic_nanos())
    }

    fn wall_time(&self) -> Duration {
        Duration::from_nanos(wall_nanos())
    }

    fn random(&self) -> io::Result<[u8; 16]> {
        let bits = u128::from(random_bits()) << 64 | u128::from(random_bits());
        Ok(bits.to_le_bytes())
    }

    fn time_zone(&self) -> Option<&str> {
        Some(self.zone.as_str()).filter(|name| !name.is_empty())
    }
}
