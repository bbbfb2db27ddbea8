//! Concrete markings, and an index that finds one inside a region.

use std::cell::Cell;

use tribunal_ir::view::{Bounds, Sum, Transition};

use crate::domain::StateId;

/// As many tokens as a run needs.
pub const PLENTY: i64 = 1 << 60;
/// The index tells counts apart up to this one.
const LEVELS: usize = 3;

/// The counters that are not zero, in order.
pub type Marking = Vec<(u32, i64)>;

pub fn count(marking: &[(u32, i64)], counter: u32) -> i64 {
    marking.binary_search_by_key(&counter, |entry| entry.0).map_or(0, |position| marking[position].1)
}

pub fn is_within(marking: &[(u32, i64)], region: &[Bounds]) -> bool {
    region.iter().all(|bounds| (bounds.least..=bounds.most).contains(&count(marking, bounds.counter)))
}

/// `None` if the transition is disabled, or a count grows out of reach.
pub fn fire(marking: &[(u32, i64)], transition: &Transition) -> Option<Marking> {
    let value = |sum: &Sum| {
        sum.summands.iter().try_fold(sum.constant, |total, (counter, factor)| match count(marking, *counter) {
            tokens if tokens == PLENTY || total == PLENTY => Some(PLENTY),
            tokens => Some(total + factor * tokens).filter(|total| *total < 1 << 48),
        })
    };
    if !is_within(marking, &transition.guard) || !transition.sums.iter().all(|sum| value(sum) >= Some(0)) {
        return None;
    }
    let (mut next, mut rest) = (Vec::with_capacity(marking.len() + transition.updates.len()), marking);
    for (counter, sum) in &transition.updates {
        let (earlier, later) = rest.split_at(rest.partition_point(|entry| entry.0 < *counter));
        next.extend(earlier);
        rest = &later[usize::from(later.first().is_some_and(|entry| entry.0 == *counter))..];
        next.extend(Some((*counter, value(sum)?)).filter(|entry| entry.1 > 0));
    }
    next.extend(rest);
    Some(next)
}

pub struct Markings {
    list: Vec<Marking>,
    /// For each counter and each count from one up, the markings with at least that many tokens.
    holders: Vec<[Holders; LEVELS]>,
    effort: Cell<u64>,
}

#[derive(Clone, Default)]
struct Holders {
    words: Vec<u64>,
    /// The positions of the words that are not zero.
    occupied: Vec<usize>,
}

impl Markings {
    pub fn new(counters: usize) -> Markings {
        Markings { list: Vec::new(), holders: vec![Default::default(); counters], effort: Cell::new(0) }
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn effort(&self) -> u64 {
        self.effort.get()
    }

    pub fn get(&self, state: StateId) -> &Marking {
        &self.list[state]
    }

    pub fn push(&mut self, marking: Marking) -> StateId {
        let state = self.list.len();
        for (counter, tokens) in &marking {
            for holders in self.holders[*counter as usize].iter_mut().take(*tokens as usize) {
                if holders.words.len() <= state / 64 {
                    holders.words.resize(state / 64 + 1, 0);
                    holders.occupied.push(state / 64);
                }
                holders.words[state / 64] |= 1 << (state % 64);
            }
        }
        self.list.push(marking);
        state
    }

    /// The earliest marking in the region.
    pub fn find(&self, region: &[Bounds]) -> Option<StateId> {
        let spend = |amount| self.effort.set(self.effort.get() + amount);
        let fits = |state: &StateId| {
            spend(8);
            is_within(&self.list[*state], region)
        };
        let needed = region.iter().filter(|bounds| bounds.least > 0);
        let mut sets: Vec<&Holders> = needed
            .map(|bounds| &self.holders[bounds.counter as usize][(bounds.least as usize).min(LEVELS) - 1])
            .collect();
        sets.sort_unstable_by_key(|holders| holders.occupied.len());
        spend(20 + 4 * sets.len() as u64);
        let Some(rarest) = sets.first() else { return (0..self.list.len()).find(fits) };
        for &position in &rarest.occupied {
            let mut word = u64::MAX;
            for holders in &sets {
                word &= holders.words.get(position).unwrap_or(&0);
                spend(1);
                if word == 0 {
                    break;
                }
            }
            while word != 0 {
                let state = position * 64 + word.trailing_zeros() as usize;
                if fits(&state) {
                    return Some(state);
                }
                word &= word - 1;
            }
        }
        None
    }
}
