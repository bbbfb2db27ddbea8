//! `bound`: limits the stack, the threads, the data or the terms, and sends whatever goes past the limit to a cut.
//!
//! Every run of the result that avoids the cuts is a run of the original. No property holds of a
//! model that can reach a cut, so a proof about the result shows too that the limit is never passed.

mod copies;
pub mod data;
pub mod stack;
pub mod terms;
pub mod threads;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::evidence::Step;
use tribunal_ir::{
    Action, Claim, LocationId, LocationKind, Model, Mover, Op, ProcedureId, Property, Rule, Span, TermId, Thread,
};

use crate::{CarryError, Run};

/// The cut locations of one pass, at most one in each procedure.
struct Cuts {
    reason: String,
    locations: FxHashMap<ProcedureId, LocationId>,
    /// Where an added thread waits to take the cut for rules that move no thread.
    watch: Option<LocationId>,
}

impl Cuts {
    fn new(reason: String) -> Cuts {
        Cuts { reason, locations: FxHashMap::default(), watch: None }
    }

    /// A rule that does nothing but reach a cut, where `rule` could move its threads and `guard` holds.
    fn instead_of(&mut self, model: &mut Model, rule: &Rule, guard: TermId) -> Rule {
        let stay = |at| Mover { at, action: Action::Goto(at) };
        let mut movers = rule.movers.iter().map(|mover| stay(mover.at)).collect_vec();
        if movers.is_empty() {
            movers.push(stay(*self.watch.get_or_insert_with(|| add_watcher(model))));
        }
        let procedure = model.locations[movers[0].at].procedure;
        movers[0].action = Action::Goto(*self.locations.entry(procedure).or_insert_with(|| {
            let cut = model.add_location(procedure, "past the bound", rule.span);
            model.locations[cut].kind = LocationKind::Cut(self.reason.clone());
            cut
        }));
        Rule { guard, choices: rule.choices.clone(), ..Rule::new(&self.reason, rule.span, movers) }
    }

    /// A thread at a cut is nowhere else, which must not look like a violation or like the goal.
    fn hide_from(&self, model: &mut Model, property: &mut Property) {
        let conditions = match &mut property.claim {
            Claim::Unreachable(patterns) => patterns.iter_mut().map(|pattern| &mut pattern.constraint).collect_vec(),
            Claim::Delta { goal, .. } => goal.iter_mut().map(|fact| &mut fact.term).collect_vec(),
            _ => return,
        };
        let (terms, cuts) = (&mut model.terms, self.locations.values().copied().sorted().collect_vec());
        for condition in conditions {
            let watched = terms.subterms([*condition]).into_iter().filter_map(|term| match terms.op(term) {
                Op::At(thread, _) => Some(*thread),
                _ => None,
            });
            let places = watched.unique().cartesian_product(cuts.iter().copied()).collect_vec();
            let at_cuts = places.into_iter().map(|(thread, cut)| terms.at(thread, cut)).collect_vec();
            let is_cut = terms.or(at_cuts);
            let parts = [*condition, terms.not(is_cut)];
            *condition = terms.and(parts);
        }
    }
}

fn add_watcher(model: &mut Model) -> LocationId {
    let procedure = model.add_procedure("bound", "watching", Span::default());
    model.threads.push(Thread { name: "bound".into(), procedure });
    let entry = model.procedures[procedure].entry;
    model.locations[entry].kind = LocationKind::End;
    entry
}

/// Translates each step. Those for which `origin` has none went to a cut and changed nothing else.
fn carry_steps(
    mut run: Run,
    mut origin: impl FnMut(Step) -> Result<Option<Step>, CarryError>,
) -> Result<Run, CarryError> {
    let steps: Vec<Option<Step>> = run.trace.steps.into_iter().map(&mut origin).try_collect()?;
    run.loop_start = run.loop_start.map(|start| steps.iter().take(start).flatten().count());
    run.trace.steps = steps.into_iter().flatten().collect();
    Ok(run)
}
