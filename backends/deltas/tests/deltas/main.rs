//! The backend and the kernel together, with both solvers in this process.

mod firmware;
mod forms;
mod programs;
mod random;
mod rejection;
mod routines;

use std::path::{Path, PathBuf};

use tribunal_cvc5::Cvc5;
use tribunal_deltas::Deltas;
use tribunal_ir::Task;
use tribunal_ir::evidence::Evidence;
use tribunal_ir::solver::Solvers;
use tribunal_kernel::{Failure, Limits};
use tribunal_plugin::{Backend, Host, Settings, Unknown};
use tribunal_syntax::Source;
use tribunal_z3::Z3;

fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples")
}

fn imp(text: &str) -> Vec<Task> {
    tribunal_imp::lower(&Source::new("test.imp", text), &Default::default()).unwrap().program.tasks().collect()
}

fn sd(text: &str, folder: &Path) -> Vec<Task> {
    tribunal_isa::lower(&Source::new("test.sd", text), folder).unwrap().program.tasks().collect()
}

fn check(task: &Task, evidence: &Evidence) -> Result<(), Failure> {
    tribunal_elaborate::check(task, evidence, &[&Cvc5, &Z3], Limits::default()).map(drop)
}

fn decide_with(task: &Task, solver: &(dyn Solvers + Sync)) -> Result<Evidence, Unknown> {
    let evidence = Deltas.decide(task, &Host::new(Settings::default(), Some(solver)))?;
    assert_eq!(check(task, &evidence), Ok(()), "{}", task.property.name);
    Ok(evidence)
}

/// Evidence that the kernel has accepted.
fn decide(task: &Task) -> Result<Evidence, Unknown> {
    decide_with(task, &Z3)
}

/// For each task, the kind of its evidence or the reason why there is none.
fn outcomes(tasks: &[Task]) -> Vec<String> {
    tasks.iter().map(|task| decide(task).map_or_else(|why| why.to_string(), |it| it.kind().into())).collect()
}
