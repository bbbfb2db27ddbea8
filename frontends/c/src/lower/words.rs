//! C's integers as bit-vectors.

use std::cmp::Ordering;

use tribunal_ir::{IBig, Op, Sort, TermId, Terms};

use super::arithmetic::{Arithmetic, Scalar};
use crate::expr::Operator;
use crate::types::Integer;

pub struct Words;

fn op(operator: Operator, signed: bool) -> Op {
    match operator {
        Operator::Add => Op::BvAdd,
        Operator::Subtract => Op::BvSub,
        Operator::Multiply => Op::BvMul,
        Operator::Divide if signed => Op::BvSdiv,
        Operator::Divide => Op::BvUdiv,
        Operator::Remainder if signed => Op::BvSrem,
        Operator::Remainder => Op::BvUrem,
        Operator::ShiftLeft => Op::BvShl,
        Operator::ShiftRight if signed => Op::BvAshr,
        Operator::ShiftRight => Op::BvLshr,
        Operator::And => Op::BvAnd,
        Operator::Or => Op::BvOr,
        Operator::Xor => Op::BvXor,
        Operator::Less if signed => Op::BvSlt,
        Operator::Less => Op::BvUlt,
        Operator::Equal => Op::Eq,
    }
}

impl Arithmetic for Words {
    fn sort(&self, ty: Integer) -> Sort {
        Sort::BitVec(ty.bits)
    }

    fn constant(&self, terms: &mut Terms, ty: Integer, value: IBig) -> Scalar {
        Scalar::unbounded(terms.bits(ty.bits, value))
    }

    fn stored(&self, term: TermId, _: Integer) -> Scalar {
        Scalar::unbounded(term)
    }

    fn fits(&self, _: &mut Terms, _: TermId, _: Integer) -> TermId {
        Terms::TRUE
    }

    fn convert(&self, terms: &mut Terms, value: Scalar, from: Integer, to: Integer) -> Scalar {
        let op = match to.bits.cmp(&from.bits) {
            Ordering::Equal => return value,
            Ordering::Less => Op::Extract { high: to.bits - 1, low: 0 },
            Ordering::Greater if from.signed => Op::SignExtend(to.bits - from.bits),
            Ordering::Greater => Op::ZeroExtend(to.bits - from.bits),
        };
        Scalar::unbounded(terms.apply(op, &[value.term()]))
    }

    fn less(&self, terms: &mut Terms, ty: Integer, a: Scalar, b: Scalar) -> TermId {
        terms.apply(op(Operator::Less, ty.signed), &[a.term(), b.term()])
    }

    fn exact(&self, terms: &mut Terms, operator: Operator, a: Scalar, b: Scalar) -> Scalar {
        Scalar::unbounded(terms.apply(op(operator, true), &[a.term(), b.term()]))
    }

    fn apply(
        &self,
        terms: &mut Terms,
        operator: Operator,
        ty: Integer,
        [a, b]: [Scalar; 2],
    ) -> Option<(Scalar, TermId)> {
        let result = terms.apply(op(operator, ty.signed), &[a.term(), b.term()]);
        let more_bits = match operator {
            Operator::Add | Operator::Subtract if ty.signed => 1,
            Operator::Multiply if ty.signed => ty.bits,
            _ => return Some((Scalar::unbounded(result), Terms::TRUE)),
        };
        let [a, b, wrapped] = [a.term(), b.term(), result].map(|it| terms.apply(Op::SignExtend(more_bits), &[it]));
        let exact = terms.apply(op(operator, true), &[a, b]);
        Some((Scalar::unbounded(result), terms.equal(exact, wrapped)))
    }
}
