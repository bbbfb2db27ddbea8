//! Random runs of a model, as evidence that may or may not be a violation.

use fastrand::Rng;
use tribunal_ir::evidence::{Evidence, Trace};
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::{Claim, Task};

/// Walks until a state repeats or has no step. For a claim about infinite runs that is a lasso,
/// and for any other a trace, cut short half of the time. `None` if there is no initial state.
pub fn walk(rng: &mut Rng, task: &Task) -> Option<Evidence> {
    let interpreter = Interpreter::new(&task.model);
    let (start, first) = rng.choice(interpreter.initial_states().expect("the model is finite"))?;
    let (mut trace, mut states) = (Trace { start, steps: Vec::new() }, vec![first]);
    let loop_start = loop {
        let successors = interpreter.successors(&states[trace.steps.len()]).expect("the model is finite");
        let Some((step, next)) = rng.choice(successors) else { break trace.steps.len() };
        trace.steps.push(step);
        match states.iter().position(|earlier| *earlier == next) {
            Some(earlier) => break earlier,
            None => states.push(next),
        }
    };
    if matches!(task.property.claim, Claim::Ltl { .. } | Claim::Never(_) | Claim::Delta { .. }) {
        return Some(Evidence::Lasso { trace, loop_start });
    }
    if rng.bool() {
        trace.steps.truncate(rng.usize(..=trace.steps.len()));
    }
    Some(Evidence::Trace(trace))
}
