//! The checker that turns evidence into verdicts.
//!
//! It trusts the task, the interpreter, the encoding of a step and, for symbolic proofs, a solver. It
//! trusts nothing in the evidence and nothing that an [`Advisor`] does, and holds no search but the
//! plain one for an exhaustion that lists no states.

mod cover;
mod cycles;
mod exhaustion;
mod judge;
mod modal;
mod named;
mod run;
mod sequential;
mod sequents;
pub mod simulation;
mod temporal;

use std::time::{Duration, Instant};

use tribunal_core::evidence::{Evidence, Invariant};
use tribunal_core::interpreter::Stuck;
use tribunal_core::{EvalError, Task, Terms};
use tribunal_logic::solver::Solvers;

pub use cover::{Budget, Closure, Hints, Match, States, matchings};
pub use exhaustion::check_states;
pub use judge::{Advisor, Judge, Obligation, Unadvised};
pub use run::loop_essence;
pub use sequents::{Inference, Premise, sequent_inferences};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The evidence does not support its claim.
    #[error("{0}")]
    Rejected(String),
    /// The check could not be finished.
    #[error("{0}")]
    Undecided(String),
}

impl From<EvalError> for Failure {
    fn from(error: EvalError) -> Failure {
        Failure::Undecided(error.to_string())
    }
}

impl From<Stuck> for Failure {
    fn from(stuck: Stuck) -> Failure {
        Failure::Undecided(stuck.to_string())
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// The most states that the check of an exhaustion explores.
    pub states: Option<u64>,
    pub time: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accepted {
    /// The solvers whose answers the check rests on.
    pub solvers: Vec<String>,
}

/// Checks evidence against a task that has passed the validator. Solvers are asked in order.
pub fn check(task: &Task, evidence: &Evidence, solvers: &[&dyn Solvers], limits: Limits) -> Result<Accepted, Failure> {
    check_with(task, evidence, solvers, limits, &mut Unadvised)
}

/// The same, with help. It accepts only proofs, as long as the advisor only adds to the arena that it is given, and
/// shows the judge no other.
pub fn check_with(
    task: &Task,
    evidence: &Evidence,
    solvers: &[&dyn Solvers],
    limits: Limits,
    advisor: &mut dyn Advisor,
) -> Result<Accepted, Failure> {
    let deadline = Deadline::after(limits.time);
    let judge = &mut Judge::new(solvers, deadline);
    match evidence {
        Evidence::Trace(trace) => run::check(task, trace, None),
        Evidence::Lasso { trace, loop_start } => run::check(task, trace, Some(*loop_start)),
        Evidence::Exhaustion { .. } => exhaustion::check(task, limits.states, deadline),
        Evidence::States(set) => check_states(task, set, 1, limits.time),
        Evidence::Sequents(proof) => sequents::check(task, proof, deadline, None),
        Evidence::Cover(_) => cover::check(task, judge, advisor),
        Evidence::Invariant(proof) => sequential::invariant::execute(task, proof)?.prove(judge, advisor),
        Evidence::Ranking(proof) => sequential::ranking::check(task, proof, judge, advisor),
        Evidence::Recurrence(proof) => sequential::recurrence::execute(task, proof)?.prove(judge, advisor),
        Evidence::DeltaProof(proof) => {
            sequential::delta::execute(task, proof, advisor.simplifier())?.prove(judge, advisor)
        }
    }?;
    Ok(Accepted { solvers: judge.witnesses() })
}

/// What must be shown for the invariant to prove the task.
pub fn invariant_obligations(task: &Task, invariant: &Invariant) -> Result<(Terms, Vec<Obligation>), Failure> {
    sequential::invariant::execute(task, invariant).map(|run| (run.machine.terms, run.obligations))
}

type Set<T> = indexmap::IndexSet<T, rustc_hash::FxBuildHasher>;

#[derive(Clone, Copy)]
struct Deadline(Option<Instant>);

impl Deadline {
    fn after(time: Option<Duration>) -> Deadline {
        Deadline(time.and_then(|time| Instant::now().checked_add(time)))
    }

    fn left(self) -> Result<Option<Duration>, Failure> {
        match self.0.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            Some(Duration::ZERO) => Err(Failure::Undecided("time ran out".into())),
            left => Ok(left),
        }
    }
}

fn rejected(reason: impl Into<String>) -> Failure {
    Failure::Rejected(reason.into())
}

fn require(condition: bool, otherwise: &str) -> Result<(), Failure> {
    if condition { Ok(()) } else { Err(rejected(otherwise)) }
}
