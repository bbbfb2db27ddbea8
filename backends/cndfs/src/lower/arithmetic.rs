//! The IR's integer and bit-vector operators on words.
//!
//! An integer is its own word. A bit-vector is its unsigned value, or at 64 bits its bit pattern.

use tribunal_ir::Op as IrOp;

use crate::program::{Expr, Exprs, Interval, Op};

/// A result, and the condition under which it is exact.
pub type Checked = (Expr, Expr);

pub fn mask(width: u32) -> i64 {
    (u64::MAX >> (64 - width)) as i64
}

pub fn signed_range(width: u32) -> Interval {
    Interval { lo: i64::MIN >> (64 - width), hi: i64::MAX >> (64 - width) }
}

impl Exprs {
    /// `Add`, `Sub` or `Mul`, checked only if the intervals leave room for an overflow.
    pub(super) fn exact(&mut self, op: Op, a: Expr, b: Expr) -> Checked {
        let result = self.binary(op, a, b);
        if op.bound(self.interval(a), self.interval(b)).is_some() {
            return (result, Expr::TRUE);
        }
        let (seen, expected) = match op {
            Op::Mul => (self.binary(Op::MulHigh, a, b), self.with(Op::Ashr, result, 63)),
            Op::Add => (self.binary(Op::Lt, result, a), self.with(Op::Lt, b, 0)),
            _ => (self.binary(Op::Lt, a, result), self.with(Op::Lt, b, 0)),
        };
        (result, self.binary(Op::Eq, seen, expected))
    }

    /// `Div`, `Mod`, `Quot` or `Rem`.
    pub(super) fn divide(&mut self, op: &IrOp, a: Expr, b: Expr) -> Checked {
        let modulus = self.as_constant(b).filter(|b| *b > 0);
        match (op, modulus.filter(|b| b.count_ones() == 1)) {
            (IrOp::Mod, Some(power)) => return (self.with(Op::And, a, power - 1), Expr::TRUE),
            (IrOp::Div, Some(power)) => return (self.with(Op::Ashr, a, power.ilog2().into()), Expr::TRUE),
            _ => {}
        }
        let (mut quotient, mut remainder, exact) = self.truncating(a, b);
        if matches!(op, IrOp::Div | IrOp::Mod) {
            let (short, downward) = (self.with(Op::Lt, remainder, 0), self.with(Op::Lt, b, 0));
            let (one, minus_one) = (self.constant(1), self.constant(-1));
            let sign = self.ite(downward, minus_one, one);
            let adjustment = self.ite(short, sign, Expr::ZERO);
            let added = self.binary(Op::Mul, adjustment, b);
            quotient = self.binary(Op::Sub, quotient, adjustment);
            remainder = self.binary(Op::Add, remainder, added);
            if let Some(modulus) = modulus {
                // Changes no value, but gives the result its interval.
                remainder = self.with(Op::Umin, remainder, modulus - 1);
            }
        }
        let by_zero = self.with(Op::Eq, b, 0);
        match op {
            IrOp::Div | IrOp::Quot => (self.ite(by_zero, Expr::ZERO, quotient), exact),
            _ => (self.ite(by_zero, a, remainder), Expr::TRUE),
        }
    }

    /// The wrapped quotient, the remainder, and whether the quotient is exact. Zero divides as one.
    fn truncating(&mut self, a: Expr, b: Expr) -> (Expr, Expr, Expr) {
        let extremes = [self.with(Op::Eq, a, i64::MIN), self.with(Op::Eq, b, -1)];
        let (overflows, by_zero) = (self.all(extremes), self.with(Op::Eq, b, 0));
        let (traps, one) = (self.or(overflows, by_zero), self.constant(1));
        let divisor = self.ite(traps, one, b);
        (self.binary(Op::Quot, a, divisor), self.binary(Op::Rem, a, divisor), self.not(overflows))
    }

    pub(super) fn wrap(&mut self, a: Expr, width: u32) -> Expr {
        self.with(Op::And, a, mask(width))
    }

    pub(super) fn signed(&mut self, a: Expr, width: u32) -> Expr {
        let unwrapped = match *self.node(a) {
            (Op::And, [inner, by, _]) if self.as_constant(by) == Some(mask(width)) => inner,
            _ => a,
        };
        if self.interval(unwrapped).is_within(signed_range(width)) {
            return unwrapped;
        }
        let raised = self.with(Op::Shl, unwrapped, (64 - width).into());
        self.with(Op::Ashr, raised, (64 - width).into())
    }

    /// An operator on one bit-vector of `width` bits that gives another.
    pub(super) fn on_word(&mut self, op: &IrOp, a: Expr, width: u32) -> Expr {
        let (result, width) = match *op {
            IrOp::BvNot => (self.with(Op::Xor, a, mask(width)), width),
            IrOp::BvNeg => (self.binary(Op::Sub, Expr::ZERO, a), width),
            IrOp::Extract { high, low } => (self.with(Op::Lshr, a, low.into()), high - low + 1),
            IrOp::ZeroExtend(more) => (a, width + more),
            IrOp::SignExtend(more) => (self.signed(a, width), width + more),
            _ => unreachable!("{op:?} does not map a bit-vector to a bit-vector"),
        };
        self.wrap(result, width)
    }

    /// An operator on two bit-vectors, of which the second has `width` bits.
    pub(super) fn on_words(&mut self, op: &IrOp, a: Expr, b: Expr, width: u32) -> Expr {
        let result = match op {
            IrOp::BvUlt => return self.binary(Op::Ult, a, b),
            IrOp::BvUle => return self.binary(Op::Ule, a, b),
            IrOp::BvSlt | IrOp::BvSle => {
                let (a, b) = (self.signed(a, width), self.signed(b, width));
                return self.binary(if *op == IrOp::BvSlt { Op::Lt } else { Op::Le }, a, b);
            }
            IrOp::Concat => {
                let high = self.with(Op::Shl, a, width.into());
                return self.or(high, b);
            }
            IrOp::BvAnd => self.and(a, b),
            IrOp::BvOr => self.or(a, b),
            IrOp::BvXor => self.binary(Op::Xor, a, b),
            IrOp::BvAdd => self.binary(Op::Add, a, b),
            IrOp::BvSub => self.binary(Op::Sub, a, b),
            IrOp::BvMul => self.binary(Op::Mul, a, b),
            IrOp::BvUdiv | IrOp::BvUrem | IrOp::BvSdiv | IrOp::BvSrem => self.divide_words(op, a, b, width),
            IrOp::BvShl | IrOp::BvLshr => {
                let keeps_some = self.with(Op::Ult, b, width.into());
                let shifted = self.binary(if *op == IrOp::BvShl { Op::Shl } else { Op::Lshr }, a, b);
                self.ite(keeps_some, shifted, Expr::ZERO)
            }
            IrOp::BvAshr => {
                let (a, count) = (self.signed(a, width), self.with(Op::Umin, b, 63));
                self.binary(Op::Ashr, a, count)
            }
            _ => unreachable!("{op:?} does not take two bit-vectors"),
        };
        self.wrap(result, width)
    }

    fn divide_words(&mut self, op: &IrOp, a: Expr, b: Expr, width: u32) -> Expr {
        let (by_zero, one, minus_one) = (self.with(Op::Eq, b, 0), self.constant(1), self.constant(-1));
        let (at_zero, elsewhere) = if matches!(op, IrOp::BvUdiv | IrOp::BvUrem) {
            let divisor = self.ite(by_zero, one, b);
            let (at_zero, op) = if *op == IrOp::BvUdiv { (minus_one, Op::Udiv) } else { (a, Op::Urem) };
            (at_zero, self.binary(op, a, divisor))
        } else {
            let (a, b) = (self.signed(a, width), self.signed(b, width));
            let ((quotient, remainder, _), negative) = (self.truncating(a, b), self.with(Op::Lt, a, 0));
            if *op == IrOp::BvSdiv { (self.ite(negative, one, minus_one), quotient) } else { (a, remainder) }
        };
        self.ite(by_zero, at_zero, elsewhere)
    }
}
