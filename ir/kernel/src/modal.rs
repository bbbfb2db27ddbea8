//! The meaning of modal formulas: what one still demands, part of the way along a run.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tribunal_core::evidence::Step;
use tribunal_core::interpreter::{Interpreter, State};
use tribunal_core::{
    Action, EventKind, Id, LocationId, Modal, ModalNode, Model, Reach, Table, TermId, ThreadId, Value,
};

use crate::Result;

/// Nodes, each with the depth of its scope or 0. An outer scope outlasts an inner, and so covers it.
pub type Duties = BTreeMap<usize, usize>;

pub fn demand(duties: &mut Duties, node: usize, scope: usize) {
    duties.entry(node).and_modify(|known| *known = scope.min(*known)).or_insert(scope);
}

/// All that a formula can see of a step.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub act: Act,
    pub from: Option<u32>,
    pub to: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Act {
    Internal,
    Call,
    Return { exceptional: bool, result: Option<Value> },
}

/// A box, and the groups that one of its events goes from and to.
type Ends = (usize, Option<u32>, Option<u32>);

pub struct Logic<'a> {
    pub formula: &'a Modal,
    pub groups: Table<LocationId, Option<u32>>,
    events: FxHashMap<Ends, Vec<&'a EventKind>>,
}

/// What boxes demand once a step is taken.
#[derive(Default)]
pub struct Sequel {
    pub next: Duties,
    pub on_return: Duties,
}

impl<'a> Logic<'a> {
    pub fn new(model: &Model, formula: &'a Modal) -> Logic<'a> {
        let mut index: FxHashMap<Ends, Vec<_>> = FxHashMap::default();
        for (node, event) in formula.events() {
            let [from, to] = [event.from, event.to].map(|end| end.map(|group| group as u32));
            index.entry((node, from, to)).or_default().push(&event.kind);
        }
        Logic { formula, groups: formula.group_table(model), events: index }
    }

    /// The boxes that the duties come down to in a state, or `None` if the state fails one.
    pub fn meet(&self, duties: &Duties, holds: impl Fn(TermId) -> Result<bool>) -> Result<Option<Duties>> {
        let (mut pending, mut boxes) = (duties.clone(), Duties::new());
        // Operands come earlier, so each node is met once.
        while let Some((node, scope)) = pending.pop_last() {
            match &self.formula.nodes[node] {
                ModalNode::Atom(term) if !holds(*term)? => return Ok(None),
                ModalNode::Implies(term, then) if holds(*term)? => demand(&mut pending, *then, scope),
                ModalNode::Atom(_) | ModalNode::Implies(..) => {}
                ModalNode::And(parts) => parts.iter().for_each(|part| demand(&mut pending, *part, scope)),
                ModalNode::Box { .. } => demand(&mut boxes, node, scope),
            }
        }
        Ok(Some(boxes))
    }

    /// `depth` is that of the stack after the step.
    pub fn after(&self, boxes: &Duties, label: &Label, depth: usize) -> Sequel {
        let mut sequel = Sequel::default();
        for (&node, &scope) in boxes.iter().filter(|(node, _)| self.matches(**node, label)) {
            let ModalNode::Box { reach, next, .. } = self.formula.nodes[node] else { continue };
            match reach {
                Reach::Free => demand(&mut sequel.next, next, 0),
                Reach::Inside if scope <= depth => demand(&mut sequel.next, next, scope),
                Reach::Open if label.act == Act::Call => demand(&mut sequel.next, next, depth),
                Reach::Over if label.act == Act::Call => demand(&mut sequel.on_return, next, scope),
                Reach::Inside | Reach::Open | Reach::Over => {}
            }
        }
        sequel
    }

    pub fn matches(&self, node: usize, label: &Label) -> bool {
        let ends = [(None, None), (label.from, None), (None, label.to), (label.from, label.to)];
        let mut kinds = ends.into_iter().filter_map(|(from, to)| self.events.get(&(node, from, to))).flatten();
        kinds.any(|kind| match (kind, &label.act) {
            (EventKind::Any, _) | (EventKind::Internal, Act::Internal) | (EventKind::Call, Act::Call) => true,
            (EventKind::Return { exceptional: way, result: wanted }, Act::Return { exceptional, result }) => {
                way.is_none_or(|way| way == *exceptional)
                    && wanted.as_ref().is_none_or(|wanted| result.as_ref().is_some_and(|given| given.equals(wanted)))
            }
            _ => false,
        })
    }

    /// The label of a step from `state`, and the depth of the stack after it. `None` if the
    /// step is malformed.
    pub fn label(&self, interpreter: &Interpreter, state: &State, step: &Step) -> Option<(Label, usize)> {
        let (model, stack) = (interpreter.model(), &state.threads[ThreadId::new(0)]);
        let mover = &model.rules.get(step.rule)?.movers[0];
        let (act, to, depth) = match &mover.action {
            Action::Goto(target) => (Act::Internal, Some(*target), stack.len()),
            Action::Exit => (Act::Internal, None, 0),
            Action::Call { site, .. } => (Act::Call, Some(model.callee(*site).entry), stack.len() + 1),
            Action::Return { results, exceptional } => {
                let result = results.first().map(|term| interpreter.eval_at_step(state, step, *term));
                let act = Act::Return { exceptional: *exceptional, result: result.transpose().ok()? };
                (act, stack.iter().rev().nth(1).map(|caller| caller.location), stack.len().checked_sub(1)?)
            }
        };
        Some((Label { act, from: self.groups[mover.at], to: to.and_then(|to| self.groups[to]) }, depth))
    }
}

/// What one side, the assumptions or the goal, demands of the rest of a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Side {
    now: Duties,
    /// For each frame that waits for a callee, what is demanded once that returns.
    on_return: Vec<Duties>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Demands([Side; 2]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// An assumption fails, so the run does not count from here on.
    Impossible,
    Violated,
    Open,
}

impl Demands {
    pub fn new(formula: &Modal) -> Demands {
        let side = |roots: &[usize]| Side { now: roots.iter().map(|root| (*root, 0)).collect(), on_return: Vec::new() };
        Demands([side(&formula.assumed), side(&[formula.root()])])
    }

    /// If the standing is open, only demands on the next step are left.
    pub fn meet(&mut self, logic: &Logic, interpreter: &Interpreter, state: &State) -> Result<Standing> {
        for (side, on_failure) in self.0.iter_mut().zip([Standing::Impossible, Standing::Violated]) {
            match logic.meet(&side.now, |term| Ok(interpreter.holds(state, &[], term)?))? {
                Some(boxes) => side.now = boxes,
                None => return Ok(on_failure),
            }
        }
        Ok(Standing::Open)
    }

    /// Takes a step from a state that has been met.
    pub fn take(&mut self, logic: &Logic, (label, depth): &(Label, usize)) {
        for side in &mut self.0 {
            let Sequel { mut next, on_return } = logic.after(&side.now, label, *depth);
            match label.act {
                Act::Internal => {}
                Act::Call => side.on_return.push(on_return),
                Act::Return { .. } => {
                    side.on_return.pop().into_iter().flatten().for_each(|(node, scope)| demand(&mut next, node, scope));
                }
            }
            side.now = next;
        }
    }
}
