//! Applies what the interval analysis found: narrower sorts, constants, and fewer rules.

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::{Action, Model, Op, Rewriter, Rule, Scope, Sort, TermId, Terms, Value, VarId};

use super::Draft;
use super::interval::Interval;
use super::ranges::Ranges;

/// `sort` with its integers cut down to the interval, as far as a sort can say so.
pub fn narrowed(sort: &Sort, interval: Interval) -> Sort {
    match (sort, interval.lo().zip(interval.hi())) {
        (Sort::Int | Sort::Range { .. }, Some((lo, hi))) if lo <= hi => Sort::Range { lo: lo as i64, hi: hi as i64 },
        (Sort::Vector { len, element }, _) => Sort::vector(*len, narrowed(element, interval)),
        _ => sort.clone(),
    }
}

/// The globals that start at a given value and are never assigned.
pub fn frozen_globals(model: &Model) -> Vec<(VarId, TermId)> {
    let assigned: FxHashSet<VarId> =
        model.rules.values().flat_map(|rule| &rule.assignments).map(|set| set.var).collect();
    let frozen = model.initial_values.iter().filter(|set| set.scope == Scope::Shared && !assigned.contains(&set.var));
    frozen.map(|set| (set.var, set.value)).collect()
}

pub fn apply(draft: &mut Draft, original: &Model, ranges: &Ranges) {
    let mut constants: FxHashMap<VarId, TermId> = frozen_globals(original).into_iter().collect();
    let mut terms = std::mem::take(&mut draft.task.model.terms);
    for (var, interval) in ranges.overall.iter() {
        let sort = &original.terms.variable(var).sort;
        terms.restrict(var, narrowed(sort, *interval));
        match (sort, interval.point()) {
            (Sort::Bool, Some(value)) => constants.insert(var, Terms::bool(value != 0)),
            (Sort::Int | Sort::Range { .. }, Some(value)) => constants.insert(var, terms.constant(Value::int(value))),
            _ => None,
        };
    }
    let mut rewriter = Rewriter::default();
    let mut fold = |term: &mut TermId| {
        *term = rewriter.rewrite(&mut terms, *term, |_, op, _| match *op {
            Op::Var(_, var) => constants.get(&var).copied(),
            Op::At(_, location) if ranges.at[location].is_none() => Some(Terms::FALSE),
            _ => None,
        });
    };
    // A rule that is never taken stays as it is if both its ends are reachable. Otherwise a loop
    // could vanish, and with it the invariant that the original needs there.
    draft.rules.retain(|traced| ends_are_reachable(&traced.rule, ranges));
    for traced in &mut draft.rules {
        let mut folded = traced.rule.clone();
        folded.terms_mut().for_each(&mut fold);
        if folded.guard != Terms::FALSE {
            traced.rule = folded;
        }
    }
    // The initial constraint keeps its variables, since it may be what makes them constant.
    draft.task.property.claim.terms_mut().into_iter().for_each(fold);
    draft.task.model.terms = terms;
}

fn ends_are_reachable(rule: &Rule, ranges: &Ranges) -> bool {
    rule.movers.iter().all(|mover| {
        ranges.at[mover.at].is_some()
            && match mover.action {
                Action::Goto(target) | Action::Call { site: target, .. } => ranges.at[target].is_some(),
                Action::Return { .. } | Action::Exit => true,
            }
    })
}
