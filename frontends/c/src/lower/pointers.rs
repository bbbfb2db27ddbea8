//! A pointer is a target, and an offset that counts the target's cells.

use std::collections::BTreeSet;

use itertools::Itertools;
use tribunal_ir::{TermId, Terms};

use super::Lowering;
use super::arithmetic::Scalar;
use super::expressions::Value;
use super::knowledge::{FOREIGN, NUMBER, Target, TargetId, UNSET};
use crate::expr::{Expr, Operator};
use crate::types::{Integer, Type};

pub const TARGET: Integer = Integer::new(24, false);

#[derive(Clone)]
pub struct Pointer {
    pub target: Scalar,
    pub offset: Scalar,
    /// The target is one of these.
    pub targets: BTreeSet<TargetId>,
}

impl Pointer {
    pub fn choose(terms: &mut Terms, condition: TermId, then: Pointer, otherwise: Pointer) -> Pointer {
        Pointer {
            target: Scalar::choose(terms, condition, then.target, otherwise.target),
            offset: Scalar::choose(terms, condition, then.offset, otherwise.offset),
            targets: &then.targets | &otherwise.targets,
        }
    }
}

impl Lowering<'_> {
    pub(super) fn pointer(&mut self, expr: &Expr) -> Pointer {
        match self.value(expr) {
            Value::Pointer(pointer) => pointer,
            Value::Number(_) => unreachable!("conversions are explicit"),
        }
    }

    pub(super) fn pointer_to(&mut self, id: TargetId) -> Pointer {
        Pointer { target: self.constant(TARGET, id), offset: self.constant(Integer::OFFSET, 0), targets: [id].into() }
    }

    /// Null, or a pointer from outside.
    pub(super) fn any_pointer(&mut self, name: Option<String>) -> Value {
        let target = self.any_number(name, Integer::BOOL, TARGET);
        Value::Pointer(Pointer { target, targets: [NUMBER, FOREIGN].into(), ..self.pointer_to(NUMBER) })
    }

    pub(super) fn points_to_any(&mut self, pointer: &Pointer, test: impl Fn(&Self, TargetId) -> bool) -> TermId {
        let wanted = Vec::from_iter(pointer.targets.iter().copied().filter(|id| test(self, *id)));
        if wanted.len() == pointer.targets.len() {
            return Terms::TRUE;
        }
        let cases = Vec::from_iter(wanted.into_iter().map(|id| self.equals(pointer.target, TARGET, id)));
        self.model.terms.or(cases)
    }

    /// Each target that it may have, and when. A pointer that has none stops the thread.
    pub(super) fn followed(&mut self, pointer: &Pointer) -> Vec<(TermId, Target)> {
        let is_number = self.points_to_any(pointer, |_, id| id == NUMBER);
        let is_zero = self.equals(pointer.offset, Integer::OFFSET, 0);
        let is_null = self.model.terms.and([is_number, is_zero]);
        let is_other = self.model.terms.not(is_null);
        self.require(is_other, "the use of a null pointer");
        let is_unknown = self.points_to_any(pointer, |_, id| id <= UNSET);
        self.cut_if(is_unknown, "what lies behind a pointer that the program has not set to an object");
        let ids = Vec::from_iter(pointer.targets.iter().copied().filter(|id| *id > UNSET));
        let case = |id: &TargetId| {
            let when = if ids.len() == 1 { Terms::TRUE } else { self.equals(pointer.target, TARGET, *id) };
            Some((when, self.known.target(*id)?.clone()))
        };
        ids.iter().filter_map(case).collect()
    }

    pub(super) fn moved(&mut self, expr: &Expr, distance: &Expr) -> Pointer {
        let (pointer, distance) = (self.pointer(expr), self.offset(distance));
        let moves = distance.truth(&mut self.model.terms);
        let stride = self.only_if(moves, |this| this.stride(&pointer, &expr.ty));
        // As a bit-vector, so long a way could wrap around into the object.
        if self.known.needs_words && !matches!(expr.ty.pointee().and_then(Type::cells), Some(1)) {
            let [middle, end] = [1u64 << 32, 1 << 33].map(|it| self.constant(Integer::OFFSET, it));
            let shifted = self.exact(Operator::Add, distance, middle);
            let is_near = self.is_below(Integer::OFFSET, shifted, end);
            let is_far = self.model.terms.not(is_near);
            self.cut_if(is_far, "a step over billions of arrays");
        }
        let distance = self.exact(Operator::Multiply, distance, stride);
        Pointer { offset: self.exact(Operator::Add, pointer.offset, distance), ..pointer }
    }

    /// How many of its target's cells one step of a pointer of this type covers.
    fn stride(&mut self, pointer: &Pointer, ty: &Type) -> Scalar {
        let pointee = ty.pointee().expect("it is a pointer");
        let is_stray = self.points_to_any(pointer, |this, id| match this.known.target(id) {
            Some(Target::Object(root, path)) => {
                this.is_scattered(*root, path) || !this.type_at(*root, path).cell().is_alike(pointee.cell())
            }
            _ => true,
        });
        self.cut_if(is_stray, "arithmetic on a pointer that is not into one array of its type");
        self.cells(pointee)
    }

    pub(super) fn of_pointers(&mut self, operator: Operator, left: &Expr, right: &Expr) -> Scalar {
        let (a, b) = (self.pointer(left), self.pointer(right));
        let is_disjoint = a.targets.is_disjoint(&b.targets);
        let same_target = if is_disjoint { Terms::FALSE } else { a.target.equal(&mut self.model.terms, b.target) };
        if operator == Operator::Equal {
            self.cut_unknown_comparisons(&a, &b);
            self.cut_unknown_comparisons(&b, &a);
            let same_offset = a.offset.equal(&mut self.model.terms, b.offset);
            let same = self.model.terms.and([same_target, same_offset]);
            return self.number_of_truth(Integer::INT, same);
        }
        let (apart, stride) = (self.model.terms.not(same_target), self.stride(&a, &left.ty));
        self.cut_if(apart, "the distance between two objects");
        if operator == Operator::Less {
            let holds = self.arithmetic.less(&mut self.model.terms, Integer::OFFSET, a.offset, b.offset);
            return self.number_of_truth(Integer::INT, holds);
        }
        let cells = self.exact(Operator::Subtract, a.offset, b.offset);
        self.exact(Operator::Divide, cells, stride)
    }

    /// Two targets may be at one address if one is unknown, if one is part of the other, or if one ends at the other.
    fn cut_unknown_comparisons(&mut self, a: &Pointer, b: &Pointer) {
        let has_offsets = [a, b].map(|pointer| pointer.offset.truth(&mut self.model.terms));
        for (&own, &other) in a.targets.iter().cartesian_product(&b.targets).filter(|it| it.0 != it.1 || *it.0 <= UNSET)
        {
            let is_doubtful = match (own, other, self.known.target(own), self.known.target(other)) {
                (FOREIGN, NUMBER, ..) => has_offsets[1],
                (UNSET | FOREIGN, ..) => Terms::TRUE,
                (.., Some(Target::Object(root, outer)), Some(Target::Object(same, inner))) if root == same => {
                    let may_end_there = if self.is_scattered(*root, outer) { Terms::FALSE } else { has_offsets[0] };
                    if inner.starts_with(outer) { Terms::TRUE } else { may_end_there }
                }
                _ => continue,
            };
            let parts =
                [self.points_to_any(a, |_, id| id == own), self.points_to_any(b, |_, id| id == other), is_doubtful];
            let all = self.model.terms.and(parts);
            self.cut_if(all, "whether these pointers are equal");
        }
    }
}
