//! Expressions, as 32-bit C would compute them, in plain integer and Boolean terms.

use tribunal_ir::{Op, TermId, Terms};
use tribunal_syntax::{Interval, Number};

use crate::Result;
use crate::ast::{Binary, Expr, Unary};
use crate::step::Step;

const WORD: Interval = Interval::new(i32::MIN as i128, i32::MAX as i128);

/// DVE has only numbers. One that is known to be 0 or 1 stays a Boolean term for as long as it can.
#[derive(Clone, Copy)]
enum Operand {
    Truth(TermId),
    Number(Number),
}

impl Step<'_> {
    pub fn truth(&mut self, expr: &Expr) -> Result<TermId> {
        let operand = self.operand(expr)?;
        Ok(self.as_truth(operand))
    }

    pub fn number(&mut self, expr: &Expr) -> Result<Number> {
        let operand = self.operand(expr)?;
        Ok(self.as_number(operand))
    }

    /// The member of `target` that equals `value` modulo the size of `target`.
    pub fn wrap(&mut self, value: Number, target: Interval) -> Number {
        if target.includes(value.bounds) {
            return value;
        }
        let [offset, size] = [-target.lo(), target.hi() - target.lo() + 1].map(|n| self.terms.int(n));
        let shifted = self.terms.sum([value.term, offset]);
        let reduced = self.terms.apply(Op::Mod, &[shifted, size]);
        let term = self.terms.apply(Op::Sub, &[reduced, offset]);
        self.facts.number(self.terms, term, target)
    }

    fn operand(&mut self, expr: &Expr) -> Result<Operand> {
        Ok(match expr {
            Expr::Literal(value) => Operand::Number(Number::constant(self.terms, *value)),
            Expr::Read(place) => Operand::Number(self.read(place)?),
            Expr::InState(names) => {
                let thread = self.symbols.thread(names[0])?;
                let location = *self.symbols.process(thread).states.find(names[1])?;
                Operand::Truth(match self.movers.iter().find(|(mover, _)| *mover == thread) {
                    Some((_, at)) => Terms::bool(*at == location),
                    None => self.terms.at(thread, location),
                })
            }
            Expr::Unary(Unary::Not, inner) => {
                let inner = self.truth(inner)?;
                Operand::Truth(self.terms.not(inner))
            }
            Expr::Unary(op, inner) => {
                let minuend = Number::constant(self.terms, if matches!(op, Unary::Negate) { 0 } else { -1 });
                let inner = self.number(inner)?;
                Operand::Number(self.arithmetic(Op::Sub, minuend, inner))
            }
            Expr::Chain(first, rest) => self.chain(first, rest)?,
        })
    }

    fn chain(&mut self, first: &Expr, rest: &[(Binary, Expr)]) -> Result<Operand> {
        let mut left = self.operand(first)?;
        for run in rest.chunk_by(|a, b| a.0 == b.0 && matches!(a.0, Binary::And | Binary::Or)) {
            left = match &run[0] {
                (op @ (Binary::And | Binary::Or | Binary::Imply), _) => {
                    let first = self.as_truth(left);
                    let first = if *op == Binary::Imply { self.terms.not(first) } else { first };
                    Operand::Truth(self.short_circuit(*op == Binary::And, first, run)?)
                }
                (op, right) => {
                    let right = self.operand(right)?;
                    self.binary(*op, left, right)
                }
            };
        }
        Ok(left)
    }

    /// Each operand is evaluated, and can fail, only while those before it equal `go_on`.
    fn short_circuit(&mut self, go_on: bool, first: TermId, rest: &[(Binary, Expr)]) -> Result<TermId> {
        let join = |terms: &mut Terms, parts: Vec<TermId>| if go_on { terms.and(parts) } else { terms.or(parts) };
        let (mark, mut parts, mut last) = (self.facts.mark(), vec![first], first);
        for (_, expr) in rest {
            self.facts.assume(self.terms, last, go_on);
            let earlier = self.failures.len();
            last = self.truth(expr)?;
            if self.failures.len() > earlier {
                parts = vec![join(self.terms, parts)];
                let reached = if go_on { parts[0] } else { self.terms.not(parts[0]) };
                let fails = self.terms.or(self.failures.drain(earlier..));
                self.failures.push(self.terms.and([reached, fails]));
            }
            parts.push(last);
        }
        self.facts.rewind(mark);
        Ok(join(self.terms, parts))
    }

    fn binary(&mut self, op: Binary, left: Operand, right: Operand) -> Operand {
        use Operand::Truth;
        match (op, left, right) {
            (Binary::BitAnd | Binary::Multiply, Truth(a), Truth(b)) => return Truth(self.terms.and([a, b])),
            (Binary::BitOr, Truth(a), Truth(b)) => return Truth(self.terms.or([a, b])),
            (Binary::BitXor | Binary::Unequal, Truth(a), Truth(b)) => return Truth(self.terms.unequal(a, b)),
            (Binary::Equal, Truth(a), Truth(b)) => return Truth(self.terms.equal(a, b)),
            (Binary::Multiply, Truth(condition), Operand::Number(value))
            | (Binary::Multiply, Operand::Number(value), Truth(condition)) => {
                return Operand::Number(self.or_zero(condition, value));
            }
            _ => {}
        }
        let (a, b) = (self.as_number(left), self.as_number(right));
        Operand::Number(match op {
            Binary::Equal => return Truth(a.equal(self.terms, b)),
            Binary::Unequal => return Truth(self.unequal(a, b)),
            Binary::Less => return Truth(a.less(self.terms, b)),
            Binary::AtMost => return Truth(a.at_most(self.terms, b)),
            Binary::Greater => return Truth(b.less(self.terms, a)),
            Binary::AtLeast => return Truth(b.at_most(self.terms, a)),
            Binary::Add => self.arithmetic(Op::Add, a, b),
            Binary::Subtract => self.arithmetic(Op::Sub, a, b),
            Binary::Multiply => self.arithmetic(Op::Mul, a, b),
            Binary::Divide | Binary::Remainder => {
                let defined = self.as_truth(Operand::Number(b));
                self.check(defined, "division by zero");
                self.arithmetic(if op == Binary::Divide { Op::Quot } else { Op::Rem }, a, b)
            }
            Binary::BitAnd => self.bitwise(Op::BvAnd, a, b),
            Binary::BitOr => self.bitwise(Op::BvOr, a, b),
            Binary::BitXor => self.bitwise(Op::BvXor, a, b),
            Binary::ShiftLeft | Binary::ShiftRight => self.shift(op == Binary::ShiftLeft, a, b),
            Binary::And | Binary::Or | Binary::Imply => unreachable!("these short-circuit"),
        })
    }

    fn arithmetic(&mut self, op: Op, a: Number, b: Number) -> Number {
        let exact = self.facts.arithmetic(self.terms, op, a, b);
        self.wrap(exact, WORD)
    }

    fn bitwise(&mut self, op: Op, a: Number, b: Number) -> Number {
        let both = a.bounds.hull(b.bounds);
        let magnitude = (both.hi().max(-both.lo() - 1) as u128 + 1).next_power_of_two() as i128;
        let mask = [a.bounds, b.bounds].iter().filter(|it| it.lo() >= 0).map(|it| it.hi()).min();
        let bounds = match mask {
            Some(mask) if op == Op::BvAnd => Interval::new(0, mask),
            _ => Interval::new(if both.lo() < 0 { -magnitude } else { 0 }, magnitude - 1),
        };
        self.on_words(op, a, b, bounds)
    }

    /// Only the low five bits of the count are used.
    fn shift(&mut self, left: bool, value: Number, count: Number) -> Number {
        let count = self.wrap(count, Interval::new(0, 31));
        let scale = Interval::new(1 << count.bounds.lo().clamp(0, 31), 1 << count.bounds.hi().clamp(0, 31));
        if left {
            let exact = value.bounds * scale;
            return self.on_words(Op::BvShl, value, count, if WORD.includes(exact) { exact } else { WORD });
        }
        let rounding = Interval::new(if value.bounds.lo() < 0 { -1 } else { 0 }, 0);
        let bounds = value.bounds.quotient(scale) + rounding;
        self.on_words(Op::BvAshr, value, count, bounds.meet(WORD).unwrap_or(WORD))
    }

    fn on_words(&mut self, op: Op, a: Number, b: Number, bounds: Interval) -> Number {
        let words = [a, b].map(|operand| self.terms.apply(Op::IntToBv(32), &[operand.term]));
        let word = self.terms.apply(op, &words);
        let term = self.terms.apply(Op::SignedToInt, &[word]);
        self.facts.number(self.terms, term, bounds)
    }

    fn unequal(&mut self, a: Number, b: Number) -> TermId {
        let equal = a.equal(self.terms, b);
        self.terms.not(equal)
    }

    fn or_zero(&mut self, condition: TermId, value: Number) -> Number {
        let zero = Number::constant(self.terms, 0);
        let term = self.terms.ite(condition, value.term, zero.term);
        self.facts.number(self.terms, term, value.bounds.hull(zero.bounds))
    }

    fn as_truth(&mut self, operand: Operand) -> TermId {
        match operand {
            Operand::Truth(term) => term,
            Operand::Number(number) => {
                let zero = Number::constant(self.terms, 0);
                self.unequal(number, zero)
            }
        }
    }

    fn as_number(&mut self, operand: Operand) -> Number {
        match operand {
            Operand::Number(number) => number,
            Operand::Truth(condition) => {
                let one = Number::constant(self.terms, 1);
                self.or_zero(condition, one)
            }
        }
    }
}
