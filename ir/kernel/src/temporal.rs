//! The truth of temporal properties on one infinite run.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use tribunal_ir::{Buchi, Ltl, LtlNode, TermId};

use crate::cycles::{Duty, Graph};

/// Positions `0..len`, after which the run goes back to `loop_start`.
pub struct Word {
    pub len: usize,
    pub loop_start: usize,
    /// Each atom's truth at each position.
    pub atoms: FxHashMap<TermId, Vec<bool>>,
}

impl Word {
    fn after(&self, position: usize) -> usize {
        if position + 1 < self.len { position + 1 } else { self.loop_start }
    }

    pub fn satisfies(&self, formula: &Ltl) -> bool {
        let mut truth: Vec<Vec<bool>> = Vec::new();
        for node in &formula.nodes {
            let column = match *node {
                LtlNode::Atom(term) => self.atoms[&term].clone(),
                LtlNode::Not(a) => self.pointwise(|at| !truth[a][at]),
                LtlNode::And(a, b) => self.pointwise(|at| truth[a][at] && truth[b][at]),
                LtlNode::Or(a, b) => self.pointwise(|at| truth[a][at] || truth[b][at]),
                LtlNode::Next(a) => self.pointwise(|at| truth[a][self.after(at)]),
                LtlNode::Always(a) => self.fixed_point(true, |at, later| truth[a][at] && later),
                LtlNode::Eventually(a) => self.fixed_point(false, |at, later| truth[a][at] || later),
                LtlNode::Until(a, b) => self.fixed_point(false, |at, later| truth[b][at] || truth[a][at] && later),
                LtlNode::WeakUntil(a, b) => self.fixed_point(true, |at, later| truth[b][at] || truth[a][at] && later),
                LtlNode::Release(a, b) => self.fixed_point(true, |at, later| truth[b][at] && (truth[a][at] || later)),
            };
            truth.push(column);
        }
        truth.last().is_none_or(|root| root[0])
    }

    fn pointwise(&self, truth: impl Fn(usize) -> bool) -> Vec<bool> {
        (0..self.len).map(truth).collect()
    }

    /// The greatest fixed point from `true`, the least from `false`. One backward sweep settles
    /// the start of the loop, and a second carries that to the rest.
    fn fixed_point(&self, assumed: bool, unfold: impl Fn(usize, bool) -> bool) -> Vec<bool> {
        let mut truth = vec![assumed; self.len];
        for at in (self.loop_start..self.len).rev().chain((0..self.len).rev()) {
            truth[at] = unfold(at, truth[self.after(at)]);
        }
        truth
    }

    pub fn is_accepted_by(&self, automaton: &Buchi) -> bool {
        let mut graph = Graph::default();
        let mut nodes = IndexSet::from([(0, automaton.initial)]);
        let mut next = 0;
        while let Some(&(position, state)) = nodes.get_index(next) {
            for edge in automaton.edges.iter().filter(|edge| edge.from == state && self.atoms[&edge.guard][position]) {
                let neglected = if automaton.states[state].accepting { Vec::new() } else { vec![Duty::Accept] };
                graph.add_edge(next, nodes.insert_full((self.after(position), edge.to)).0, neglected);
            }
            next += 1;
        }
        graph.has_dutiful_cycle()
    }
}
