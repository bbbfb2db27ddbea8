//! The kernel's check of invariants, with real solvers.

mod exact;
mod proofs;
mod sketch;
mod solvers;
mod termination;

use tribunal_cvc5::Cvc5;
use tribunal_ir::Task;
use tribunal_ir::evidence::{Evidence, Invariant};
use tribunal_ir::solver::Solvers;
use tribunal_kernel::{Failure, Limits};
use tribunal_z3::Z3;

fn check_with(task: &Task, invariant: &Invariant, solvers: &[&dyn Solvers]) -> Result<Vec<String>, Failure> {
    tribunal_ir::validate_task(task).unwrap();
    let evidence = Evidence::Invariant(invariant.clone());
    tribunal_elaborate::check(task, &evidence, solvers, Limits::default()).map(|accepted| accepted.solvers)
}

/// Both solvers must agree.
fn check(task: &Task, invariant: &Invariant) -> Result<(), Failure> {
    let verdict = check_with(task, invariant, &[&Z3, &Cvc5]).map(drop);
    assert_eq!(check_with(task, invariant, &[&Cvc5, &Z3]).map(drop), verdict);
    verdict
}

/// Z3's answer to each `check-sat`, from its own reading of the text.
fn run_script(script: &str) -> Vec<String> {
    let output = tribunal_z3::run_script(script).unwrap();
    assert_eq!(output.lines().count(), script.matches("(check-sat)").count(), "{output}");
    output.lines().map(String::from).collect()
}
