//! Which variables look like program counters.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::{Op, Sort, TermId, Terms};

use crate::automaton::Automaton;

const LEAST_LABELS: usize = 3;

/// For a number that guards compare with several constants, before an edge or after it, those constants.
pub type Labels = FxHashMap<TermId, Vec<TermId>>;

/// They show a counter that only guards define.
pub fn labels(terms: &Terms, automaton: &Automaton) -> Labels {
    let mut labels = Labels::default();
    for edge in &automaton.edges {
        let after = edge.updates.iter().zip(&automaton.variables[edge.target]);
        let before = edge.sources.first().into_iter().flat_map(|source| &automaton.variables[*source]);
        let owners: FxHashMap<_, _> = after.chain(before.map(|variable| (variable, variable))).collect();
        for atom in terms.subterms([edge.guard]).into_iter().filter(|atom| *terms.op(*atom) == Op::Eq) {
            let (constants, others): (Vec<_>, Vec<_>) =
                terms.operands(atom).iter().partition(|it| terms.as_const(**it).is_some());
            if let ([constant], Some(owner)) = (&constants[..], others.first().and_then(|other| owners.get(other))) {
                labels.entry(**owner).or_default().push(*constant);
            }
        }
    }
    labels.values_mut().for_each(|constants| *constants = constants.iter().copied().unique().collect());
    labels.retain(|_, constants| constants.len() >= LEAST_LABELS);
    labels
}

/// Truth values, and numbers that are only ever given constants or other such numbers.
/// With `labels`, also those, and numbers that start open.
pub fn control_variables(terms: &Terms, automaton: &Automaton, labels: Option<&Labels>) -> Vec<Vec<TermId>> {
    let mut control = automaton.variables.clone();
    loop {
        let mut changed = false;
        for edge in &automaton.edges {
            for (variable, update) in automaton.variables[edge.target].iter().zip(&edge.updates) {
                let allowed = edge.sources.first().map_or(&[][..], |source| &control[*source]);
                let is_finite = match terms.sort(*variable) {
                    Sort::Bool => true,
                    Sort::Int | Sort::Real | Sort::BitVec(_) => {
                        labels.is_some_and(|it| edge.sources.is_empty() || it.contains_key(variable))
                            || has_few_values(terms, *update, allowed)
                    }
                    _ => false,
                };
                if !is_finite && control[edge.target].contains(variable) {
                    control[edge.target].retain(|other| other != variable);
                    changed = true;
                }
            }
        }
        if !changed {
            return control;
        }
    }
}

fn has_few_values(terms: &Terms, term: TermId, allowed: &[TermId]) -> bool {
    let (mut pending, mut seen) = (vec![term], FxHashSet::default());
    while let Some(term) = pending.pop() {
        match terms.op(term) {
            Op::Const(_) => {}
            Op::Ite if seen.insert(term) => pending.extend(&terms.operands(term)[1..]),
            Op::Ite => {}
            _ if allowed.contains(&term) => {}
            _ => return false,
        }
    }
    true
}

/// Says that the branches of the term lead to a constant.
pub fn is_set(terms: &mut Terms, term: TermId, known: &mut FxHashMap<TermId, TermId>) -> TermId {
    match (terms.op(term), terms.operands(term)) {
        _ if let Some(condition) = known.get(&term) => *condition,
        (Op::Ite, &[test, then, otherwise]) => {
            let [then, otherwise] = [then, otherwise].map(|branch| is_set(terms, branch, known));
            *known.entry(term).or_insert(terms.ite(test, then, otherwise))
        }
        (op, _) => Terms::bool(matches!(op, Op::Const(_))),
    }
}
