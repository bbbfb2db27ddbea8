//! The graph that the searches walk: the model's states, times the automaton's if there is one.

mod choose;
mod evaluate;
mod witness;

pub use evaluate::Evaluator;
use tribunal_ir::Id;

use crate::jit::Code;
use crate::layout::Layout;
use crate::monitor::{Monitor, Stop};
use crate::program::tree::Node;
use crate::program::{Effect, Fairness, Observer, Program};
use crate::search::{Finding, Graph};

/// What all workers share.
pub struct Space<'a> {
    pub program: &'a Program,
    pub layout: &'a Layout,
    pub tree: &'a [Node<'a>],
    pub code: Option<&'a Code>,
    /// The size of a sample of an open choice's values.
    pub breadth: u64,
    pub monitor: &'a Monitor<'a>,
}

/// One worker's view.
pub struct Walker<'a> {
    space: &'a Space<'a>,
    code: Option<&'a Code>,
    evaluator: Evaluator<'a>,
    /// The model's successors, before they are paired with the automaton's.
    moves: Vec<u64>,
    /// For each thread, whether it has a step.
    can_move: Vec<bool>,
    turns: Vec<u64>,
}

impl<'a> Space<'a> {
    pub fn initial_states(&self) -> Result<Vec<u64>, Stop> {
        let mut states = Vec::new();
        self.evaluator().start(&mut states)?;
        Ok(states)
    }

    pub fn walker(&'a self) -> Walker<'a> {
        let (evaluator, can_move) =
            (self.evaluator(), vec![false; self.program.fairness().map_or(0, |fair| fair.threads)]);
        Walker { space: self, code: self.code, evaluator, moves: Vec::new(), can_move, turns: Vec::new() }
    }

    fn evaluator(&self) -> Evaluator<'a> {
        Evaluator::new(self.program, self.layout, self.tree, self.breadth, self.monitor)
    }
}

impl Graph for Walker<'_> {
    #[inline]
    fn expand(&mut self, state: &[u64], out: &mut Vec<u64>) -> Result<Finding, Stop> {
        if let Some(observer) = &self.space.program.observer {
            return self.expand_product(observer, state, out).map(|()| Finding::Nothing);
        }
        let before = out.len();
        if step(self.code, &mut self.evaluator, state, out)? == Finding::Bad {
            return Ok(Finding::Bad);
        }
        let is_stuck = out.len() == before && !self.evaluator.is_in_doubt && !self.evaluator.has_finished(state);
        Ok(if is_stuck { Finding::Deadlock } else { Finding::Nothing })
    }

    #[inline]
    fn is_accepting(&self, state: &[u64]) -> bool {
        let value = |variable: usize| self.space.layout.fields[variable].get(state, 0) as usize;
        self.space.program.observer.as_ref().is_some_and(|observer| {
            observer.accepting[value(observer.state)] && observer.fairness.is_none_or(|fair| value(fair.turn) == 0)
        })
    }
}

/// The model's own successors, by compiled code where that can give them.
#[inline]
fn step(code: Option<&Code>, evaluator: &mut Evaluator, state: &[u64], out: &mut Vec<u64>) -> Result<Finding, Stop> {
    if code.is_some_and(|code| code.expand(state, out, &mut evaluator.notes)) {
        evaluator.is_in_doubt = false;
        return Ok(Finding::Nothing);
    }
    evaluator.expand(state, out)
}

impl Walker<'_> {
    /// For each of the automaton's edges in turn, all of the model's successors in order.
    fn expand_product(&mut self, observer: &Observer, state: &[u64], out: &mut Vec<u64>) -> Result<(), Stop> {
        let (fields, actions) = (&self.space.layout.fields, &self.space.program.actions);
        self.moves.clear();
        step(self.code, &mut self.evaluator, state, &mut self.moves)?;
        if self.moves.is_empty() && !self.evaluator.is_in_doubt {
            self.moves.extend(state);
        }
        if let Some(fairness) = observer.fairness {
            self.pass_turns(fairness, state);
        }
        for note in &self.evaluator.notes {
            if let Effect::Edge(target) = actions[*note as usize].effect {
                let first = out.len();
                out.extend_from_slice(&self.moves);
                let successors = out[first..].chunks_exact_mut(state.len());
                successors.for_each(|successor| fields[observer.state].put(successor, 0, target as u64));
            }
        }
        Ok(())
    }

    /// Sets the fairness counter of each of the model's successors.
    fn pass_turns(&mut self, fairness: Fairness, state: &[u64]) {
        let field = &self.space.layout.fields[fairness.turn];
        let turn = (field.get(state, 0) as usize).max(usize::from(self.is_accepting(state)));
        if turn == 0 {
            return;
        }
        let steps =
            self.evaluator.notes.iter().filter_map(|note| self.space.program.actions[*note as usize].transition());
        self.can_move.fill(self.evaluator.is_in_doubt);
        steps.clone().flat_map(|step| &step.threads).for_each(|thread| self.can_move[thread.index()] = true);
        self.turns.clear();
        self.turns.extend(steps.map(|step| {
            let is_owed =
                |thread: &usize| self.can_move[*thread] && step.threads.iter().all(|mover| mover.index() != *thread);
            (turn - 1..fairness.threads).find(is_owed).map_or(0, |thread| thread as u64 + 1)
        }));
        // A state that repeats for want of a step ends the round, since no thread can move.
        for (successor, turn) in self.moves.chunks_exact_mut(state.len()).zip(self.turns.iter().chain(&[0])) {
            field.put(successor, 0, *turn);
        }
    }
}
