//! C's integers as terms. There are two exact ways: [`Integers`](super::integers) and [`Words`](super::words).

use tribunal_ir::{IBig, Op, Sort, TermId, Terms, Value};
use tribunal_syntax::{Interval, Number};

use crate::expr::Operator;
use crate::types::Integer;

#[derive(Clone, Copy)]
pub struct Scalar {
    pub number: Number,
    /// A plainer number with the same lowest bits, and how many those are.
    pub congruent: (Number, u32),
}

pub trait Arithmetic {
    fn sort(&self, ty: Integer) -> Sort;

    fn constant(&self, terms: &mut Terms, ty: Integer, value: IBig) -> Scalar;

    /// What a variable of the type holds.
    fn stored(&self, term: TermId, ty: Integer) -> Scalar;

    /// Says that any term of the type's sort is a value of the type.
    fn fits(&self, terms: &mut Terms, term: TermId, ty: Integer) -> TermId;

    fn convert(&self, terms: &mut Terms, value: Scalar, from: Integer, to: Integer) -> Scalar;

    fn less(&self, terms: &mut Terms, ty: Integer, a: Scalar, b: Scalar) -> TermId;

    /// Adds, subtracts, multiplies or divides offsets, which never overflow.
    fn exact(&self, terms: &mut Terms, operator: Operator, a: Scalar, b: Scalar) -> Scalar;

    /// The result, and the condition that it has not overflowed. `None` if it cannot be said in this way.
    ///
    /// A divisor is not zero, and a shift's count is below the width.
    fn apply(
        &self,
        terms: &mut Terms,
        operator: Operator,
        ty: Integer,
        operands: [Scalar; 2],
    ) -> Option<(Scalar, TermId)>;

    /// Says that dividing does not overflow.
    fn can_divide(&self, terms: &mut Terms, ty: Integer, [a, b]: [Scalar; 2]) -> TermId {
        let (least, minus_one) = (self.constant(terms, ty, ty.least().into()), self.constant(terms, ty, IBig::NEG_ONE));
        let both = [a.equal(terms, least), b.equal(terms, minus_one), Terms::bool(ty.signed)];
        let overflows = terms.and(both);
        terms.not(overflows)
    }
}

fn is_zero(value: &Value) -> bool {
    *value == value.sort().default_value()
}

impl From<Number> for Scalar {
    fn from(number: Number) -> Scalar {
        Scalar { number, congruent: (number, u32::MAX) }
    }
}

impl Scalar {
    pub fn unbounded(term: TermId) -> Scalar {
        Number { term, bounds: Interval::ALL }.into()
    }

    pub fn term(self) -> TermId {
        self.number.term
    }

    pub fn is_zero(self, terms: &Terms) -> bool {
        terms.as_const(self.term()).is_some_and(is_zero)
    }

    pub fn equal(self, terms: &mut Terms, other: Scalar) -> TermId {
        if other.is_zero(terms) {
            let truth = self.truth(terms);
            return terms.not(truth);
        }
        self.number.equal(terms, other.number)
    }

    /// Says that it is not zero. A condition that was made a number comes back as it was.
    pub fn truth(self, terms: &mut Terms) -> TermId {
        if self.number.bounds.meet(Interval::new(0, 0)).is_none() {
            return Terms::TRUE;
        }
        match (terms.op(self.term()), terms.operands(self.term())) {
            (Op::Ite, &[condition, a, b]) if terms.as_const(a).or(terms.as_const(b)).is_some() => {
                let [a, b] = [a, b].map(|branch| Scalar::unbounded(branch).truth(terms));
                terms.ite(condition, a, b)
            }
            _ => {
                let zero = terms.constant(terms.sort(self.term()).default_value());
                terms.unequal(self.term(), zero)
            }
        }
    }

    pub fn choose(terms: &mut Terms, condition: TermId, then: Scalar, otherwise: Scalar) -> Scalar {
        match condition {
            Terms::TRUE => then,
            Terms::FALSE => otherwise,
            _ => {
                let bounds = then.number.bounds.hull(otherwise.number.bounds);
                Number { term: terms.ite(condition, then.term(), otherwise.term()), bounds }.into()
            }
        }
    }
}
