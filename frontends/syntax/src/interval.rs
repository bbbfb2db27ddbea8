//! Bounds on integers.

use std::ops::{Add, Mul, Neg, Sub};

use tribunal_ir::{IBig, Sort};

/// Bounds beyond this are given up, so that sums of bounds never overflow.
const LIMIT: i128 = 1 << 100;
const INFINITY: i128 = i128::MAX;

/// The integers from `lo` to `hi`, both included. Never empty; either end may be infinite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    lo: i128,
    hi: i128,
}

impl Interval {
    pub const ALL: Interval = Interval { lo: -INFINITY, hi: INFINITY };

    pub const fn new(lo: i128, hi: i128) -> Interval {
        const fn lower(bound: i128) -> i128 {
            match bound {
                _ if bound < -LIMIT => -INFINITY,
                _ if bound > LIMIT => LIMIT,
                _ => bound,
            }
        }
        Interval { lo: lower(lo), hi: -lower(hi.saturating_neg()) }
    }

    pub fn around(value: &IBig) -> Interval {
        let value = i128::try_from(value).unwrap_or(if *value < IBig::ZERO { -INFINITY } else { INFINITY });
        Interval::new(value, value)
    }

    /// What a variable of this sort may hold.
    pub fn of_sort(sort: &Sort) -> Interval {
        match sort {
            Sort::Range { lo, hi } => Interval::new((*lo).into(), (*hi).into()),
            _ => Interval::ALL,
        }
    }

    /// `-i128::MAX` if there is no lower bound.
    pub fn lo(self) -> i128 {
        self.lo
    }

    /// `i128::MAX` if there is no upper bound.
    pub fn hi(self) -> i128 {
        self.hi
    }

    pub fn only(self) -> Option<i128> {
        (self.lo == self.hi).then_some(self.lo)
    }

    pub fn includes(self, other: Interval) -> bool {
        self.lo <= other.lo && other.hi <= self.hi
    }

    pub fn hull(self, other: Interval) -> Interval {
        Interval { lo: self.lo.min(other.lo), hi: self.hi.max(other.hi) }
    }

    pub fn meet(self, other: Interval) -> Option<Interval> {
        Some(Interval { lo: self.lo.max(other.lo), hi: self.hi.min(other.hi) }).filter(|both| both.lo <= both.hi)
    }

    /// Bounds a truncating division by a divisor that is not zero.
    pub fn quotient(self, divisor: Interval) -> Interval {
        if divisor.lo < 0 {
            return self.hull(-self);
        }
        let (least, most) = (divisor.lo.max(1), divisor.hi.max(1));
        let outer = |bound: i128| if bound.abs() == INFINITY { bound } else { bound / least };
        let lo = if self.lo < 0 { outer(self.lo) } else { self.lo / most };
        Interval::new(lo, if self.hi > 0 { outer(self.hi) } else { self.hi / most })
    }

    /// Bounds the remainder of such a division.
    pub fn remainder(self, divisor: Interval) -> Interval {
        let most = (divisor.hi.max(-divisor.lo) - 1).max(0);
        Interval::new(self.lo.clamp(-most, 0), self.hi.clamp(0, most))
    }
}

impl Neg for Interval {
    type Output = Interval;

    fn neg(self) -> Interval {
        Interval { lo: -self.hi, hi: -self.lo }
    }
}

impl Add for Interval {
    type Output = Interval;

    fn add(self, other: Interval) -> Interval {
        Interval::new(self.lo.saturating_add(other.lo), self.hi.saturating_add(other.hi))
    }
}

impl Sub for Interval {
    type Output = Interval;

    fn sub(self, other: Interval) -> Interval {
        self + -other
    }
}

impl Mul for Interval {
    type Output = Interval;

    fn mul(self, other: Interval) -> Interval {
        let corners = [(self.lo, other.lo), (self.lo, other.hi), (self.hi, other.lo), (self.hi, other.hi)];
        let [a, b, c, d] = corners.map(|(x, y)| x.saturating_mul(y));
        Interval::new(a.min(b).min(c).min(d), a.max(b).max(c).max(d))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operations_cover_every_result() {
        let ends = [-INFINITY, -7, -2, -1, 0, 1, 3, 6, INFINITY];
        let pairs = ends.iter().flat_map(|lo| ends.iter().filter(move |hi| lo <= hi).map(|hi| Interval::new(*lo, *hi)));
        let members = |interval: Interval| interval.lo.max(-9)..=interval.hi.min(9);
        for (a, b) in pairs.clone().flat_map(|a| pairs.clone().map(move |b| (a, b))) {
            for (x, y) in members(a).flat_map(|x| members(b).map(move |y| (x, y))) {
                let mut results = vec![(a + b, x + y), (a - b, x - y), (a * b, x * y)];
                if y != 0 {
                    results.extend([(a.quotient(b), x / y), (a.remainder(b), x % y)]);
                }
                assert!(results.iter().all(|(bound, n)| (bound.lo..=bound.hi).contains(n)), "{a:?} {b:?} {x} {y}");
            }
        }
    }

    #[test]
    fn huge_values_are_never_taken_for_exact() {
        let huge = Interval::around(&(IBig::ONE << 200));
        assert_eq!([huge, -huge, huge * huge, huge - huge].map(Interval::only), [None; 4]);
    }
}
