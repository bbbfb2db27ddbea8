//! Values for variables, and through them for terms.

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::logic::step::fresh;
use tribunal_ir::solver::{Solver, SolverError};
use tribunal_ir::{EvalError, Evaluator, IBig, Op, Scope, TermId, Terms, Value};

/// The variables in `roots` that no quantifier there binds, as terms, in order of id.
pub fn free_variables(terms: &Terms, roots: impl IntoIterator<Item = TermId>) -> Vec<TermId> {
    let mut found = terms.subterms(roots);
    let binders = found.iter().filter(|term| is_quantifier(terms.op(**term)));
    let bound: FxHashSet<_> = binders.filter_map(|term| Some((Scope::Shared, terms.op(*term).variable()?))).collect();
    found.retain(|term| terms.as_var(*term).is_some_and(|variable| !bound.contains(&variable)));
    found
}

pub(crate) fn is_quantifier(op: &Op) -> bool {
    matches!(op, Op::Forall(_) | Op::ForallIn(_))
}

/// A model. It remembers what it has evaluated, and a variable that it was not given has its
/// sort's default.
#[derive(Clone, Debug, Default)]
pub struct Valuation {
    values: FxHashMap<TermId, Value>,
}

impl FromIterator<(TermId, Value)> for Valuation {
    fn from_iter<Pairs: IntoIterator<Item = (TermId, Value)>>(pairs: Pairs) -> Valuation {
        Valuation { values: pairs.into_iter().collect() }
    }
}

impl Valuation {
    /// These variables in the model that the solver has just found.
    pub fn read(solver: &mut dyn Solver, terms: &Terms, variables: &[TermId]) -> Result<Valuation, SolverError> {
        Ok(variables.iter().copied().zip(solver.values(terms, variables)?).collect())
    }

    /// Gives a value to a variable that no term evaluated so far reads.
    pub fn set(&mut self, variable: TermId, value: Value) {
        self.values.insert(variable, value);
    }

    pub fn value(&mut self, terms: &Terms, root: TermId) -> Result<Value, EvalError> {
        if let Some(value) = self.values.get(&root) {
            return Ok(value.clone());
        }
        let (mut pending, mut arguments) = (vec![root], Vec::new());
        while let Some(&term) = pending.last() {
            let (op, operands, waiting) = (terms.op(term), terms.operands(term), pending.len());
            if !self.values.contains_key(&term) {
                let value = if is_quantifier(op) {
                    self.quantified(terms, term)?
                } else {
                    pending.extend(operands.iter().filter(|operand| !self.values.contains_key(operand)));
                    if pending.len() > waiting {
                        continue;
                    }
                    arguments.clear();
                    arguments.extend(operands.iter().map(|operand| self.values[operand].clone()));
                    op.compute(&arguments).unwrap_or_else(|| terms.sort(term).default_value())
                };
                self.values.insert(term, value);
            }
            pending.pop();
        }
        Ok(self.values[&root].clone())
    }

    pub fn holds(&mut self, terms: &Terms, formula: TermId) -> Result<bool, EvalError> {
        Ok(self.value(terms, formula)?.is_true())
    }

    /// An integer, a bit-vector as a signed number, or a truth value as zero or one.
    pub fn number(&mut self, terms: &Terms, term: TermId) -> Result<IBig, EvalError> {
        Ok(match self.value(terms, term)? {
            Value::Int(value) => value,
            Value::Bits(bits) => bits.signed(),
            other => u8::from(other.is_true()).into(),
        })
    }

    /// A new variable with the value of `term`.
    pub(crate) fn stand_in(&mut self, terms: &mut Terms, term: TermId) -> Result<TermId, EvalError> {
        let variable = fresh(terms, "some", terms.sort(term).clone());
        let value = self.value(terms, term)?;
        self.set(variable, value);
        Ok(variable)
    }

    fn quantified(&self, terms: &Terms, formula: TermId) -> Result<Value, EvalError> {
        let value = |term| self.values.get(&term).cloned().unwrap_or_else(|| terms.sort(term).default_value());
        let free: FxHashMap<&Op, Value> =
            free_variables(terms, [formula]).into_iter().map(|term| (terms.op(term), value(term))).collect();
        Evaluator::default().eval(terms, formula, |leaf| free.get(leaf).cloned())
    }
}
