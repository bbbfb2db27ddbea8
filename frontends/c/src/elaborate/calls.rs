//! Calls of functions with a body, and of those of which nothing is known.

use std::rc::Rc;

use lang_c::ast::{CallExpression, Expression};
use lang_c::span::Node;

use super::{Elaborator, Meaning, extent_of, fault};
use crate::Result;
use crate::code::{FunctionId, Instruction, Stop};
use crate::expr::{Expr, Kind, Operator};
use crate::types::{Signature, Type};

impl<'a> Elaborator<'a> {
    /// `wanted` is the type that the result is converted to. With `is_tested`, it is only compared with zero.
    pub(super) fn call(&mut self, call: &'a CallExpression, wanted: &Type, is_tested: bool) -> Result<Expr> {
        let CallExpression { callee, arguments } = call;
        if let Some(id) = self.called_by_name(callee) {
            if let Some(value) = self.library_call(id, arguments, wanted)? {
                return Ok(value);
            } else if !self.code.functions[id].is_defined {
                return self.unknown_call(id, arguments, is_tested);
            }
        }
        let (start, pointer) = (self.frame.lines.len(), self.value(callee)?);
        let signature = match pointer.ty.pointee() {
            Some(Type::Function(signature)) => signature.clone(),
            _ if matches!(pointer.ty, Type::Unmodelled(..)) => return Ok(pointer),
            _ => return Err(fault(callee, "this is no function")),
        };
        let values = self.arguments(&signature, arguments)?;
        let arguments = Vec::from_iter(values.into_iter().flat_map(|value| self.parts(value)));
        self.require_any_order(start, arguments.iter().chain([&pointer]));
        let result = self.temporary(signature.result.clone());
        let results = self.scalars(result.clone());
        self.emit(Instruction::Call { callee: pointer, arguments, results });
        Ok(if let Type::Void = result.ty {
            Expr::zero(Type::Void)
        } else {
            self.loaded(super::expressions::Operand::Place(result))
        })
    }

    /// A name that is not declared is that of a function which gives an `int`.
    fn called_by_name(&mut self, callee: &Node<Expression>) -> Option<FunctionId> {
        let Expression::Identifier(name) = &callee.node else { return None };
        match self.find(&name.node.name) {
            Some(Meaning::Function(id)) => Some(id),
            Some(_) => None,
            None => {
                let ty = Type::Function(Rc::new(Signature { result: Type::INT, parameters: Vec::new() }));
                Some(self.named_function(&name.node.name, ty, extent_of(name)))
            }
        }
    }

    /// Their calls are made from the last to the first, as gcc does it.
    fn arguments(&mut self, signature: &Signature, written: &'a [Node<Expression>]) -> Result<Vec<Expr>> {
        let mut values = Vec::new();
        for (position, argument) in written.iter().enumerate().rev() {
            values.push(match signature.parameters.get(position) {
                Some((ty, _)) => self.value_as(argument, ty)?,
                None => self.value(argument)?,
            });
        }
        values.reverse();
        Ok(values)
    }

    /// It gives any result, and changes nothing. That would be a guess if it were handed something to change.
    fn unknown_call(&mut self, id: FunctionId, arguments: &'a [Node<Expression>], is_tested: bool) -> Result<Expr> {
        let Type::Function(signature) = self.declared[id].ty.clone() else { unreachable!("it is a function") };
        let name = self.code.functions[id].name.clone();
        let is_text = |argument: &Node<Expression>| matches!(argument.node, Expression::StringLiteral(_));
        for (position, argument) in arguments.iter().enumerate().rev().filter(|it| !is_text(it.1)) {
            let (value, only_reads) =
                (self.value(argument)?, signature.parameters.get(position).is_some_and(|it| it.1));
            let parts = self.parts(value);
            let is_pointer = |part: &Expr| part.ty.pointee().is_some() && part.as_constant().is_none();
            let holds_pointers =
                |part: &Expr| part.uncast().ty.pointee().is_some_and(|it| it.cell().integer().is_none());
            if parts.iter().any(|part| is_pointer(part) && (!only_reads || holds_pointers(part))) {
                return Ok(self.stand_in(format!("what `{name}` does with a pointer"), &signature.result));
            }
            parts.into_iter().for_each(|part| self.discard(part));
        }
        if self.declared[id].never_returns {
            self.emit(Instruction::Stop(Stop::Exit));
            return Ok(Expr::zero(signature.result.clone()));
        }
        self.code.functions[id].is_input = true;
        Ok(self.any_result(id, is_tested))
    }

    pub(super) fn any_result(&mut self, function: FunctionId, is_tested: bool) -> Expr {
        match self.code.functions[function].result.clone() {
            Type::Void => Expr::zero(Type::Void),
            ty @ (Type::Integer(_) | Type::Pointer(_)) => {
                let target = self.temporary(ty);
                self.emit(Instruction::Input { target: target.clone(), function, is_tested });
                target.load()
            }
            ty => self.stand_in(format!("the result of `{}`", self.code.functions[function].name), &ty),
        }
    }

    pub(super) fn stand_in(&mut self, what: String, ty: &Type) -> Expr {
        let nothing = self.cut(what, ty.clone());
        if matches!(ty, Type::Void | Type::Unmodelled(..)) { nothing } else { self.temporary(ty.clone()).load() }
    }

    /// It has at least one argument, and what those are is not modelled.
    pub(super) fn call_main(&mut self, main: FunctionId) {
        self.frame.extent = self.code.functions[main].extent.clone();
        let Type::Function(signature) = self.declared[main].ty.clone() else { unreachable!("it is a function") };
        let mut arguments = Vec::new();
        for (ty, _) in &signature.parameters {
            let argument = self.temporary(ty.clone());
            argument
                .root()
                .into_iter()
                .for_each(|variable| self.emit(Instruction::Declare { variable, is_zeroed: false }));
            let value = argument.load();
            if ty.integer().is_some() {
                self.emit(Instruction::Assume(Expr::binary(Operator::Less, Expr::zero(ty.clone()), value.clone())));
            } else if ty.pointee().is_some() {
                self.emit(Instruction::Assume(value.clone()));
            }
            arguments.extend(self.parts(value));
        }
        let callee = Expr::new(self.declared[main].ty.clone().pointer(), Kind::Function(main));
        self.emit(Instruction::Call { callee, arguments, results: Vec::new() });
    }
}
