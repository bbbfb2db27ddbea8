//! Tells whether an explicit search will never end because counters keep growing.

use std::collections::{BTreeSet, BinaryHeap};

use indexmap::IndexSet;
use tribunal_ir::interpreter::{Interpreter, State};
use tribunal_ir::{Feature, IBig, Model, Task, Value};
use tribunal_passes::{Bounds, free_counters, plan_for_counters};

/// The growth that counts as endless.
const GROWTH: u32 = 100;
const MAX_STATES_WITHOUT_GAIN: usize = 5000;
/// In rules tried.
const EFFORT: usize = 5_000_000;

pub fn counters_run_away(task: &Task, accepts: &BTreeSet<Feature>) -> bool {
    // Tickets need a few threads to grow.
    let route = Bounds::growing().nth(2).and_then(|bounds| plan_for_counters(task.clone(), accepts, bounds).ok());
    route.and_then(|route| climbs(&route.stage(route.passes().len() - 1).0.model)).unwrap_or(false)
}

/// A search that takes the state with the greatest counter first.
fn climbs(model: &Model) -> Option<bool> {
    let (interpreter, counters) = (Interpreter::new(model), free_counters(model));
    let height = |state: &State| {
        let values = model.globals.iter().zip(&state.globals).filter(|(var, _)| counters.contains(var));
        values.map(|(_, value)| greatest(value)).max().unwrap_or_default()
    };
    let mut states = IndexSet::from([interpreter.initial_states().ok()?.into_iter().next()?.1]);
    let (mut highest, mut idle) = (height(&states[0]), 0);
    let (goal, mut open) = (&highest + GROWTH, BinaryHeap::from([(highest.clone(), 0)]));
    for _ in 0..EFFORT / model.rules.len().max(1) {
        let (reached, number) = open.pop()?;
        (highest, idle) = if reached > highest { (reached, 0) } else { (highest, idle + 1) };
        if highest >= goal || idle > MAX_STATES_WITHOUT_GAIN {
            break;
        }
        for (_, next) in interpreter.successors(&states[number]).ok()? {
            let (height, (number, is_new)) = (height(&next), states.insert_full(next));
            open.extend(is_new.then_some((height, number)));
        }
    }
    tracing::debug!("counters climb to {highest} within {} states", states.len());
    Some(highest >= goal)
}

fn greatest(value: &Value) -> IBig {
    match value {
        Value::Vector(cells) => cells.iter().map(greatest).max().unwrap_or_default(),
        Value::Bits(bits) => bits.signed(),
        other => other.as_int().cloned().unwrap_or_default(),
    }
}
