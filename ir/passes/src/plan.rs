//! The search for the cheapest chain of passes that ends in an accepted shape.

use std::collections::BTreeSet;

use tribunal_ir::{Claim, Feature, Shape, Sort, Task};

use crate::{Obstacle, Pass, Route, merge};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Keep the property's truth.
    Decide,
    /// Keep every state and step. The property is ignored.
    Count,
    /// Keep the property's truth, and change no more than the shape needs.
    DecideAsWritten,
}

/// The limits that a route puts on what a backend cannot take unbounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    depth: u32,
    threads: u32,
    bits: u32,
    terms: u32,
}

/// How a route would go, judged from the shape alone.
pub struct Outlook {
    pub arrives: bool,
    pub is_bounded: bool,
    pub passes: usize,
}

type Features = BTreeSet<Feature>;

/// What a pass does to a shape.
pub(crate) struct Effect {
    /// It applies if the shape has the first.
    removes: &'static [Feature],
    adds: &'static [Feature],
    /// It cannot work with these.
    pub bars: &'static [Feature],
}

/// A bound costs as much as this many exact passes, since it may keep a backend from a proof.
const BOUND_COST: usize = 10;
/// A monitor is better where one will do, since safety is easier than termination.
const PRODUCT_COST: usize = 4;

impl Bounds {
    const FIRST: Bounds = Bounds { depth: 1, threads: 1, bits: 2, terms: 1 };

    /// The bounds to try in turn, for as long as a backend gives up.
    pub fn growing() -> impl Iterator<Item = Bounds> {
        let later =
            [(2, 2, 4), (4, 3, 6), (6, 4, 8), (10, 6, 10), (16, 8, 12), (32, 12, 16), (128, 16, 20), (1024, 24, 24)];
        [Bounds::FIRST].into_iter().chain(later.map(|(depth, threads, bits)| Bounds {
            depth,
            threads,
            bits,
            terms: 1 + threads.ilog2(),
        }))
    }

    pub fn spread(self) -> Pass {
        Pass::BoundSpread(self.bits)
    }

    /// Among chains that cost the same, the one whose passes come first here is taken.
    fn passes(bounds: Option<Bounds>) -> Vec<Pass> {
        use Pass::*;
        let exact = [Monitor, Inline, MonitorPrefix, MonitorDeadlock, Count, Interleave, Contract, Rank, Product];
        let bounded =
            bounds.map(|it| [BoundTerms(it.terms), BoundStack(it.depth), BoundThreads(it.threads), BoundData(it.bits)]);
        exact.into_iter().chain(bounded.into_iter().flatten()).collect()
    }
}

impl Pass {
    pub(crate) fn effect(self) -> Effect {
        use Feature::*;
        let (removes, adds, bars): (&[_], &[_], &[_]) = match self {
            Pass::Simplify => (&[], &[], &[Terms, Termination]),
            Pass::Merge => (&[], &[], &[Spawning, Calls, Terms, Termination]),
            Pass::Monitor => (&[Modal], &[Unreachability], &[]),
            Pass::MonitorPrefix => (&[Liveness], &[Unreachability], &[Fairness]),
            Pass::MonitorDeadlock => (&[Deadlock], &[Unreachability], &[Spawning, Calls]),
            Pass::Product => (&[Liveness, Fairness, Threads], &[Termination], &[Spawning, Calls]),
            Pass::Inline => (&[Calls], &[], &[Recursion, Modal, Termination]),
            Pass::Interleave => (&[Threads], &[], &[Spawning, Calls, Deadlock, Liveness, Modal, Delta, Termination]),
            Pass::InterleaveFairly => {
                (&[Threads], &[Fairness], &[Spawning, Calls, Deadlock, Modal, Delta, Termination])
            }
            Pass::BoundSpread(_) => (&[], &[], &[Threads, Spawning, Calls, Names, Deadlock, Modal, Delta, Termination]),
            Pass::Contract => (&[Delta], &[Unreachability], &[Threads, Spawning, Calls]),
            // A net has integers, and not the one thread that needs no feature.
            Pass::Count => (
                &[Spawning],
                &[Threads, Integers],
                &[Calls, Integers, Names, Arrays, Deadlock, Liveness, Modal, Delta, Termination],
            ),
            Pass::Rank => (&[Names], &[], &[Threads, Spawning, Calls, Modal, Fairness, Terms, Termination]),
            Pass::BoundStack(_) => (&[Recursion], &[], &[Modal, Termination]),
            Pass::BoundThreads(_) => (&[Spawning], &[Threads], &[Calls, Modal, Delta, Termination]),
            Pass::BoundData(_) => (&[Integers], &[], &[Spawning, Deadlock, Liveness, Modal, Delta, Termination]),
            Pass::BoundTerms(_) => {
                (&[Terms, Names], &[Threads, Vectors], &[Calls, Deadlock, Liveness, Modal, Delta, Termination])
            }
        };
        Effect { removes, adds, bars }
    }

    pub fn is_bound(self) -> bool {
        use Pass::*;
        matches!(self, BoundStack(_) | BoundThreads(_) | BoundData(_) | BoundTerms(_) | BoundSpread(_))
    }

    fn cost(self) -> usize {
        match self {
            Pass::Product => PRODUCT_COST,
            _ if self.is_bound() => BOUND_COST,
            _ => 1,
        }
    }
}

impl Outlook {
    pub fn of(shape: &Shape, accepts: &Features) -> Outlook {
        let (left, chain) = best_chain(shape, accepts, &Bounds::passes(Some(Bounds::FIRST)));
        Outlook { arrives: left == 0, is_bounded: chain.iter().any(|pass| pass.is_bound()), passes: chain.len() }
    }
}

/// Applies the passes that bring `task` to a backend which accepts these features. With no
/// `bounds`, it takes only exact ones.
pub fn plan(task: Task, accepts: &Features, purpose: Purpose, bounds: Option<Bounds>) -> Result<Route, Obstacle> {
    let shape_of = |task: &Task| Shape::of(&task.model, (purpose != Purpose::Count).then_some(&task.property));
    let obstacle = |route: &Route| unaccepted(shape_of(route.task()), accepts);
    let mut available = if purpose == Purpose::Count { vec![Pass::Inline] } else { Bounds::passes(bounds) };
    let (shape, mut route, mut refusal) = (shape_of(&task), Route::apply(task, &[])?, None);
    if purpose == Purpose::DecideAsWritten && shape.features.keys().all(|feature| accepts.contains(feature)) {
        return Ok(route);
    }
    let data_bound = loop {
        let (left, chain) = best_chain(&shape, accepts, &available);
        if let Some(refusal) = refusal.take_if(|_| left > 0) {
            return Err(refusal);
        }
        // Ranges may be inferred for the integers, so their bound waits.
        let (last, first): (Vec<_>, Vec<_>) = chain.into_iter().partition(|pass| matches!(pass, Pass::BoundData(_)));
        match first.into_iter().find_map(|pass| Some((pass, route.extend(pass).err()?))) {
            None => break last.first().copied(),
            Some((refused, obstacle)) => {
                available.retain(|pass| *pass != refused);
                refusal.get_or_insert(obstacle);
                route.undo();
            }
        }
    };
    // What no chain removes may yet be sliced away, so only the real result decides.
    if purpose == Purpose::Decide || purpose == Purpose::DecideAsWritten && obstacle(&route).is_some() {
        let shape = shape_of(route.task());
        if !Pass::Simplify.effect().bars.iter().any(|bar| shape.has(*bar)) {
            route.extend(if merge::suits(route.task(), &shape) { Pass::Merge } else { Pass::Simplify })?;
        }
    }
    if let (Some(bound), [earlier @ .., last]) = (data_bound, route.passes())
        && has_wide_input(route.task(), route.original())
    {
        route = Route::apply(route.original().clone(), &[earlier, &[bound, *last]].concat())?;
    } else if let Some(bound) = data_bound.filter(|_| shape_of(route.task()).has(Feature::Integers)) {
        route.extend(bound)?;
    }
    obstacle(&route).map_or(Ok(route), Err)
}

/// The route for a backend that lists states, where counters grow for ever. Its last pass keeps them near zero.
pub fn plan_for_counters(task: Task, accepts: &Features, bounds: Bounds) -> Result<Route, Obstacle> {
    use Feature::*;
    let flat = accepts.iter().copied().filter(|it| ![Spawning, Calls, Recursion, Deadlock, Modal, Delta].contains(it));
    let mut route = plan(task, &flat.collect(), Purpose::Decide, Some(bounds))?;
    let is_safety = matches!(route.task().property.claim, Claim::Unreachable(_));
    route.extend(if is_safety { Pass::Interleave } else { Pass::InterleaveFairly })?;
    route.extend(bounds.spread())?;
    let shape = Shape::of(&route.task().model, Some(&route.task().property));
    unaccepted(shape, accepts).map_or(Ok(route), Err)
}

/// Later features are the more telling: recursion rather than calls, the property's kind above all.
fn unaccepted(shape: Shape, accepts: &Features) -> Option<Obstacle> {
    let (feature, span) = shape.features.into_iter().rfind(|(used, _)| !accepts.contains(used))?;
    Some(Obstacle { reason: format!("it does not handle {feature}"), span })
}

/// Whether an integer input has been given a range that is still too wide to try, so that its bound must come first.
fn has_wide_input(task: &Task, original: &Task) -> bool {
    const MAX_TRIED: u64 = 1 << 24;
    task.model.rules.values().flat_map(|rule| &rule.choices).any(|choice| {
        let (sort, was) = (&task.model.terms.variable(*choice).sort, original.model.terms.variables().get(*choice));
        matches!(sort, Sort::Range { .. })
            && sort.size().is_none_or(|size| size > MAX_TRIED)
            && was.is_some_and(|it| it.sort == Sort::Int)
    })
}

/// The cheapest chain among those that leave the fewest features unaccepted, and how many it leaves.
fn best_chain(shape: &Shape, accepts: &Features, available: &[Pass]) -> (usize, Vec<Pass>) {
    let (mut best, mut seen) = ((usize::MAX, Vec::new()), BTreeSet::new());
    let mut queue = BTreeSet::from([(0, Vec::new(), shape.features.keys().copied().collect::<Features>())]);
    while let Some((cost, chain, features)) = queue.pop_first() {
        if !seen.insert(features.clone()) {
            continue;
        }
        for (position, pass) in available.iter().enumerate() {
            let (Effect { removes, adds, bars }, mut after) = (pass.effect(), features.clone());
            if removes.first().is_some_and(|it| features.contains(it)) && !bars.iter().any(|it| features.contains(it)) {
                after.retain(|feature| !removes.contains(feature));
                after.extend(adds);
                queue.insert((cost + pass.cost(), [&chain[..], &[position]].concat(), after));
            }
        }
        let unaccepted = features.difference(accepts).count();
        if unaccepted < best.0 {
            best = (unaccepted, chain.into_iter().map(|position| available[position]).collect());
        }
    }
    best
}
