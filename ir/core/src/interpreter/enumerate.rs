//! Every way to start and to go on, for models whose choices are finite or are names.
//!
//! Of the names that lie alike in the order, one stands for all (see [`super::names`]).

use std::ops::ControlFlow;

use itertools::Itertools;

use super::narrow::{Flow, Unknowns, Visit};
use super::{Interpreter, Refusal, State, View};
use crate::evidence::{Binding, Step};
use crate::{EvalError, LocationId, Op, Pattern, RuleId, Scope, Sort, ThreadId, Value, VarId};

/// The most combinations of start values, or of one rule's choices, that are tried.
pub const MAX_ENUMERATED: u64 = 1 << 24;
/// The most ways to order the names among them.
const MAX_PLACEMENTS: usize = 1 << 16;

/// Why the interpreter cannot list the possibilities.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stuck {
    #[error("`{0}` has too many values to try")]
    TooManyValues(String),
    #[error(transparent)]
    Eval(#[from] EvalError),
}

/// Whether these values of the first few names rule out all the rest.
type Hopeless<'a> = &'a dyn Fn(&[VarId], &[Value]) -> bool;
type Taker<'a> = &'a mut dyn FnMut(Step, State) -> ControlFlow<()>;

impl Interpreter<'_> {
    /// Every initial state, with the values that it gives the free variables.
    pub fn initial_states(&self) -> Result<Vec<(Vec<Binding>, State)>, Stuck> {
        let (free, mut states) = (self.free_variables(), Vec::new());
        let blank = match self.state_with(&[]) {
            Err(Refusal::Eval(error)) => return Err(error.into()),
            other => other.expect("the initial values of a valid model are in range"),
        };
        let known = |op: &Op| self.leaf(View::new(&blank, &[]), op);
        let conjuncts = self.model.terms.conjuncts(self.model.initial_constraint);
        let unknowns = Unknowns { interpreter: self, places: &free, conjuncts: &conjuncts, known: &known };
        let _ = self.combinations(unknowns, None, &|_, _| false, &mut |values| {
            let bindings =
                free.iter().zip(values).map(|(&(scope, var), value)| Binding { scope, var, value }).collect_vec();
            match self.start(&bindings) {
                Ok(state) => states.push((bindings, state)),
                Err(Refusal::Eval(error)) => return Err(error.into()),
                Err(_) => {}
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(states)
    }

    /// Every step from `state`, with the state that it leads to.
    pub fn successors(&self, state: &State) -> Result<Vec<(Step, State)>, Stuck> {
        let mut found = Vec::new();
        for (rule, threads) in self.candidates(state) {
            let _ = self.try_choices(state, rule, threads, &mut |step, next| {
                found.push((step, next));
                ControlFlow::Continue(())
            })?;
        }
        Ok(found)
    }

    /// Whether there is a step in which `thread` takes part, or with `None` any step.
    pub fn can_move(&self, state: &State, thread: Option<ThreadId>) -> Result<bool, Stuck> {
        self.can_take(state, |_, threads| thread.is_none_or(|thread| threads.contains(&thread)))
    }

    /// Whether there is a step whose rule and threads are `wanted`.
    pub fn can_take(&self, state: &State, wanted: impl Fn(RuleId, &[ThreadId]) -> bool) -> Result<bool, Stuck> {
        let mut doubt = None;
        for (rule, threads) in self.candidates(state).into_iter().filter(|(rule, threads)| wanted(*rule, threads)) {
            match self.try_choices(state, rule, threads, &mut |_, _| ControlFlow::Break(())) {
                Ok(flow) if flow.is_break() => return Ok(true),
                other => doubt = other.err().or(doubt),
            }
        }
        doubt.map_or(Ok(false), Err)
    }

    /// The threads that make `state` match the pattern, if any do.
    pub fn find_match(&self, state: &State, pattern: &Pattern) -> Result<Option<Vec<ThreadId>>, EvalError> {
        for threads in complete(state, Vec::new(), pattern.threads.iter().copied()) {
            if self.holds(state, &threads, pattern.constraint)? {
                return Ok(Some(threads));
            }
        }
        Ok(None)
    }

    /// Each rule with each way to pick its movers.
    fn candidates(&self, state: &State) -> Vec<(RuleId, Vec<ThreadId>)> {
        let mut found = self.threadless_rules.iter().map(|rule| (*rule, Vec::new())).collect_vec();
        for (thread, location) in state.locations() {
            for &rule in &self.rules_at[location] {
                let others = self.model.rules[rule].movers[1..].iter().map(|mover| mover.at);
                found.extend(complete(state, vec![thread], others).into_iter().map(|threads| (rule, threads)));
            }
        }
        found
    }

    fn try_choices(&self, state: &State, id: RuleId, threads: Vec<ThreadId>, visit: Taker) -> Flow {
        let rule = &self.model.rules[id];
        // A guard that is false whatever is chosen settles the matter, even among infinitely many choices.
        let conjuncts = if rule.choices.is_empty() { Vec::new() } else { self.model.terms.conjuncts(rule.guard) };
        let hopeless = |chosen: &[VarId], values: &[Value]| {
            let view = View { state, movers: &threads, choices: (chosen, values) };
            conjuncts.iter().any(|term| self.eval_in(view, *term) == Ok(Value::Bool(false)))
        };
        if hopeless(&[], &[]) {
            return Ok(ControlFlow::Continue(()));
        }
        let mut take = |choices: Vec<Value>| {
            let view = View { state, movers: &threads, choices: (&rule.choices, &choices) };
            if !self.eval_in(view, rule.guard)?.is_true() {
                return Ok(ControlFlow::Continue(()));
            }
            let (step, mut next) = (Step { rule: id, threads: threads.clone(), choices }, state.clone());
            match self.step(&mut next, &step) {
                Ok(()) => Ok(visit(step, next)),
                Err(Refusal::Eval(error)) => Err(error.into()),
                Err(_) => Ok(ControlFlow::Continue(())),
            }
        };
        if rule.choices.is_empty() {
            return take(Vec::new());
        }
        let places = rule.choices.iter().map(|var| (Scope::Shared, *var)).collect_vec();
        let known = |op: &Op| self.leaf(View::new(state, &threads), op);
        let unknowns = Unknowns { interpreter: self, places: &places, conjuncts: &conjuncts, known: &known };
        self.combinations(unknowns, Some(state), &hopeless, &mut take)
    }

    /// Shows `visit` every way to give the unknowns values that may fit, with names placed against
    /// those in the state. It leaves out those whose first few names are `hopeless`.
    fn combinations(&self, unknowns: Unknowns, state: Option<&State>, hopeless: Hopeless, visit: &mut Visit) -> Flow {
        let is_name = |var: &VarId| self.model.terms.variable(*var).sort == Sort::Name;
        let vars = unknowns.places.iter().map(|(_, var)| *var);
        for placed in self.placements(&vars.clone().filter(is_name).collect_vec(), state, hopeless)? {
            let mut names = placed.into_iter();
            let mut values = vars.clone().map(|var| is_name(&var).then(|| names.next()).flatten()).collect_vec();
            if unknowns.complete(&mut values, visit)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// One tuple of names for each way to order them among themselves, the constants and those in the state.
    fn placements(&self, names: &[VarId], state: Option<&State>, hopeless: Hopeless) -> Result<Vec<Vec<Value>>, Stuck> {
        let mut placements = vec![Vec::new()];
        let Some(landmarks) = self.landmarks.as_ref().filter(|_| !names.is_empty()) else { return Ok(placements) };
        let landmarks = landmarks.with(state.into_iter().flat_map(State::values));
        for name in names {
            for placed in std::mem::take(&mut placements) {
                let known = landmarks.with(&placed);
                let extended = known.positions().map(|position| [&placed[..], &[position]].concat());
                placements.extend(extended.filter(|values| !hopeless(&names[..values.len()], values)));
                if placements.len() > MAX_PLACEMENTS {
                    return Err(Stuck::TooManyValues(self.model.terms.variable(*name).name.clone()));
                }
            }
        }
        Ok(placements)
    }
}

/// Every way to extend `picked` with further distinct threads at these locations.
fn complete(state: &State, picked: Vec<ThreadId>, locations: impl Iterator<Item = LocationId>) -> Vec<Vec<ThreadId>> {
    locations.fold(vec![picked], |partial, wanted| {
        let extensions = partial.iter().flat_map(|picked| {
            let free = state.locations().filter(move |(thread, at)| *at == wanted && !picked.contains(thread));
            free.map(move |(thread, _)| [&picked[..], &[thread]].concat())
        });
        extensions.collect()
    })
}
