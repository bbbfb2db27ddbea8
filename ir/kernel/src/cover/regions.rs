//! The check of a cover of a counter net, by arithmetic on bounds.

use itertools::Itertools;
use tribunal_ir::Model;
use tribunal_ir::cover::Facts;
use tribunal_ir::view::{Bounds, MAX_CONSTANT, Net, Region, Transition, UNBOUNDED};

use super::facts::Known;
use super::index::Index;
use super::{Deadline, MISSES_BAD, has_initial, not_closed, rejected};
use crate::Failure;

const MAX_CASES: i64 = 1 << 16;

pub fn check(model: &Model, net: &Net, regions: &[Region], facts: &Facts, deadline: Deadline) -> Result<(), Failure> {
    for (position, region) in regions.iter().enumerate() {
        if !is_well_formed(net, region) {
            return Err(rejected(format!("element {position} of the cover is malformed")));
        }
        let meets = |(a, b): (&Bounds, Bounds)| a.least <= b.most && b.least <= a.most;
        if region.iter().map(|bounds| (bounds, net.initial[bounds.counter as usize])).all(meets) {
            return Err(rejected(has_initial(position)));
        }
    }
    let known = Known::check(net, facts)?;
    let movers = Movers::new(net, &known);
    let mut checker = Checker { index: Index::new(regions.iter().map(Vec::as_slice)), known, deadline };
    if !net.bad.iter().all(|bad| checker.accounts_for(bad)) {
        return Err(rejected(MISSES_BAD));
    }
    for (position, region) in regions.iter().enumerate() {
        deadline.left()?;
        for transition in movers.entering(region).map(|transition| &net.transitions[transition]) {
            if !checker.accounts_for_predecessors(region, transition)? {
                return Err(rejected(not_closed(model, position, transition.rule)));
            }
        }
    }
    Ok(())
}

fn is_well_formed(net: &Net, region: &[Bounds]) -> bool {
    let is_sound = |&Bounds { counter, least, most }| {
        (counter as usize) < net.initial.len()
            && (0..=MAX_CONSTANT + 1).contains(&least)
            && (most == UNBOUNDED || (least..=MAX_CONSTANT + 1).contains(&most))
    };
    region.iter().all(is_sound) && region.is_sorted_by(|a, b| a.counter < b.counter)
}

/// For each counter, the live transitions that may raise it and those that may lower it.
struct Movers {
    raising: Vec<Vec<usize>>,
    lowering: Vec<Vec<usize>>,
}

impl Movers {
    fn new(net: &Net, known: &Known) -> Movers {
        let none = vec![Vec::new(); net.initial.len()];
        let mut movers = Movers { raising: none.clone(), lowering: none };
        for (position, transition) in net.transitions.iter().enumerate().filter(|(_, step)| !known.is_dead(step)) {
            for (counter, sum) in &transition.updates {
                let is_shift = sum.summands == [(*counter, 1)];
                if !is_shift || sum.constant > 0 {
                    movers.raising[*counter as usize].push(position);
                }
                if !is_shift || sum.constant < 0 {
                    movers.lowering[*counter as usize].push(position);
                }
            }
        }
        movers
    }

    /// No other transition leads into the region from outside it.
    fn entering(&self, region: &[Bounds]) -> impl Iterator<Item = usize> {
        let from_below =
            region.iter().filter(|bounds| bounds.least > 0).map(|bounds| &self.raising[bounds.counter as usize]);
        let from_above = region
            .iter()
            .filter(|bounds| bounds.most < UNBOUNDED)
            .map(|bounds| &self.lowering[bounds.counter as usize]);
        from_below.chain(from_above).flatten().copied().sorted_unstable().dedup()
    }
}

struct Checker {
    index: Index,
    known: Known,
    deadline: Deadline,
}

/// Asks that a sum of counters lie from `least` to `most`.
#[derive(Clone, Copy)]
struct Demand<'n> {
    summands: &'n [(u32, i64)],
    least: i64,
    most: i64,
}

impl Checker {
    fn accounts_for(&mut self, region: &[Bounds]) -> bool {
        self.index.including(region).next().is_some() || self.known.excludes(region)
    }

    fn accounts_for_predecessors(&mut self, region: &[Bounds], transition: &Transition) -> Result<bool, Failure> {
        let (mut before, mut demands) = (transition.guard.clone(), Vec::new());
        let mut is_possible = true;
        for bounds in region {
            let Some(sum) = transition.update(bounds.counter) else {
                is_possible &= narrow(&mut before, *bounds);
                continue;
            };
            let demand = Demand { summands: &sum.summands, least: bounds.least, most: bounds.most }.less(sum.constant);
            match sum.summands[..] {
                [(counter, 1)] => {
                    is_possible &= narrow(&mut before, Bounds { counter, least: demand.least, most: demand.most })
                }
                _ => demands.push(demand),
            }
        }
        demands.extend(transition.sums.iter().map(|sum| Demand {
            summands: &sum.summands,
            least: -sum.constant,
            most: UNBOUNDED,
        }));
        Ok(!is_possible || self.accounts_for_solutions(before, demands)?)
    }

    /// Splits on the value of one summand at a time, until each case is accounted for.
    fn accounts_for_solutions<'n>(&mut self, region: Region, demands: Vec<Demand<'n>>) -> Result<bool, Failure> {
        let mut cases = vec![(region, demands)];
        while let Some((region, mut demands)) = cases.pop() {
            if self.accounts_for(&region) {
                continue;
            }
            self.deadline.left()?;
            let Some(demand) = demands.pop() else { return Ok(false) };
            let Some((&(counter, factor), rest)) = demand.summands.split_first() else {
                cases.extend((demand.least <= 0 && 0 <= demand.most).then_some((region, demands)));
                continue;
            };
            let (known, is_capped) = (Bounds::of(counter, &region), demand.most < UNBOUNDED);
            let enough = -(-demand.least).div_euclid(factor);
            let allowed = if is_capped { demand.most.div_euclid(factor) } else { UNBOUNDED };
            let mut add = |least, most, remainder: Option<Demand<'n>>| {
                let mut region = region.clone();
                if narrow(&mut region, Bounds { counter, least, most }) {
                    cases.push((region, demands.iter().copied().chain(remainder).collect()));
                }
            };
            if rest.is_empty() {
                add(enough, allowed, None);
                continue;
            }
            let last = if is_capped { allowed } else { enough.max(known.least) }.min(known.most);
            if last - known.least > MAX_CASES {
                return Err(Failure::Undecided("a sum can be made up in too many ways".into()));
            }
            for value in known.least..=last {
                let remainder = Demand { summands: rest, ..demand.less(value * factor) };
                add(value, if is_capped { value } else { UNBOUNDED }, Some(remainder));
            }
        }
        Ok(true)
    }
}

impl Demand<'_> {
    fn less(self, amount: i64) -> Self {
        Demand {
            least: self.least - amount,
            most: if self.most < UNBOUNDED { self.most - amount } else { UNBOUNDED },
            ..self
        }
    }
}

/// Whether any marking is left.
fn narrow(region: &mut Region, bounds: Bounds) -> bool {
    let position = region.binary_search_by_key(&bounds.counter, |known| known.counter).unwrap_or_else(|position| {
        region.insert(position, Bounds { least: 0, most: UNBOUNDED, ..bounds });
        position
    });
    let known = &mut region[position];
    (known.least, known.most) = (known.least.max(bounds.least), known.most.min(bounds.most));
    known.least <= known.most
}
