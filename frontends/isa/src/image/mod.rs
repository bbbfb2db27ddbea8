//! A program as it lies in memory, whether it was assembled or linked.

pub mod debug;
mod dwarf;

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::ops::Range;

use rustc_hash::FxHashMap;
use tribunal_ir::Span;

use self::debug::Debug;
use crate::memory::Memory;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Code,
    ReadOnly,
    Data,
    /// Writable and executable, with nothing to tell instructions from variables. It can be run as
    /// it stands, and is read as data.
    Mixed,
}

impl Kind {
    pub fn is_writable(self) -> bool {
        matches!(self, Kind::Data | Kind::Mixed)
    }

    pub fn is_executable(self) -> bool {
        matches!(self, Kind::Code | Kind::Mixed)
    }
}

#[derive(Clone, Debug)]
pub struct Region {
    pub range: Range<u64>,
    pub kind: Kind,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Cells(Vec<u32>),
    Zeros,
    /// The program only reserves the space.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub value: i64,
    /// In cells.
    pub size: u64,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Code,
    Data,
    Constant,
    /// Several symbols have this name.
    Ambiguous,
}

#[derive(Default)]
pub struct Image {
    /// In order, and disjoint.
    pub regions: Vec<Region>,
    pub symbols: FxHashMap<String, Symbol>,
    /// The first label of each labelled address.
    pub labels: BTreeMap<u64, String>,
    /// The end of each routine or object that has a size, by its start.
    pub extents: BTreeMap<u64, u64>,
    /// For assembly, where each instruction is written, and its text if it is a whole statement.
    pub statements: FxHashMap<u64, (Span, Option<String>)>,
    /// The file of those spans, unless it is the source itself.
    pub file: Option<String>,
    pub debug: Debug,
    /// It was linked here, from relocatable files.
    pub is_relocated: bool,
    /// The instructions that use a symbol which none of those files defines, and the addresses that calls of one go to.
    pub undefined: FxHashMap<u64, String>,
}

impl Image {
    /// Sorts and joins the regions. The error is an address that two of them share.
    pub fn set_regions(&mut self, mut regions: Vec<Region>) -> Result<(), u64> {
        regions.retain(|region| !region.range.is_empty());
        regions.sort_by_key(|region| region.range.start);
        for region in regions {
            match self.regions.last_mut() {
                Some(last) if last.range.end > region.range.start => return Err(region.range.start),
                Some(last)
                    if (last.range.end, last.kind, discriminant(&last.content))
                        == (region.range.start, region.kind, discriminant(&region.content)) =>
                {
                    last.range.end = region.range.end;
                    if let (Content::Cells(cells), Content::Cells(more)) = (&mut last.content, region.content) {
                        cells.extend(more);
                    }
                }
                _ => self.regions.push(region),
            }
        }
        Ok(())
    }

    pub fn region_at(&self, address: u64) -> Option<&Region> {
        let region = self.regions.get(self.regions.partition_point(|region| region.range.end <= address));
        region.filter(|region| region.range.contains(&address))
    }

    pub fn kind_at(&self, address: u64) -> Option<Kind> {
        self.region_at(address).map(|region| region.kind)
    }

    /// What the program puts at this address.
    pub fn cell(&self, address: u64) -> Option<u32> {
        let region = self.region_at(address)?;
        match &region.content {
            Content::Cells(cells) => Some(cells[(address - region.range.start) as usize]),
            Content::Zeros => Some(0),
            Content::Unknown => None,
        }
    }

    /// Whether the program gives every cell of this range a content, and some of them are writable.
    pub fn initialises(&self, range: &Range<u64>) -> bool {
        let (mut next, mut is_writable) = (range.start, false);
        while next < range.end {
            let Some(region) = self.region_at(next).filter(|it| it.content != Content::Unknown) else { return false };
            (next, is_writable) = (region.range.end, is_writable || region.kind.is_writable());
        }
        is_writable
    }

    /// A word of at most 64 bits.
    pub fn word(&self, memory: Memory, address: u64, cells: u64) -> Option<u64> {
        (0..cells).map(|offset| Some(u64::from(self.cell(address + offset)?) << memory.shift(offset, cells))).sum()
    }

    /// The routine or object around an address.
    pub fn extent_at(&self, address: u64) -> Option<Range<u64>> {
        let (start, end) = self.extents.range(..=address).next_back()?;
        (address < *end).then_some(*start..*end)
    }
}

/// Sorts the ranges and joins those that touch.
pub fn merged(ranges: impl IntoIterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let (mut ranges, mut merged) = (Vec::from_iter(ranges), Vec::<Range<u64>>::new());
    ranges.sort_by_key(|range| range.start);
    for range in ranges {
        match merged.last_mut() {
            Some(last) if last.end >= range.start => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}
