//! Calls: a proved delta stands for the callee where its precondition holds, and otherwise the
//! callee's code is followed.

use itertools::Itertools;
use tribunal_ir::ProcedureId;
use tribunal_ir::evidence::Inference;

use crate::prover::Need;
use crate::script::{Node, Origin};
use crate::search::{Attempt, Outcome, Policy, Search, Stop};

/// Recursion is followed at most this deep. A procedure that calls itself twice doubles the work
/// with each level.
const MAX_RECURSION: usize = 40;
const COVERED_RECURSION: usize = 8;

impl Search<'_, '_> {
    /// From a state that has just entered a procedure, the states after its return.
    pub fn call(&mut self, node: Node) -> Outcome<Vec<Node>> {
        let (model, at) = (self.model, node.state.location().expect("the callee has a frame"));
        let callee = model.locations[at].procedure;
        if matches!(self.policy, Policy::Induct { is_thorough: false, .. }) && self.needs_termination() {
            for position in 0..model.procedures[callee].contracts.len() {
                let requires =
                    self.machine.read(&node.state, model.procedures[callee].contracts[position].requires, &[]);
                if self.proves(&node.state, requires, Need::Guess)?
                    && let Some(derivation) = self.prove_contract(callee, position)?
                {
                    return self.reuse(node, callee, position, derivation);
                }
            }
        }
        let depth = node.state.stack.iter().filter(|at| model.locations[**at].procedure == callee).count() - 1;
        if depth > 0 {
            self.has_choice = true;
            let rounds = match self.policy {
                Policy::Induct { rounds, .. } | Policy::Unroll { rounds } => rounds,
                Policy::Cover => COVERED_RECURSION,
                Policy::Survey => return Ok(Vec::new()),
            };
            if self.is_finished(&node.state, Need::Guess)? {
                return Ok(self.close(node));
            }
            if depth > rounds.min(MAX_RECURSION) {
                let reason = format!("no bound was found for the recursion of `{}`", model.procedures[callee].name);
                if depth > MAX_RECURSION || !matches!(self.policy, Policy::Unroll { .. }) {
                    return Err(Stop::Stuck(reason));
                }
                self.attempt.gap.get_or_insert(reason);
                return Ok(Vec::new());
            }
        }
        self.run_frame(node)
    }

    fn prove_contract(&mut self, procedure: ProcedureId, position: usize) -> Outcome<Option<usize>> {
        if let Some(known) = self.contracts.get(&(procedure, position)) {
            return Ok(*known);
        }
        self.contracts.insert((procedure, position), None);
        let mut start = self.machine.entered(procedure);
        let requires = self.machine.read(&start, self.model.procedures[procedure].contracts[position].requires, &[]);
        start.assume(&mut self.machine.terms, requires);
        let own = Attempt { nesting: self.attempt.nesting, ..Attempt::new(start, Some((procedure, position))) };
        let outer = std::mem::replace(&mut self.attempt, own);
        let outcome = self.derive();
        self.attempt = outer;
        let derivation = match outcome {
            Err(Stop::Stuck(_)) => None,
            outcome => Some(outcome?),
        };
        self.contracts.insert((procedure, position), derivation);
        Ok(derivation)
    }

    fn reuse(&mut self, mut node: Node, id: ProcedureId, position: usize, derivation: usize) -> Outcome<Vec<Node>> {
        self.has_choice = true;
        let (procedure, writes) = (&self.model.procedures[id], self.flow.globals_written_by(vec![id]));
        let (contract, before) = (&procedure.contracts[position], node.state.clone());
        let mut unknowns = self.machine.forget(&mut node.state, &writes.keys().copied().collect_vec());
        self.note_losses(&before, &writes, &unknowns, format!("the delta `{}`", contract.name), None);
        let results = self.machine.arbitrary(&mut node.state, &procedure.results);
        let given = procedure.results.iter().copied().zip(results.iter().copied()).collect_vec();
        let ensures = self.machine.read_all(&node.state, contract.ensures.iter().copied(), &given);
        let (ensures, mut state) = (self.machine.terms.and(ensures), node.state.clone());
        let received = self.machine.pop_frame(&mut state, &results, false);
        node.state.assume(&mut self.machine.terms, ensures);
        self.demand(&node, received, "that the result fits its receiver".into())?;
        unknowns.extend(results);
        self.machine.constrain(&mut state, &unknowns, ensures);
        self.attempt.script.inferences.push(Inference::Reuse { state: node.id, derivation });
        Ok(vec![self.attempt.script.add(Origin::Summarised { parent: node.id }, state)])
    }
}
