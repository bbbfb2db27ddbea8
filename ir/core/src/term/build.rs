//! Shorthands for building terms. All simplify, and all panic on operands that do not fit.

use dashu_int::IBig;
use dashu_ratio::RBig;

use crate::{Bits, LocationId, Op, Scope, Sort, TermId, Terms, ThreadId, Value, VarId};

impl Terms {
    pub fn bool(value: bool) -> TermId {
        if value { Terms::TRUE } else { Terms::FALSE }
    }

    pub fn constant(&mut self, value: Value) -> TermId {
        self.leaf(Op::Const(value))
    }

    pub fn int(&mut self, value: impl Into<IBig>) -> TermId {
        self.constant(Value::int(value))
    }

    pub fn bits(&mut self, width: u32, value: impl Into<IBig>) -> TermId {
        self.constant(Value::Bits(Bits::new(width, value)))
    }

    pub fn read(&mut self, scope: Scope, var: VarId) -> TermId {
        self.leaf(Op::Var(scope, var))
    }

    /// Reads a global, a choice, a result or a bound variable.
    pub fn var(&mut self, var: VarId) -> TermId {
        self.read(Scope::Shared, var)
    }

    /// Reads a local of the first mover.
    pub fn local(&mut self, var: VarId) -> TermId {
        self.read(Scope::Mover(0), var)
    }

    pub fn at(&mut self, thread: ThreadId, location: LocationId) -> TermId {
        self.leaf(Op::At(thread, location))
    }

    pub fn not(&mut self, a: TermId) -> TermId {
        self.apply(Op::Not, &[a])
    }

    pub fn and(&mut self, operands: impl IntoIterator<Item = TermId>) -> TermId {
        self.chain(Op::And, operands).unwrap_or(Terms::TRUE)
    }

    pub fn or(&mut self, operands: impl IntoIterator<Item = TermId>) -> TermId {
        self.chain(Op::Or, operands).unwrap_or(Terms::FALSE)
    }

    pub fn implies(&mut self, premise: TermId, conclusion: TermId) -> TermId {
        let negated = self.not(premise);
        self.or([negated, conclusion])
    }

    pub fn ite(&mut self, condition: TermId, then: TermId, otherwise: TermId) -> TermId {
        self.apply(Op::Ite, &[condition, then, otherwise])
    }

    pub fn equal(&mut self, a: TermId, b: TermId) -> TermId {
        self.apply(Op::Eq, &[a, b])
    }

    pub fn unequal(&mut self, a: TermId, b: TermId) -> TermId {
        let equal = self.equal(a, b);
        self.not(equal)
    }

    pub fn less(&mut self, a: TermId, b: TermId) -> TermId {
        self.apply(Op::Lt, &[a, b])
    }

    pub fn at_most(&mut self, a: TermId, b: TermId) -> TermId {
        self.apply(Op::Le, &[a, b])
    }

    /// The empty sum is the integer zero.
    pub fn sum(&mut self, operands: impl IntoIterator<Item = TermId>) -> TermId {
        self.chain(Op::Add, operands).unwrap_or_else(|| self.int(0))
    }

    pub fn select(&mut self, array: TermId, index: TermId) -> TermId {
        self.apply(Op::Select, &[array, index])
    }

    pub fn store(&mut self, array: TermId, index: TermId, value: TermId) -> TermId {
        self.apply(Op::Store, &[array, index, value])
    }

    /// `lo <= term <= hi`.
    pub fn between(&mut self, term: TermId, lo: impl Into<IBig>, hi: impl Into<IBig>) -> TermId {
        let (lo, hi) = (self.int(lo), self.int(hi));
        let bounds = [self.at_most(lo, term), self.at_most(term, hi)];
        self.and(bounds)
    }

    /// Says that `term`, which is of the carrier of `sort`, is a member of `sort`.
    pub fn within(&mut self, term: TermId, sort: &Sort) -> TermId {
        match sort {
            Sort::Range { lo, hi } => self.between(term, *lo, *hi),
            Sort::Name => {
                let bot = self.constant(Value::Real(RBig::ZERO));
                self.at_most(bot, term)
            }
            Sort::Vector { len, element } if element.carrier() != **element => {
                let mut is_member = |position: u32| {
                    let index = self.int(position);
                    let cell = self.select(term, index);
                    self.within(cell, element)
                };
                let cells = Vec::from_iter((0..*len).map(&mut is_member));
                self.and(cells)
            }
            _ => Terms::TRUE,
        }
    }

    fn leaf(&mut self, op: Op) -> TermId {
        self.intern(op, &[]).unwrap_or_else(|error| panic!("{error}"))
    }

    fn chain(&mut self, op: Op, operands: impl IntoIterator<Item = TermId>) -> Option<TermId> {
        match Vec::from_iter(operands)[..] {
            [] => None,
            [only] => Some(only),
            ref several => Some(self.apply(op, several)),
        }
    }
}
