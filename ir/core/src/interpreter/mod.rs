//! The definition of what a model does. It favours being plain over being fast.

mod enumerate;
mod names;
mod narrow;
mod state;

use std::cell::RefCell;

use itertools::Itertools;
use rustc_hash::FxHashSet;

pub use enumerate::{MAX_ENUMERATED, Stuck};
pub use state::{Frame, State};

use self::names::Landmarks;
use crate::evidence::{Binding, Step};
use crate::{
    Action, EvalError, Evaluator, LocationId, LocationKind, Model, Op, ProcedureId, Rule, RuleId, Scope, Slots, Table,
    TermId, ThreadId, Value, VarId,
};

/// Why a start or a step is not one that the model allows.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Malformed(String),
    #[error("its guard is false")]
    GuardFalse,
    #[error("`{name}` cannot hold {value}")]
    OutOfRange { name: String, value: Value },
    #[error("the caller has no handler for an exceptional return")]
    NoHandler,
    #[error("the initial constraint is false")]
    NotInitial,
    /// The only refusal that leaves the question open.
    #[error(transparent)]
    Eval(#[from] EvalError),
}

type Taken = Result<(), Refusal>;

/// Runs a model that has passed the validator.
pub struct Interpreter<'m> {
    model: &'m Model,
    slots: Slots,
    rules_at: Table<LocationId, Vec<RuleId>>,
    threadless_rules: Vec<RuleId>,
    /// `None` for a model without names.
    landmarks: Option<Landmarks>,
    evaluator: RefCell<Evaluator>,
}

/// What a term can see: a state, and the threads and choices that a rule or a pattern picked.
#[derive(Clone, Copy)]
struct View<'a> {
    state: &'a State,
    movers: &'a [ThreadId],
    choices: (&'a [VarId], &'a [Value]),
}

impl<'a> View<'a> {
    fn new(state: &'a State, movers: &'a [ThreadId]) -> View<'a> {
        View { state, movers, choices: (&[], &[]) }
    }
}

impl<'m> Interpreter<'m> {
    pub fn new(model: &'m Model) -> Interpreter<'m> {
        let (slots, rules_at, landmarks) = (model.slots(), model.rules_by_location(), Landmarks::of(model));
        let threadless_rules = model.rules.ids().filter(|rule| model.rules[*rule].movers.is_empty()).collect();
        Interpreter { model, slots, rules_at, threadless_rules, landmarks, evaluator: RefCell::default() }
    }

    pub fn model(&self) -> &'m Model {
        self.model
    }

    /// The rules whose first mover is there.
    pub fn rules_at(&self, location: LocationId) -> &[RuleId] {
        &self.rules_at[location]
    }

    /// The initial state with these values.
    pub fn start(&self, bindings: &[Binding]) -> Result<State, Refusal> {
        let state = self.state_with(bindings)?;
        if self.holds(&state, &[], self.model.initial_constraint)? { Ok(state) } else { Err(Refusal::NotInitial) }
    }

    /// Like [`Interpreter::start`], but whatever the initial constraint says.
    fn state_with(&self, bindings: &[Binding]) -> Result<State, Refusal> {
        let model = self.model;
        let threads = model.threads.values().map(|it| Ok(vec![self.new_frame(it.procedure, &mut [].into_iter())?]));
        let globals = model.globals.iter().map(|var| self.default_of(*var)).collect();
        let mut state = State { globals, threads: threads.collect::<Result<_, Refusal>>()? };
        let values = self.eval_all(View::new(&state, &[]), model.initial_values.iter().map(|initial| initial.value))?;
        for (initial, value) in model.initial_values.iter().zip(values) {
            self.write(&mut state, &[], (initial.scope, initial.var), value)?;
        }
        let free = FxHashSet::from_iter(if bindings.is_empty() { Vec::new() } else { self.free_variables() });
        for Binding { scope, var, value } in bindings {
            if free.contains(&(*scope, *var)) {
                self.write(&mut state, &[], (*scope, *var), value.clone())?;
            } else if !self.slot(&state, &[], *scope, *var).is_some_and(|fixed| fixed.equals(value)) {
                let name = model.terms.variables().get(*var).map_or("?", |variable| &variable.name);
                return Err(Refusal::Malformed(format!("`{name}` cannot start at {value}")));
            }
        }
        Ok(state)
    }

    /// The globals and thread parameters that may start at any value.
    pub fn free_variables(&self) -> Vec<(Scope, VarId)> {
        let model = self.model;
        let fixed: FxHashSet<_> = model.initial_values.iter().map(|set| (set.scope, set.var)).collect();
        let parameters = model.threads.iter().flat_map(|(id, thread)| {
            model.procedures[thread.procedure].parameters().iter().map(move |var| (Scope::Thread(id), *var))
        });
        let globals = model.globals.iter().map(|var| (Scope::Shared, *var));
        globals.chain(parameters).filter(|place| !fixed.contains(place)).collect()
    }

    /// Takes the step. After a refusal other than `Malformed` or `GuardFalse`, the state is
    /// half changed and of no further use.
    pub fn step(&self, state: &mut State, step: &Step) -> Result<(), Refusal> {
        let rule = self.rule_of(state, step)?;
        let view = View { state, movers: &step.threads, choices: (&rule.choices, &step.choices) };
        if !self.eval_in(view, rule.guard)?.is_true() {
            return Err(Refusal::GuardFalse);
        }
        let mut values = self.eval_all(view, rule.terms().skip(1))?.into_iter();
        for (assignment, value) in rule.assignments.iter().zip(&mut values) {
            self.write(state, &step.threads, (assignment.scope, assignment.var), value)?;
        }
        for (mover, thread) in rule.movers.iter().zip(&step.threads) {
            self.act(&mut state.threads[*thread], &mover.action, &mut values)?;
        }
        for spawn in &rule.spawns {
            state.threads.push(vec![self.new_frame(spawn.procedure, &mut values)?]);
        }
        Ok(())
    }

    /// The value of a term in a state, with `movers` standing for [`Scope::Mover`].
    pub fn eval(&self, state: &State, movers: &[ThreadId], term: TermId) -> Result<Value, EvalError> {
        self.eval_in(View::new(state, movers), term)
    }

    pub fn holds(&self, state: &State, movers: &[ThreadId], term: TermId) -> Result<bool, EvalError> {
        Ok(self.eval(state, movers, term)?.is_true())
    }

    /// The value that a term of the step's rule has when the step is taken from `state`.
    pub fn eval_at_step(&self, state: &State, step: &Step, term: TermId) -> Result<Value, Refusal> {
        let rule = self.rule_of(state, step)?;
        Ok(self.eval_in(View { state, movers: &step.threads, choices: (&rule.choices, &step.choices) }, term)?)
    }

    /// Whether every thread has ended or may rest where it is. A model with no thread never finishes.
    pub fn has_finished(&self, state: &State) -> bool {
        !self.model.threads.is_empty()
            && state.locations().all(|(_, location)| self.model.locations[location].kind == LocationKind::End)
    }

    /// The reason why the model does not say how this state goes on, if it does not.
    pub fn cut_reason(&self, state: &State) -> Option<&'m str> {
        state.locations().find_map(|(_, location)| self.model.cut_reason(location))
    }

    /// Treats the names in a value from outside the model's arena as constants of the model.
    pub fn distinguish(&mut self, value: &Value) {
        self.landmarks.iter_mut().for_each(|landmarks| landmarks.add(value));
    }

    /// Forgets the order in which threads were spawned, and all of each name but its place in the
    /// order among the state's names and the model's constants. So states that behave alike compare
    /// equal. A step from `state` need not be a step from the result.
    pub fn canonical(&self, mut state: State) -> State {
        self.landmarks.iter().for_each(|landmarks| landmarks.normalise(&mut state));
        state.canonical(self.model.threads.len())
    }

    fn rule_of(&self, state: &State, step: &Step) -> Result<&'m Rule, Refusal> {
        let malformed = |problem: &str| Err(Refusal::Malformed(problem.into()));
        let Some(rule) = self.model.rules.get(step.rule) else {
            return malformed("there is no such rule");
        };
        if step.threads.len() != rule.movers.len() || step.choices.len() != rule.choices.len() {
            return malformed("it has the wrong number of threads or choices");
        }
        if !step.threads.iter().array_combinations().all(|[a, b]| a != b) {
            return malformed("it takes one thread twice");
        }
        if !rule.movers.iter().zip(&step.threads).all(|(mover, thread)| state.location(*thread) == Some(mover.at)) {
            return malformed("a thread is not where the rule takes it from");
        }
        let mut chosen = rule.choices.iter().zip(&step.choices);
        if !chosen.all(|(var, value)| self.model.terms.variable(*var).sort.contains(value)) {
            return malformed("a chosen value is outside its sort");
        }
        Ok(rule)
    }

    fn act(&self, stack: &mut Vec<Frame>, action: &Action, values: &mut impl Iterator<Item = Value>) -> Taken {
        let top = stack.last_mut().expect("a mover is running");
        match action {
            Action::Goto(target) => top.location = *target,
            Action::Call { site, .. } => {
                top.location = *site;
                stack.push(self.new_frame(self.model.site(*site).callee, values)?);
            }
            Action::Return { results, exceptional } => {
                let declared = &self.model.procedure_at(top.location).results[..results.len()];
                let results: Vec<_> = declared.iter().zip(values).map(|(var, it)| self.fit(*var, it)).try_collect()?;
                stack.pop();
                if let Some(caller) = stack.last_mut() {
                    let site = self.model.site(caller.location);
                    caller.location = if *exceptional { site.handler.ok_or(Refusal::NoHandler)? } else { site.resume };
                    for (var, value) in site.receivers.iter().zip(results) {
                        let slot = self.local_slot(caller, *var).expect("receivers are the caller's locals");
                        caller.locals[slot] = self.fit(*var, value)?;
                    }
                }
            }
            Action::Exit => stack.clear(),
        }
        Ok(())
    }

    /// Takes the parameters from `arguments`, for as long as it has any.
    fn new_frame(&self, procedure: ProcedureId, arguments: &mut impl Iterator<Item = Value>) -> Result<Frame, Refusal> {
        let procedure = &self.model.procedures[procedure];
        let passed = procedure.parameters().iter().zip(arguments);
        let mut locals: Vec<Value> = passed.map(|(var, value)| self.fit(*var, value)).try_collect()?;
        locals.extend(procedure.locals[locals.len()..].iter().map(|var| self.default_of(*var)));
        Ok(Frame { location: procedure.entry, locals })
    }

    fn default_of(&self, var: VarId) -> Value {
        self.model.terms.variable(var).sort.default_value()
    }

    fn fit(&self, var: VarId, value: Value) -> Result<Value, Refusal> {
        let crate::Variable { name, sort, .. } = self.model.terms.variable(var);
        if sort.contains(&value) { Ok(value) } else { Err(Refusal::OutOfRange { name: name.clone(), value }) }
    }

    fn local_slot(&self, frame: &Frame, var: VarId) -> Option<usize> {
        self.slots.get(&(Some(self.model.locations[frame.location].procedure), var)).copied()
    }

    fn write(&self, state: &mut State, movers: &[ThreadId], (scope, var): (Scope, VarId), value: Value) -> Taken {
        let value = self.fit(var, value)?;
        let thread = match scope {
            Scope::Mover(mover) => movers[mover as usize],
            Scope::Thread(thread) => thread,
            Scope::Shared | Scope::Entry => {
                state.globals[self.slots[&(None, var)]] = value;
                return Ok(());
            }
        };
        let frame = state.threads[thread].last_mut().expect("the thread is running");
        let slot = self.local_slot(frame, var).expect("the frame has this local");
        frame.locals[slot] = value;
        Ok(())
    }

    fn slot<'s>(&self, state: &'s State, movers: &[ThreadId], scope: Scope, var: VarId) -> Option<&'s Value> {
        let in_frame = |frame: &'s Frame| Some(&frame.locals[self.local_slot(frame, var)?]);
        match scope {
            Scope::Shared => Some(&state.globals[*self.slots.get(&(None, var))?]),
            Scope::Mover(mover) => in_frame(state.threads[*movers.get(mover as usize)?].last()?),
            Scope::Thread(thread) => state.threads.get(thread)?.iter().rev().find_map(in_frame),
            Scope::Entry => None,
        }
    }

    fn leaf(&self, view: View, op: &Op) -> Option<Value> {
        match *op {
            Op::At(thread, location) => Some(Value::Bool(view.state.location(thread) == Some(location))),
            Op::Var(scope, var) => self.slot(view.state, view.movers, scope, var).cloned().or_else(|| match scope {
                Scope::Shared => view.choices.1.get(view.choices.0.iter().position(|choice| *choice == var)?).cloned(),
                Scope::Thread(_) => Some(self.default_of(var)),
                Scope::Mover(_) | Scope::Entry => None,
            }),
            _ => None,
        }
    }

    fn eval_in(&self, view: View, term: TermId) -> Result<Value, EvalError> {
        self.evaluator.borrow_mut().eval(&self.model.terms, term, |op| self.leaf(view, op))
    }

    fn eval_all(&self, view: View, terms: impl Iterator<Item = TermId>) -> Result<Vec<Value>, EvalError> {
        self.evaluator.borrow_mut().eval_all(&self.model.terms, terms, |op| self.leaf(view, op))
    }
}
