//! A task without calls, as multiset rewriting under constraints.

use itertools::{Either, Itertools};
use rustc_hash::FxHashMap;

use tribunal_core::{
    Action, Claim, Id, LocationId, Model, Op, Pattern, ProcedureId, Rewriter, Rule, RuleId, Scope, Set, Sort, Task,
    TermId, Terms, ThreadId, VarId,
};

use crate::step::{default_of, enabled};

/// The most ways to pick the threads of one rule or pattern.
const MAX_INSTANCES: usize = 100_000;

/// A state is the values of `shared` and a multiset of atoms: threads without identity. A named
/// thread that some term reads is no atom. Its location and locals are among `shared`.
#[derive(Clone, Debug)]
pub struct Rewriting<'m> {
    pub model: &'m Model,
    /// The model's arena, extended.
    pub terms: Terms,
    /// Variables, as terms.
    pub shared: Vec<TermId>,
    /// For each shared variable, its initial value, over `unknowns`.
    pub initial_values: Vec<TermId>,
    pub initial_atoms: Vec<(ThreadId, Atom)>,
    /// Over `unknowns`, and it says that they are within their sorts.
    pub initial_constraint: TermId,
    /// The globals and thread parameters that may start at any value, as terms.
    pub unknowns: Vec<TermId>,
    pub rewrites: Vec<Rewrite>,
    /// The property's patterns.
    pub bad: Vec<Pattern>,
    /// The states in which a thread is at a [cut](Model::cuts).
    pub cuts: Vec<Pattern>,
}

#[derive(Clone, Debug)]
pub struct Atom {
    pub location: LocationId,
    /// One for each local of the location's procedure.
    pub values: Vec<TermId>,
}

/// Its terms read shared variables, choices, and the consumed atoms' locals as [`Scope::Mover`].
#[derive(Clone, Debug)]
pub struct Rewrite {
    pub rule: RuleId,
    /// One for each of the rule's movers.
    pub participants: Vec<Participant>,
    pub consumed: Vec<LocationId>,
    /// Variables, as terms.
    pub choices: Vec<TermId>,
    /// It also says that every choice and every stored value is within its sort.
    pub guard: TermId,
    /// Shared variables with their new values.
    pub updates: Vec<(TermId, TermId)>,
    /// Each with the consumed atom that it continues, or `None` if it is spawned.
    pub produced: Vec<(Option<usize>, Atom)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Participant {
    /// A position among the consumed atoms.
    Atom(usize),
    Named(ThreadId),
}

impl<'m> Rewriting<'m> {
    /// The error says what stands in the way.
    pub fn of(task: &'m Task) -> Result<Rewriting<'m>, String> {
        let Claim::Unreachable(patterns) = &task.property.claim else {
            return Err("the property is not one of unreachability".into());
        };
        let model = &task.model;
        let mut builder = Builder::new(model, patterns);
        for (id, rule) in model.rules.iter() {
            for participants in builder.instances(rule.movers.iter().map(|mover| mover.at))? {
                builder.add_rewrite(id, rule, participants)?;
            }
        }
        (builder.view.bad, builder.view.cuts) = (builder.patterns(patterns)?, builder.patterns(&model.cuts())?);
        Ok(builder.view)
    }

    pub fn locals(&self, location: LocationId) -> &'m [VarId] {
        &self.model.procedure_at(location).locals
    }

    /// The thread at this position in a configuration, with its locals as variables.
    pub fn atom(&mut self, location: LocationId, position: usize) -> Atom {
        let locals = self.locals(location).iter();
        Atom { location, values: locals.map(|var| self.terms.read(Scope::Mover(position as u32), *var)).collect() }
    }
}

struct Builder<'m> {
    view: Rewriting<'m>,
    /// For each named thread that is no atom, the variable that holds its location's number, or
    /// [`ENDED`].
    counters: FxHashMap<ThreadId, TermId>,
    named_by_procedure: FxHashMap<ProcedureId, Vec<ThreadId>>,
    rewriters: FxHashMap<Vec<Participant>, Rewriter>,
}

const ENDED: i64 = -1;

impl<'m> Builder<'m> {
    fn new(model: &'m Model, patterns: &[Pattern]) -> Builder<'m> {
        let roots = model.rules.values().flat_map(Rule::terms).chain(patterns.iter().map(|bad| bad.constraint));
        let read = model.terms.subterms(roots).into_iter().filter_map(|term| model.terms.op(term).thread()).collect();
        let view = Rewriting {
            model,
            terms: model.terms.clone(),
            shared: Vec::new(),
            initial_values: Vec::new(),
            initial_atoms: Vec::new(),
            initial_constraint: Terms::TRUE,
            unknowns: Vec::new(),
            rewrites: Vec::new(),
            bad: Vec::new(),
            cuts: Vec::new(),
        };
        let (counters, named_by_procedure, rewriters) = Default::default();
        let mut builder = Builder { view, counters, named_by_procedure, rewriters };
        builder.add_initial_state(&read);
        builder
    }

    fn add_initial_state(&mut self, read: &Set<ThreadId>) {
        let Builder { view, counters, named_by_procedure, .. } = self;
        let (model, terms) = (view.model, &mut view.terms);
        let given: FxHashMap<_, _> = model.initial_values.iter().map(|set| ((set.scope, set.var), set.value)).collect();
        let (mut conditions, mut starts) = (Vec::new(), FxHashMap::default());
        let mut start = |terms: &mut Terms, scope, var, is_free: bool| {
            let (variable, sort) = (terms.read(scope, var), &model.terms.variable(var).sort);
            let fixed =
                given.get(&(scope, var)).copied().or_else(|| (!is_free).then(|| terms.constant(sort.default_value())));
            view.unknowns.extend(fixed.is_none().then_some(variable));
            let value = fixed.unwrap_or(variable);
            conditions.push(terms.within(value, sort));
            starts.insert((scope, var), value);
            (variable, value)
        };
        let mut shared = model.globals.iter().map(|var| start(terms, Scope::Shared, *var, true)).collect_vec();
        for (id, thread) in model.threads.iter() {
            let procedure = &model.procedures[thread.procedure];
            let locals = procedure.locals.iter().enumerate();
            let locals =
                locals.map(|(slot, var)| start(terms, Scope::Thread(id), *var, slot < procedure.parameters().len()));
            let locals = locals.collect_vec();
            if read.contains(&id) {
                let sort = Sort::Range { lo: ENDED, hi: model.locations.len() as i64 };
                let counter = terms.declare(format!("{}.location", thread.name), sort);
                counters.insert(id, terms.var(counter));
                named_by_procedure.entry(thread.procedure).or_default().push(id);
                shared.push((terms.var(counter), terms.int(procedure.entry.index())));
                shared.extend(locals);
            } else {
                let values = locals.into_iter().map(|(_, value)| value).collect();
                view.initial_atoms.push((id, Atom { location: procedure.entry, values }));
            }
        }
        (view.shared, view.initial_values) = shared.into_iter().unzip();
        conditions.push(Rewriter::default().rewrite(terms, model.initial_constraint, |terms, op, _| match *op {
            Op::At(thread, at) => Some(Terms::bool(model.procedures[model.threads[thread].procedure].entry == at)),
            Op::Var(scope @ Scope::Thread(_), var) if !starts.contains_key(&(scope, var)) => {
                Some(default_of(terms, var))
            }
            Op::Var(scope, var) => starts.get(&(scope, var)).copied(),
            _ => None,
        }));
        view.initial_constraint = terms.and(conditions);
    }

    fn patterns(&mut self, patterns: &[Pattern]) -> Result<Vec<Pattern>, String> {
        let mut instances = Vec::new();
        for pattern in patterns {
            for participants in self.instances(pattern.threads.iter().copied())? {
                let (threads, mut conditions) = self.placed(&participants, &pattern.threads);
                conditions.push(self.translate(&participants, pattern.constraint));
                instances.push(Pattern { threads, constraint: self.view.terms.and(conditions) });
            }
        }
        Ok(instances)
    }

    /// Every way to fill these locations with atoms and distinct named threads.
    fn instances(&self, locations: impl Iterator<Item = LocationId>) -> Result<Vec<Vec<Participant>>, String> {
        let mut instances = vec![Vec::new()];
        for location in locations {
            let named = self.named_by_procedure.get(&self.view.model.locations[location].procedure);
            if named.is_some_and(|named| instances.len() * (named.len() + 1) > MAX_INSTANCES) {
                return Err(format!("there are more than {MAX_INSTANCES} ways to pick the threads of one step"));
            }
            let extensions = instances.iter().flat_map(|picked: &Vec<Participant>| {
                let atoms = picked.iter().filter(|picked| matches!(picked, Participant::Atom(_))).count();
                let named = named.into_iter().flatten().map(|thread| Participant::Named(*thread));
                let options = named.filter(|named| !picked.contains(named)).chain([Participant::Atom(atoms)]);
                options.map(|next| [&picked[..], &[next]].concat())
            });
            instances = extensions.collect();
        }
        Ok(instances)
    }

    /// The atoms' locations, and the conditions that the named threads are at theirs.
    fn placed(&mut self, participants: &[Participant], places: &[LocationId]) -> (Vec<LocationId>, Vec<TermId>) {
        participants.iter().zip(places.iter().copied()).partition_map(|(participant, at)| match participant {
            Participant::Atom(_) => Either::Left(at),
            Participant::Named(thread) => Either::Right(is_at(&mut self.view.terms, self.counters[thread], at)),
        })
    }

    fn translate(&mut self, participants: &[Participant], term: TermId) -> TermId {
        let (model, counters) = (self.view.model, &self.counters);

        let has = |thread: ThreadId, var| model.procedures[model.threads[thread].procedure].locals.contains(&var);
        self.rewriters.entry(participants.into()).or_default().rewrite(&mut self.view.terms, term, |terms, op, _| {
            match *op {
                Op::At(thread, at) => Some(is_at(terms, counters[&thread], at)),
                Op::Var(Scope::Thread(thread), var) if !has(thread, var) => Some(default_of(terms, var)),
                Op::Var(Scope::Mover(mover), var) => Some(terms.read(participants[mover as usize].scope(), var)),
                _ => None,
            }
        })
    }

    fn add_rewrite(&mut self, id: RuleId, rule: &Rule, participants: Vec<Participant>) -> Result<(), String> {
        let model = self.view.model;
        let (consumed, mut conditions) = self.placed(&participants, &rule.places());
        let condition = enabled(&mut self.view.terms, model, rule);
        conditions.push(self.translate(&participants, condition));
        let mut rule = rule.clone();
        rule.terms_mut().for_each(|term| *term = self.translate(&participants, *term));
        let terms = &mut self.view.terms;
        let choices = rule.choices.iter().map(|var| terms.var(*var)).collect_vec();

        let assigned: FxHashMap<_, _> = rule.assignments.iter().map(|set| ((set.scope, set.var), set.value)).collect();
        let to_globals = rule.assignments.iter().filter(|set| set.scope == Scope::Shared);
        let (mut updates, mut produced) =
            (to_globals.map(|set| (terms.var(set.var), set.value)).collect_vec(), Vec::new());
        for (index, (mover, participant)) in (0..).zip(rule.movers.iter().zip(&participants)) {
            let target = match mover.action {
                Action::Goto(target) => Some(target),
                Action::Return { .. } | Action::Exit => None,
                Action::Call { .. } => return Err("the model has calls".into()),
            };
            let locals = model.procedure_at(mover.at).locals.iter().map(|var| {
                let old = terms.read(participant.scope(), *var);
                let new = assigned.get(&(Scope::Mover(index), *var)).copied().unwrap_or(old);
                (old, if target.is_some() { new } else { default_of(terms, *var) })
            });
            match (*participant, target) {
                (Participant::Atom(_), None) => {}
                (Participant::Atom(atom), Some(location)) => {
                    produced.push((Some(atom), Atom { location, values: locals.map(|(_, new)| new).collect() }));
                }
                (Participant::Named(thread), _) => {
                    updates.extend(locals.filter(|(old, new)| old != new));
                    updates.push((self.counters[&thread], terms.int(target.map_or(ENDED, |at| at.index() as i64))));
                }
            }
        }
        for spawn in &rule.spawns {
            let procedure = &model.procedures[spawn.procedure];
            let others = procedure.locals[spawn.arguments.len()..].iter().map(|var| default_of(terms, *var));
            let values = spawn.arguments.iter().copied().chain(others).collect();
            produced.push((None, Atom { location: procedure.entry, values }));
        }
        let guard = terms.and(conditions);
        if guard != Terms::FALSE {
            self.view.rewrites.push(Rewrite { rule: id, participants, consumed, choices, guard, updates, produced });
        }
        Ok(())
    }
}

impl Participant {
    fn scope(self) -> Scope {
        match self {
            Participant::Atom(position) => Scope::Mover(position as u32),
            Participant::Named(thread) => Scope::Thread(thread),
        }
    }
}

fn is_at(terms: &mut Terms, counter: TermId, location: LocationId) -> TermId {
    let number = terms.int(location.index());
    terms.equal(counter, number)
}
