//! Evidence written out for small models. Each forgery breaks one rule of its check, and no other.

mod covers;
mod deltas;
mod runs;
mod sequents;
mod states;
mod termination;

use tribunal_ir::evidence::{Evidence, Step, Trace};
use tribunal_ir::{Id, RuleId, Task, ThreadId, text};
use tribunal_kernel::{Failure, Limits};
use tribunal_z3::Z3;

/// Whether the property is shown to hold.
type Verdict = Result<bool, Failure>;

fn task(model: &str) -> Task {
    text::parse("m.tir", &format!("tir 1\n{model}")).unwrap().tasks().next().unwrap()
}

fn judge(task: &Task, evidence: Evidence) -> Verdict {
    tribunal_elaborate::check(task, &evidence, &[&Z3], Limits::default()).map(|accepted| accepted.holds)
}

#[track_caller]
fn assert_refused(verdict: Verdict, because: &str) {
    assert!(verdict.as_ref().is_err_and(|failure| failure.to_string().contains(because)), "{because}: {verdict:?}");
}

/// The first thread takes each rule that needs one. No rule has a choice.
fn trace(task: &Task, rules: &[usize]) -> Trace {
    let step = |rule: RuleId| {
        let threads = vec![ThreadId::new(0); task.model.rules[rule].movers.len()];
        Step { rule, threads, choices: Vec::new() }
    };
    Trace { start: Vec::new(), steps: rules.iter().map(|rule| step(RuleId::new(*rule))).collect() }
}
