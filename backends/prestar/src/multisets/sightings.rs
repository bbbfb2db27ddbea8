//! What the forward run has seen of a few threads at a time, as the ground for guesses.

use rustc_hash::FxHashMap;
use tribunal_ir::TermId;

use super::configuration::Picks;
use super::constraints::Cube;
use crate::domain::StateId;

/// The distinct ways in which threads have been seen at one list of locations.
#[derive(Default)]
pub struct Sightings {
    /// How many states have been looked at.
    states: usize,
    rows: Vec<(StateId, Picks)>,
    /// For each literal, how many rows it has been evaluated in, and a bit for each where it holds.
    truths: FxHashMap<TermId, (usize, Vec<u64>)>,
}

impl Sightings {
    /// Looks at the states that are new, of so many in all.
    pub fn add_rows(&mut self, states: usize, mut rows: impl FnMut(StateId) -> Vec<Picks>) {
        for id in std::mem::replace(&mut self.states, states)..states {
            self.rows.extend(rows(id).into_iter().map(|picks| (id, picks)));
        }
    }

    /// Brings the cube up to date. Returns the work that finding it will take.
    pub fn evaluate(&mut self, cube: &[TermId], holds: impl Fn(StateId, &[usize], TermId) -> bool) -> u64 {
        for literal in cube {
            let (known, bits) = self.truths.entry(*literal).or_default();
            bits.resize(self.rows.len().div_ceil(64), 0);
            for (row, (state, picks)) in self.rows.iter().enumerate().skip(*known) {
                bits[row / 64] |= u64::from(holds(*state, picks, *literal)) << (row % 64);
            }
            *known = self.rows.len();
        }
        (cube.len() * (10 + self.rows.len().div_ceil(64))) as u64
    }

    /// A state in which the cube holds of such threads. The cube must be up to date.
    pub fn find(&self, cube: &[TermId]) -> Option<StateId> {
        let rows = self.satisfying(cube);
        let word = rows.iter().position(|word| *word != 0)?;
        Some(self.rows[word * 64 + rows[word].trailing_zeros() as usize].0)
    }

    /// A few literals of an unseen cube that have not been seen together either.
    pub fn unseen_part(&self, cube: &[TermId]) -> Cube {
        let mut part = Vec::new();
        while self.find(&part).is_some() {
            let rows = self.satisfying(&part);
            let left = |literal: &&TermId| -> u32 {
                rows.iter().zip(&self.truths[literal].1).map(|(rows, truths)| (rows & truths).count_ones()).sum()
            };
            part.push(*cube.iter().min_by_key(left).expect("the whole cube is unseen"));
        }
        for position in (0..part.len()).rev() {
            let literal = part.remove(position);
            if self.find(&part).is_some() {
                part.insert(position, literal);
            }
        }
        part
    }

    fn satisfying(&self, cube: &[TermId]) -> Vec<u64> {
        let mut rows = vec![u64::MAX; self.rows.len() / 64];
        rows.push((1 << (self.rows.len() % 64)) - 1);
        for literal in cube {
            rows.iter_mut().zip(&self.truths[literal].1).for_each(|(rows, truths)| *rows &= truths);
        }
        rows
    }
}
