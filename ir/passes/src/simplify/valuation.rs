//! The intervals of a rule's terms, given those of its variables and that its guard holds.

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::{Op, Scope, Sort, TermId, Terms, VarId};

use super::interval::Interval;

pub struct Valuation<'t> {
    terms: &'t Terms,
    intervals: FxHashMap<TermId, Interval>,
}

impl<'t> Valuation<'t> {
    /// `subterms` lists every term of interest, operands first. `None` if the guard cannot hold.
    pub fn assuming(
        terms: &'t Terms,
        subterms: &[TermId],
        guard: TermId,
        variable: impl Fn(Scope, VarId) -> Interval,
    ) -> Option<Valuation<'t>> {
        let mut valuation = Valuation { terms, intervals: FxHashMap::default() };
        valuation.evaluate(subterms, &variable)?;
        if guard != Terms::TRUE {
            // The second round passes bounds along equalities, as in `x = y, y = 0`.
            for _ in 0..2 {
                valuation.assume(guard)?;
                valuation.evaluate(subterms, &variable)?;
            }
        }
        Some(valuation)
    }

    pub fn of(&self, term: TermId) -> Interval {
        self.intervals[&term]
    }

    /// The variables among the terms, with what the guard leaves of each.
    pub fn variables<'a>(&'a self, subterms: &'a [TermId]) -> impl Iterator<Item = (Scope, VarId, Interval)> + 'a {
        subterms.iter().filter_map(|term| self.terms.as_var(*term).map(|(scope, var)| (scope, var, self.of(*term))))
    }

    fn evaluate(&mut self, subterms: &[TermId], variable: impl Fn(Scope, VarId) -> Interval) -> Option<()> {
        let terms = self.terms;
        let mut operands = Vec::new();
        for &term in subterms {
            let interval = match (terms.op(term), terms.operands(term)) {
                (Op::Const(value), _) => Interval::of_value(value),
                (Op::Var(scope, var), _) => variable(*scope, *var),
                (_, []) => Interval::of_sort(terms.sort(term)),
                (op, all @ [first, ..]) => {
                    operands.clear();
                    operands.extend(all.iter().map(|operand| self.of(*operand)));
                    Interval::of_op(op, terms.sort(*first), &operands, terms.sort(term))
                }
            };
            self.restrict(term, interval)?;
        }
        Some(())
    }

    fn restrict(&mut self, term: TermId, bound: Interval) -> Option<()> {
        let interval = self.intervals.entry(term).or_insert(bound);
        *interval = interval.meet(bound);
        (!interval.is_empty()).then_some(())
    }

    fn assume(&mut self, guard: TermId) -> Option<()> {
        let terms = self.terms;
        let (mut pending, mut seen) = (vec![(guard, true)], FxHashSet::default());
        while let Some((term, holds)) = pending.pop() {
            if !seen.insert((term, holds)) {
                continue;
            }
            self.restrict(term, if holds { Interval::TRUE } else { Interval::FALSE })?;
            match (terms.op(term), terms.operands(term), holds) {
                (Op::Not, &[operand], _) => pending.push((operand, !holds)),
                (Op::And, operands, true) | (Op::Or, operands, false) => {
                    pending.extend(operands.iter().map(|operand| (*operand, holds)));
                }
                (op @ (Op::Eq | Op::Lt | Op::Le), &[a, b], _) if *terms.sort(a) == Sort::Int => {
                    self.compare(op, a, b, holds)?
                }
                _ => {}
            }
        }
        Some(())
    }

    fn compare(&mut self, op: &Op, a: TermId, b: TermId, holds: bool) -> Option<()> {
        let (left, right) = (self.of(a), self.of(b));
        let (left, right) = match (op, holds) {
            (Op::Eq, true) => (right, left),
            (Op::Eq, false) => (left.without(right), right.without(left)),
            (_, true) => (right.below((*op == Op::Lt).into()), left.above((*op == Op::Lt).into())),
            (_, false) => (right.above((*op == Op::Le).into()), left.below((*op == Op::Le).into())),
        };
        self.restrict_sum(a, left)?;
        self.restrict_sum(b, right)
    }

    /// Restricts the term and, if it is a sum or a difference of two, each of those.
    fn restrict_sum(&mut self, term: TermId, bound: Interval) -> Option<()> {
        self.restrict(term, bound)?;
        match (self.terms.op(term), self.terms.operands(term)) {
            (Op::Add, &[a, b]) => {
                self.restrict(a, bound.plus(self.of(b).negated()))?;
                self.restrict(b, bound.plus(self.of(a).negated()))
            }
            (Op::Sub, &[a, b]) => {
                self.restrict(a, bound.plus(self.of(b)))?;
                self.restrict(b, self.of(a).plus(bound.negated()))
            }
            _ => Some(()),
        }
    }
}
