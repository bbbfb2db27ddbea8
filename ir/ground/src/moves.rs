//! A task with fixed threads and no calls, with each rule spelled out for its threads and its choices.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_core::interpreter::State;
use tribunal_core::{
    Action, Claim, Id, LocationId, LocationKind, Model, ProcedureId, Rule, RuleId, Scope, Table, TermId, ThreadId,
    VarId,
};

use crate::Beyond;
use crate::circuit::{ANY, Circuit, FALSE, Gate, TRUE, Wire};
use crate::terms::{Reading, numbers, scalars};

pub struct Ground<'m> {
    pub model: &'m Model,
    pub circuit: Circuit,
    /// The wire of each cell, which is a constant if the cell is.
    pub cells: Vec<Wire>,
    pub variables: FxHashMap<(Scope, VarId), Range<usize>>,
    /// The cell with each thread's location. The greatest value of its range says that the thread has ended.
    pub controls: Table<ThreadId, usize>,
    /// Each location's number within its procedure.
    pub numbers: Table<LocationId, i64>,
    pub moves: Vec<Move>,
    /// Conjunctions that no state may meet: the claim's patterns, and the cuts.
    pub bad: Vec<Vec<Wire>>,
    /// Whether a state may have no step.
    pub may_rest: Wire,
    pub atoms: Vec<Wire>,
}

/// A rule with its threads picked.
pub struct Move {
    pub rule: RuleId,
    pub threads: Vec<ThreadId>,
    /// That each thread is in place, then each conjunct of the guard, or truth for one that reads a choice.
    pub tests: Vec<Wire>,
    pub steps: Vec<Step>,
}

/// A move with those of its choices picked that matter.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Step {
    pub guards: Vec<Wire>,
    pub writes: BTreeMap<usize, Wire>,
}

/// Each location's position within its procedure, and how many locations each procedure has.
pub fn positions(model: &Model) -> (Table<LocationId, i64>, Table<ProcedureId, i64>) {
    let mut counts = model.procedures.map(|_| 0);
    let positions = model.locations.map(|location| {
        counts[location.procedure] += 1;
        counts[location.procedure] - 1
    });
    (positions, counts)
}

impl<'m> Ground<'m> {
    pub fn new(model: &'m Model, claim: &Claim, atoms: &[TermId]) -> Result<Ground<'m>, Beyond> {
        let (cells, variables, controls, numbers, moves, bad) = Default::default();
        let (circuit, may_rest) = (Circuit::new(), TRUE);
        let mut ground =
            Ground { model, circuit, cells, variables, controls, numbers, moves, bad, may_rest, atoms: Vec::new() };
        ground.declare();
        for (id, rule) in model.rules.iter() {
            for threads in ground.teams(rule.movers.iter().map(|mover| mover.at)) {
                ground.add_move(id, rule, threads);
            }
        }
        ground.watch(claim);
        ground.atoms = atoms.iter().map(|atom| ground.term(&mut Reading::default(), *atom)[0]).collect();
        ground.circuit.fault.map_or(Ok(ground), Err)
    }

    /// The cells of a state in which no thread has ended. `None` if a number is too large.
    pub fn cells_in(&self, state: &State) -> Option<Vec<i64>> {
        let mut cells = state.globals.iter().flat_map(numbers).collect_vec();
        for frame in state.threads.values().flatten() {
            cells.push(self.numbers[frame.location]);
            cells.extend(frame.locals.iter().flat_map(numbers));
        }
        (!cells.contains(&i64::MAX)).then_some(cells)
    }

    pub(crate) fn cells_of(&self, movers: &[ThreadId], scope: Scope, var: VarId) -> Option<Range<usize>> {
        let scope = if let Scope::Mover(mover) = scope { Scope::Thread(movers[mover as usize]) } else { scope };
        self.variables.get(&(scope, var)).cloned()
    }

    pub(crate) fn is_at(&mut self, thread: ThreadId, at: LocationId) -> Wire {
        let is_own = self.model.threads[thread].procedure == self.model.locations[at].procedure;
        self.circuit.with(Gate::Eq, self.cells[self.controls[thread]], if is_own { self.numbers[at] } else { -1 })
    }

    /// A scalar local is a constant if it starts as one, no rule assigns it, and only its thread reads it.
    fn declare(&mut self) {
        let (model, terms) = (self.model, &self.model.terms);
        let named = terms.ids().filter_map(|term| terms.as_var(term)).filter(|it| matches!(it.0, Scope::Thread(_)));
        let assigned = model.rules.values().flat_map(|rule| &rule.assignments).map(|set| set.var);
        let varying: FxHashSet<VarId> = named.map(|(_, var)| var).chain(assigned).collect();
        let fixed = model.initial_values.iter().filter(|set| set.scope != Scope::Shared && !varying.contains(&set.var));
        let fixed = fixed.filter_map(|set| Some(((set.scope, set.var), terms.as_const(set.value)?.as_int()?)));
        let fixed: FxHashMap<_, i64> = fixed.filter_map(|(place, it)| Some((place, it.try_into().ok()?))).collect();
        let counts;
        (self.numbers, counts) = positions(model);
        let owners = model.threads.iter().map(|(id, thread)| (Scope::Thread(id), Some(thread.procedure)));
        for (scope, procedure) in [(Scope::Shared, None)].into_iter().chain(owners) {
            if let Some(procedure) = procedure {
                self.controls.push(self.cells.len());
                self.cells.push(self.circuit.intern(Gate::Cell(self.cells.len()), Vec::new(), (0, counts[procedure])));
            }
            for &var in procedure.map_or(&model.globals, |procedure| &model.procedures[procedure].locals) {
                let (count, range) = scalars(&terms.variable(var).sort);
                if range.is_none() || !self.circuit.spend(count) {
                    self.circuit.refuse("a value is not a number of at most 61 bits");
                    continue;
                }
                let range = fixed.get(&(scope, var)).map(|value| (*value, *value)).or(range).unwrap_or(ANY);
                let cells = self.cells.len()..self.cells.len() + count;
                self.cells.extend(cells.clone().map(|cell| self.circuit.intern(Gate::Cell(cell), Vec::new(), range)));
                self.variables.insert((scope, var), cells);
            }
        }
    }

    /// Every way to pick distinct threads that can be at these locations.
    fn teams(&mut self, places: impl Iterator<Item = LocationId>) -> Vec<Vec<ThreadId>> {
        let (model, mut teams) = (self.model, vec![Vec::new()]);
        for place in places {
            let runs = |id: &ThreadId| model.threads[*id].procedure == model.locations[place].procedure;
            teams.truncate(if self.circuit.spend(teams.len() * model.threads.len()) { usize::MAX } else { 0 });
            let pairs = teams.iter().cartesian_product(model.threads.ids().filter(runs));
            teams =
                pairs.filter(|(team, id)| !team.contains(id)).map(|(team, id)| [&team[..], &[id]].concat()).collect();
        }
        teams
    }

    fn add_move(&mut self, id: RuleId, rule: &Rule, threads: Vec<ThreadId>) {
        let (model, terms) = (self.model, &self.model.terms);
        let mut reading = Reading { movers: threads.clone(), ..Reading::default() };
        for var in &rule.choices {
            let (count, range) = scalars(&terms.variable(*var).sort);
            if range.is_none() {
                self.circuit.refuse("a value is not a number of at most 61 bits");
            }
            let range = range.unwrap_or(ANY);
            let choice = |at| self.circuit.intern(Gate::Choice(var.index() << 20 | at), Vec::new(), range);
            reading.bound.insert(*var, (0..count).map(choice).collect());
        }
        let mut tests = threads.iter().zip(&rule.movers).map(|(id, mover)| self.is_at(*id, mover.at)).collect_vec();
        let mut step = Step { guards: Vec::new(), writes: BTreeMap::new() };
        for conjunct in terms.conjuncts(rule.guard) {
            let is_chosen = terms.reads([conjunct]).iter().any(|(_, var)| rule.choices.contains(var));
            let holds = self.term(&mut reading, conjunct)[0];
            tests.push(if is_chosen { TRUE } else { holds });
            step.guards.push(holds);
        }
        for set in &rule.assignments {
            let value = self.fitted(&mut reading, set.var, set.value, &mut step.guards);
            step.writes.extend(self.cells_of(&threads, set.scope, set.var).unwrap_or_default().zip(value));
        }
        for (mover, &thread) in rule.movers.iter().zip(&threads) {
            let (control, procedure) = (self.controls[thread], model.procedure_at(mover.at));
            if let Action::Goto(to) = mover.action {
                step.writes.extend((to != mover.at).then(|| (control, self.circuit.constant(self.numbers[to]))));
                continue;
            }
            step.writes.insert(control, self.circuit.constant(self.circuit.range(self.cells[control]).1));
            for (var, result) in procedure.results.iter().zip(mover.action.terms()) {
                self.fitted(&mut reading, *var, *result, &mut step.guards);
            }
            for &var in &procedure.locals {
                let default = self.constant(&terms.variable(var).sort.default_value());
                step.writes.extend(self.cells_of(&[], Scope::Thread(thread), var).unwrap_or_default().zip(default));
            }
        }
        if !rule.spawns.is_empty() || rule.movers.iter().any(|mover| matches!(mover.action, Action::Call { .. })) {
            self.circuit.refuse("the model calls or spawns");
        }
        let steps = self.choose(step, &tests);
        self.moves.extend((!steps.is_empty()).then_some(Move { rule: id, threads, tests, steps }));
    }

    /// The value, with guards that it is in the variable's sort.
    fn fitted(&mut self, reading: &mut Reading, var: VarId, value: TermId, guards: &mut Vec<Wire>) -> Vec<Wire> {
        let (wires, range) = (self.term(reading, value), scalars(&self.model.terms.variable(var).sort).1);
        let Some((lo, hi)) = range else { return vec![self.circuit.refuse("a range is too wide")] };
        guards.extend(wires.iter().map(|wire| self.circuit.make(Gate::Within(lo, hi), &[*wire])));
        wires
    }

    /// Tries each value of the first choice that the step still reads, until it reads none.
    fn choose(&mut self, step: Step, tests: &[Wire]) -> Vec<Step> {
        let (circuit, cells, mut pending, mut steps) = (&mut self.circuit, &self.cells, vec![step], Vec::new());
        while let Some(mut step) = pending.pop().filter(|step| circuit.spend(64 + step.writes.len())) {
            step.guards = circuit.parts(Gate::And, &step.guards).into_iter().unique().collect();
            if step.guards.contains(&FALSE) {
                continue;
            }
            step.guards.retain(|guard| *guard != TRUE && !tests.contains(guard));
            step.writes.retain(|cell, value| *value != cells[*cell] && circuit.value(cells[*cell]).is_none());
            let roots = step.guards.iter().chain(step.writes.values()).copied().collect_vec();
            let choices = circuit.cone(&roots, |_| false).into_iter().filter_map(|wire| match circuit.gate(wire).0 {
                Gate::Choice(position) => Some((position, wire)),
                _ => None,
            });
            let Some((_, choice)) = choices.min() else {
                steps.push(step);
                continue;
            };
            let (lo, hi) = step.guards.iter().fold(circuit.range(choice), |range, guard| match circuit.gate(*guard) {
                (Gate::Within(lo, hi), &[of]) if of == choice => (range.0.max(lo), range.1.min(hi)),
                _ => range,
            });
            circuit.spend(usize::try_from(hi.saturating_sub(lo)).unwrap_or(0).saturating_mul(64));
            for value in lo..=if circuit.fault.is_none() { hi } else { lo } {
                let images = &mut FxHashMap::from_iter([(choice, circuit.constant(value))]);
                let mut guards = circuit.substitute(&roots, images);
                let writes = step.writes.keys().copied().zip(guards.split_off(step.guards.len())).collect();
                pending.push(Step { guards, writes });
            }
        }
        steps.into_iter().unique().collect()
    }

    fn watch(&mut self, claim: &Claim) {
        let (model, mut rests) = (self.model, self.controls.map(|_| Vec::new()));
        for (at, location) in model.locations.iter().filter(|(_, it)| it.kind != LocationKind::Normal) {
            for thread in self.teams([at].into_iter()).concat() {
                let is_there = self.is_at(thread, at);
                rests[thread].extend((location.kind == LocationKind::End).then_some(is_there));
                self.bad.extend(matches!(location.kind, LocationKind::Cut(_)).then(|| vec![is_there]));
            }
        }
        for pattern in claim.patterns() {
            for movers in self.teams(pattern.threads.iter().copied()) {
                let mut parts = movers.iter().zip(&pattern.threads).map(|(id, at)| self.is_at(*id, *at)).collect_vec();
                parts.push(self.term(&mut Reading { movers, ..Reading::default() }, pattern.constraint)[0]);
                self.bad.push(self.circuit.parts(Gate::And, &parts));
            }
        }
        if *claim == Claim::DeadlockFree {
            let finished = rests.into_values().zip(self.controls.values()).map(|(mut ways, control)| {
                let location = self.cells[*control];
                ways.push(self.circuit.with(Gate::Eq, location, self.circuit.range(location).1));
                self.circuit.make(Gate::Or, &ways)
            });
            let finished = finished.collect_vec();
            self.may_rest = if finished.is_empty() { FALSE } else { self.circuit.make(Gate::And, &finished) };
        }
    }
}
