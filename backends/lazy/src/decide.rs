//! One run, from the task to its evidence.

use tracing::debug;
use tribunal_ir::evidence::Evidence;
use tribunal_ir::{Model, Pattern};

use crate::blocks::{self, Case, Graph, Sliced};
use crate::context::{Context, Result, Stop};
use crate::lower::{self, Vocabulary};
use crate::schedule::{Outcome, Schedule};
use crate::{proof, trace};

/// The work given to the automaton as the model has it, before its control flow is recovered. Its
/// proofs read better.
const HEAD_START: u64 = 40_000;
/// Afterwards, the split automaton gets this many turns for each of its.
const SPLIT_TURNS: u64 = 4;
const TURN: u64 = 20_000;

pub fn decide(cx: &mut Context, model: &Model, patterns: &[Pattern]) -> Result<Evidence> {
    let (mut graph, vocabulary) = lower::lower(cx, model, patterns)?;
    let points = 0..graph.points.len();
    blocks::reduce(cx, &mut graph, points)?;
    let whole = blocks::slice(cx, &graph);
    let mut first = Schedule::new(cx, &whole.automaton);
    let conclude = |cx: &mut Context, graph: &Graph, sliced: &Sliced, cases: &[Case], outcome| {
        evidence(cx, (model, &vocabulary), graph, (&whole, sliced), cases, outcome)
    };
    if let Some(outcome) = first.run(cx, HEAD_START)? {
        return conclude(cx, &graph, &whole, &[], outcome);
    }
    if let Some(cases) = optional(blocks::split(cx, &mut graph, &whole))?.flatten() {
        debug!(cases = cases.len(), "split");
        let split = blocks::slice(cx, &graph);
        let mut second = Schedule::new(cx, &split.automaton);
        while let Some(progress) = optional(second.run(cx, SPLIT_TURNS * TURN))? {
            if let Some(outcome) = progress {
                match optional(conclude(cx, &graph, &split, &cases, outcome))? {
                    Some(evidence) => return Ok(evidence),
                    None => break,
                }
            }
            if first.work() < HEAD_START + second.work() / SPLIT_TURNS
                && let Some(outcome) = optional(first.run(cx, TURN))?.flatten()
            {
                return conclude(cx, &graph, &whole, &[], outcome);
            }
        }
    }
    loop {
        if let Some(outcome) = first.run(cx, TURN)? {
            return conclude(cx, &graph, &whole, &[], outcome);
        }
    }
}

/// Lets the run go on without something that has failed.
fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(stop @ Stop::Run(_)) => Err(stop),
        Err(stop) => {
            debug!(?stop, "going on without");
            Ok(None)
        }
    }
}

/// `cases` is empty if the outcome is about the whole automaton.
fn evidence(
    cx: &mut Context,
    (model, vocabulary): (&Model, &Vocabulary),
    graph: &Graph,
    (whole, sliced): (&Sliced, &Sliced),
    cases: &[Case],
    outcome: Outcome,
) -> Result<Evidence> {
    Ok(match outcome {
        Outcome::Violated(derivation) => Evidence::Trace(trace::trace(cx, graph, sliced, &derivation)?),
        Outcome::Safe(lemmas) => {
            let mut labels = proof::labels(cx, sliced, lemmas)?;
            if !std::ptr::eq(whole, sliced) {
                labels = proof::join_cases(cx, graph, whole, cases, labels)?;
            }
            Evidence::Invariant(proof::state(cx, model, graph, vocabulary, &labels))
        }
    })
}
