//! Variables of the automaton. A short vector of the model becomes one for each of its cells.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::logic::step::fresh;
use tribunal_ir::{Op, Scope, Sort, TermId, Terms};
use tribunal_symbolic::normalise;

use crate::blocks::Place;

const MAX_SPLIT_LENGTH: u32 = 64;
const MAX_SPLIT_CELLS: u64 = 256;

#[derive(Default)]
pub struct Cells {
    values: FxHashMap<Place, TermId>,
    /// For each cell, its place and the indices that lead to it.
    meanings: FxHashMap<TermId, (Place, Vec<u32>)>,
}

impl Cells {
    /// The place's value, made of its cells.
    pub fn value(&mut self, terms: &mut Terms, place: Place) -> TermId {
        if let Some(value) = self.values.get(&place) {
            return *value;
        }
        let sort = terms.variable(place.1).sort.clone();
        let value = self.declare(terms, place, &sort, Vec::new());
        self.values.insert(place, value);
        value
    }

    /// `None` if the automaton has nothing for the place.
    pub fn known_value(&self, place: Place) -> Option<TermId> {
        self.values.get(&place).copied()
    }

    pub fn of(&mut self, terms: &mut Terms, place: Place) -> Vec<TermId> {
        let value = self.value(terms, place);
        split(terms, value)
    }

    /// Whether the cell holds a value that its procedure was entered with.
    pub fn is_on_entry(&self, cell: TermId) -> bool {
        self.meanings.get(&cell).is_some_and(|((scope, _), _)| *scope == Scope::Entry)
    }

    /// The cell in the words of the model, in another arena.
    pub fn meaning(&self, into: &mut Terms, cell: TermId) -> Option<TermId> {
        let ((scope, var), indices) = self.meanings.get(&cell)?;
        let whole = into.read(*scope, *var);
        Some(indices.iter().fold(whole, |vector, index| {
            let index = into.int(*index);
            into.select(vector, index)
        }))
    }

    fn declare(&mut self, terms: &mut Terms, place: Place, sort: &Sort, indices: Vec<u32>) -> TermId {
        if let Some((len, element)) = short(sort) {
            let cell = |index| self.declare(terms, place, element, [&indices[..], &[index]].concat());
            let cells = (0..len).map(cell).collect_vec();
            return terms.apply(Op::Vector, &cells);
        }
        let name = format!("{}{}", terms.variable(place.1).name, indices.iter().map(|at| format!("[{at}]")).join(""));
        let cell = fresh(terms, &name, sort.clone());
        self.meanings.insert(cell, (place, indices));
        cell
    }
}

/// The length and element of a vector that is worth splitting.
fn short(sort: &Sort) -> Option<(u32, &Sort)> {
    let Sort::Vector { len, element } = sort else { return None };
    let (mut inner, mut cells) = (sort, 1);
    while let Sort::Vector { len, element } = inner {
        (inner, cells) = (element, cells * u64::from(*len));
    }
    (*len <= MAX_SPLIT_LENGTH && cells <= MAX_SPLIT_CELLS).then_some((*len, &**element))
}

/// The elements of a short vector.
fn elements(terms: &mut Terms, vector: TermId) -> Option<Vec<TermId>> {
    let (len, _) = short(terms.sort(vector))?;
    let element = |position| {
        let index = terms.int(position);
        terms.select(vector, index)
    };
    Some((0..len).map(element).collect())
}

/// What each cell of a variable gets when it is assigned `value`.
pub fn split(terms: &mut Terms, value: TermId) -> Vec<TermId> {
    match elements(terms, value) {
        Some(elements) => elements.into_iter().flat_map(|element| split(terms, element)).collect(),
        None => vec![value],
    }
}

/// Applies an operator, cell by cell where it takes short vectors.
pub fn apply(terms: &mut Terms, op: &Op, operands: &[TermId]) -> TermId {
    by_cells(terms, op, operands)
        .or_else(|| normalise(terms, op, operands))
        .unwrap_or_else(|| terms.apply(op.clone(), operands))
}

fn by_cells(terms: &mut Terms, op: &Op, operands: &[TermId]) -> Option<TermId> {
    let choose = |terms: &mut Terms, index: TermId, position: usize, then: TermId, otherwise: TermId| {
        let position = terms.int(position);
        let here = apply(terms, &Op::Eq, &[index, position]);
        apply(terms, &Op::Ite, &[here, then, otherwise])
    };
    let cells = match (op, operands) {
        (Op::Select, &[vector, index]) if terms.as_const(index).is_none() => {
            let cells = elements(terms, vector)?;
            let outside = terms.constant(terms.sort(cells[0]).default_value());
            return Some(
                cells.iter().enumerate().rfold(outside, |rest, (at, cell)| choose(terms, index, at, *cell, rest)),
            );
        }
        (Op::Eq, &[a, b]) => {
            let pairs = elements(terms, a)?.into_iter().zip(elements(terms, b)?);
            let equalities = pairs.map(|(a, b)| apply(terms, op, &[a, b])).collect_vec();
            return Some(terms.and(equalities));
        }
        (Op::Store, &[vector, index, value]) => {
            let cells = elements(terms, vector)?;
            cells.iter().enumerate().map(|(at, cell)| choose(terms, index, at, value, *cell)).collect_vec()
        }
        (Op::Ite, &[condition, a, b]) => {
            let pairs = elements(terms, a)?.into_iter().zip(elements(terms, b)?);
            pairs.map(|(a, b)| apply(terms, op, &[condition, a, b])).collect_vec()
        }
        _ => return None,
    };
    Some(terms.apply(Op::Vector, &cells))
}
