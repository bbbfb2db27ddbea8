//! Verdicts by plain search.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use tribunal_ir::evidence::Evidence;
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::{Claim, Program, System, Task, validate_program};
use tribunal_kernel::{Failure, Limits};
use tribunal_promela::Options;
use tribunal_syntax::Source;

const MAX_STATES: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Holds,
    Violated,
    /// A cut is reached, or there are too many states.
    Unknown,
}

pub fn lower(text: &str, options: &Options) -> Program {
    let source = Source::new("model.pml", text);
    let lowered = tribunal_promela::lower(&source, Path::new(""), options).unwrap_or_else(|error| {
        panic!("{error}, at {:?} of\n{text}", error.range.clone().map(|range| source.span(range.start)))
    });
    validate_program(&lowered.program).unwrap_or_else(|faults| panic!("{}, in\n{text}", faults[0]));
    lowered.program
}

pub fn verdicts(program: &Program) -> BTreeMap<String, Verdict> {
    let mut verdicts = BTreeMap::new();
    for system in &program.systems {
        let (is_complete, violated) = explore(system);
        for (property, is_violated) in system.properties.iter().zip(violated) {
            let verdict = match property.claim {
                _ if is_violated => Verdict::Violated,
                _ if !is_complete => Verdict::Unknown,
                Claim::Unreachable(_) | Claim::DeadlockFree => Verdict::Holds,
                _ => temporal(&Task { model: system.model.clone(), property: property.clone() }),
            };
            verdicts.insert(property.name.clone(), verdict);
        }
    }
    verdicts
}

/// Whether all states were seen, and for each property whether one of them violates it.
fn explore(system: &System) -> (bool, Vec<bool>) {
    let interpreter = Interpreter::new(&system.model);
    let mut pending = vec![interpreter.start(&[]).unwrap()];
    let (mut seen, mut violated) = (HashSet::<_>::from_iter(pending.clone()), vec![false; system.properties.len()]);
    let mut is_complete = true;
    while let Some(state) = pending.pop() {
        if seen.len() > MAX_STATES || interpreter.cut_reason(&state).is_some() {
            is_complete = false;
            continue;
        }
        let successors = interpreter.successors(&state).unwrap();
        for (property, is_violated) in system.properties.iter().zip(&mut violated) {
            *is_violated |= match &property.claim {
                Claim::Unreachable(bad) => bad.iter().any(|it| interpreter.find_match(&state, it).unwrap().is_some()),
                Claim::DeadlockFree => successors.is_empty() && !interpreter.has_finished(&state),
                _ => false,
            };
        }
        pending.extend(successors.into_iter().map(|(_, next)| next).filter(|next| seen.insert(next.clone())));
    }
    (is_complete, violated)
}

fn temporal(task: &Task) -> Verdict {
    match tribunal_elaborate::check(task, &Evidence::Exhaustion { states: 0 }, &[], Limits::default()) {
        Ok(_) => Verdict::Holds,
        Err(Failure::Rejected(_)) => Verdict::Violated,
        Err(Failure::Undecided(reason)) => panic!("{reason}"),
    }
}
