//! The truth of temporal properties on one infinite run, and on all that share a prefix.

use rustc_hash::FxHashMap;
use tribunal_core::{Buchi, Ltl, LtlNode, Set, TermId, Terms, reach};
use tribunal_ground::Label;

use crate::cycles::has_dutiful_cycle;

/// Each atom's truth at each position.
pub type Atoms = FxHashMap<TermId, Vec<bool>>;

/// Positions `0..len`, after which the run goes back to `loop_start`.
pub struct Word {
    pub len: usize,
    pub loop_start: usize,
    pub atoms: Atoms,
}

/// Ordered so that `min` is conjunction and `max` disjunction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Truth {
    False,
    Open,
    True,
}

impl Word {
    fn after(&self, position: usize) -> usize {
        if position + 1 < self.len { position + 1 } else { self.loop_start }
    }

    /// Whether the formula is surely false. An atom is open at a position beyond those that it has.
    pub fn refutes(&self, formula: &Ltl) -> bool {
        let known = |holds| if holds { Truth::True } else { Truth::False };
        let mut truth: Vec<Vec<Truth>> = Vec::new();
        for node in &formula.nodes {
            let is_greatest = matches!(node, LtlNode::Always(_) | LtlNode::WeakUntil(..) | LtlNode::Release(..));
            let mut column = vec![known(is_greatest); self.len];
            // One backward sweep settles a fixed point at the start of the loop, and a second carries that to the rest.
            for at in (self.loop_start..self.len).rev().chain((0..self.len).rev()) {
                let (now, later) = (|operand: usize| truth[operand][at], column[self.after(at)]);
                column[at] = match *node {
                    LtlNode::Atom(term) => self.atoms[&term].get(at).map_or(Truth::Open, |holds| known(*holds)),
                    LtlNode::Not(a) => [Truth::True, Truth::Open, Truth::False][now(a) as usize],
                    LtlNode::And(a, b) => now(a).min(now(b)),
                    LtlNode::Or(a, b) => now(a).max(now(b)),
                    LtlNode::Next(a) => truth[a][self.after(at)],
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

    pub fn is_accepted_by(&self, automaton: &Buchi) -> bool {
        let next = |(position, state): (usize, usize)| {
            let edges = automaton.edges.iter().filter(move |it| it.from == state && self.atoms[&it.guard][position]);
            edges.map(move |edge| (self.after(position), edge.to))
        };
        let (nodes, mut edges) = (reach([(0, automaton.initial)], next), Vec::new());
        for (from, &node) in (0..).zip(&nodes) {
            let label = Label { asks: 1, meets: automaton.states[node.1].accepting.into() };
            edges.extend(next(node).filter_map(|to| nodes.get_index_of(&to)).map(|to| (from, to as u32, label)));
        }
        has_dutiful_cycle(edges)
    }

    /// Whether the positions before the loop can lead the automaton to an accepting state that it may never leave.
    pub fn traps(&self, automaton: &Buchi) -> bool {
        let reached = (0..self.loop_start).fold(Set::from_iter([automaton.initial]), |before, at| {
            let taken = automaton.edges.iter().filter(|it| before.contains(&it.from) && self.atoms[&it.guard][at]);
            taken.map(|edge| edge.to).collect()
        });
        let mut loops = automaton.edges.iter().filter(|edge| edge.from == edge.to && edge.guard == Terms::TRUE);
        loops.any(|edge| automaton.states[edge.to].accepting && reached.contains(&edge.to))
    }
}
