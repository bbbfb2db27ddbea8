//! Every verdict here has evidence that the kernel accepts.

mod applets;
mod forgery;
mod least;
mod models;
mod random;
mod reference;

use std::path::Path;

use tribunal_compose::Compose;
use tribunal_ir::evidence::Evidence;
use tribunal_ir::{Task, validate_program};
use tribunal_kernel::{Failure, Limits};
use tribunal_plugin::{Backend, Host, Settings, Unknown};
use tribunal_syntax::Source;

fn judge(task: &Task, evidence: &Evidence) -> Result<(), Failure> {
    tribunal_elaborate::check(task, evidence, &[], Limits::default()).map(drop)
}

fn attempt(task: &Task) -> Result<Evidence, Unknown> {
    let evidence = Compose.decide(task, &Host::new(Settings::default(), None))?;
    assert_eq!(judge(task, &evidence), Ok(()), "{}", task.property.name);
    Ok(evidence)
}

fn decide(task: &Task) -> Evidence {
    attempt(task).unwrap()
}

fn tasks(text: &str) -> Vec<Task> {
    let lowered = tribunal_ctg::lower(&Source::new("test.ctg", text), Path::new(""));
    let program = lowered.unwrap_or_else(|error| panic!("{error:?} in\n{text}")).program;
    assert_eq!(validate_program(&program), Ok(()));
    program.tasks().collect()
}

fn verdicts(tasks: impl IntoIterator<Item = Task>) -> String {
    let verdict = |task: Task| match attempt(&task) {
        Ok(evidence) => format!("{}={}", task.property.name, if evidence.is_proof() { "holds" } else { "violated" }),
        Err(_) => format!("{}=unknown", task.property.name),
    };
    Vec::from_iter(tasks.into_iter().map(verdict)).join(" ")
}
