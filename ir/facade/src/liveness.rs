//! Which locals may yet be read.

use rustc_hash::FxHashSet;

use crate::evidence::Invariant;
use crate::{Action, LocationId, Model, Pattern, Rule, Scope, Table, Terms, VarId};

/// The most pairs of a location and a live local that are worked out. Beyond it, every local is live.
const MAX_PAIRS: usize = 2_000_000;

/// For each location, the locals of its frame that may be read before they are written.
pub struct Liveness {
    at: Option<Table<LocationId, FxHashSet<VarId>>>,
    /// Read through a named thread, and so at any time.
    always: FxHashSet<VarId>,
}

impl Liveness {
    /// Besides the rules, each of `readers` reads locals: its constraint is in the arena that it comes with.
    pub fn new<'a>(
        model: &Model,
        rules: impl IntoIterator<Item = &'a Rule>,
        readers: impl IntoIterator<Item = (&'a Terms, Pattern)>,
    ) -> Liveness {
        let (mut pending, mut always) = (Vec::new(), FxHashSet::default());
        let mut note = |terms: &Terms, roots: Vec<_>, locations: &[LocationId]| {
            for (scope, var) in terms.reads(roots) {
                match scope {
                    Scope::Mover(mover) if let Some(at) = locations.get(mover as usize) => pending.push((*at, var)),
                    Scope::Mover(_) | Scope::Thread(_) => _ = always.insert(var),
                    Scope::Shared | Scope::Entry => {}
                }
            }
        };
        readers.into_iter().for_each(|(terms, reader)| note(terms, vec![reader.constraint], &reader.threads));
        let mut predecessors = model.locations.map(|_| Vec::new());
        for rule in rules {
            note(&model.terms, rule.terms().collect(), &Vec::from_iter(rule.movers.iter().map(|mover| mover.at)));
            for (index, mover) in (0..).zip(&rule.movers) {
                if let Action::Goto(target) | Action::Call { site: target, .. } = mover.action {
                    let written = rule.assignments.iter().filter(|set| set.scope == Scope::Mover(index));
                    predecessors[target].push((mover.at, FxHashSet::from_iter(written.map(|set| set.var))));
                }
            }
        }
        for (at, site) in model.locations.ids().filter_map(|at| Some((at, model.call_site(at)?))) {
            predecessors[site.resume].push((at, site.receivers.iter().copied().collect()));
            site.handler.into_iter().for_each(|handler| predecessors[handler].push((at, FxHashSet::default())));
        }
        let (mut live, mut pairs) = (model.locations.map(|_| FxHashSet::default()), 0);
        while let Some((location, var)) = pending.pop().filter(|_| pairs <= MAX_PAIRS) {
            if live[location].insert(var) {
                pairs += 1;
                let keeping = predecessors[location].iter().filter(|(_, written)| !written.contains(&var));
                pending.extend(keeping.map(|(from, _)| (*from, var)));
            }
        }
        Liveness { at: (pairs <= MAX_PAIRS).then_some(live), always }
    }

    /// What a valid proof that these patterns are unreachable may depend on.
    pub fn of_proof(model: &Model, bad: &[Pattern], proof: &Invariant) -> Liveness {
        let stated = proof.locations.iter().map(|&(at, constraint)| Pattern { threads: vec![at], constraint });
        let readers = bad.iter().map(|bad| (&model.terms, bad.clone())).chain(stated.map(|it| (&proof.terms, it)));
        Liveness::new(model, model.rules.values(), readers)
    }

    pub fn is_live(&self, location: LocationId, local: VarId) -> bool {
        self.always.contains(&local) || self.at.as_ref().is_none_or(|live| live[location].contains(&local))
    }

    /// Those that some path from here reads, in no order.
    ///
    /// Unlike [`Liveness::is_live`], it leaves out those that are live only as part of `always`, and yields
    /// nothing past `MAX_PAIRS`.
    pub fn live_at(&self, location: LocationId) -> impl Iterator<Item = VarId> {
        self.at.iter().flat_map(move |live| &live[location]).copied()
    }
}
