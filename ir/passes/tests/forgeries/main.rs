//! Outputs and certificates of passes that each break one rule of the kernel's check.

mod relations;
mod structure;

use tribunal_elaborate::Plain;
use tribunal_ir::{Sort, Task, VarId, text};
use tribunal_kernel::Failure;
use tribunal_kernel::simulation::{Certificate, check_pass};
use tribunal_z3::Z3;

fn tasks(model: &str) -> Vec<Task> {
    text::parse("m.tir", &format!("tir 1\n{model}")).unwrap().tasks().collect()
}

fn check(input: &Task, output: &Task, certificate: &Certificate) -> Result<(), Failure> {
    check_pass(input, output, certificate, &[&Z3], None, &mut Plain).map(drop)
}

#[track_caller]
fn assert_refused(outcome: Result<(), Failure>, because: &str) {
    assert!(outcome.as_ref().is_err_and(|failure| failure.to_string().contains(because)), "{because}: {outcome:?}");
}

fn var(task: &Task, name: &str) -> VarId {
    task.model.terms.variables().iter().find(|(_, variable)| variable.name == name).unwrap().0
}

fn restrict(task: &mut Task, name: &str, lo: i64, hi: i64) {
    task.model.terms.restrict(var(task, name), Sort::Range { lo, hi });
}
