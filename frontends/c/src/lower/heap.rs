//! `malloc` and `free`. Each call in the code has an object of its own.

use tribunal_ir::{TermId, Terms};

use super::Lowering;
use super::arithmetic::Scalar;
use super::expressions::Value;
use super::knowledge::{NUMBER, Part, Root, Size, Target};
use super::pointers::Pointer;
use crate::code::{Line, Storage, VariableId};
use crate::expr::{Expr, Operator, Place};
use crate::types::Integer;

const BAD_FREE: &str = "a `free` of what is not allocated";

impl Lowering<'_> {
    pub(super) fn allocate(&mut self, line: &Line, target: &Place, object: VariableId, cells: &Expr) {
        let (length, may_repeat) = (self.offset(cells), self.may_repeat(line));
        let zero = self.constant(Integer::OFFSET, 0);
        let is_vast = self.arithmetic.less(&mut self.model.terms, Integer::OFFSET, length, zero);
        self.cut_if(is_vast, "an object that fills half of all memory");
        let size = match cells.as_constant().and_then(|cells| u64::try_from(cells).ok()) {
            Some(1) if may_repeat => Size::Pool,
            known => known.map_or(Size::Variable, Size::Fixed),
        };
        let root = Root::Heap(self.step.point.context, object, size);
        let id = self.known.target_id(Target::Object(root, Vec::new()));
        let mut pointer = self.pointer_to(id);
        if size == Size::Pool {
            pointer.offset = self.read_number(root, &Part::Length);
            let count = self.exact(Operator::Add, pointer.offset, length);
            self.write_number(root, &Part::Length, count);
        } else if may_repeat {
            let is_made = self.read_number(root, &Part::IsMade).truth(&mut self.model.terms);
            self.cut_if(is_made, "a second array from one call of `malloc`");
            let made = self.constant(Integer::BOOL, 1);
            self.write_number(root, &Part::IsMade, made);
        }
        if size == Size::Variable {
            self.write_number(root, &Part::Length, length);
        }
        let is_zeroed = matches!(self.code.variables[object].storage, Storage::Heap { is_zeroed: true, .. });
        self.renew(root, (size == Size::Pool).then_some(pointer.offset), is_zeroed);
        self.assign(target, Value::Pointer(pointer));
    }

    pub(super) fn free(&mut self, pointer: &Expr) {
        let pointer = self.pointer(pointer);
        let (is_number, is_start) =
            (self.points_to_any(&pointer, |_, id| id == NUMBER), self.equals(pointer.offset, Integer::OFFSET, 0));
        let is_null = self.model.terms.and([is_number, is_start]);
        let is_other = self.model.terms.not(is_null);
        self.only_if(is_other, |this| {
            for (when, target) in this.followed(&pointer) {
                this.only_if(when, |this| this.release(target, &pointer, is_start));
            }
        });
    }

    fn release(&mut self, target: Target, pointer: &Pointer, is_start: TermId) {
        match target {
            Target::Object(Root::Heap(..), path) if !path.is_empty() => self.cut("a `free` of a member"),
            Target::Object(root @ Root::Heap(_, id, size), _)
                if matches!(self.code.variables[id].storage, Storage::Heap { is_on_stack: false, .. }) =>
            {
                self.require(if size == Size::Pool { Terms::TRUE } else { is_start }, BAD_FREE);
                self.require_allocated(root, pointer.offset, BAD_FREE);
                let freed = Value::Number(self.constant(Integer::BOOL, 1));
                self.write(root, &Part::IsFreed, pointer.offset, self.step.within, &freed);
            }
            _ => self.require(Terms::FALSE, BAD_FREE),
        }
    }

    pub(super) fn require_allocated(&mut self, root: Root, block: Scalar, error: &'static str) {
        let Value::Number(is_freed) = self.read(root, &Part::IsFreed, block) else { unreachable!("it is a flag") };
        let is_allocated = self.equals(is_freed, Integer::BOOL, 0);
        self.require(is_allocated, error);
    }
}
