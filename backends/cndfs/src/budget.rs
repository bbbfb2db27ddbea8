//! Accounts for the memory that grows with the state space, so that running out is an answer.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tribunal_plugin::Unknown;

/// The most that is set aside for the process itself, the model and the code.
const MAX_RESERVE: u64 = 256 << 20;

pub struct Budget {
    left: AtomicU64,
}

/// Bytes taken from a budget, until it is dropped.
pub struct Charge<'b> {
    budget: &'b Budget,
    bytes: u64,
}

impl Budget {
    pub fn new(memory: u64) -> Budget {
        Budget { left: AtomicU64::new(memory - (memory / 4).min(MAX_RESERVE)) }
    }

    pub fn left(&self) -> u64 {
        self.left.load(Relaxed)
    }

    pub fn account(&self) -> Charge<'_> {
        Charge { budget: self, bytes: 0 }
    }
}

impl Charge<'_> {
    pub fn raise_to(&mut self, bytes: usize) -> Result<(), Unknown> {
        if let Some(more @ 1..) = (bytes as u64).checked_sub(self.bytes) {
            self.budget.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(more)).or(Err(Unknown::Memout))?;
            self.bytes += more;
        }
        Ok(())
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        self.budget.left.fetch_add(self.bytes, Relaxed);
    }
}
