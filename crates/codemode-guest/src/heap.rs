//! The guest's heap: counted, and ended at its limit without the guest getting an error to catch.

use std::cell::{Cell, RefCell};

use codemode_protocol::failures;
use rquickjs::allocator::Allocator;
use rquickjs::{Ctx, qjs};

use crate::blocks::Blocks;
use crate::port;

/// How much garbage in cycles may pile up between two collections, unless the limit is nearer.
const GARBAGE_BYTES: usize = 32 << 20;

pub(crate) struct Heap {
    blocks: RefCell<Blocks>,
    used: Cell<usize>,
    limit: Cell<usize>,
    /// What the engine was last told to collect at.
    threshold: Cell<usize>,
}

impl Heap {
    /// A heap with no limit yet. It lives as long as the engine, which is never freed.
    pub(crate) fn leak() -> &'static Self {
        Box::leak(Box::new(Self {
            blocks: RefCell::new(Blocks::new()),
            used: Cell::new(0),
            limit: Cell::new(usize::MAX),
            threshold: Cell::new(0),
        }))
    }

    pub(crate) fn used(&self) -> usize {
        self.used.get()
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit.get()
    }

    pub(crate) fn set_limit(&self, bytes: usize) {
        self.limit.set(bytes);
        // The next collection may have been planned for no limit at all.
        self.threshold.set(0);
    }

    /// Counts memory that is taken elsewhere on the guest's behalf, until the loan is dropped.
    /// `None` if there is no room for it.
    pub(crate) fn lend(&self, bytes: usize) -> Option<Loan<'_>> {
        let used = self.used().checked_add(bytes)?;
        (used <= self.limit()).then(|| {
            self.used.set(used);
            Loan { heap: self, bytes }
        })
    }

    pub(crate) fn prefault(&self) {
        self.blocks.borrow().prefault();
    }

    /// Decides when the next collection runs, if one has run since the last time.
    ///
    /// The engine's own rule collects a young heap often, which copies every page shared with the
    /// template, and does not know the limit, so garbage could fill it.
    pub(crate) fn pace_collector(&self, ctx: &Ctx<'_>) {
        let room = self.limit().saturating_sub(self.used());
        let next = self.used() + (room / 2).min(GARBAGE_BYTES.max(self.used()));
        // SAFETY: `ctx` keeps its runtime alive, and these calls only read or write one field of
        // it.
        unsafe {
            let runtime = qjs::JS_GetRuntime(ctx.as_raw().as_ptr());
            if qjs::JS_GetGCThreshold(runtime) as usize != self.threshold.get() {
                self.threshold.set(next);
                qjs::JS_SetGCThreshold(runtime, next as _);
            }
        }
    }

    pub(crate) fn exhausted(&self) -> ! {
        port::fail(failures::out_of_memory(self.limit()))
    }

    fn check_room(&self, freed: usize, wanted: usize) {
        if (self.used() - freed).saturating_add(wanted) > self.limit() {
            self.exhausted();
        }
    }

    /// Counts a new block in place of `freed` bytes.
    ///
    /// # Safety
    /// `block` is null, or a live block of `self.blocks`.
    unsafe fn count(&self, freed: usize, block: *mut u8) -> *mut u8 {
        if block.is_null() {
            self.exhausted();
        }
        // SAFETY: it is not null, so by the caller's word it is live.
        self.used
            .set(self.used() - freed + unsafe { Blocks::size(block) });
        block
    }
}

pub(crate) struct Loan<'a> {
    heap: &'a Heap,
    bytes: usize,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.heap.used.set(self.heap.used() - self.bytes);
    }
}

// SAFETY: `Blocks` gives blocks of at least the size asked for, aligned to 8, and `Blocks::size` is
// their true size.
unsafe impl Allocator for &'static Heap {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        self.check_room(0, size);
        let block = self.blocks.borrow_mut().allocate(size);
        // SAFETY: `allocate` gives null or a live block.
        unsafe { self.count(0, block) }
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        let total = count.saturating_mul(size);
        let block = self.alloc(total);
        // SAFETY: `alloc` returns a block of at least `total` bytes, or does not return.
        unsafe { block.write_bytes(0, total) };
        block
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        // SAFETY: the caller passes a live block of this allocator, and does not use it again.
        unsafe {
            self.used.set(self.used() - Blocks::size(block));
            self.blocks.borrow_mut().free(block);
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        // SAFETY: the caller passes a live block of this allocator, and uses only the new one from
        // here on. `resize` gives null or a live block.
        unsafe {
            let freed = Blocks::size(block);
            self.check_room(freed, size);
            let moved = self.blocks.borrow_mut().resize(block, size);
            self.count(freed, moved)
        }
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        // SAFETY: the caller passes a live block of this allocator.
        unsafe { Blocks::size(block) }
    }
}
