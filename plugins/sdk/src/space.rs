//! Concrete states, found by the interpreter and known by number.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tribunal_ir::evidence::{Binding, Evidence, Step, Trace};
use tribunal_ir::interpreter::{Interpreter, State};
use tribunal_ir::{Claim, Task};

use crate::Unknown;

/// The states of a task that were found so far, numbered from zero in order of discovery. It
/// remembers how each was first reached, and so can give the evidence for either verdict.
///
/// The property must be unreachability or freedom from deadlock. A number that is not below
/// [`Space::found`] is a panic.
pub struct Space<'t> {
    claim: &'t Claim,
    interpreter: Interpreter<'t>,
    /// States that behave alike share a number.
    numbers: FxHashMap<Rc<State>, usize>,
    entries: Vec<Entry>,
    initial: usize,
}

struct Entry {
    state: Rc<State>,
    origin: Origin,
    is_expanded: bool,
}

enum Origin {
    Start(Vec<Binding>),
    Step(usize, Step),
}

impl<'t> Space<'t> {
    /// Finds the initial states.
    pub fn new(task: &'t Task) -> Result<Space<'t>, Unknown> {
        let claim = &task.property.claim;
        if !matches!(claim, Claim::Unreachable(_) | Claim::DeadlockFree) {
            return Err(Unknown::Unsupported("no single state violates this kind of property".into()));
        }
        let (interpreter, numbers) = (Interpreter::new(&task.model), FxHashMap::default());
        let mut space = Space { claim, interpreter, numbers, entries: Vec::new(), initial: 0 };
        for (bindings, state) in space.interpreter.initial_states().map_err(Unknown::gave_up)? {
            space.number(state, Origin::Start(bindings));
        }
        space.initial = space.found();
        Ok(space)
    }

    /// How many states have a number.
    pub fn found(&self) -> usize {
        self.entries.len()
    }

    pub fn initial(&self) -> std::ops::Range<usize> {
        0..self.initial
    }

    pub fn state(&self, state: usize) -> &State {
        &self.entries[state].state
    }

    /// Where each step from this state leads. New states take the next numbers.
    pub fn successors(&mut self, state: usize) -> Result<Vec<usize>, Unknown> {
        let steps = self.interpreter.successors(self.state(state)).map_err(Unknown::gave_up)?;
        self.entries[state].is_expanded = true;
        Ok(steps.into_iter().map(|(step, next)| self.number(next, Origin::Step(state, step))).collect())
    }

    /// Whether the state violates the property.
    pub fn is_bad(&self, state: usize) -> Result<bool, Unknown> {
        let (interpreter, state) = (&self.interpreter, self.state(state));
        let Claim::Unreachable(patterns) = self.claim else {
            let may_rest = interpreter.has_finished(state) || interpreter.cut_reason(state).is_some();
            return Ok(!may_rest && !interpreter.can_move(state, None).map_err(Unknown::gave_up)?);
        };
        for pattern in patterns {
            if interpreter.find_match(state, pattern).map_err(Unknown::gave_up)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The run by which the state was first reached. For a bad state, that shows the violation.
    pub fn trace(&self, mut state: usize) -> Evidence {
        let mut steps = Vec::new();
        loop {
            match &self.entries[state].origin {
                Origin::Step(parent, step) => {
                    steps.push(step.clone());
                    state = *parent;
                }
                Origin::Start(start) => {
                    steps.reverse();
                    return Evidence::Trace(Trace { start: start.clone(), steps });
                }
            }
        }
    }

    /// The claim that no state is bad. It needs the successors of every state, and a model that
    /// says how each goes on.
    pub fn exhaustion(&self) -> Result<Evidence, Unknown> {
        if let Some(reason) = self.entries.iter().find_map(|entry| self.interpreter.cut_reason(&entry.state)) {
            return Err(Unknown::gave_up(reason));
        }
        match self.entries.iter().position(|entry| !entry.is_expanded) {
            Some(state) => Err(Unknown::gave_up(format!("the search never took the successors of state {state}"))),
            None => Ok(Evidence::Exhaustion { states: self.found() as u64 }),
        }
    }

    fn number(&mut self, state: State, origin: Origin) -> usize {
        let canonical = Rc::new(self.interpreter.canonical(state.clone()));
        *self.numbers.entry(canonical.clone()).or_insert_with(|| {
            // A trace's steps must fit the states that it really passes through.
            let state = if *canonical == state { canonical } else { Rc::new(state) };
            self.entries.push(Entry { state, origin, is_expanded: false });
            self.entries.len() - 1
        })
    }
}
