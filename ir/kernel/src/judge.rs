//! What a symbolic proof comes down to: formulas to refute, and the record of those that are refuted.

use std::time::Duration;

use rustc_hash::FxHashSet;
use tribunal_core::{LocationId, Op, Table, TermId, Terms};
use tribunal_logic::reduction::{Reduction, Simplifier, counterexample};
use tribunal_logic::solver::{Answer, Solver, SolverError, Solvers};

use crate::{Closure, Deadline, Failure, Hints, States};

/// The premise must imply the goal.
#[derive(Clone, Debug)]
pub struct Obligation {
    pub premise: TermId,
    pub goal: TermId,
    /// What is wrong if it does not.
    pub fault: String,
    /// Whether it only says that some rewrites are right.
    pub is_rewrite: bool,
}

impl Obligation {
    pub fn new(premise: TermId, goal: TermId, fault: String) -> Obligation {
        Obligation { premise, goal, fault, is_rewrite: false }
    }

    /// What it means that a solver does not refute its counterexample.
    pub fn failure(&self, answer: Answer) -> Failure {
        match answer {
            Answer::Unknown(reason) => Failure::Undecided(format!("it is open whether {}: {reason}", self.fault)),
            _ => Failure::Rejected(self.fault.clone()),
        }
    }
}

/// Makes the choices on which the speed of a check depends. None of them is trusted.
pub trait Advisor {
    /// Has the judge refute each obligation's counterexample, or that of each conjunct of its goal.
    fn discharge(&mut self, judge: &mut Judge, terms: &mut Terms, list: &[Obligation]) -> Result<(), Failure> {
        for obligation in list {
            let (formula, count) = (counterexample(terms, obligation.premise, obligation.goal), judge.solvers.len());
            let mut answer = Answer::Unknown("there is no solver".into());
            for solver in 0..count {
                if matches!(answer, Answer::Unknown(_)) {
                    let share = judge.time_left()?.map(|left| left / (count - solver) as u32);
                    answer = judge.ask(terms, solver, formula, share);
                }
            }
            if !judge.has_refuted(terms, formula) {
                return Err(obligation.failure(answer));
            }
        }
        Ok(())
    }

    /// Rewrites the terms of a delta-proof's states.
    fn simplifier(&self) -> Simplifier {
        |_, _, _| None
    }

    /// The cover in the kernel's terms. `counts` has a variable for the number of atoms at each location.
    fn restate(&mut self, _terms: &mut Terms, _counts: &Table<LocationId, TermId>) -> Result<Closure, Failure> {
        Err(Failure::Undecided("a cover is checked only with advice".into()))
    }

    /// Whether the hints will show that no state of the invariant has these threads under this guard.
    fn is_dead(&self, _terms: &Terms, _threads: &[LocationId], _guard: TermId) -> bool {
        false
    }

    /// What puts these states outside a cover's invariant or within the goal.
    fn hints(&self, _terms: &mut Terms, _states: States, _goal: Option<TermId>) -> Hints {
        Hints::default()
    }
}

/// Gives no advice: each obligation goes as it is to each solver in turn.
pub struct Unadvised;

impl Advisor for Unadvised {}

/// It serves one arena.
pub struct Judge<'a> {
    solvers: &'a [&'a dyn Solvers],
    open: Vec<Option<Box<dyn Solver + 'a>>>,
    has_answered: Vec<bool>,
    refuted: FxHashSet<TermId>,
    deadline: Deadline,
}

impl<'a> Judge<'a> {
    pub(crate) fn new(solvers: &'a [&'a dyn Solvers], deadline: Deadline) -> Judge<'a> {
        let (open, has_answered) = solvers.iter().map(|_| (None, false)).unzip();
        Judge { solvers, open, has_answered, refuted: FxHashSet::from_iter([Terms::FALSE]), deadline }
    }

    pub fn solvers(&self) -> usize {
        self.solvers.len()
    }

    pub fn time_left(&self) -> Result<Option<Duration>, Failure> {
        self.deadline.left()
    }

    /// Puts a formula to the solver at this position.
    pub fn ask(&mut self, terms: &Terms, position: usize, formula: TermId, limit: Option<Duration>) -> Answer {
        // An instance that failed may still hold the formula, so it is not used again.
        let opened = self.open[position].take().map_or_else(|| self.solvers[position].open(), Ok);
        let answer = opened.and_then(|mut solver| {
            solver.set_time_limit(limit)?;
            solver.push()?;
            solver.assert(terms, formula)?;
            let answer = solver.check(terms, &[])?;
            solver.pop()?;
            self.open[position] = Some(solver);
            Ok(answer)
        });
        self.note(terms, position, formula, answer)
    }

    /// The same, with an instance that is asked nothing else, and so may transform the formula freely.
    pub fn ask_afresh(&mut self, terms: &Terms, position: usize, formula: TermId, limit: Option<Duration>) -> Answer {
        let answer = self.solvers[position].open().and_then(|mut solver| {
            solver.set_time_limit(limit)?;
            solver.assert(terms, formula)?;
            solver.check(terms, &[])
        });
        self.note(terms, position, formula, answer)
    }

    fn note(&mut self, terms: &Terms, position: usize, formula: TermId, answer: Result<Answer, SolverError>) -> Answer {
        match answer {
            Ok(Answer::Unknown(reason)) | Err(SolverError(reason)) => {
                Answer::Unknown(format!("{} gave up ({reason})", self.solvers[position].name()))
            }
            Ok(Answer::Sat) => Answer::Sat,
            Ok(Answer::Unsat) => {
                self.has_answered[position] = true;
                self.refuted.extend(disjuncts(terms, formula));
                Answer::Unsat
            }
        }
    }

    /// Counts the original formula as refuted, if all that it was reduced to is.
    pub fn conclude(&mut self, terms: &Terms, reduction: &Reduction) {
        if reduction.premises().iter().chain([&reduction.formula()]).all(|it| self.has_refuted(terms, *it)) {
            self.refuted.extend(disjuncts(terms, reduction.original()));
        }
    }

    pub fn has_refuted(&self, terms: &Terms, formula: TermId) -> bool {
        disjuncts(terms, formula).iter().all(|case| self.refuted.contains(case))
    }

    /// The only way in which an obligation is met.
    pub(crate) fn prove(
        &mut self,
        advisor: &mut dyn Advisor,
        terms: &mut Terms,
        list: &[Obligation],
    ) -> Result<(), Failure> {
        advisor.discharge(self, terms, list)?;
        for obligation in list {
            let parts = terms.conjuncts(obligation.goal);
            let mut follows = |goal| {
                let formula = counterexample(terms, obligation.premise, goal);
                self.has_refuted(terms, formula)
            };
            if !follows(obligation.goal) && !parts.into_iter().all(follows) {
                return Err(obligation.failure(Answer::Unknown("it was not put to a solver".into())));
            }
        }
        Ok(())
    }

    /// The names of the solvers whose answers the check rests on.
    pub(crate) fn witnesses(&self) -> Vec<String> {
        let used = self.solvers.iter().zip(&self.has_answered).filter(|(_, has_answered)| **has_answered);
        used.map(|(solvers, _)| solvers.name().into()).collect()
    }
}

fn disjuncts(terms: &Terms, formula: TermId) -> Vec<TermId> {
    terms.parts(&Op::Or, formula)
}
