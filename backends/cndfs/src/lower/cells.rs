//! Values as rows of scalar cells. A store into a vector stays a patch, so it costs one cell.

use std::rc::Rc;

use tribunal_ir::{Bits, Sort, Value};

use super::Lowering;
use super::arithmetic::mask;
use crate::program::{Expr, Interval, Op, Write};

/// More patches than this are folded into the cells, which keeps long chains of stores linear.
const MAX_PATCHES: usize = 32;

#[derive(Clone)]
pub struct Cells {
    base: Base,
    /// Later ones win.
    patches: Vec<Patch>,
}

#[derive(Clone, PartialEq)]
enum Base {
    Scalar(Expr),
    Variable(usize),
    Listed(Rc<[Expr]>),
}

#[derive(Clone, Copy, PartialEq)]
struct Patch {
    when: Expr,
    index: Expr,
    value: Expr,
}

impl Cells {
    pub fn scalar(value: Expr) -> Cells {
        Cells { base: Base::Scalar(value), patches: Vec::new() }
    }

    pub fn variable(variable: usize) -> Cells {
        Cells { base: Base::Variable(variable), patches: Vec::new() }
    }

    pub fn listed(cells: Vec<Expr>) -> Cells {
        match cells[..] {
            [only] => Cells::scalar(only),
            _ => Cells { base: Base::Listed(cells.into()), patches: Vec::new() },
        }
    }
}

/// The sort of the scalars in a sort, and how many there are.
pub fn flatten(mut sort: &Sort) -> (&Sort, usize) {
    let mut count = 1;
    while let Sort::Vector { len, element } = sort {
        (sort, count) = (element, count * *len as usize);
    }
    (sort, count)
}

/// The words that stand for the scalars of a sort, if words can.
pub fn range_of(sort: &Sort) -> Option<Interval> {
    match *flatten(sort).0 {
        Sort::Bool => Some(Interval::BOOL),
        Sort::Range { lo, hi } => Some(Interval { lo, hi }),
        Sort::Int | Sort::BitVec(64) => Some(Interval::FULL),
        Sort::BitVec(width @ ..64) => Some(Interval { lo: 0, hi: mask(width) }),
        _ => None,
    }
}

/// The words of a value's cells, unless one does not fit.
pub fn words_of(value: &Value) -> Option<Vec<i64>> {
    Some(match value {
        Value::Bool(truth) => vec![(*truth).into()],
        Value::Int(number) => vec![number.try_into().ok()?],
        Value::Bits(bits) => vec![u64::try_from(bits.unsigned()).ok()? as i64],
        Value::Vector(cells) => cells.iter().map(words_of).collect::<Option<Vec<_>>>()?.concat(),
        Value::Real(_) | Value::Array(_) | Value::Leaf(_) | Value::Node(_) => return None,
    })
}

/// Takes a value's cells from `words`.
pub fn value_of(sort: &Sort, words: &mut impl Iterator<Item = i64>) -> Value {
    if let Sort::Vector { len, element } = sort {
        return Value::Vector((0..*len).map(|_| value_of(element, words)).collect());
    }
    let word = words.next().expect("there is a word for each cell");
    match sort {
        Sort::Bool => Value::Bool(word != 0),
        Sort::BitVec(width) => Value::Bits(Bits::new(*width, word)),
        _ => Value::int(word),
    }
}

impl Lowering<'_> {
    /// The cell at an index that is within the row.
    pub(super) fn cell(&mut self, row: &Cells, index: Expr) -> Expr {
        let exprs = &mut self.exprs;
        let mut value = match &row.base {
            Base::Scalar(value) => *value,
            Base::Variable(variable) => exprs.read(*variable, &self.variables[*variable], index),
            Base::Listed(cells) => {
                let index = exprs.clamp_index(index, cells.len());
                let Interval { lo, hi } = exprs.interval(index);
                self.work += (hi - lo) as usize;
                (lo..hi).fold(cells[hi as usize], |other, position| {
                    let here = exprs.with(Op::Eq, index, position);
                    exprs.ite(here, cells[position as usize], other)
                })
            }
        };
        for patch in &row.patches {
            let here = exprs.binary(Op::Eq, index, patch.index);
            let applies = exprs.and(here, patch.when);
            value = exprs.ite(applies, patch.value, value);
        }
        value
    }

    pub(super) fn all_cells(&mut self, row: &Cells) -> Vec<Expr> {
        self.slice(row, Expr::ZERO, self.len(row))
    }

    /// The element at `index`, in a row of elements that have `size` cells each.
    pub(super) fn select(&mut self, row: &Cells, index: Expr, size: usize) -> Cells {
        let (within, first) = self.locate(row, index, size);
        let cells = self.slice(row, first, size);
        Cells::listed(cells.into_iter().map(|cell| self.exprs.ite(within, cell, Expr::ZERO)).collect())
    }

    pub(super) fn store(&mut self, row: &Cells, index: Expr, element: &Cells) -> Cells {
        let values = self.all_cells(element);
        let (when, first) = self.locate(row, index, values.len());
        let mut row = row.clone();
        for (offset, value) in (0..).zip(values) {
            row.patches.push(Patch { when, index: self.exprs.with(Op::Add, first, offset), value });
            row = self.settle(row);
        }
        row
    }

    pub(super) fn either(&mut self, condition: Expr, then: &Cells, otherwise: &Cells) -> Cells {
        if then.base != otherwise.base {
            let pairs = self.all_cells(then).into_iter().zip(self.all_cells(otherwise));
            return Cells::listed(pairs.map(|(a, b)| self.exprs.ite(condition, a, b)).collect());
        }
        let shared = then.patches.iter().zip(&otherwise.patches).take_while(|(a, b)| a == b).count();
        let mut patches = then.patches[..shared].to_vec();
        for (side, taken) in [(then, condition), (otherwise, self.exprs.not(condition))] {
            let own = side.patches[shared..].iter();
            patches.extend(own.map(|patch| Patch { when: self.exprs.and(taken, patch.when), ..*patch }));
        }
        self.settle(Cells { base: then.base.clone(), patches })
    }

    /// The writes that make `variable` hold `row`.
    pub(super) fn writes(&mut self, variable: usize, row: &Cells) -> Vec<Write> {
        let indices = match row.base == Base::Variable(variable) {
            true => Vec::from_iter(row.patches.iter().map(|patch| patch.index)),
            false => Vec::from_iter((0..self.len(row)).map(|index| self.exprs.constant(index as i64))),
        };
        let mut writes = Vec::from_iter(indices.into_iter().map(|index| {
            let index = self.exprs.clamp_index(index, self.variables[variable].cells);
            Write { variable, index, value: self.cell(row, index) }
        }));
        writes.retain(|write| {
            *self.exprs.node(write.value) != (Op::Read(variable), [write.index, Expr::ZERO, Expr::ZERO])
        });
        self.work += writes.len();
        writes
    }

    fn len(&self, row: &Cells) -> usize {
        match &row.base {
            Base::Scalar(_) => 1,
            Base::Variable(variable) => self.variables[*variable].cells,
            Base::Listed(cells) => cells.len(),
        }
    }

    /// Whether the row has an element at `index`, and the first cell of that element or else of some other.
    fn locate(&mut self, row: &Cells, index: Expr, size: usize) -> (Expr, Expr) {
        let len = self.len(row) / size;
        let clamped = self.exprs.clamp_index(index, len);
        (self.exprs.with(Op::Ult, index, len as i64), self.exprs.with(Op::Mul, clamped, size as i64))
    }

    fn slice(&mut self, row: &Cells, first: Expr, count: usize) -> Vec<Expr> {
        self.work += count;
        let cell = |offset| {
            // The lowering is about to be refused, so the cell no longer matters.
            if self.is_too_large() {
                return Expr::ZERO;
            }
            let index = self.exprs.with(Op::Add, first, offset);
            self.cell(row, index)
        };
        (0..count as i64).map(cell).collect()
    }

    fn settle(&mut self, row: Cells) -> Cells {
        if row.patches.len() > MAX_PATCHES { Cells::listed(self.all_cells(&row)) } else { row }
    }
}
