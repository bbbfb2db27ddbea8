//! The formulas of a sequent's premises, by the same semantics that judges a run. A sequent
//! numbers only the frames that are scopes, so numbers change at each call and return.

use std::collections::BTreeSet;
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tribunal_core::evidence::{Duty, Sides};
use tribunal_core::{LocationId, Modal, ModalNode, Model, Set, TermId, Terms};

use crate::modal::{Duties, Label, Logic, Sequel, demand};
use crate::{Result, require};

#[derive(Clone, Copy)]
pub enum Met {
    Impossible,
    False,
    /// A position in [`Rules::boxes`].
    Boxes(usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Boxes {
    assumed: Duties,
    goal: Option<Duties>,
    depth: usize,
}

type Goal = Option<(usize, usize)>;

/// What a caller keeps during a call.
#[derive(PartialEq, Eq, Hash)]
struct Waiting {
    assumed: Duties,
    goal: Goal,
    depth: usize,
    /// The caller's numbers for the callee's scopes, the first of which is no scope.
    scopes: Vec<usize>,
}

/// For each premise about a callee, its sides and a position in [`Rules::waiting`].
type Entries = Rc<[(u32, usize)]>;

pub struct Rules<'a> {
    logic: Logic<'a>,
    /// The proof's, then any that it lacks.
    sides: Set<Sides>,
    listed: usize,
    boxes: Set<Boxes>,
    waiting: Set<Waiting>,
    /// Kept only for a formula whose atoms are all constant.
    met: Option<FxHashMap<u32, Met>>,
    steps: FxHashMap<(usize, Label, bool), Rc<[u32]>>,
    calls: FxHashMap<(usize, Label), Entries>,
    returns: FxHashMap<(usize, Label, usize), Rc<[u32]>>,
}

fn duties(listed: &[Duty]) -> Duties {
    listed.iter().map(|duty| (duty.node as usize, duty.scope as usize)).collect()
}

impl<'a> Rules<'a> {
    pub fn new(model: &Model, formula: &'a Modal, sides: &[Sides]) -> Result<Rules<'a>> {
        let is_well_formed = |sides: &Sides| {
            let exists = |duty: &Duty| (duty.node as usize) < formula.nodes.len() && duty.scope <= sides.depth;
            sides.assumed.iter().chain(&sides.goal).all(exists) && sides.depth < u32::MAX
        };
        let distinct: Set<_> = sides.iter().filter(|sides| is_well_formed(sides)).cloned().collect();
        require(distinct.len() == sides.len(), "the formulas of a sequent are ill formed, or are listed twice")?;
        let is_constant = formula.nodes.iter().all(|node| match node {
            ModalNode::Atom(term) | ModalNode::Implies(term, _) => [Terms::TRUE, Terms::FALSE].contains(term),
            ModalNode::And(_) | ModalNode::Box { .. } => true,
        });
        let (boxes, waiting, steps, calls, returns) = Default::default();
        let (logic, met) = (Logic::new(model, formula), is_constant.then(FxHashMap::default));
        Ok(Rules { logic, sides: distinct, listed: sides.len(), boxes, waiting, met, steps, calls, returns })
    }

    pub fn has(&self, sides: u32) -> bool {
        (sides as usize) < self.listed && self.sides[sides as usize].depth > 0
    }

    pub fn group(&self, location: LocationId) -> Option<u32> {
        self.logic.groups[location]
    }

    fn number(&mut self, assumed: &Duties, goal: Goal, depth: usize) -> u32 {
        let duty = |(node, scope): (usize, usize)| Duty { node: node as u32, scope: scope as u32 };
        let assumed = assumed.iter().map(|(node, scope)| duty((*node, *scope))).collect();
        self.sides.insert_full(Sides { assumed, goal: goal.map(duty), depth: depth as u32 }).0 as u32
    }

    pub fn initial(&mut self, goal: Option<usize>) -> u32 {
        let assumed = self.logic.formula.assumed.iter().map(|root| (*root, 0)).collect();
        self.number(&assumed, goal.map(|root| (root, 0)), 1)
    }

    pub fn meet(&mut self, number: u32, holds: impl Fn(TermId) -> Result<bool>) -> Result<Met> {
        if let Some(met) = self.met.as_ref().and_then(|met| met.get(&number)) {
            return Ok(*met);
        }
        let sides = &self.sides[number as usize];
        let met = match self.logic.meet(&duties(&sides.assumed), &holds)? {
            None => Met::Impossible,
            Some(assumed) => self.logic.meet(&duties(sides.goal.as_slice()), &holds)?.map_or(Met::False, |goal| {
                let boxes = Boxes { assumed, goal: sides.goal.and(Some(goal)), depth: sides.depth as usize };
                Met::Boxes(self.boxes.insert_full(boxes).0)
            }),
        };
        self.met.iter_mut().for_each(|known| _ = known.insert(number, met));
        Ok(met)
    }

    /// Whether no next state gives a premise.
    pub fn asks_nothing(&self, boxes: usize) -> bool {
        self.boxes[boxes].goal.as_ref().is_some_and(Duties::is_empty)
    }

    /// The assumptions and the goals after a step that leaves the stack `depth` deep.
    fn after(&self, boxes: usize, label: &Label, depth: usize) -> (Sequel, Option<Sequel>) {
        let Boxes { assumed, goal, .. } = &self.boxes[boxes];
        (self.logic.after(assumed, label, depth), goal.as_ref().map(|goal| self.logic.after(goal, label, depth)))
    }

    /// For a step within a frame, or one that ends the thread.
    pub fn step(&mut self, boxes: usize, label: Label, ends_thread: bool) -> Rc<[u32]> {
        let key = (boxes, label, ends_thread);
        if let Some(known) = self.steps.get(&key) {
            return known.clone();
        }
        let depth = if ends_thread { 0 } else { self.boxes[boxes].depth };
        let (assumed, goals) = self.after(boxes, &key.1, depth);
        let goals = goals.map_or(vec![None], |goals| goals.next.into_iter().map(Some).collect());
        let sides = goals.into_iter().map(|goal| self.number(&assumed.next, goal, depth)).collect();
        self.steps.entry(key).or_insert(sides).clone()
    }

    /// A goal either goes into the callee or waits for its return.
    pub fn call(&mut self, boxes: usize, label: Label) -> Entries {
        let key = (boxes, label);
        if let Some(known) = self.calls.get(&key) {
            return known.clone();
        }
        let depth = self.boxes[boxes].depth;
        let (assumed, goals) = self.after(boxes, &key.1, depth + 1);
        let goals = goals.map_or(vec![(None, None)], |Sequel { next, on_return }| {
            let entering = next.into_iter().map(|goal| (Some(goal), None));
            entering.chain(on_return.into_iter().map(|goal| (None, Some(goal)))).collect()
        });
        let entries = goals.into_iter().map(|(entering, goal): (Goal, Goal)| {
            let used = assumed.next.values().copied().chain(entering.map(|(_, scope)| scope));
            let scopes = BTreeSet::from_iter(used.chain([0, depth + 1])).into_iter().collect_vec();
            let rank = |(node, scope): (usize, usize)| (node, scopes.partition_point(|lower| *lower < scope));
            let inner = assumed.next.clone().into_iter().map(rank).collect();
            let sides = self.number(&inner, entering.map(rank), scopes.len() - 1);
            (sides, self.waiting.insert_full(Waiting { assumed: assumed.on_return.clone(), goal, depth, scopes }).0)
        });
        let entries = entries.collect();
        self.calls.entry(key).or_insert(entries).clone()
    }

    /// For a return to a caller.
    pub fn resume(&mut self, boxes: usize, label: Label, waiting: usize) -> Result<Rc<[u32]>> {
        let key = (boxes, label, waiting);
        if let Some(known) = self.returns.get(&key) {
            return Ok(known.clone());
        }
        let (caller, own_depth) = (&self.waiting[waiting], self.boxes[boxes].depth);
        require(own_depth + 1 == caller.scopes.len(), "a lemma returns from another frame than it enters")?;
        let (inner, goals) = self.after(boxes, &key.1, own_depth - 1);
        let (mut assumed, depth) = (caller.assumed.clone(), caller.depth);
        inner.next.into_iter().for_each(|(node, scope)| demand(&mut assumed, node, caller.scopes[scope]));
        let goals = goals.map_or(vec![caller.goal], |goals| {
            goals.next.into_iter().map(|(node, scope)| Some((node, caller.scopes[scope]))).collect()
        });
        let sides = goals.into_iter().map(|goal| self.number(&assumed, goal, depth)).collect();
        Ok(self.returns.entry(key).or_insert(sides).clone())
    }
}
