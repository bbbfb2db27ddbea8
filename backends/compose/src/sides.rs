//! The logical rules: how the formulas on the two sides of a sequent change with a step.
//!
//! On the left every box that matches applies, so the assumptions stay one set. On the right each
//! box gives a premise of its own. Sides go by number, and each change is worked out once.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tribunal_ir::evidence::{Duty, Sides};
use tribunal_ir::{EventKind, LocationId, Modal, ModalNode, Model, Reach, Table, TermId, Terms, Value};

use crate::Set;

/// What the logical rules alone make of a sequent.
#[derive(Clone, Copy)]
pub enum Reduced {
    /// An assumption is false, so there is no such state.
    Impossible,
    /// The goal is false.
    Refuted,
    /// Only boxes are left. This is the number of the sides so reduced.
    Boxes(u32),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Boxes {
    assumed: Vec<Duty>,
    goals: Option<Vec<Duty>>,
    depth: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Act {
    Transfer,
    /// An internal step that ends the thread.
    Exit,
    Call,
    /// `results` is the number of a list of values.
    Return {
        exceptional: bool,
        results: u32,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label {
    pub act: Act,
    pub from: Option<u32>,
    pub to: Option<u32>,
}

/// What a caller keeps while it waits.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Waiting {
    /// What is due after the return, at the caller's own depth.
    due: Sides,
    /// The caller's number for each scope of the callee's, from no scope up.
    scopes: Vec<u32>,
}

/// The groups that an event goes from and to.
type Ends = [Option<u32>; 2];

pub struct Logic<'a> {
    formula: &'a Modal,
    groups: Table<LocationId, Option<u32>>,
    /// The terms whose truth depends on the state.
    pub atoms: Set<TermId>,
    /// Each box's events, sorted by their groups.
    events: Vec<Vec<(Ends, &'a EventKind)>>,
    pub sides: Set<Sides>,
    boxes: Set<Boxes>,
    waiting: Set<Waiting>,
    reductions: FxHashMap<(u32, Vec<bool>), Reduced>,
    steps: FxHashMap<(u32, Label, Option<u32>), Rc<[u32]>>,
    calls: FxHashMap<(u32, Label), Rc<[Entry]>>,
}

/// One premise about a callee.
#[derive(Clone, Copy)]
pub struct Entry {
    pub sides: u32,
    pub waiting: u32,
}

/// Keeps each node once, with its outermost scope.
fn tidy(mut duties: Vec<Duty>) -> Vec<Duty> {
    duties.sort_unstable();
    duties.dedup_by_key(|duty| duty.node);
    duties
}

impl<'a> Logic<'a> {
    pub fn new(model: &Model, formula: &'a Modal) -> Logic<'a> {
        let atoms = formula.nodes.iter().filter_map(|node| match node {
            ModalNode::Atom(term) | ModalNode::Implies(term, _) => Some(*term),
            _ => None,
        });
        let events = formula.nodes.iter().map(|node| {
            let events = if let ModalNode::Box { events, .. } = node { &events[..] } else { &[] };
            let mut events =
                Vec::from_iter(events.iter().map(|it| ([it.from, it.to].map(|end| Some(end? as u32)), &it.kind)));
            events.sort_by_key(|(ends, _)| *ends);
            events
        });
        Logic {
            formula,
            groups: formula.group_table(model),
            atoms: atoms.filter(|term| ![Terms::TRUE, Terms::FALSE].contains(term)).collect(),
            events: events.collect(),
            sides: Set::default(),
            boxes: Set::default(),
            waiting: Set::default(),
            reductions: FxHashMap::default(),
            steps: FxHashMap::default(),
            calls: FxHashMap::default(),
        }
    }

    pub fn group(&self, location: LocationId) -> Option<u32> {
        self.groups[location]
    }

    fn number(&mut self, sides: Sides) -> u32 {
        self.sides.insert_full(sides).0 as u32
    }

    pub fn initial(&mut self, goal: Option<usize>) -> u32 {
        let unscoped = |node: usize| Duty { node: node as u32, scope: 0 };
        let assumed = tidy(self.formula.assumed.iter().copied().map(unscoped).collect());
        self.number(Sides { assumed, goal: goal.map(unscoped), depth: 1 })
    }

    /// `truths` has the value of each of the atoms.
    pub fn reduce(&mut self, sides: u32, truths: Vec<bool>) -> Reduced {
        let key = (sides, truths);
        if let Some(known) = self.reductions.get(&key) {
            return *known;
        }
        let Sides { assumed, goal, depth } = &self.sides[sides as usize];
        let reduced = match (self.unfold(assumed, &key.1), self.unfold(goal.as_slice(), &key.1)) {
            (None, _) => Reduced::Impossible,
            (_, None) => Reduced::Refuted,
            (Some(assumed), Some(goals)) => {
                let boxes = Boxes { assumed, goals: goal.map(|_| goals), depth: *depth };
                Reduced::Boxes(self.boxes.insert_full(boxes).0 as u32)
            }
        };
        self.reductions.insert(key, reduced);
        reduced
    }

    fn unfold(&self, duties: &[Duty], truths: &[bool]) -> Option<Vec<Duty>> {
        let is_true = |term: &TermId| self.atoms.get_index_of(term).map_or(*term == Terms::TRUE, |atom| truths[atom]);
        let (mut pending, mut seen, mut boxes) = (duties.to_vec(), FxHashSet::default(), Vec::new());
        while let Some(duty) = pending.pop() {
            let part = |node: &usize| Duty { node: *node as u32, ..duty };
            match &self.formula.nodes[duty.node as usize] {
                _ if !seen.insert(duty) => {}
                ModalNode::Atom(term) => is_true(term).then_some(())?,
                ModalNode::And(parts) => pending.extend(parts.iter().map(part)),
                ModalNode::Implies(term, then) => pending.extend(is_true(term).then(|| part(then))),
                ModalNode::Box { .. } => boxes.push(duty),
            }
        }
        Some(tidy(boxes))
    }

    /// Whether the goal is already proved, whatever the next steps are.
    pub fn is_closed(&self, boxes: u32) -> bool {
        self.boxes[boxes as usize].goals.as_ref().is_some_and(Vec::is_empty)
    }

    fn matches(&self, node: u32, label: Label, result: Option<&Value>) -> bool {
        let events = &self.events[node as usize];
        let with_ends =
            |ends| events[events.partition_point(|it| it.0 < ends)..].iter().take_while(move |it| it.0 == ends);
        let candidates = [[None, None], [label.from, None], [None, label.to], [label.from, label.to]];
        candidates.into_iter().flat_map(with_ends).any(|(_, kind)| match (kind, label.act) {
            (EventKind::Return { exceptional: way, result: wanted }, Act::Return { exceptional, .. }) => {
                *way != Some(!exceptional) && wanted.iter().all(|wanted| result.is_some_and(|it| it.equals(wanted)))
            }
            (EventKind::Internal, act) => matches!(act, Act::Transfer | Act::Exit),
            (EventKind::Call, act) => act == Act::Call,
            (kind, _) => **kind == EventKind::Any,
        })
    }

    /// What boxes ask for after the step, and what they ask for after the call that it makes.
    fn open(&self, boxes: &[Duty], label: Label, result: Option<&Value>, depth: u32) -> [Vec<Duty>; 2] {
        let [mut now, mut later] = [Vec::new(), Vec::new()];
        for &Duty { node, scope } in boxes.iter().filter(|duty| self.matches(duty.node, label, result)) {
            let ModalNode::Box { reach, next, .. } = self.formula.nodes[node as usize] else { continue };
            let (list, scope) = match (reach, label.act) {
                (Reach::Free, _) => (&mut now, 0),
                (Reach::Inside, _) if scope <= depth => (&mut now, scope),
                (Reach::Open, Act::Call) => (&mut now, depth),
                (Reach::Over, Act::Call) => (&mut later, scope),
                _ => continue,
            };
            list.push(Duty { node: next as u32, scope });
        }
        [now, later].map(tidy)
    }

    /// The premises after a step that is no call. A return goes to a caller if one is `waiting`.
    pub fn step(&mut self, boxes: u32, label: Label, result: Option<&Value>, waiting: Option<u32>) -> Rc<[u32]> {
        if let Some(known) = self.steps.get(&(boxes, label, waiting)) {
            return known.clone();
        }
        let Boxes { assumed, goals, depth } = &self.boxes[boxes as usize];
        let depth = match label.act {
            Act::Exit => 0,
            Act::Return { .. } => depth - 1,
            Act::Transfer | Act::Call => *depth,
        };
        let caller = waiting.map(|waiting| &self.waiting[waiting as usize]);
        let due = caller.map_or(Sides { depth, ..Sides::default() }, |caller| caller.due.clone());
        let next = |boxes| {
            let [now, _] = self.open(boxes, label, result, depth);
            now.into_iter()
                .map(|duty| Duty { scope: caller.map_or(duty.scope, |it| it.scopes[duty.scope as usize]), ..duty })
        };
        let assumed = tidy(next(assumed).chain(due.assumed).collect());
        let goals = goals.as_ref().map_or(vec![due.goal], |goals| next(goals).map(Some).collect());
        let premises =
            goals.into_iter().map(|goal| self.number(Sides { assumed: assumed.clone(), goal, depth: due.depth }));
        let premises: Rc<[u32]> = premises.collect();
        self.steps.insert((boxes, label, waiting), premises.clone());
        premises
    }

    pub fn call(&mut self, boxes: u32, label: Label) -> Rc<[Entry]> {
        if let Some(known) = self.calls.get(&(boxes, label)) {
            return known.clone();
        }
        let Boxes { assumed, goals, depth } = self.boxes[boxes as usize].clone();
        let [assumed, assumed_later] = self.open(&assumed, label, None, depth + 1);
        let goals = goals.map_or(vec![(None, None)], |goals| {
            let [now, later] = self.open(&goals, label, None, depth + 1);
            now.into_iter()
                .map(|goal| (Some(goal), None))
                .chain(later.into_iter().map(|goal| (None, Some(goal))))
                .collect()
        });
        let entries = goals.into_iter().map(|(goal, later)| {
            self.enter(assumed.clone(), goal, Sides { assumed: assumed_later.clone(), goal: later, depth })
        });
        let entries: Rc<[Entry]> = entries.collect();
        self.calls.insert((boxes, label), entries.clone());
        entries
    }

    /// Forgets the frames that are no scopes, which is what keeps the number of lemmas finite.
    fn enter(&mut self, mut assumed: Vec<Duty>, mut goal: Option<Duty>, due: Sides) -> Entry {
        let mut scopes = Vec::from_iter(assumed.iter().chain(&goal).map(|duty| duty.scope).chain([0, due.depth + 1]));
        scopes.sort_unstable();
        scopes.dedup();
        for duty in assumed.iter_mut().chain(&mut goal) {
            duty.scope = scopes.partition_point(|scope| *scope < duty.scope) as u32;
        }
        let sides = self.number(Sides { assumed, goal, depth: scopes.len() as u32 - 1 });
        Entry { sides, waiting: self.waiting.insert_full(Waiting { due, scopes }).0 as u32 }
    }
}
