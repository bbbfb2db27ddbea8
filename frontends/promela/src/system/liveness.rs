//! The variables that can still affect a guard or a property. The others are left out, or kept at zero.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::{Id, LocationId, TermId, VarId};

use crate::step::{Draft, Machine, Slot, Spot};

#[derive(Default)]
pub struct Liveness {
    /// The globals that matter, and the locals that others may read.
    always: FxHashSet<VarId>,
    at: FxHashMap<LocationId, FxHashSet<VarId>>,
    reads: FxHashMap<TermId, Vec<VarId>>,
    anywhere: FxHashSet<VarId>,
    public: Vec<VarId>,
}

impl Liveness {
    /// The properties read `observed`.
    pub fn new(machine: &Machine, observed: impl IntoIterator<Item = TermId>) -> Liveness {
        let mut liveness = Liveness::default();
        let mut watched_at = machine.watched.iter().map(|(at, var)| (*var, *at)).into_group_map();
        // Whose turn it is depends on the guards of all processes, which it reads as a property does.
        let turns = machine.drafts.iter().flat_map(|draft| &draft.writes).filter(|(var, _)| is_turn(machine, *var));
        let observed = observed.into_iter().chain(turns.map(|(_, value)| *value));
        let mut foreign = Vec::from_iter(machine.terms.reads(observed).into_iter().map(|(_, var)| var));
        loop {
            let before = liveness.size();
            for draft in machine.drafts.iter().rev() {
                liveness.step_back(machine, draft, &mut foreign);
            }
            for var in foreign.drain(..) {
                let declared = &machine.variables.declared[var];
                if declared.thread.is_none() || declared.is_public {
                    liveness.always.insert(var);
                }
                for location in watched_at.remove(&var).unwrap_or_default() {
                    liveness.at.entry(location).or_default().insert(var);
                }
            }
            if liveness.size() == before {
                break;
            }
        }
        liveness.anywhere = liveness.at.values().flatten().chain(&liveness.always).copied().collect();
        liveness.public =
            liveness.always.iter().copied().filter(|var| machine.variables.declared[*var].thread.is_some()).collect();
        liveness
    }

    fn size(&self) -> usize {
        self.always.len() + self.at.values().map(FxHashSet::len).sum::<usize>()
    }

    /// Adds to `foreign` what is read and is no local of a mover.
    fn step_back(&mut self, machine: &Machine, draft: &Draft, foreign: &mut Vec<VarId>) {
        let kept = draft.writes.iter().filter(|(var, _)| !draft.is_failure && self.is_live_after(machine, draft, *var));
        let (kept, mut needed) = (kept.filter(|(var, _)| !is_turn(machine, *var)), Vec::new());
        for term in Vec::from_iter(kept.map(|(_, value)| *value).chain([draft.guard])) {
            let reads = || machine.terms.reads([term]).into_iter().map(|(_, var)| var).collect();
            needed.extend_from_slice(self.reads.entry(term).or_insert_with(reads));
        }
        for (_, to) in draft.moves.iter().filter(|_| !draft.is_failure) {
            needed.extend(
                self.at.get(to).into_iter().flatten().filter(|var| draft.writes.iter().all(|(it, _)| it != *var)),
            );
        }
        for var in needed {
            match move_of_owner(machine, draft, var) {
                Some((from, _)) => _ = self.at.entry(from).or_default().insert(var),
                None if !self.always.contains(&var) => foreign.push(var),
                None => {}
            }
        }
    }

    pub fn matters(&self, var: VarId) -> bool {
        self.anywhere.contains(&var)
    }

    pub fn is_live_at(&self, machine: &Machine, location: LocationId, var: VarId) -> bool {
        let (thread, spot) = &machine.locations[location.index()];
        let is_absent = *spot == Spot::Node(machine.plan.graph(*thread).absent());
        self.always.contains(&var) && !is_absent || self.at.get(&location).is_some_and(|live| live.contains(&var))
    }

    pub fn is_live_after(&self, machine: &Machine, draft: &Draft, var: VarId) -> bool {
        move_of_owner(machine, draft, var)
            .map_or(self.always.contains(&var), |(_, to)| self.is_live_at(machine, to, var))
    }

    /// The locals that are live at the one location and not at the other, in order.
    pub fn dying(&self, machine: &Machine, from: LocationId, to: LocationId) -> Vec<VarId> {
        let is_own = |var: &&VarId| machine.variables.declared[**var].thread == Some(machine.thread_at(from));
        let live = self.at.get(&from).into_iter().flatten().chain(self.public.iter().filter(is_own));
        live.copied().filter(|var| !self.is_live_at(machine, to, *var)).sorted().dedup().collect()
    }

    /// Whether it has its true value where these threads are.
    pub fn is_exact(&self, machine: &Machine, locations: &[LocationId], term: TermId) -> bool {
        machine.terms.reads([term]).into_iter().all(|(_, var)| {
            let owner =
                locations.iter().find(|it| Some(machine.thread_at(**it)) == machine.variables.declared[var].thread);
            owner.map_or(self.always.contains(&var), |location| self.is_live_at(machine, *location, var))
        })
    }
}

pub fn is_turn(machine: &Machine, var: VarId) -> bool {
    machine.variables.declared[var].slot == Slot::Turn
}

fn move_of_owner(machine: &Machine, draft: &Draft, var: VarId) -> Option<(LocationId, LocationId)> {
    let owner = machine.variables.declared[var].thread?;
    draft.moves.iter().copied().find(|(from, _)| machine.thread_at(*from) == owner)
}
