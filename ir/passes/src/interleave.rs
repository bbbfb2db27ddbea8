//! `interleave`: turns fixed threads into one, which stays at one location and picks a thread for
//! each step. Each old thread's location and locals become globals.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::evidence::{Binding, Step};
use tribunal_ir::{
    Action, Assignment, Claim, Fairness, Id, LocationId, LocationKind, Model, Mover, Op, Pattern, ProcedureId,
    Property, Rewriter, Rule, RuleId, Scope, Sort, Span, Table, Task, TermId, Terms, Thread, ThreadId, VarId, Variable,
    Whose,
};
use tribunal_kernel::simulation::{Origin, Partner, Simulation};

use crate::{Applied, CarryError, Link, Obstacle, Run, WayBack, certify};

/// The most ways to pick the threads of one rule or pattern.
const MAX_INSTANCES: usize = 1_000_000;

/// Where each old thread's state is kept.
struct Layout {
    counters: Table<ThreadId, VarId>,
    locals: FxHashMap<(ThreadId, VarId), VarId>,
    /// A location's position in its procedure, which is the counter's value there.
    positions: Table<LocationId, usize>,
    /// The counter's value once a thread of this procedure has ended.
    ended: Table<ProcedureId, usize>,
}

struct Interleaver<'m> {
    old: &'m Model,
    new: Model,
    layout: Layout,
    threads_of: Table<ProcedureId, Vec<ThreadId>>,
    rewriters: FxHashMap<Vec<ThreadId>, Rewriter>,
}

pub fn apply(task: &Task) -> Result<Applied, Obstacle> {
    flatten(task).map(|(output, origins)| (output, Box::new(origins) as _))
}

/// For a claim about endless runs. What was fair for a thread is fair for the copies of its rules.
pub fn with_fairness(task: &Task) -> Result<Applied, Obstacle> {
    let mut claim = task.property.claim.clone();
    let atoms = claim.terms().into_iter().map(|constraint| Pattern { threads: Vec::new(), constraint });
    let property = Property { claim: Claim::Unreachable(atoms.collect()), ..task.property.clone() };
    let (mut output, origins) = flatten(&Task { model: task.model.clone(), property })?;
    claim.terms_mut().into_iter().zip(output.property.claim.terms()).for_each(|(atom, flat)| *atom = flat);
    let mut constraints = Vec::new();
    for Fairness { strong, threads, rules } in task.property.claim.fairness(&task.model) {
        let (rules, parties) = (
            FxHashSet::from_iter(rules),
            match threads {
                Whose::Any => vec![None],
                Whose::Each => task.model.threads.ids().map(Some).collect(),
                Whose::Only(thread) => vec![Some(thread)],
            },
        );
        constraints.extend(parties.into_iter().map(|party| {
            let copies = origins
                .rules
                .iter()
                .filter(|(_, (rule, movers))| rules.contains(rule) && party.is_none_or(|it| movers.contains(&it)));
            Fairness { strong, threads: Whose::Any, rules: copies.map(|(id, _)| id).collect() }
        }));
    }
    output.property.claim = match claim.formula() {
        Some(formula) if !constraints.is_empty() => Claim::Fair { formula: formula.clone(), constraints },
        Some(formula) => Claim::Ltl { formula: formula.clone(), fair: false },
        None => claim,
    };
    Ok((output, Box::new(origins)))
}

pub fn flatten(task: &Task) -> Result<(Task, Origins), Obstacle> {
    let mut interleaver = Interleaver::new(&task.model);
    let origins = interleaver.add_rules()?;
    interleaver.add_cuts();
    let mut property = task.property.clone();
    for patterns in property.patterns_mut() {
        *patterns = interleaver.patterns(patterns)?;
    }
    let Interleaver { new: model, layout, .. } = interleaver;
    let owners = layout.locals.into_iter().map(|(local, global)| (global, local)).collect();
    Ok((Task { model, property }, Origins { rules: origins, owners, counters: layout.counters }))
}

impl Layout {
    fn is_at(&self, terms: &mut Terms, old: &Model, thread: ThreadId, location: LocationId) -> TermId {
        if old.threads[thread].procedure != old.locations[location].procedure {
            return Terms::FALSE;
        }
        let (counter, position) = (terms.var(self.counters[thread]), terms.int(self.positions[location]));
        terms.equal(counter, position)
    }

    fn read(&self, terms: &mut Terms, thread: ThreadId, var: VarId) -> TermId {
        match self.locals.get(&(thread, var)) {
            Some(global) => terms.var(*global),
            None => terms.constant(terms.variable(var).sort.default_value()),
        }
    }
}

impl<'m> Interleaver<'m> {
    fn new(old: &'m Model) -> Interleaver<'m> {
        let mut ended = old.procedures.map(|_| 0);
        let positions = old.locations.map(|location| {
            ended[location.procedure] += 1;
            ended[location.procedure] - 1
        });
        let mut new = Model {
            files: old.files.clone(),
            terms: old.terms.clone(),
            globals: old.globals.clone(),
            declarations: old.declarations.clone(),
            ..Model::default()
        };
        let procedure = new.add_procedure("interleaving", "always", Span::default());
        new.threads.push(Thread { name: "all".into(), procedure });
        let layout = Layout { counters: Table::default(), locals: FxHashMap::default(), positions, ended };
        let threads_of = old.procedures.map(|_| Vec::new());
        let mut interleaver = Interleaver { old, new, layout, threads_of, rewriters: FxHashMap::default() };
        let given: FxHashMap<_, _> = old.initial_values.iter().map(|set| ((set.scope, set.var), set.value)).collect();
        old.threads.ids().for_each(|thread| interleaver.add_thread(thread, &given));
        interleaver.new.initial_values.extend(old.initial_values.iter().filter(|set| set.scope == Scope::Shared));
        interleaver.new.initial_constraint = interleaver.rewrite(&[], old.initial_constraint);
        interleaver
    }

    fn add_thread(&mut self, id: ThreadId, given: &FxHashMap<(Scope, VarId), TermId>) {
        let thread = &self.old.threads[id];
        let procedure = &self.old.procedures[thread.procedure];
        self.threads_of[thread.procedure].push(id);
        let sort = Sort::Range { lo: 0, hi: self.layout.ended[thread.procedure] as i64 };
        let entry = self.new.terms.int(self.layout.positions[procedure.entry]);
        let counter =
            self.add_global(Variable { name: format!("{}.pc", thread.name), sort, signed: false }, Some(entry));
        self.layout.counters.push(counter);
        for (slot, &var) in procedure.locals.iter().enumerate() {
            let local = self.old.terms.variable(var);
            let default =
                (slot >= procedure.parameters().len()).then(|| self.new.terms.constant(local.sort.default_value()));
            let initial = given.get(&(Scope::Thread(id), var)).copied().or(default);
            let global =
                self.add_global(Variable { name: format!("{}.{}", thread.name, local.name), ..local.clone() }, initial);
            self.layout.locals.insert((id, var), global);
        }
    }

    fn add_global(&mut self, variable: Variable, initial: Option<TermId>) -> VarId {
        let var = self.new.terms.try_declare(variable).expect("the sort is a valid model's");
        self.new.globals.push(var);
        self.new.initial_values.extend(initial.map(|value| Assignment { scope: Scope::Shared, var, value }));
        var
    }

    fn only_location(&self) -> LocationId {
        self.new.procedures[ProcedureId::new(0)].entry
    }

    fn rewrite(&mut self, movers: &[ThreadId], term: TermId) -> TermId {
        let (layout, old) = (&self.layout, self.old);
        self.rewriters.entry(movers.to_vec()).or_default().rewrite(
            &mut self.new.terms,
            term,
            |terms, op, _| match *op {
                Op::At(thread, location) => Some(layout.is_at(terms, old, thread, location)),
                Op::Var(Scope::Thread(thread), var) => Some(layout.read(terms, thread, var)),
                Op::Var(Scope::Mover(mover), var) => Some(layout.read(terms, movers[mover as usize], var)),
                _ => None,
            },
        )
    }

    /// Every way to pick distinct threads that can be at these locations, with the condition that they are.
    fn instances(&mut self, locations: &[LocationId]) -> Result<Vec<(Vec<ThreadId>, TermId)>, Obstacle> {
        let candidates = locations.iter().map(|at| &self.threads_of[self.old.locations[*at].procedure]).collect_vec();
        if candidates.iter().fold(1usize, |count, threads| count.saturating_mul(threads.len())) > MAX_INSTANCES {
            let reason = format!("there are more than {MAX_INSTANCES} ways to pick the threads of one step");
            return Err(Obstacle { reason, span: self.old.locations[locations[0]].span });
        }
        let picks = candidates.into_iter().map(|threads| threads.iter().copied()).multi_cartesian_product();
        let terms = &mut self.new.terms;
        let instances = picks.filter(|threads| threads.iter().all_unique()).map(|threads| {
            let placed =
                threads.iter().zip(locations).map(|(thread, at)| self.layout.is_at(terms, self.old, *thread, *at));
            let placed = placed.collect_vec();
            (threads, terms.and(placed))
        });
        Ok(instances.collect())
    }

    fn add_rules(&mut self) -> Result<Table<RuleId, (RuleId, Vec<ThreadId>)>, Obstacle> {
        let mut origins = Table::default();
        for (id, rule) in self.old.rules.iter() {
            for (threads, placed) in self.instances(&rule.movers.iter().map(|mover| mover.at).collect_vec())? {
                let instance = self.instance(rule, &threads, placed);
                self.new.rules.push(instance);
                origins.push((id, threads));
            }
        }
        Ok(origins)
    }

    fn instance(&mut self, rule: &Rule, threads: &[ThreadId], placed: TermId) -> Rule {
        let mut rule = rule.clone();
        rule.terms_mut().for_each(|term| *term = self.rewrite(threads, *term));
        let stay = Mover { at: self.only_location(), action: Action::Goto(self.only_location()) };
        let (old, layout, terms) = (self.old, &self.layout, &mut self.new.terms);
        let sort_of = |var: &VarId| &old.terms.variable(*var).sort;
        let mut guards = vec![placed, rule.guard];
        let (mut assigned, of_locals): (Vec<_>, Vec<_>) =
            rule.assignments.iter().partition(|set| set.scope == Scope::Shared);
        for (index, (mover, &thread)) in rule.movers.iter().zip(threads).enumerate() {
            let mut assign = |var, value| assigned.push(Assignment { scope: Scope::Shared, var, value });
            let own = of_locals.iter().filter(|set: &&Assignment| set.scope == Scope::Mover(index as u32));
            if let Action::Goto(target) = mover.action {
                own.for_each(|set| assign(layout.locals[&(thread, set.var)], set.value));
                assign(layout.counters[thread], terms.int(layout.positions[target]));
                continue;
            }
            // The thread ends. What it stored is lost, but still had to be in range.
            let procedure = old.procedure_at(mover.at);
            let stored =
                own.map(|set| (&set.var, &set.value)).chain(procedure.results.iter().zip(mover.action.terms()));
            guards.extend(stored.map(|(var, value)| terms.within(*value, sort_of(var))));
            for var in &procedure.locals {
                assign(layout.locals[&(thread, *var)], terms.constant(sort_of(var).default_value()));
            }
            assign(layout.counters[thread], terms.int(layout.ended[old.threads[thread].procedure]));
        }
        Rule { movers: vec![stay], guard: terms.and(guards), assignments: assigned, ..rule }
    }

    /// Once any old thread is at a cut, the new one can follow.
    fn add_cuts(&mut self) {
        for (id, location) in
            self.old.locations.iter().filter(|(_, location)| matches!(location.kind, LocationKind::Cut(_)))
        {
            let cut = self.new.add_location(ProcedureId::new(0), &location.name, location.span);
            self.new.locations[cut].kind = location.kind.clone();
            for &thread in &self.threads_of[location.procedure] {
                let guard = self.layout.is_at(&mut self.new.terms, self.old, thread, id);
                let mover = Mover { at: self.only_location(), action: Action::Goto(cut) };
                self.new.rules.push(Rule { guard, ..Rule::new(&location.name, location.span, vec![mover]) });
            }
        }
    }

    fn patterns(&mut self, patterns: &[Pattern]) -> Result<Vec<Pattern>, Obstacle> {
        let mut instances = Vec::new();
        for pattern in patterns {
            for (threads, placed) in self.instances(&pattern.threads)? {
                let constraint = self.rewrite(&threads, pattern.constraint);
                let constraint = self.new.terms.and([placed, constraint]);
                instances.push(Pattern { threads: vec![self.only_location()], constraint });
            }
        }
        Ok(instances)
    }
}

pub struct Origins {
    pub rules: Table<RuleId, (RuleId, Vec<ThreadId>)>,
    /// For each new global that was a local, whose it was.
    owners: FxHashMap<VarId, (ThreadId, VarId)>,
    counters: Table<ThreadId, VarId>,
}

impl WayBack for Origins {
    fn links(&self, _: &Task, Task { model, .. }: &Task) -> Option<Vec<Link>> {
        let origin = |id| match self.rules.get(id) {
            Some((rule, threads)) => Origin { threads: threads.clone(), ..certify::origin(*rule) },
            None => Origin::default(),
        };
        certify::only(Simulation {
            terms: model.terms.clone(),
            locations: [(model.procedures[ProcedureId::new(0)].entry, Partner::default())].into_iter().collect(),
            equals: self
                .owners
                .iter()
                .map(|(global, &(thread, var))| (*global, (Scope::Thread(thread), var)))
                .collect(),
            origins: model.rules.ids().map(origin).collect(),
            counters: Some(self.counters.clone()),
            ..Simulation::default()
        })
    }

    fn run(&self, input: &Task, _: &Task, mut run: Run) -> Result<Run, CarryError> {
        for Binding { scope, var, .. } in &mut run.trace.start {
            if let Some(&(thread, local)) = self.owners.get(var) {
                (*scope, *var) = (Scope::Thread(thread), local);
            }
        }
        crate::keep_free_bindings(&mut run.trace, &input.model);
        for Step { rule, threads, .. } in &mut run.trace.steps {
            (*rule, *threads) = self.rules.get(*rule).ok_or(CarryError::Malformed)?.clone();
        }
        Ok(run)
    }
}
