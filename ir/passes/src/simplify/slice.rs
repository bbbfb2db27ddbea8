//! Removes the variables that affect neither which steps are possible nor the property.

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::{TermId, VarId};

use super::Draft;

pub fn apply(draft: &mut Draft) {
    let relevant = relevant_variables(draft);
    let model = &mut draft.task.model;
    model.globals.retain(|var| relevant.contains(var));
    model.initial_values.retain(|set| relevant.contains(&set.var));
    model.procedures.values_mut().for_each(|procedure| procedure.locals.retain(|var| relevant.contains(var)));
    for traced in &mut draft.rules {
        traced.rule.assignments.retain(|set| relevant.contains(&set.var));
        traced.rule.choices.retain(|var| relevant.contains(var));
    }
}

fn relevant_variables(draft: &Draft) -> FxHashSet<VarId> {
    let model = &draft.task.model;
    let mut terms = draft.observed_terms();
    let hints = model.locations.values().map(|location| &location.hints);
    terms.extend(hints.flat_map(|hints| hints.invariants.iter().chain(&hints.measure)));
    terms.push(model.initial_constraint);
    // Signatures stay as they are.
    let parameters = model.procedures.values().flat_map(|procedure| procedure.parameters());
    let receivers = model.locations.ids().filter_map(|site| model.call_site(site)).flat_map(|site| &site.receivers);
    let mut vars: Vec<VarId> = parameters.chain(receivers).copied().collect();
    let mut sources: FxHashMap<VarId, Vec<TermId>> = FxHashMap::default();
    for traced in &draft.rules {
        let rule = &traced.rule;
        terms.extend(rule.terms().take(1).chain(rule.terms().skip(1 + rule.assignments.len())));
        rule.assignments.iter().for_each(|set| sources.entry(set.var).or_default().push(set.value));
        vars.extend(&traced.range_checked);
    }

    let (mut relevant, mut seen) = (FxHashSet::default(), FxHashSet::default());
    while !(vars.is_empty() && terms.is_empty()) {
        for var in vars.drain(..).filter(|var| relevant.insert(*var)) {
            terms.extend(sources.get(&var).into_iter().flatten());
        }
        while let Some(term) = terms.pop() {
            if seen.insert(term) {
                vars.extend(model.terms.as_var(term).map(|(_, var)| var));
                terms.extend(model.terms.operands(term));
            }
        }
    }
    relevant
}
