//! Locations, and the steps between them.

use tribunal_ir::{Id, LocationId, ProcedureId, TermId};

use super::Builder;
use super::names::{Binding, Scopes, Slot, Storage};
use super::step::{Mode, Old};
use crate::Result;
use crate::ast::{Arm, Call, Declaration, Expr, ExprKind, Extent, Place, Statement, StatementKind};
use crate::types::Type;

/// Where control goes next.
#[derive(Clone, Copy)]
pub struct Target {
    /// `None` is the end of the procedure.
    pub location: Option<LocationId>,
    /// How many of the names now in scope still are there.
    pub depth: usize,
}

/// The procedure that is being lowered.
pub struct Frame<'a> {
    pub procedure: ProcedureId,
    pub result: Option<Type>,
    /// The watched procedures on the stack, this one included.
    pub watched: Vec<&'a str>,
    pub end: Target,
    /// The targets of `continue` and `break`, innermost last.
    pub loops: Vec<(Target, Target)>,
    pub error_sink: Option<LocationId>,
    /// Where the first statement of the current `atomic` starts in the source.
    pub atomic_start: Option<usize>,
    /// The closing brace as a location, if it has to be a step.
    closing: Option<LocationId>,
}

impl Default for Frame<'_> {
    fn default() -> Self {
        Frame::new(ProcedureId::new(0), None)
    }
}

impl Frame<'_> {
    pub fn new(procedure: ProcedureId, end: Option<LocationId>) -> Self {
        Frame {
            procedure,
            result: None,
            watched: Vec::new(),
            end: Target { location: end, depth: 0 },
            loops: Vec::new(),
            error_sink: None,
            atomic_start: None,
            closing: None,
        }
    }
}

impl<'a> Builder<'a> {
    /// Lowers the body of every procedure that has been called, and of those that they call.
    pub(super) fn lower_procedures(&mut self) -> Result<()> {
        while let Some(((name, callers), &id)) = self.instances.get_index(self.lowered_instances) {
            self.lowered_instances += 1;
            let (procedure, mut watched) = (self.procedures[name], callers.clone());
            watched.extend(self.watched.get(name));
            watched.sort_unstable();
            self.frame = Frame { result: self.signature(procedure)?.result.clone(), watched, ..Frame::new(id, None) };
            self.scopes = Scopes::default();
            for (name, slot) in &self.contents[id].locals {
                self.scopes.bind(name, Binding::Variable(slot.clone()));
            }
            let entry = self.model.procedures[id].entry;
            self.add_hints(entry, &[], &procedure.decreases)?;
            self.frame.closing = procedure.body.is_empty().then_some(entry);
            self.block(&procedure.body, entry, self.frame.end)?;
            if let Some(closing) = self.frame.closing {
                self.model.locations[closing].span = self.span(&procedure.closing_brace);
                self.begin(closing, &procedure.closing_brace);
                self.step.label = Some(format!("end of {}", procedure.name.text));
                if self.frame.result.is_some() {
                    self.missing_result(&procedure.closing_brace);
                }
                self.finish(self.frame.end)?;
            }
        }
        self.scopes = Scopes::default();
        Ok(())
    }

    pub(super) fn add_location(&mut self, kind: &str, extent: &Extent) -> LocationId {
        let span = self.span(extent);
        self.model.add_location(self.frame.procedure, format!("{kind}{}", span.line), span)
    }

    pub(super) fn location_of(&mut self, target: Target) -> LocationId {
        target.location.unwrap_or_else(|| {
            let procedure = self.frame.procedure;
            *self.frame.closing.get_or_insert_with(|| self.model.add_location(procedure, "end", Default::default()))
        })
    }

    pub(super) fn target(&self, location: LocationId) -> Target {
        Target { location: Some(location), depth: self.scopes.depth() }
    }

    pub(super) fn add_labels(&mut self, statement: &'a Statement<'a>, at: Option<LocationId>) -> Result<()> {
        for label in &statement.labels {
            if self.contents[self.frame.procedure].labels.insert(label.text, at).is_some() {
                return Err(label.error(format!("there is already a label `{}` here", label.text)));
            }
            if let Some(at) = at {
                self.model.locations[at].name = label.text.to_owned();
            }
        }
        Ok(())
    }

    /// Where a block starts: a new location, or `next` if it is empty.
    pub(super) fn entrance(&mut self, block: &[Statement], next: Target) -> Target {
        block.first().map_or(next, |first| {
            let location = self.add_location("line", &first.extent);
            self.target(location)
        })
    }

    pub(super) fn block_from(&mut self, block: &'a [Statement<'a>], entrance: Target, next: Target) -> Result<()> {
        entrance.location.map_or(Ok(()), |at| self.block(block, at, next))
    }

    fn block(&mut self, block: &'a [Statement<'a>], mut at: LocationId, next: Target) -> Result<()> {
        let depth = self.scopes.depth();
        for (position, statement) in block.iter().enumerate() {
            let rest = &block[position + 1..];
            let mut after = self.entrance(rest, next);
            after.depth += if rest.is_empty() { 0 } else { statement.kind.declared_names() };
            self.nested(&statement.extent, |this| this.statement(statement, at, after))?;
            at = after.location.unwrap_or(at);
        }
        self.scopes.close(depth);
        Ok(())
    }

    pub(super) fn statement(&mut self, statement: &'a Statement<'a>, at: LocationId, next: Target) -> Result<()> {
        self.arrive(statement, at)?;
        match &statement.kind {
            StatementKind::If(arms, otherwise) => self.arms(arms, otherwise, at, next),
            StatementKind::While(it) => self.while_loop(it, at, next),
            StatementKind::For(it) => self.for_loop(it, next),
            StatementKind::Loop(body) => self.endless_loop(body, at, next),
            StatementKind::Select(alternatives) => self.select(alternatives, at, next),
            StatementKind::Choose(guard) => {
                self.choose_statement(guard, Storage::Local).and_then(|()| self.finish(next))
            }
            StatementKind::Block(block) if !block.is_empty() => self.block(block, at, next),
            StatementKind::Call(call) => self.final_call(call, |_| Ok(None), next),
            StatementKind::Var(declaration) => self.local_declaration(declaration, next),
            StatementKind::Assign(parts) if let Some((call, slot)) = self.received_call(&parts.0, &parts.1)? => {
                self.final_call(call, |_| Ok(Some(slot)), next)
            }
            kind => {
                if let StatementKind::Atomic(block) = kind {
                    self.step.mode = Mode::Atomic;
                    self.frame.atomic_start = block.first().map(|first| first.extent.start);
                    self.consider_retelling(statement);
                }
                self.execute(statement).and_then(|()| self.finish(next))
            }
        }
    }

    /// Gives the location the statement's labels and position, and begins a step there.
    pub(super) fn arrive(&mut self, statement: &'a Statement<'a>, at: LocationId) -> Result<()> {
        self.model.locations[at].span = self.span(&statement.extent);
        self.begin(at, &statement.extent);
        self.add_labels(statement, Some(at))
    }

    /// The call that `value` consists of, if a variable of this type can take its result unchecked.
    fn fitting_call(&mut self, value: &'a Expr<'a>, ty: &Type) -> Result<Option<&'a Call<'a>>> {
        let ExprKind::Call(call) = &*value.kind else { return Ok(None) };
        if self.is_built_in(call) {
            return Ok(None);
        }
        let fits = |result: &Type| result == ty || (result.is_number() && *ty == Type::Int);
        Ok(self.callee(call)?.1.result.as_ref().is_some_and(fits).then_some(call))
    }

    fn received_call(&mut self, place: &Place, value: &'a Expr<'a>) -> Result<Option<(&'a Call<'a>, Slot)>> {
        let slot = self.assignable(place.name)?;
        if !place.selectors.is_empty() || matches!(slot.storage, Storage::Global(_)) {
            return Ok(None);
        }
        Ok(self.fitting_call(value, &slot.ty)?.map(|call| (call, slot)))
    }

    fn local_declaration(&mut self, declaration: &'a Declaration<'a>, next: Target) -> Result<()> {
        if let Declaration { name, ty: Some(ty), value: Some(value) } = declaration
            && let ty = self.resolve(ty)?
            && let Some(call) = self.fitting_call(value, &ty)?
        {
            let declare = |this: &mut Self| {
                let slot = this.add_slot(name.text, ty, Storage::Local, &name.range())?;
                this.scopes.bind(name.text, Binding::Variable(slot.clone()));
                Ok(Some(slot))
            };
            return self.final_call(call, declare, next);
        }
        self.declare(declaration, Storage::Local)?;
        self.finish(next)
    }

    fn arms(&mut self, arms: &'a [Arm<'a>], last: &'a [Statement<'a>], mut at: LocationId, next: Target) -> Result<()> {
        let mut otherwise = next;
        for (position, arm) in arms.iter().enumerate() {
            let then = self.entrance(&arm.body, next);
            otherwise = match arms.get(position + 1) {
                Some(later) => Target { location: Some(self.add_location("line", &later.header)), ..self.target(at) },
                None => self.entrance(last, next),
            };
            self.begin(at, &arm.header);
            let condition = self.condition(&arm.condition)?;
            self.branch(condition, then, otherwise)?;
            self.block_from(&arm.body, then, next)?;
            at = otherwise.location.unwrap_or(at);
        }
        self.block_from(last, otherwise, next)
    }

    pub(super) fn add_hints(
        &mut self,
        at: LocationId,
        invariants: &'a [Expr<'a>],
        measures: &'a [Expr<'a>],
    ) -> Result<()> {
        let partial = self.first_partial;
        for invariant in invariants {
            let (holds, _) = self.observe(invariant, |step| step.old = Old::Entry)?;
            self.model.locations[at].hints.invariants.push(holds);
        }
        let mut digits = Vec::new();
        for measure in measures {
            digits.push(self.apart(Mode::Pure, |this| this.measure(measure, measures.len() == 1))?.0);
        }
        if let [first, rest @ ..] = &digits[..] {
            let measure =
                if rest.is_empty() { *first } else { self.model.terms.apply(tribunal_ir::Op::Vector, &digits) };
            self.model.locations[at].hints.measure = Some(measure);
        }
        self.first_partial = partial;
        Ok(())
    }

    /// Those of a tuple are all integers.
    fn measure(&mut self, expr: &'a Expr<'a>, is_alone: bool) -> Result<TermId> {
        self.step.old = Old::Entry;
        let value = self.value(expr, None)?;
        let is_unsigned = matches!(value.ty, Type::Word(word) if !word.signed);
        Ok(if is_unsigned && is_alone { value.term } else { self.integer(&value, &expr.extent)?.term })
    }
}
