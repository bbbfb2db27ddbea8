//! A run's visits to the heads.

use itertools::Itertools;
use tribunal_ir::evidence::Trace;
use tribunal_ir::interpreter::{Interpreter, State};
use tribunal_ir::{Id, LocationId, Model, TermId, Terms, ThreadId, Value};
use tribunal_symbolic::Valuation;

use super::heads::Loop;
use super::measures::Sample;
use crate::context::{Result, Stop};

/// Of a long run, only so many pairs of visits to a head are kept.
const MAX_SAMPLES: usize = 24;

pub struct Visit {
    /// How many steps come before it.
    pub position: usize,
    pub at: LocationId,
    /// The globals and the top frame's locals.
    pub values: Vec<Value>,
    head: usize,
    depth: usize,
    /// The visit that its measures are compared with.
    previous: Option<usize>,
}

pub struct Visits {
    all: Vec<Visit>,
    /// For each head, the variables whose values a visit has.
    variables: Vec<Vec<TermId>>,
    pub last: State,
    steps: usize,
}

impl Visits {
    pub fn of(model: &Model, terms: &mut Terms, loops: &[Loop], trace: &Trace) -> Result<Visits> {
        let (interpreter, failed) =
            (Interpreter::new(model), |refusal| Stop::Failed(format!("a run fails: {refusal}")));
        let (mut state, mut all) = (interpreter.start(&trace.start).map_err(failed)?, Vec::<Visit>::new());
        let mut heads = model.locations.map(|_| None);
        loops.iter().enumerate().for_each(|(position, it)| heads[it.head] = Some(position));
        // The visits that frames still remember, in order.
        let mut remembered: Vec<usize> = Vec::new();
        for position in 0..=trace.steps.len() {
            let stack = &state.threads[ThreadId::new(0)];
            remembered.truncate(remembered.partition_point(|visit| all[*visit].depth <= stack.len()));
            if let Some((frame, head)) = stack.last().and_then(|frame| Some((frame, heads[frame.location]?))) {
                let previous = remembered.iter().copied().rfind(|visit| all[*visit].head <= head);
                let previous = previous.filter(|visit| all[*visit].head == head);
                let values = [&state.globals[..], &frame.locals].concat();
                remembered.push(all.len());
                all.push(Visit { position, at: frame.location, values, head, depth: stack.len(), previous });
            }
            trace.steps.get(position).map_or(Ok(()), |step| interpreter.step(&mut state, step)).map_err(failed)?;
        }
        let variables = loops.iter().map(|it| variables(model, terms, it.head)).collect();
        Ok(Visits { all, variables, last: state, steps: trace.steps.len() })
    }

    /// The head at which the run ends, and the rounds of its loop that led there, the latest first.
    pub fn rounds(&self) -> Option<(usize, Vec<&Visit>)> {
        let last = self.all.last().filter(|visit| visit.position == self.steps)?;
        let earlier = std::iter::successors(Some(last), |visit| Some(&self.all[visit.previous?]));
        Some((last.head, earlier.skip(1).collect()))
    }

    /// Whether the run ends in the very state of this earlier visit.
    pub fn is_repeated(&self, visit: &Visit) -> bool {
        self.all.last().is_some_and(|last| last.depth == visit.depth && last.values == visit.values)
    }

    pub fn samples(&self) -> impl Iterator<Item = (usize, Sample)> {
        let pairs = self.all.iter().rev().filter_map(|after| Some((&self.all[after.previous?], after)));
        let by_head = pairs.into_group_map_by(|pair| pair.0.head).into_iter().sorted_by_key(|it| it.0);
        by_head.flat_map(|(_, pairs)| pairs.into_iter().take(MAX_SAMPLES)).map(|(before, after)| {
            let state =
                |it: &Visit| Valuation::from_iter(self.variables[it.head].iter().copied().zip(it.values.clone()));
            (before.head, [state(before), state(after)])
        })
    }
}

/// The globals, and the locals of a frame at this location.
pub fn variables(model: &Model, terms: &mut Terms, at: LocationId) -> Vec<TermId> {
    let mut variables = model.globals.iter().map(|var| terms.var(*var)).collect_vec();
    variables.extend(model.procedure_at(at).locals.iter().map(|var| terms.local(*var)));
    variables
}
