//! One level of compression: a long row of words becomes the numbers of its chunks, two to a word.

use std::sync::atomic::Ordering::Relaxed;

use tribunal_plugin::Unknown;

use super::slots::{Probe, Slots, replace};
use crate::budget::{Budget, Charge};
use crate::platform::{AtomicU64, Words};

const MAX_CHUNK_WORDS: usize = 4;
/// An entry is the top half of a chunk's hash, and one more than the chunk's number.
const HASH_MASK: u64 = !0 << 32;

/// Numbers the distinct chunks in order of arrival.
pub struct Chunks<'b> {
    /// Words in a row, and in a chunk. The last chunks of a row are padded with zeros.
    row: usize,
    width: usize,
    number_bits: u32,
    slots: Slots<'b>,
    contents: Words,
    charge: Charge<'b>,
    count: Box<Padded>,
}

/// Keeps a counter that all workers write away from what they only read.
#[repr(align(128))]
struct Padded(AtomicU64);

/// The words in a row of chunk numbers.
pub fn compressed_len(row: usize) -> usize {
    row.div_ceil(2 * MAX_CHUNK_WORDS)
}

impl<'b> Chunks<'b> {
    pub fn new(row: usize, number_bits: u32, budget: &'b Budget) -> Result<Chunks<'b>, Unknown> {
        Ok(Chunks {
            row,
            width: row.div_ceil(2 * compressed_len(row)),
            number_bits,
            slots: Slots::new(HASH_MASK, budget)?,
            contents: Words::zeroed(1).ok_or(Unknown::Memout)?,
            charge: budget.account(),
            count: Box::new(Padded(AtomicU64::new(0))),
        })
    }

    pub fn has_room_for(&self, rows: usize) -> bool {
        self.count_after(rows)
            <= self.slots.capacity().min((1 << self.number_bits) - 1).min(self.contents.len() / self.width)
    }

    pub fn make_room_for(&mut self, rows: usize, threads: usize, budget: &'b Budget) -> Result<(), Unknown> {
        if self.count_after(rows) >= 1 << self.number_bits {
            return Err(Unknown::gave_up("the states have more distinct parts than the store can number"));
        }
        self.slots.grow(self.count_after(rows), threads, budget)?;
        let (len, mut charge) = (self.slots.capacity() * self.width, budget.account());
        charge.raise_to(len * 8)?;
        let contents = Words::zeroed(len).ok_or(Unknown::Memout)?;
        let used = &self.contents[..self.count_after(0) * self.width];
        used.iter().zip(&*contents).for_each(|(old, new)| new.store(old.load(Relaxed), Relaxed));
        (self.contents, self.charge) = (contents, charge);
        Ok(())
    }

    /// Appends each row's chunk numbers to `numbers`. `hashes` is scratch space.
    pub fn compress(&self, rows: &[u64], hashes: &mut Vec<u64>, numbers: &mut Vec<u64>) {
        match self.width {
            1 => self.compress_by::<1>(rows, hashes, numbers),
            2 => self.compress_by::<2>(rows, hashes, numbers),
            3 => self.compress_by::<3>(rows, hashes, numbers),
            _ => self.compress_by::<MAX_CHUNK_WORDS>(rows, hashes, numbers),
        }
    }

    /// Appends the rows that these chunk numbers stand for.
    pub fn expand(&self, numbers: &[u64], rows: &mut Vec<u64>) {
        let halves = |pair: &u64| [pair & ((1 << self.number_bits) - 1), pair >> self.number_bits];
        let start = |number: u64| number as usize * self.width;
        numbers.iter().flat_map(halves).for_each(|number| self.contents.prefetch(start(number)));
        for row in numbers.chunks_exact(compressed_len(self.row)) {
            let end = rows.len() + self.row;
            for number in row.iter().flat_map(halves) {
                rows.extend(self.contents[start(number)..][..self.width].iter().map(|word| word.load(Relaxed)));
            }
            rows.truncate(end);
        }
    }

    fn compress_by<const WIDTH: usize>(&self, rows: &[u64], hashes: &mut Vec<u64>, numbers: &mut Vec<u64>) {
        let chunk = |row: &[u64], position: usize| -> [u64; WIDTH] {
            std::array::from_fn(|word| row.get(position * WIDTH + word).copied().unwrap_or(0))
        };
        let pairs = compressed_len(self.row);
        hashes.clear();
        for row in rows.chunks_exact(self.row) {
            hashes.extend(
                (0..2 * pairs).map(|position| hash(&chunk(row, position))).inspect(|hash| self.slots.prefetch(*hash)),
            );
        }
        for (row, hashes) in rows.chunks_exact(self.row).zip(hashes.chunks_exact(2 * pairs)) {
            let number = |position: usize| self.number(&chunk(row, position), hashes[position]);
            numbers.extend((0..pairs).map(|pair| number(2 * pair) | number(2 * pair + 1) << self.number_bits));
        }
    }

    #[inline]
    fn number<const WIDTH: usize>(&self, chunk: &[u64; WIDTH], hash: u64) -> u64 {
        let words = |number: u64| &self.contents[number as usize * WIDTH..][..WIDTH];
        let number_in = |entry: u64| (entry & !HASH_MASK) - 1;
        let matches = |entry| words(number_in(entry)).iter().zip(chunk).all(|(word, own)| word.load(Relaxed) == *own);
        let mut written = None;
        loop {
            let slot = match self.slots.probe(hash, matches) {
                Probe::Found(_, entry) => return number_in(entry),
                Probe::Vacant(slot) => slot,
            };
            // The contents are written first, and published by the entry. A lost race wastes the number.
            let number = *written.get_or_insert_with(|| {
                let number = self.count.0.fetch_add(1, Relaxed);
                words(number).iter().zip(chunk).for_each(|(word, own)| word.store(*own, Relaxed));
                number
            });
            if replace(slot, 0, hash | (number + 1)) {
                return number;
            }
        }
    }

    fn count_after(&self, rows: usize) -> usize {
        self.count.0.load(Relaxed) as usize + rows * 2 * compressed_len(self.row)
    }
}

#[inline]
fn hash(chunk: &[u64]) -> u64 {
    let mix = |hash: u64, word: &u64| {
        let product = u128::from(hash ^ word) * u128::from(super::MULTIPLIERS[0]);
        (product >> 64) as u64 ^ product as u64
    };
    chunk.iter().fold(super::MULTIPLIERS[1], mix).wrapping_mul(super::MULTIPLIERS[1]) & HASH_MASK
}
