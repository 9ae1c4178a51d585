//! What running the prelude has changed in a guest's memory.

const PAGE: usize = 4096;

#[derive(Debug)]
pub(crate) struct Snapshot {
    /// The size that the memory has grown to.
    pub memory_bytes: usize,
    /// Each changed page, by its address.
    pages: Vec<(usize, Box<[u8]>)>,
}

impl Snapshot {
    /// Compares two memories from the address `start` on. Memory that is grown starts as zeros.
    pub(crate) fn of_changes(fresh: &[u8], ready: &[u8], start: usize) -> Self {
        let pages = ready.chunks_exact(PAGE).zip((0..).step_by(PAGE));
        let changed = pages.skip(start / PAGE).filter(|&(page, address)| {
            page != fresh.get(address..address + PAGE).unwrap_or(&[0; PAGE])
        });
        Self {
            memory_bytes: ready.len(),
            pages: changed
                .map(|(page, address)| (address, page.into()))
                .collect(),
        }
    }

    /// The memory must be a fresh one that has grown to [`memory_bytes`](Self::memory_bytes).
    pub(crate) fn restore(&self, memory: &mut [u8]) {
        for (address, page) in &self.pages {
            memory[*address..][..PAGE].copy_from_slice(page);
        }
    }
}
