//! Workers that a boundary has started ahead of their cells.

use std::collections::VecDeque;
use std::io;

/// How many are kept ready for each heap limit.
const FOR_EACH_LIMIT: usize = 4;
/// Agents with other limits share them, and the spares of those that went quiet give way.
const IN_ALL: usize = 4 * FOR_EACH_LIMIT;

/// Each spare is for one heap limit.
#[derive(Debug)]
pub struct Spares<T> {
    oldest_first: VecDeque<(usize, T)>,
}

impl<T> Spares<T> {
    /// The oldest for this limit.
    pub fn take(&mut self, memory_bytes: usize) -> Option<T> {
        let mut limits = self.oldest_first.iter().map(|(limit, _)| *limit);
        let index = limits.position(|limit| limit == memory_bytes)?;
        self.oldest_first.remove(index).map(|(_, spare)| spare)
    }

    /// Starts as many as are missing for this limit.
    ///
    /// # Errors
    /// The first that `start` gives.
    pub fn refill(
        &mut self,
        memory_bytes: usize,
        start: impl Fn() -> io::Result<T>,
    ) -> io::Result<()> {
        let ready = (self.oldest_first.iter()).filter(|(limit, _)| *limit == memory_bytes);
        for _ in ready.count()..FOR_EACH_LIMIT {
            self.oldest_first.push_back((memory_bytes, start()?));
        }
        let surplus = self.oldest_first.len().saturating_sub(IN_ALL);
        self.oldest_first.drain(..surplus);
        Ok(())
    }
}

impl<T> Default for Spares<T> {
    fn default() -> Self {
        Self {
            oldest_first: VecDeque::new(),
        }
    }
}
