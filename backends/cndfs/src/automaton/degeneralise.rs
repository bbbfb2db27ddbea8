//! From promises on edges to accepting states, one strongly connected component at a time.

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;
use tribunal_plugin::Unknown;

use super::tableau::Edge;
use super::{Automaton, Effort};
use crate::program::Exprs;

const EDGE_COST: usize = 100;

struct Component {
    /// The promises that a run must keep in turn to be accepted here, if any run can be.
    promises: Option<Vec<usize>>,
    /// Whether some run from here is accepted.
    is_useful: bool,
}

/// A state of the result is a state of the tableau and the number of promises kept so far.
pub fn degeneralise(tableau: &[Vec<Edge>], exprs: &mut Exprs, effort: &mut Effort) -> Result<Automaton, Unknown> {
    let (component_of, components) = components(tableau);
    let promises = |state: usize| components[component_of[state]].promises.as_deref();
    let (mut states, mut numbers) = (vec![(0, 0)], FxHashMap::from_iter([((0, 0), 0)]));
    let mut automaton = Automaton::new([], 0);
    while let Some(&(state, kept)) = states.get(automaton.edges.len()) {
        let (from, accepts) = (automaton.edges.len(), promises(state).is_some_and(|all| all.len() == kept));
        automaton.accepting.push(accepts);
        automaton.edges.push(Default::default());
        for edge in tableau[state].iter().filter(|edge| components[component_of[edge.to]].is_useful) {
            effort.spend(EDGE_COST)?;
            let first = if accepts || component_of[edge.to] != component_of[state] { 0 } else { kept };
            let due = &promises(edge.to).unwrap_or_default()[first..];
            let target = (edge.to, first + due.iter().take_while(|promise| !edge.postponed.contains(promise)).count());
            let to = *numbers.entry(target).or_insert_with(|| {
                states.push(target);
                states.len() - 1
            });
            automaton.connect(from, edge.guard, to, exprs);
        }
    }
    Ok(automaton)
}

fn components(tableau: &[Vec<Edge>]) -> (Vec<usize>, Vec<Component>) {
    let mut graph = DiGraph::<(), ()>::new();
    tableau.iter().for_each(|_| _ = graph.add_node(()));
    for (from, edges) in tableau.iter().enumerate() {
        graph.extend_with_edges(edges.iter().map(|edge| (NodeIndex::new(from), NodeIndex::new(edge.to))));
    }
    let (mut component_of, mut components) = (vec![0; tableau.len()], Vec::<Component>::new());
    // Each component comes after those that it leads to.
    for (number, members) in kosaraju_scc(&graph).into_iter().enumerate() {
        members.iter().for_each(|member| component_of[member.index()] = number);
        let edges = members.iter().flat_map(|member| &tableau[member.index()]);
        let (inner, outer): (Vec<_>, Vec<_>) = edges.partition(|edge| component_of[edge.to] == number);
        let postponed =
            inner.iter().flat_map(|edge| &edge.postponed).copied().sorted().dedup_with_count().collect_vec();
        let accepts = !inner.is_empty() && postponed.iter().all(|(count, _)| *count < inner.len());
        components.push(Component {
            promises: accepts.then(|| postponed.into_iter().map(|(_, promise)| promise).collect()),
            is_useful: accepts || outer.iter().any(|edge| components[component_of[edge.to]].is_useful),
        });
    }
    (component_of, components)
}
