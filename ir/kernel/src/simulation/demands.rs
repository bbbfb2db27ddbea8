//! What a modal formula demands, as in [`crate::modal`], but kept in ghosts and read symbolically.

use std::collections::BTreeMap;

use itertools::Itertools;
use tribunal_core::{Action, Modal, ModalNode, Reach, Rule, TermId, Terms};

use super::relation::Pair;
use super::window::{Choices, GLOBALS, Window};
use super::{Checker, Ghost, INPUT, Key, Result, beyond};
use crate::modal::{Act, Label};

/// For each node, whether it is due, and then the depth of its scope or 0.
type Duties = BTreeMap<Key, [TermId; 2]>;

/// An outer scope outlasts an inner, and so covers it.
fn demand(terms: &mut Terms, duties: &mut Duties, key: Key, [is_due, scope]: [TermId; 2]) {
    let [was_due, known] = duties.get(&key).copied().unwrap_or([Terms::FALSE, terms.int(0)]);
    let is_outer = [terms.not(was_due), terms.less(scope, known)];
    let is_outer = terms.or(is_outer);
    let wins = terms.and([is_due, is_outer]);
    duties.insert(key, [terms.or([was_due, is_due]), terms.ite(wins, scope, known)]);
}

impl Checker<'_> {
    /// The boxes that the duties come down to now, and when the goal and when an assumption fails.
    fn meet(&mut self, formula: &Modal) -> Result<(Duties, [TermId; 2])> {
        let (mut pending, mut boxes, mut fails) = (Duties::new(), Duties::new(), [Vec::new(), Vec::new()]);
        let (nobody, zero) = (Window::default(), self.terms.int(0));
        for (key, ghost) in &self.certificate.duties {
            let mut read = |var| self.value(INPUT, &nobody, GLOBALS[INPUT], var);
            pending.insert(*key, [read(ghost.is_due), ghost.scope.map_or(zero, read)]);
        }
        while let Some(((node, side), duty @ [is_due, scope])) = pending.pop_last() {
            match &formula.nodes[node] {
                ModalNode::Atom(term) => {
                    let holds = self.holds(INPUT, &nobody, *term)?;
                    let parts = [is_due, self.terms.not(holds)];
                    fails[usize::from(side)].push(self.terms.and(parts));
                }
                ModalNode::Implies(term, then) => {
                    let parts = [is_due, self.holds(INPUT, &nobody, *term)?];
                    let duty = [self.terms.and(parts), scope];
                    demand(&mut self.terms, &mut pending, (*then, side), duty);
                }
                ModalNode::And(all) => {
                    all.iter().for_each(|it| demand(&mut self.terms, &mut pending, (*it, side), duty))
                }
                ModalNode::Box { .. } => drop(boxes.insert((node, side), duty)),
            }
        }
        Ok((boxes, fails.map(|ways| self.terms.or(ways))))
    }

    pub fn violates_modal(&mut self, formula: &Modal) -> Result<TermId> {
        let (_, [fails, is_impossible]) = self.meet(formula)?;
        let parts = [fails, self.terms.not(is_impossible)];
        Ok(self.terms.and(parts))
    }

    /// Sets the ghosts after a step, and says that no assumption fails before it.
    pub fn watch_modal(&mut self, before: &Pair, rule: &Rule, choices: &Choices, after: &mut Window) -> Result<TermId> {
        let formula = self.claims[INPUT].modal().expect("the claim is modal");
        let (certificate, mover, stack) = (self.certificate, &rule.movers[0], &before[INPUT].stacks[0]);
        let Some(depth_var) = certificate.depth else { return beyond("the monitor has no depth") };
        let (boxes, [_, is_impossible]) = self.meet(formula)?;
        let [zero, one, down] = [0, 1, -1].map(|number| self.terms.int(number));
        let old_depth = self.value(INPUT, &before[INPUT], GLOBALS[INPUT], depth_var);
        let (mut premise, caller) = (vec![self.terms.not(is_impossible)], stack.iter().rev().nth(1));
        let (act, to, depth) = match mover.action {
            Action::Goto(target) => (Act::Internal, Some(target), old_depth),
            Action::Exit => (Act::Internal, None, zero),
            Action::Call { .. } => (Act::Call, after.tops().next(), self.terms.sum([old_depth, one])),
            Action::Return { exceptional, .. } => {
                premise.extend(caller.is_none().then(|| self.terms.equal(old_depth, one)));
                (Act::Return { exceptional, result: None }, caller.map(|it| it.at), self.terms.sum([old_depth, down]))
            }
        };
        // The step's label whatever it returns, and with each result that an event asks for.
        let mut acts = vec![(act.clone(), Terms::TRUE)];
        if let (Act::Return { exceptional, .. }, [result, ..]) = (&act, mover.action.terms()) {
            let result = self.read(INPUT, &before[INPUT], choices, &[*result])?[0];
            for wanted in formula.results().unique().filter(|it| it.sort() == *self.terms.sort(result)).collect_vec() {
                let value = self.terms.constant(wanted.clone());
                let act = Act::Return { exceptional: *exceptional, result: Some(wanted.clone()) };
                acts.push((act, self.terms.equal(result, value)));
            }
        }
        let (mut next, mut later) = (Duties::new(), Duties::new());
        let pops = matches!(mover.action, Action::Return { .. } | Action::Exit);
        let (logic, terms) = (self.logic.as_ref().expect("the claim is modal"), &mut self.terms);
        let (from, to) = (logic.groups[mover.at], to.and_then(|to| logic.groups[to]));
        for ((node, side), [is_due, scope]) in boxes {
            let ModalNode::Box { reach, next: then, .. } = formula.nodes[node] else { continue };
            let (duties, lasts, scope) = match reach {
                Reach::Free => (&mut next, Terms::TRUE, zero),
                Reach::Inside if pops && scope != zero => (&mut next, terms.at_most(scope, depth), scope),
                Reach::Inside => (&mut next, Terms::TRUE, scope),
                Reach::Open if act == Act::Call => (&mut next, Terms::TRUE, depth),
                Reach::Over if act == Act::Call => (&mut later, Terms::TRUE, scope),
                Reach::Open | Reach::Over => continue,
            };
            let matching = acts.iter().filter(|(act, _)| logic.matches(node, &Label { act: act.clone(), from, to }));
            let matches = terms.or(matching.map(|(_, condition)| *condition));
            let is_due = terms.and([is_due, matches, lasts]);
            demand(terms, duties, (then, side), [is_due, scope]);
        }
        if let (Act::Return { .. }, [_, callee]) = (&act, &self.open.levels[0].clone()[..]) {
            for (key, ghost) in &certificate.deferred {
                let mut read = |var| self.on_entry(before, callee, var).expect("an old frame has entry values");
                let duty = [read(ghost.is_due), ghost.scope.map_or(zero, read)];
                demand(&mut self.terms, &mut next, *key, duty);
            }
        }
        after.written.insert((GLOBALS[INPUT], depth_var), depth);
        keep(after, &certificate.duties, next, zero)?;
        keep(after, &certificate.deferred, later, zero)?;
        Ok(self.terms.and(premise))
    }
}

fn keep(after: &mut Window, ghosts: &BTreeMap<Key, Ghost>, mut duties: Duties, zero: TermId) -> Result {
    let mut is_whole = true;
    for (key, ghost) in ghosts {
        let [is_due, scope] = duties.remove(key).unwrap_or([Terms::FALSE, zero]);
        after.written.insert((GLOBALS[INPUT], ghost.is_due), is_due);
        after.written.extend(ghost.scope.map(|var| ((GLOBALS[INPUT], var), scope)));
        is_whole &= ghost.scope.is_some() || scope == zero;
    }
    if is_whole && duties.is_empty() { Ok(()) } else { beyond("the monitor leaves out a duty") }
}
