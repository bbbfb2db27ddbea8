//! Takes out of the rules what only the lowering needed: dead temporaries, unread choices and empty steps.

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::{Action, Liveness, LocationId, LocationKind, Rule, Scope, Sort, Terms};

use super::Lowering;
use super::step::Draft;

/// Each round finds the temporaries that only dead ones read. What is left does no harm.
const MAX_ROUNDS: usize = 6;

impl Lowering<'_> {
    pub(super) fn tidy(&mut self) {
        (0..MAX_ROUNDS).take_while(|_| self.drop_dead_stores()).count();
        let drafts = std::mem::take(&mut self.drafts);
        let rules = drafts.into_iter().map(|draft| self.with_choices(draft)).collect();
        self.drop_empty_steps(rules);
        self.drop_unused_locals();
    }

    /// A dead store that the program itself makes stays, for whoever reads a run.
    fn drop_dead_stores(&mut self) -> bool {
        let liveness = Liveness::new(&self.model, self.drafts.iter().map(|draft| &draft.rule), []);
        let (hidden, mut has_dropped) = (FxHashSet::from_iter(&self.model.legend.hidden), false);
        for Draft { rule, choices } in &mut self.drafts {
            let is_any = |value| {
                let reads = self.model.terms.reads([value]);
                choices.iter().any(|choice| !choice.is_input && reads.contains(&(Scope::Shared, choice.var)))
            };
            let (count, action) = (rule.assignments.len(), &rule.movers[0].action);
            rule.assignments.retain(|set| match *action {
                _ if set.scope == Scope::Shared => true,
                Action::Goto(next) | Action::Call { site: next, .. } => {
                    liveness.is_live(next, set.var) || !hidden.contains(&set.var) && !is_any(set.value)
                }
                Action::Return { .. } | Action::Exit => false,
            });
            has_dropped |= rule.assignments.len() < count;
        }
        has_dropped
    }

    fn with_choices(&mut self, Draft { mut rule, choices }: Draft) -> Rule {
        let terms = &mut self.model.terms;
        let read = if choices.is_empty() { Vec::new() } else { terms.reads(rule.terms()) };
        for choice in choices {
            if read.contains(&(Scope::Shared, choice.var)) {
                rule.choices.push(choice.var);
                rule.guard = terms.and([choice.fits, rule.guard]);
            } else if choice.is_input {
                rule.choices.push(terms.declare(terms.variable(choice.var).name.clone(), Sort::Range { lo: 0, hi: 0 }));
            }
        }
        rule
    }

    fn drop_empty_steps(&mut self, mut rules: Vec<Rule>) {
        let mut exits = self.model.locations.map(|_| 0);
        rules.iter().for_each(|rule| exits[rule.movers[0].at] += 1);
        let entries = self.model.procedures.values().map(|procedure| procedure.entry);
        let kept = FxHashSet::from_iter(entries.chain(self.assertions.values().flat_map(|it| it.1.iter().copied())));
        let mut skipped = FxHashMap::<LocationId, LocationId>::default();
        let faults = FxHashSet::from_iter(self.sinks.values());
        rules.retain(|rule| {
            let (at, is_empty) = (
                rule.movers[0].at,
                rule.guard == Terms::TRUE && rule.assignments.is_empty() && rule.choices.is_empty(),
            );
            let Action::Goto(next) = rule.movers[0].action else { return true };
            let is_skipped = is_empty
                && exits[at] == 1
                && !kept.contains(&at)
                && self.model.locations[at].hints.invariants.is_empty()
                && !faults.contains(&next)
                && end(&mut skipped, next) != at;
            skipped.extend(is_skipped.then_some((at, next)));
            !is_skipped
        });
        self.model.rules = rules.into();
        self.drop_locations(skipped);
    }

    /// Each gives way to the one that it leads to.
    fn drop_locations(&mut self, mut skipped: FxHashMap<LocationId, LocationId>) {
        let (model, mut numbers) = (&mut self.model, FxHashMap::default());
        let old = std::mem::take(&mut model.locations);
        for (id, location) in old.ids().zip(old.into_values()).filter(|it| !skipped.contains_key(&it.0)) {
            numbers.insert(id, model.locations.push(location));
        }
        let mut renumber = |at: &mut LocationId| *at = numbers[&end(&mut skipped, *at)];
        for mover in model.rules.values_mut().flat_map(|rule| &mut rule.movers) {
            renumber(&mut mover.at);
            if let Action::Goto(next) | Action::Call { site: next, .. } = &mut mover.action {
                renumber(next);
            }
        }
        for location in model.locations.values_mut() {
            if let LocationKind::Waiting(site) = &mut location.kind {
                renumber(&mut site.resume);
            }
        }
        let entries = model.procedures.values_mut().map(|procedure| &mut procedure.entry);
        entries
            .chain(self.sinks.values_mut())
            .chain(self.assertions.values_mut().flat_map(|it| &mut it.1))
            .for_each(renumber);
    }

    fn drop_unused_locals(&mut self) {
        let model = &mut self.model;
        let read = model.terms.reads(model.rules.values().flat_map(Rule::terms)).into_iter().map(|it| it.1);
        let written = model.rules.values().flat_map(|rule| &rule.assignments).map(|set| set.var);
        let received =
            model.locations.ids().filter_map(|at| model.call_site(at)).flat_map(|site| site.receivers.clone());
        let parameters = model.procedures.values().flat_map(|procedure| procedure.parameters().to_vec());
        let used =
            FxHashSet::from_iter(read.chain(written).chain(received).chain(parameters).chain(model.globals.clone()));
        model.procedures.values_mut().for_each(|procedure| procedure.locals.retain(|local| used.contains(local)));
        model.declarations.retain(|(var, _)| used.contains(var));
        model.legend.hidden.retain(|var| used.contains(var));
    }
}

/// Where the empty steps from a location lead.
fn end(skipped: &mut FxHashMap<LocationId, LocationId>, start: LocationId) -> LocationId {
    let path = Vec::from_iter(std::iter::successors(Some(start), |at| skipped.get(at).copied()));
    let (last, earlier) = path.split_last().expect("it has its start");
    skipped.extend(earlier.iter().map(|at| (*at, *last)));
    *last
}
