//! Control and data flow of the model: where loops close, and which variables matter where.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tribunal_ir::flow::{callee, site_of, targets};
use tribunal_ir::{Action, Id, LocationId, LocationKind, Model, Pattern, ProcedureId, Rule, Scope, Table, VarId};

use crate::blocks::Traversal;

pub struct Flow {
    pub locations: Traversal,
    pub calls: Traversal,
    pub procedures: Table<ProcedureId, Usage>,
    /// The globals and locals that may be read before they are next written.
    pub live: Table<LocationId, BTreeSet<VarId>>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Usage {
    pub called: bool,
    pub makes_calls: bool,
    pub throws: bool,
    /// Whether it or a callee has a loop or a bad state, so that how it is called matters.
    pub needs_context: bool,
    /// The globals that it or a callee may assign.
    pub changed_globals: BTreeSet<VarId>,
    pub changed_locals: BTreeSet<VarId>,
}

impl Flow {
    pub fn of(model: &Model, patterns: &[Pattern]) -> Flow {
        let (mut next, mut callees) =
            (vec![Vec::new(); model.locations.len()], vec![Vec::new(); model.procedures.len()]);
        for rule in model.rules.values() {
            let at = rule.movers[0].at;
            next[at.index()].extend(targets(model, &rule.movers[0]).map(Id::index));
            callees[model.locations[at].procedure.index()].extend(callee(model, &rule.movers[0]).map(Id::index));
        }
        let locations = Traversal::new(&next, model.procedures.values().map(|procedure| procedure.entry.index()));
        let calls = Traversal::new(&callees, model.threads.values().map(|thread| thread.procedure.index()));
        let procedures = usage(model, patterns, &locations, &callees);
        let live = liveness(model, patterns, &procedures, &locations.order);
        Flow { locations, calls, procedures, live }
    }
}

fn usage(model: &Model, patterns: &[Pattern], loops: &Traversal, callees: &[Vec<usize>]) -> Table<ProcedureId, Usage> {
    let mut usage = model.procedures.map(|_| Usage::default());
    let everywhere = patterns.iter().any(|pattern| pattern.threads.is_empty());
    let watched: FxHashSet<LocationId> = patterns.iter().flat_map(|pattern| pattern.threads.clone()).collect();
    for (id, location) in model.locations.iter() {
        let is_cut = matches!(location.kind, LocationKind::Cut(_));
        usage[location.procedure].needs_context |=
            everywhere || is_cut || watched.contains(&id) || loops.is_head[id.index()];
    }
    for rule in model.rules.values() {
        let own = &mut usage[model.locations[rule.movers[0].at].procedure];
        for assignment in &rule.assignments {
            let changed =
                if assignment.scope == Scope::Shared { &mut own.changed_globals } else { &mut own.changed_locals };
            changed.insert(assignment.var);
        }
        own.throws |= matches!(rule.movers[0].action, Action::Return { exceptional: true, .. });
        if let Some(call) = site_of(model, &rule.movers[0]) {
            own.makes_calls = true;
            own.changed_locals.extend(&call.receivers);
            usage[call.callee].called = true;
        }
    }
    let mut callers = vec![Vec::new(); callees.len()];
    for (caller, callees) in callees.iter().enumerate() {
        callees.iter().unique().for_each(|callee| callers[*callee].push(ProcedureId::new(caller)));
    }
    let mut pending = model.procedures.ids().collect_vec();
    while let Some(callee) = pending.pop() {
        let inner = usage[callee].clone();
        for &caller in &callers[callee.index()] {
            let outer = &mut usage[caller];
            if !inner.changed_globals.is_subset(&outer.changed_globals) || inner.needs_context && !outer.needs_context {
                outer.changed_globals.extend(&inner.changed_globals);
                outer.needs_context |= inner.needs_context;
                pending.push(caller);
            }
        }
    }
    usage
}

fn liveness(
    model: &Model,
    patterns: &[Pattern],
    usage: &Table<ProcedureId, Usage>,
    order: &[usize],
) -> Table<LocationId, BTreeSet<VarId>> {
    let globals: FxHashSet<VarId> = model.globals.iter().copied().collect();
    let locals = model.procedures.map(|procedure| procedure.locals.iter().copied().collect::<FxHashSet<_>>());
    let visible =
        |at: LocationId, var: &VarId| globals.contains(var) || locals[model.locations[at].procedure].contains(var);
    let mut live = model.locations.map(|_| BTreeSet::new());
    for pattern in patterns {
        let reads = model.terms.reads([pattern.constraint]);
        for at in if pattern.threads.is_empty() { model.locations.ids().collect() } else { pattern.threads.clone() } {
            live[at].extend(reads.iter().map(|(_, var)| *var).filter(|var| visible(at, var)));
        }
    }
    let mut readers = model.locations.map(|_| Vec::new());
    for rule in model.rules.values() {
        let at = rule.movers[0].at;
        live[at].extend(model.terms.reads(rule.terms()).into_iter().map(|(_, var)| var).filter(|var| visible(at, var)));
        let own = &usage[model.locations[at].procedure];
        if own.called && matches!(rule.movers[0].action, Action::Return { .. }) {
            live[at].extend(own.changed_globals.iter().filter(|var| !assigns(rule, **var)));
        }
        targets(model, &rule.movers[0]).for_each(|target| readers[target].push((rule, false)));
        callee(model, &rule.movers[0])
            .into_iter()
            .for_each(|callee| readers[model.procedures[callee].entry].push((rule, true)));
    }
    let mut pending: BTreeSet<usize> = (0..order.len()).collect();
    let mut rank = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, location)| rank[*location] = position);
    while let Some(position) = pending.pop_last() {
        let target = LocationId::new(order[position]);
        for &(rule, enters) in &readers[target] {
            let at = rule.movers[0].at;
            let passes = |var: &&VarId| {
                let overwritten = assigns(rule, **var) || !enters && receives(model, rule, target, **var);
                !overwritten && (!enters || globals.contains(var)) && !live[at].contains(var)
            };
            let new = live[target].iter().filter(passes).copied().collect_vec();
            if !new.is_empty() {
                live[at].extend(new);
                pending.insert(rank[at.index()]);
            }
        }
    }
    live
}

fn assigns(rule: &Rule, var: VarId) -> bool {
    rule.assignments.iter().any(|assignment| assignment.var == var)
}

fn receives(model: &Model, rule: &Rule, target: LocationId, var: VarId) -> bool {
    site_of(model, &rule.movers[0]).is_some_and(|call| call.handler != Some(target) && call.receivers.contains(&var))
}
