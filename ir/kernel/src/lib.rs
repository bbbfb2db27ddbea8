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

use tribunal_core::evidence::{DeltaProof, Invariant, Ranking, Recurrence, SequentProof, StateSet, Trace};
use tribunal_core::interpreter::Stuck;
use tribunal_core::{EvalError, Task, Terms};
use tribunal_logic::reduction::Simplifier;
use tribunal_logic::solver::Solvers;

pub use cover::{Budget, Closure, Hints, Match, States, matchings};
pub use exhaustion::listed::Finder;
pub use judge::{Advisor, Instance, Judge, Obligation};
pub use run::{check_run, loop_essence};
pub use sequents::Note;

/// What the kernel reads of each kind of evidence.
pub enum Exhibit<'a> {
    /// With the start of its loop, if it is a lasso.
    Run(&'a Trace, Option<usize>),
    Recurrence(&'a Recurrence),
    /// The kernel searches by itself.
    Exhaustion,
    /// With the number of threads to check them on.
    States(&'a StateSet, &'a Finder<'a>, usize),
    /// With one who is told how each sequent follows.
    Sequents(&'a SequentProof, &'a mut dyn FnMut(Note)),
    /// The advisor states it.
    Cover,
    Invariant(&'a Invariant),
    Ranking(&'a Ranking),
    /// With what rewrites the terms of its states.
    DeltaProof(&'a DeltaProof, Simplifier),
}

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
    /// Whether the property is shown to hold, and not to be violated.
    pub holds: bool,
    /// The solvers whose answers the check rests on.
    pub solvers: Vec<String>,
}

/// Checks evidence against a task that has passed the validator. It accepts only what is true, as long as the advisor
/// only adds to the arena that it is given, and shows the judge no other.
pub fn check(task: &Task, it: Exhibit, solvers: Panel, limits: Limits, advisor: &mut dyn Advisor) -> Result<Accepted> {
    let (holds, deadline) = (!matches!(it, Exhibit::Run(..) | Exhibit::Recurrence(_)), Deadline::after(limits.time));
    let judge = &mut Judge::new(solvers, deadline);
    match it {
        Exhibit::Run(trace, loop_start) => check_run(task, trace, loop_start),
        Exhibit::Recurrence(proof) => sequential::recurrence::execute(task, proof)?.prove(judge, advisor),
        Exhibit::Exhaustion => exhaustion::search::check(task, limits.states, deadline),
        Exhibit::States(set, finder, threads) => exhaustion::listed::check(task, set, finder, threads, deadline),
        Exhibit::Sequents(proof, reader) => sequents::check(task, proof, deadline, reader),
        Exhibit::Cover => cover::check(task, judge, advisor),
        Exhibit::Invariant(proof) => sequential::invariant::execute(task, proof)?.prove(judge, advisor),
        Exhibit::Ranking(proof) => sequential::ranking::check(task, proof, judge, advisor),
        Exhibit::DeltaProof(proof, rule) => sequential::delta::execute(task, proof, rule)?.prove(judge, advisor),
    }?;
    Ok(Accepted { holds, solvers: judge.witnesses() })
}

/// What must be shown for the invariant to prove the task.
pub fn invariant_obligations(task: &Task, invariant: &Invariant) -> Result<(Terms, Vec<Obligation>)> {
    sequential::invariant::execute(task, invariant).map(|run| (run.machine.terms, run.obligations))
}

type Result<T = ()> = std::result::Result<T, Failure>;
/// The solvers that a check may ask.
type Panel<'a> = &'a [&'a dyn Solvers];

#[derive(Clone, Copy)]
struct Deadline(Option<Instant>);

impl Deadline {
    fn after(time: Option<Duration>) -> Deadline {
        Deadline(time.and_then(|time| Instant::now().checked_add(time)))
    }

    fn left(self) -> Result<Option<Duration>> {
        match self.0.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            Some(Duration::ZERO) => Err(Failure::Undecided("time ran out".into())),
            left => Ok(left),
        }
    }
}

fn rejected(reason: impl Into<String>) -> Failure {
    Failure::Rejected(reason.into())
}

fn undecided(reason: impl Into<String>) -> Failure {
    Failure::Undecided(reason.into())
}

fn require(condition: bool, otherwise: &str) -> Result {
    if condition { Ok(()) } else { Err(rejected(otherwise)) }
}

/// Takes the reason for a cut that a run has reached, if it has.
fn require_modelled(cut: Option<&str>) -> Result {
    cut.map_or(Ok(()), |reason| Err(rejected(format!("a run leaves what is modelled: {reason}"))))
}

fn grouped<K: Eq + std::hash::Hash, V>(pairs: impl Iterator<Item = (K, V)>) -> rustc_hash::FxHashMap<K, Vec<V>> {
    itertools::Itertools::into_group_map(pairs).into_iter().collect()
}
