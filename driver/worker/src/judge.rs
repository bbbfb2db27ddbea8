//! The kernel's worker: it runs the route again, carries the evidence back, and checks it and
//! the passes that it did not come back through.

use std::cell::RefCell;
use std::time::Duration;

use itertools::Itertools;
use tribunal_ir::evidence::Evidence;
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::smtlib::comment;
use tribunal_ir::solver::Solvers;
use tribunal_ir::{Claim, Model, Task};
use tribunal_kernel::{Failure, Limits};
use tribunal_passes::{Carried, CarryError, Pass, Route, Vouched};
use tribunal_protocol::{Checked, Claimed, Judgement, Status, Stop, Trial};

use crate::shorten::shorten;
use crate::transcript::Transcribed;
use crate::{Clock, load_solvers, witness};

/// Passes may shrink a state space, even from infinite to finite. The original gets this many
/// times the states that the backend claims, and then the check moves to the model it saw.
const ORIGINAL_STATES_FACTOR: u64 = 16;
const ORIGINAL_STATES_FLOOR: u64 = 200_000;
/// The check of the passes gets half the time that is left, so that the verdict is in time, and at most this.
const MAX_TIME_FOR_PASSES: Duration = Duration::from_secs(10);
/// Listed states are those of the model that the backend saw. If a pass cannot be checked, the original gets this long.
const MAX_TIME_FOR_ORIGINAL: Duration = Duration::from_secs(2);

pub fn judge(model: Model, trial: Trial, clock: Clock) -> Result<Judgement, Stop> {
    let Trial { property, narration, claimed, states, time, .. } = trial;
    let (task, clock) = (Task { model, property }, clock.at_most(time));
    let route = Route::apply(task, &claimed.passes).map_err(|obstacle| Stop::new(Status::Rejected, obstacle))?;
    // The process is about to end, and taking a large model apart would delay its answer.
    let route = std::mem::ManuallyDrop::new(route);
    let mut carried = route.carry_back(claimed.evidence).map_err(|error| match error {
        CarryError::Malformed => Stop::new(Status::Rejected, error),
        CarryError::LoopDoesNotClose | CarryError::RunGoesOn | CarryError::ProvesNothing => {
            Stop::new(Status::Unknown, error)
        }
    })?;
    let needs_solver = match &carried.evidence {
        Evidence::Exhaustion { .. } | Evidence::States(_) | Evidence::Sequents(_) => false,
        Evidence::Recurrence(_) => true,
        other => other.is_proof(),
    };
    let loaded = load_solvers(if needs_solver { &trial.solvers } else { &[] })?;
    let script = RefCell::new(String::new());
    let transcribed = Vec::from_iter(loaded.iter().map(|solvers| Transcribed { solvers, script: &script }));
    let solvers = transcribed.iter().map(|it| if trial.wants_queries { it as &dyn Solvers } else { it.solvers });
    let solvers = Vec::from_iter(solvers);
    let check = |carried: &Carried, states| {
        let time = clock.left();
        tribunal_elaborate::check(carried.task, &carried.evidence, &solvers, Limits { states, time })
    };

    let (accepted, passes) = match carried.evidence {
        Evidence::States(ref set) => {
            let accepted = match tribunal_elaborate::check_states(carried.task, set, trial.threads, clock.left()) {
                // The interpreter has no limit on numbers.
                Err(Failure::Undecided(_)) if clock.left() != Some(Duration::ZERO) => {
                    let limits = Limits { states, time: clock.left() };
                    tribunal_elaborate::check(carried.task, &Evidence::Exhaustion { states: 0 }, &[], limits)
                }
                checked => checked,
            };
            (accepted, carried.trusted)
        }
        Evidence::Exhaustion { states: claimed_states } if !route.passes().is_empty() => {
            let allowance = claimed_states.saturating_mul(ORIGINAL_STATES_FACTOR).max(ORIGINAL_STATES_FLOOR);
            let mut accepted = check(&carried, states.or(Some(allowance)));
            if matches!(accepted, Err(Failure::Undecided(_))) {
                (carried.task, carried.trusted) = (route.task(), route.passes());
                accepted = check(&carried, states);
            }
            (accepted, route.passes())
        }
        _ => (check(&carried, states), carried.trusted),
    };
    let accepted = accepted.map_err(stop)?;
    assert_eq!(accepted.holds, carried.evidence.is_proof(), "the verdict is the one that the kernel accepted");
    if trial.may_shorten
        && let Some(shorter) = shorten(carried.task, &carried.evidence, clock).map(Evidence::Trace)
        && tribunal_elaborate::check(carried.task, &shorter, &[], Limits { states, time: clock.left() }).is_ok()
    {
        carried.evidence = shorter;
    }
    let late = load_solvers(if needs_solver || carried.trusted.is_empty() { &[] } else { &trial.solvers });
    let late = late.unwrap_or_default();
    let left = clock.left().map_or(MAX_TIME_FOR_PASSES, |left| MAX_TIME_FOR_PASSES.min(left / 2));
    let solvers = Vec::from_iter(loaded.iter().chain(&late).map(|solvers| solvers as &dyn Solvers));
    let vouched = match carried.evidence {
        // A certificate says that a pass loses no run, and not that it adds none.
        Evidence::Recurrence(_) => Ok(Vouched {
            trusted: carried.trusted.iter().map(|pass| (*pass, String::new())).collect(),
            solvers: Vec::new(),
        }),
        _ => route.vouch(carried.trusted.len(), &solvers, Some(left), &mut tribunal_elaborate::Batches::default()),
    };
    let mut vouched = vouched.map_err(|fault| Stop::new(Status::Rejected, fault))?;
    if let (Evidence::States(_), Some(states)) = (&carried.evidence, carried.evidence.exhausted()) {
        let plain = Evidence::Exhaustion { states };
        let time = Some(clock.left().map_or(MAX_TIME_FOR_ORIGINAL, |left| MAX_TIME_FOR_ORIGINAL.min(left / 4)));
        let on_original = || {
            tribunal_elaborate::check(
                route.original(),
                &plain,
                &[],
                Limits { states: Some(ORIGINAL_STATES_FLOOR), time },
            )
        };
        let may_be_finite = !route.passes().iter().any(|pass| matches!(pass, Pass::BoundSpread(_)));
        if !vouched.trusted.is_empty() && may_be_finite && states <= ORIGINAL_STATES_FLOOR && on_original().is_ok() {
            vouched = Vouched::default();
        }
        if !trial.wants_states {
            carried.evidence = plain;
        }
    }
    let checked = Checked {
        solvers: accepted.solvers.into_iter().chain(vouched.solvers).unique().collect(),
        trusted_passes: vouched.trusted.into_iter().map(|(pass, _)| pass).collect(),
    };
    let queries = match &carried.evidence {
        Evidence::Invariant(proof) if trial.wants_queries => {
            Some(tribunal_elaborate::invariant_queries(carried.task, proof).map_err(stop)?)
        }
        _ if script.borrow().is_empty() => None,
        _ => {
            let heading =
                comment(&format!("The proof of `{}` rests on these being unsat.", carried.task.property.name));
            Some(format!("{heading}(set-logic ALL)\n{}", script.borrow()))
        }
    };
    // It speaks of the original's rules and terms.
    let narration = if passes.is_empty() { narration } else { Default::default() };
    let witness = witness(carried.task, &narration, &carried.evidence);
    let matched = matched(carried.task, &carried.evidence).unwrap_or_default();
    Ok(Judgement {
        claimed: Claimed { passes: passes.to_vec(), evidence: carried.evidence },
        checked,
        witness,
        queries,
        matched,
    })
}

/// The positions of the patterns that a run's last state matches.
fn matched(task: &Task, evidence: &Evidence) -> Option<Vec<usize>> {
    let (Claim::Unreachable(patterns), Some(trace)) = (&task.property.claim, evidence.trace()) else { return None };
    if patterns.len() == 1 {
        return Some(vec![0]);
    }
    let interpreter = Interpreter::new(&task.model);
    let mut state = interpreter.start(&trace.start).ok()?;
    trace.steps.iter().try_for_each(|step| interpreter.step(&mut state, step)).ok()?;
    Some(
        (0..patterns.len())
            .filter(|at| matches!(interpreter.find_match(&state, &patterns[*at]), Ok(Some(_))))
            .collect(),
    )
}

fn stop(failure: Failure) -> Stop {
    match failure {
        Failure::Rejected(reason) => Stop::new(Status::Rejected, reason),
        Failure::Undecided(reason) => Stop::new(Status::Unknown, reason),
    }
}
