//! The check of an [`Invariant`]: its verification conditions, each refuted by a solver.

mod conditions;
mod flow;
mod solve;
mod symbols;

use std::time::{Duration, Instant};

use tribunal_ir::evidence::Invariant;
use tribunal_ir::smtlib::{Printer, comment};
use tribunal_ir::solver::Solvers;
use tribunal_ir::{Claim, Task, validate_invariant};

use crate::Failure;
use conditions::Conditions;

/// The names of the solvers whose answers the check rests on.
pub(crate) fn check(
    task: &Task,
    invariant: &Invariant,
    solvers: &[&dyn Solvers],
    time: Option<Duration>,
) -> Result<Vec<String>, Failure> {
    let deadline = time.and_then(|time| Instant::now().checked_add(time));
    solve::discharge(&task.model, conditions_of(task, invariant)?, solvers, deadline)
}

/// The conditions under which the invariant proves the task, as an SMT-LIB script in which every
/// `check-sat` must answer `unsat`.
pub fn invariant_queries(task: &Task, invariant: &Invariant) -> Result<String, Failure> {
    let Conditions { mut terms, list, .. } = conditions_of(task, invariant)?;
    let mut script = comment(&format!("`{}` holds if every check below answers unsat.", task.property.name));
    script += "(set-logic ALL)\n";
    let mut printer = Printer::default();
    for condition in list {
        let parts = [condition.premise, terms.not(condition.goal)];
        script += &format!("\n{}", comment(&format!("To refute: {}", condition.fault(&task.model))));
        script += &printer.declarations(&terms, parts);
        let [premise, denial] = parts.map(|part| printer.term(&terms, part));
        script += &format!("(push 1)\n(assert {premise})\n(assert {denial})\n(check-sat)\n(pop 1)\n");
    }
    Ok(script)
}

fn conditions_of(task: &Task, invariant: &Invariant) -> Result<Conditions, Failure> {
    let model = &task.model;
    let Claim::Unreachable(patterns) = &task.property.claim else {
        return Err(Failure::Rejected("an invariant proves only unreachability".into()));
    };
    if model.threads.len() != 1 || model.rules.values().any(|rule| rule.movers.len() != 1 || !rule.spawns.is_empty()) {
        return Err(Failure::Undecided("invariants are checked only for one thread that takes every step".into()));
    }
    validate_invariant(model, invariant).map_err(|errors| Failure::Rejected(errors[0].to_string()))?;
    conditions::generate(&flow::Flow::new(model, invariant)?, patterns)
}
