//! The forward run of a net: markings with few tokens first, and before all others those that
//! mark some two counters together for the first time, since guesses are mostly of that size.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};
use tribunal_ir::view::{Bounds, Net, Region, UNBOUNDED};

use super::markings::{Marking, Markings, PLENTY, count, fire, is_within};
use crate::domain::{Forward, StateId};

/// The run stops when it has seen this many markings, or keeps this many counts.
const MAX_SEEN: usize = 6_000_000;
const MAX_COUNTS: usize = 30_000_000;
/// Pairs are not tracked in a marking with more counters marked.
const MAX_PAIRED: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Job {
    Expand(StateId),
    /// A marking with no new pair is made again, and kept, only when its turn comes.
    Follow(StateId, usize),
    /// Start with this many more tokens than the least, wherever that is allowed.
    Start(i64),
}

pub struct Run {
    pub markings: Markings,
    /// The marking before each, and the transition between them.
    origins: Vec<Option<(StateId, usize)>>,
    /// Without upper bounds to meet, more tokens never hinder a run.
    pub is_monotone: bool,
    /// Each live transition is listed under one counter that it needs, or last if it needs none.
    triggers: Vec<Vec<usize>>,
    queue: BinaryHeap<Reverse<(bool, i64, Job)>>,
    /// Hashes. A collision only makes the run miss a marking.
    seen: FxHashSet<u64>,
    pairs: FxHashSet<(u32, u32)>,
    counts: usize,
    effort: u64,
}

impl Run {
    pub fn new(net: &Net, live: &[usize]) -> Run {
        let guards = || live.iter().map(|position| &net.transitions[*position].guard);
        let mut uses = vec![0usize; net.initial.len()];
        guards().flatten().for_each(|bounds| uses[bounds.counter as usize] += 1);
        let mut triggers = vec![Vec::new(); uses.len() + 1];
        for (position, guard) in live.iter().zip(guards()) {
            let needed = guard.iter().filter(|bounds| bounds.least > 0).map(|bounds| bounds.counter as usize);
            triggers[needed.min_by_key(|counter| uses[*counter]).unwrap_or(uses.len())].push(*position);
        }
        Run {
            markings: Markings::new(uses.len()),
            origins: Vec::new(),
            is_monotone: guards().chain(&net.bad).flatten().all(|bounds| bounds.most == UNBOUNDED),
            triggers,
            queue: BinaryHeap::from([Reverse((false, 0, Job::Start(0)))]),
            seen: FxHashSet::default(),
            pairs: FxHashSet::default(),
            counts: 0,
            effort: 0,
        }
    }

    pub fn effort(&self) -> u64 {
        self.effort + self.markings.effort()
    }

    /// The first marking of the run to this state, and the transitions from there.
    pub fn path(&self, mut state: StateId) -> (&Marking, Vec<usize>) {
        let mut transitions = Vec::new();
        while let Some((earlier, transition)) = self.origins[state] {
            transitions.push(transition);
            state = earlier;
        }
        transitions.reverse();
        (self.markings.get(state), transitions)
    }

    /// The initial marking that is nearest to what is wanted, or in a monotone net the greatest.
    pub fn start(&self, net: &Net, wanted: impl Fn(&Bounds) -> i64) -> Marking {
        let tokens =
            |bounds: &Bounds| if self.is_monotone { PLENTY } else { wanted(bounds) }.clamp(bounds.least, bounds.most);
        net.initial.iter().map(|bounds| (bounds.counter, tokens(bounds))).filter(|entry| entry.1 > 0).collect()
    }

    /// Keeps a marking that the backward search has found, and explores from it soon.
    pub fn learn(&mut self, marking: Marking, origin: Option<(StateId, usize)>) -> StateId {
        self.seen.insert(FxBuildHasher.hash_one(&marking));
        self.note_pairs(&marking, origin.map(|origin| origin.0));
        self.keep(marking, origin)
    }

    pub fn step(&mut self, net: &Net) -> Forward {
        let has_room = self.seen.len() < MAX_SEEN && self.counts < MAX_COUNTS;
        let Some(Reverse((_, _, job))) = self.queue.pop().filter(|_| has_room) else { return Forward::Done };
        match job {
            Job::Expand(state) => return self.expand(net, state),
            Job::Follow(earlier, transition) => {
                let marking = fire(self.markings.get(earlier), &net.transitions[transition]).expect("it fired before");
                if !self.is_monotone || self.markings.find(&at_least(&marking)).is_none() {
                    self.keep(marking, Some((earlier, transition)));
                }
            }
            Job::Start(extra) => {
                let marking = self.start(net, |bounds| bounds.least + extra);
                if marking != self.start(net, |bounds| bounds.least + extra + 1) {
                    self.queue.push(Reverse((extra > 1, tokens(&marking) + 1, Job::Start(extra + 1))));
                }
                self.effort += 4 * net.initial.len() as u64;
                self.learn(marking, None);
            }
        }
        Forward::Going
    }

    fn expand(&mut self, net: &Net, state: StateId) -> Forward {
        let marking = self.markings.get(state).clone();
        if net.bad.iter().any(|bad| is_within(&marking, bad)) {
            return Forward::Bad(state);
        }
        self.effort += 4 * net.bad.len() as u64;
        for trigger in marking.iter().map(|entry| entry.0 as usize).chain([self.triggers.len() - 1]) {
            for position in 0..self.triggers[trigger].len() {
                let transition = self.triggers[trigger][position];
                self.effort += 8;
                let Some(next) = fire(&marking, &net.transitions[transition]) else { continue };
                self.effort += 60 + 10 * next.len() as u64;
                if !self.seen.insert(FxBuildHasher.hash_one(&next)) {
                    continue;
                }
                if self.note_pairs(&next, Some(state)) {
                    self.keep(next, Some((state, transition)));
                } else {
                    self.queue.push(Reverse((true, tokens(&next), Job::Follow(state, transition))));
                }
            }
        }
        Forward::Going
    }

    fn keep(&mut self, marking: Marking, origin: Option<(StateId, usize)>) -> StateId {
        self.counts += marking.len();
        self.queue.push(Reverse((false, tokens(&marking), Job::Expand(self.markings.len()))));
        self.origins.push(origin);
        self.markings.push(marking)
    }

    /// Whether some pair of tokens is new. Only a counter that has grown can be part of one.
    fn note_pairs(&mut self, marking: &Marking, earlier: Option<StateId>) -> bool {
        let (before, known) = (earlier.map_or(&[][..], |state| self.markings.get(state)), self.pairs.len());
        for &(counter, tokens) in marking.iter().filter(|(counter, tokens)| *tokens > count(before, *counter)) {
            self.pairs.insert((counter, u32::MAX));
            if marking.len() <= MAX_PAIRED {
                let partners = marking.iter().map(|entry| entry.0).filter(|other| *other != counter || tokens > 1);
                self.pairs.extend(partners.map(|other| (counter.min(other), counter.max(other))));
            }
        }
        self.pairs.len() > known
    }
}

fn tokens(marking: &Marking) -> i64 {
    marking.iter().map(|entry| entry.1).filter(|tokens| *tokens < PLENTY).fold(0, i64::saturating_add)
}

fn at_least(marking: &Marking) -> Region {
    marking.iter().map(|&(counter, least)| Bounds { counter, least, most: UNBOUNDED }).collect()
}
