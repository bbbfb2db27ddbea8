//! Sequencing and case analysis. A rule is a delta: applying it gives new values to the places
//! that it writes, and what is known of every other place stays. Cases merge where control joins.

use std::collections::BTreeMap;

use tribunal_ir::evidence::Inference;
use tribunal_ir::solver::Answer;
use tribunal_ir::symbolic::{Firing, State};
use tribunal_ir::{Claim, LocationId, LocationKind, RuleId, TermId, Terms};

use crate::prover::Need;
use crate::script::{Duty, Node, Origin};
use crate::search::{Outcome, Policy, Search, Stop};

/// Loops and calls nest at most this deep.
const MAX_NESTING: usize = 150;
/// Of more cases than this, as a computed jump has, the solver is asked which can occur.
const FEW_CASES: usize = 4;

/// Where a pass over a loop's body, or over a procedure, ends.
#[derive(Default)]
pub struct Ends {
    /// At the loop's head again.
    pub back: Vec<Node>,
    /// Outside the loop, or in the caller.
    pub out: Vec<Node>,
}

impl Search<'_, '_> {
    /// Follows the top frame until it returns.
    pub fn run_frame(&mut self, node: Node) -> Outcome<Vec<Node>> {
        Ok(self.run_region(node.state.stack.len(), vec![node], None)?.out)
    }

    /// One round of the loop whose head the state is at.
    pub fn run_round(&mut self, node: Node) -> Outcome<Ends> {
        let (depth, head) = (node.state.stack.len(), node.state.location());
        let arrivals = self.step(node)?;
        self.run_region(depth, arrivals, head)
    }

    fn run_region(&mut self, depth: usize, mut arrivals: Vec<Node>, head: Option<LocationId>) -> Outcome<Ends> {
        self.attempt.nesting += 1;
        if self.attempt.nesting > MAX_NESTING {
            return Err(Stop::Stuck(format!("loops and calls nest more than {MAX_NESTING} deep")));
        }
        let (mut ends, mut waiting) = (Ends::default(), BTreeMap::new());
        loop {
            while let Some(node) = arrivals.pop() {
                match node.state.location().filter(|at| !self.flow.rules_at[*at].is_empty()) {
                    None => arrivals.extend(self.step(node)?),
                    Some(_) if node.state.stack.len() > depth => arrivals.extend(self.call(node)?),
                    Some(_) if node.state.stack.len() < depth => ends.out.push(node),
                    Some(at) if head == Some(at) => ends.back.push(node),
                    Some(at) if head.is_some_and(|head| !self.flow.is_in_loop(head, at)) => ends.out.push(node),
                    Some(at) if self.flow.is_near_end(at) => arrivals.extend(self.step(node)?),
                    Some(at) => {
                        let key = (self.flow.ranks[at], at);
                        let joined = self.join([node].into_iter().chain(waiting.remove(&key)).collect());
                        waiting.extend(joined.map(|joined| (key, joined)));
                    }
                }
            }
            let Some(((_, at), node)) = waiting.pop_first() else { break };
            arrivals = if self.flow.is_head(at) { self.run_loop(node, at)? } else { self.step(node)? };
        }
        self.attempt.nesting -= 1;
        Ok(ends)
    }

    /// The union of states with one stack.
    pub fn join(&mut self, nodes: Vec<Node>) -> Option<Node> {
        nodes.into_iter().rev().reduce(|right, left| {
            let (state, selector) = self.machine.join(&left.state, &right.state).expect("they have one stack");
            self.attempt.script.inferences.push(Inference::Join { left: left.id, right: right.id });
            self.attempt.script.add(Origin::Joined { selector, left: left.id, right: right.id }, state)
        })
    }

    /// Closes the state, or applies each rule that leaves it.
    fn step(&mut self, mut node: Node) -> Outcome<Vec<Node>> {
        self.prover.count_step()?;
        let (model, at) = (self.model, node.state.location());
        let rules = at.map_or(Vec::new(), |at| self.flow.rules_at[at].clone());
        for caution in self.machine.read_all(&node.state, self.cautions.at(at), &[]) {
            self.attempt.script.cautions.push(self.machine.terms.implies(node.state.reached, caution));
        }
        let goal = self.goal(&node.state);
        let whole_goal = self.machine.terms.and(goal.iter().map(|(_, term)| *term));
        if let Some(LocationKind::Cut(reason)) = at.map(|at| &model.locations[at].kind) {
            self.demand(&node, whole_goal, format!("that no run gets here, where {reason}"))?;
            return Ok(self.close(node));
        }
        if self.needs_termination() && rules.is_empty() {
            goal.into_iter().try_for_each(|(name, term)| self.demand(&node, term, format!("`{name}`")))?;
            return Ok(self.close(node));
        }
        if whole_goal != Terms::FALSE && self.is_finished(&node.state, Need::Guess)? {
            return Ok(self.close(node));
        }
        self.assume_unfinished(&mut node.state);
        self.demand_safety(&node)?;

        let firings = rules.into_iter().map(|rule| (rule, self.machine.fire(&node.state, &model.rules[rule])));
        let firings = firings.filter(|(_, firing)| firing.enabled != Terms::FALSE).collect();
        let (rules, firings): (Vec<_>, Vec<_>) = self.possible(&node.state, firings)?.into_iter().unzip();
        if self.needs_termination() {
            let moves = self.machine.can_move(&firings);
            self.demand(&node, moves, "that every run goes on from here until it meets the goal".into())?;
        }
        let script = &mut self.attempt.script;
        script.inferences.push(Inference::Apply { state: node.id, rules: rules.clone() });
        let children = rules.into_iter().zip(firings).map(|(rule, firing)| {
            script.add(Origin::Fired { parent: node.id, rule, choices: firing.choices }, firing.next)
        });
        Ok(children.collect())
    }

    fn possible(&mut self, state: &State, firings: Vec<(RuleId, Firing)>) -> Outcome<Vec<(RuleId, Firing)>> {
        if firings.len() <= FEW_CASES || !self.needs_termination() || self.policy == Policy::Survey {
            return Ok(firings);
        }
        let mut possible = Vec::new();
        for (rule, firing) in firings {
            let is_disabled = self.machine.terms.not(firing.enabled);
            possible.extend((!self.proves(state, is_disabled, Need::Guess)?).then_some((rule, firing)));
        }
        Ok(possible)
    }

    pub fn close(&mut self, node: Node) -> Vec<Node> {
        self.attempt.script.inferences.push(Inference::Close { state: node.id });
        Vec::new()
    }

    /// The parts of the goal, by name, as read in a state.
    fn goal(&mut self, state: &State) -> Vec<(String, TermId)> {
        match (self.attempt.contract, &self.task.property.claim) {
            (Some((id, position)), _) if state.has_returned => {
                let (procedure, mut view) = (&self.model.procedures[id], self.attempt.start.clone());
                let (globals, results) = state.values.split_at(self.model.globals.len());
                view.values[..globals.len()].copy_from_slice(globals);
                let results: Vec<_> = procedure.results.iter().copied().zip(results.iter().copied()).collect();
                let contract = &procedure.contracts[position];
                let parts = self.machine.read_all(&view, contract.ensures.iter().copied(), &results);
                parts.into_iter().map(|part| (contract.name.clone(), part)).collect()
            }
            (None, Claim::Delta { goal, .. }) if self.policy != Policy::Survey => {
                let mut parts = Vec::new();
                for fact in goal {
                    parts.push((fact.name.clone(), self.machine.read(state, fact.term, &[])));
                    if parts[parts.len() - 1].1 == Terms::FALSE {
                        return parts.split_off(parts.len() - 1);
                    }
                }
                parts
            }
            _ => vec![("the procedure returns".into(), Terms::FALSE)],
        }
    }

    fn whole_goal(&mut self, state: &State) -> TermId {
        let parts = self.goal(state);
        self.machine.terms.and(parts.into_iter().map(|(_, term)| term))
    }

    /// Whether the state meets the goal or cannot occur.
    pub fn is_finished(&mut self, state: &State, need: Need) -> Outcome<bool> {
        let goal = self.whole_goal(state);
        self.proves(state, goal, need)
    }

    pub fn assume_unfinished(&mut self, state: &mut State) {
        let goal = self.whole_goal(state);
        let missed = self.machine.terms.not(goal);
        state.assume(&mut self.machine.terms, missed);
    }

    pub fn proves(&mut self, state: &State, goal: TermId, need: Need) -> Outcome<bool> {
        Ok(self.prover.proves(&mut self.machine.terms, state.reached, goal, need)?)
    }

    fn demand_safety(&mut self, node: &Node) -> Outcome {
        let Claim::Unreachable(patterns) = &self.task.property.claim else { return Ok(()) };
        let at = node.state.location();
        for pattern in patterns.iter().filter(|pattern| pattern.threads.is_empty() || pattern.threads == at.as_slice())
        {
            let bad = self.machine.read(&node.state, pattern.constraint, &[]);
            let good = self.machine.terms.not(bad);
            self.demand(node, good, format!("`{}`", self.task.property.name))?;
        }
        Ok(())
    }

    pub fn demand(&mut self, node: &Node, goal: TermId, meaning: String) -> Outcome {
        if goal != Terms::TRUE {
            let (at, reached) = (node.state.location(), node.state.reached);
            self.attempt.script.duties.push(Duty { node: node.id, at, reached, goal, meaning });
        }
        self.discharge()
    }

    /// Proves the duties so far, unless a trial may yet take them back.
    pub fn discharge(&mut self) -> Outcome {
        if self.attempt.script.is_on_trial() {
            return Ok(());
        }
        let is_unrolling = matches!(self.policy, Policy::Unroll { .. });
        for duty in std::mem::take(&mut self.attempt.script.duties) {
            let need = if is_unrolling { Need::Guess } else { Need::Likely };
            let doubt = self.prover.doubt(&mut self.machine.terms, duty.reached, duty.goal, need)?;
            let Some((failure, mut answer)) = doubt else { continue };
            self.sample()?;
            self.try_to_refute(duty.node, failure, None)?;
            if !is_unrolling {
                let doubt = self.prover.doubt(&mut self.machine.terms, duty.reached, duty.goal, Need::Proof)?;
                let Some((other, firmer)) = doubt else { continue };
                answer = firmer;
                if other != failure {
                    self.try_to_refute(duty.node, other, None)?;
                }
            }
            let reason = self.explain(&duty, &answer);
            // A run that leaves the model decides nothing, and another may still be a violation.
            if answer != Answer::Sat || self.attempt.contract.is_some() || !is_unrolling && self.has_choice {
                return Err(Stop::Stuck(reason));
            }
            self.attempt.gap.get_or_insert(reason);
        }
        Ok(())
    }
}
