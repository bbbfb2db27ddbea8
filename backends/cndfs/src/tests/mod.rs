//! The backend against the interpreter and the kernel, neither of which shares code with it.

mod fairness;
mod limits;
mod protocols;
mod random;
mod reductions;

use tribunal_ir::Task;
use tribunal_ir::evidence::Evidence;
use tribunal_kernel::Failure;
use tribunal_plugin::{Backend, Host, Settings, Unknown};

use crate::Cndfs;
use crate::tuning::Tuning;

/// Reduces, compiles and lists its states at once, with no walks to guess the layout from.
const EAGER: Cndfs =
    Cndfs { tuning: Tuning { patience: (0, 0), walk: 0, sample: 60, least_listed: 0, ..Tuning::DEFAULT } };

fn host(change: impl FnOnce(&mut Settings)) -> Host<'static> {
    let mut settings = Settings::default();
    change(&mut settings);
    Host::new(settings, None)
}

/// Decides the task, and has the kernel replay any violation and check any states that are listed.
fn decide(backend: &Cndfs, task: &Task, host: &Host) -> Result<Evidence, Unknown> {
    let evidence = backend.decide(task, host)?;
    if !matches!(evidence, Evidence::Exhaustion { .. }) {
        let checked = tribunal_elaborate::check(task, &evidence, &[], Default::default());
        assert!(checked.is_ok(), "{checked:?} for {:?}", evidence.trace());
    }
    Ok(evidence)
}

fn task(text: &str) -> Task {
    let program = tribunal_ir::text::parse("m.tir", &format!("tir 1\nfiles (\"m.imp\")\n{text}")).unwrap();
    tribunal_ir::validate_program(&program).unwrap();
    program.tasks().next().unwrap()
}

/// By the kernel's own search, with the interpreter.
fn holds(task: &Task) -> bool {
    match tribunal_elaborate::check(task, &Evidence::Exhaustion { states: 0 }, &[], Default::default()) {
        Err(Failure::Undecided(reason)) => panic!("{reason}"),
        checked => checked.is_ok(),
    }
}
