//! Integer arithmetic with known ranges, and the facts that define the variables which it adds.

use dashu_int::IBig;
use dashu_int::ops::{DivEuclid, RemEuclid};
use rustc_hash::FxHashMap;

use crate::symbolic::forms::fresh;
use crate::symbolic::polynomial::{Polynomial, power_of_two};
use crate::{Bits, Sort, TermId, Terms};

/// A carry with more values than this is a variable, not a sum of conditions.
const CARRY_CASES: usize = 4;
const MAX_PRODUCT_SIZE: usize = 256;
const MAX_DEGREE: usize = 8;

pub type Range = (IBig, IBig);

pub struct Numbers<'t> {
    pub terms: &'t mut Terms,
    /// Together they hold for some values of the new variables, whatever the old ones are.
    pub facts: Vec<TermId>,
    ranges: FxHashMap<TermId, Range>,
    carries: FxHashMap<(Polynomial, u32), Polynomial>,
}

impl<'t> Numbers<'t> {
    pub fn new(terms: &'t mut Terms) -> Numbers<'t> {
        Numbers { terms, facts: Vec::new(), ranges: FxHashMap::default(), carries: FxHashMap::default() }
    }

    /// A new variable of so many bits.
    pub fn unknown(&mut self, width: u32) -> Polynomial {
        let variable = fresh(self.terms, if width == 1 { Sort::Bool } else { Sort::Int });
        if width == 1 { Polynomial::factor(variable) } else { self.word(variable, width) }
    }

    /// An integer term that is taken to fit in so many bits.
    pub fn word(&mut self, term: TermId, width: u32) -> Polynomial {
        let most = power_of_two(width) - IBig::ONE;
        self.facts.push(self.terms.between(term, 0, most.clone()));
        self.factor(term, Some((IBig::ZERO, most)))
    }

    pub fn factor(&mut self, term: TermId, range: Option<Range>) -> Polynomial {
        if let Some(value) = self.terms.as_const(term).and_then(|value| value.as_int()) {
            return Polynomial::constant(value.clone());
        }
        self.ranges.extend(range.map(|range| (term, range)));
        Polynomial::factor(term)
    }

    /// The same number as a single factor.
    pub fn wrapped_up(&mut self, number: &Polynomial) -> Polynomial {
        let term = number.term(self.terms);
        self.factor(term, self.range(number))
    }

    pub fn product(&mut self, a: &Polynomial, b: &Polynomial) -> Polynomial {
        if a.0.len() * b.0.len() <= MAX_PRODUCT_SIZE && a.degree() + b.degree() <= MAX_DEGREE {
            return a.times(b, self.terms);
        }
        let (a, b) = (self.wrapped_up(a), self.wrapped_up(b));
        a.times(&b, self.terms)
    }

    pub fn range(&self, number: &Polynomial) -> Option<Range> {
        let (mut least, mut most) = (IBig::ZERO, IBig::ZERO);
        let bit = (IBig::ZERO, IBig::ONE);
        for (monomial, coefficient) in &number.0 {
            let (mut lo, mut hi) = (coefficient.clone(), coefficient.clone());
            for factor in monomial {
                let (a, b) = if *self.terms.sort(*factor) == Sort::Bool { &bit } else { self.ranges.get(factor)? };
                let mut corners = [&lo * a, &lo * b, &hi * a, &hi * b];
                corners.sort();
                [lo, _, _, hi] = corners;
            }
            least += lo;
            most += hi;
        }
        Some((least, most))
    }

    pub fn at_most(&mut self, a: &Polynomial, b: &Polynomial) -> TermId {
        let gap = b.minus(a);
        match self.range(&gap) {
            Some((least, _)) if least >= IBig::ZERO => Terms::TRUE,
            Some((_, most)) if most < IBig::ZERO => Terms::FALSE,
            _ => {
                let (low, high) = self.sides(&gap);
                self.terms.at_most(low, high)
            }
        }
    }

    pub fn less(&mut self, a: &Polynomial, b: &Polynomial) -> TermId {
        let opposite = self.at_most(b, a);
        self.terms.not(opposite)
    }

    pub fn equal(&mut self, a: &Polynomial, b: &Polynomial) -> TermId {
        let (left, right) = self.sides(&a.minus(b));
        self.terms.equal(left.min(right), left.max(right))
    }

    /// States how `number * scale` compares with small multiples of a scale that is not negative.
    pub fn note_monotony(&mut self, number: &Polynomial, scale: &Polynomial) {
        let (product, zero) = (self.product(number, scale), Polynomial::default());
        for multiple in -2..=2 {
            let (bound, scaled) = (Polynomial::constant(multiple), zero.plus(multiple, scale));
            for (premise, conclusion) in
                [([number, &bound], [&product, &scaled]), ([&bound, number], [&scaled, &product])]
            {
                let [premise, conclusion] = [premise, conclusion].map(|[low, high]| self.at_most(low, high));
                self.facts.push(self.terms.implies(premise, conclusion));
            }
        }
    }

    /// What is subtracted in a difference, and what is added.
    fn sides(&mut self, gap: &Polynomial) -> (TermId, TermId) {
        let [negative, positive] = [-1, 1].map(|sign| gap.map(|factor| (factor * IBig::from(sign)).max(IBig::ZERO)));
        (negative.term(self.terms), positive.term(self.terms))
    }

    /// The quotient, rounded down, and the remainder on division by `2^bits`.
    pub fn split(&mut self, number: &Polynomial, bits: u32) -> (Polynomial, Polynomial) {
        if bits == 0 {
            return (number.clone(), Polynomial::default());
        }
        let modulus = power_of_two(bits);
        let mut low = number.map(|factor| factor.rem_euclid(&modulus).into());
        if !self.range(&low).is_some_and(|(least, most)| least >= IBig::ZERO && most < modulus) {
            low = number.map(|factor| Bits::new(bits, factor.clone()).signed());
            low = low.plus(-&modulus, &self.carry(&low, bits));
        }
        (number.minus(&low).map(|factor| factor / &modulus), low)
    }

    /// `number / 2^bits`, rounded down.
    fn carry(&mut self, number: &Polynomial, bits: u32) -> Polynomial {
        let (key, modulus) = ((number.clone(), bits), power_of_two(bits));
        if let Some(known) = self.carries.get(&key) {
            return known.clone();
        }
        let range = self.range(number).map(|(lo, hi)| (lo.div_euclid(&modulus), hi.div_euclid(&modulus)));
        let cases = range.as_ref().and_then(|(lo, hi)| Some((lo.clone(), usize::try_from(hi - lo).ok()?)));
        let carry = if let Some((least, more)) = cases.filter(|(_, more)| *more < CARRY_CASES) {
            (1..=more).fold(Polynomial::constant(least.clone()), |sum, step| {
                let reached = self.at_most(&Polynomial::constant((&least + step) * &modulus), number);
                sum.plus(1, &Polynomial::indicator(self.terms, reached))
            })
        } else {
            let variable = fresh(self.terms, Sort::Int);
            let rest = number.plus(-&modulus, &Polynomial::factor(variable)).term(self.terms);
            self.facts.push(self.terms.between(rest, 0, &modulus - IBig::ONE));
            self.factor(variable, range)
        };
        self.carries.insert(key, carry.clone());
        carry
    }
}
