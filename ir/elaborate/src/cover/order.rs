//! Reasoning about truth values and the order of names, without a solver.
//!
//! What it does not understand is an opaque proposition.

use tribunal_ir::symbolic::Graph;
use tribunal_ir::{Op, Sort, TermId, Terms};

/// A consistent conjunction of literals.
#[derive(Clone, Default)]
pub struct Case {
    graph: Graph,
}

/// A formula and the truth value that it must have.
type Goal = (TermId, bool);

/// Cases that together include every model of the formula.
pub fn cases(terms: &Terms, formula: TermId) -> impl Iterator<Item = Case> {
    let mut open = vec![(Case::default(), vec![(formula, true)])];
    std::iter::from_fn(move || {
        while let Some((mut case, mut goals)) = open.pop() {
            loop {
                let Some((term, truth)) = goals.pop() else { return Some(case) };
                let is_consistent = case.assume(terms, term, truth, &mut goals, &mut open);
                if !is_consistent {
                    break;
                }
            }
        }
        None
    })
}

impl Case {
    /// Whether the literal surely holds, with `rename` applied to its leaves.
    pub fn implies(&self, terms: &Terms, literal: TermId, rename: impl Fn(TermId) -> TermId) -> bool {
        let (atom, truth) = match terms.op(literal) {
            Op::Not => (terms.operands(literal)[0], false),
            _ => (literal, true),
        };
        match (terms.op(atom), terms.operands(atom)) {
            (Op::Var(..), _) => self.graph.truths.get(&rename(atom)) == Some(&truth),
            (op, &[a, b]) if is_point(terms, a) && is_point(terms, b) => {
                let (a, b) = (rename(a), rename(b));
                let precedes = |low, high, strictly| self.precedes(low, high, strictly);
                match (op, truth) {
                    (Op::Lt | Op::Le, true) => precedes(a, b, *op == Op::Lt),
                    (Op::Lt | Op::Le, false) => precedes(b, a, *op == Op::Le),
                    (Op::Eq, true) => precedes(a, b, false) && precedes(b, a, false),
                    (Op::Eq, false) => precedes(a, b, true) || precedes(b, a, true),
                    _ => false,
                }
            }
            _ => false,
        }
    }

    /// Makes a constant or a variable comparable with the others. It adds no knowledge. Once the graph is
    /// full, comparisons of further points are forgotten.
    pub fn mention(&mut self, terms: &Terms, point: TermId) -> Option<usize> {
        self.graph.point(terms, point)
    }

    fn precedes(&self, low: TermId, high: TermId, strictly: bool) -> bool {
        let positions = self.graph.position(low).zip(self.graph.position(high));
        positions.is_some_and(|(low, high)| self.graph.is_ordered(low, high, strictly))
    }

    /// Takes one goal apart, leaving its other alternatives in `open`. Says whether this case is
    /// still consistent.
    fn assume(
        &mut self,
        terms: &Terms,
        term: TermId,
        truth: bool,
        goals: &mut Vec<Goal>,
        open: &mut Vec<(Case, Vec<Goal>)>,
    ) -> bool {
        if let Some(value) = terms.as_const(term) {
            return value.is_true() == truth;
        }
        if let Some(known) = self.graph.truths.insert(term, truth) {
            return known == truth;
        }
        let mut fork = |more: &[Goal]| open.push((self.clone(), [&goals[..], more].concat()));
        match (terms.op(term), terms.operands(term)) {
            (Op::Not, &[a]) => goals.push((a, !truth)),
            (op @ (Op::And | Op::Or), operands) if truth == (*op == Op::And) => {
                goals.extend(operands.iter().map(|operand| (*operand, truth)));
            }
            (Op::And | Op::Or, operands) => {
                operands.iter().for_each(|operand| fork(&[(*operand, truth)]));
                return false;
            }
            (Op::Ite, &[condition, then, otherwise]) => {
                fork(&[(condition, false), (otherwise, truth)]);
                goals.extend([(condition, true), (then, truth)]);
            }
            (Op::Eq, &[a, b]) if *terms.sort(a) == Sort::Bool => {
                fork(&[(a, false), (b, !truth)]);
                goals.extend([(a, true), (b, truth)]);
            }
            (op @ (Op::Lt | Op::Le | Op::Eq), &[a, b]) if is_point(terms, a) && is_point(terms, b) => {
                let Some((a, b)) = self.mention(terms, a).zip(self.mention(terms, b)) else { return true };
                return match (op, truth) {
                    (Op::Eq, true) => self.graph.order(a, b, false) && self.graph.order(b, a, false),
                    (Op::Eq, false) => {
                        let mut other = self.clone();
                        open.extend(other.graph.order(b, a, true).then(|| (other, goals.clone())));
                        self.graph.order(a, b, true)
                    }
                    (_, true) => self.graph.order(a, b, *op == Op::Lt),
                    (_, false) => self.graph.order(b, a, *op == Op::Le),
                };
            }
            _ => {}
        }
        true
    }
}

/// Whether the term is a name that is a variable or a constant.
pub fn is_point(terms: &Terms, term: TermId) -> bool {
    *terms.sort(term) == Sort::Real && matches!(terms.op(term), Op::Var(..) | Op::Const(_))
}
