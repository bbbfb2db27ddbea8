//! Operators, with their conversions.

use lang_c::ast::{
    BinaryOperator, BinaryOperatorExpression, ConditionalExpression, Expression, UnaryOperator, UnaryOperatorExpression,
};
use lang_c::span::Node;

use super::expressions::Operand;
use super::order::coordinates;
use super::{Elaborator, fault};
use crate::Result;
use crate::code::{Instruction, Line};
use crate::expr::{Expr, Kind, Operator, Place, Route};
use crate::types::{Integer, Type};

/// The operator, and whether it assigns.
fn arithmetic(operator: &BinaryOperator) -> Option<(Operator, bool)> {
    use BinaryOperator::*;
    let table = [
        (Plus, AssignPlus, Operator::Add),
        (Minus, AssignMinus, Operator::Subtract),
        (Multiply, AssignMultiply, Operator::Multiply),
        (Divide, AssignDivide, Operator::Divide),
        (Modulo, AssignModulo, Operator::Remainder),
        (ShiftLeft, AssignShiftLeft, Operator::ShiftLeft),
        (ShiftRight, AssignShiftRight, Operator::ShiftRight),
        (BitwiseAnd, AssignBitwiseAnd, Operator::And),
        (BitwiseOr, AssignBitwiseOr, Operator::Or),
        (BitwiseXor, AssignBitwiseXor, Operator::Xor),
    ];
    table.into_iter().find(|it| *operator == it.0 || *operator == it.1).map(|it| (it.2, *operator == it.1))
}

impl<'a> Elaborator<'a> {
    pub(super) fn unary(
        &mut self,
        UnaryOperatorExpression { operator, operand }: &'a UnaryOperatorExpression,
    ) -> Result<Operand> {
        use UnaryOperator::*;
        Ok(Operand::Value(match operator.node {
            Address => match self.operand(operand)? {
                Operand::Place(place) if place.root().is_none() && coordinates(&place)[0].as_constant().is_some() => {
                    self.cut("the address of a part of nothing", place.ty.pointer())
                }
                Operand::Place(place) => place.address(),
                Operand::Value(value) if matches!(*value.kind, Kind::Function(_)) => value,
                Operand::Value(_) => return Err(fault(operand, "this has no address")),
            },
            Indirection => return self.value(operand).and_then(|it| self.pointee(it, operand)).map(Operand::Place),
            Negate => self.condition(operand)?.negated(),
            Plus | Minus | Complement => {
                let (value, first) = (self.value(operand)?, Expr::int(-i32::from(operator.node == Complement)));
                self.apply(
                    if operator.node == Plus { Operator::Add } else { Operator::Subtract },
                    first,
                    value,
                    operator,
                )?
            }
            PreIncrement | PreDecrement | PostIncrement | PostDecrement => {
                let place = self.place(operand)?;
                let old = self.loaded(Operand::Place(place.clone()));
                let old = self.saved(old);
                let step = if matches!(operator.node, PreIncrement | PostIncrement) {
                    Operator::Add
                } else {
                    Operator::Subtract
                };
                let new = self.apply(step, old.clone(), Expr::int(1), operator)?;
                let new = self.assign(place, new, operator)?;
                if matches!(operator.node, PreIncrement | PreDecrement) { new } else { old }
            }
        }))
    }

    fn pointee(&mut self, pointer: Expr, written: &Node<Expression>) -> Result<Place> {
        match pointer.ty {
            Type::Pointer(_) => Ok(Place::behind(pointer)),
            Type::Unmodelled(..) => Ok(self.temporary(pointer.ty)),
            _ => Err(fault(written, "this is no pointer")),
        }
    }

    /// Gives the value that was stored.
    fn assign<T>(&mut self, place: Place, value: Expr, written: &Node<T>) -> Result<Expr> {
        if let Type::Array(..) | Type::Function(_) = place.ty {
            return Err(fault(written, "this cannot be assigned to"));
        }
        let value = self.convert(value, &place.ty, written)?;
        let value = self.saved(value);
        self.store(place, value.clone());
        Ok(value)
    }

    pub(super) fn binary(
        &mut self,
        BinaryOperatorExpression { operator, lhs, rhs }: &'a BinaryOperatorExpression,
    ) -> Result<Operand> {
        use BinaryOperator::*;
        let start = self.frame.lines.len();
        Ok(Operand::Value(match (&operator.node, arithmetic(&operator.node)) {
            (Index, _) => {
                let place = self.element(lhs, rhs)?;
                self.require_any_order(start, coordinates(&place));
                return Ok(Operand::Place(place));
            }
            (Assign, _) => {
                let place = self.place(lhs)?;
                let value = self.value_as(rhs, &place.ty)?;
                self.require_any_order(start, coordinates(&place));
                self.assign(place, value, lhs)?
            }
            (LogicalAnd | LogicalOr, _) => {
                let first = self.condition(lhs)?;
                let (second, lines) = self.apart(|this| this.condition(rhs))?;
                let mut branches =
                    [(second.truth(), lines), (Expr::int((operator.node == LogicalOr).into()), Vec::new())];
                branches.rotate_left((operator.node == LogicalOr).into());
                self.either(first, branches)
            }
            (_, Some((applied, true))) => {
                let (place, value) = (self.place(lhs)?, self.value(rhs)?);
                self.require_any_order(start, coordinates(&place));
                let old = self.loaded(Operand::Place(place.clone()));
                let new = self.apply(applied, old, value, operator)?;
                self.assign(place, new, lhs)?
            }
            (comparison, applied) => {
                let (a, b) = (self.value(lhs)?, self.value(rhs)?);
                self.require_any_order(start, [&a, &b]);
                let value = match (comparison, applied) {
                    (_, Some((applied, _))) => self.apply(applied, a, b, operator),
                    (Equals | NotEquals, _) => self.apply(Operator::Equal, a, b, operator),
                    (Less | GreaterOrEqual, _) => self.apply(Operator::Less, a, b, operator),
                    _ => self.apply(Operator::Less, b, a, operator),
                }?;
                let is_denied = matches!(comparison, NotEquals | GreaterOrEqual | LessOrEqual) && value.ty == Type::INT;
                if is_denied { value.negated() } else { value }
            }
        }))
    }

    fn element(&mut self, whole: &'a Node<Expression>, index: &'a Node<Expression>) -> Result<Place> {
        let (pointer, index) = (self.operand(whole)?, self.value(index)?);
        match pointer {
            Operand::Place(ref array) if let (Type::Array(element, _), Some(_)) = (&array.ty, index.ty.integer()) => {
                Ok(Place::new(Type::clone(element), Route::Element(array.clone(), index)))
            }
            _ => {
                let pointer = self.loaded(pointer);
                self.apply(Operator::Add, pointer, index, whole).and_then(|moved| self.pointee(moved, whole))
            }
        }
    }

    fn apply<T>(&mut self, operator: Operator, a: Expr, b: Expr, written: &Node<T>) -> Result<Expr> {
        let is_comparison = matches!(operator, Operator::Equal | Operator::Less);
        Ok(match (a.ty.clone(), b.ty.clone()) {
            (Type::Unmodelled(..), _) | (_, Type::Unmodelled(..)) if is_comparison => self.temporary(Type::INT).load(),
            (ty @ Type::Unmodelled(..), _) | (_, ty @ Type::Unmodelled(..)) => Expr::zero(ty),
            (Type::Integer(left), Type::Integer(right)) => {
                let is_shift = matches!(operator, Operator::ShiftLeft | Operator::ShiftRight);
                let [left, right] =
                    if is_shift { [left.promoted(), right.promoted()] } else { [left.common(right); 2] };
                Expr::binary(operator, a.converted(&Type::Integer(left)), b.converted(&Type::Integer(right)))
            }
            (ty @ Type::Pointer(_), Type::Pointer(_) | Type::Integer(_))
            | (Type::Integer(_), ty @ Type::Pointer(_))
                if is_comparison =>
            {
                Expr::binary(operator, a.converted(&ty), b.converted(&ty))
            }
            (Type::Pointer(_), Type::Pointer(_)) if operator == Operator::Subtract => {
                Expr::binary(operator, a, b).converted(&Type::Integer(self.code.address(true)))
            }
            (ty @ Type::Pointer(_), Type::Integer(_)) if operator == Operator::Subtract => {
                let back = Expr::binary(operator, Expr::constant(Integer::OFFSET, 0), b.converted(&Type::OFFSET));
                Expr::new(ty, Kind::Offset(a, back))
            }
            (ty @ Type::Pointer(_), Type::Integer(_)) if operator == Operator::Add => Expr::new(ty, Kind::Offset(a, b)),
            (Type::Integer(_), ty @ Type::Pointer(_)) if operator == Operator::Add => Expr::new(ty, Kind::Offset(b, a)),
            _ => return Err(fault(written, "this operator does not apply to such operands")),
        })
    }

    pub(super) fn conditional(&mut self, it: &'a ConditionalExpression) -> Result<Expr> {
        let (condition, written) = (self.condition(&it.condition)?, [&*it.then_expression, &*it.else_expression]);
        let [then, otherwise] = written.map(|branch| self.apart(|this| this.value(branch)));
        let mut branches = [then?, otherwise?];
        let ty = match (&branches[0].0.ty, &branches[1].0.ty) {
            (Type::Integer(a), Type::Integer(b)) => Type::Integer(a.common(*b)),
            (ty @ (Type::Void | Type::Unmodelled(..)), _) | (_, ty @ (Type::Void | Type::Unmodelled(..))) => ty.clone(),
            (Type::Integer(_), ty) | (ty, Type::Integer(_)) => ty.clone(),
            (a, b) => if branches[0].0.as_constant().is_some() { b } else { a }.clone(),
        };
        for ((value, lines), written) in branches.iter_mut().zip(written) {
            let (converted, more) = self.apart(|this| this.convert(value.clone(), &ty, written))?;
            *value = converted;
            lines.extend(more);
        }
        Ok(self.either(condition, branches))
    }

    /// The value of one branch, after its lines. Both have one type.
    fn either(&mut self, condition: Expr, [then, otherwise]: [(Expr, Vec<Line>); 2]) -> Expr {
        let ty = then.0.ty.clone();
        let is_scalar = matches!(ty, Type::Integer(_) | Type::Pointer(_));
        if let Some(truth) = condition.as_constant() {
            let (value, lines) = if truth.is_zero() { otherwise } else { then };
            self.frame.lines.extend(lines);
            return value;
        } else if is_scalar && then.1.is_empty() && otherwise.1.is_empty() {
            return Expr::choose(condition, then.0, otherwise.0);
        }
        let (result, labels, end) = (self.temporary(ty.clone()), [self.label(), self.label()], self.label());
        self.emit(Instruction::Branch(condition, labels));
        for (label, (value, lines)) in labels.into_iter().zip([then, otherwise]) {
            self.emit(Instruction::Label(label));
            self.frame.lines.extend(lines);
            self.store(result.clone(), value);
            self.emit(Instruction::Jump(end));
        }
        self.emit(Instruction::Label(end));
        if is_scalar || matches!(ty, Type::Record(_)) { result.load() } else { Expr::zero(ty) }
    }
}
