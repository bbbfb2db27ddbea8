//! The truth of temporal properties on one infinite run, and on all that share a prefix.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use tribunal_ir::{Buchi, Ltl, LtlNode, TermId, Terms};

use crate::cycles::{Duty, Graph};

/// Each atom's truth at each position.
pub type Atoms = FxHashMap<TermId, Vec<bool>>;

/// Positions `0..len`, after which the run goes back to `loop_start`.
pub struct Word {
    pub len: usize,
    pub loop_start: usize,
    pub atoms: Atoms,
}

/// Positions `0..len`, after which anything may happen.
pub struct Prefix {
    pub len: usize,
    pub atoms: Atoms,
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

/// Ordered so that `min` is conjunction and `max` disjunction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Truth {
    False,
    Open,
    True,
}

impl Prefix {
    /// Whether the formula is plainly false however the run goes on.
    pub fn refutes(&self, formula: &Ltl) -> bool {
        let mut truth: Vec<Vec<Truth>> = Vec::new();
        for node in &formula.nodes {
            let mut column = vec![Truth::Open; self.len + 1];
            for at in (0..self.len).rev() {
                let (now, later) = (|operand: usize| truth[operand][at], column[at + 1]);
                column[at] = match *node {
                    LtlNode::Atom(term) => {
                        if self.atoms[&term][at] {
                            Truth::True
                        } else {
                            Truth::False
                        }
                    }
                    LtlNode::Not(a) => [Truth::True, Truth::Open, Truth::False][now(a) as usize],
                    LtlNode::And(a, b) => now(a).min(now(b)),
                    LtlNode::Or(a, b) => now(a).max(now(b)),
                    LtlNode::Next(a) => truth[a][at + 1],
                    LtlNode::Always(a) => now(a).min(later),
                    LtlNode::Eventually(a) => now(a).max(later),
                    LtlNode::Until(a, b) | LtlNode::WeakUntil(a, b) => now(b).max(now(a).min(later)),
                    LtlNode::Release(a, b) => now(b).min(now(a).max(later)),
                };
            }
            truth.push(column);
        }
        truth.last().is_some_and(|root| root[0] == Truth::False)
    }

    /// Whether it can lead the automaton to an accepting state that it may never leave.
    pub fn traps(&self, automaton: &Buchi) -> bool {
        let reached = (0..self.len).fold(IndexSet::from([automaton.initial]), |before, at| {
            let taken =
                automaton.edges.iter().filter(|edge| before.contains(&edge.from) && self.atoms[&edge.guard][at]);
            taken.map(|edge| edge.to).collect()
        });
        let mut loops = automaton.edges.iter().filter(|edge| edge.from == edge.to && edge.guard == Terms::TRUE);
        loops.any(|edge| automaton.states[edge.to].accepting && reached.contains(&edge.to))
    }
}
