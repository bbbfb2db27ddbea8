//! The obligations of a [`Recurrence`]. Its steps never leave the frame that they start in, so they can be
//! taken again whatever lies below that.

use tribunal_core::evidence::Recurrence;
use tribunal_core::interpreter::Interpreter;
use tribunal_core::{Claim, Id, Sort, Task, TermId, ThreadId, Value};
use tribunal_logic::machine::State;

use super::Execution;
use crate::run::goes_round;
use crate::{Result, named, rejected, require};

pub fn execute<'a>(task: &'a Task, proof: &'a Recurrence) -> Result<Execution<'a>> {
    let (Recurrence { trace, loop_start, terms, set }, model) = (proof, &task.model);
    let Claim::Terminates(places) = &task.property.claim else {
        return Err(rejected("a recurrent set refutes only termination"));
    };
    let (stem, cycle) = trace.steps.split_at_checked(*loop_start).ok_or(rejected("the loop starts too late"))?;
    require(terms.contains(*set) && *terms.sort(*set) == Sort::Bool, "the set is no formula")?;
    let (mut run, interpreter) = (Execution::new(task, terms)?, Interpreter::new(model));
    let replay = || {
        let mut first = interpreter.start(&trace.start)?;
        stem.iter().try_for_each(|step| interpreter.step(&mut first, step))?;
        let mut last = first.clone();
        cycle.iter().try_for_each(|step| interpreter.step(&mut last, step)).map(|()| first)
    };
    let first = replay().map_err(|refusal| rejected(format!("the run does not replay: {refusal}")))?;
    goes_round(task, places, cycle)?;
    let frame = first.threads[ThreadId::new(0)].last().expect("a step follows");
    let (at, set) = (frame.location, run.import(*set));
    let variables = [&model.globals[..], &model.procedure_at(at).locals].concat();
    let mut state = run.machine.entered(model.locations[at].procedure);
    let values = run.machine.forget(&mut state, &variables);
    state.stack[0] = at;
    let inside = run.machine.read(&state, set, &[]);
    let reached = fixed(&mut run, &state, &values, &[&first.globals[..], &frame.locals].concat());
    run.demand(&reached, inside, || "the run does not reach the set".into());
    run.assume(&mut state, inside);
    for step in cycle {
        let rule = &model.rules[step.rule];
        require(state.location() == Some(rule.movers[0].at), "the loop leaves its frame")?;
        let firing = run.machine.fire(&state, rule);
        let chosen = fixed(&mut run, &state, &firing.choices, &step.choices);
        run.demand(&chosen, firing.enabled, || format!("{} may be disabled", named::rule(model, step.rule)));
        state = fixed(&mut run, &firing.next, &firing.choices, &step.choices);
    }
    require(state.location() == Some(at), "the loop does not end where it began")?;
    let again = run.machine.read(&state, set, &[]);
    run.demand(&state, again, || "the loop may leave the set".into());
    Ok(run)
}

/// The part of the state in which the symbols have these values.
fn fixed(run: &mut Execution, state: &State, symbols: &[TermId], values: &[Value]) -> State {
    let (terms, mut state) = (&mut run.machine.terms, state.clone());
    for (symbol, value) in symbols.iter().zip(values) {
        let value = terms.constant(value.clone());
        let same = terms.equal(*symbol, value);
        state.assume(terms, same);
    }
    state
}
