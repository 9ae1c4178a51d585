//! Where the guest's heap comes from.
//!
//! The engine carves small values out of arenas of about 4 KiB. Each arena here is one aligned
//! page, so using it after a fork copies one page and not two, and the first arenas lie side by
//! side, so they can be copied ahead. Any other block is the global allocator's, behind a word that
//! holds its size.

use std::alloc::{self, Layout};
use std::ptr::{null_mut, slice_from_raw_parts_mut};

use crate::outside::outside;

pub(crate) const PAGE: usize = 4096;
const ARENA_SIZES: std::ops::RangeInclusive<usize> = PAGE - 512..=PAGE;
const HUGE_PAGE: usize = 2 << 20;
/// Most cells fit in the first chunk, which has small pages. Each later one is made of huge pages.
const FIRST_CHUNK: Layout = chunk_layout(1 << 20, PAGE);
const LATER_CHUNK: Layout = chunk_layout(8 * HUGE_PAGE, HUGE_PAGE);
/// The fresh pages that a small cell takes.
const HEADROOM: usize = 4 * PAGE;
/// Copying this much takes about as long as one hop of a nested call.
const PREFAULT_STEP: usize = 12 * PAGE;
/// With this in front of a 16-aligned allocation, no other block starts on a page, which tells the
/// two kinds apart.
const HEADER: usize = 8;

pub(crate) struct Blocks {
    chunks: Vec<(*mut u8, Layout)>,
    /// The part of the latest chunk that has never been handed out.
    unused: std::ops::Range<*mut u8>,
    /// A list of freed pages, each of which starts with the address of the next.
    freed: *mut u8,
}

impl Blocks {
    pub(crate) const fn new() -> Self {
        Self {
            chunks: Vec::new(),
            unused: null_mut()..null_mut(),
            freed: null_mut(),
        }
    }

    /// Makes the arenas that are in use a forked worker's own. That pays even if its cell is
    /// waiting, since the pages would else be copied one fault at a time.
    pub(crate) fn prefault(&self) {
        let Some(&(first, layout)) = self.chunks.first() else {
            return;
        };
        let used = self.unused.start.addr().wrapping_sub(first.addr());
        let bytes = used.saturating_add(HEADROOM).min(layout.size());
        for done in (0..bytes).step_by(PREFAULT_STEP) {
            outside().give_way();
            outside().prefault(slice_from_raw_parts_mut(
                first.wrapping_add(done),
                PREFAULT_STEP.min(bytes - done),
            ));
        }
    }

    /// A block of at least this size, aligned to 8. Null if there is no memory.
    pub(crate) fn allocate(&mut self, size: usize) -> *mut u8 {
        if ARENA_SIZES.contains(&size) {
            return self.page();
        }
        let Some(layout) = layout(size) else {
            return null_mut();
        };
        // SAFETY: the layout is not empty, since it holds the header, and the allocation is of that
        // layout.
        unsafe { behind_header(alloc::alloc(layout), size) }
    }

    /// # Safety
    /// `block` is a live block of some `Blocks`.
    pub(crate) unsafe fn size(block: *mut u8) -> usize {
        if is_page(block) {
            return PAGE;
        }
        // SAFETY: a block that is no page stands behind its header.
        unsafe { block.sub(HEADER).cast::<usize>().read() }
    }

    /// # Safety
    /// `block` is a live block of these, and is not used again.
    pub(crate) unsafe fn free(&mut self, block: *mut u8) {
        // SAFETY: a page is aligned and writable. Any other block was allocated with the layout for
        // its size.
        unsafe {
            if is_page(block) {
                block.cast::<*mut u8>().write(self.freed);
                self.freed = block;
            } else if let Some(layout) = layout(Self::size(block)) {
                alloc::dealloc(block.sub(HEADER), layout);
            }
        }
    }

    /// Null if there is no memory, and then the block stays as it was.
    ///
    /// # Safety
    /// `block` is a live block of these, and is not used again unless the result is null.
    pub(crate) unsafe fn resize(&mut self, block: *mut u8, wanted: usize) -> *mut u8 {
        // SAFETY: as in `free`. The new size has a valid layout, and the copy stays within both
        // blocks.
        unsafe {
            let size = Self::size(block);
            if !is_page(block)
                && let Some(old) = layout(size)
                && let Some(new) = layout(wanted)
            {
                return behind_header(alloc::realloc(block.sub(HEADER), old, new.size()), wanted);
            }
            let moved = self.allocate(wanted);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, wanted.min(size));
                self.free(block);
            }
            moved
        }
    }

    fn page(&mut self) -> *mut u8 {
        if !self.freed.is_null() {
            let page = self.freed;
            // SAFETY: `free` wrote the next address at the start of this page, and nobody has had
            // it since.
            self.freed = unsafe { page.cast::<*mut u8>().read() };
            return page;
        }
        if self.unused.is_empty() {
            self.add_chunk();
        }
        if self.unused.is_empty() {
            return null_mut();
        }
        let page = self.unused.start;
        self.unused.start = page.wrapping_add(PAGE);
        page
    }

    fn add_chunk(&mut self) {
        let layout = if self.chunks.is_empty() {
            FIRST_CHUNK
        } else {
            LATER_CHUNK
        };
        // SAFETY: neither layout is empty.
        let start = unsafe { alloc::alloc(layout) };
        if start.is_null() {
            return;
        }
        if layout == LATER_CHUNK {
            outside().advise_huge_pages(slice_from_raw_parts_mut(start, layout.size()));
        }
        self.chunks.push((start, layout));
        self.unused = start..start.wrapping_add(layout.size());
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        for &(start, layout) in &self.chunks {
            // SAFETY: the chunk was allocated with this layout, and its pages are live only as long
            // as `self`.
            unsafe { alloc::dealloc(start, layout) };
        }
    }
}

const fn chunk_layout(size: usize, alignment: usize) -> Layout {
    match Layout::from_size_align(size, alignment) {
        Ok(layout) => layout,
        Err(_) => panic!("a chunk's alignment is a power of two"),
    }
}

fn is_page(block: *mut u8) -> bool {
    block.addr().is_multiple_of(PAGE)
}

fn layout(size: usize) -> Option<Layout> {
    Layout::from_size_align(size.checked_add(HEADER)?, 2 * HEADER).ok()
}

/// # Safety
/// `allocation` is null, or has the layout for `size`.
unsafe fn behind_header(allocation: *mut u8, size: usize) -> *mut u8 {
    if allocation.is_null() {
        return allocation;
    }
    // SAFETY: that layout is aligned for the header and has room for it.
    unsafe {
        allocation.cast::<usize>().write(size);
        allocation.add(HEADER)
    }
}
