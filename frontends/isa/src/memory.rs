//! A machine's memory, and words in it.

use tribunal_ir::{Op, Sort, TermId, Terms};

use crate::words::Words;

#[derive(Clone, Copy)]
pub struct Memory {
    pub address_bits: u32,
    pub cell_bits: u32,
    pub is_big_endian: bool,
}

impl Memory {
    pub fn sort(self) -> Sort {
        Sort::array(Sort::BitVec(self.address_bits), Sort::BitVec(self.cell_bits))
    }

    /// How far up a word of `cells` cells its cell at `offset` stands, in bits.
    pub fn shift(self, offset: u64, cells: u64) -> u32 {
        (if self.is_big_endian { cells - 1 - offset } else { offset }) as u32 * self.cell_bits
    }

    pub fn pointer_cells(self) -> u64 {
        (self.address_bits / self.cell_bits).max(1).into()
    }

    pub fn load(self, terms: &mut Terms, array: TermId, start: TermId, cells: u64) -> TermId {
        let cell = |offset| {
            let address = terms.offset(start, offset);
            terms.select(array, address)
        };
        let cells = Vec::from_iter((0..cells).map(cell));
        self.join(terms, cells)
    }

    /// The word of these cells, which come in the order of their addresses.
    pub fn join(self, terms: &mut Terms, cells: impl IntoIterator<Item = TermId>) -> TermId {
        let pair = |word, cell| terms.apply(Op::Concat, &if self.is_big_endian { [word, cell] } else { [cell, word] });
        cells.into_iter().reduce(pair).expect("a word has a cell")
    }

    pub fn cell_of(self, terms: &mut Terms, word: TermId, offset: u64) -> TermId {
        let low = self.shift(offset, (terms.width(word).expect("it is a word") / self.cell_bits).into());
        terms.extract(word, low + self.cell_bits - 1, low)
    }
}
