//! Locations that every endless run passes again and again.

use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use tribunal_ir::flow::{callee, targets};
use tribunal_ir::{LocationId, Model, Scope, Sort, TermId, Terms};

use crate::context::Stop;

pub struct Loop {
    pub head: LocationId,
    pub body: Vec<LocationId>,
    is_recursion: bool,
}

/// Recursions come first, and then outer loops before inner ones. Any `places` are the heads.
pub fn loops(model: &Model, places: &[LocationId]) -> Vec<Loop> {
    if !places.is_empty() {
        let body = model.locations.ids().collect_vec();
        return places.iter().unique().map(|at| Loop { head: *at, body: body.clone(), is_recursion: false }).collect();
    }
    // An edge says whether it enters a procedure.
    let mut whole = DiGraphMap::<LocationId, bool>::new();
    for mover in model.rules.values().flat_map(|rule| &rule.movers) {
        whole.extend(targets(model, mover).map(|next| (mover.at, next, false)));
        whole.extend(callee(model, mover).map(|callee| (mover.at, model.procedures[callee].entry, true)));
    }
    let (mut found, mut pending) = (Vec::new(), vec![whole.clone()]);
    while let Some(graph) = pending.pop() {
        for body in kosaraju_scc(&graph).into_iter().map(|nodes| nodes.into_iter().sorted().collect_vec()) {
            let is_inside = |at: &LocationId| body.binary_search(at).is_ok();
            let edges = body.iter().flat_map(|at| graph.edges(*at)).filter(|edge| is_inside(&edge.1));
            let mut inner = DiGraphMap::from_edges(edges.map(|(from, to, is_call)| (from, to, *is_call)));
            let entries = inner.all_edges().filter(|edge| *edge.2).map(|edge| edge.1).counts();
            let is_way_in = |at| whole.neighbors_directed(at, petgraph::Incoming).any(|from| !is_inside(&from));
            let merit = |at: &LocationId| {
                let is_hinted = model.locations[*at].hints.measure.is_some();
                (entries.contains_key(at), is_hinted, entries.get(at).copied(), is_way_in(*at), std::cmp::Reverse(*at))
            };
            let Some(head) = inner.nodes().max_by_key(merit) else { continue };
            inner.remove_node(head);
            pending.push(inner);
            found.push(Loop { head, is_recursion: !entries.is_empty(), body });
        }
    }
    found.sort_by_key(|it| !it.is_recursion);
    found
}

impl Loop {
    /// The measures that the model suggests.
    pub fn hinted(&self, model: &Model, terms: &mut Terms) -> Vec<TermId> {
        let is_readable = |it: &TermId| terms.reads([*it]).iter().all(|(scope, _)| *scope != Scope::Entry);
        let Some(measure) = model.locations[self.head].hints.measure.filter(is_readable) else { return Vec::new() };
        let Sort::Vector { len, .. } = *terms.sort(measure) else { return vec![measure] };
        let indices = (0..len).map(|position| terms.int(position)).collect_vec();
        indices.into_iter().map(|index| terms.select(measure, index)).collect()
    }

    pub fn failure(&self, model: &Model) -> Stop {
        let location = &model.locations[self.head];
        let place = model.describe(location.span).unwrap_or_else(|| format!("`{}`", location.name));
        let kind = if self.is_recursion { "recursion" } else { "loop" };
        Stop::Failed(format!("it finds no measure that decreases for the {kind} at {place}"))
    }
}
