//! Local simplification at construction. Each rewrite looks only at a term and its operands.

use dashu_int::IBig;
use rustc_hash::FxHashSet;

use crate::{Op, Sort, SortError, TermId, Terms, Value};

/// Longer operand lists are not spliced into their parent, which keeps long chains linear.
const SPLICE_LIMIT: usize = 16;
/// How many writes a read looks through.
const LOOK_THROUGH_LIMIT: usize = 256;

impl Terms {
    /// A term equivalent to `op(operands)`, with constants folded.
    ///
    /// # Panics
    /// If the operands do not fit the operator.
    pub fn apply(&mut self, op: Op, operands: &[TermId]) -> TermId {
        self.try_apply(op, operands).unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn try_apply(&mut self, op: Op, operands: &[TermId]) -> Result<TermId, SortError> {
        self.sort_of(&op, operands)?;
        self.fold(&op, operands).map_or_else(|| self.intern(op, operands), Ok)
    }

    fn fold(&mut self, op: &Op, operands: &[TermId]) -> Option<TermId> {
        if let Some(value) = self.fold_constants(op, operands) {
            return Some(self.constant(value));
        }
        match (op, operands) {
            (Op::Not, &[a]) | (Op::Neg, &[a]) | (Op::BvNot, &[a]) if self.op(a) == op => Some(self.operands(a)[0]),
            (Op::And | Op::Or, _) => Some(self.fold_connective(op, operands)),
            (Op::Ite, &[condition, then, otherwise]) => self.fold_ite(condition, then, otherwise),
            (Op::Eq | Op::Le | Op::BvUle | Op::BvSle, [a, b]) if a == b => Some(Terms::TRUE),
            (Op::Lt | Op::BvUlt | Op::BvSlt, [a, b]) if a == b => Some(Terms::FALSE),
            (Op::Eq, &[a, b]) => self.fold_equality(a, b),
            (Op::Add | Op::Mul, [first, ..]) if *self.sort(*first) == Sort::Int => Some(self.fold_chain(op, operands)),
            (Op::Sub, &[a, b]) if self.is_int(b, 0) => Some(a),
            (Op::Div | Op::Quot, &[a, b]) if self.is_int(b, 1) => Some(a),
            (Op::ZeroExtend(0) | Op::SignExtend(0), &[a]) => Some(a),
            (Op::IntToBv(width), &[a]) if matches!(self.op(a), Op::UnsignedToInt | Op::SignedToInt) => {
                Some(self.operands(a)[0]).filter(|word| *self.sort(*word) == Sort::BitVec(*width))
            }
            (Op::Select, &[array, index]) => Some(self.fold_select(array, index)),
            (Op::NameOf, &[a]) if *self.op(a) == Op::Leaf => Some(self.operands(a)[0]),
            (Op::First | Op::Second, &[a]) if matches!(self.op(a), Op::Node(_)) => {
                self.operands(a).get(usize::from(*op == Op::Second)).copied()
            }
            (Op::ForallIn(_), [_, _, Terms::TRUE]) => Some(Terms::TRUE),
            (Op::Forall(_), &[body @ (Terms::TRUE | Terms::FALSE)]) => Some(body),
            _ => None,
        }
    }

    fn fold_constants(&self, op: &Op, operands: &[TermId]) -> Option<Value> {
        // A constant would copy every cell, where these terms share them.
        if operands.is_empty() || matches!(op, Op::Store | Op::Fill(_) | Op::Leaf | Op::Node(_)) {
            return None;
        }
        let values: Option<Vec<Value>> = operands.iter().map(|operand| self.as_const(*operand).cloned()).collect();
        op.compute(&values?)
    }

    fn is_int(&self, term: TermId, wanted: i64) -> bool {
        self.as_const(term) == Some(&Value::int(wanted))
    }

    fn spliced(&self, op: &Op, operands: &[TermId]) -> Vec<TermId> {
        let mut flat = Vec::with_capacity(operands.len());
        for &operand in operands {
            match self.operands(operand) {
                inner if self.op(operand) == op && inner.len() < SPLICE_LIMIT => flat.extend(inner),
                _ => flat.push(operand),
            }
        }
        flat
    }

    fn join(&mut self, op: &Op, operands: &[TermId], neutral: TermId) -> TermId {
        match operands {
            [] => neutral,
            [only] => *only,
            _ => self.intern(op.clone(), operands).expect("the operands were checked"),
        }
    }

    fn fold_connective(&mut self, op: &Op, operands: &[TermId]) -> TermId {
        let (neutral, absorbing) = (Terms::bool(*op == Op::And), Terms::bool(*op == Op::Or));
        let (mut seen, mut kept) = (FxHashSet::default(), self.spliced(op, operands));
        kept.retain(|operand| *operand != neutral && seen.insert(*operand));
        let has_complement = |term: &TermId| *self.op(*term) == Op::Not && seen.contains(&self.operands(*term)[0]);
        if seen.contains(&absorbing) || kept.iter().any(has_complement) {
            return absorbing;
        }
        self.join(op, &kept, neutral)
    }

    fn fold_ite(&mut self, condition: TermId, then: TermId, otherwise: TermId) -> Option<TermId> {
        Some(match (condition, then, otherwise) {
            (Terms::TRUE, ..) => then,
            (Terms::FALSE, ..) => otherwise,
            _ if then == otherwise => then,
            (_, Terms::TRUE, _) => self.or([condition, otherwise]),
            (_, _, Terms::FALSE) => self.and([condition, then]),
            (_, _, Terms::TRUE) => self.implies(condition, then),
            (_, Terms::FALSE, _) => {
                let negated = self.not(condition);
                self.and([negated, otherwise])
            }
            _ => return None,
        })
    }

    fn fold_equality(&mut self, a: TermId, b: TermId) -> Option<TermId> {
        let [left, right] = [a, b].map(|side| (self.op(side), self.operands(side).len()));
        if [left, right].iter().all(|side| matches!(side.0, Op::Leaf | Op::Node(_))) && left != right {
            return Some(Terms::FALSE);
        }
        let (term, constant) = if self.as_const(a).is_some() { (b, a) } else { (a, b) };
        let value = self.as_const(constant)?;
        match (value, self.op(term), self.operands(term)) {
            (Value::Bool(true), ..) => Some(term),
            (Value::Bool(false), ..) => Some(self.not(term)),
            // Undoes a frontend's encoding of a truth value as a number.
            (_, Op::Ite, &[condition, then, otherwise]) => {
                let (then, otherwise) = (self.as_const(then)?.equals(value), self.as_const(otherwise)?.equals(value));
                Some(self.ite(condition, Terms::bool(then), Terms::bool(otherwise)))
            }
            _ => None,
        }
    }

    /// Gathers the constants of an integer sum (last) or product (first).
    fn fold_chain(&mut self, op: &Op, operands: &[TermId]) -> TermId {
        let is_sum = *op == Op::Add;
        let neutral = if is_sum { IBig::ZERO } else { IBig::ONE };
        let mut total = neutral.clone();
        let mut kept = self.spliced(op, operands);
        kept.retain(|operand| {
            let constant = self.as_const(*operand).and_then(Value::as_int);
            constant.map(|value| total = if is_sum { &total + value } else { &total * value }).is_none()
        });
        let constant = self.int(total.clone());
        if !is_sum && total.is_zero() {
            return constant;
        }
        if total != neutral {
            kept.insert(if is_sum { kept.len() } else { 0 }, constant);
        }
        self.join(op, &kept, constant)
    }

    fn fold_select(&mut self, mut array: TermId, index: TermId) -> TermId {
        let known = self.as_const(index).cloned();
        let position = known.as_ref().and_then(Value::as_int).map(|n| usize::try_from(n).unwrap_or(usize::MAX));
        let is_other = |written: Option<&Value>| known.as_ref().zip(written).is_some_and(|(a, b)| !a.equals(b));
        let in_bounds = match (self.sort(array), position) {
            (Sort::Vector { len, element }, Some(position)) if position >= *len as usize => {
                return self.constant(element.default_value());
            }
            (Sort::Vector { .. }, None) => false,
            _ => true,
        };
        for _ in 0..LOOK_THROUGH_LIMIT {
            match (self.op(array), self.operands(array)) {
                (Op::Store, &[_, written, value]) if written == index && in_bounds => return value,
                (Op::Store, &[earlier, written, _]) if is_other(self.as_const(written)) => array = earlier,
                (Op::Fill(_), &[cell]) if in_bounds => return cell,
                (Op::Vector, cells) if let Some(position) = position => return cells[position],
                _ => break,
            }
        }
        match self.fold_constants(&Op::Select, &[array, index]) {
            Some(value) => self.constant(value),
            None => self.intern(Op::Select, &[array, index]).expect("the operands were checked"),
        }
    }
}
