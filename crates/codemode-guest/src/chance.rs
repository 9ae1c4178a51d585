//! The guest's random numbers, which all follow from its seed. Stored cells rely on these very
//! sequences, so they are written out here.

use std::cell::Cell;

use sha2::{Digest, Sha256};

use crate::readings;

thread_local! {
    static FRACTIONS: Cell<Option<u64>> = const { Cell::new(None) };
    static BLOCKS: Cell<u64> = const { Cell::new(0) };
}

/// Forgets what the template has drawn, which all cells would share.
pub(crate) fn start() {
    FRACTIONS.set(None);
    BLOCKS.set(0);
}

/// `Math.random()`, by SplitMix64.
pub(crate) fn fraction() -> f64 {
    let first = || {
        let [a, b, c, d, e, f, g, h, ..] = block(0);
        u64::from_le_bytes([a, b, c, d, e, f, g, h])
    };
    let state = (FRACTIONS.get().unwrap_or_else(first)).wrapping_add(0x9e37_79b9_7f4a_7c15);
    FRACTIONS.set(Some(state));
    let bits = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ (bits >> 31)) >> 11) as f64 / (1_u64 << 53) as f64
}

/// Bytes that nobody can foresee without the seed.
pub(crate) fn bytes(count: usize) -> Vec<u8> {
    let next = || {
        BLOCKS.set(BLOCKS.get() + 1);
        block(BLOCKS.get())
    };
    std::iter::repeat_with(next).flatten().take(count).collect()
}

fn block(number: u64) -> [u8; 32] {
    let hash = Sha256::new_with_prefix(readings::seed()).chain_update(number.to_le_bytes());
    hash.finalize().into()
}
