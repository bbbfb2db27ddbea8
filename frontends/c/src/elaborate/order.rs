//! C does not say whether an operand is read before or after a call beside it. Where that matters, the path is cut.

use super::Elaborator;
use crate::code::{Instruction, Line, Storage};
use crate::expr::{Expr, Kind, Operator, Place, Route};
use crate::types::Type;

/// The values that say where a place is.
pub fn coordinates(place: &Place) -> Vec<&Expr> {
    match &*place.route {
        Route::Variable(_) => Vec::new(),
        Route::Pointee(pointer) => vec![pointer],
        Route::Member(whole, _) => coordinates(whole),
        Route::Element(whole, index) => [coordinates(whole), vec![index]].concat(),
    }
}

impl Elaborator<'_> {
    /// The operands came with the lines from `start` on. Each is also read before those, and must not have changed.
    pub(super) fn require_any_order<'e>(&mut self, start: usize, operands: impl IntoIterator<Item = &'e Expr>) {
        if !self.frame.lines[start..].iter().any(|line| matches!(line.instruction, Instruction::Call { .. })) {
            return;
        }
        let mut pending = Vec::from_iter(operands);
        while let Some(value) = pending.pop() {
            match (self.reads(value), &*value.kind) {
                ((true, false), _) if matches!(value.ty, Type::Integer(_) | Type::Pointer(_)) => {
                    self.compare(start, value)
                }
                ((true, true), Kind::Convert(inner) | Kind::Choose(inner, ..)) => pending.push(inner),
                ((true, true), Kind::Binary(_, a, b) | Kind::Offset(a, b)) => pending.extend([a, b]),
                ((true, _), Kind::Load(place) | Kind::Address(place)) => pending.extend(coordinates(place)),
                _ => {}
            }
        }
    }

    fn compare(&mut self, start: usize, value: &Expr) {
        let (before, labels) = (self.temporary(value.ty.clone()), [self.label(), self.label()]);
        self.emit(Instruction::Assign(before.clone(), value.clone()));
        let early: Line = self.frame.lines.pop().expect("it was just added");
        self.frame.lines.insert(start, early);
        self.emit(Instruction::Branch(Expr::binary(Operator::Equal, before.load(), value.clone()), labels));
        self.emit(Instruction::Label(labels[1]));
        self.cut("the order of a read and of a call that changes what it reads", Type::Void);
        self.emit(Instruction::Label(labels[0]));
    }

    /// Whether it reads what a call may change, and whether it reads a temporary.
    fn reads(&self, value: &Expr) -> (bool, bool) {
        let (own, parts) = match &*value.kind {
            Kind::Constant(_) | Kind::Function(_) => return (false, false),
            Kind::Load(place) => {
                let is_temporary =
                    place.root().is_some_and(|root| self.code.variables[root].storage == Storage::Temporary);
                ((self.is_exposed(place), is_temporary), coordinates(place))
            }
            Kind::Address(place) => ((false, false), coordinates(place)),
            Kind::Convert(inner) => ((false, false), vec![inner]),
            Kind::Binary(_, a, b) | Kind::Offset(a, b) => ((false, false), vec![a, b]),
            Kind::Choose(a, b, c) => ((false, false), vec![a, b, c]),
        };
        parts.into_iter().map(|part| self.reads(part)).fold(own, |a, b| (a.0 || b.0, a.1 || b.1))
    }

    /// Whether another function or thread can get at it.
    pub(super) fn is_exposed(&self, place: &Place) -> bool {
        place.root().map(|root| &self.code.variables[root]).is_none_or(|variable| match variable.storage {
            Storage::Temporary => false,
            Storage::Automatic => self.escaping.contains(&variable.extent.start),
            _ => true,
        })
    }
}
