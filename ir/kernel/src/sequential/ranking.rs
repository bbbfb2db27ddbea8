//! The check of a [`Ranking`]: no endless run avoids the heads, and the invariant proves the watched task.

use petgraph::algo::toposort;
use petgraph::graph::DiGraph;
use tribunal_core::evidence::Ranking;
use tribunal_core::{Action, Claim, Id, Task};
use tribunal_logic::watch::watch;

use crate::{Advisor, Judge, Result, named, rejected, require};

pub fn check(task: &Task, proof: &Ranking, judge: &mut Judge, advisor: &mut dyn Advisor) -> Result {
    let (model, watched) = (&task.model, watch(task, &proof.terms, &proof.heads).map_err(rejected)?);
    let is_head = |at| proof.heads.iter().any(|head| head.at == at);
    let edges = model.rules.values().map(|rule| &rule.movers[0]).filter(|mover| !is_head(mover.at)).flat_map(|mover| {
        let targets = match mover.action {
            Action::Goto(target) => vec![target],
            Action::Call { site, .. } => {
                let site = model.site(site);
                [site.resume, model.procedures[site.callee].entry].into_iter().chain(site.handler).collect()
            }
            Action::Return { .. } | Action::Exit => Vec::new(),
        };
        targets.into_iter().map(|target| (mover.at.index() as u32, target.index() as u32))
    });
    match &task.property.claim {
        Claim::Terminates(places) if !places.is_empty() => {
            let are_heads = !model.has_calls() && places.iter().all(|at| is_head(*at));
            require(are_heads, "each location must be a head, with no calls")?;
        }
        _ => {
            let missed =
                toposort(&DiGraph::<(), ()>::from_edges(edges), None).map_err(|it| Id::new(it.node_id().index()));
            missed.map_err(|at| rejected(format!("the loop through {} has no head", named::location(model, at))))?;
        }
    }
    super::invariant::execute(&watched, &proof.invariant)?.prove(judge, advisor)
}
