//! Proofs about one thread, by running it symbolically. Each kind yields a list of obligations.

pub mod delta;
mod flow;
pub mod invariant;
pub mod ranking;
pub mod recurrence;

use rustc_hash::FxHashMap;
use tribunal_core::{Claim, LocationId, Rewriter, RuleId, Table, Task, TermId, Terms, VarId};
use tribunal_logic::machine::{Machine, State};

use crate::judge::{Advisor, Judge, Obligation};
use crate::{Failure, Result, grouped, require, undecided};

pub struct Execution<'a> {
    pub machine: Machine<'a>,
    pub obligations: Vec<Obligation>,
    rules_at: Table<LocationId, Vec<RuleId>>,
    /// The constraints of the bad states with the thread at a location, or with `None` anywhere.
    bad: FxHashMap<Option<LocationId>, Vec<TermId>>,
    /// The evidence's arena, whose variables the machine has under the same ids.
    given: &'a Terms,
    copier: Rewriter,
}

impl<'a> Execution<'a> {
    fn new(Task { model, property }: &'a Task, given: &'a Terms) -> Result<Execution<'a>> {
        let refusal = || undecided("this proof is checked only for one thread that takes every step");
        let mut machine = Machine::new(model).ok_or_else(refusal)?;
        require(given.extends(&model.terms), "it does not have the model's variables")?;
        // They come before any symbol, so the evidence can neither read one nor capture one.
        for variable in given.variables().values().skip(model.terms.variables().len()) {
            machine.terms.declare(&variable.name, variable.sort.clone());
        }
        let (rules_at, bad) = (model.rules_by_location(), bad_states(&property.claim));
        Ok(Execution { machine, obligations: Vec::new(), rules_at, bad, given, copier: Rewriter::default() })
    }

    /// Has the obligations shown, and the rewrites that they rest on.
    pub fn prove(mut self, judge: &mut Judge, advisor: &mut dyn Advisor) -> Result {
        let Machine { terms, claims, is_approximate, .. } = &mut self.machine;
        let (goal, fault) = (terms.and(claims.drain(..)), "a rewrite of the advisor's is wrong".into());
        self.obligations.push(Obligation { premise: Terms::TRUE, goal, fault, is_rewrite: true });
        self.obligations.retain(|obligation| obligation.goal != Terms::TRUE);
        judge.prove(advisor, terms, &self.obligations).map_err(|failure| match failure {
            Failure::Rejected(fault) if *is_approximate => {
                undecided(format!("{fault}, as far as is known without the callers' frames"))
            }
            other => other,
        })
    }

    /// A term of the evidence, in the machine's arena.
    fn import(&mut self, term: TermId) -> TermId {
        self.copier.copy(self.given, &mut self.machine.terms, term, |_, _, _| None)
    }

    fn demand(&mut self, state: &State, goal: TermId, fault: impl FnOnce() -> String) {
        if state.reached != Terms::FALSE && goal != Terms::TRUE {
            self.obligations.push(Obligation::new(state.reached, goal, fault()));
        }
    }

    /// Says that the state is not at a cut and is not bad.
    fn safe(&mut self, state: &State) -> TermId {
        let at = state.location();
        if at.and_then(|at| self.machine.model.cut_reason(at)).is_some() {
            return Terms::FALSE;
        }
        let constraints = [None].into_iter().chain(at.map(Some)).filter_map(|place| self.bad.get(&place)).flatten();
        let matches = self.machine.read_all(state, constraints.copied(), &[]);
        let any = self.machine.terms.or(matches);
        self.machine.terms.not(any)
    }

    /// Says that the terms hold on return from the frame that `inside` has, which leads to `after`.
    fn read_on_return(&mut self, inside: &State, after: &State, terms: &[TermId]) -> TermId {
        let (model, mut view) = (self.machine.model, inside.clone());
        let (globals, results) = after.values.split_at(model.globals.len());
        view.values[..globals.len()].copy_from_slice(globals);
        let names = model.procedure_at(inside.stack[0]).results.iter().copied();
        let given = Vec::from_iter(names.zip(results.iter().copied()));
        self.all(&view, terms.iter().copied(), &given)
    }

    /// Says that all the terms hold in the state.
    fn all(&mut self, state: &State, terms: impl Iterator<Item = TermId>, given: &[(VarId, TermId)]) -> TermId {
        let parts = self.machine.read_all(state, terms, given);
        self.machine.terms.and(parts)
    }

    fn assume(&mut self, state: &mut State, fact: TermId) {
        state.assume(&mut self.machine.terms, fact);
    }
}

/// For one thread, by its location.
pub fn bad_states(claim: &Claim) -> FxHashMap<Option<LocationId>, Vec<TermId>> {
    let patterns = claim.patterns().iter().filter(|pattern| pattern.threads.len() <= 1);
    grouped(patterns.map(|pattern| (pattern.threads.first().copied(), pattern.constraint)))
}
