//! Guesses about the cells that a loop writes, and those that it leaves alone.

use std::collections::BTreeMap;

use tribunal_ir::symbolic::{Linear, substitute};
use tribunal_ir::{IBig, Op, TermId, Terms, VarId};

use super::{Guesser, Progress, Round, Variable};

/// How many writes before the loop are looked at for cells that it should leave alone.
const SAVED_CELLS: usize = 64;

impl Guesser<'_> {
    /// The cells that the rounds so far wrote hold what was written, and no other has changed.
    pub(super) fn stores(&mut self, array: Variable, progress: &[Progress]) {
        let Some((index_sort, _)) = self.terms.sort(array.now).index_and_element() else { return };
        let any = self.terms.declare("cell", index_sort.clone());
        let (cell, mut touched) = (self.terms.var(any), Vec::new());
        if !self.is_number(cell) {
            return;
        }
        for (address, value) in writes(self.terms, array.next) {
            let first = self.at_first(address);
            touched.push(match self.stride(address) {
                _ if self.is_fixed(address) => self.terms.equal(cell, address),
                None => Terms::TRUE,
                Some(step) => {
                    let along = |term| [(term, step.signum()), (first, -step.signum())];
                    let (offset, length) = (self.sum(&along(cell)), self.sum(&along(address)));
                    let zero = self.constant(cell, 0);
                    let beyond = self.at_most(length, offset);
                    let limits = [self.at_most(zero, offset), self.terms.not(beyond)];
                    self.terms.and(limits)
                }
            });
            // A name for the array that `in_every_round` leaves alone.
            let written = self.terms.declare("written", self.terms.sort(array.now).clone());
            let written = self.terms.var(written);
            let content = self.terms.select(written, address);
            let holds = self.terms.equal(content, value);
            for progress in progress {
                let rename = |terms: &mut Terms, body| substitute(terms, body, [(written, array.now)]);
                let filled = self.in_every_round(progress, holds, rename);
                self.guesses.history.extend(filled);
            }
        }
        let [now, first] = [array.now, array.anchor].map(|array| self.terms.select(array, cell));
        touched.push(self.terms.equal(now, first));
        let body = self.terms.or(touched);
        self.guesses.history.push(self.terms.apply(Op::Forall(any), &[body]));
    }

    /// Cells that were written before the loop, such as saved registers, keep their content.
    pub(super) fn saved_cells(&mut self, array: Variable, round: &Round) {
        let mut groups: BTreeMap<TermId, Vec<TermId>> = BTreeMap::new();
        for (address, _) in writes(self.terms, array.first).into_iter().take(SAVED_CELLS) {
            let bases = round.places.iter().map(|(_, slot)| (round.before.values[*slot], round.first.values[*slot]));
            let mut bases = bases
                .filter(|(_, value)| self.is_number(*value) && self.terms.sort(*value) == self.terms.sort(address));
            let near = bases.find_map(|(base, value)| {
                Some((base, Linear::difference(self.terms, address, value).as_constant()?.clone()))
            });
            let Some((base, offset)) = near.filter(|_| !self.is_output(address, round)) else { continue };
            let (first, offset) = (self.at_first(base), self.constant(base, offset));
            let address = self.sum(&[(first, IBig::ONE), (offset, IBig::ONE)]);
            let [now, first] = [array.now, array.anchor].map(|array| self.terms.select(array, address));
            groups.entry(base).or_default().push(self.terms.equal(now, first));
        }
        self.guesses.equations.extend(groups.into_values().map(|cells| self.terms.and(cells)));
    }

    /// Where the goal is about a buffer, only a write at a fixed distance from some other fixed place is a saved one.
    fn is_output(&self, address: TermId, round: &Round) -> bool {
        let is_beside = |(var, slot): &(VarId, usize)| {
            let value = round.first.values[*slot];
            round.aims.landmarks.contains(var)
                && self.terms.sort(value) == self.terms.sort(address)
                && Linear::difference(self.terms, address, value).as_constant().is_some()
        };
        !round.aims.frames.is_empty()
            && round.aims.sweeps.iter().any(|sweep| sweep.is_written)
            && !round.places.iter().any(is_beside)
    }
}

/// The addresses and values of the writes that an array is made by, the latest first.
pub fn writes(terms: &Terms, array: TermId) -> Vec<(TermId, TermId)> {
    let (mut found, mut seen, mut pending) = (Vec::new(), rustc_hash::FxHashSet::default(), vec![array]);
    while let Some(array) = pending.pop() {
        match (terms.op(array), terms.operands(array)) {
            _ if !seen.insert(array) => {}
            (Op::Store, &[earlier, address, value]) => {
                found.push((address, value));
                pending.push(earlier);
            }
            (Op::Ite, &[_, then, otherwise]) => pending.extend([then, otherwise]),
            _ => {}
        }
    }
    found
}
