//! Symbolic backward reachability for any number of threads.
//!
//! `search` has the algorithm, over any `domain`: `counters` for nets, `threads` for multisets of
//! threads under constraints, `trees` for those that hold terms, and `indexed` for arrays of processes.
//! `multisets` has what the last three share. `schedule` runs the search with and without widening,
//! beside a forward run.

mod counters;
mod domain;
mod indexed;
mod multisets;
mod pruning;
mod schedule;
mod search;
mod store;
mod threads;
mod trees;
mod unrolled;

use tribunal_ir::evidence::{Evidence, Trace};
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::view::{Net, Rewriting};
use tribunal_ir::{Feature, Shape, Task};
use tribunal_plugin::{Backend, Capabilities, Host, Unknown};

use counters::Counters;
use indexed::Indexed;
use threads::Threads;
use trees::Trees;
use unrolled::unrolled;

pub struct Prestar;

impl Backend for Prestar {
    fn describe(&self) -> Capabilities {
        use Feature::*;
        let accepts = [
            Threads,
            Spawning,
            Integers,
            BitVectors,
            Names,
            Vectors,
            Arrays,
            Nonlinear,
            Quantifiers,
            Reals,
            Terms,
            Unreachability,
        ];
        Capabilities::new("prestar", "symbolic backward reachability for any number of threads", accepts)
            .using_solver()
            .taking_tasks_as_written()
    }

    fn decide(&self, task: &Task, host: &Host) -> Result<Evidence, Unknown> {
        if let Some(net) = Net::of(task) {
            return schedule::decide(Counters::new(&task.model, &net), host);
        }
        let view = Rewriting::of(task).map_err(Unknown::Unsupported)?;
        let shape = Shape::of(&task.model, Some(&task.property));
        let search = |view| match indexed::applies(&shape, &view) {
            _ if shape.has(Feature::Terms) => schedule::decide(Trees::new(view)?, host),
            true => schedule::decide(Indexed::new(view, host)?, host),
            false if shape.has(Feature::Reals) => {
                Err(Unknown::Unsupported("it takes reals only with linear arithmetic and unbounded arrays".into()))
            }
            false => {
                let view = if shape.has(Feature::Quantifiers) { unrolled(view) } else { Some(view) };
                let reason = "it takes long quantifiers only with linear arithmetic and unbounded arrays";
                schedule::decide(Threads::new(view.ok_or_else(|| Unknown::Unsupported(reason.into()))?, host)?, host)
            }
        };
        // A proof must rule out the cuts too, but a run to one violates nothing.
        let evidence = search(Rewriting { bad: [&view.bad[..], &view.cuts].concat(), ..view.clone() })?;
        let Some(reason) = evidence.trace().and_then(|trace| cut_reason(task, trace)) else { return Ok(evidence) };
        let violation = Some(search(view)?).filter(|evidence| !evidence.is_proof());
        violation.ok_or_else(|| Unknown::gave_up(format!("a run leaves what is modelled: {reason}")))
    }
}

/// Why the model does not say how the run goes on, if it does not.
fn cut_reason<'t>(task: &'t Task, trace: &Trace) -> Option<&'t str> {
    let interpreter = Interpreter::new(&task.model);
    let mut state = interpreter.start(&trace.start).ok()?;
    trace.steps.iter().try_for_each(|step| interpreter.step(&mut state, step)).ok()?;
    interpreter.cut_reason(&state)
}

tribunal_plugin::export_backend!(Prestar);
