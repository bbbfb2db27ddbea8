//! What control can reach, and an order in which to unfold what an invariant leaves out.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;
use tribunal_core::evidence::{Invariant, Summary};
use tribunal_core::{Action, LocationId, Model, ProcedureId, RuleId, Set, Table, TermId, Terms};

use crate::{Result, named, rejected};

/// A location of a frame, and whether that frame has a caller.
pub type Place = (LocationId, bool);

/// The flags say whether a return is exceptional.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    /// At a call site, the callee has just been entered.
    At(Place),
    /// The callee of this site has returned.
    Resume(Place, bool),
    /// The returns of a procedure that some caller waits for.
    Returns(ProcedureId, bool),
}

pub struct Flow<'a> {
    model: &'a Model,
    pub stated: FxHashMap<LocationId, TermId>,
    summaries: FxHashMap<ProcedureId, &'a Summary>,
    /// All that control can reach.
    pub nodes: Set<Node>,
    /// The procedures that a reachable call may enter.
    pub called: Set<ProcedureId>,
    /// From what is unfolded to where.
    edges: Vec<(Node, Node)>,
}

impl<'a> Flow<'a> {
    /// Stops wherever the evidence says `false`, since an obligation demands that nothing gets there.
    pub fn new(model: &'a Model, invariant: &'a Invariant, rules_at: &Table<LocationId, Vec<RuleId>>) -> Flow<'a> {
        let main = model.threads.values().next().expect("there is one thread").procedure;
        let summaries = invariant.summaries.iter().map(|summary| (summary.procedure, summary)).collect();
        let (stated, nodes) = (invariant.locations.iter().copied().collect(), Set::default());
        let mut flow = Flow { model, stated, summaries, nodes, called: Set::default(), edges: Vec::new() };
        flow.nodes.insert(Node::At((model.procedures[main].entry, false)));
        let mut next = 0;
        while let Some(&node) = flow.nodes.get_index(next) {
            next += 1;
            match node {
                Node::At(place) if model.call_site(place.0).is_some() => flow.call(place),
                Node::At((at, is_called)) if flow.stated.get(&at) != Some(&Terms::FALSE) => {
                    for rule in rules_at[at].iter().map(|id| &model.rules[*id]).filter(|it| it.guard != Terms::FALSE) {
                        match rule.movers[0].action {
                            Action::Goto(to) | Action::Call { site: to, .. } => flow.lead(node, (to, is_called)),
                            Action::Return { exceptional, .. } if is_called => {
                                flow.edges.push((node, Node::Returns(model.locations[at].procedure, exceptional)));
                            }
                            Action::Return { .. } | Action::Exit => {}
                        }
                    }
                }
                Node::Resume((at, is_called), exceptional) => {
                    let site = model.site(at);
                    flow.lead(node, (site.handler.filter(|_| exceptional).unwrap_or(site.resume), is_called));
                }
                Node::At(_) | Node::Returns(..) => {}
            }
        }
        flow
    }

    pub fn requires(&self, procedure: ProcedureId) -> TermId {
        self.summaries.get(&procedure).map_or(Terms::TRUE, |summary| summary.requires)
    }

    pub fn ensures(&self, procedure: ProcedureId, exceptional: bool) -> Option<TermId> {
        self.summaries.get(&procedure).and_then(|summary| if exceptional { summary.throws } else { summary.returns })
    }

    fn lead(&mut self, from: Node, to: Place) {
        self.nodes.insert(Node::At(to));
        self.edges.extend((!self.stated.contains_key(&to.0)).then_some((from, Node::At(to))));
    }

    fn call(&mut self, place: Place) {
        let site = self.model.site(place.0);
        if self.requires(site.callee) == Terms::FALSE {
            return;
        }
        self.called.insert(site.callee);
        self.nodes.insert(Node::At((self.model.procedures[site.callee].entry, true)));
        for exceptional in [false].into_iter().chain(site.handler.map(|_| true)) {
            let (returns, resume) = (Node::Returns(site.callee, exceptional), Node::Resume(place, exceptional));
            let ensured = self.ensures(site.callee, exceptional);
            self.nodes.extend([returns].into_iter().chain((ensured != Some(Terms::FALSE)).then_some(resume)));
            self.edges.push((Node::At(place), resume));
            self.edges.extend(ensured.is_none().then_some((returns, resume)));
        }
    }

    /// Each node comes after those that are unfolded into it.
    pub fn order(&self) -> Result<Vec<Node>> {
        let mut graph = DiGraph::<Node, ()>::new();
        self.nodes.iter().for_each(|node| _ = graph.add_node(*node));
        let index = |node| self.nodes.get_index_of(node).map(NodeIndex::new);
        for (from, to) in self.edges.iter().filter_map(|(from, to)| index(from).zip(index(to))) {
            graph.add_edge(from, to, ());
        }
        let (model, groups) = (self.model, kosaraju_scc(&graph));
        let Some(cycle) = groups.iter().find(|group| group.len() > 1 || graph.contains_edge(group[0], group[0])) else {
            return Ok(groups.iter().rev().map(|group| graph[group[0]]).collect());
        };
        let culprit = cycle.iter().min_by_key(|index| (!matches!(graph[**index], Node::Returns(..)), **index));
        Err(rejected(match graph[*culprit.expect("a cycle has a node")] {
            Node::Returns(id, _) => format!("the recursion through {} has no summary", named::procedure(model, id)),
            Node::At((at, _)) | Node::Resume((at, _), _) => {
                format!("the loop through {} has no invariant", named::location(model, at))
            }
        }))
    }
}
