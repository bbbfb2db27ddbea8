//! How each sequent was reached, and the run that a failed proof stands for.

use tribunal_ir::evidence::{Binding, Step, Trace};
use tribunal_ir::{Id, ThreadId};
use tribunal_plugin::Unknown;

use crate::machine::{Machine, Taken};

/// Summaries can stand for exponentially long runs.
const MAX_STEPS: usize = 5_000_000;

#[derive(Clone, Copy)]
pub enum Origin {
    /// From the initial state with this number.
    Start(u32),
    /// By a step from this sequent.
    Step(u32, Taken),
    /// The head of a lemma, first needed for a call from this sequent.
    Call(u32, Taken),
    /// By a call from this sequent, and the exit with this number.
    Return(u32, Taken, u32),
}

#[derive(Default)]
pub struct History {
    starts: Vec<Vec<Binding>>,
    origins: Vec<Origin>,
    exits: Vec<(u32, Taken)>,
}

impl History {
    pub fn start(&mut self, bindings: Vec<Binding>) -> Origin {
        self.starts.push(bindings);
        Origin::Start(self.starts.len() as u32 - 1)
    }

    pub fn push(&mut self, origin: Origin) {
        self.origins.push(origin);
    }

    pub fn origin(&self, sequent: usize) -> Origin {
        self.origins[sequent]
    }

    /// Numbers a return from this sequent.
    pub fn exit(&mut self, sequent: u32, taken: Taken) -> u32 {
        self.exits.push((sequent, taken));
        self.exits.len() as u32 - 1
    }

    /// Walks back to an initial state, unfolding each summary on the way.
    pub fn scenario(&self, mut origin: Origin, machine: &Machine) -> Result<Trace, Unknown> {
        let (mut backwards, mut callers) = (Vec::new(), Vec::new());
        while backwards.len() <= MAX_STEPS {
            let (sequent, taken) = match origin {
                Origin::Step(sequent, taken) => (sequent, taken),
                Origin::Call(sequent, taken) => callers.pop().unwrap_or((sequent, taken)),
                Origin::Return(sequent, call, exit) => {
                    callers.push((sequent, call));
                    self.exits[exit as usize]
                }
                Origin::Start(start) => {
                    let step = |Taken { rule, choices }| Step {
                        rule,
                        threads: vec![ThreadId::new(0)],
                        choices: machine.values(choices).into(),
                    };
                    let steps = backwards.into_iter().rev().map(step).collect();
                    return Ok(Trace { start: self.starts[start as usize].clone(), steps });
                }
            };
            backwards.push(taken);
            origin = self.origins[sequent as usize];
        }
        Err(Unknown::gave_up(format!("it found a violation, but the run to it has more than {MAX_STEPS} steps")))
    }
}
