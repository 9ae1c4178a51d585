//! The C library that comes with the engine: its allocator for Rust, and the host's clock for it.

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::c_int;

use crate::imports::{utc_offset, wall_nanos};

/// What `malloc` aligns each block to.
const MALLOC_ALIGNMENT: usize = 16;

unsafe extern "C" {
    safe fn malloc(size: usize) -> *mut u8;
    safe fn aligned_alloc(alignment: usize, size: usize) -> *mut u8;
    fn realloc(block: *mut u8, size: usize) -> *mut u8;
    fn free(block: *mut u8);
}

/// Rust's own allocator would be a second one in the same memory, and could not grow the engine's
/// blocks in place, since it aligns to 8.
struct Malloc;

#[global_allocator]
static ALLOCATOR: Malloc = Malloc;

// SAFETY: each block has the size and alignment of its layout, and goes back to the same allocator.
unsafe impl GlobalAlloc for Malloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= MALLOC_ALIGNMENT {
            malloc(layout.size())
        } else {
            aligned_alloc(layout.align(), layout.pad_to_align().size())
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the caller passes a live block of this allocator.
        unsafe { free(block) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller passes a live block of this layout, and a size that makes a valid
        // layout with that alignment. The copy stays within both blocks.
        unsafe {
            if layout.align() <= MALLOC_ALIGNMENT {
                return realloc(block, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                free(block);
            }
            moved
        }
    }
}

/// The start of C's `struct tm`.
#[repr(C)]
struct BrokenDownTime {
    calendar: [c_int; 9],
    utc_offset: c_int,
}

/// The linker puts this in place of a `localtime_r` that knows only UTC. The engine reads nothing
/// but the offset.
#[unsafe(no_mangle)]
extern "C" fn __wrap_localtime_r(seconds: &i64, time: *mut BrokenDownTime) -> *mut BrokenDownTime {
    let local = BrokenDownTime {
        calendar: [0; 9],
        utc_offset: utc_offset(*seconds),
    };
    // SAFETY: the engine passes a `struct tm` of its own.
    unsafe { time.write(local) };
    time
}

/// The engine's bindings would import this.
#[unsafe(no_mangle)]
extern "C" fn __rquickjs_host_now_us() -> f64 {
    (wall_nanos() / 1000) as f64
}
