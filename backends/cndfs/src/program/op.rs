//! Operators on 64-bit words, with what they compute on values and on intervals.

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    pub lo: i64,
    pub hi: i64,
}

impl Interval {
    pub const BOOL: Interval = Interval { lo: 0, hi: 1 };
    pub const FULL: Interval = Interval { lo: i64::MIN, hi: i64::MAX };

    pub fn point(value: i64) -> Interval {
        Interval { lo: value, hi: value }
    }

    pub fn contains(self, value: i64) -> bool {
        self.lo <= value && value <= self.hi
    }

    pub fn is_within(self, other: Interval) -> bool {
        other.lo <= self.lo && self.hi <= other.hi
    }

    /// One less than the number of members.
    pub fn span(self) -> u64 {
        self.hi.abs_diff(self.lo)
    }

    pub fn hull(self, other: Interval) -> Interval {
        Interval { lo: self.lo.min(other.lo), hi: self.hi.max(other.hi) }
    }

    /// The results of an operation that is monotone in each operand, unless one overflows.
    fn corners(self, other: Interval, apply: fn(i64, i64) -> Option<i64>) -> Option<Interval> {
        let row = |a| Some(Interval::point(apply(a, other.lo)?).hull(Interval::point(apply(a, other.hi)?)));
        Some(row(self.lo)?.hull(row(self.hi)?))
    }
}

/// Arithmetic wraps, truth values are 0 and 1, and shift counts are taken modulo 64. A divisor is
/// never zero, nor -1 under the least word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Const(i64),
    /// The cell of this variable at an index that is within it.
    Read(usize),
    Choice(usize, Interval),
    Add,
    Sub,
    Mul,
    /// The upper word of the signed product.
    MulHigh,
    Quot,
    Rem,
    Udiv,
    Urem,
    And,
    Or,
    Xor,
    Shl,
    Lshr,
    Ashr,
    Umin,
    Eq,
    Ne,
    Lt,
    Le,
    Ult,
    Ule,
    Ite,
}

impl Op {
    pub fn arity(self) -> usize {
        match self {
            Op::Const(_) | Op::Choice(..) => 0,
            Op::Read(_) => 1,
            Op::Ite => 3,
            _ => 2,
        }
    }

    pub fn commutes(self) -> bool {
        matches!(self, Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Eq | Op::Ne)
    }

    /// For binary operators.
    #[inline]
    pub fn compute(self, a: i64, b: i64) -> i64 {
        let (x, y) = (a as u64, b as u64);
        match self {
            Op::Add => a.wrapping_add(b),
            Op::Sub => a.wrapping_sub(b),
            Op::Mul => a.wrapping_mul(b),
            Op::MulHigh => ((i128::from(a) * i128::from(b)) >> 64) as i64,
            Op::Quot => a / b,
            Op::Rem => a % b,
            Op::Udiv => (x / y) as i64,
            Op::Urem => (x % y) as i64,
            Op::And => a & b,
            Op::Or => a | b,
            Op::Xor => a ^ b,
            Op::Shl => a << (b & 63),
            Op::Lshr => (x >> (b & 63)) as i64,
            Op::Ashr => a >> (b & 63),
            Op::Umin => x.min(y) as i64,
            Op::Eq => (a == b).into(),
            Op::Ne => (a != b).into(),
            Op::Lt => (a < b).into(),
            Op::Le => (a <= b).into(),
            Op::Ult => (x < y).into(),
            Op::Ule => (x <= y).into(),
            Op::Const(_) | Op::Read(_) | Op::Choice(..) | Op::Ite => unreachable!("{self:?} is not binary"),
        }
    }

    /// Bounds the results of a binary operator. For `Add`, `Sub` and `Mul`, `None` means that it may wrap.
    pub fn bound(self, a: Interval, b: Interval) -> Option<Interval> {
        let up_to = |hi| Some(Interval { lo: 0, hi });
        let truth = |always: bool, never: bool| Some(Interval { lo: always.into(), hi: (!never).into() });
        let natural = a.lo >= 0 && b.lo >= 0;
        let is_count = b.is_within(Interval { lo: 0, hi: 63 });
        let (same, apart) = (a == b && a.span() == 0, a.hi < b.lo || b.hi < a.lo);
        match self {
            Op::Add => a.corners(b, i64::checked_add),
            Op::Sub => a.corners(b, i64::checked_sub),
            Op::Mul => a.corners(b, i64::checked_mul),
            Op::Quot if !b.contains(0) => a.corners(b, i64::checked_div),
            Op::Udiv if natural => Some(Interval { lo: a.lo / b.hi.max(1), hi: a.hi / b.lo.max(1) }),
            Op::Quot => Some(a.hull(Interval { lo: -a.hi.max(0), hi: a.lo.checked_neg()? })),
            Op::Rem => {
                let most = (b.lo.unsigned_abs().max(b.hi.unsigned_abs()).max(1) - 1) as i64;
                Some(Interval { lo: a.lo.clamp(-most, 0), hi: a.hi.clamp(0, most) })
            }
            Op::Urem if b.lo >= 0 => up_to((b.hi.max(1) - 1).min(if natural { a.hi } else { i64::MAX })),
            Op::And | Op::Umin if natural => up_to(a.hi.min(b.hi)),
            Op::And | Op::Umin if b.lo >= 0 => up_to(b.hi),
            Op::And | Op::Umin | Op::Lshr if a.lo >= 0 && !(self == Op::Lshr && is_count) => up_to(a.hi),
            Op::Or | Op::Xor if natural => up_to(u64::MAX.unbounded_shr((a.hi | b.hi).leading_zeros()) as i64),
            Op::Shl if is_count => a.corners(b, |a, b| i64::try_from(i128::from(a) << b).ok()),
            Op::Ashr if is_count => a.corners(b, |a, b| Some(a >> b)),
            Op::Lshr if is_count && natural => a.corners(b, |a, b| Some(a >> b)),
            Op::Lshr if is_count && b.lo > 0 => up_to((u64::MAX >> b.lo) as i64),
            Op::Eq => truth(same, apart),
            Op::Ne => truth(apart, same),
            Op::Lt => truth(a.hi < b.lo, a.lo >= b.hi),
            Op::Le => truth(a.hi <= b.lo, a.lo > b.hi),
            Op::Ult | Op::Ule => Some(Interval::BOOL),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_hold_every_result() {
        use Op::*;
        let ops = [Add, Sub, Mul, Quot, Rem, Udiv, Urem, And, Or, Xor, Shl, Lshr, Ashr, Umin, Eq, Ne, Lt, Le];
        let rng = &mut fastrand::Rng::with_seed(1);
        let mut operand = || {
            let mut three = [(); 3].map(|()| match rng.u32(..8) {
                0 => *rng.choice(&[i64::MIN, i64::MAX]).unwrap(),
                1 => rng.i64(..) >> rng.u32(..64),
                _ => rng.i64(-4..70) >> rng.u32(..4),
            });
            three.sort_unstable();
            (three[rng.usize(..3)], Interval { lo: three[0], hi: three[2] })
        };
        for op in ops.into_iter().cycle().take(400_000) {
            let ((a, around_a), (b, around_b)) = (operand(), operand());
            if !matches!(op, Quot | Rem | Udiv | Urem) || a.checked_div(b).is_some() {
                let bound = op.bound(around_a, around_b).unwrap_or(Interval::FULL);
                assert!(bound.contains(op.compute(a, b)), "{op:?} {a} {b} {around_a:?} {around_b:?}");
            }
        }
    }
}
