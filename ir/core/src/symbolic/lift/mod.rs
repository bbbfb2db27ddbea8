//! Lifts a quantifier-free formula from words to integers.
//!
//! A word becomes a polynomial that is congruent to it, and is reduced only where its exact value
//! matters. So ring identities and arithmetic on packed fields cancel out before any solver sees
//! them. What has no such form becomes a variable, which can only add models.

mod fields;
mod numbers;

use std::collections::{BTreeMap, BTreeSet};

use dashu_int::IBig;
use rustc_hash::{FxHashMap, FxHashSet};

use super::forms::fresh;
use super::normal::{is_number, number, width};
use super::polynomial::{Polynomial, power_of_two};
use crate::{Op, Sort, TermId, Terms};
use fields::{distance, runs};
use numbers::Numbers;

/// A longer sum becomes one factor.
const MAX_SIZE: usize = 96;
/// In non-linear formulas, a choice between sums up to this size is multiplied out.
const MAX_CHOICE_SIZE: usize = 8;
/// With more fields than this, words suit a solver better.
const FEW_FIELDS: usize = 3;
/// Unless so many different sums are compared.
const MANY_SUMS: usize = 6;

pub struct Lifted {
    pub formula: TermId,
    /// Whether it has no more models than the original.
    pub is_exact: bool,
    /// Whether the original treats its words as numbers rather than as bits.
    pub is_arithmetic: bool,
}

struct Lifter<'t> {
    numbers: Numbers<'t>,
    edges: FxHashMap<TermId, BTreeSet<u32>>,
    polynomials: FxHashMap<TermId, Polynomial>,
    /// The words whose polynomial is their unsigned value.
    reduced: FxHashSet<TermId>,
    /// What is neither a word nor an integer.
    others: FxHashMap<TermId, TermId>,
    conjunctions: FxHashMap<(TermId, TermId), Polynomial>,
    divisions: BTreeMap<(TermId, TermId), (Polynomial, Polynomial)>,
    /// The two factors of each product of integers.
    products: Vec<[Polynomial; 2]>,
    is_nonlinear: bool,
    is_exact: bool,
}

pub fn lift(terms: &mut Terms, formula: TermId) -> Lifted {
    let parts = terms.subterms([formula]);
    let is_nonlinear = parts.iter().any(|part| {
        let variable = terms.operands(*part).iter().filter(|operand| terms.as_const(**operand).is_none());
        matches!(terms.op(*part), Op::Mul | Op::BvMul) && variable.count() > 1
    });
    let comparisons = parts.iter().filter(|part| matches!(terms.op(**part), Op::BvUlt | Op::BvUle));
    let compared = comparisons.flat_map(|comparison| terms.operands(*comparison));
    let compared_sums =
        compared.filter(|side| matches!(terms.op(**side), Op::BvAdd | Op::BvSub)).collect::<BTreeSet<_>>().len();
    let mut lifter = Lifter {
        edges: fields::edges(terms, &parts),
        numbers: Numbers::new(terms),
        polynomials: FxHashMap::default(),
        reduced: FxHashSet::default(),
        others: FxHashMap::default(),
        conjunctions: FxHashMap::default(),
        divisions: BTreeMap::new(),
        products: Vec::new(),
        is_nonlinear,
        is_exact: true,
    };
    parts.into_iter().for_each(|part| lifter.visit(part));
    lifter.compare_quotients();
    let Lifter { numbers: Numbers { terms, facts, .. }, others, is_exact, edges, .. } = lifter;
    let is_arithmetic =
        is_exact && (compared_sums >= MANY_SUMS || edges.values().all(|edges| edges.len() < FEW_FIELDS));
    Lifted { formula: terms.and([others[&formula]].into_iter().chain(facts)), is_exact, is_arithmetic }
}

/// An array over words becomes one that is zero at every other index.
fn lifted_sort(sort: &Sort) -> Sort {
    match sort {
        Sort::BitVec(_) => Sort::Int,
        Sort::Vector { len, element } => Sort::vector(*len, lifted_sort(element)),
        Sort::Array { index, element } => Sort::array(lifted_sort(index), lifted_sort(element)),
        other => other.clone(),
    }
}

impl Lifter<'_> {
    fn visit(&mut self, term: TermId) {
        let terms = &*self.numbers.terms;
        let (op, operands) = (terms.op(term).clone(), terms.operands(term).to_vec());
        let (mut polynomial, is_reduced) = match *terms.sort(term) {
            _ if let Some(value) = number(terms, term) => (Polynomial::constant(value), true),
            Sort::Int => (self.integer(&op, &operands), true),
            Sort::BitVec(width) => match self.congruent(&op, &operands, width) {
                Some(polynomial) => (polynomial, false),
                None => (self.word(term, &op, &operands, width), true),
            },
            _ => {
                let lifted = self.other(term, &op, &operands);
                self.others.insert(term, lifted);
                return;
            }
        };
        if polynomial.0.len() > MAX_SIZE {
            polynomial = self.numbers.wrapped_up(&polynomial);
        }
        self.polynomials.insert(term, polynomial);
        self.reduced.extend(is_reduced.then_some(term));
    }

    /// An integer itself, or the unsigned value of a word.
    fn value(&mut self, term: TermId) -> Polynomial {
        let polynomial = &self.polynomials[&term];
        if self.reduced.contains(&term) {
            return polynomial.clone();
        }
        self.numbers.split(polynomial, width(self.numbers.terms, term)).1
    }

    fn signed(&mut self, word: TermId) -> Polynomial {
        let (value, width) = (self.value(word), width(self.numbers.terms, word));
        let negative = self.numbers.at_most(&Polynomial::constant(power_of_two(width - 1)), &value);
        value.plus(-power_of_two(width), &Polynomial::indicator(self.numbers.terms, negative))
    }

    /// The operator itself, on lifted operands.
    fn kept(&mut self, op: &Op, operands: &[TermId]) -> TermId {
        let lifted = |operand: &TermId| match self.others.get(operand) {
            Some(lifted) => *lifted,
            None => self.value(*operand).term(self.numbers.terms),
        };
        let operands: Vec<TermId> = operands.iter().map(lifted).collect();
        self.numbers.terms.apply(op.clone(), &operands)
    }

    fn other(&mut self, term: TermId, op: &Op, operands: &[TermId]) -> TermId {
        let terms = &*self.numbers.terms;
        let (sort, on_numbers) =
            (terms.sort(term), operands.first().is_some_and(|first| is_number(terms.sort(*first))));
        let (a, b) = match (op, operands) {
            (Op::Var(..) | Op::Const(_) | Op::Fill(_), _) if lifted_sort(sort) != *sort => {
                self.is_exact &= matches!(op, Op::Var(..));
                let sort = lifted_sort(sort);
                return fresh(self.numbers.terms, sort);
            }
            (Op::Eq, &[a, b]) if on_numbers => return self.equal(a, b),
            (Op::Lt | Op::Le | Op::BvUlt | Op::BvUle, &[a, b]) if on_numbers => (self.value(a), self.value(b)),
            (Op::BvSlt | Op::BvSle, &[a, b]) => (self.signed(a), self.signed(b)),
            (Op::Eq, &[a, _]) => {
                self.is_exact &= lifted_sort(terms.sort(a)) == *terms.sort(a);
                return self.kept(op, operands);
            }
            _ => return self.kept(op, operands),
        };
        if matches!(op, Op::Lt | Op::BvUlt | Op::BvSlt) {
            self.numbers.less(&a, &b)
        } else {
            self.numbers.at_most(&a, &b)
        }
    }

    fn equal(&mut self, a: TermId, b: TermId) -> TermId {
        let gap = self.polynomials[&a].minus(&self.polynomials[&b]);
        let are_reduced = self.reduced.contains(&a) && self.reduced.contains(&b);
        if !are_reduced && (gap.degree() != 1 || self.is_nonlinear) {
            // One sign for both ways round, so that they share their carry.
            let is_negative = gap.0.values().next_back().is_some_and(|factor| *factor < IBig::ZERO);
            let gap = gap.map(|factor| if is_negative { -factor } else { factor.clone() });
            let (_, rest) = self.numbers.split(&gap, width(self.numbers.terms, a));
            return self.numbers.equal(&rest, &Polynomial::default());
        }
        let (a, b) = (self.value(a), self.value(b));
        self.numbers.equal(&a, &b)
    }

    fn integer(&mut self, op: &Op, operands: &[TermId]) -> Polynomial {
        match (op, operands) {
            (Op::Add, _) => operands.iter().flat_map(|operand| self.polynomials[operand].0.clone()).collect(),
            (Op::Sub, [a, b]) => self.polynomials[a].minus(&self.polynomials[b]),
            (Op::Neg, [a]) => self.polynomials[a].map(|factor| -factor),
            (Op::Mul, [a, b]) => {
                self.products.push([self.polynomials[a].clone(), self.polynomials[b].clone()]);
                self.numbers.product(&self.polynomials[a], &self.polynomials[b])
            }
            (Op::Mul, _) => (operands.iter())
                .fold(Polynomial::constant(1), |so_far, next| self.numbers.product(&so_far, &self.polynomials[next])),
            (Op::UnsignedToInt, &[word]) => self.value(word),
            (Op::SignedToInt, &[word]) => self.signed(word),
            (Op::Ite, &[condition, a, b]) => self.choice(condition, a, b),
            _ => {
                let kept = self.kept(op, operands);
                self.numbers.factor(kept, None)
            }
        }
    }

    fn choice(&mut self, condition: TermId, a: TermId, b: TermId) -> Polynomial {
        let (condition, a, b) = (self.others[&condition], self.value(a), self.value(b));
        let gap = a.minus(&b);
        if gap.degree() == 0 || self.is_nonlinear && gap.0.len() <= MAX_CHOICE_SIZE {
            let taken = Polynomial::indicator(self.numbers.terms, condition);
            return b.plus(1, &self.numbers.product(&taken, &gap));
        }
        let range = self.numbers.range(&a).zip(self.numbers.range(&b)).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
        let (a, b) = (a.term(self.numbers.terms), b.term(self.numbers.terms));
        let term = self.numbers.terms.ite(condition, a, b);
        self.numbers.factor(term, range)
    }

    /// A polynomial that is congruent to the word, for the operators that need no more.
    fn congruent(&mut self, op: &Op, operands: &[TermId], width: u32) -> Option<Polynomial> {
        let of = |operand| &self.polynomials[operand];
        Some(match (op, operands) {
            (Op::BvAdd, [a, b]) => of(a).plus(1, of(b)),
            (Op::BvSub, [a, b]) => of(a).minus(of(b)),
            (Op::BvNeg, [a]) => of(a).map(|factor| -factor),
            (Op::BvNot, [a]) => Polynomial::constant(-1).minus(of(a)),
            (Op::BvMul, [a, b]) => self.numbers.product(&self.polynomials[a], &self.polynomials[b]),
            (Op::IntToBv(_), [a]) => of(a).clone(),
            (Op::BvShl, [a, by]) => {
                let scale = power_of_two(distance(self.numbers.terms, *by)?);
                of(a).map(|factor| factor * &scale)
            }
            (Op::BvAshr, &[a, by]) => {
                let (by, signed) = (distance(self.numbers.terms, by)?, self.signed(a));
                self.numbers.split(&signed, by.min(width - 1)).0
            }
            (Op::SignExtend(_), &[a]) => self.signed(a),
            (Op::Ite, [condition, a, b]) if self.is_nonlinear && of(a).minus(of(b)).0.len() <= MAX_CHOICE_SIZE => {
                let gap = of(a).minus(of(b));
                let taken = Polynomial::indicator(self.numbers.terms, self.others[condition]);
                self.polynomials[b].plus(1, &self.numbers.product(&taken, &gap))
            }
            _ => return None,
        })
    }

    /// The unsigned value of a word.
    fn word(&mut self, term: TermId, op: &Op, operands: &[TermId], bits: u32) -> Polynomial {
        match (op, operands) {
            (Op::Var(..), _) => {
                let ends: Vec<u32> = self.edges.get(&term).into_iter().flatten().copied().chain([bits]).collect();
                let fields = [0].iter().chain(&ends).zip(&ends);
                fields.fold(Polynomial::default(), |sum, (lo, hi)| {
                    sum.plus(power_of_two(*lo), &self.numbers.unknown(hi - lo))
                })
            }
            (Op::Select, _) => {
                let cell = self.kept(op, operands);
                self.numbers.word(cell, bits)
            }
            (Op::Ite, &[condition, a, b]) => self.choice(condition, a, b),
            (Op::ZeroExtend(_), &[a]) => self.value(a),
            (Op::Concat, &[upper, lower]) => {
                self.value(lower).plus(power_of_two(width(self.numbers.terms, lower)), &self.value(upper))
            }
            (Op::Extract { high, low }, &[a]) => self.field(a, *low, high + 1),
            (Op::BvLshr, &[a, by]) if let Some(by) = distance(self.numbers.terms, by) => self.field(a, by, bits),
            (Op::BvAnd, &[a, b]) => self.conjunction(a, b, bits),
            (Op::BvOr | Op::BvXor, &[a, b]) => {
                let both = self.conjunction(a, b, bits);
                self.value(a).plus(1, &self.value(b)).plus(if *op == Op::BvOr { -1 } else { -2 }, &both)
            }
            (Op::BvUdiv, &[a, b]) => self.division(a, b, bits).0,
            (Op::BvUrem, &[a, b]) => self.division(a, b, bits).1,
            _ => {
                self.is_exact = false;
                self.numbers.unknown(bits)
            }
        }
    }

    /// The bits from `lo` up to, not including, `hi`.
    fn field(&mut self, word: TermId, lo: u32, hi: u32) -> Polynomial {
        let below = match hi == width(self.numbers.terms, word) {
            true => self.value(word),
            false => self.numbers.split(&self.polynomials[&word], hi).1,
        };
        self.numbers.split(&below, lo).0
    }

    fn conjunction(&mut self, a: TermId, b: TermId, bits: u32) -> Polynomial {
        for (word, mask) in [(a, b), (b, a)] {
            if let Some(mask) = number(self.numbers.terms, mask) {
                let runs = runs(&mask, bits).into_iter();
                return runs.fold(Polynomial::default(), |sum, (lo, hi)| {
                    sum.plus(power_of_two(lo), &self.field(word, lo, hi))
                });
            }
        }
        let key = (a.min(b), a.max(b));
        if !self.conjunctions.contains_key(&key) {
            let (both, a, b) = (self.numbers.unknown(bits), self.value(a), self.value(b));
            let numbers = &mut self.numbers;
            let either_fits = numbers.less(&a.plus(1, &b).minus(&both), &Polynomial::constant(power_of_two(bits)));
            let facts = [numbers.at_most(&both, &a), numbers.at_most(&both, &b), either_fits];
            numbers.facts.extend(facts);
            self.conjunctions.insert(key, both);
            self.is_exact = false;
        }
        self.conjunctions[&key].clone()
    }

    /// Relates each quotient to the other multiples of its divisor, which solvers seldom do.
    fn compare_quotients(&mut self) {
        for ((_, divisor), (quotient, _)) in self.divisions.clone() {
            let divisor = self.value(divisor);
            let products = self.products.iter().flat_map(|[a, b]| [(a, b), (b, a)]);
            for (multiplier, _) in products.filter(|(_, factor)| **factor == divisor) {
                self.numbers.note_monotony(&quotient.minus(multiplier), &divisor);
            }
        }
    }

    fn division(&mut self, a: TermId, b: TermId, bits: u32) -> (Polynomial, Polynomial) {
        if !self.divisions.contains_key(&(a, b)) {
            let (dividend, divisor) = (self.value(a), self.value(b));
            let numbers = &mut self.numbers;
            let (quotient, rest) = (numbers.unknown(bits), numbers.unknown(bits));
            let whole = numbers.product(&quotient, &divisor).plus(1, &rest);
            let by_zero = numbers.equal(&divisor, &Polynomial::default());
            let all_ones = numbers.equal(&quotient, &Polynomial::constant(power_of_two(bits) - IBig::ONE));
            let is_least = numbers.less(&rest, &divisor);
            let facts = [numbers.equal(&dividend, &whole), numbers.terms.ite(by_zero, all_ones, is_least)];
            numbers.facts.extend(facts);
            self.divisions.insert((a, b), (quotient, rest));
        }
        self.divisions[&(a, b)].clone()
    }
}
