//! A depth-first lasso can be as long as the state space. This finds a short one among its
//! states, the states near the start, and others that the search visited.

use std::collections::VecDeque;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

use super::{Graph, Run, Search};
use crate::monitor::Stop;
use crate::store::{Access, Key};

/// This many states are added whether or not the search visited them. Then come visited ones, up
/// to a multiple of the lasso's length.
const NEAR: usize = 2000;
const PER_STEP: usize = 200;
const MOST: usize = 200_000;
/// The shortest cycle is sought through this many of the nearest accepting states.
const CANDIDATES: usize = 8;
const BYTES_PER_STATE: usize = 96;
const BYTES_PER_EDGE: usize = 32;

/// Each node says whether it is accepting.
#[derive(Default)]
struct Subgraph {
    graph: DiGraph<(Key, bool), ()>,
    nodes: FxHashMap<Key, NodeIndex>,
    initial: Vec<NodeIndex>,
}

impl<G: Graph> Search<'_, '_, G> {
    pub fn shorten(&self, lasso: &Run) -> Result<Run, Stop> {
        let mut access = self.store.access();
        let known = self.subgraph(lasso, &mut access)?;
        let (path, loop_start) = known.short_lasso();
        let mut states = Vec::new();
        access.states(&Vec::from_iter(path.iter().map(|node| known.graph[*node].0)), &mut states)?;
        Ok(Run {
            states: states.chunks_exact(self.store.words()).map(Vec::from).collect(),
            loop_start: Some(loop_start),
        })
    }

    fn subgraph(&self, lasso: &Run, access: &mut Access) -> Result<Subgraph, Stop> {
        let (mut known, mut graph, mut charge) = (Subgraph::default(), (self.graph)(), self.monitor.budget.account());
        let (mut keys, mut state, mut successors) = (Vec::new(), Vec::new(), Vec::new());
        access.keys(&lasso.states.concat(), &mut keys)?;
        let on_lasso = Vec::from_iter(keys.drain(..).map(|key| known.add(key)));
        access.keys(self.initial, &mut keys)?;
        known.initial = keys.drain(..).take(NEAR).map(|key| known.add(key)).chain([on_lasso[0]]).collect();
        let (near, most) = (on_lasso.len() + NEAR, on_lasso.len() + NEAR + (on_lasso.len() * PER_STEP).min(MOST));
        let (mut pending, mut expanded) = (VecDeque::from(known.initial.clone()), Vec::new());
        while let Some(node) = pending.pop_front() {
            expanded.resize(known.nodes.len(), false);
            if std::mem::replace(&mut expanded[node.index()], true) {
                continue;
            }
            charge.raise_to(known.nodes.len() * BYTES_PER_STATE + known.graph.edge_count() * BYTES_PER_EDGE)?;
            access.states(&[known.graph[node].0], &mut state)?;
            known.graph[node].1 = graph.is_accepting(&state);
            successors.clear();
            match graph.expand(&state, &mut successors) {
                // The search never expanded this state, so the lasso does not need it.
                Err(Stop::Misfit { .. }) => continue,
                other => other?,
            };
            access.keys(&successors, &mut keys)?;
            for key in keys.drain(..) {
                let count = known.nodes.len();
                if count < near || known.nodes.contains_key(&key) || (count < most && access.marks(key)?.is_some()) {
                    let successor = known.add(key);
                    known.graph.add_edge(node, successor, ());
                    pending.push_back(successor);
                }
            }
        }
        Ok(known)
    }
}

impl Subgraph {
    fn add(&mut self, key: Key) -> NodeIndex {
        *self.nodes.entry(key).or_insert_with(|| self.graph.add_node((key, false)))
    }

    /// The path, and where its loop starts.
    fn short_lasso(&self) -> (Vec<NodeIndex>, usize) {
        let mut on_cycle = vec![false; self.nodes.len()];
        for members in kosaraju_scc(&self.graph) {
            let is_cycle = members.len() > 1 || self.graph.contains_edge(members[0], members[0]);
            members.iter().for_each(|member| on_cycle[member.index()] = is_cycle);
        }
        let stems = Paths::from(&self.graph, self.initial.iter().copied(), None);
        let seeds = stems.order.iter().filter(|node| self.graph[**node].1 && on_cycle[node.index()]);
        let lassos = seeds.take(CANDIDATES).map(|&seed| {
            let mut cycle = Paths::from(&self.graph, self.graph.neighbors(seed), Some(seed)).to(seed);
            let entry = (0..cycle.len()).min_by_key(|position| stems.depth(cycle[*position])).expect("it has a state");
            cycle.rotate_left(entry);
            let stem = stems.to(cycle[0]);
            ([&stem[..], &cycle[1..], &cycle[..1]].concat(), stem.len() - 1)
        });
        lassos.min_by_key(|lasso| lasso.0.len()).expect("the subgraph holds the lasso that was found")
    }
}

/// Shortest paths from a set of nodes.
struct Paths {
    order: Vec<NodeIndex>,
    /// For each node that was reached, its depth and its parent.
    reached: Vec<Option<(u32, Option<NodeIndex>)>>,
}

impl Paths {
    fn from<N>(graph: &DiGraph<N, ()>, sources: impl Iterator<Item = NodeIndex>, goal: Option<NodeIndex>) -> Paths {
        let mut paths = Paths { order: Vec::new(), reached: vec![None; graph.node_count()] };
        sources.for_each(|source| paths.meet(source, 0, None));
        let mut next = 0;
        while let Some(&node) = paths.order.get(next).filter(|node| Some(**node) != goal) {
            graph.neighbors(node).for_each(|successor| paths.meet(successor, paths.depth(node) + 1, Some(node)));
            next += 1;
        }
        paths
    }

    fn meet(&mut self, node: NodeIndex, depth: u32, parent: Option<NodeIndex>) {
        if self.reached[node.index()].is_none() {
            self.reached[node.index()] = Some((depth, parent));
            self.order.push(node);
        }
    }

    fn depth(&self, node: NodeIndex) -> u32 {
        self.reached[node.index()].map_or(u32::MAX, |(depth, _)| depth)
    }

    fn to(&self, node: NodeIndex) -> Vec<NodeIndex> {
        let mut path = Vec::from_iter(std::iter::successors(Some(node), |node| self.reached[node.index()]?.1));
        path.reverse();
        path
    }
}
