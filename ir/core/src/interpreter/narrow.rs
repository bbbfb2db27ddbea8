//! The values of some unknowns, less those that a comparison in a condition plainly rules out.

use std::ops::ControlFlow;

use itertools::Itertools;

use super::{Interpreter, MAX_ENUMERATED, Stuck};
use crate::{Bits, IBig, Op, Scope, Sort, TermId, Value, VarId, Variable};

/// Up to this many values, trying all is quicker than thinking.
const FEW: u64 = 4;

pub(super) struct Unknowns<'a> {
    pub interpreter: &'a Interpreter<'a>,
    pub places: &'a [(Scope, VarId)],
    /// All of these must hold.
    pub conjuncts: &'a [TermId],
    /// The value of any other leaf.
    pub known: &'a dyn Fn(&Op) -> Option<Value>,
}

/// The members of a sort from this position, or for numbers from this value, on.
struct Window {
    first: Option<IBig>,
    len: u64,
}

/// Whether a listing was broken off.
pub(super) type Flow = Result<ControlFlow<()>, Stuck>;
pub(super) type Visit<'v> = dyn FnMut(Vec<Value>) -> Flow + 'v;

impl Unknowns<'_> {
    /// Shows `visit` each way to fill in the missing `values`.
    pub fn complete(&self, values: &mut [Option<Value>], visit: &mut Visit) -> Flow {
        // An unknown with what it has left to try, and the size of the search at that level.
        let (mut levels, mut tried): (Vec<(usize, Window, u64, u64)>, u64) = (Vec::new(), 0);
        loop {
            let mut windows = values.iter().positions(Option::is_none).map(|at| (at, self.window(at, values)));
            let few = windows.clone().next().filter(|(_, window)| window.len <= FEW);
            match few.or_else(|| windows.by_ref().min_by_key(|(_, window)| window.len)) {
                None if visit(values.iter().flatten().cloned().collect())?.is_break() => {
                    return Ok(ControlFlow::Break(()));
                }
                None => {}
                Some((at, window)) => {
                    let size = window.len.saturating_mul(levels.last().map_or(1, |level| level.3));
                    tried = tried.saturating_add(window.len);
                    if size > MAX_ENUMERATED || tried > 2 * MAX_ENUMERATED {
                        return Err(Stuck::TooManyValues(self.variable(at).name.clone()));
                    }
                    levels.push((at, window, 0, size));
                }
            }
            while let Some((at, ..)) = levels.pop_if(|(_, window, next, _)| *next == window.len) {
                values[at] = None;
            }
            let Some((at, window, next, _)) = levels.last_mut() else { return Ok(ControlFlow::Continue(())) };
            values[*at] = Some(match (&self.variable(*at).sort, &window.first) {
                (Sort::BitVec(width), Some(first)) => Value::Bits(Bits::new(*width, first + *next)),
                (_, Some(first)) => Value::Int(first + *next),
                (sort, None) => sort.member(*next),
            });
            *next += 1;
        }
    }

    fn variable(&self, at: usize) -> &Variable {
        self.interpreter.model.terms.variable(self.places[at].1)
    }

    fn window(&self, at: usize, values: &[Option<Value>]) -> Window {
        let sort = &self.variable(at).sort;
        let all = Window { first: None, len: sort.size().unwrap_or(u64::MAX) };
        let windows = [false, true].into_iter().filter(|_| all.len > FEW).filter_map(|is_signed| {
            let half = |width: u32| IBig::ONE << (width as usize - 1);
            let (mut least, mut most) = match (sort, is_signed) {
                (Sort::Int, false) => (None, None),
                (Sort::Range { lo, hi }, false) => (Some(IBig::from(*lo)), Some(IBig::from(*hi))),
                (Sort::BitVec(width), false) => (Some(IBig::ZERO), Some(half(*width) * 2 - 1)),
                (Sort::BitVec(width), true) => (Some(-half(*width)), Some(half(*width) - 1)),
                _ => return None,
            };
            for (low, gap, high) in self.conjuncts.iter().flat_map(|conjunct| self.orderings(*conjunct, is_signed)) {
                let number = |term| self.number(term, values, is_signed);
                let is_it = |term| self.interpreter.model.terms.as_var(term) == Some(self.places[at]);
                least = least.max(is_it(high).then(|| number(low)).flatten().map(|low| low + gap));
                most = most.into_iter().chain(is_it(low).then(|| number(high)).flatten().map(|high| high - gap)).min();
            }
            let len = u64::try_from((most? - least.as_ref()? + IBig::ONE).max(IBig::ZERO)).ok()?;
            Some(Window { first: least, len })
        });
        windows.min_by_key(|window| window.len).unwrap_or(all)
    }

    /// Each says that the first term, plus the gap, is at most the last.
    fn orderings(&self, literal: TermId, is_signed: bool) -> Vec<(TermId, u8, TermId)> {
        let terms = &self.interpreter.model.terms;
        let is_negated = *terms.op(literal) == Op::Not;
        let atom = if is_negated { terms.operands(literal)[0] } else { literal };
        let &[a, b] = terms.operands(atom) else { return Vec::new() };
        let gap = match (terms.op(atom), is_signed) {
            (Op::Eq, _) if !is_negated => return vec![(a, 0, b), (b, 0, a)],
            (Op::Le | Op::BvUle, false) | (Op::BvSle, true) => 0,
            (Op::Lt | Op::BvUlt, false) | (Op::BvSlt, true) => 1,
            _ => return Vec::new(),
        };
        vec![if is_negated { (b, 1 - gap, a) } else { (a, gap, b) }]
    }

    /// `None` if the term reads an unknown that has no value yet.
    fn number(&self, term: TermId, values: &[Option<Value>], is_signed: bool) -> Option<IBig> {
        let leaf = |op: &Op| match self.places.iter().position(|(scope, var)| *op == Op::Var(*scope, *var)) {
            Some(at) => values[at].clone(),
            None => (self.known)(op),
        };
        match self.interpreter.evaluator.borrow_mut().eval(&self.interpreter.model.terms, term, leaf).ok()? {
            Value::Int(number) => Some(number),
            Value::Bits(bits) => Some(if is_signed { bits.signed() } else { bits.unsigned() }),
            _ => None,
        }
    }
}
