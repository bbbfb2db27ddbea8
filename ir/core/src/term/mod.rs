//! The hash-consed arena of terms and the variables that they read.

mod build;
mod eval;
mod fold;
mod op;
mod rewrite;
mod semantics;

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

pub use eval::{EvalError, Evaluator, MAX_QUANTIFIER_DEPTH, MAX_QUANTIFIER_STEPS};
pub use op::{Op, Scope};
pub use rewrite::{RewriteRule, Rewriter};

use crate::{Id, RBig, Sort, Table, TermId, Value, VarId, reach};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// As the source spells it. Names need not be distinct.
    pub name: String,
    pub sort: Sort,
    /// Bit-vectors in this variable are shown to people as signed numbers.
    pub signed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SortError(String);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Node {
    op: Op,
    operands: SmallVec<[TermId; 4]>,
}

/// An arena in which every term is well sorted and equal terms have equal ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terms {
    variables: Table<VarId, Variable>,
    nodes: IndexMap<Node, Sort, FxBuildHasher>,
}

impl Default for Terms {
    fn default() -> Terms {
        let mut terms = Terms { variables: Table::default(), nodes: IndexMap::default() };
        terms.constant(Value::Bool(false));
        terms.constant(Value::Bool(true));
        terms
    }
}

impl Terms {
    pub const FALSE: TermId = TermId(0);
    pub const TRUE: TermId = TermId(1);

    /// An arena with the same variables and none of the terms.
    pub fn with_variables_of(other: &Terms) -> Terms {
        Terms { variables: other.variables.clone(), ..Terms::default() }
    }

    /// # Panics
    /// If the sort fails [`Sort::check`].
    pub fn declare(&mut self, name: impl Into<String>, sort: Sort) -> VarId {
        self.try_declare(Variable { name: name.into(), sort, signed: false }).unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn try_declare(&mut self, variable: Variable) -> Result<VarId, SortError> {
        variable.sort.check().map_err(SortError)?;
        Ok(self.variables.push(variable))
    }

    pub fn variables(&self) -> &Table<VarId, Variable> {
        &self.variables
    }

    pub fn variable(&self, var: VarId) -> &Variable {
        &self.variables[var]
    }

    /// Whether it has the other's variables, with their sorts and under their ids.
    pub fn extends(&self, other: &Terms) -> bool {
        other.variables.iter().all(|(var, theirs)| self.variables.get(var).is_some_and(|ours| ours.sort == theirs.sort))
    }

    /// Changes what a variable may hold, leaving the terms that read it as they are.
    ///
    /// # Panics
    /// If the new sort is ill formed or has another carrier.
    pub fn restrict(&mut self, var: VarId, sort: Sort) {
        assert!(sort.check().is_ok() && sort.carrier() == self.variables[var].sort.carrier());
        self.variables[var].sort = sort;
    }

    /// Every term, operands first.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = TermId> + ExactSizeIterator + use<> {
        (0..self.nodes.len()).map(TermId::new)
    }

    /// Whether any variable, used or not, holds names. Every [`Value::Real`] of a valid model is then a name.
    pub fn has_names(&self) -> bool {
        self.variables.values().any(|variable| matches!(variable.sort.scalar(), Sort::Name | Sort::Term))
    }

    /// Whether there are no names, and some variable or term, used or not, could not be taken for one.
    pub fn has_reals(&self) -> bool {
        let is_real = |variable: &Variable| *variable.sort.scalar() == Sort::Real;
        !self.has_names() && (self.variables.values().any(is_real) || self.ids().any(|term| self.is_beyond_names(term)))
    }

    /// Whether the term's own operator computes with reals, or is a constant with one below zero.
    pub(crate) fn is_beyond_names(&self, term: TermId) -> bool {
        match self.op(term) {
            Op::Const(value) => value.names().into_iter().any(|name| *name < RBig::ZERO) && value.sort() != Sort::Term,
            Op::Neg | Op::Add | Op::Sub | Op::Mul => *self.sort(term) == Sort::Real,
            _ => false,
        }
    }

    pub fn contains(&self, term: TermId) -> bool {
        term.index() < self.nodes.len()
    }

    pub fn op(&self, term: TermId) -> &Op {
        &self.node(term).op
    }

    pub fn operands(&self, term: TermId) -> &[TermId] {
        &self.node(term).operands
    }

    /// Always a [carrier](Sort::carrier).
    pub fn sort(&self, term: TermId) -> &Sort {
        &self.nodes[term.index()]
    }

    pub fn as_const(&self, term: TermId) -> Option<&Value> {
        if let Op::Const(value) = self.op(term) { Some(value) } else { None }
    }

    pub fn as_var(&self, term: TermId) -> Option<(Scope, VarId)> {
        if let Op::Var(scope, var) = self.op(term) { Some((*scope, *var)) } else { None }
    }

    /// Exactly this term, with no simplification. [`Terms::apply`] simplifies.
    pub fn intern(&mut self, op: Op, operands: &[TermId]) -> Result<TermId, SortError> {
        let node = Node { op, operands: operands.into() };
        if let Some(index) = self.nodes.get_index_of(&node) {
            return Ok(TermId::new(index));
        }
        let sort = self.sort_of(&node.op, operands)?;
        Ok(TermId::new(self.nodes.insert_full(node, sort).0))
    }

    /// The terms that `roots` are made of, each once, operands first.
    pub fn subterms(&self, roots: impl IntoIterator<Item = TermId>) -> Vec<TermId> {
        reach(roots, |term| self.operands(term).iter().copied()).into_iter().sorted_unstable().collect()
    }

    /// The variables that occur in `roots`, bound ones included, each once.
    pub fn reads(&self, roots: impl IntoIterator<Item = TermId>) -> Vec<(Scope, VarId)> {
        self.subterms(roots).into_iter().filter_map(|term| self.as_var(term)).collect()
    }

    /// The operands of nested conjunctions, in order, each once and without `true`.
    pub fn conjuncts(&self, term: TermId) -> Vec<TermId> {
        self.parts(&Op::And, term).into_iter().filter(|part| *part != Terms::TRUE).collect()
    }

    /// The operands of nested uses of an operator, in order, each once.
    pub fn parts(&self, op: &Op, term: TermId) -> Vec<TermId> {
        let (mut found, mut pending, mut seen) = (Vec::new(), vec![term], FxHashSet::default());
        while let Some(term) = pending.pop() {
            match self.op(term) {
                _ if !seen.insert(term) => {}
                own if own == op => pending.extend(self.operands(term).iter().rev()),
                _ => found.push(term),
            }
        }
        found
    }

    fn node(&self, term: TermId) -> &Node {
        self.nodes.get_index(term.index()).expect("the term belongs to this arena").0
    }

    fn sort_of(&self, op: &Op, operands: &[TermId]) -> Result<Sort, SortError> {
        if let Some(stray) = operands.iter().find(|operand| !self.contains(**operand)) {
            return Err(SortError(format!("{stray:?} does not exist")));
        }
        let variable = op.variable().and_then(|var| self.variables.get(var)).map(|variable| variable.sort.carrier());
        let sorts: SmallVec<[&Sort; 4]> = operands.iter().map(|operand| self.sort(*operand)).collect();
        op.result_sort(variable.as_ref(), &sorts)
            .ok_or_else(|| SortError(format!("{op:?} does not apply to ({})", sorts.iter().take(8).format(", "))))
    }
}
