//! Sets of states of one thread, and the steps between them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::normal;
use crate::{Action, LocationId, Model, Op, ProcedureId, Rewriter, Rule, Scope, Sort, TermId, Terms, VarId};

/// How often equations are solved again after the last ones were substituted.
const SOLVING_ROUNDS: usize = 3;

/// The states that `values` takes, over all values of the symbols that satisfy `facts`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    /// The top frame is last. It is empty once the thread has ended.
    pub stack: Vec<LocationId>,
    /// The globals, then for each frame the globals and parameters on entry, and the locals. Once
    /// the last frame has returned, its results follow the globals.
    pub values: Vec<TermId>,
    pub facts: Vec<TermId>,
    /// Whether the last frame has returned normally.
    pub has_returned: bool,
}

/// A rule, taken from a state.
pub struct Firing {
    /// When the rule is enabled, over new symbols for its choices.
    pub enabled: TermId,
    pub choices: Vec<TermId>,
    pub next: State,
}

/// Runs a valid model in which one thread takes every step alone.
pub struct Machine<'m> {
    model: &'m Model,
    /// The model's arena, which grows.
    pub terms: Terms,
    global_slots: FxHashMap<VarId, usize>,
    local_slots: FxHashMap<(ProcedureId, VarId), usize>,
    /// Only these are free in a state's values, so a quantifier never captures any of those.
    symbols: FxHashSet<VarId>,
}

impl State {
    pub fn location(&self) -> Option<LocationId> {
        self.stack.last().copied()
    }

    pub fn assume(&mut self, terms: &Terms, fact: TermId) {
        self.facts.extend(terms.conjuncts(fact));
    }
}

impl<'m> Machine<'m> {
    /// `None` if the model has other threads, or steps without its own.
    pub fn new(model: &'m Model) -> Option<Machine<'m>> {
        let is_alone = |rule: &Rule| rule.movers.len() == 1 && rule.spawns.is_empty();
        let locals = (model.procedures.iter())
            .flat_map(|(id, procedure)| procedure.locals.iter().zip(0..).map(move |(var, slot)| ((id, *var), slot)));
        (model.threads.len() == 1 && model.rules.values().all(is_alone)).then(|| Machine {
            model,
            terms: model.terms.clone(),
            global_slots: model.globals.iter().copied().zip(0..).collect(),
            local_slots: locals.collect(),
            symbols: FxHashSet::default(),
        })
    }

    pub fn is_symbol(&self, var: VarId) -> bool {
        self.symbols.contains(&var)
    }

    /// The initial states.
    pub fn start(&mut self) -> State {
        let model = self.model;
        let procedure = model.threads.values().next().expect("there is one thread").procedure;
        let mut state = self.entered(procedure);
        let unknowns = state.values.clone();
        for initial in &model.initial_values {
            let slot = self.slot(&state, initial.var).expect("it is a global or the thread's local");
            state.values[slot] = self.read(&state, initial.value, &[]);
            let fits = self.fits(&[initial.var], &[state.values[slot]]);
            state.assume(&self.terms, fits);
        }
        self.note_entry(&mut state);
        let constraint = self.read(&state, model.initial_constraint, &[]);
        self.constrain(&mut state, &unknowns, constraint);
        state
    }

    /// Every state that has just entered the procedure, with no frame below.
    pub fn entered(&mut self, procedure: ProcedureId) -> State {
        let mut state = State { stack: Vec::new(), values: Vec::new(), facts: Vec::new(), has_returned: false };
        state.values = self.arbitrary(&mut state, &self.model.globals);
        let arguments = self.arbitrary(&mut state, self.model.procedures[procedure].parameters());
        self.push_frame(&mut state, procedure, &arguments);
        state
    }

    /// Makes the present values those that the top frame was entered with.
    pub fn note_entry(&self, state: &mut State) {
        let Some(at) = state.location() else { return };
        let (globals, procedure) = (self.model.globals.len(), self.model.procedure_at(at));
        let (base, locals) = (state.values.len() - self.frame_size(at), state.values.len() - procedure.locals.len());
        state.values.copy_within(..globals, base);
        state.values.copy_within(locals..locals + procedure.parameters().len(), base + globals);
    }

    /// New symbols for these variables, which the state then knows to be within their sorts.
    pub fn arbitrary(&mut self, state: &mut State, vars: &[VarId]) -> Vec<TermId> {
        let values: Vec<TermId> = vars.iter().map(|var| self.symbol_for(*var)).collect();
        let fits = self.fits(vars, &values);
        state.assume(&self.terms, fits);
        values
    }

    /// Gives new symbols to globals and locals of the top frame, and returns them.
    ///
    /// # Panics
    /// If a variable is neither.
    pub fn forget(&mut self, state: &mut State, vars: &[VarId]) -> Vec<TermId> {
        let values = self.arbitrary(state, vars);
        for (var, value) in vars.iter().zip(&values) {
            let slot = self.slot(state, *var).expect("it is a global or a local");
            state.values[slot] = *value;
        }
        values
    }

    /// Assumes a fact, and replaces each of the `unknowns` that it defines by an equation. No
    /// term outside the state may read those symbols.
    pub fn constrain(&mut self, state: &mut State, unknowns: &[TermId], fact: TermId) {
        state.assume(&self.terms, fact);
        let unknowns: FxHashSet<TermId> = unknowns.iter().copied().collect();
        for _ in 0..SOLVING_ROUNDS {
            let definitions = self.definitions(&state.facts, &unknowns);
            if definitions.is_empty() {
                break;
            }
            let mut rewriter = Rewriter::from_iter(definitions);
            for term in state.values.iter_mut().chain(&mut state.facts) {
                *term = rewriter.rewrite(&mut self.terms, *term, normal::rule);
            }
            state.facts = state.facts.iter().flat_map(|fact| self.terms.conjuncts(*fact)).collect();
        }
    }

    /// Equations among the facts, none of which reads what any defines.
    fn definitions(&self, facts: &[TermId], unknowns: &FxHashSet<TermId>) -> FxHashMap<TermId, TermId> {
        let (mut defined, mut used) = (FxHashMap::default(), FxHashSet::default());
        for &fact in facts {
            let (Op::Eq, &[a, b]) = (self.terms.op(fact), self.terms.operands(fact)) else { continue };
            for (unknown, value) in [(a, b), (b, a)] {
                let is_symbol = self.terms.as_var(unknown).is_some() && unknowns.contains(&unknown);
                if !is_symbol || defined.contains_key(&unknown) || used.contains(&unknown) {
                    continue;
                }
                let parts = self.terms.subterms([value]);
                let is_usable = |part: &TermId| {
                    let is_known = self.terms.op(*part).variable().is_none_or(|var| self.is_symbol(var));
                    is_known && *part != unknown && !defined.contains_key(part)
                };
                if parts.iter().all(is_usable) {
                    used.extend(parts);
                    defined.insert(unknown, value);
                    break;
                }
            }
        }
        defined
    }

    /// The position in [`State::values`] of a global or of a local of the top frame.
    pub fn slot(&self, state: &State, var: VarId) -> Option<usize> {
        self.global_slots.get(&var).copied().or_else(|| self.local_slot(state.location()?, state.values.len(), var))
    }

    fn local_slot(&self, at: LocationId, frame_end: usize, var: VarId) -> Option<usize> {
        let slot = self.local_slots.get(&(self.model.locations[at].procedure, var))?;
        Some(frame_end - self.model.procedure_at(at).locals.len() + slot)
    }

    fn frame_size(&self, at: LocationId) -> usize {
        let procedure = self.model.procedure_at(at);
        self.model.globals.len() + procedure.parameters().len() + procedure.locals.len()
    }

    fn slot_read(&self, state: &State, scope: Scope, var: VarId) -> Option<usize> {
        let mut end = state.values.len();
        match scope {
            Scope::Shared | Scope::Mover(_) => self.slot(state, var),
            Scope::Thread(_) => state.stack.iter().rev().find_map(|at| {
                let slot = self.local_slot(*at, end, var);
                end -= self.frame_size(*at);
                slot
            }),
            Scope::Entry => {
                let at = state.location()?;
                let parameter = || self.model.procedure_at(at).parameters().iter().position(|other| *other == var);
                let offset = self.global_slots.get(&var).copied();
                Some(end - self.frame_size(at) + offset.or_else(|| Some(self.model.globals.len() + parameter()?))?)
            }
        }
    }

    /// The term's value in the state. `given` has values for further variables.
    pub fn read(&mut self, state: &State, term: TermId, given: &[(VarId, TermId)]) -> TermId {
        self.read_all(state, [term], given)[0]
    }

    pub fn read_all(
        &mut self,
        state: &State,
        roots: impl IntoIterator<Item = TermId>,
        given: &[(VarId, TermId)],
    ) -> Vec<TermId> {
        let mut terms = std::mem::take(&mut self.terms);
        let mut rule = |terms: &mut Terms, op: &Op, operands: &[TermId]| match *op {
            Op::At(_, location) => Some(Terms::bool(state.location() == Some(location))),
            Op::Var(scope, var) => match self.slot_read(state, scope, var) {
                Some(slot) => Some(state.values[slot]),
                None if matches!(scope, Scope::Thread(_)) => {
                    Some(terms.constant(terms.variable(var).sort.default_value()))
                }
                None => given.iter().find(|(name, _)| *name == var).map(|(_, value)| *value),
            },
            _ => normal::rule(terms, op, operands),
        };
        let mut rewriter = Rewriter::default();
        let values = roots.into_iter().map(|root| rewriter.rewrite(&mut terms, root, &mut rule)).collect();
        self.terms = terms;
        values
    }

    /// Takes a rule that leaves the state's location.
    pub fn fire(&mut self, state: &State, rule: &Rule) -> Firing {
        let choices: Vec<TermId> = rule.choices.iter().map(|var| self.symbol_for(*var)).collect();
        let given: Vec<_> = rule.choices.iter().copied().zip(choices.iter().copied()).collect();
        let read = self.read_all(state, rule.terms(), &given);
        let (assigned, passed) = read[1..].split_at(rule.assignments.len());
        let (mut next, mut conditions) = (state.clone(), vec![read[0], self.fits(&rule.choices, &choices)]);
        for (assignment, value) in rule.assignments.iter().zip(assigned) {
            next.values[self.slot(state, assignment.var).expect("it is a global or a local")] = *value;
            conditions.push(self.fits(&[assignment.var], &[*value]));
        }
        let top = next.stack.len() - 1;
        match rule.movers[0].action {
            Action::Goto(target) => next.stack[top] = target,
            Action::Call { site, .. } => {
                let callee = self.model.call_site(site).expect("calls wait at call sites").callee;
                next.stack[top] = site;
                conditions.push(self.fits(self.model.procedures[callee].parameters(), passed));
                self.push_frame(&mut next, callee, passed);
            }
            Action::Return { exceptional, .. } => conditions.push(self.pop_frame(&mut next, passed, exceptional)),
            Action::Exit => {
                next.stack.clear();
                next.values.truncate(self.model.globals.len());
            }
        }
        let enabled = self.terms.and(conditions);
        next.assume(&self.terms, enabled);
        Firing { enabled, choices, next }
    }

    /// Says that one of the firings is enabled for some values of its choices.
    pub fn can_move(&mut self, firings: &[Firing]) -> TermId {
        let terms = &mut self.terms;
        let mut ways = Vec::new();
        for firing in firings {
            let read = if firing.choices.is_empty() { Vec::new() } else { terms.subterms([firing.enabled]) };
            let mut never = terms.not(firing.enabled);
            for choice in firing.choices.iter().filter(|choice| read.binary_search(choice).is_ok()) {
                let (_, var) = terms.as_var(*choice).expect("choices are symbols");
                never = terms.apply(Op::Forall(var), &[never]);
            }
            ways.push(terms.not(never));
        }
        terms.or(ways)
    }

    fn push_frame(&mut self, state: &mut State, id: ProcedureId, arguments: &[TermId]) {
        let procedure = &self.model.procedures[id];
        state.stack.push(procedure.entry);
        state.values.extend_from_within(..self.model.globals.len());
        state.values.extend([arguments, arguments].concat());
        for var in &procedure.locals[arguments.len()..] {
            state.values.push(self.terms.constant(self.terms.variable(*var).sort.default_value()));
        }
    }

    /// Returns from the top frame, and gives the condition under which that is possible.
    ///
    /// # Panics
    /// If the thread has ended.
    pub fn pop_frame(&mut self, state: &mut State, results: &[TermId], exceptional: bool) -> TermId {
        let at = state.stack.pop().expect("the thread is running");
        state.values.truncate(state.values.len() - self.frame_size(at));
        let declared = self.fits(&self.model.procedure_at(at).results, results);
        let Some(caller) = state.stack.last_mut() else {
            state.has_returned = !exceptional;
            state.values.extend(results);
            return declared;
        };
        let site = self.model.call_site(*caller).expect("callers wait at call sites");
        *caller = site.handler.filter(|_| exceptional).unwrap_or(site.resume);
        for (var, value) in site.receivers.iter().zip(results) {
            let slot = self.slot(state, *var).expect("receivers are the caller's locals");
            state.values[slot] = *value;
        }
        let received = self.fits(&site.receivers, results);
        self.terms.and([declared, received, Terms::bool(!exceptional || site.handler.is_some())])
    }

    /// The union of two states, and a term that is true in the part that `left` gives. `None` if
    /// their stacks differ.
    pub fn join(&mut self, left: &State, right: &State) -> Option<(State, TermId)> {
        if (&left.stack, left.has_returned) != (&right.stack, right.has_returned) {
            return None;
        }
        let shared = left.facts.iter().zip(&right.facts).take_while(|(a, b)| a == b).count();
        let (ours, theirs) = (&left.facts[shared..], &right.facts[shared..]);
        let denied: FxHashSet<TermId> = theirs.iter().map(|fact| self.terms.not(*fact)).collect();
        let parting = ours.iter().find(|fact| denied.contains(fact)).copied();
        let selector = parting.unwrap_or_else(|| self.symbol("way".into(), Sort::Bool));
        let terms = &mut self.terms;
        let opposite = terms.not(selector);
        let mut state = State { facts: left.facts[..shared].to_vec(), ..left.clone() };
        for (own, other, facts) in [(selector, opposite, ours), (opposite, selector, theirs)] {
            let rest = terms.and(facts.iter().copied().filter(|fact| *fact != own));
            let fact = terms.or([other, rest]);
            state.assume(terms, fact);
        }
        for (value, other) in state.values.iter_mut().zip(&right.values).filter(|(value, other)| *value != *other) {
            *value = terms.ite(selector, *value, *other);
        }
        Some((state, selector))
    }

    fn fits(&mut self, vars: &[VarId], values: &[TermId]) -> TermId {
        let sorts = vars.iter().map(|var| &self.model.terms.variable(*var).sort);
        let facts: Vec<TermId> = sorts.zip(values).map(|(sort, value)| self.terms.within(*value, sort)).collect();
        self.terms.and(facts)
    }

    fn symbol_for(&mut self, var: VarId) -> TermId {
        let variable = self.model.terms.variable(var);
        self.symbol(variable.name.clone(), variable.sort.carrier())
    }

    fn symbol(&mut self, name: String, sort: Sort) -> TermId {
        let var = self.terms.declare(name, sort);
        self.symbols.insert(var);
        self.terms.var(var)
    }
}
