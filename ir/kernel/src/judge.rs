//! What a symbolic proof comes down to: formulas to refute, and the record of those that are refuted.

use std::time::Duration;

use rustc_hash::FxHashSet;
use tribunal_core::{LocationId, Op, Table, TermId, Terms};
use tribunal_logic::reduction::{Reduction, counterexample};
use tribunal_logic::solver::{Answer, Solver, SolverError};

use crate::{Closure, Deadline, Failure, Hints, Panel, Result, States, undecided};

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
            Answer::Unknown(reason) => undecided(format!("it is open whether {}: {reason}", self.fault)),
            _ => Failure::Rejected(self.fault.clone()),
        }
    }
}

/// Makes the choices on which the speed of a check depends. None of them is trusted.
pub trait Advisor {
    /// Has the judge refute each obligation's counterexample, or that of each conjunct of its goal.
    fn discharge(&mut self, judge: &mut Judge, terms: &mut Terms, list: &[Obligation]) -> Result;

    /// The cover in the kernel's terms. `counts` has a variable for the number of atoms at each location.
    fn restate(&mut self, _terms: &mut Terms, _counts: &Table<LocationId, TermId>) -> Result<Closure> {
        Err(undecided("a cover is checked only with advice"))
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

/// An instance of the solver at a position.
#[derive(Clone, Copy)]
pub enum Instance {
    Kept(usize),
    /// It is asked nothing else, and so may transform the formula freely.
    Fresh(usize),
}

/// It serves one arena.
pub struct Judge<'a> {
    solvers: Panel<'a>,
    open: Vec<Option<Box<dyn Solver + 'a>>>,
    has_answered: Vec<bool>,
    refuted: FxHashSet<TermId>,
    deadline: Deadline,
}

impl<'a> Judge<'a> {
    pub(crate) fn new(solvers: Panel<'a>, deadline: Deadline) -> Judge<'a> {
        let (open, has_answered) = solvers.iter().map(|_| (None, false)).unzip();
        Judge { solvers, open, has_answered, refuted: FxHashSet::from_iter([Terms::FALSE]), deadline }
    }

    pub fn solvers(&self) -> usize {
        self.solvers.len()
    }

    pub fn time_left(&self) -> Result<Option<Duration>> {
        self.deadline.left()
    }

    pub fn ask(&mut self, terms: &Terms, instance: Instance, formula: TermId, limit: Option<Duration>) -> Answer {
        let (Instance::Kept(position) | Instance::Fresh(position)) = instance;
        let is_kept = matches!(instance, Instance::Kept(_));
        // An instance that failed may still hold the formula, so it is not used again.
        let opened = self.open[position].take_if(|_| is_kept).map_or_else(|| self.solvers[position].open(), Ok);
        let answer = opened.and_then(|mut solver| {
            solver.set_time_limit(limit).and_then(|()| if is_kept { solver.push() } else { Ok(()) })?;
            let answer = solver.assert(terms, formula).and_then(|()| solver.check(terms, &[]))?;
            if is_kept {
                self.open[position] = solver.pop().map(|()| Some(solver))?;
            }
            Ok(answer)
        });
        match answer {
            Ok(Answer::Unknown(reason)) | Err(SolverError(reason)) => {
                Answer::Unknown(format!("{} gave up ({reason})", self.solvers[position].name()))
            }
            Ok(Answer::Sat) => Answer::Sat,
            Ok(Answer::Unsat) => {
                self.has_answered[position] = true;
                self.refuted.extend(terms.parts(&Op::Or, formula));
                Answer::Unsat
            }
        }
    }

    /// Counts the original formula as refuted, if all that it was reduced to is.
    pub fn conclude(&mut self, terms: &Terms, reduction: &Reduction) {
        if reduction.premises().iter().chain([&reduction.formula()]).all(|it| self.has_refuted(terms, *it)) {
            self.refuted.extend(terms.parts(&Op::Or, reduction.original()));
        }
    }

    pub fn has_refuted(&self, terms: &Terms, formula: TermId) -> bool {
        terms.parts(&Op::Or, formula).iter().all(|case| self.refuted.contains(case))
    }

    /// The only way in which an obligation is met.
    pub(crate) fn prove(&mut self, advisor: &mut dyn Advisor, terms: &mut Terms, list: &[Obligation]) -> Result {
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
