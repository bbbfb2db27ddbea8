//! The states seen so far, stored without loss, and the budget for seeing more.

use std::time::Instant;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use tribunal_ir::evidence::Step;
use tribunal_ir::interpreter::{Frame, Interpreter, State};
use tribunal_ir::{Model, Value};

use crate::{Failure, Limits};

pub type Set<T> = IndexSet<T, FxBuildHasher>;

pub struct Space<'m> {
    pub interpreter: Interpreter<'m>,
    /// Each is the numbers of its globals' values, then of its stacks, which states mostly share.
    states: Set<Box<[u32]>>,
    values: Set<Value>,
    stacks: Set<Vec<Frame>>,
    limits: Limits,
    started: Instant,
}

impl<'m> Space<'m> {
    pub fn new(model: &'m Model, limits: Limits) -> Space<'m> {
        let (states, values, stacks) = Default::default();
        Space { interpreter: Interpreter::new(model), states, values, stacks, limits, started: Instant::now() }
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }

    /// The numbers of the initial states.
    pub fn start(&mut self) -> Result<Vec<usize>, Failure> {
        self.interpreter.initial_states()?.into_iter().map(|(_, state)| self.number(state)).collect()
    }

    pub fn number(&mut self, state: State) -> Result<usize, Failure> {
        let State { globals, threads } = self.interpreter.canonical(state);
        let globals = globals.into_iter().map(|value| self.values.insert_full(value).0 as u32);
        let stacks = threads.into_values().map(|stack| self.stacks.insert_full(stack).0 as u32);
        let number = self.states.insert_full(globals.chain(stacks).collect()).0;
        match self.limits.states {
            Some(limit) if number as u64 >= limit => Err(too_many(limit)),
            _ => Ok(number),
        }
    }

    pub fn state(&self, number: usize) -> State {
        let (globals, stacks) = self.states[number].split_at(self.interpreter.model().globals.len());
        State {
            globals: globals.iter().map(|value| self.values[*value as usize].clone()).collect(),
            threads: stacks.iter().map(|stack| self.stacks[*stack as usize].clone()).collect(),
        }
    }

    pub fn successors(&self, state: &State) -> Result<Vec<(Step, State)>, Failure> {
        self.keep_time()?;
        self.require_modelled(state)?;
        Ok(self.interpreter.successors(state)?)
    }

    pub fn require_modelled(&self, state: &State) -> Result<(), Failure> {
        let cut = self.interpreter.cut_reason(state);
        cut.map_or(Ok(()), |reason| Err(Failure::Rejected(format!("a run leaves what is modelled: {reason}"))))
    }

    pub fn keep_time(&self) -> Result<(), Failure> {
        match self.limits.time {
            Some(time) if self.started.elapsed() > time => {
                Err(Failure::Undecided(format!("time ran out after {} states", self.len())))
            }
            _ => Ok(()),
        }
    }

    /// Bounds a product of the states with a property's own, which may be a few times as large.
    pub fn admit_product(&self, nodes: usize) -> Result<(), Failure> {
        const NODES_PER_STATE: u64 = 32;
        match self.limits.states {
            Some(limit) if nodes as u64 > limit.saturating_mul(NODES_PER_STATE) => Err(too_many(limit)),
            _ => self.keep_time(),
        }
    }
}

fn too_many(limit: u64) -> Failure {
    Failure::Undecided(format!("there are more than {limit} states"))
}
