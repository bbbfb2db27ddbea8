//! The check of a [`DeltaProof`]: each inference is taken again, and solvers refute its failure.

mod replay;
mod solve;

use std::time::{Duration, Instant};

use tribunal_ir::evidence::DeltaProof;
use tribunal_ir::solver::Solvers;
use tribunal_ir::symbolic::{Machine, substitute};
use tribunal_ir::{Claim, Task};

use crate::Failure;
use replay::Replay;
use solve::Panel;

/// The names of the solvers whose answers the check rests on.
pub(crate) fn check(
    task: &Task,
    proof: &DeltaProof,
    solvers: &[&dyn Solvers],
    time: Option<Duration>,
) -> Result<Vec<String>, Failure> {
    let lemmas = match &task.property.claim {
        Claim::Delta { lemmas, .. } => &lemmas[..],
        Claim::Unreachable(_) => &[],
        _ => return Err(rejected("a delta-proof proves only state deltas and unreachability")),
    };
    let mut machine = Machine::new(&task.model).ok_or_else(|| {
        Failure::Undecided("delta-proofs are checked only for one thread that takes every step".into())
    })?;
    let (own, given) = (task.model.terms.variables(), proof.terms.variables());
    let has_variables = own.iter().all(|(var, variable)| given.get(var).is_some_and(|copy| copy.sort == variable.sort));
    require(has_variables, "it does not have the model's variables")?;
    let (last, earlier) = proof.derivations.split_last().ok_or_else(|| rejected("it has no derivation"))?;
    let is_ordered = last.contract.is_none() && earlier.iter().all(|derivation| derivation.contract.is_some());
    require(is_ordered, "its last derivation, and no other, must prove the claim")?;

    let mut panel = Panel::new(solvers, time.and_then(|time| Instant::now().checked_add(time)));
    for position in &proof.lemmas {
        let lemma = lemmas.get(*position).ok_or_else(|| rejected("it uses a lemma that does not exist"))?;
        let statement = substitute(&mut machine.terms, lemma.term, []);
        panel.prove(&mut machine.terms, &[], statement, &|| format!("the lemma `{}` is false", lemma.name))?;
        panel.lemmas.push(statement);
    }
    for position in 0..proof.derivations.len() {
        Replay::check(task, proof, position, &mut machine, &mut panel)?;
    }
    Ok(panel.witnesses())
}

fn rejected(reason: impl Into<String>) -> Failure {
    Failure::Rejected(reason.into())
}

fn require(condition: bool, otherwise: &str) -> Result<(), Failure> {
    if condition { Ok(()) } else { Err(rejected(otherwise)) }
}
