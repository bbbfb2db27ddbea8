//! What control can reach, and an order in which to unfold what the evidence leaves out.

use indexmap::IndexSet;
use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use tribunal_ir::evidence::{Invariant, Summary};
use tribunal_ir::{Action, CallSite, LocationId, Model, ProcedureId, RuleId, Span, Table, TermId, Terms};

use crate::Failure;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    /// A frame at this location. At a call site, the callee has just been entered.
    At(LocationId),
    /// The callee of this site has returned.
    Resume(LocationId, Exit),
    /// The returns of a procedure whose summary leaves them out.
    Returns(ProcedureId, Exit),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Exit {
    Normal,
    Exceptional,
}

impl Exit {
    pub fn of(exceptional: bool) -> Exit {
        if exceptional { Exit::Exceptional } else { Exit::Normal }
    }

    pub fn target(self, site: &CallSite) -> Option<LocationId> {
        if self == Exit::Normal { Some(site.resume) } else { site.handler }
    }
}

pub struct Flow<'a> {
    pub model: &'a Model,
    pub invariant: &'a Invariant,
    /// The thread's procedure.
    pub main: ProcedureId,
    pub rules: Table<LocationId, Vec<RuleId>>,
    /// Each node comes after those that are unfolded into it.
    pub order: Vec<Node>,
    /// The procedures that a reachable call may enter.
    pub called: IndexSet<ProcedureId, FxBuildHasher>,
    /// The returns after which some caller goes on.
    pub awaited: FxHashSet<(ProcedureId, Exit)>,
    stated: FxHashMap<LocationId, TermId>,
    summaries: FxHashMap<ProcedureId, &'a Summary>,
}

#[derive(Default)]
struct Graph {
    nodes: IndexSet<Node, FxBuildHasher>,
    /// From what is unfolded to where.
    edges: Vec<(u32, u32)>,
}

impl Graph {
    fn add(&mut self, node: Node) -> u32 {
        self.nodes.insert_full(node).0 as u32
    }

    fn unfold(&mut self, from: Node, to: Node) {
        let edge = (self.add(from), self.add(to));
        self.edges.push(edge);
    }
}

/// A name in quotes, with its place in the source.
pub fn named(model: &Model, name: &str, span: Span) -> String {
    model.describe(span).map_or_else(|| format!("`{name}`"), |place| format!("`{name}` ({place})"))
}

impl<'a> Flow<'a> {
    pub fn new(model: &'a Model, invariant: &'a Invariant) -> Result<Flow<'a>, Failure> {
        let mut flow = Flow {
            model,
            invariant,
            main: model.threads.values().next().expect("there is one thread").procedure,
            rules: model.rules_by_location(),
            order: Vec::new(),
            called: IndexSet::default(),
            awaited: FxHashSet::default(),
            stated: invariant.locations.iter().copied().collect(),
            summaries: invariant.summaries.iter().map(|summary| (summary.procedure, summary)).collect(),
        };
        flow.rules.values_mut().for_each(|rules| rules.retain(|rule| model.rules[*rule].guard != Terms::FALSE));
        let graph = flow.explore();
        flow.order = flow.sorted(graph)?;
        Ok(flow)
    }

    pub fn stated(&self, location: LocationId) -> Option<TermId> {
        self.stated.get(&location).copied()
    }

    pub fn requires(&self, procedure: ProcedureId) -> TermId {
        self.summaries.get(&procedure).map_or(Terms::TRUE, |summary| summary.requires)
    }

    pub fn ensures(&self, procedure: ProcedureId, exit: Exit) -> Option<TermId> {
        let summary = self.summaries.get(&procedure)?;
        if exit == Exit::Normal { summary.returns } else { summary.throws }
    }

    pub fn site(&self, location: LocationId) -> &'a CallSite {
        self.model.call_site(location).expect("calls wait at call sites")
    }

    /// Stops wherever the evidence says `false`, since a condition demands that nothing gets there.
    fn explore(&mut self) -> Graph {
        let (model, mut graph, mut next) = (self.model, Graph::default(), 0);
        let mut returns = Vec::new();
        graph.add(Node::At(model.procedures[self.main].entry));
        while let Some(&node) = graph.nodes.get_index(next) {
            next += 1;
            match node {
                Node::At(site) if model.call_site(site).is_some() => self.explore_call(&mut graph, site),
                Node::At(location) if self.stated(location) != Some(Terms::FALSE) => {
                    for rule in &self.rules[location] {
                        match model.rules[*rule].movers[0].action {
                            Action::Goto(to) | Action::Call { site: to, .. } => self.lead(&mut graph, node, to),
                            Action::Return { exceptional, .. } => returns.push((location, Exit::of(exceptional))),
                            Action::Exit => {}
                        }
                    }
                }
                Node::Resume(site, exit) if let Some(to) = exit.target(self.site(site)) => {
                    self.lead(&mut graph, node, to);
                }
                _ => {}
            }
        }
        for (location, exit) in returns {
            let unfolded = Node::Returns(model.locations[location].procedure, exit);
            if graph.nodes.contains(&unfolded) {
                graph.unfold(Node::At(location), unfolded);
            }
        }
        graph
    }

    fn lead(&self, graph: &mut Graph, from: Node, to: LocationId) {
        graph.add(Node::At(to));
        if self.stated(to).is_none() {
            graph.unfold(from, Node::At(to));
        }
    }

    fn explore_call(&mut self, graph: &mut Graph, location: LocationId) {
        let site = self.site(location);
        if self.requires(site.callee) == Terms::FALSE {
            return;
        }
        self.called.insert(site.callee);
        graph.add(Node::At(self.model.procedures[site.callee].entry));
        for exit in [Exit::Normal, Exit::Exceptional].into_iter().filter(|exit| exit.target(site).is_some()) {
            self.awaited.insert((site.callee, exit));
            let (ensured, resume) = (self.ensures(site.callee, exit), Node::Resume(location, exit));
            if ensured != Some(Terms::FALSE) {
                graph.unfold(Node::At(location), resume);
            }
            if ensured.is_none() {
                graph.unfold(Node::Returns(site.callee, exit), resume);
            }
        }
    }

    fn sorted(&self, Graph { nodes, edges }: Graph) -> Result<Vec<Node>, Failure> {
        let mut graph = DiGraph::<Node, ()>::new();
        for node in nodes {
            graph.add_node(node);
        }
        for (from, to) in edges {
            graph.add_edge(from.into(), to.into(), ());
        }
        if let Ok(order) = toposort(&graph, None) {
            return Ok(order.into_iter().map(|index| graph[index]).collect());
        }
        let is_cycle = |group: &Vec<NodeIndex>| group.len() > 1 || graph.contains_edge(group[0], group[0]);
        let mut cycle = kosaraju_scc(&graph).into_iter().find(is_cycle).expect("there is a cycle");
        cycle.sort_by_key(|index| (!matches!(graph[*index], Node::Returns(..)), *index));
        let model = self.model;
        Err(Failure::Rejected(match graph[cycle[0]] {
            Node::Returns(id, _) => {
                let procedure = &model.procedures[id];
                format!("the recursion through {} has no summary", named(model, &procedure.name, procedure.span))
            }
            Node::At(id) | Node::Resume(id, _) => {
                let location = &model.locations[id];
                format!("the loop through {} has no invariant", named(model, &location.name, location.span))
            }
        }))
    }
}
