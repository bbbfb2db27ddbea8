//! When a rule can be taken, and the other formulas that every encoding of a step starts from.

use tribunal_core::{Action, Model, Op, Rule, Sort, TermId, Terms, VarId};

/// Says that each value is within the sort of its variable.
pub fn fit(terms: &mut Terms, stored: impl IntoIterator<Item = (VarId, TermId)>) -> TermId {
    let within = |(var, value)| terms.within(value, &terms.variable(var).sort.clone());
    let facts = Vec::from_iter(stored.into_iter().map(within));
    terms.and(facts)
}

/// The guard, and that each choice and each stored value is within its sort. It reads what the
/// rule's own terms do, and leaves out what a return asks of its caller.
pub fn enabled(terms: &mut Terms, model: &Model, rule: &Rule) -> TermId {
    let mut stored = Vec::from_iter(rule.choices.iter().map(|var| (*var, terms.var(*var))));
    stored.extend(rule.assignments.iter().map(|set| (set.var, set.value)));
    let passed = rule.movers.iter().map(|mover| match mover.action {
        Action::Call { site, .. } => (model.callee(site).parameters(), mover.action.terms()),
        _ => (&model.procedure_at(mover.at).results[..], mover.action.terms()),
    });
    let spawned = rule.spawns.iter().map(|it| (model.procedures[it.procedure].parameters(), &it.arguments[..]));
    for (vars, values) in passed.chain(spawned) {
        stored.extend(vars.iter().copied().zip(values.iter().copied()));
    }
    let fits = fit(terms, stored);
    terms.and([rule.guard, fits])
}

/// The value at which a local starts.
pub fn default_of(terms: &mut Terms, var: VarId) -> TermId {
    terms.constant(terms.variable(var).sort.default_value())
}

/// Reads a new variable.
pub fn fresh(terms: &mut Terms, name: &str, sort: Sort) -> TermId {
    let var = terms.declare(name, sort);
    terms.var(var)
}

/// Says that a measure has fallen, and cannot do so for ever.
pub fn decreases(terms: &mut Terms, before: TermId, now: TermId) -> TermId {
    if *terms.sort(before) != Sort::Int {
        return terms.apply(Op::BvUlt, &[now, before]);
    }
    let zero = terms.int(0);
    let parts = [terms.at_most(zero, before), terms.less(now, before)];
    terms.and(parts)
}
