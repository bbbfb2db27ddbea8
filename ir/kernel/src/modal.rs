//! What a modal safety formula still demands, part of the way along a run.

use std::collections::{BTreeMap, BTreeSet};

use tribunal_ir::evidence::Step;
use tribunal_ir::interpreter::{Interpreter, State};
use tribunal_ir::{Action, Event, EventKind, Id, LocationId, Modal, ModalNode, ThreadId};

use crate::Failure;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Demands {
    /// Nodes that must hold in this state.
    now: BTreeSet<usize>,
    /// Nodes that must hold for as long as the stack is at least so deep.
    while_deep: BTreeMap<usize, usize>,
}

/// The demands that are left once a state has met those on itself.
pub struct OnNextStep {
    modalities: Vec<usize>,
    while_deep: BTreeMap<usize, usize>,
}

impl Demands {
    pub fn new(formula: &Modal) -> Demands {
        Demands { now: formula.nodes.len().checked_sub(1).into_iter().collect(), while_deep: BTreeMap::new() }
    }

    /// `None` if the state violates the formula.
    pub fn meet(
        &self,
        formula: &Modal,
        interpreter: &Interpreter,
        state: &State,
    ) -> Result<Option<OnNextStep>, Failure> {
        let mut pending: Vec<usize> = self.now.iter().chain(self.while_deep.keys()).copied().collect();
        let (mut seen, mut modalities) = (BTreeSet::new(), Vec::new());
        while let Some(node) = pending.pop() {
            match &formula.nodes[node] {
                _ if !seen.insert(node) => {}
                ModalNode::Atom(term) if !interpreter.holds(state, &[], *term)? => return Ok(None),
                ModalNode::Implies(term, then) if interpreter.holds(state, &[], *term)? => pending.push(*then),
                ModalNode::Atom(_) | ModalNode::Implies(..) => {}
                ModalNode::And(parts) => pending.extend(parts),
                ModalNode::Box { .. } | ModalNode::Within { .. } => modalities.push(node),
            }
        }
        Ok(Some(OnNextStep { modalities, while_deep: self.while_deep.clone() }))
    }
}

/// One step of the only thread, with the states around it.
pub struct Move<'a> {
    pub before: &'a State,
    pub step: &'a Step,
    pub after: &'a State,
}

impl OnNextStep {
    pub fn after(&self, formula: &Modal, interpreter: &Interpreter, taken: &Move) -> Result<Demands, Failure> {
        let model = interpreter.model();
        let depth = taken.after.threads[ThreadId::new(0)].len();
        let mut demands = Demands { now: BTreeSet::new(), while_deep: self.while_deep.clone() };
        demands.while_deep.retain(|_, opened_at| *opened_at <= depth);
        for &node in &self.modalities {
            match (&formula.nodes[node], &model.rules[taken.step.rule].movers[0].action) {
                (ModalNode::Box { events, next }, _) => {
                    for event in events {
                        if taken.matches(event, interpreter)? {
                            demands.now.insert(*next);
                        }
                    }
                }
                (ModalNode::Within { procedures, body }, Action::Call { site, .. })
                    if model.call_site(*site).is_some_and(|site| procedures.contains(&site.callee)) =>
                {
                    // An outer call that demands the same outlasts this one.
                    demands.while_deep.entry(*body).or_insert(depth);
                }
                _ => {}
            }
        }
        Ok(demands)
    }
}

impl Move<'_> {
    fn matches(&self, event: &Event, interpreter: &Interpreter) -> Result<bool, Failure> {
        let is_among = |state: &State, wanted: &Option<Vec<LocationId>>| {
            let location = state.location(ThreadId::new(0));
            wanted.as_ref().is_none_or(|wanted| location.is_some_and(|location| wanted.contains(&location)))
        };
        if !is_among(self.before, &event.from) || !is_among(self.after, &event.to) {
            return Ok(false);
        }
        Ok(match (&event.kind, &interpreter.model().rules[self.step.rule].movers[0].action) {
            (EventKind::Any, _)
            | (EventKind::Internal, Action::Goto(_) | Action::Exit)
            | (EventKind::Call, Action::Call { .. }) => true,
            (EventKind::Return { exceptional: wanted, result }, Action::Return { results, exceptional }) => {
                let gives_result = match (result, results.first()) {
                    (None, _) => true,
                    (Some(_), None) => false,
                    (Some(wanted), Some(term)) => (interpreter.eval_at_step(self.before, self.step, *term))
                        .map_err(|refusal| Failure::Undecided(refusal.to_string()))?
                        .equals(wanted),
                };
                gives_result && wanted.is_none_or(|wanted| wanted == *exceptional)
            }
            _ => false,
        })
    }
}
