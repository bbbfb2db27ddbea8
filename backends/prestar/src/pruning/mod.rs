//! Facts that rule out markings: empty counters, place invariants, the state inequation and traps.
//!
//! Each time the state inequation has no solution, the reason is a weighted sum that no step
//! increases. It is kept, so most later markings are ruled out by a sum and not by the simplex
//! method, and so that the kernel needs only the sums.

mod inequation;
mod simplex;
mod structure;

use tribunal_ir::cover::Facts;
use tribunal_ir::view::{Bounds, Net, Transition};

use inequation::{Inequation, Verdict};

/// Traps are sought at the start, and only so often and for so long.
const MAX_TRAP_ATTEMPTS: usize = 24;
const MAX_TRAP_EFFORT: u64 = 10_000_000;

pub struct Pruning {
    facts: Facts,
    is_empty: Vec<bool>,
    /// The positions of the transitions that are not dead.
    live: Vec<usize>,
    /// Made when it is first needed.
    inequation: Option<Inequation>,
    /// For each counter, the ceilings that weigh it, with the weight.
    weights: Vec<Vec<(usize, i64)>>,
    limits: Vec<i64>,
    /// Scratch space, zero between calls.
    totals: Vec<i64>,
    trap_attempts: usize,
    effort: u64,
}

impl Pruning {
    pub fn new(net: &Net) -> Pruning {
        let (is_empty, live) = structure::empty_counters_and_live_transitions(net);
        let empty = (0..).zip(&is_empty).filter_map(|(counter, is_empty)| is_empty.then_some(counter)).collect();
        let (facts, weights) = (Facts { empty, ..Facts::default() }, vec![Vec::new(); is_empty.len()]);
        Pruning {
            facts,
            is_empty,
            live,
            inequation: None,
            weights,
            limits: Vec::new(),
            totals: Vec::new(),
            trap_attempts: 0,
            effort: 0,
        }
    }

    pub fn live(&self) -> &[usize] {
        &self.live
    }

    pub fn effort(&self) -> u64 {
        self.effort + self.inequation.as_ref().map_or(0, Inequation::effort)
    }

    /// Weighted sums of counters, each with a number that it never exceeds.
    pub fn ceilings(&self) -> impl Iterator<Item = (&[(u32, u32)], i64)> {
        self.facts.ceilings.iter().map(|ceiling| &ceiling.weights[..]).zip(self.limits.iter().copied())
    }

    pub fn into_facts(self) -> Facts {
        self.facts
    }

    /// Whether the facts found so far show that no reachable marking is in the region.
    pub fn excludes(&mut self, region: &[Bounds]) -> bool {
        if region.iter().any(|bounds| bounds.least > 0 && self.is_empty[bounds.counter as usize]) {
            return true;
        }
        let mut exceeds = false;
        for bounds in region {
            for (ceiling, weight) in &self.weights[bounds.counter as usize] {
                self.totals[*ceiling] = self.totals[*ceiling].saturating_add(weight * bounds.least);
                exceeds |= self.totals[*ceiling] > self.limits[*ceiling];
            }
        }
        for weights in region.iter().map(|bounds| &self.weights[bounds.counter as usize]) {
            weights.iter().for_each(|(ceiling, _)| self.totals[*ceiling] = 0);
            self.effort += 2 + weights.len() as u64;
        }
        exceeds
    }

    /// About the fewest steps that could lead into the region, or `None` if none can.
    pub fn distance(&mut self, net: &Net, region: &[Bounds]) -> Option<u64> {
        if self.excludes(region) {
            return None;
        }
        let inequation = self.inequation.get_or_insert_with(|| Inequation::new(net, &self.live, &self.is_empty));
        match inequation.judge(net, region, &self.facts.traps) {
            Verdict::Steps(steps) => Some(steps),
            Verdict::Unknown => Some(0),
            Verdict::Above(ceiling, limit) => {
                for (counter, weight) in &ceiling.weights {
                    self.weights[*counter as usize].push((self.limits.len(), i64::from(*weight)));
                }
                self.limits.push(limit);
                self.totals.push(0);
                self.facts.ceilings.push(ceiling);
                None
            }
        }
    }

    /// Adds traps that solutions of the state inequation for these regions leave empty.
    pub fn seek_traps<'r>(&mut self, net: &Net, regions: impl Iterator<Item = &'r [Bounds]>) {
        for region in regions {
            while self.trap_attempts < MAX_TRAP_ATTEMPTS
                && self.effort() < MAX_TRAP_EFFORT
                && self.distance(net, region).is_some_and(|steps| steps > 0)
            {
                self.trap_attempts += 1;
                let live: Vec<&Transition> = self.live.iter().map(|position| &net.transitions[*position]).collect();
                let Some(inequation) = &mut self.inequation else { return };
                let Some(trap) = inequation.broken_trap(net, &live, region) else { break };
                self.facts.traps.push(trap);
                inequation.rebuild(net, &self.facts.traps);
            }
        }
    }
}
