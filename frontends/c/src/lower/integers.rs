//! C's integers as mathematical ones. A result is wrapped only where its bounds say that it may have to be.

use tribunal_ir::number_ops::BitTest;
use tribunal_ir::{IBig, Op, Sort, TermId, Terms, Value};
use tribunal_syntax::{Facts, Interval, Number};

use super::arithmetic::{Arithmetic, Scalar};
use crate::expr::Operator;
use crate::types::Integer;

/// A mask with more stretches of ones than this is better left to bit-vectors.
const MAX_STRETCHES: usize = 2;

pub struct Integers {
    /// Whether `int` and the wider signed types hold any number.
    pub is_unbounded: bool,
}

fn range(ty: Integer) -> Interval {
    Interval::new(ty.least(), ty.greatest())
}

fn compute(terms: &mut Terms, op: Op, a: Number, b: Number) -> Number {
    Facts::default().arithmetic(terms, op, a, b)
}

fn with_constant(terms: &mut Terms, op: Op, a: Number, constant: impl Into<IBig>) -> Number {
    let constant = Number::constant(terms, constant);
    compute(terms, op, a, constant)
}

/// The plainest number that agrees with the value in this many low bits.
fn low_form(value: Scalar, bits: u32) -> Number {
    if value.congruent.1 >= bits { value.congruent.0 } else { value.number }
}

fn low_bits(terms: &mut Terms, number: Number, bits: u32) -> Number {
    let (modulus, bounds) = (terms.int(1i128 << bits), Interval::new(0, (1 << bits) - 1));
    if bounds.includes(number.bounds) {
        number
    } else {
        Number { term: terms.apply(Op::Mod, &[number.term, modulus]), bounds }
    }
}

/// Rounds down, as a shift to the right does.
fn high_bits(terms: &mut Terms, number: Number, bits: u32) -> Number {
    let (divisor, bounds) = (terms.int(1i128 << bits), number.bounds);
    let shifted = |bound: i128| if bound.unsigned_abs() == i128::MAX as u128 { bound } else { bound >> bits };
    Number {
        term: terms.apply(Op::Div, &[number.term, divisor]),
        bounds: Interval::new(shifted(bounds.lo()), shifted(bounds.hi())),
    }
}

fn wrap(terms: &mut Terms, number: Number, ty: Integer) -> Scalar {
    let (bounds, period) = (range(ty), 1i128 << ty.bits);
    let term = if bounds.includes(number.bounds) {
        return number.into();
    } else if let Some(Value::Int(value)) = terms.as_const(number.term) {
        let value = ty.convert(value.clone());
        return Number::constant(terms, value).into();
    } else if Interval::new(ty.least() - period, ty.greatest() + period).includes(number.bounds) {
        let [least, greatest] = [ty.least(), ty.greatest()].map(|end| Number::constant(terms, end));
        let cases = [(number.less(terms, least), period), (greatest.less(terms, number), -period)];
        cases.into_iter().fold(number.term, |otherwise, (is_outside, shift)| {
            let shifted = with_constant(terms, Op::Add, number, shift);
            terms.ite(is_outside, shifted.term, otherwise)
        })
    } else {
        let raised = with_constant(terms, Op::Sub, number, ty.least());
        let reduced = low_bits(terms, raised, ty.bits);
        with_constant(terms, Op::Add, reduced, ty.least()).term
    };
    Scalar { number: Number { term, bounds }, congruent: (number, ty.bits) }
}

/// C's `&`, where one side is a constant or both are single bits.
fn common_bits(terms: &mut Terms, [a, b]: [Scalar; 2]) -> Option<Number> {
    let (value, mask) = match [a, b].map(|it| it.number.bounds.only()) {
        [_, Some(mask)] => (a, mask),
        [Some(mask), _] => (b, mask),
        _ if Interval::new(0, 1).includes(a.number.bounds.hull(b.number.bounds)) => {
            let (is_set, zero) = (a.truth(terms), Number::constant(terms, 0));
            return Some(Scalar::choose(terms, is_set, b, zero.into()).number);
        }
        _ => return None,
    };
    let (mut rest, mut sum) = (if mask < 0 { !mask } else { mask }, Number::constant(terms, 0));
    for _ in 0..MAX_STRETCHES {
        if rest != 0 {
            let (low, length) = (rest.trailing_zeros(), (rest >> rest.trailing_zeros()).trailing_ones());
            let high = high_bits(terms, low_form(value, low + length), low);
            let stretch = low_bits(terms, high, length);
            let stretch = with_constant(terms, Op::Mul, stretch, 1i128 << low);
            (rest, sum) = (rest >> (low + length) << (low + length), compute(terms, Op::Add, sum, stretch));
        }
    }
    (rest == 0).then(|| if mask < 0 { compute(terms, Op::Sub, value.number, sum) } else { sum })
}

fn bitwise(terms: &mut Terms, operator: Operator, [a, b]: [Scalar; 2]) -> Option<Number> {
    let common = common_bits(terms, [a, b])?;
    if operator == Operator::And {
        return Some(common);
    }
    let (sum, twice) = (compute(terms, Op::Add, a.number, b.number), operator == Operator::Xor);
    let counted_twice = with_constant(terms, Op::Mul, common, 1 + u8::from(twice));
    let result = compute(terms, Op::Sub, sum, counted_twice);
    let operands = a.number.bounds.hull(b.number.bounds);
    let is_natural = operands.lo() >= 0 && operands.hi() < 1 << 64;
    let bounds = is_natural.then(|| Interval::new(0, (1 << IBig::from(operands.hi()).bit_len()) - 1));
    Some(bounds.map_or(result, |bounds| narrowed(result, bounds)))
}

fn narrowed(number: Number, bounds: Interval) -> Number {
    Number { bounds: number.bounds.meet(bounds).unwrap_or(bounds), ..number }
}

fn plain(operator: Operator) -> Op {
    match operator {
        Operator::Add => Op::Add,
        Operator::Subtract => Op::Sub,
        Operator::Multiply => Op::Mul,
        Operator::Divide => Op::Quot,
        _ => Op::Rem,
    }
}

impl Integers {
    fn bounds(&self, ty: Integer) -> Interval {
        if self.is_unbounded && ty.signed && ty == ty.promoted() { Interval::ALL } else { range(ty) }
    }
}

impl Arithmetic for Integers {
    /// A wide type is no range, or a search state by state would try every input of it.
    fn sort(&self, ty: Integer) -> Sort {
        if ty == ty.promoted() { Sort::Int } else { Sort::Range { lo: ty.least() as i64, hi: ty.greatest() as i64 } }
    }

    fn constant(&self, terms: &mut Terms, ty: Integer, value: IBig) -> Scalar {
        let nearest = Number::constant(terms, Integer::new(ty.bits.max(2), true).convert(value.clone()));
        Scalar { number: Number::constant(terms, value), congruent: (nearest, ty.bits) }
    }

    fn stored(&self, term: TermId, ty: Integer) -> Scalar {
        Number { term, bounds: self.bounds(ty) }.into()
    }

    fn fits(&self, terms: &mut Terms, term: TermId, ty: Integer) -> TermId {
        terms.between(term, ty.least(), ty.greatest())
    }

    fn convert(&self, terms: &mut Terms, value: Scalar, from: Integer, to: Integer) -> Scalar {
        if range(to).includes(value.number.bounds) || to.signed && range(to).includes(range(from)) {
            return value;
        }
        wrap(terms, low_form(value, to.bits), to)
    }

    fn less(&self, terms: &mut Terms, _: Integer, a: Scalar, b: Scalar) -> TermId {
        a.number.less(terms, b.number)
    }

    fn exact(&self, terms: &mut Terms, operator: Operator, a: Scalar, b: Scalar) -> Scalar {
        compute(terms, plain(operator), a.number, b.number).into()
    }

    fn apply(
        &self,
        terms: &mut Terms,
        operator: Operator,
        ty: Integer,
        [a, b]: [Scalar; 2],
    ) -> Option<(Scalar, TermId)> {
        use Operator::*;
        let count = || u32::try_from(b.number.bounds.only()?).ok().filter(|count| *count < ty.bits);
        let (result, may_overflow) = match operator {
            Add | Subtract | Multiply if !ty.signed => {
                let exact = compute(terms, plain(operator), low_form(a, ty.bits), low_form(b, ty.bits));
                return Some((wrap(terms, exact, ty), Terms::TRUE));
            }
            ShiftLeft => {
                let exact = with_constant(terms, Op::Mul, low_form(a, ty.bits), 1i128 << count()?);
                return Some((wrap(terms, exact, ty), Terms::TRUE));
            }
            Remainder
                if let Some(divisor) = b.number.bounds.only().filter(|it| it.count_ones() == 1 && *it > 0)
                    && a.number.bounds.lo() >= 0
                    && a.number.bounds.hi() >= divisor =>
            {
                (low_bits(terms, low_form(a, divisor.ilog2()), divisor.ilog2()), false)
            }
            ShiftRight => (high_bits(terms, a.number, count()?), false),
            And | Or | Xor => (bitwise(terms, operator, [a, b])?, false),
            _ => (compute(terms, plain(operator), a.number, b.number), !matches!(operator, Divide | Remainder)),
        };
        let bounds = self.bounds(ty);
        let fits = if may_overflow && bounds != Interval::ALL { result.within(terms, bounds) } else { Terms::TRUE };
        Some((narrowed(result, bounds).into(), fits))
    }
}
