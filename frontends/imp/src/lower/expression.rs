//! The types and values of expressions.

use std::mem;

use tribunal_ir::{IBig, TermId, Terms};
use tribunal_syntax::{Diagnostic, Interval, Number, Token};

use super::Builder;
use super::names::Binding;
use super::step::{Mode, Old};
use crate::Result;
use crate::ast::{Binary, Expr, ExprKind, Extent, Level, TypeExpr};
use crate::types::{Type, Typed, Word};

/// The type that an expression meets. Numbers adopt it if it is a machine type, and so do `{...}` and members that
/// several enumerations have. Only its innermost cells count.
pub type Hint<'h> = Option<&'h Type>;

impl<'a> Builder<'a> {
    pub(super) fn condition(&mut self, expr: &'a Expr<'a>) -> Result<TermId> {
        let holds = self.value_for(expr, Some(&Type::Bool))?.term;
        self.note_part(expr, holds);
        Ok(holds)
    }

    /// The value, checked to be of this type if there is one.
    pub(super) fn value_for(&mut self, expr: &'a Expr<'a>, ty: Option<&Type>) -> Result<Typed> {
        let value = self.value(expr, ty)?;
        match ty {
            Some(ty) => self.convert(value, ty, &expr.extent),
            None => Ok(value),
        }
    }

    pub(super) fn value(&mut self, expr: &'a Expr<'a>, hint: Hint) -> Result<Typed> {
        let extent = &expr.extent;
        self.nested(extent, |this| match &*expr.kind {
            ExprKind::Bool(value) => Ok(Typed::bool(Terms::bool(*value))),
            ExprKind::Number(value, word) => this.literal(value.clone(), word.or(hint.and_then(Type::word)), extent),
            ExprKind::Arbitrary => this.choose("*", Type::Bool, extent),
            ExprKind::Name(name) => this.named(*name, hint),
            ExprKind::At(thread, label) => this.thread_at(thread, *label).map(Typed::bool),
            ExprKind::Field(base, name) => this.dotted(base, *name),
            ExprKind::Record { name, fields, values, is_partial } => this.record(*name, fields, values, *is_partial),
            ExprKind::Set(elements) => this.set(elements, hint, extent),
            ExprKind::Comprehension(binder, condition) => this.comprehension(binder, condition.as_ref(), hint),
            ExprKind::Old(inner) => this.old(inner, hint, extent),
            ExprKind::Call(call) if this.is_built_in(call) => this.built_in(call),
            ExprKind::Call(call) => this.call_for_value(call),
            ExprKind::Index(array, indices) => this.indexed(array, indices, hint),
            ExprKind::Array(cells) => this.array(cells, hint, extent),
            ExprKind::Repeat(cell, length) => this.repeat(cell, length.as_ref(), hint, extent),
            ExprKind::Tabulated(cell, binder) => this.tabulated(cell, binder, hint, extent),
            ExprKind::Cast(inner, ty) => this.cast_expression(inner, ty, extent),
            ExprKind::Negate(inner) => this.negation(inner, hint, extent),
            ExprKind::Not(inner) => this.value(inner, hint).and_then(|value| this.complement(value, extent)),
            ExprKind::Temporal(..) => Err(misplaced_temporal(extent)),
            ExprKind::Chain(first, rest) => match rest[0].0.level() {
                Level::Until => Err(misplaced_temporal(extent)),
                Level::Or | Level::And => this.short_circuit(first, rest),
                _ if rest[0].0 == Binary::Implies => this.short_circuit(first, rest),
                _ if rest[0].0 == Binary::In => this.membership(first, &rest[0].1).map(Typed::bool),
                _ => this.chain(first, rest, hint),
            },
            ExprKind::If(parts) => this.conditional(parts, hint),
            ExprKind::Quantifier { universal, binder, body } => this.quantifier(*universal, binder, body),
        })
    }

    /// The hint that the first expression with a type of its own gives, or `None` if all are literals.
    pub(super) fn own_hint(&mut self, exprs: impl IntoIterator<Item = &'a Expr<'a>>) -> Result<Option<Type>> {
        let mut pending = Vec::new();
        for expr in exprs {
            pending.push(expr);
            while let Some(expr) = pending.pop() {
                match &*expr.kind {
                    ExprKind::Number(_, None) | ExprKind::Set(_) | ExprKind::Comprehension(..) => {}
                    ExprKind::Number(_, word) => return Ok(word.map(Type::Word)),
                    ExprKind::Name(name) => {
                        if let Some(ty) = self.lookup(*name)?.ty() {
                            return Ok(Some(ty.clone()));
                        }
                    }
                    ExprKind::Field(base, local) if matches!(*base.kind, ExprKind::Name(_)) && self.is_thread(base) => {
                        return Ok(Some(self.thread_local(base, *local)?.ty));
                    }
                    ExprKind::Old(inner) | ExprKind::Negate(inner) | ExprKind::Not(inner) => pending.push(inner),
                    ExprKind::Index(inner, _) | ExprKind::Repeat(inner, _) => pending.push(inner),
                    ExprKind::If([_, then, otherwise]) => pending.extend([otherwise, then]),
                    ExprKind::Array(cells) => pending.extend(cells.iter().rev()),
                    ExprKind::Chain(first, rest) if rest[0].0.level() == Level::Shift => pending.push(first),
                    ExprKind::Chain(first, rest) if rest[0].0.level() > Level::Comparison => {
                        pending.extend(rest.iter().rev().map(|(_, operand)| operand).chain([first]));
                    }
                    _ => return Ok(Some(self.declared_type(expr)?.unwrap_or(Type::Int))),
                }
            }
        }
        Ok(None)
    }

    /// The type, where declarations give it away without any evaluation.
    pub(super) fn declared_type(&mut self, expr: &'a Expr<'a>) -> Result<Option<Type>> {
        Ok(match &*expr.kind {
            ExprKind::Name(name) => self.lookup(*name).ok().and_then(|binding| binding.ty().cloned()),
            ExprKind::Old(inner) => self.declared_type(inner)?,
            ExprKind::Cast(_, ty @ (TypeExpr::Named(_) | TypeExpr::Defined(_))) => Some(self.resolve(ty)?),
            ExprKind::Record { name, .. } => self.type_named(*name),
            ExprKind::Call(call) if self.is_built_in(call) => match (call.name.text, &call.arguments[..]) {
                ("head", [channel]) => self.declared_type(channel)?.and_then(|ty| ty.children().pop().cloned()),
                _ => None,
            },
            ExprKind::Call(call) => self.callee(call)?.1.result.clone(),
            ExprKind::Index(array, indices) => {
                self.declared_type(array)?.and_then(|ty| indices.iter().try_fold(ty, |ty, _| ty.element().cloned()))
            }
            ExprKind::Field(base, local) if self.is_thread(base) => Some(self.local_of(base, *local)?.ty),
            ExprKind::Field(base, name) => match self.declared_type(base)? {
                Some(Type::Record(record)) => record.field(name.text).map(|(ty, _)| ty.clone()),
                _ => self.as_type(base),
            },
            _ => None,
        })
    }

    pub(super) fn literal(&mut self, value: IBig, word: Option<Word>, extent: &Extent) -> Result<Typed> {
        match word {
            None => Ok(Number::constant(&mut self.model.terms, value).into()),
            Some(word) if word.bounds().includes(Interval::around(&value)) => {
                Ok(Typed::new(self.model.terms.bits(word.width, value), Type::Word(word)))
            }
            Some(word) => {
                Err(Diagnostic::at(extent.clone(), format!("{value} does not fit in `{}`", Type::Word(word))))
            }
        }
    }

    fn named(&mut self, name: Token, hint: Hint) -> Result<Typed> {
        match self.lookup(name)? {
            Binding::Value(value) | Binding::Thread(.., value) => Ok(self.refine(value)),
            Binding::Literal(value) => self.literal(value, hint.and_then(Type::word), &name.range()),
            Binding::Variable(slot) | Binding::Picked(slot) => self.read(&slot, &name.range()),
            Binding::Counter(slot, bounds) => {
                let value = self.read(&slot, &name.range())?;
                let bounds = value.bounds.meet(bounds).unwrap_or(value.bounds);
                Ok(value.with_bounds(bounds))
            }
            Binding::Type(_) => Err(name.error(format!("`{}` is a type, not a value", name.text))),
            Binding::Members(members) => {
                let meant = members.iter().find(|member| Some(&member.ty) == hint.map(Type::scalar));
                let (text, first) = (name.text, &members[0].ty);
                meant
                    .cloned()
                    .ok_or_else(|| name.error(format!("several enumerations have `{text}`; write `{first}.{text}`")))
            }
        }
    }

    fn old(&mut self, inner: &'a Expr<'a>, hint: Hint, extent: &Extent) -> Result<Typed> {
        if matches!(self.step.old, Old::Nothing) {
            return Err(Diagnostic::at(extent.clone(), "`old` belongs in a contract or in a loop's hints"));
        }
        let outer = mem::replace(&mut self.step.inside_old, true);
        let value = self.value(inner, hint);
        self.step.inside_old = outer;
        value
    }

    fn negation(&mut self, inner: &'a Expr<'a>, hint: Hint, extent: &Extent) -> Result<Typed> {
        if let ExprKind::Number(magnitude, word) = &*inner.kind {
            return self.literal(-magnitude, word.or(hint.and_then(Type::word)), extent);
        }
        let value = self.value(inner, hint)?;
        self.negate(value, extent)
    }

    fn cast_expression(&mut self, inner: &'a Expr<'a>, ty: &'a TypeExpr<'a>, extent: &Extent) -> Result<Typed> {
        let (ty, value) = (self.resolve(ty)?, self.value(inner, None)?);
        self.cast(value, &ty, extent)
    }

    fn chain(&mut self, first: &'a Expr<'a>, rest: &'a [(Binary, Expr<'a>)], hint: Hint) -> Result<Typed> {
        let level = rest[0].0.level();
        let peers = rest.iter().map(|(_, operand)| operand).take(if level == Level::Shift { 0 } else { usize::MAX });
        let own = self.own_hint([first].into_iter().chain(peers))?;
        let hint = own.as_ref().or(hint.filter(|_| level > Level::Comparison));
        let mut left = self.value(first, hint)?;
        for (op, operand) in rest {
            self.step.hold(left);
            let right = self.value(operand, hint.filter(|_| level != Level::Shift))?;
            left = self.step.release();
            left = self.binary(*op, left, right, &(first.extent.start..operand.extent.end))?;
        }
        Ok(left)
    }

    fn short_circuit(&mut self, first: &'a Expr<'a>, rest: &'a [(Binary, Expr<'a>)]) -> Result<Typed> {
        let mut left = self.condition(first)?;
        for (op, operand) in rest {
            let goes_on = if *op == Binary::Or { self.model.terms.not(left) } else { left };
            // The first round has checked the operand, and most rounds over a set of records end here.
            if goes_on == Terms::FALSE && self.is_repeating && self.step.mode == Mode::Pure {
                self.step.premise = self.step.premise.map(|inner| if *op == Binary::Implies { goes_on } else { inner });
                left = Terms::bool(*op != Binary::And);
                continue;
            }
            self.step.hold(Typed::bool(goes_on));
            let right = self.under(goes_on, |this| this.condition(operand))?;
            let (goes_on, terms) = (self.step.release().term, &mut self.model.terms);
            if let Some(inner) = self.step.premise.filter(|_| *op == Binary::Implies) {
                self.step.premise = Some(if operand.is_implication() { terms.and([goes_on, inner]) } else { goes_on });
            }
            left = if *op == Binary::And { terms.and([goes_on, right]) } else { terms.implies(goes_on, right) };
        }
        Ok(Typed::bool(left))
    }

    fn conditional(&mut self, [condition, then, otherwise]: &'a [Expr<'a>; 3], hint: Hint) -> Result<Typed> {
        let own = self.own_hint([then, otherwise])?;
        let hint = own.as_ref().or(hint);
        let condition = self.condition(condition)?;
        self.step.hold(Typed::bool(condition));
        let first = self.under(condition, |this| this.value(then, hint))?;
        let condition = self.step.release().term;
        self.step.hold(Typed::bool(condition));
        // The first value is meaningful, and within its bounds, only where the condition holds.
        self.step.held.push((first, self.model.terms.and([self.step.live, condition])));
        let negated = self.model.terms.not(condition);
        let second = self.under(negated, |this| this.value(otherwise, hint))?;
        let (first, condition) = (self.step.release(), self.step.release().term);
        self.expect_alike(&first.ty, &second.ty, &otherwise.extent)?;
        Ok(self.merge(condition, &first, &second))
    }

    /// Evaluates from left to right.
    pub(super) fn values(
        &mut self,
        exprs: &'a [Expr<'a>],
        mut evaluate: impl FnMut(&mut Self, usize, &'a Expr<'a>) -> Result<Typed>,
    ) -> Result<Vec<Typed>> {
        for (position, expr) in exprs.iter().enumerate() {
            let value = evaluate(self, position, expr)?;
            self.step.hold(value);
        }
        Ok(self.step.release_last(exprs.len()))
    }
}

pub fn misplaced_temporal(extent: &Extent) -> Diagnostic {
    Diagnostic::at(
        extent.clone(),
        "only `!`, `&&`, `||`, `->`, `<->` and temporal operators apply to a temporal formula",
    )
}
