//! Finds the position of a row in a list of states.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use tribunal_ir::evidence::StateSet;

/// So many rows are inserted together.
const BATCH: usize = 2048;

pub struct Index<'a> {
    rows: &'a [[u8; 8]],
    words: usize,
    /// Zero, or one more than a position, below the bits of its hash that there is room for.
    slots: Vec<AtomicU32>,
    hash_bits: u32,
}

impl<'a> Index<'a> {
    /// `None` for a set whose size the kernel refuses.
    pub fn of(set: &'a StateSet, threads: usize) -> Option<Index<'a>> {
        let (rows, words) = (set.rows.0.as_chunks().0, set.words);
        let count = rows.len().checked_div(words).filter(|count| *count < 1 << 30 && words < 1 << 22)?;
        let slots = std::iter::repeat_with(AtomicU32::default).take(count + count * 3 / 4 + 1).collect();
        let index = Index { rows, words, slots, hash_bits: !(u32::MAX >> (count as u32 | 1).leading_zeros()) };
        let threads = threads.clamp(1, count / BATCH + 1);
        let fill = |share: usize| {
            for (number, batch) in rows.chunks(BATCH * words).enumerate().skip(share).step_by(threads) {
                index.insert(number * BATCH, &Vec::from_iter(batch.iter().map(|word| u64::from_le_bytes(*word))));
            }
        };
        std::thread::scope(|scope| {
            (1..threads).for_each(|share| drop(scope.spawn(move || fill(share))));
            fill(0);
        });
        Some(index)
    }

    /// The rows are those from this position on.
    fn insert(&self, first: usize, rows: &[u64]) {
        for (position, hash) in (first as u32 + 1..).zip(self.hashes(rows)) {
            let entry = hash as u32 & self.hash_bits | position;
            self.probe(hash)
                .find(|slot| slot.load(Relaxed) == 0 && slot.compare_exchange(0, entry, Relaxed, Relaxed).is_ok());
        }
    }

    /// `None` if a row is missing.
    pub fn find(&self, rows: &[u64]) -> Option<Vec<usize>> {
        let candidates = |hash: u64| {
            let entries = self.probe(hash).map(|slot| slot.load(Relaxed)).take_while(|entry| *entry != 0);
            entries
                .filter(move |it| (it ^ hash as u32) & self.hash_bits == 0)
                .map(|it| (it & !self.hash_bits) as usize - 1)
        };
        let hashes = self.hashes(rows);
        let mut found: Vec<usize> = hashes.iter().map(|hash| candidates(*hash).next()).collect::<Option<_>>()?;
        for ((position, row), hash) in found.iter_mut().zip(rows.chunks_exact(self.words)).zip(hashes) {
            let is_it =
                |at: &usize| self.rows[at * self.words..].iter().zip(row).all(|(a, b)| u64::from_le_bytes(*a) == *b);
            if !is_it(position) {
                *position = candidates(hash).find(is_it)?;
            }
        }
        Some(found)
    }

    /// It reads each first slot too, so that the memory fetches them together.
    fn hashes(&self, rows: &[u64]) -> Vec<u64> {
        let mix = |hash: u64, word: &u64| {
            let product = u128::from(hash ^ word) * 0x2545_f491_4f6c_dd1d;
            (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xbf58_476d_1ce4_e5b9)
        };
        let hashes = Vec::from_iter(rows.chunks_exact(self.words).map(|row| row.iter().fold(!0 / 3, mix)));
        std::hint::black_box(hashes.iter().fold(0, |all, hash| all ^ self.slots[self.home(*hash)].load(Relaxed)));
        hashes
    }

    fn home(&self, hash: u64) -> usize {
        (((hash >> 32) * self.slots.len() as u64) >> 32) as usize
    }

    fn probe(&self, hash: u64) -> impl Iterator<Item = &AtomicU32> {
        self.slots[self.home(hash)..].iter().chain(&self.slots)
    }
}
