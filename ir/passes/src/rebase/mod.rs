//! `bound(spread=N)`: keeps counters that grow for ever, such as tickets and the ends of a ring, near zero.
//!
//! In a family of counters, a value below N stands for itself, and a *high* one for itself plus a base that all
//! share. Once every high value has passed 2N, a step takes a stride off them and adds it to the base. Nothing
//! reads the base, so it is dropped. A step that would need it, or whose values drift apart, goes to a cut.

mod families;
mod reading;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_ir::{
    Action, Assignment, Claim, Id, LocationId, LocationKind, Model, Mover, Op, Rule, RuleId, Scope, Sort, Table, Task,
    TermId, Terms, VarId,
};
use tribunal_kernel::simulation::{Certificate, Origin, Simulation};

use crate::{Applied, CarryError, Link, Obstacle, Run, WayBack, certify, fairness};
use families::{Family, families};
use reading::{Reader, Reading};

/// How far a high value may lie above the least, in multiples of the spread.
const MAX_DRIFT: i64 = 4;
/// No limit may wrap in the narrowest word.
const MAX_SPREAD: u32 = 1024;

/// The globals that the pass would keep near zero.
pub fn free_counters(model: &Model) -> Vec<VarId> {
    families(model).into_iter().flat_map(|family| family.vars).collect()
}

pub fn apply(input: &Task, spread: u32) -> Result<Applied, Obstacle> {
    let refuse = |reason: &str| Obstacle { reason: reason.into(), span: input.property.span };
    let (model, families) = (&input.model, families(&input.model));
    let is_flat = model.is_sequential()
        && model.procedures.values().all(|procedure| procedure.locals.is_empty())
        && model.rules.values().all(|rule| matches!(rule.movers[0].action, Action::Goto(_)));
    if !is_flat || families.is_empty() {
        return Err(refuse("it has no global counters that run freely"));
    }
    if !(1..=MAX_SPREAD).contains(&spread) {
        return Err(refuse("the spread is out of range"));
    }
    let (mut task, mut stages) = (input.clone(), Vec::new());
    for family in &families {
        let rebaser = Rebaser::new(&mut task.model.terms, family, spread.into());
        let base = rebaser.base;
        let simulation = rebaser.rebase(&mut task).ok_or_else(|| refuse("its formula depends on a counter's base"))?;
        stages.push((task.clone(), simulation));
        let with_base = task.clone();
        task.model.globals.retain(|var| *var != base);
        task.model.initial_values.retain(|set| set.var != base);
        task.model.rules.values_mut().for_each(|rule| rule.assignments.retain(|set| set.var != base));
        stages.push((task.clone(), certify::alike(&with_base, &task)));
    }
    Ok((task, Box::new(Stages(stages))))
}

struct Rebaser<'f> {
    family: &'f Family,
    spread: i64,
    renamed: FxHashMap<VarId, VarId>,
    base: VarId,
    has_base: VarId,
    reader: Reader,
}

impl<'f> Rebaser<'f> {
    fn new(terms: &mut Terms, family: &'f Family, spread: i64) -> Rebaser<'f> {
        let copy = |var: &VarId| (*var, terms.try_declare(terms.variable(*var).clone()).expect("the sort is valid"));
        let renamed = family.vars.iter().map(copy).collect();
        let (base, has_base) = (terms.declare("base", family.sort.clone()), terms.declare("has base", Sort::Bool));
        let reader = Reader { known: FxHashMap::default(), period: family.period, has_base: terms.var(has_base) };
        let mut rebaser = Rebaser { family, spread, renamed, base, has_base, reader };
        for var in &family.vars {
            let value = terms.var(rebaser.renamed[var]);
            let bases = cells(terms, value).into_iter().map(|cell| rebaser.bases_in(terms, cell)).collect_vec();
            let reading = Reading { value, bases: Some(whole(terms, value, &bases)), is_sure: Terms::TRUE };
            rebaser.reader.known.insert(terms.var(*var), reading);
        }
        rebaser
    }

    fn constant(&self, terms: &mut Terms, value: i64) -> TermId {
        if let Sort::BitVec(width) = self.family.sort { terms.bits(width, value) } else { terms.int(value) }
    }

    fn apply(&self, terms: &mut Terms, [on_integers, on_words]: [Op; 2], a: TermId, b: TermId) -> TermId {
        terms.apply(if self.family.sort == Sort::Int { on_integers } else { on_words }, &[a, b])
    }

    fn reaches(&self, terms: &mut Terms, value: TermId, limit: i64) -> TermId {
        let limit = self.constant(terms, limit);
        self.apply(terms, [Op::Le, Op::BvUle], limit, value)
    }

    fn bases_in(&self, terms: &mut Terms, cell: TermId) -> TermId {
        let (is_high, one, zero) = (self.reaches(terms, cell, self.spread), terms.int(1), terms.int(0));
        let is_based = terms.and([self.reader.has_base, is_high]);
        terms.ite(is_based, one, zero)
    }

    fn is_near_zero(&self, terms: &mut Terms, cell: TermId) -> TermId {
        let least = if self.family.sort == Sort::Int { -2 * self.spread } else { 0 };
        let has_drifted = self.reaches(terms, cell, (2 + MAX_DRIFT) * self.spread + self.family.stride);
        let limits = [self.reaches(terms, cell, least), terms.not(has_drifted)];
        terms.and(limits)
    }

    /// The task keeps the base, and its rules under their ids.
    fn rebase(mut self, task: &mut Task) -> Option<Simulation> {
        let (Simulation { locations, .. }, old_rules) = (certify::alike(task, task), task.model.rules.clone());
        let Task { model, property } = task;
        let cut = model.add_location(model.threads[Id::new(0)].procedure, "past the bound", property.span);
        model.locations[cut].kind =
            LocationKind::Cut(format!("counters drift more than {} apart, or their size matters", self.spread));
        let mut origins = Table::from_iter(old_rules.ids().map(certify::origin));
        for (id, rule) in old_rules.iter() {
            let is_unsure;
            (model.rules[id], is_unsure) = self.rule(&mut model.terms, rule);
            if is_unsure != Terms::FALSE {
                model.rules.push(to_cut(rule, cut, is_unsure));
                origins.push(certify::origin(id));
            }
        }
        property.subjects.clear();
        if let Claim::Unreachable(patterns) = &mut property.claim {
            for pattern in patterns {
                let Reading { value, is_sure, .. } = self.reader.read(&mut model.terms, pattern.constraint);
                pattern.constraint = model.terms.and([value, is_sure]);
                if is_sure != Terms::TRUE {
                    let mover = Mover { at: *pattern.threads.iter().exactly_one().ok()?, action: Action::Goto(cut) };
                    let guard = model.terms.not(is_sure);
                    model.rules.push(Rule { guard, ..Rule::new(&property.name, property.span, vec![mover]) });
                    origins.push(Origin::default());
                }
            }
        } else {
            for atom in property.claim.terms_mut() {
                let Reading { value, is_sure, .. } = self.reader.read(&mut model.terms, *atom);
                *atom = (is_sure == Terms::TRUE).then_some(value)?;
            }
        }
        self.replace_globals(model);
        let invariants = self.relation(model);
        fairness::renumber(task, |rule: RuleId| origins[rule].path[0]);
        Some(Simulation { terms: task.model.terms.clone(), locations, invariants, origins, ..Simulation::default() })
    }

    fn replace_globals(&mut self, model: &mut Model) {
        model.initial_constraint = self.reader.read(&mut model.terms, model.initial_constraint).value;
        model.locations.values_mut().for_each(|location| location.hints = Default::default());
        let vars = model.globals.iter_mut().chain(model.initial_values.iter_mut().map(|set| &mut set.var));
        vars.for_each(|var| *var = self.renamed.get(var).copied().unwrap_or(*var));
        for var in [self.base, self.has_base] {
            let value = model.terms.constant(model.terms.variable(var).sort.default_value());
            model.globals.push(var);
            model.initial_values.push(set(var, value));
        }
    }

    /// Also gives the condition on which it cannot stand for the input's rule.
    fn rule(&mut self, terms: &mut Terms, rule: &Rule) -> (Rule, TermId) {
        let (guard, mut conditions) = (self.reader.read(terms, rule.guard), Vec::new());
        let (mut assignments, mut stored) = (Vec::new(), FxHashMap::default());
        for assignment in &rule.assignments {
            let reading = self.reader.read(terms, assignment.value);
            conditions.push(reading.is_sure);
            if self.renamed.contains_key(&assignment.var) {
                let bases = reading.bases_or_zero(terms);
                for (cell, bases) in cells(terms, reading.value).into_iter().zip(cells(terms, bases)) {
                    let implied = self.bases_in(terms, cell);
                    conditions.push(terms.equal(bases, implied));
                }
                stored.insert(assignment.var, reading.value);
            } else {
                conditions.push(reading.has_no_base(terms));
                assignments.push(Assignment { value: reading.value, ..*assignment });
            }
        }
        if !stored.is_empty() {
            conditions.push(self.store(terms, &stored, &mut assignments));
        }
        let fits = terms.and(conditions);
        let kept = Rule { guard: terms.and([guard.value, guard.is_sure, fits]), assignments, ..rule.clone() };
        let sure = [guard.is_sure, terms.implies(guard.value, fits)];
        let is_sure = terms.and(sure);
        // These make the rule cheap to pass over.
        let plain = terms.conjuncts(rule.guard).into_iter().map(|part| self.reader.read(terms, part));
        let mut parts = plain.filter(|part| part.is_sure == Terms::TRUE).map(|part| part.value).collect_vec();
        parts.push(terms.not(is_sure));
        (kept, terms.and(parts))
    }

    /// Assigns the whole family, less a stride if all can spare it, and says that it stays together.
    fn store(&self, terms: &mut Terms, stored: &FxHashMap<VarId, TermId>, assignments: &mut Vec<Assignment>) -> TermId {
        let values =
            self.family.vars.iter().map(|var| stored.get(var).copied().unwrap_or(terms.var(self.renamed[var])));
        let (values, zero) = (values.collect_vec(), self.constant(terms, 0));
        let (mut highs, mut ready, mut conditions) = (Vec::new(), Vec::new(), Vec::new());
        for cell in values.iter().flat_map(|value| cells(terms, *value)).collect_vec() {
            let [is_high, is_far] =
                [self.spread, 2 * self.spread + self.family.stride].map(|it| self.reaches(terms, cell, it));
            highs.push(is_high);
            ready.push(terms.implies(is_high, is_far));
        }
        let (has_high, stride) = (terms.or(highs), self.constant(terms, self.family.stride));
        let moves = terms.and(ready);
        for (var, value) in self.family.vars.iter().zip(values) {
            let lowered = cells(terms, value).into_iter().map(|cell| {
                let is_high = self.reaches(terms, cell, self.spread);
                let (falls, lower) =
                    (terms.and([moves, is_high]), self.apply(terms, [Op::Sub, Op::BvSub], cell, stride));
                let cell = terms.ite(falls, lower, cell);
                conditions.push(self.is_near_zero(terms, cell));
                cell
            });
            let lowered = lowered.collect_vec();
            assignments.push(set(self.renamed[var], whole(terms, value, &lowered)));
        }
        let (base, has_base) = (terms.var(self.base), terms.or([self.reader.has_base, moves]));
        let raised = self.apply(terms, [Op::Add, Op::BvAdd], base, stride);
        let raised = terms.ite(moves, raised, base);
        assignments.push(set(self.base, terms.ite(has_high, raised, zero)));
        assignments.push(set(self.has_base, terms.and([has_high, has_base])));
        terms.and(conditions)
    }

    /// Between the input's counters and the output's.
    fn relation(&self, Model { terms, initial_values, .. }: &mut Model) -> Vec<TermId> {
        let (base, zero) = (terms.var(self.base), self.constant(terms, 0));
        let (is_zero, period) = (terms.equal(base, zero), self.constant(terms, self.family.period as i64));
        let remainder = self.apply(terms, [Op::Mod, Op::BvUrem], base, period);
        let of_base =
            [terms.or([self.reader.has_base, is_zero]), terms.equal(remainder, zero), self.reaches(terms, base, 0)];
        let mut facts = Vec::new();
        for var in &self.family.vars {
            let [old, new] = [*var, self.renamed[var]].map(|var| terms.var(var));
            let start =
                initial_values.iter().find(|set| set.var == self.renamed[var]).expect("counters have a start").value;
            // Solvers add words much faster if they are known to be small.
            let is_small = cells(terms, start).into_iter().all(|cell| self.is_near_zero(terms, cell) == Terms::TRUE);
            for (old, new) in cells(terms, old).into_iter().zip(cells(terms, new)) {
                let (is_high, raised) =
                    (self.reaches(terms, new, self.spread), self.apply(terms, [Op::Add, Op::BvAdd], new, base));
                let meant = terms.ite(is_high, raised, new);
                // The kernel brings in only the facts that share a variable with a step.
                let is_meant = terms.equal(old, meant);
                let is_near_zero = is_small.then(|| self.is_near_zero(terms, new));
                facts.push(terms.and(of_base.into_iter().chain([is_meant]).chain(is_near_zero)));
            }
        }
        facts
    }
}

fn set(var: VarId, value: TermId) -> Assignment {
    Assignment { scope: Scope::Shared, var, value }
}

fn to_cut(rule: &Rule, cut: LocationId, guard: TermId) -> Rule {
    let movers = vec![Mover { at: rule.movers[0].at, action: Action::Goto(cut) }];
    Rule { movers, guard, assignments: Vec::new(), ..rule.clone() }
}

fn cells(terms: &mut Terms, value: TermId) -> Vec<TermId> {
    let Sort::Vector { len, .. } = *terms.sort(value) else { return vec![value] };
    let positions = (0..len).map(|position| terms.int(position)).collect_vec();
    positions.into_iter().map(|position| terms.select(value, position)).collect()
}

/// Of the same shape as `like`.
fn whole(terms: &mut Terms, like: TermId, cells: &[TermId]) -> TermId {
    if matches!(terms.sort(like), Sort::Vector { .. }) { terms.apply(Op::Vector, cells) } else { cells[0] }
}

/// For each family, the task with its base and then without.
struct Stages(Vec<(Task, Simulation)>);

impl WayBack for Stages {
    fn run(&self, input: &Task, _: &Task, mut run: Run) -> Result<Run, CarryError> {
        if run.loop_start.is_some_and(|start| start < run.trace.steps.len()) {
            return Err(CarryError::RunGoesOn);
        }
        crate::keep_free_bindings(&mut run.trace, &input.model);
        Ok(run)
    }

    fn links(&self, _: &Task, _: &Task) -> Option<Vec<Link>> {
        let link = |(position, (task, simulation)): (usize, &(Task, Simulation))| Link {
            halfway: (position + 1 < self.0.len()).then(|| task.clone()),
            certificate: Certificate::Simulation(simulation.clone().into()),
        };
        Some(self.0.iter().enumerate().map(link).collect())
    }
}
