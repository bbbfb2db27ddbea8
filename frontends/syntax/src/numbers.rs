//! Integer terms with known bounds, so that a frontend checks and wraps only where it must.

use rustc_hash::FxHashMap;
use tribunal_ir::{IBig, Op, TermId, Terms, Value};

use crate::Interval;

/// How many parts of one condition are looked at, which keeps lowering linear.
const PARTS_LIMIT: usize = 64;

/// An integer term, and bounds that hold wherever its value is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    pub term: TermId,
    pub bounds: Interval,
}

impl Number {
    pub fn constant(terms: &mut Terms, value: impl Into<IBig>) -> Number {
        let value = value.into();
        Number { bounds: Interval::around(&value), term: terms.int(value) }
    }

    pub fn less(self, terms: &mut Terms, other: Number) -> TermId {
        match (self.bounds, other.bounds) {
            (a, b) if a.hi() < b.lo() => Terms::TRUE,
            (a, b) if a.lo() >= b.hi() => Terms::FALSE,
            _ => terms.less(self.term, other.term),
        }
    }

    pub fn at_most(self, terms: &mut Terms, other: Number) -> TermId {
        match (self.bounds, other.bounds) {
            (a, b) if a.hi() <= b.lo() => Terms::TRUE,
            (a, b) if a.lo() > b.hi() => Terms::FALSE,
            _ => terms.at_most(self.term, other.term),
        }
    }

    pub fn equal(self, terms: &mut Terms, other: Number) -> TermId {
        if self.bounds.meet(other.bounds).is_some() { terms.equal(self.term, other.term) } else { Terms::FALSE }
    }

    /// Says that the number is in a finite interval, leaving out a side that is sure to hold.
    pub fn within(self, terms: &mut Terms, interval: Interval) -> TermId {
        let (lo, hi) = (Number::constant(terms, interval.lo()), Number::constant(terms, interval.hi()));
        let sides = [lo.at_most(terms, self), self.at_most(terms, hi)];
        terms.and(sides)
    }
}

/// What the conditions on the current path say of the values of terms.
#[derive(Default)]
pub struct Facts {
    bounds: FxHashMap<TermId, Interval>,
    trail: Vec<(TermId, Interval)>,
}

impl Facts {
    /// A point to [`Facts::rewind`] to.
    pub fn mark(&self) -> usize {
        self.trail.len()
    }

    pub fn rewind(&mut self, mark: usize) {
        self.bounds.extend(self.trail.drain(mark..).rev());
    }

    /// Learns that `condition` has this truth value.
    pub fn assume(&mut self, terms: &Terms, condition: TermId, truth: bool) {
        let mut pending = vec![(condition, truth)];
        for _ in 0..PARTS_LIMIT {
            let Some((term, truth)) = pending.pop() else { return };
            match (terms.op(term), terms.operands(term), truth) {
                (Op::Not, &[inner], _) => pending.push((inner, !truth)),
                (Op::And, parts, true) | (Op::Or, parts, false) => {
                    pending.extend(parts.iter().take(PARTS_LIMIT).rev().map(|part| (*part, truth)));
                }
                (Op::Lt, &[a, b], true) | (Op::Le, &[b, a], false) => self.order(terms, a, b, 1),
                (Op::Le, &[a, b], true) | (Op::Lt, &[b, a], false) => self.order(terms, a, b, 0),
                (Op::Eq, &[a, b], true) => {
                    self.order(terms, a, b, 0);
                    self.order(terms, b, a, 0);
                }
                (Op::Eq, &[a, b], false) => {
                    self.separate(terms, a, b);
                    self.separate(terms, b, a);
                }
                _ => {}
            }
        }
    }

    /// The term with `bounds` narrowed by what is known, or the constant that it must equal.
    pub fn number(&self, terms: &mut Terms, term: TermId, bounds: Interval) -> Number {
        let known = self.known(terms, term);
        let bounds = known.meet(bounds).unwrap_or(known);
        Number { term: bounds.only().map_or(term, |value| terms.int(value)), bounds }
    }

    /// Applies `Add`, `Sub`, `Mul`, or with a divisor that is not zero, `Quot` or `Rem`.
    ///
    /// # Panics
    /// On any other operator.
    pub fn arithmetic(&self, terms: &mut Terms, op: Op, a: Number, b: Number) -> Number {
        let natural = a.bounds.lo() >= 0 && b.bounds.lo() >= 0;
        let (op, bounds) = match op {
            Op::Add => (op, a.bounds + b.bounds),
            Op::Sub => (op, a.bounds - b.bounds),
            Op::Mul => (op, a.bounds * b.bounds),
            Op::Quot => (if natural { Op::Div } else { op }, a.bounds.quotient(b.bounds)),
            Op::Rem if natural && a.bounds.hi() < b.bounds.lo() => return a,
            Op::Rem => (if natural { Op::Mod } else { op }, a.bounds.remainder(b.bounds)),
            _ => panic!("{op:?} is not arithmetic"),
        };
        let term = terms.apply(op, &[a.term, b.term]);
        self.number(terms, term, bounds)
    }

    fn known(&self, terms: &Terms, term: TermId) -> Interval {
        self.bounds.get(&term).copied().unwrap_or_else(|| match terms.op(term) {
            Op::Const(Value::Int(value)) => Interval::around(value),
            Op::Var(_, var) => Interval::of_sort(&terms.variable(*var).sort),
            _ => Interval::ALL,
        })
    }

    /// Learns that `a + gap <= b`.
    fn order(&mut self, terms: &Terms, a: TermId, b: TermId, gap: i128) {
        let slack = Interval::new(gap, i128::MAX);
        self.narrow(terms, a, self.known(terms, b) - slack);
        self.narrow(terms, b, self.known(terms, a) + slack);
    }

    fn separate(&mut self, terms: &Terms, a: TermId, b: TermId) {
        let bounds = self.known(terms, a);
        match self.known(terms, b).only() {
            Some(excluded) if excluded == bounds.lo() => self.order(terms, b, a, 1),
            Some(excluded) if excluded == bounds.hi() => self.order(terms, a, b, 1),
            _ => {}
        }
    }

    fn narrow(&mut self, terms: &Terms, term: TermId, bounds: Interval) {
        let old = self.known(terms, term);
        if let Some(new) = old.meet(bounds).filter(|new| *new != old) {
            self.trail.push((term, old));
            self.bounds.insert(term, new);
        }
    }
}
