//! Sets of states of one thread, and the steps between them: the interpreter's counterpart over terms.

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_core::{
    Action, LocationId, Model, Op, ProcedureId, Rewriter, Rule, Scope, Slots, Sort, TermId, Terms, VarId,
};

use crate::reduction::{Simplifier, adopt};
use crate::step::{default_of, enabled, fit};

/// The states that `values` takes, over all values of the symbols that satisfy `reached`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    /// The top frame is last. It is empty once the lowest has returned, or the thread has ended.
    pub stack: Vec<LocationId>,
    /// The globals, then for each frame the globals and parameters on entry, and the locals. Once
    /// the lowest frame has returned, its results follow the globals.
    pub values: Vec<TermId>,
    /// A chain: each link is the conjunction of the one before and a fact. States share their past.
    pub reached: TermId,
    /// Whether the lowest frame has returned normally.
    pub has_returned: bool,
    /// Whether there may be frames below the stack, of which nothing is known.
    pub has_callers: bool,
}

/// Values for variables that a state does not have.
pub type Given<'a> = &'a [(VarId, TermId)];

/// A rule, taken from a state.
pub struct Firing {
    /// When the rule is enabled, over new symbols for its choices.
    pub enabled: TermId,
    pub choices: Vec<TermId>,
    pub next: State,
}

/// Runs a valid model in which one thread takes every step alone.
pub struct Machine<'m> {
    pub model: &'m Model,
    /// The model's arena, which grows.
    pub terms: Terms,
    pub simplifier: Simplifier,
    /// The equations that the simplifier's proposals rest on. Each must hold for all values.
    pub claims: Vec<TermId>,
    /// Whether a term has read a local of an unknown caller.
    pub is_approximate: bool,
    slots: Slots,
    /// The locals that a waiting frame may have.
    buried: FxHashSet<VarId>,
    /// Only these are free in a state's values, so a quantifier never captures any of those.
    symbols: FxHashSet<VarId>,
}

impl State {
    pub fn location(&self) -> Option<LocationId> {
        self.stack.last().copied()
    }

    pub fn assume(&mut self, terms: &mut Terms, fact: TermId) {
        for fact in terms.conjuncts(fact) {
            let is_false = [self.reached, fact].contains(&Terms::FALSE);
            let link = terms.intern(Op::And, &[self.reached, fact]).expect("both are formulas");
            self.reached = if is_false { Terms::FALSE } else { link };
        }
    }
}

impl<'m> Machine<'m> {
    /// `None` unless the model [is sequential](Model::is_sequential).
    pub fn new(model: &'m Model) -> Option<Machine<'m>> {
        model.is_sequential().then_some(())?;
        let callers = FxHashSet::from_iter(model.calls().map(|(caller, _)| caller));
        let buried = callers.iter().flat_map(|caller| &model.procedures[*caller].locals).copied().collect();
        let (terms, slots) = (model.terms.clone(), model.slots());
        let (claims, is_approximate, symbols) = Default::default();
        Some(Machine { model, terms, simplifier: |_, _, _| None, claims, is_approximate, slots, buried, symbols })
    }

    pub fn is_symbol(&self, var: VarId) -> bool {
        self.symbols.contains(&var)
    }

    /// Whether this part of a term may stand in a state's values.
    fn is_own(&self, part: TermId) -> bool {
        self.terms.op(part).variable().is_none_or(|var| self.is_symbol(var))
    }

    /// The initial states.
    pub fn start(&mut self) -> State {
        let model = self.model;
        let procedure = model.threads.values().next().expect("there is one thread").procedure;
        let mut state = State { has_callers: false, ..self.entered(procedure) };
        let unknowns = state.values.clone();
        for initial in &model.initial_values {
            let slot = self.slot(&state, initial.var).expect("it is a global or the thread's local");
            state.values[slot] = self.read(&state, initial.value, &[]);
        }
        self.note_entry(&mut state);
        let constraint = self.read(&state, model.initial_constraint, &[]);
        self.constrain(&mut state, &unknowns, constraint);
        state
    }

    /// Every state that has just entered the procedure.
    pub fn entered(&mut self, procedure: ProcedureId) -> State {
        let (stack, values) = Default::default();
        let mut state = State { stack, values, reached: Terms::TRUE, has_returned: false, has_callers: true };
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
        let values = Vec::from_iter(vars.iter().map(|var| self.symbol_for(*var)));
        let fits = self.fit(vars, &values);
        state.assume(&mut self.terms, fits);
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

    /// Assumes a fact, and replaces each of the `unknowns` that it equates with other symbols. No
    /// term outside the state may read those.
    pub fn constrain(&mut self, state: &mut State, unknowns: &[TermId], fact: TermId) {
        state.assume(&mut self.terms, fact);
        let unknowns = FxHashSet::from_iter(unknowns.iter().copied().filter(|it| self.terms.as_var(*it).is_some()));
        // A definition that another one reads waits for the next round.
        for _ in 0..3 {
            let (facts, mut defined) = (self.terms.conjuncts(state.reached), Vec::new());
            let equations = facts.iter().filter(|it| *self.terms.op(**it) == Op::Eq).map(|it| self.terms.operands(*it));
            let (mut known, mut used) = (FxHashSet::default(), FxHashSet::default());
            for (unknown, value) in equations.flat_map(|sides| [(sides[0], sides[1]), (sides[1], sides[0])]) {
                if unknowns.contains(&unknown) && !known.contains(&unknown) && !used.contains(&unknown) {
                    let parts = self.terms.subterms([value]);
                    if parts.iter().all(|part| self.is_own(*part) && *part != unknown && !known.contains(part)) {
                        used.extend(parts);
                        known.insert(unknown);
                        defined.push((unknown, value));
                    }
                }
            }
            if defined.is_empty() {
                break;
            }
            let mut rewriter = Rewriter::from_iter(defined);
            state.values = self.rewrite(&mut rewriter, state.values.clone(), |_, _| None);
            state.reached = Terms::TRUE;
            let facts = self.rewrite(&mut rewriter, facts, |_, _| None);
            facts.into_iter().for_each(|fact| state.assume(&mut self.terms, fact));
        }
    }

    /// The position in [`State::values`] of a global or of a local of the top frame.
    pub fn slot(&self, state: &State, var: VarId) -> Option<usize> {
        self.slots.get(&(None, var)).copied().or_else(|| self.local_slot(state.location()?, state.values.len(), var))
    }

    fn local_slot(&self, at: LocationId, frame_end: usize, var: VarId) -> Option<usize> {
        let slot = self.slots.get(&(Some(self.model.locations[at].procedure), var))?;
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
                let offset = self.slots.get(&(None, var)).copied();
                Some(end - self.frame_size(at) + offset.or_else(|| Some(self.model.globals.len() + parameter()?))?)
            }
        }
    }

    /// The term's value in the state.
    pub fn read(&mut self, state: &State, term: TermId, given: Given) -> TermId {
        self.read_all(state, [term], given)[0]
    }

    pub fn read_all(&mut self, state: &State, roots: impl IntoIterator<Item = TermId>, given: Given) -> Vec<TermId> {
        let given = FxHashMap::from_iter(given.iter().copied());
        self.rewrite(&mut Rewriter::default(), roots, |machine, op| match *op {
            Op::At(_, location) => Some(Terms::bool(state.location() == Some(location))),
            Op::Var(scope, var) => match machine.slot_read(state, scope, var) {
                Some(slot) => Some(state.values[slot]),
                None if !matches!(scope, Scope::Thread(_)) => given.get(&var).copied(),
                None if state.has_callers && !state.stack.is_empty() && machine.buried.contains(&var) => {
                    machine.is_approximate = true;
                    Some(machine.symbol_for(var))
                }
                None => Some(default_of(&mut machine.terms, var)),
            },
            _ => None,
        })
    }

    /// Replaces the leaves for which `leaf` has a term, and simplifies the rest.
    pub fn rewrite(
        &mut self,
        rewriter: &mut Rewriter,
        roots: impl IntoIterator<Item = TermId>,
        mut leaf: impl FnMut(&mut Machine, &Op) -> Option<TermId>,
    ) -> Vec<TermId> {
        let mut terms = std::mem::take(&mut self.terms);
        let mut rule = |terms: &mut Terms, op: &Op, operands: &[TermId]| {
            if !operands.is_empty() {
                let proposal = (self.simplifier)(terms, op, operands);
                return adopt(terms, (op, operands), proposal, &mut self.claims);
            }
            std::mem::swap(terms, &mut self.terms);
            let replacement = leaf(self, op);
            std::mem::swap(terms, &mut self.terms);
            replacement
        };
        let values = roots.into_iter().map(|root| rewriter.rewrite(&mut terms, root, &mut rule)).collect();
        self.terms = terms;
        values
    }

    /// Takes a rule that leaves the state's location.
    pub fn fire(&mut self, state: &State, rule: &Rule) -> Firing {
        let choices = Vec::from_iter(rule.choices.iter().map(|var| self.symbol_for(*var)));
        let given = Vec::from_iter(rule.choices.iter().copied().zip(choices.iter().copied()));
        let condition = enabled(&mut self.terms, self.model, rule);
        let read = self.read_all(state, [condition].into_iter().chain(rule.terms().skip(1)), &given);
        let (assigned, passed) = read[1..].split_at(rule.assignments.len());
        let (mut next, mut enabled, top) = (state.clone(), read[0], state.stack.len() - 1);
        for (assignment, value) in rule.assignments.iter().zip(assigned) {
            next.values[self.slot(state, assignment.var).expect("it is a global or a local")] = *value;
        }
        match rule.movers[0].action {
            Action::Goto(target) => next.stack[top] = target,
            Action::Call { site, .. } => {
                next.stack[top] = site;
                self.push_frame(&mut next, self.model.site(site).callee, passed);
            }
            Action::Return { exceptional, .. } => {
                let received = self.pop_frame(&mut next, passed, exceptional);
                enabled = self.terms.and([enabled, received]);
            }
            Action::Exit => {
                next.stack.clear();
                next.values.truncate(self.model.globals.len());
            }
        }
        next.assume(&mut self.terms, enabled);
        Firing { enabled, choices, next }
    }

    /// Says that one of the firings is enabled for some values of its choices.
    pub fn can_move(&mut self, firings: &[Firing]) -> TermId {
        let (terms, mut ways) = (&mut self.terms, Vec::new());
        for firing in firings {
            let read = if firing.choices.is_empty() { Vec::new() } else { terms.subterms([firing.enabled]) };
            let mut never = terms.not(firing.enabled);
            for choice in firing.choices.iter().filter(|choice| read.binary_search(choice).is_ok()) {
                never = terms.apply(Op::Forall(terms.as_var(*choice).expect("choices are symbols").1), &[never]);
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
        state.values.extend(procedure.locals[arguments.len()..].iter().map(|var| default_of(&mut self.terms, *var)));
    }

    /// Returns from the top frame, and gives the condition under which its caller takes that.
    ///
    /// # Panics
    /// If the thread has ended.
    pub fn pop_frame(&mut self, state: &mut State, results: &[TermId], exceptional: bool) -> TermId {
        let at = state.stack.pop().expect("the thread is running");
        state.values.truncate(state.values.len() - self.frame_size(at));
        let Some(caller) = state.stack.last_mut() else {
            state.has_returned = !exceptional;
            state.values.extend(results);
            return Terms::TRUE;
        };
        let site = self.model.site(*caller);
        *caller = site.handler.filter(|_| exceptional).unwrap_or(site.resume);
        for (var, value) in site.receivers.iter().zip(results) {
            let slot = self.slot(state, *var).expect("receivers are the caller's locals");
            state.values[slot] = *value;
        }
        if exceptional { Terms::bool(site.handler.is_some()) } else { self.fit(&site.receivers, results) }
    }

    /// The union of two states, and a term that is true in the part that `left` gives. `None` if
    /// their stacks differ.
    pub fn join(&mut self, left: &State, right: &State) -> Option<(State, TermId)> {
        let shape = |state: &State| (state.has_returned, state.has_callers, state.values.len());
        (left.stack == right.stack && shape(left) == shape(right)).then_some(())?;
        if left.reached == Terms::FALSE || right.reached == Terms::FALSE {
            let is_left = right.reached == Terms::FALSE;
            return Some((if is_left { left } else { right }.clone(), Terms::bool(is_left)));
        }
        let (mut links, mut own) = ([left.reached, right.reached], [Vec::new(), Vec::new()]);
        while links[0] != links[1] {
            let later = usize::from(links[0] < links[1]);
            let &[before, fact] = self.terms.operands(links[later]) else {
                unreachable!("every chain starts at `true`")
            };
            links[later] = before;
            own[later].push(fact);
        }
        let denied = FxHashSet::from_iter(own[1].iter().map(|fact| self.terms.not(*fact)));
        let parting = own[0].iter().rfind(|fact| denied.contains(fact)).copied();
        let parting = parting.filter(|fact| self.terms.subterms([*fact]).into_iter().all(|part| self.is_own(part)));
        let selector = parting.unwrap_or_else(|| self.symbol("way".into(), Sort::Bool));
        let (terms, mut state) = (&mut self.terms, State { reached: links[0], ..left.clone() });
        for (taken, facts) in [selector, terms.not(selector)].into_iter().zip(own) {
            let rest = terms.and(facts.into_iter().rev().filter(|fact| *fact != taken));
            let fact = terms.implies(taken, rest);
            state.assume(terms, fact);
        }
        for (value, other) in state.values.iter_mut().zip(&right.values).filter(|(value, other)| *value != *other) {
            *value = terms.ite(selector, *value, *other);
        }
        Some((state, selector))
    }

    fn fit(&mut self, vars: &[VarId], values: &[TermId]) -> TermId {
        fit(&mut self.terms, vars.iter().copied().zip(values.iter().copied()))
    }

    /// A new symbol of the variable's carrier.
    pub fn symbol_for(&mut self, var: VarId) -> TermId {
        let variable = self.terms.variable(var);
        self.symbol(variable.name.clone(), variable.sort.carrier())
    }

    fn symbol(&mut self, name: String, sort: Sort) -> TermId {
        let var = self.terms.declare(name, sort);
        self.symbols.insert(var);
        self.terms.var(var)
    }
}
