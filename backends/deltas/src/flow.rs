//! The order of locations, the loops among them, and the places that each loop may write.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::flow::{site_of, targets};
use tribunal_ir::{LocationId, Model, ProcedureId, RuleId, Table, VarId};

const SHORT_ENDING: usize = 6;

pub struct Flow<'m> {
    model: &'m Model,
    pub rules_at: Table<LocationId, Vec<RuleId>>,
    /// Every edge within a procedure leads to a higher rank, or else to the head of a loop.
    pub ranks: Table<LocationId, usize>,
    bodies: FxHashMap<LocationId, FxHashSet<LocationId>>,
}

/// Each place with one rule that writes it.
pub type Writes = BTreeMap<VarId, RuleId>;

/// When a depth-first search enters and leaves each location.
type Visits = Table<LocationId, Option<(usize, usize)>>;

fn successors(model: &Model, rules: &[RuleId]) -> Vec<LocationId> {
    rules.iter().flat_map(|rule| targets(model, &model.rules[*rule].movers[0])).collect()
}

fn visit(model: &Model, edges: &Table<LocationId, Vec<LocationId>>) -> Visits {
    let (mut visits, mut clock): (Visits, _) = (model.locations.map(|_| None), 0..);
    let mut pending: Vec<_> = model.procedures.values().map(|procedure| (procedure.entry, false)).collect();
    while let Some((at, is_done)) = pending.pop() {
        let now = clock.next().expect("the clock does not stop");
        match &mut visits[at] {
            Some((_, left)) if is_done => *left = now,
            Some(_) => {}
            unseen @ None => {
                *unseen = Some((now, now));
                pending.push((at, true));
                pending.extend(edges[at].iter().map(|next| (*next, false)));
            }
        }
    }
    visits
}

impl<'m> Flow<'m> {
    pub fn new(model: &'m Model) -> Flow<'m> {
        let rules_at = model.rules_by_location();
        let edges = rules_at.map(|rules| successors(model, rules));
        let visits = visit(model, &edges);
        let mut sources = model.locations.map(|_| Vec::new());
        edges.iter().for_each(|(from, targets)| targets.iter().for_each(|to| sources[*to].push(from)));
        // A body keeps to its head's descendants, so loops nest even if they have several entries.
        let body_of = |head: LocationId| {
            let is_below = |at: &&LocationId| {
                visits[head].zip(visits[**at]).is_some_and(|(outer, inner)| outer.0 <= inner.0 && inner.1 <= outer.1)
            };
            let mut pending: Vec<LocationId> = sources[head].iter().filter(is_below).copied().collect();
            let mut body = (!pending.is_empty()).then(|| FxHashSet::from_iter([head]))?;
            while let Some(at) = pending.pop() {
                if body.insert(at) {
                    pending.extend(sources[at].iter().filter(is_below));
                }
            }
            Some((head, body))
        };
        let bodies = model.locations.ids().filter_map(body_of).collect();
        let ranks = visits.map(|visit| visit.map_or(0, |(_, left)| usize::MAX - left));
        Flow { model, rules_at, ranks, bodies }
    }

    pub fn is_head(&self, at: LocationId) -> bool {
        self.bodies.contains_key(&at)
    }

    /// Whether a few steps without a branch or a call end the procedure. Cases that meet here are
    /// easier to finish one by one.
    pub fn is_near_end(&self, mut at: LocationId) -> bool {
        for _ in 0..SHORT_ENDING {
            let calls = |rule: &RuleId| site_of(self.model, &self.model.rules[*rule].movers[0]).is_some();
            if self.is_head(at) || self.rules_at[at].iter().any(calls) {
                return false;
            }
            let mut next = successors(self.model, &self.rules_at[at]);
            next.retain(|next| !self.rules_at[*next].is_empty());
            match next[..] {
                [] => return true,
                [only] => at = only,
                _ => return false,
            }
        }
        false
    }

    pub fn is_in_loop(&self, head: LocationId, at: LocationId) -> bool {
        self.bodies[&head].contains(&at)
    }

    /// The globals, and the locals of the loop's own frame, that a round may write.
    pub fn written_in_loop(&self, head: LocationId) -> Writes {
        let mut body = Vec::from_iter(self.bodies[&head].iter().copied());
        body.sort_unstable();
        let (mut writes, mut callees) = (Writes::new(), Vec::new());
        for &id in body.iter().flat_map(|at| &self.rules_at[*at]) {
            if !successors(self.model, &[id]).iter().any(|next| self.is_in_loop(head, *next)) {
                continue;
            }
            let rule = &self.model.rules[id];
            let site = site_of(self.model, &rule.movers[0]);
            let received = site.iter().flat_map(|site| site.receivers.iter().copied());
            for var in rule.assignments.iter().map(|assignment| assignment.var).chain(received) {
                writes.entry(var).or_insert(id);
            }
            callees.extend(site.map(|site| site.callee));
        }
        writes.extend(self.globals_written_by(callees));
        writes
    }

    pub fn globals_written_by(&self, mut pending: Vec<ProcedureId>) -> Writes {
        let (model, mut writes) = (self.model, Writes::new());
        let (mut reached, globals) = (FxHashSet::default(), FxHashSet::from_iter(&model.globals));
        while let Some(procedure) = pending.pop() {
            if !reached.insert(procedure) {
                continue;
            }
            let own = model.locations.iter().filter(|(_, location)| location.procedure == procedure);
            for (at, _) in own {
                pending.extend(model.call_site(at).map(|site| site.callee));
                for &id in &self.rules_at[at] {
                    let written = model.rules[id].assignments.iter().map(|assignment| assignment.var);
                    writes.extend(written.filter(|var| globals.contains(var)).map(|var| (var, id)));
                }
            }
        }
        writes
    }
}
