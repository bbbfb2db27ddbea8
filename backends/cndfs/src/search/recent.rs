//! A worker's cache of the one-word states that it has lately sent to the store. Breadth-first
//! search meets most states again soon, and this spares those probes of the large table.

const SLOT_BITS: u32 = 15;

pub struct Recent {
    /// Each state's complement, which is never zero. There are none if states are longer.
    slots: Vec<u64>,
}

impl Recent {
    pub fn new(words: usize) -> Recent {
        Recent { slots: vec![0; if words == 1 { 1 << SLOT_BITS } else { 0 }] }
    }

    /// Drops the states that it remembers, and remembers the others.
    #[inline]
    pub fn filter(&mut self, states: &mut Vec<u64>) {
        let Some(slots) = self.slots.first_chunk_mut::<{ 1 << SLOT_BITS }>() else { return };
        let (row, mut kept) = (&mut states[..], 0);
        for position in 0..row.len() {
            let state = row[position];
            let slot = &mut slots[(state.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize];
            row[kept] = state;
            kept += usize::from(std::mem::replace(slot, !state) != !state);
        }
        states.truncate(kept);
    }
}
