//! Intervals of integers. A bool is 0 or 1, a vector has the hull of its cells, and any other
//! value is unknown.

use tribunal_ir::{Op, Sort, Value};

/// Stands for no bound. Finite bounds fit in an `i64`, so that products cannot overflow.
const INFINITE: i128 = i64::MAX as i128;

/// Empty when `lo > hi`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    lo: i128,
    hi: i128,
}

impl Interval {
    pub const ANY: Interval = Interval { lo: -INFINITE, hi: INFINITE };
    pub const EMPTY: Interval = Interval { lo: INFINITE, hi: -INFINITE };
    pub const FALSE: Interval = Interval { lo: 0, hi: 0 };
    pub const TRUE: Interval = Interval { lo: 1, hi: 1 };
    const BOOL: Interval = Interval { lo: 0, hi: 1 };

    /// A missing bound is no bound. Bounds too large to keep are loosened.
    fn new(lo: Option<i128>, hi: Option<i128>) -> Interval {
        let lo = lo.map_or(-INFINITE, |lo| lo.clamp(-INFINITE, INFINITE - 1));
        Interval { lo, hi: hi.map_or(INFINITE, |hi| hi.clamp(1 - INFINITE, INFINITE)) }
    }

    fn between(lo: i128, hi: i128) -> Interval {
        Interval::new(Some(lo), Some(hi))
    }

    pub fn lo(self) -> Option<i128> {
        (self.lo > -INFINITE).then_some(self.lo)
    }

    pub fn hi(self) -> Option<i128> {
        (self.hi < INFINITE).then_some(self.hi)
    }

    pub fn point(self) -> Option<i128> {
        (self.lo == self.hi).then_some(self.lo)
    }

    pub fn is_empty(self) -> bool {
        self.lo > self.hi
    }

    pub fn of_sort(sort: &Sort) -> Interval {
        match sort {
            Sort::Bool => Interval::BOOL,
            Sort::Range { lo, hi } => Interval::between((*lo).into(), (*hi).into()),
            Sort::Vector { element, .. } => Interval::of_sort(element),
            _ => Interval::ANY,
        }
    }

    pub fn of_value(value: &Value) -> Interval {
        match value {
            Value::Bool(value) => Interval::between((*value).into(), (*value).into()),
            Value::Int(value) => i128::try_from(value).map_or(Interval::ANY, |value| Interval::between(value, value)),
            Value::Vector(cells) => cells.iter().map(Interval::of_value).fold(Interval::EMPTY, Interval::join),
            _ => Interval::ANY,
        }
    }

    /// Whether every value in the interval is a member of `sort`.
    pub fn fits(self, sort: &Sort) -> bool {
        match sort {
            Sort::Range { lo, hi } => {
                self.lo().is_some_and(|own| own >= (*lo).into()) && self.hi().is_some_and(|own| own <= (*hi).into())
            }
            Sort::Vector { element, .. } => self.fits(element),
            // A valid model computes only names from names.
            _ => true,
        }
    }

    pub fn join(self, other: Interval) -> Interval {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other,
            (_, true) => self,
            _ => Interval { lo: self.lo.min(other.lo), hi: self.hi.max(other.hi) },
        }
    }

    pub fn meet(self, other: Interval) -> Interval {
        Interval { lo: self.lo.max(other.lo), hi: self.hi.min(other.hi) }
    }

    /// Joins, and moves each bound that grew on to the next of the sorted `stops`, or to infinity.
    pub fn widen(self, other: Interval, stops: &[i128]) -> Interval {
        let joined = self.join(other);
        if self.is_empty() {
            return joined;
        }
        let lo = if joined.lo < self.lo { stops.iter().rfind(|stop| **stop <= joined.lo).copied() } else { self.lo() };
        let hi = if joined.hi > self.hi { stops.iter().find(|stop| **stop >= joined.hi).copied() } else { self.hi() };
        Interval::new(lo, hi)
    }

    /// Everything that is at most some member, less `gap`.
    pub fn below(self, gap: i128) -> Interval {
        Interval::new(None, self.hi().map(|hi| hi - gap))
    }

    pub fn above(self, gap: i128) -> Interval {
        Interval::new(self.lo().map(|lo| lo + gap), None)
    }

    /// What is left for a value that differs from `other`'s.
    pub fn without(self, other: Interval) -> Interval {
        match other.point() {
            Some(point) if point == self.lo => self.meet(other.above(1)),
            Some(point) if point == self.hi => self.meet(other.below(1)),
            _ => self,
        }
    }

    pub fn negated(self) -> Interval {
        Interval { lo: -self.hi, hi: -self.lo }
    }

    pub fn plus(self, other: Interval) -> Interval {
        let sum = |a: Option<i128>, b: Option<i128>| Some(a? + b?);
        Interval::new(sum(self.lo(), other.lo()), sum(self.hi(), other.hi()))
    }

    /// An infinite bound times anything but zero is at least `INFINITE`, so stays infinite.
    fn times(self, other: Interval) -> Interval {
        let corners = [self.lo * other.lo, self.lo * other.hi, self.hi * other.lo, self.hi * other.hi];
        Interval::new(corners.into_iter().min(), corners.into_iter().max())
    }

    fn divided(self, op: &Op, divisor: Interval) -> Interval {
        let positive = divisor.lo > 0;
        let largest_remainder = divisor.join(divisor.negated()).hi().map(|hi| hi - 1);
        let toward_zero = self.join(Interval::FALSE);
        match (op, divisor.point()) {
            (Op::Div, Some(by @ 1..)) => {
                Interval::new(self.lo().map(|lo| lo.div_euclid(by)), self.hi().map(|hi| hi.div_euclid(by)))
            }
            (Op::Quot, Some(by @ 1..)) => Interval::new(self.lo().map(|lo| lo / by), self.hi().map(|hi| hi / by)),
            (Op::Div | Op::Quot, _) if divisor.lo >= 0 => toward_zero,
            (Op::Div | Op::Quot, _) => self.join(self.negated()),
            (Op::Mod | Op::Rem, _) if positive && self.lo >= 0 && self.hi < divisor.lo => self,
            (Op::Mod, _) if positive => Interval::new(Some(0), largest_remainder),
            (Op::Mod, _) => Interval::new(Some(0), largest_remainder).join(toward_zero),
            _ if positive => toward_zero.meet(Interval::new(largest_remainder.map(|most| -most), largest_remainder)),
            _ => toward_zero,
        }
    }

    fn truth(always: bool, never: bool) -> Interval {
        Interval { lo: always.into(), hi: (!never).into() }
    }

    /// The result of an operator on non-empty operands, the first of which has sort `first`.
    pub fn of_op(op: &Op, first: &Sort, operands: &[Interval], result: &Sort) -> Interval {
        let hull = |operands: &[Interval]| operands.iter().copied().fold(Interval::EMPTY, Interval::join);
        let all = |wanted| operands.iter().all(|operand| *operand == wanted);
        match (op, first, operands) {
            (Op::Not, _, [a]) => Interval::truth(*a == Interval::FALSE, *a == Interval::TRUE),
            (Op::And, ..) => Interval::truth(all(Interval::TRUE), operands.contains(&Interval::FALSE)),
            (Op::Or, ..) => Interval::truth(operands.contains(&Interval::TRUE), all(Interval::FALSE)),
            (Op::Ite, _, [Interval::TRUE, taken, _] | [Interval::FALSE, _, taken]) => *taken,
            (Op::Ite, _, [_, branches @ ..]) => hull(branches),
            (Op::Eq, Sort::Int | Sort::Bool, [a, b]) => {
                Interval::truth(a.point().is_some() && a == b, a.meet(*b).is_empty())
            }
            (Op::Lt, Sort::Int, [a, b]) => Interval::truth(a.hi < b.lo, a.lo >= b.hi),
            (Op::Le, Sort::Int, [a, b]) => Interval::truth(a.hi <= b.lo, a.lo > b.hi),
            (Op::Neg, Sort::Int, [a]) => a.negated(),
            (Op::Add, Sort::Int, [a, rest @ ..]) => rest.iter().copied().fold(*a, Interval::plus),
            (Op::Sub, Sort::Int, [a, b]) => a.plus(b.negated()),
            (Op::Mul, Sort::Int, [a, rest @ ..]) => rest.iter().copied().fold(*a, Interval::times),
            (Op::Div | Op::Mod | Op::Quot | Op::Rem, _, [a, b]) => a.divided(op, *b),
            (Op::UnsignedToInt, Sort::BitVec(width @ ..=64), _) => Interval::between(0, (1 << width) - 1),
            (Op::SignedToInt, Sort::BitVec(width @ ..=64), _) => {
                Interval::between(-(1 << (width - 1)), (1 << (width - 1)) - 1)
            }
            (Op::Select, Sort::Vector { len, .. }, [cells, index]) if index.lo >= 0 && index.hi < (*len).into() => {
                *cells
            }
            (Op::Select, Sort::Vector { .. }, [cells, _]) => cells.join(Interval::FALSE),
            (Op::Store, Sort::Vector { .. }, [cells, _, value]) => cells.join(*value),
            (Op::Vector | Op::Fill(Sort::Vector { .. }), ..) => hull(operands),
            _ => Interval::of_sort(result),
        }
    }
}
