//! The variables of the model that hold the parts of objects.

use tribunal_ir::{Assignment, Op, Scope, Sort, Span, TermId, Terms, VarId, Variable};
use tribunal_syntax::Interval;

use super::Lowering;
use super::arithmetic::Scalar;
use super::expressions::Value;
use super::knowledge::{Contents, NUMBER, Origin, Part, Root, Size, UNSET, learn};
use super::pointers::{Pointer, TARGET};
use crate::code::Storage;
use crate::types::{Integer, Type};

/// Longer arrays are left to the solver's theory. Threads are mostly searched state by state, which needs vectors.
const MAX_VECTOR: u64 = 32;
const MAX_VECTOR_WITH_THREADS: u64 = 1024;

#[derive(Clone)]
pub struct Slot {
    pub scope: Scope,
    /// One for an integer. For a pointer its target, and its offset unless that is always zero.
    pub vars: Vec<(VarId, Integer)>,
    pub is_pointer: bool,
    pub is_scalar: bool,
}

impl Lowering<'_> {
    fn storage(&self, root: Root) -> Storage {
        match root {
            Root::Variable(_, id) | Root::Heap(_, id, _) => self.code.variables[id].storage,
            _ => Storage::Static,
        }
    }

    /// An object is a local for as long as only the procedure that owns it is seen to use it.
    fn is_global(&mut self, root: Root) -> bool {
        let (Root::Variable(context, id) | Root::Heap(context, id, _)) = root else { return true };
        let (owner, variable) = (self.known.host(context), &self.code.variables[id]);
        let is_in_procedure = matches!(self.known.contexts[owner].origin, Origin::Procedure(_));
        match variable.storage {
            Storage::Static | Storage::External => return true,
            Storage::Heap { .. } if is_in_procedure => return true,
            Storage::Heap { .. } => {}
            _ if !variable.escapes => return false,
            _ if is_in_procedure => _ = learn(&mut self.known.lenders, owner, &mut self.known.has_grown),
            _ => {}
        }
        if self.known.host(self.step.point.context) != owner {
            learn(&mut self.known.lent, root, &mut self.known.has_grown);
        }
        self.known.lent.contains(&root)
    }

    fn name(&self, root: Root, part: &Part) -> (String, Span) {
        let (mut name, span) = match root {
            Root::Variable(_, id) => (self.code.distinct_name(id), self.span(&self.code.variables[id].extent)),
            Root::Heap(_, id, _) => {
                let span = self.span(&self.code.variables[id].extent);
                (format!("heap_{}", span.line), span)
            }
            Root::Stage(thread) => (format!("stage_{thread}"), Span::default()),
            Root::Argument(thread) => (format!("argument_{thread}"), Span::default()),
            Root::Result(thread) => (format!("result_{thread}"), Span::default()),
            Root::Atomic => ("atomic".into(), Span::default()),
        };
        match part {
            Part::Member(path) | Part::IsUnset(path) => (0..path.len()).for_each(|depth| {
                let field = &self.code.fields(self.type_at(root, &path[..depth]).cell())[path[depth]].0;
                name.extend([".", field].into_iter().filter(|_| !field.is_empty()));
            }),
            Part::Length => name = format!("length({name})"),
            Part::IsMade => name = format!("made({name})"),
            Part::IsFreed => name = format!("freed({name})"),
        }
        (if let Part::IsUnset(_) = part { format!("unset({name})") } else { name }, span)
    }

    pub(super) fn slot(&mut self, root: Root, part: &Part) -> Slot {
        let scope = if self.is_global(root) { Scope::Shared } else { Scope::Mover(0) };
        if let Some(slot) = self.slots.get(&(root, part.clone())) {
            return slot.clone();
        }
        let (size, storage) = (self.size(root), self.storage(root));
        let cells = match (part, size) {
            (Part::Member(path) | Part::IsUnset(path), Size::Fixed(cells)) => {
                cells.checked_mul(self.spread(root, path))
            }
            (Part::Member(_) | Part::IsUnset(_), _) | (Part::IsFreed, Size::Pool) => None,
            _ => Some(1),
        };
        let ty = match part {
            Part::Member(path) => self.type_at(root, path),
            Part::Length => Type::OFFSET,
            _ => Type::Integer(Integer::BOOL),
        };
        let is_pointer = ty.cell().pointee().is_some();
        let contents = self.known.widen(root, part, |it| match storage {
            Storage::Static if is_pointer => _ = it.targets.insert(NUMBER),
            Storage::External if is_pointer => _ = it.targets.insert(UNSET),
            Storage::External => it.is_scrambled = true,
            _ => {}
        });
        let (name, span) = self.name(root, part);
        let mut fields = vec![(name.clone(), ty.cell().integer().unwrap_or(TARGET))];
        fields.extend(contents.has_offsets.then(|| (format!("offset({name})"), Integer::OFFSET)));
        let mut slot = Slot { scope, vars: Vec::new(), is_pointer, is_scalar: cells == Some(1) };
        for (name, ty) in fields {
            let variable = Variable { name, sort: self.sort(ty, cells), signed: ty.signed };
            let var = self.model.terms.try_declare(variable).expect("its size is bounded");
            let is_own = matches!(root, Root::Variable(..) | Root::Heap(..)) && storage != Storage::Temporary;
            self.model.legend.hidden.extend((!is_own || is_pointer || !matches!(part, Part::Member(_))).then_some(var));
            self.model.declarations.push((var, span));
            slot.vars.push((var, ty));
            self.house(root, scope, var, ty, is_pointer);
        }
        self.slots.entry((root, part.clone())).or_insert(slot).clone()
    }

    fn sort(&self, ty: Integer, cells: Option<u64>) -> Sort {
        let (own, most) =
            (self.arithmetic.sort(ty), if self.code.has_threads { MAX_VECTOR_WITH_THREADS } else { MAX_VECTOR });
        match cells {
            Some(1) => own,
            Some(cells) if (2..=most).contains(&cells) => Sort::vector(cells as u32, own),
            _ => Sort::array(self.arithmetic.sort(Integer::OFFSET), own.carrier()),
        }
    }

    /// Lists a new variable with its owner, and gives a global its first value.
    fn house(&mut self, root: Root, scope: Scope, var: VarId, ty: Integer, is_pointer: bool) {
        if let (Root::Variable(context, _) | Root::Heap(context, ..), Scope::Mover(_)) = (root, scope) {
            let procedure = self.host_procedure(self.known.host(context));
            return self.model.procedures[procedure].locals.push(var);
        }
        self.model.globals.push(var);
        let is_external = self.storage(root) == Storage::External;
        if is_external && !is_pointer {
            let term = self.model.terms.var(var);
            let fits = if *self.model.terms.sort(term) == Sort::Int {
                self.arithmetic.fits(&mut self.model.terms, term, ty)
            } else {
                Terms::TRUE
            };
            self.model.initial_constraint = self.model.terms.and([self.model.initial_constraint, fits]);
        } else {
            let cell = self.constant(ty, if is_external && ty == TARGET { UNSET } else { 0 });
            let value = self.filled(var, cell.term());
            self.model.initial_values.push(Assignment { scope, var, value });
        }
    }

    pub(super) fn filled(&mut self, var: VarId, cell: TermId) -> TermId {
        let sort = self.model.terms.variable(var).sort.carrier();
        if sort.index_and_element().is_some() { self.model.terms.apply(Op::Fill(sort), &[cell]) } else { cell }
    }

    pub(super) fn current(&mut self, scope: Scope, var: VarId) -> TermId {
        match self.step.writes.get(&(scope, var)) {
            Some(written) => *written,
            None if self.step.is_initial => {
                self.model.terms.constant(self.model.terms.variable(var).sort.default_value())
            }
            None => self.model.terms.read(scope, var),
        }
    }

    /// A vector's index is an integer, so a bit-vector picks its cell by comparisons.
    fn index(&mut self, whole: TermId, offset: Scalar) -> TermId {
        match *self.model.terms.sort(whole) {
            Sort::Vector { len, .. } if *self.model.terms.sort(offset.term()) != Sort::Int => {
                (1..len).fold(self.model.terms.int(0), |other, position| {
                    let (is_own, own) =
                        (self.equals(offset, Integer::OFFSET, position), self.model.terms.int(position));
                    self.model.terms.ite(is_own, own, other)
                })
            }
            _ => offset.term(),
        }
    }

    fn cell(&mut self, slot: &Slot, var: VarId, offset: Scalar) -> TermId {
        let whole = self.current(slot.scope, var);
        if slot.is_scalar {
            return whole;
        }
        let index = self.index(whole, offset);
        self.model.terms.select(whole, index)
    }

    pub(super) fn read(&mut self, root: Root, part: &Part, offset: Scalar) -> Value {
        let slot = self.slot(root, part);
        self.note_access(&slot);
        let (var, ty) = slot.vars[0];
        if let Some(value) = self.step.values.get(&var) {
            return value.clone();
        }
        let (term, Contents { targets, is_scrambled, .. }) =
            (self.cell(&slot, var, offset), self.known.widen(root, part, |_| ()));
        if !slot.is_pointer {
            // No guard can say of all its cells that they are values of the type.
            let number = self.arithmetic.stored(term, ty);
            if is_scrambled && !slot.is_scalar && number.number.bounds != Interval::ALL {
                let fits = self.arithmetic.fits(&mut self.model.terms, term, ty);
                self.assume(fits);
            }
            return Value::Number(number);
        }
        let mut pointer = self.pointer_to(targets.first().copied().unwrap_or(NUMBER));
        if targets.len() > 1 {
            pointer.target = self.arithmetic.stored(term, TARGET);
        }
        if let Some(&(var, _)) = slot.vars.get(1) {
            pointer.offset = Scalar::unbounded(self.cell(&slot, var, offset));
        }
        Value::Pointer(Pointer { targets, ..pointer })
    }

    /// Of a part that is one integer.
    pub(super) fn read_number(&mut self, root: Root, part: &Part) -> Scalar {
        let zero = self.constant(Integer::OFFSET, 0);
        let Value::Number(number) = self.read(root, part, zero) else { unreachable!("it is no pointer") };
        number
    }

    pub(super) fn write_number(&mut self, root: Root, part: &Part, number: Scalar) {
        let zero = self.constant(Integer::OFFSET, 0);
        self.write(root, part, zero, Terms::TRUE, &Value::Number(number));
    }

    /// The terms for a slot's variables, once it is known to hold such a value.
    pub(super) fn admit(&mut self, root: Root, part: &Part, value: &Value) -> Vec<TermId> {
        match value {
            Value::Number(number) => vec![number.term()],
            Value::Pointer(Pointer { target, offset, targets }) => {
                let has_offset = !offset.is_zero(&self.model.terms);
                self.known.widen(root, part, |it| {
                    it.targets.extend(targets);
                    it.has_offsets |= has_offset;
                });
                vec![target.term(), offset.term()]
            }
        }
    }

    pub(super) fn write(&mut self, root: Root, part: &Part, offset: Scalar, when: TermId, value: &Value) {
        let (terms, slot) = (self.admit(root, part, value), self.slot(root, part));
        self.note_access(&slot);
        for (&(var, _), term) in slot.vars.iter().zip(terms) {
            let (whole, old) = (self.current(slot.scope, var), self.cell(&slot, var, offset));
            let (cell, index) = (self.model.terms.ite(when, term, old), self.index(whole, offset));
            let new = if slot.is_scalar { cell } else { self.model.terms.store(whole, index, cell) };
            self.step.writes.insert((slot.scope, var), new);
        }
        self.step.values.remove(&slot.vars[0].0);
        self.step.values.extend((slot.is_scalar && when == Terms::TRUE).then(|| (slot.vars[0].0, value.clone())));
    }
}
