//! A transitively closed conjunction of `<` and `≤` between names, with some truth values.

use rustc_hash::FxHashMap;

use crate::{TermId, Terms};

type Row = u128;

#[derive(Clone, Default)]
pub struct Graph {
    pub truths: FxHashMap<TermId, bool>,
    points: Vec<TermId>,
    /// For each point, those that are at least as great, and those that are greater.
    rows: Vec<(Row, Row)>,
}

impl Graph {
    /// One row of bits holds a point's relations.
    pub const MAX_POINTS: usize = Row::BITS as usize;

    /// Variables and constants, by position.
    pub fn points(&self) -> &[TermId] {
        &self.points
    }

    pub fn position(&self, name: TermId) -> Option<usize> {
        self.points.iter().position(|point| *point == name)
    }

    /// The position of a name, which is added if it is new. `None` if there is no room for it.
    pub fn point(&mut self, terms: &Terms, name: TermId) -> Option<usize> {
        if let Some(known) = self.position(name) {
            return Some(known);
        }
        let new = Some(self.points.len()).filter(|new| *new < Graph::MAX_POINTS)?;
        self.points.push(name);
        self.rows.push((1 << new, 0));
        let Some(value) = terms.as_const(name) else { return Some(new) };
        for other in 0..new {
            match terms.as_const(self.points[other]) {
                Some(constant) if constant < value => self.order(other, new, true),
                Some(_) => self.order(new, other, true),
                None => continue,
            };
        }
        Some(new)
    }

    pub fn is_ordered(&self, low: usize, high: usize, strictly: bool) -> bool {
        (if strictly { self.rows[low].1 } else { self.rows[low].0 }) >> high & 1 == 1
    }

    /// Says whether the graph is still consistent.
    pub fn order(&mut self, low: usize, high: usize, strictly: bool) -> bool {
        if !self.is_ordered(low, high, strictly) {
            let (from_high, above_high) = self.rows[high];
            for (at_least, above) in self.rows.iter_mut().filter(|row| row.0 >> low & 1 == 1) {
                *above |= if strictly || *above >> low & 1 == 1 { from_high } else { above_high };
                *at_least |= from_high;
            }
        }
        !self.is_ordered(low, low, true)
    }
}
