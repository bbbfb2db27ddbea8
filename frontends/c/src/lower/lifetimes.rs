//! The values with which objects begin.

use tribunal_ir::{Scope, TermId, Terms};

use super::Lowering;
use super::arithmetic::Scalar;
use super::expressions::Value;
use super::knowledge::{Part, Root, UNSET};
use super::step::{Choice, Step};
use crate::code::{Instruction, VariableId};
use crate::types::Integer;

impl Lowering<'_> {
    pub(super) fn declare(&mut self, variable: VariableId, is_zeroed: bool) {
        let root = self.root(variable);
        if self.known.has(root, &Part::Length) {
            let cells = self.cells(&self.code.variables[variable].ty);
            self.write_number(root, &Part::Length, cells);
        }
        self.renew(root, None, is_zeroed);
    }

    /// Gives zero or any value to the parts that the program uses: of the whole object, or of one of its cells.
    pub(super) fn renew(&mut self, root: Root, block: Option<Scalar>, is_zeroed: bool) {
        for part in Vec::from_iter(self.known.parts.get(&root).into_iter().flat_map(|parts| parts.keys().cloned())) {
            let Part::Member(path) = &part else { continue };
            let (ty, spread) = (self.type_at(root, path).cell().clone(), self.spread(root, path));
            let slot = self.slot(root, &part);
            let is_single = slot.is_scalar || block.is_some() && spread == 1;
            // Threads are mostly searched state by state, which could not try all values of what is never read.
            let is_put_off =
                self.code.has_threads && !(slot.is_scalar && slot.scope != Scope::Shared) && ty.integer().is_some();
            if is_put_off && (!is_zeroed || self.known.has(root, &Part::IsUnset(path.clone()))) {
                let flag = Value::Number(self.constant(Integer::BOOL, u8::from(!is_zeroed)));
                self.renew_part(root, &Part::IsUnset(path.clone()), block, is_single, Some(flag));
            }
            let value = match ty.integer() {
                _ if is_zeroed || is_put_off => Some(self.zero(&ty)),
                None if slot.is_scalar => Some(self.any_pointer(None)),
                None => Some(Value::Pointer(self.pointer_to(UNSET))),
                Some(ty) => is_single.then(|| Value::Number(self.any_number(None, ty, ty))),
            };
            self.renew_part(root, &part, block, is_single, value);
        }
    }

    /// With no value, all its cells get any.
    fn renew_part(&mut self, root: Root, part: &Part, block: Option<Scalar>, is_single: bool, value: Option<Value>) {
        let offset = block.unwrap_or_else(|| self.constant(Integer::OFFSET, 0));
        match value {
            Some(value) if is_single => self.write(root, part, offset, Terms::TRUE, &value),
            // The cells of a pool that are not yet in use need no new values after its first allocation.
            value => {
                let is_first = self.equals(offset, Integer::OFFSET, 0);
                self.fill(root, part, is_first, value);
            }
        }
    }

    fn fill(&mut self, root: Root, part: &Part, when: TermId, value: Option<Value>) {
        let (cells, slot) = (value.map(|value| self.admit(root, part, &value)), self.slot(root, part));
        self.note_access(&slot);
        for (position, &(var, _)) in slot.vars.iter().enumerate() {
            let new = if let Some(cells) = &cells {
                self.filled(var, cells[position])
            } else {
                self.known.widen(root, part, |it| it.is_scrambled = true);
                let choice = self.model.terms.declare("*", self.model.terms.variable(var).sort.clone());
                self.step.choices.push(Choice { var: choice, fits: Terms::TRUE, is_input: false });
                self.model.terms.var(choice)
            };
            let old = self.current(slot.scope, var);
            self.step.writes.insert((slot.scope, var), self.model.terms.ite(when, new, old));
        }
    }

    /// Runs the initialisers of the parts that the program uses.
    pub(super) fn initialise_statics(&mut self) {
        self.step = Step { is_initial: true, ..self.step.clone() };
        for line in &self.code.start.lines {
            let Instruction::Assign(place, value) = &line.instruction else { continue };
            self.step.extents = vec![line.extent.clone()];
            let mut cells = self.locate(place, false);
            cells.retain(|cell| self.known.has(cell.root, &Part::Member(cell.path.clone())));
            if !cells.is_empty() {
                let value = self.value(value);
                self.store_in(&cells, &value);
            }
        }
        for initial in &mut self.model.initial_values {
            initial.value = self.step.writes.get(&(initial.scope, initial.var)).copied().unwrap_or(initial.value);
        }
    }
}
