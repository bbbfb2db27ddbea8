//! Tells whether an explicit search will never end because counters keep growing, and may end if they are kept near zero.

use std::collections::{BTreeSet, BinaryHeap};

use indexmap::IndexMap;
use tribunal_ir::interpreter::{Interpreter, State};
use tribunal_ir::{Feature, IBig, Model, Task, Value};
use tribunal_passes::{Bounds, Route, free_counters, plan_for_counters};

/// The growth that counts as endless.
const GROWTH: u32 = 100;
const MAX_STATES: usize = 100_000;
const MAX_STATES_WITHOUT_GAIN: usize = 5000;
/// In steps tried.
const EFFORT: u64 = 5_000_000;
const MAX_STEPS_FROM_A_STATE: u64 = 10_000;

pub fn counters_run_away(task: &Task, accepts: &BTreeSet<Feature>) -> bool {
    let decide = || {
        // Tickets need a few threads to grow.
        let route = plan_for_counters(task.clone(), accepts, Bounds::growing().nth(2)?).ok()?;
        let flat = route.stage(route.passes().len() - 1).0;
        let widest = Route::apply(flat.clone(), &[Bounds::growing().last()?.spread()]).ok()?;
        climbs(&flat.model, &widest.task().model)
    };
    decide().unwrap_or(false)
}

/// A search that takes the state with the greatest counter first. The other model must follow each step.
fn climbs(model: &Model, near_zero: &Model) -> Option<bool> {
    let (interpreter, follower, counters) =
        (Interpreter::new(model), Interpreter::new(near_zero), free_counters(model));
    let height = |state: &State| {
        let values = model.globals.iter().zip(&state.globals).filter(|(var, _)| counters.contains(var));
        values.map(|(_, value)| greatest(value)).max().unwrap_or_default()
    };
    let first = interpreter.start(&[]).ok()?;
    let (mut highest, mut idle) = (height(&first), 0);
    let (goal, mut open) = (&highest + GROWTH, BinaryHeap::from([(highest.clone(), 0)]));
    let mut states = IndexMap::from([(first, follower.start(&[]).ok()?)]);
    for _ in 0..EFFORT / steps_from_a_state(model)? {
        let (reached, number) = open.pop()?;
        (highest, idle) = if reached > highest { (reached, 0) } else { (highest, idle + 1) };
        if highest >= goal || idle > MAX_STATES_WITHOUT_GAIN || states.len() > MAX_STATES {
            break;
        }
        for (step, next) in interpreter.successors(states.get_index(number)?.0).ok()? {
            if !states.contains_key(&next) {
                let mut twin = states[number].clone();
                follower.step(&mut twin, &step).ok()?;
                open.push((height(&next), states.len()));
                states.insert(next, twin);
            }
        }
    }
    tracing::debug!("counters climb to {highest} within {} states", states.len());
    Some(highest >= goal)
}

/// `None` if there are too many.
fn steps_from_a_state(model: &Model) -> Option<u64> {
    let mut ways = model.rules.values().map(|rule| {
        rule.choices.iter().try_fold(1u64, |ways, var| ways.checked_mul(model.terms.variable(*var).sort.size()?))
    });
    ways.try_fold(1u64, |sum, ways| sum.checked_add(ways?)).filter(|sum| *sum <= MAX_STEPS_FROM_A_STATE)
}

fn greatest(value: &Value) -> IBig {
    match value {
        Value::Vector(cells) => cells.iter().map(greatest).max().unwrap_or_default(),
        Value::Bits(bits) => bits.signed(),
        other => other.as_int().cloned().unwrap_or_default(),
    }
}
