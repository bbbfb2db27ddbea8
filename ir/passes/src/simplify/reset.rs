//! Resets each local once its value can no longer matter, so that fewer states differ.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::{Action, Assignment, LocationId, Scope, Table, VarId};

use super::Draft;

/// The most pairs of a location and a live local that are worked out.
const MAX_LIVE_PAIRS: usize = 2_000_000;

/// For models without calls.
pub fn apply(draft: &mut Draft) {
    let Some(live) = live_locals(draft) else { return };
    let always_live = draft.observed().variables;
    let terms = &mut draft.task.model.terms;
    for traced in &mut draft.rules {
        let rule = &mut traced.rule;
        for (index, mover) in rule.movers.iter().enumerate() {
            let (scope, Action::Goto(target)) = (Scope::Mover(index as u32), &mover.action) else { continue };
            let written = rule.assignments.iter().filter(|set| set.scope == scope).map(|set| set.var);
            let is_dead = |var: &VarId| !live[*target].contains(var) && !always_live.contains(var);
            let dying = live[mover.at].iter().copied().chain(written).filter(is_dead).sorted().dedup();
            for var in dying.filter(|var| !traced.range_checked.contains(var)) {
                rule.assignments.retain(|set| (set.scope, set.var) != (scope, var));
                let value = terms.constant(terms.variable(var).sort.default_value());
                rule.assignments.push(Assignment { scope, var, value });
            }
        }
    }
}

/// For each location, the locals that may be read before they are written.
fn live_locals(draft: &Draft) -> Option<Table<LocationId, FxHashSet<VarId>>> {
    let model = &draft.task.model;
    let mut pending: Vec<(LocationId, VarId)> = Vec::new();
    let mut note_reads = |terms: Vec<_>, locations: &[LocationId]| {
        pending.extend(model.terms.reads(terms).into_iter().filter_map(|(scope, var)| match scope {
            Scope::Mover(mover) => Some((locations[mover as usize], var)),
            _ => None,
        }));
    };
    let mut predecessors = model.locations.map(|_| Vec::new());
    for rule in draft.rules.iter().map(|traced| &traced.rule) {
        note_reads(rule.terms().collect(), &rule.movers.iter().map(|mover| mover.at).collect_vec());
        for (index, mover) in rule.movers.iter().enumerate() {
            if let Action::Goto(target) = mover.action {
                let written = rule.assignments.iter().filter(|set| set.scope == Scope::Mover(index as u32));
                predecessors[target].push((mover.at, written.map(|set| set.var).collect::<FxHashSet<_>>()));
            }
        }
    }
    draft.patterns().for_each(|pattern| note_reads(vec![pattern.constraint], &pattern.threads));
    for (id, location) in model.locations.iter() {
        note_reads(location.hints.invariants.iter().chain(&location.hints.measure).copied().collect(), &[id]);
    }
    let (mut live, mut pairs) = (model.locations.map(|_| FxHashSet::default()), 0);
    while let Some((location, var)) = pending.pop() {
        if live[location].insert(var) {
            pairs += 1;
            if pairs > MAX_LIVE_PAIRS {
                return None;
            }
            let keeping = predecessors[location].iter().filter(|(_, written)| !written.contains(&var));
            pending.extend(keeping.map(|(from, _)| (*from, var)));
        }
    }
    Some(live)
}
