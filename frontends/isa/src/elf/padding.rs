//! An assembler pads code for the worst case, and leaves it to the linker to take out what alignment does not need.

use std::ops::Range;

const NOP: [u8; 4] = [0x13, 0, 0, 0];
const SHORT_NOP: [u8; 2] = [1, 0];

/// Each padding of a section in order: where it starts, the part that goes, and how much has gone before.
pub struct Surplus(Vec<(u64, Range<u64>, u64)>);

impl Surplus {
    /// Each padding has its offset and its length.
    pub fn of(paddings: impl Iterator<Item = (u64, u64)>, size: usize) -> Result<Surplus, &'static str> {
        let (mut all, mut gone, mut done) = (Vec::new(), 0, 0);
        for (start, length) in paddings {
            let end = start.checked_add(length).filter(|end| done <= start && *end <= size as u64);
            done = end.ok_or("a padding lies outside its section")?;
            let kept = (start - gone).next_multiple_of((length + 1).next_power_of_two()) - (start - gone);
            let surplus = length.checked_sub(kept).filter(|_| kept % 2 == 0).ok_or("a padding is too short")?;
            all.push((start, start + kept..done, gone));
            gone += surplus;
        }
        Ok(Surplus(all))
    }

    pub fn offset(&self, offset: u64) -> u64 {
        let earlier = &self.0[..self.0.partition_point(|(_, surplus, _)| surplus.start < offset)];
        offset - earlier.last().map_or(0, |(_, surplus, gone)| gone + offset.min(surplus.end) - surplus.start)
    }

    pub fn remove_from(&self, bytes: &[u8]) -> Vec<u8> {
        let (mut kept, mut next) = (Vec::new(), 0);
        for (start, surplus, _) in &self.0 {
            let length = (surplus.start - start) as usize;
            kept.extend([&bytes[next..*start as usize], &NOP.repeat(length / 4), &SHORT_NOP[..length % 4]].concat());
            next = surplus.end as usize;
        }
        [&kept, &bytes[next..]].concat()
    }
}
