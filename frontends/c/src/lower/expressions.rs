//! The values of expressions, and the errors on the way to them.

use tribunal_ir::{IBig, TermId, Terms, Variable};

use super::arithmetic::Scalar;
use super::knowledge::{NUMBER, Target};
use super::pointers::Pointer;
use super::step::Choice;
use super::{Lowering, Purpose};
use crate::expr::{Expr, Kind, Operator};
use crate::types::{Integer, Type};

#[derive(Clone)]
pub enum Value {
    Number(Scalar),
    Pointer(Pointer),
}

fn integer(ty: &Type) -> Integer {
    ty.integer().unwrap_or(Integer::INT)
}

impl Lowering<'_> {
    pub(super) fn value(&mut self, expr: &Expr) -> Value {
        match &*expr.kind {
            Kind::Constant(value) if expr.ty.pointee().is_none() => {
                Value::Number(self.constant(integer(&expr.ty), value.clone()))
            }
            Kind::Constant(_) => self.zero(&expr.ty),
            Kind::Load(place) => self.load(place),
            Kind::Address(place) => Value::Pointer(self.address(place)),
            Kind::Function(id) => {
                let target = self.known.target_id(Target::Function(*id));
                Value::Pointer(self.pointer_to(target))
            }
            Kind::Convert(inner) => self.converted(inner, &expr.ty),
            Kind::Binary(operator, a, b) if a.ty.pointee().is_some() => {
                Value::Number(self.of_pointers(*operator, a, b))
            }
            Kind::Binary(operator, a, b) => Value::Number(self.binary(*operator, a, b)),
            Kind::Choose(condition, then, otherwise) => {
                let holds = self.condition(condition);
                let fails = self.model.terms.not(holds);
                let [then, otherwise] =
                    [(holds, then), (fails, otherwise)].map(|it| self.only_if(it.0, |this| this.value(it.1)));
                self.choose(holds, then, otherwise)
            }
            Kind::Offset(pointer, distance) => Value::Pointer(self.moved(pointer, distance)),
        }
    }

    pub(super) fn number(&mut self, expr: &Expr) -> Scalar {
        match self.value(expr) {
            Value::Number(number) => number,
            Value::Pointer(_) => unreachable!("conversions are explicit"),
        }
    }

    pub(super) fn offset(&mut self, expr: &Expr) -> Scalar {
        let number = self.number(expr);
        self.convert(number, integer(&expr.ty), Integer::OFFSET)
    }

    pub(super) fn condition(&mut self, expr: &Expr) -> TermId {
        let number = if expr.ty.pointee().is_some() { self.number(&expr.clone().truth()) } else { self.number(expr) };
        number.truth(&mut self.model.terms)
    }

    pub(super) fn constant(&mut self, ty: Integer, value: impl Into<IBig>) -> Scalar {
        self.arithmetic.constant(&mut self.model.terms, ty, value.into())
    }

    pub(super) fn zero(&mut self, ty: &Type) -> Value {
        match ty {
            Type::Pointer(_) => Value::Pointer(self.pointer_to(NUMBER)),
            _ => Value::Number(self.constant(integer(ty), 0)),
        }
    }

    pub(super) fn convert(&mut self, number: Scalar, from: Integer, to: Integer) -> Scalar {
        self.arithmetic.convert(&mut self.model.terms, number, from, to)
    }

    /// Of offsets.
    pub(super) fn exact(&mut self, operator: Operator, a: Scalar, b: Scalar) -> Scalar {
        self.arithmetic.exact(&mut self.model.terms, operator, a, b)
    }

    pub(super) fn equals(&mut self, number: Scalar, ty: Integer, value: impl Into<IBig>) -> TermId {
        let value = self.constant(ty, value);
        number.equal(&mut self.model.terms, value)
    }

    /// Says that it is from zero up to, and not including, the end.
    pub(super) fn is_below(&mut self, ty: Integer, number: Scalar, end: Scalar) -> TermId {
        let (zero, terms) = (self.constant(ty, 0), &mut self.model.terms);
        let is_negative = self.arithmetic.less(terms, ty, number, zero);
        let sides = [terms.not(is_negative), self.arithmetic.less(terms, ty, number, end)];
        terms.and(sides)
    }

    pub(super) fn number_of_truth(&mut self, ty: Integer, holds: TermId) -> Scalar {
        let [one, zero] = [1, 0].map(|value| self.constant(ty, value));
        Scalar::choose(&mut self.model.terms, holds, one, zero)
    }

    pub(super) fn choose(&mut self, condition: TermId, then: Value, otherwise: Value) -> Value {
        let terms = &mut self.model.terms;
        match (then, otherwise) {
            (Value::Number(a), Value::Number(b)) => Value::Number(Scalar::choose(terms, condition, a, b)),
            (Value::Pointer(a), Value::Pointer(b)) => Value::Pointer(Pointer::choose(terms, condition, a, b)),
            _ => unreachable!("both have one type"),
        }
    }

    /// Any value of the first type, as one of the second. An input has a name.
    pub(super) fn any_number(&mut self, name: Option<String>, chosen: Integer, ty: Integer) -> Scalar {
        let (is_input, sort, terms) = (name.is_some(), self.arithmetic.sort(chosen), &mut self.model.terms);
        let is_open = sort.size().is_none();
        let variable = Variable { name: name.unwrap_or_else(|| "*".into()), sort, signed: chosen.signed };
        let var = terms.try_declare(variable).expect("an integer's sort is well formed");
        let term = terms.var(var);
        let fits = if is_open { self.arithmetic.fits(terms, term, chosen) } else { Terms::TRUE };
        self.step.choices.push(Choice { var, fits, is_input });
        self.convert(self.arithmetic.stored(term, chosen), chosen, ty)
    }

    fn converted(&mut self, inner: &Expr, ty: &Type) -> Value {
        match (self.value(inner), ty.integer()) {
            (Value::Number(number), Some(to)) => Value::Number(self.convert(number, integer(&inner.ty), to)),
            (Value::Number(number), None) => {
                let address = self.convert(number, integer(&inner.ty), self.code.address(true));
                let offset = self.convert(address, self.code.address(true), Integer::OFFSET);
                Value::Pointer(Pointer { offset, ..self.pointer_to(NUMBER) })
            }
            (Value::Pointer(pointer), Some(to)) => {
                let is_address = self.points_to_any(&pointer, |_, target| target != NUMBER);
                self.cut_if(is_address, "an address as a number");
                Value::Number(self.convert(pointer.offset, Integer::OFFSET, to))
            }
            (pointer, None) => pointer,
        }
    }

    fn binary(&mut self, operator: Operator, left: &Expr, right: &Expr) -> Scalar {
        let (ty, a, mut b) = (integer(&left.ty), self.number(left), self.number(right));
        match operator {
            Operator::Equal | Operator::Less => {
                let terms = &mut self.model.terms;
                let holds =
                    if operator == Operator::Less { self.arithmetic.less(terms, ty, a, b) } else { a.equal(terms, b) };
                return self.number_of_truth(Integer::INT, holds);
            }
            Operator::Divide | Operator::Remainder => {
                let is_divisor = b.truth(&mut self.model.terms);
                self.require(is_divisor, "a division by zero");
                let fits = self.arithmetic.can_divide(&mut self.model.terms, ty, [a, b]);
                self.require(fits, "a signed overflow");
            }
            Operator::ShiftLeft | Operator::ShiftRight => {
                let width = self.constant(integer(&right.ty), ty.bits);
                let is_count = self.is_below(integer(&right.ty), b, width);
                self.require(is_count, "a shift by too much");
                b = self.convert(b, integer(&right.ty), ty);
            }
            _ => {}
        }
        let Some((result, fits)) = self.arithmetic.apply(&mut self.model.terms, operator, ty, [a, b]) else {
            self.known.needs_words |= self.step.guard != Terms::FALSE;
            self.known.has_grown |= self.known.needs_words;
            return self.arithmetic.stored(a.term(), ty);
        };
        if self.purpose == Purpose::Termination {
            let overflows = self.model.terms.not(fits);
            self.cut_if(overflows, "whether a run ends after a signed overflow");
        } else {
            self.require(fits, "a signed overflow");
        }
        result
    }
}
