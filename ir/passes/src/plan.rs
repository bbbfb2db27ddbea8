//! The search for the shortest chain of passes that ends in an accepted shape.

use std::collections::{BTreeSet, VecDeque};

use tribunal_ir::{Feature, Shape, Task};

use crate::{Obstacle, Pass, Route};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Keep the property's truth.
    Decide,
    /// Keep every state and step. The property is ignored.
    Count,
    /// Keep the property's truth, and change no more than the shape needs.
    DecideAsWritten,
}

type Features = BTreeSet<Feature>;

impl Pass {
    /// The feature that this pass removes, and those that it cannot work with.
    pub(crate) fn contract(self) -> (Option<Feature>, &'static [Feature]) {
        use Feature::*;
        match self {
            Pass::Simplify => (None, &[]),
            Pass::Monitor => (Some(Modal), &[]),
            Pass::Inline => (Some(Calls), &[Recursion, Modal]),
            Pass::Interleave => (Some(Threads), &[Spawning, Calls, Deadlock, Liveness, Modal, Delta]),
            Pass::Contract => (Some(Delta), &[Threads, Spawning, Calls]),
            Pass::Count => (Some(Spawning), &[Calls, Integers, Names, Arrays, Deadlock, Liveness, Modal, Delta]),
        }
    }
}

/// Applies the passes that bring `task` to a backend which accepts these features.
pub fn plan(task: Task, accepts: &BTreeSet<Feature>, purpose: Purpose) -> Result<Route, Obstacle> {
    let shape_of = |task: &Task| Shape::of(&task.model, (purpose != Purpose::Count).then_some(&task.property));
    // Later features are the more telling: recursion rather than calls, the property's kind above all.
    let obstacle = |route: &Route| {
        let (feature, span) = shape_of(route.task()).features.into_iter().rfind(|(used, _)| !accepts.contains(used))?;
        Some(Obstacle { reason: format!("it does not handle {feature}"), span })
    };
    let available: &[Pass] = match purpose {
        Purpose::Count => &[Pass::Inline],
        _ if accepts.contains(&Feature::Integers) => {
            &[Pass::Monitor, Pass::Inline, Pass::Interleave, Pass::Count, Pass::Contract]
        }
        _ => &[Pass::Monitor, Pass::Inline, Pass::Interleave, Pass::Contract],
    };
    let features: Features = shape_of(&task).features.into_keys().collect();
    if purpose == Purpose::DecideAsWritten && features.is_subset(accepts) {
        return Route::apply(task, &[]);
    }
    let passes = best_chain(features, accepts, available);
    let mut route = Route::apply(task, &passes)?;
    // What no chain removes may yet be sliced away, so only the real result decides.
    if purpose == Purpose::Decide || purpose == Purpose::DecideAsWritten && obstacle(&route).is_some() {
        route.extend(Pass::Simplify)?;
    }
    obstacle(&route).map_or(Ok(route), Err)
}

/// The shortest chain among those that leave the fewest features unaccepted.
fn best_chain(features: Features, accepts: &Features, available: &[Pass]) -> Vec<Pass> {
    let mut best = (usize::MAX, Vec::new());
    let mut queue = VecDeque::from([(features, Vec::new())]);
    while let Some((features, chain)) = queue.pop_front() {
        for pass in available {
            let (removes, excludes) = pass.contract();
            let mut after = features.clone();
            if removes.is_some_and(|removed| after.remove(&removed))
                && !excludes.iter().any(|bar| features.contains(bar))
            {
                // A net has integers, and not the one thread that needs no feature.
                after.extend([Feature::Threads, Feature::Integers].into_iter().filter(|_| *pass == Pass::Count));
                queue.push_back((after, [&chain[..], &[*pass]].concat()));
            }
        }
        let unaccepted = features.difference(accepts).count();
        if unaccepted < best.0 {
            best = (unaccepted, chain);
        }
    }
    best.1
}
