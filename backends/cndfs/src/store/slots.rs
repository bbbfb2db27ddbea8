//! A table of words, probed a cache line at a time. The top bits of an entry say where it belongs,
//! so growing reads and writes memory in order and needs no key.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use tribunal_plugin::Unknown;

use crate::budget::{Budget, Charge};
use crate::platform::{AtomicU64, PARALLEL_MOVE, Words, scope};

const BUCKET: usize = 8;
/// Tables shorter than this grow fourfold, since moving them costs more than their memory.
const SMALL: usize = 1 << 20;
/// How many slots are moved between two returns of memory.
const DISCARD_EVERY: usize = 1 << 20;

pub struct Slots<'b> {
    /// Zero is an empty slot.
    words: Words,
    /// The bits of an entry that are its hash.
    hash_mask: u64,
    /// How many entries it may have.
    capacity: usize,
    charge: Charge<'b>,
}

pub enum Probe<'s> {
    Found(&'s AtomicU64, u64),
    Vacant(&'s AtomicU64),
}

impl<'b> Slots<'b> {
    pub fn new(hash_mask: u64, budget: &'b Budget) -> Result<Slots<'b>, Unknown> {
        Slots::with_len(BUCKET, hash_mask, budget)
    }

    /// The caller charges for the memory.
    fn with_len(len: usize, hash_mask: u64, budget: &'b Budget) -> Result<Slots<'b>, Unknown> {
        let words = Words::zeroed(len).ok_or(Unknown::Memout)?;
        Ok(Slots { words, hash_mask, capacity: len * 13 / 16, charge: budget.account() })
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Fetches the next bucket too, which costs little and takes what the first has no room for.
    #[inline]
    pub fn prefetch(&self, hash: u64) {
        self.words.prefetch(self.home(hash));
        self.words.prefetch(self.home(hash) + BUCKET);
    }

    /// The first entry with this hash that `matches`, or else where such an entry would go.
    #[inline]
    pub fn probe(&self, hash: u64, matches: impl Fn(u64) -> bool) -> Probe<'_> {
        let mut position = self.home(hash);
        loop {
            // The whole bucket is compared at once, since a branch for each slot would be mispredicted.
            let bucket = &self.words[position..][..BUCKET];
            let is_candidate = |entry: u64| (entry & self.hash_mask == hash) | (entry == 0);
            let bit = |slot: usize| u32::from(is_candidate(bucket[slot].load(Relaxed))) << slot;
            let mut candidates = (0..BUCKET).fold(0, |bits, slot| bits | bit(slot));
            while candidates != 0 {
                let slot = &bucket[candidates.trailing_zeros() as usize % BUCKET];
                match slot.load(Acquire) {
                    0 => return Probe::Vacant(slot),
                    entry if entry & self.hash_mask == hash && matches(entry) => return Probe::Found(slot, entry),
                    _ => candidates &= candidates - 1,
                }
            }
            position = self.after(position);
        }
    }

    /// Makes room for `count` entries.
    pub fn grow(&mut self, count: usize, threads: usize, budget: &'b Budget) -> Result<(), Unknown> {
        let len = self.words.len();
        let wanted = (len * if len < SMALL { 4 } else { 2 }).max(count.next_power_of_two() * 2);
        // The old table is given back as the new one fills, so only a little of it counts.
        let overlap = len.min(2 * threads * DISCARD_EVERY);
        let spare = usize::try_from(budget.left() / 8).unwrap_or(usize::MAX) / 4 * 3;
        let new_len = wanted.min((len - overlap).saturating_add(spare)) / BUCKET * BUCKET;
        if new_len < len + len / 4 || new_len * 3 / 4 < count {
            // A fuller table is slower, but better than none.
            self.capacity = len * 15 / 16;
            return if count <= self.capacity { Ok(()) } else { Err(Unknown::Memout) };
        }
        self.charge.raise_to(8 * (new_len + overlap))?;
        let grown = Slots::with_len(new_len, self.hash_mask, budget)?;
        let parts = self.parts(if len < PARALLEL_MOVE || !new_len.is_multiple_of(len) { 1 } else { threads });
        scope(|scope| {
            for part in &parts[1..] {
                scope.spawn(|| self.move_part(part.clone(), &grown));
            }
            self.move_part(parts[0].clone(), &grown);
        });
        // The cluster that wraps around may spill into any part's place, so it goes last.
        self.move_part(0..parts[0].start, &grown);
        self.move_part(parts[parts.len() - 1].end..len, &grown);
        *self = grown;
        self.charge.raise_to(8 * new_len)
    }

    /// Ranges that start and end at empty slots. The entries of two such ranges do not meet in a
    /// table some times longer either, so threads can move them without contending for a slot.
    fn parts(&self, count: usize) -> Vec<Range<usize>> {
        let is_empty = |position: &usize| self.words[*position].load(Relaxed) == 0;
        let last = (0..self.words.len()).rfind(is_empty).expect("a table is never full");
        let edge = |part: usize| (last * part / count..last).find(is_empty).unwrap_or(last);
        (0..count).map(|part| edge(part)..edge(part + 1)).collect()
    }

    fn move_part(&self, part: Range<usize>, grown: &Slots) {
        let mut entries = [0; 256];
        for start in part.clone().step_by(DISCARD_EVERY) {
            let end = part.end.min(start + DISCARD_EVERY);
            for run in self.words[start..end].chunks(entries.len()) {
                // Gathering first spares a branch that cannot be predicted.
                let mut count = 0;
                for slot in run {
                    entries[count] = slot.load(Relaxed);
                    count += usize::from(entries[count] != 0);
                }
                entries[..count].iter().for_each(|entry| grown.place(*entry));
            }
            self.words.discard(part.start..end);
        }
    }

    #[inline]
    fn place(&self, entry: u64) {
        let mut position = self.home(entry & self.hash_mask);
        loop {
            let bucket = &self.words[position..][..BUCKET];
            if let Some(slot) = bucket.get(bucket.iter().filter(|slot| slot.load(Relaxed) != 0).count()) {
                return slot.store(entry, Relaxed);
            }
            position = self.after(position);
        }
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.words.len() as u128) >> 64) as usize / BUCKET * BUCKET
    }

    #[inline]
    fn after(&self, bucket: usize) -> usize {
        if bucket + BUCKET == self.words.len() { 0 } else { bucket + BUCKET }
    }
}

/// Replaces what a probe saw in a slot, unless another worker was quicker.
#[inline]
pub fn replace(slot: &AtomicU64, seen: u64, entry: u64) -> bool {
    slot.compare_exchange(seen, entry, AcqRel, Acquire).is_ok()
}
