//! An instruction's loads and stores, as runs of cells.

use itertools::Itertools;
use tribunal_ir::symbolic::Linear;
use tribunal_ir::{IBig, Op, TermId, Terms};

use super::claim::Area;
use super::loads;
use super::values::Value;
use crate::evaluated::wherever;
use crate::machine::Effect;
use crate::words::Words;

pub type Accesses = Vec<Access>;

#[derive(Clone)]
pub struct Access {
    /// Their addresses, which follow one another.
    pub cells: Vec<TermId>,
    pub is_store: bool,
    /// It happens whatever the operands are.
    pub is_certain: bool,
    /// Of the first address.
    pub value: Value,
}

pub fn accesses(terms: &mut Terms, effect: &Effect) -> Accesses {
    let (roots, mut found) = (effect.terms_with_discarded(), Vec::new());
    let loaded = loads(terms, roots.iter().copied()).into_iter().map(|(_, address)| address).collect_vec();
    for (addresses, is_store) in [(loaded, false), (effect.stores.iter().map(|(address, _)| *address).collect(), true)]
    {
        let sums = addresses.into_iter().unique().map(|it| (Linear::of(terms, &[(it, IBig::ONE)]), it));
        let sums = sums.sorted_by(|(a, _), (b, _)| (&a.parts, &a.constant).cmp(&(&b.parts, &b.constant))).collect_vec();
        for run in sums.chunk_by(|(a, _), (b, _)| a.parts == b.parts && &a.constant + 1 == b.constant) {
            let cells = run.iter().map(|(_, address)| *address).collect_vec();
            let is_first = |_: &mut Terms, op: &Op, operands: &[TermId]| {
                (*op == Op::Select && operands[1] == cells[0]).then_some(Terms::TRUE)
            };
            let is_certain = is_store || wherever(terms, &roots, is_first) == Terms::TRUE;
            found.push(Access { cells, is_store, is_certain, value: Value::default() });
        }
    }
    found
}

impl Access {
    /// The area is not empty.
    pub fn touches(&self, terms: &mut Terms, area: &Area) -> TermId {
        let reach = terms.offset(area.length, self.cells.len() as u64 - 1);
        terms.in_range(self.cells[self.cells.len() - 1], area.start, reach)
    }
}
