//! The check of the facts that a cover prunes by.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::cover::{Ceiling, Facts};
use tribunal_ir::view::{Bounds, Effect, Net, Transition, UNBOUNDED};

use super::rejected;
use crate::Failure;

/// Facts that are known to hold.
pub struct Known {
    is_empty: Vec<bool>,
    /// For each counter, the ceilings that weigh it, with the weight.
    weights: Vec<Vec<(usize, i128)>>,
    limits: Vec<i128>,
    /// Scratch space, zero between calls.
    totals: Vec<i128>,
}

impl Known {
    pub fn check(net: &Net, facts: &Facts) -> Result<Known, Failure> {
        let counters = net.initial.len();
        let weighed = facts.ceilings.iter().flat_map(|ceiling| ceiling.weights.iter().map(|(counter, _)| counter));
        let mut named = facts.empty.iter().chain(facts.traps.iter().flatten()).chain(weighed);
        let mut traps = facts.ceilings.iter().flat_map(|ceiling| &ceiling.traps);
        if named.any(|counter| *counter as usize >= counters) || traps.any(|trap| trap.0 as usize >= facts.traps.len())
        {
            return Err(rejected("a fact names a counter or a trap that does not exist"));
        }
        let mut known = Known {
            is_empty: vec![false; counters],
            weights: vec![Vec::new(); counters],
            limits: Vec::new(),
            totals: vec![0; facts.ceilings.len()],
        };
        facts.empty.iter().for_each(|counter| known.is_empty[*counter as usize] = true);
        let live = net.transitions.iter().filter(|transition| !known.is_dead(transition)).collect_vec();
        if facts.empty.iter().any(|counter| net.initial[*counter as usize].most > 0)
            || !live.iter().all(|transition| known.leaves_empty(transition))
        {
            return Err(rejected("a counter that is said to stay zero need not"));
        }
        if !facts.ceilings.is_empty() {
            let effects = live.iter().map(|transition| transition.effect()).collect_vec();
            if let Some(position) = facts.traps.iter().position(|trap| !is_trap(net, trap, &live, &effects)) {
                return Err(rejected(format!("trap {position} can be empty")));
            }
            known.add_ceilings(net, facts, &effects)?;
        }
        Ok(known)
    }

    pub fn is_dead(&self, transition: &Transition) -> bool {
        self.needs_empty(&transition.guard)
    }

    /// Whether no reachable marking is in the region.
    pub fn excludes(&mut self, region: &[Bounds]) -> bool {
        let weights = || region.iter().map(|bounds| (&self.weights[bounds.counter as usize], i128::from(bounds.least)));
        let exceeds = weights().any(|(ceilings, least)| {
            ceilings.iter().any(|(ceiling, weight)| {
                self.totals[*ceiling] += weight * least;
                self.totals[*ceiling] > self.limits[*ceiling]
            })
        });
        weights().flat_map(|(ceilings, _)| ceilings).for_each(|(ceiling, _)| self.totals[*ceiling] = 0);
        exceeds || self.needs_empty(region)
    }

    fn needs_empty(&self, region: &[Bounds]) -> bool {
        region.iter().any(|bounds| bounds.least > 0 && self.is_empty[bounds.counter as usize])
    }

    fn leaves_empty(&self, transition: &Transition) -> bool {
        let mut into_empty = transition.updates.iter().filter(|(counter, _)| self.is_empty[*counter as usize]);
        into_empty
            .all(|(_, sum)| sum.constant <= 0 && sum.summands.iter().all(|(from, _)| self.is_empty[*from as usize]))
    }

    fn add_ceilings(&mut self, net: &Net, facts: &Facts, effects: &[Effect]) -> Result<(), Failure> {
        let changes = effects.iter().flat_map(|effect| effect.slopes.iter().chain([&effect.shift]));
        let changes: FxHashSet<&Vec<(u32, i64)>> = changes.collect();
        let mut changes_of = vec![Vec::new(); net.initial.len()];
        for (position, change) in changes.iter().enumerate() {
            change.iter().for_each(|(counter, amount)| changes_of[*counter as usize].push((position, *amount)));
        }
        let mut gains = vec![0i128; changes.len()];
        for (position, ceiling) in facts.ceilings.iter().enumerate() {
            let mut limit = -ceiling.traps.iter().map(|(_, weight)| i128::from(*weight)).sum::<i128>();
            gains.fill(0);
            for (counter, weight) in whole_weights(ceiling, facts) {
                let most = net.initial[counter as usize].most;
                if most == UNBOUNDED || weight > u64::from(u32::MAX) {
                    return Err(rejected(format!("ceiling {position} has no limit")));
                }
                limit += i128::from(weight) * i128::from(most);
                for (change, amount) in &changes_of[counter as usize] {
                    gains[*change] += i128::from(weight) * i128::from(*amount);
                }
            }
            if gains.iter().any(|gain| *gain > 0) {
                return Err(rejected(format!("a rule increases the sum of ceiling {position}")));
            }
            self.limits.push(limit);
            for (counter, weight) in &ceiling.weights {
                self.weights[*counter as usize].push((position, i128::from(*weight)));
            }
        }
        Ok(())
    }
}

fn whole_weights(ceiling: &Ceiling, facts: &Facts) -> FxHashMap<u32, u64> {
    let trapped =
        ceiling.traps.iter().flat_map(|&(trap, weight)| facts.traps[trap as usize].iter().map(move |at| (*at, weight)));
    let mut whole = FxHashMap::<u32, u64>::default();
    for (counter, weight) in ceiling.weights.iter().copied().chain(trapped) {
        whole.entry(counter).and_modify(|sum| *sum = sum.saturating_add(weight.into())).or_insert(weight.into());
    }
    whole
}

/// Each step either surely leaves a token in the trap, or does not lessen the tokens there.
fn is_trap(net: &Net, trap: &[u32], live: &[&Transition], effects: &[Effect]) -> bool {
    let trap: FxHashSet<u32> = trap.iter().copied().collect();
    let gain = |change: &Vec<(u32, i64)>| -> i128 {
        change.iter().filter(|(counter, _)| trap.contains(counter)).map(|(_, amount)| i128::from(*amount)).sum()
    };
    let fills = |step: &Transition| {
        let mut kept = step.guard.iter().filter(|bounds| step.update(bounds.counter).is_none());
        kept.any(|bounds| bounds.least > 0 && trap.contains(&bounds.counter))
            || step.updates.iter().any(|(counter, sum)| trap.contains(counter) && sum.least(&step.guard) > 0)
    };
    let keeps = |effect: &Effect| effect.slopes.iter().chain([&effect.shift]).all(|change| gain(change) >= 0);
    trap.iter().any(|counter| net.initial[*counter as usize].least > 0)
        && live.iter().zip(effects).all(|(step, effect)| keeps(effect) || fills(step))
}
