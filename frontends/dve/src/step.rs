//! Symbolic execution of one step: sequential stores become simultaneous assignments.

use indexmap::IndexMap;
use tribunal_ir::{Assignment, LocationId, Op, Scope, TermId, Terms, ThreadId, VarId};
use tribunal_syntax::{Facts, Interval, Number};

use crate::ast::{Expr, Place};
use crate::declarations::{Buffer, Storage, Symbols, Variable};
use crate::{Overflow, Result};

pub struct Step<'a> {
    pub terms: &'a mut Terms,
    pub symbols: &'a Symbols<'a>,
    /// The process whose locals are in scope.
    pub process: Option<ThreadId>,
    /// The threads that take part, and where each is by now.
    pub movers: Vec<(ThreadId, LocationId)>,
    pub facts: Facts,
    /// Conditions under which the step fails. Each is exact provided that no earlier one holds.
    pub failures: Vec<TermId>,
    causes: Vec<&'static str>,
    /// For an array, the term is the whole vector and the bounds are those of a cell.
    written: IndexMap<(Scope, VarId), Number>,
}

/// A variable, and the index of the cell if it is an array.
pub type Cell = (VarId, Option<Number>);

impl<'a> Step<'a> {
    pub fn new(terms: &'a mut Terms, symbols: &'a Symbols<'a>, process: Option<ThreadId>) -> Step<'a> {
        let (movers, failures, causes) = (Vec::new(), Vec::new(), Vec::new());
        Step { terms, symbols, process, movers, facts: Facts::default(), failures, causes, written: IndexMap::new() }
    }

    /// Fails the step unless the condition holds.
    pub fn check(&mut self, condition: TermId, cause: &'static str) {
        if condition != Terms::TRUE {
            self.failures.push(self.terms.not(condition));
            self.facts.assume(self.terms, condition, true);
            if !self.causes.contains(&cause) {
                self.causes.push(cause);
            }
        }
    }

    /// When and why the checks since the last call fail, if they can.
    pub fn take_failure(&mut self) -> Option<(TermId, String)> {
        let condition = self.terms.or(self.failures.drain(..));
        let causes = std::mem::take(&mut self.causes);
        (condition != Terms::FALSE).then(|| (condition, causes.join(" or ")))
    }

    pub fn assignments(&mut self) -> Vec<Assignment> {
        let all = self.written.iter().map(|(&(scope, var), value)| Assignment { scope, var, value: value.term });
        all.filter(|it| self.terms.as_var(it.value) != Some((it.scope, it.var))).collect()
    }

    pub fn read(&mut self, place: &Place) -> Result<Number> {
        let (variable, index) = self.locate(place)?;
        let whole = match variable.storage {
            Storage::Constant(term) => Number { term, bounds: variable.bounds },
            Storage::Global(var) => self.current(Scope::Shared, var, variable.bounds),
            Storage::Local(thread, var) => self.current(self.scope_of(thread), var, variable.bounds),
        };
        let term = index.map_or(whole.term, |index| self.terms.select(whole.term, index.term));
        Ok(self.facts.number(self.terms, term, whole.bounds))
    }

    pub fn assign(&mut self, place: &Place, value: &Expr) -> Result<Cell> {
        let value = self.number(value)?;
        self.store(place, value)
    }

    pub fn store(&mut self, place: &Place, value: Number) -> Result<Cell> {
        let (variable, index) = self.locate(place)?;
        let (scope, var) = match variable.storage {
            Storage::Constant(_) => return Err(place.name.error(format!("`{}` is a constant", place.name.text))),
            Storage::Global(var) => (Scope::Shared, var),
            Storage::Local(thread, var) => (self.scope_of(thread), var),
        };
        let mut value = match self.symbols.overflow {
            Overflow::Wrap => self.wrap(value, variable.bounds),
            Overflow::Error => {
                let fits = value.within(self.terms, variable.bounds);
                self.check(fits, "value out of range");
                Number { bounds: value.bounds.meet(variable.bounds).unwrap_or(variable.bounds), ..value }
            }
        };
        if let Some(index) = index {
            let array = self.current(scope, var, variable.bounds);
            value = Number { term: self.terms.store(array.term, index.term, value.term), ..array };
        }
        self.written.insert((scope, var), value);
        Ok((var, index))
    }

    /// The condition under which the buffer can take a message (or give one), assumed from now on.
    pub fn await_buffer(&mut self, buffer: &Buffer, sending: bool) -> TermId {
        let (count, blocked_at) = (self.terms.var(buffer.count), if sending { buffer.capacity } else { 0 });
        let blocked_at = self.terms.int(blocked_at);
        let ready = self.terms.unequal(count, blocked_at);
        self.facts.assume(self.terms, ready, true);
        ready
    }

    pub fn enqueue(&mut self, buffer: &Buffer, message: &[Number]) {
        let count = self.terms.var(buffer.count);
        for (field, value) in buffer.fields.iter().zip(message) {
            let slots = self.terms.var(*field);
            let slots = self.terms.store(slots, count, value.term);
            self.set_buffer(*field, slots);
        }
        self.add_to_count(buffer, 1);
    }

    pub fn dequeue(&mut self, buffer: &Buffer, fields: &[Interval]) -> Vec<Number> {
        let mut message = Vec::new();
        for (field, bounds) in buffer.fields.iter().zip(fields) {
            let whole = self.terms.var(*field);
            let indices: Vec<TermId> = (0..buffer.capacity).map(|slot| self.terms.int(slot)).collect();
            let mut slots: Vec<TermId> = indices.iter().map(|slot| self.terms.select(whole, *slot)).collect();
            message.push(Number { term: slots.remove(0), bounds: *bounds });
            slots.push(self.terms.int(0));
            let shifted = self.terms.apply(Op::Vector, &slots);
            self.set_buffer(*field, shifted);
        }
        self.add_to_count(buffer, -1);
        message
    }

    fn add_to_count(&mut self, buffer: &Buffer, change: i32) {
        let parts = [self.terms.var(buffer.count), self.terms.int(change)];
        let count = self.terms.sum(parts);
        self.set_buffer(buffer.count, count);
    }

    fn set_buffer(&mut self, var: VarId, term: TermId) {
        self.written.insert((Scope::Shared, var), Number { term, bounds: Interval::ALL });
    }

    fn scope_of(&self, thread: ThreadId) -> Scope {
        let mover = self.movers.iter().position(|(mover, _)| *mover == thread);
        mover.map_or(Scope::Thread(thread), |mover| Scope::Mover(mover as u32))
    }

    fn current(&mut self, scope: Scope, var: VarId, bounds: Interval) -> Number {
        self.written.get(&(scope, var)).copied().unwrap_or_else(|| Number { term: self.terms.read(scope, var), bounds })
    }

    /// The variable, and for an array the checked index, which is zero if none is written.
    fn locate(&mut self, place: &Place) -> Result<(Variable, Option<Number>)> {
        let (symbols, name) = (self.symbols, place.name);
        let variable = *match place.process {
            Some(process) => symbols.process(symbols.thread(process)?).locals.find(name)?,
            None => match self.process.and_then(|thread| symbols.process(thread).locals.get(name)) {
                Some(local) => local,
                None => symbols.globals.find(name)?,
            },
        };
        match (variable.length, &place.index) {
            (None, None) => Ok((variable, None)),
            (None, Some(_)) => Err(name.error(format!("`{}` is not an array", name.text))),
            (Some(length), index) => {
                let index = self.number(index.as_ref().unwrap_or(&Expr::Literal(0)))?;
                let inside = index.within(self.terms, Interval::new(0, i128::from(length) - 1));
                self.check(inside, "index out of bounds");
                Ok((variable, Some(index)))
            }
        }
    }
}
