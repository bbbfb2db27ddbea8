//! Interval analysis of a whole model.
//!
//! A variable that only its own thread can change has an interval at each location. Any other has
//! one interval for all time. The result is inductive, so that a proof can include it.

use std::collections::BTreeSet;

use itertools::Itertools;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::{
    Action, Feature, Id, LocationId, Model, Op, ProcedureId, Rule, RuleId, Scope, Shape, Table, TermId, Terms, VarId,
};

use super::interval::Interval;
use super::valuation::Valuation;

/// Past this many intervals by location and by rule, every variable gets only one, which keeps the pass linear.
const MAX_LOCAL_INTERVALS: usize = 2_000_000;
/// How many of the constants that a variable is compared with become stops for widening.
const MAX_STOPS: usize = 8;
/// Stops for every variable: a bound that some guard enforces is caught by the next of these.
const LADDER: [i128; 9] = [-(1 << 31), -(1 << 15), -128, -1, 0, 1, 255, (1 << 16) - 1, (1 << 32) - 1];

pub struct Ranges {
    /// Every value that each variable ever has.
    pub overall: Table<VarId, Interval>,
    /// For a location that may be reached, the intervals of its procedure's `tracked` variables.
    pub at: Table<LocationId, Option<Vec<Interval>>>,
    pub tracked: Table<ProcedureId, Vec<(Scope, VarId)>>,
    /// For a rule that may be taken, whether each assignment is sure to be in range.
    pub in_range: Table<RuleId, Option<Vec<bool>>>,
}

/// Rules to visit again. They are taken together, so that many changes cost one sweep.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    /// With the location's rank.
    At(usize, LocationId),
    Reading(VarId),
}

struct Analysis<'m> {
    model: &'m Model,
    ranges: Ranges,
    slots: FxHashMap<(ProcedureId, VarId), usize>,
    /// The variables whose readers go by `overall`.
    untracked: FxHashSet<VarId>,
    subterms: Table<RuleId, Vec<TermId>>,
    rules_at: Table<LocationId, Vec<RuleId>>,
    readers: Table<VarId, Vec<RuleId>>,
    stops: Table<VarId, Vec<i128>>,
    /// In reverse postorder, so that every cycle has a step that does not go up.
    ranks: Table<LocationId, usize>,
    worklist: BTreeSet<Work>,
}

impl Ranges {
    pub fn of(model: &Model, shape: &Shape) -> Ranges {
        let mut analysis = Analysis::new(model, shape);
        analysis.start();
        while let Some(work) = analysis.worklist.pop_first() {
            let rules = match work {
                Work::At(_, location) => analysis.rules_at[location].clone(),
                Work::Reading(var) => analysis.readers[var].clone(),
            };
            rules.into_iter().for_each(|rule| _ = analysis.visit(rule));
        }
        analysis.ranges
    }
}

impl<'m> Analysis<'m> {
    fn new(model: &'m Model, shape: &Shape) -> Analysis<'m> {
        let is_alone = ![Feature::Threads, Feature::Spawning, Feature::Calls].iter().any(|other| shape.has(*other));
        let own_globals = if is_alone { &model.globals[..] } else { &[] };
        let frames =
            model.locations.ids().chain(model.rules.values().flat_map(|rule| &rule.movers).map(|mover| mover.at));
        let size: usize = frames.map(|at| model.procedure_at(at).locals.len() + own_globals.len()).sum();
        let tracked = model.procedures.map(|procedure| {
            let locals = procedure.locals.iter().map(|var| (Scope::Mover(0), *var));
            let all = locals.chain(own_globals.iter().map(|var| (Scope::Shared, *var)));
            if size <= MAX_LOCAL_INTERVALS { all.collect() } else { Vec::new() }
        });
        let slots: FxHashMap<_, _> = (tracked.iter())
            .flat_map(|(id, vars)| vars.iter().enumerate().map(move |(slot, (_, var))| ((id, *var), slot)))
            .collect();
        let stored = model.procedures.values().flat_map(|procedure| procedure.locals.iter().chain(&procedure.results));
        let mut untracked: FxHashSet<VarId> = stored.chain(&model.globals).copied().collect();
        slots.keys().for_each(|(_, var)| _ = untracked.remove(var));

        let variables = model.terms.variables();
        let subterms = model.rules.map(|rule| model.terms.subterms(rule.terms()));
        let mut rules_at = model.locations.map(|_| Vec::new());
        let mut readers = variables.map(|_| Vec::new());
        for (id, rule) in model.rules.iter() {
            let read = subterms[id].iter().filter_map(|term| model.terms.as_var(*term)).map(|(_, var)| var);
            read.chain(callee_results(model, rule)).for_each(|var| readers[var].push(id));
            rule.movers.iter().for_each(|mover| rules_at[mover.at].push(id));
        }
        let overall = variables.map(|_| Interval::EMPTY);
        let ranges =
            Ranges { overall, at: model.locations.map(|_| None), tracked, in_range: model.rules.map(|_| None) };
        let (stops, ranks) = (stops(&model.terms), ranks(model));
        Analysis {
            model,
            ranges,
            slots,
            untracked,
            subterms,
            rules_at,
            readers,
            stops,
            ranks,
            worklist: BTreeSet::new(),
        }
    }

    fn declared(&self, var: VarId) -> Interval {
        Interval::of_sort(&self.model.terms.variable(var).sort)
    }

    fn default_of(&self, var: VarId) -> Interval {
        Interval::of_value(&self.model.terms.variable(var).sort.default_value())
    }

    fn start(&mut self) {
        let (model, terms) = (self.model, &self.model.terms);
        let roots = model.initial_values.iter().map(|set| set.value).chain([model.initial_constraint]);
        let subterms = terms.subterms(roots);
        let any = |_, var| Interval::of_sort(&terms.variable(var).sort.carrier());
        let Some(valuation) = Valuation::assuming(terms, &subterms, model.initial_constraint, any) else { return };
        let mut known: FxHashMap<_, _> =
            valuation.variables(&subterms).map(|(scope, var, is)| ((scope, var), is)).collect();
        known.extend(model.initial_values.iter().map(|set| ((set.scope, set.var), valuation.of(set.value))));
        let value = |this: &Self, scope, var, otherwise: Interval| {
            let known: Interval = known.get(&(scope, var)).copied().unwrap_or(otherwise);
            // A contradiction here means no initial state, of which anything is true.
            Some(known.meet(this.declared(var))).filter(|value| !value.is_empty()).unwrap_or(this.default_of(var))
        };
        let globals =
            model.globals.iter().map(|var| (*var, value(self, Scope::Shared, *var, Interval::ANY))).collect_vec();
        globals.iter().for_each(|(var, interval)| self.record(*var, *interval));
        for (id, thread) in model.threads.iter() {
            let procedure = &model.procedures[thread.procedure];
            let locals = procedure.locals.iter().enumerate().map(|(slot, var)| {
                let otherwise = if slot < procedure.parameters().len() { Interval::ANY } else { self.default_of(*var) };
                (*var, value(self, Scope::Thread(id), *var, otherwise))
            });
            let values = locals.chain(globals.iter().copied()).collect_vec();
            self.enter(thread.procedure, &values);
        }
        let threadless = model.rules.iter().filter(|(_, rule)| rule.movers.is_empty());
        threadless.for_each(|(id, _)| _ = self.visit(id));
    }

    fn read(&self, rule: &Rule, scope: Scope, var: VarId) -> Interval {
        let mover = match scope {
            Scope::Thread(_) | Scope::Entry => return self.declared(var),
            _ if self.untracked.contains(&var) => return self.ranges.overall[var],
            Scope::Mover(mover) => rule.movers.get(mover as usize),
            Scope::Shared => rule.movers.first(),
        };
        let tracked = mover.and_then(|mover| Some(self.ranges.at[mover.at].as_ref()?[self.slot(mover.at, var)?]));
        let sort = &self.model.terms.variable(var).sort;
        // What is left is a choice, or a bound variable, which ranges over its carrier.
        tracked.unwrap_or_else(|| {
            Interval::of_sort(&if rule.choices.contains(&var) { sort.clone() } else { sort.carrier() })
        })
    }

    fn slot(&self, location: LocationId, var: VarId) -> Option<usize> {
        self.slots.get(&(self.model.locations[location].procedure, var)).copied()
    }

    fn visit(&mut self, id: RuleId) -> Option<()> {
        let model = self.model;
        let rule = &model.rules[id];
        rule.movers.iter().try_for_each(|mover| self.ranges.at[mover.at].as_ref().map(drop))?;
        let subterms = &self.subterms[id];
        let valuation =
            Valuation::assuming(&model.terms, subterms, rule.guard, |scope, var| self.read(rule, scope, var))?;
        let stored = |var: &VarId, value: &TermId| {
            Some((*var, valuation.of(*value).meet(self.declared(*var)))).filter(|(_, interval)| !interval.is_empty())
        };
        let pass = |vars: &[VarId], values: &[TermId]| {
            vars.iter().zip(values).map(|(var, value)| stored(var, value)).collect()
        };
        let assigned: Vec<_> =
            rule.assignments.iter().map(|set| stored(&set.var, &set.value)).collect::<Option<_>>()?;
        let passed = rule.movers.iter().map(|mover| match &mover.action {
            Action::Call { site, arguments } => {
                pass(model.procedures[model.call_site(*site)?.callee].parameters(), arguments)
            }
            action => pass(&model.procedure_at(mover.at).results, action.terms()),
        });
        let passed: Vec<Vec<_>> = passed.collect::<Option<_>>()?;
        let spawned =
            rule.spawns.iter().map(|spawn| pass(model.procedures[spawn.procedure].parameters(), &spawn.arguments));
        let spawned: Vec<Vec<_>> = spawned.collect::<Option<_>>()?;
        let refined = valuation.variables(subterms).collect_vec();

        let fits = rule.assignments.iter().map(|set| valuation.of(set.value).fits(&model.terms.variable(set.var).sort));
        self.ranges.in_range[id] = Some(fits.collect());
        assigned.iter().for_each(|(var, interval)| self.record(*var, *interval));
        let assigned = rule.assignments.iter().zip(assigned).map(|(set, (var, interval))| (set.scope, var, interval));
        let changes = refined.into_iter().chain(assigned).collect_vec();
        for (index, (mover, passed)) in rule.movers.iter().zip(passed).enumerate() {
            let mut frame = self.ranges.at[mover.at].clone()?;
            let own = changes.iter().filter(|(scope, ..)| [Scope::Shared, Scope::Mover(index as u32)].contains(scope));
            own.for_each(|(_, var, interval)| self.set(&mut frame, mover.at, *var, *interval));
            self.act(mover.at, &mover.action, frame, &passed);
        }
        rule.spawns.iter().zip(spawned).for_each(|(spawn, arguments)| self.enter(spawn.procedure, &arguments));
        Some(())
    }

    fn set(&self, frame: &mut [Interval], location: LocationId, var: VarId, interval: Interval) {
        if let Some(slot) = self.slot(location, var) {
            frame[slot] = interval;
        }
    }

    fn act(&mut self, from: LocationId, action: &Action, mut frame: Vec<Interval>, passed: &[(VarId, Interval)]) {
        match action {
            Action::Goto(target) => self.flow(Some(from), *target, &frame),
            Action::Call { site, .. } => {
                let call = self.model.call_site(*site).expect("calls wait at call sites");
                self.enter(call.callee, passed);
                self.flow(Some(from), *site, &frame);
                call.handler.into_iter().for_each(|handler| self.flow(Some(from), handler, &frame));
                for (receiver, result) in call.receivers.iter().zip(&self.model.procedures[call.callee].results) {
                    let interval = self.ranges.overall[*result].meet(self.declared(*receiver));
                    if interval.is_empty() {
                        return;
                    }
                    self.record(*receiver, interval);
                    self.set(&mut frame, from, *receiver, interval);
                }
                self.flow(Some(from), call.resume, &frame);
            }
            Action::Return { .. } | Action::Exit => {
                passed.iter().for_each(|(result, interval)| self.record(*result, *interval))
            }
        }
    }

    /// Starts a frame with these values, and defaults for the rest.
    fn enter(&mut self, id: ProcedureId, values: &[(VarId, Interval)]) {
        let procedure = &self.model.procedures[id];
        // A parameter too reads as its default when its thread has no frame with it.
        procedure.locals.iter().for_each(|var| self.record(*var, self.default_of(*var)));
        let mut frame = self.ranges.tracked[id].iter().map(|(_, var)| self.default_of(*var)).collect_vec();
        for (var, interval) in values {
            self.record(*var, *interval);
            self.set(&mut frame, procedure.entry, *var, *interval);
        }
        self.flow(None, procedure.entry, &frame);
    }

    fn widen(&self, var: VarId, old: Interval, new: Interval) -> Interval {
        old.widen(new, &self.stops[var]).meet(self.declared(var))
    }

    fn record(&mut self, var: VarId, interval: Interval) {
        let old = self.ranges.overall[var];
        if !self.untracked.contains(&var) {
            self.ranges.overall[var] = old.join(interval);
        } else if old.join(interval) != old {
            self.ranges.overall[var] = self.widen(var, old, interval);
            self.worklist.insert(Work::Reading(var));
        }
    }

    fn flow(&mut self, from: Option<LocationId>, to: LocationId, frame: &[Interval]) {
        let closes_cycle = from.is_none_or(|from| self.ranks[to] <= self.ranks[from]);
        let vars = &self.ranges.tracked[self.model.locations[to].procedure];
        let merged = self.ranges.at[to].as_ref().map_or(frame.to_vec(), |old| {
            let merge = |((old, new), (_, var)): ((&Interval, &Interval), &(Scope, VarId))| {
                if closes_cycle { self.widen(*var, *old, *new) } else { old.join(*new) }
            };
            old.iter().zip(frame).zip(vars).map(merge).collect()
        });
        if self.ranges.at[to].as_ref() != Some(&merged) {
            // Widening may overshoot every value that was ever stored.
            vars.iter().zip(&merged).for_each(|((_, var), interval)| {
                self.ranges.overall[*var] = self.ranges.overall[*var].join(*interval);
            });
            self.ranges.at[to] = Some(merged);
            self.worklist.insert(Work::At(self.ranks[to], to));
        }
    }
}

fn callee_results<'m>(model: &'m Model, rule: &'m Rule) -> impl Iterator<Item = VarId> {
    let sites = rule.movers.iter().filter_map(|mover| match mover.action {
        Action::Call { site, .. } => model.call_site(site),
        _ => None,
    });
    sites.flat_map(|site| model.procedures[site.callee].results.iter().copied())
}

fn stops(terms: &Terms) -> Table<VarId, Vec<i128>> {
    let mut stops = terms.variables().map(|_| LADDER.to_vec());
    for term in terms.ids().filter(|term| matches!(terms.op(*term), Op::Eq | Op::Lt | Op::Le)) {
        let operands = terms.operands(term);
        let constant = operands.iter().find_map(|operand| Interval::of_value(terms.as_const(*operand)?).point());
        if let Some((constant, (_, var))) = constant.zip(operands.iter().find_map(|operand| terms.as_var(*operand)))
            && stops[var].len() < LADDER.len() + 3 * MAX_STOPS
        {
            stops[var].extend([constant - 1, constant, constant + 1]);
        }
    }
    stops.values_mut().for_each(|stops| stops.sort_unstable());
    stops
}

fn ranks(model: &Model) -> Table<LocationId, usize> {
    let mut graph = DiGraph::<(), ()>::new();
    let nodes = model.locations.map(|_| graph.add_node(()));
    for mover in model.rules.values().flat_map(|rule| &rule.movers) {
        if let Action::Goto(target) | Action::Call { site: target, .. } = mover.action {
            let resumes =
                model.call_site(target).into_iter().flat_map(|site| site.handler.into_iter().chain([site.resume]));
            resumes.chain([target]).for_each(|to| _ = graph.add_edge(nodes[mover.at], nodes[to], ()));
        }
    }
    let mut ranks = model.locations.map(|_| 0);
    let (mut search, mut next) = (DfsPostOrder::empty(&graph), ranks.len());
    for procedure in model.procedures.values() {
        search.move_to(NodeIndex::new(procedure.entry.index()));
        while let Some(node) = search.next(&graph) {
            ranks[LocationId::new(node.index())] = next;
            next -= 1;
        }
    }
    ranks
}
