//! Turns a model of a failed obligation into a run, and lets the interpreter say if it is a violation.

use std::time::{Duration, Instant};

use itertools::Itertools;
use tribunal_ir::evidence::{Binding, Evidence, Step, Trace};
use tribunal_ir::interpreter::{Interpreter, State};
use tribunal_ir::solver::Solver;
use tribunal_ir::symbolic::substitute;
use tribunal_ir::{Claim, Id, Op, Rewriter, Sort, TermId, Terms, ThreadId};

use crate::script::Origin;
use crate::search::{Outcome, Search, Stop};

/// Models are first sought in which no quantifier has more instances than these.
const SMALL_RANGES: [u32; 2] = [3, 8];
/// How far a run is followed beyond the steps that the model gives.
pub const FURTHER_STEPS: usize = 300_000;
const FURTHER_TIME: Duration = Duration::from_millis(150);

impl Search<'_, '_> {
    /// Ends the search if a model of `failure`, which implies the facts of the state `node`, leads
    /// to a violation. The run may come back to what it was at the state `repeated`.
    pub fn try_to_refute(&mut self, node: usize, failure: TermId, repeated: Option<usize>) -> Outcome {
        if self.attempt.contract.is_some() {
            return Ok(());
        }
        self.follow_models(node, failure, repeated)?;
        if self.inexact.is_some() {
            let exact =
                self.machine.terms.and([failure].into_iter().chain(self.attempt.script.cautions.iter().copied()));
            self.follow_models(node, exact, repeated)?;
        }
        Ok(())
    }

    fn follow_models(&mut self, node: usize, failure: TermId, repeated: Option<usize>) -> Outcome {
        let interpreter = Interpreter::new(self.model);
        let small = SMALL_RANGES.map(|most| with_small_ranges(&mut self.machine.terms, failure, most));
        for formula in small.into_iter().chain([failure]).dedup() {
            let Some(mut solver) = self.prover.model(&mut self.machine.terms, formula)? else { continue };
            let run = self.run_to(&interpreter, &mut *solver, node, repeated);
            let claim = &self.task.property.claim;
            self.offer(
                &interpreter,
                run.and_then(|(trace, mark)| violation(&interpreter, claim, trace, mark, FURTHER_STEPS)),
            )?;
        }
        Ok(())
    }

    pub fn offer(&mut self, interpreter: &Interpreter, violation: Option<Evidence>) -> Outcome {
        match violation {
            Some(run) if self.cautions.allow(interpreter, &run) => return Err(Stop::Refuted(Box::new(run))),
            Some(run) => self.inexact = Some(run),
            None => {}
        }
        Ok(())
    }

    /// The steps towards a state for as long as they are real, and how many come before `repeated`.
    fn run_to(
        &self,
        interpreter: &Interpreter,
        solver: &mut dyn Solver,
        mut node: usize,
        repeated: Option<usize>,
    ) -> Option<(Trace, usize)> {
        let (terms, start) = (&self.machine.terms, &self.attempt.start);
        let (mut steps, mut since_mark) = (Vec::new(), 0);
        loop {
            since_mark = if Some(node) == repeated { steps.len() } else { since_mark };
            node = match &self.attempt.script.origins[node] {
                Origin::Start => break,
                Origin::Fired { parent, rule, choices } => {
                    let choices = if choices.is_empty() { Vec::new() } else { solver.values(terms, choices).ok()? };
                    steps.push(Step { rule: *rule, threads: vec![ThreadId::new(0)], choices });
                    *parent
                }
                Origin::Joined { selector, left, right } => {
                    *if solver.values(terms, &[*selector]).ok()?[0].is_true() { left } else { right }
                }
                Origin::Summarised { parent } => {
                    steps.clear();
                    *parent
                }
            };
        }
        steps.reverse();
        let free = interpreter.free_variables();
        let wanted: Option<Vec<_>> =
            free.iter().map(|(_, var)| Some(start.values[self.machine.slot(start, *var)?])).collect();
        let values = solver.values(terms, &wanted?).ok()?;
        let start = free.into_iter().zip(values).map(|((scope, var), value)| Binding { scope, var, value }).collect();
        let mark = steps.len().saturating_sub(since_mark);
        Some((Trace { start, steps }, mark))
    }
}

/// A formula that implies this one, with each bounded quantifier written out.
pub fn with_small_ranges(terms: &mut Terms, formula: TermId, most: u32) -> TermId {
    let mut limits = Vec::new();
    let written_out = Rewriter::default().rewrite(terms, formula, |terms, op, operands| {
        let (Op::ForallIn(var), &[lo, hi, body]) = (op, operands) else { return None };
        let (bound, mut within, mut instances) = (terms.var(*var), Terms::TRUE, Vec::new());
        for offset in 0..=most {
            let (value, less) = match *terms.sort(lo) {
                Sort::BitVec(width) => ([lo, terms.bits(width, offset)], (Op::BvAdd, Op::BvUlt)),
                _ => ([lo, terms.int(offset)], (Op::Add, Op::Lt)),
            };
            let value = terms.apply(less.0, &value);
            let below = terms.apply(less.1, &[value, hi]);
            within = terms.and([within, below]);
            let instance = substitute(terms, body, [(bound, value)]);
            instances.push(terms.implies(within, instance));
        }
        limits.push(terms.not(within));
        Some(terms.and(instances))
    });
    if limits.is_empty() { formula } else { terms.and(limits.into_iter().chain([written_out])) }
}

/// Takes the trace's steps and then so many `further` ones, until the run violates the claim or cannot.
/// Repetition is noticed by comparing with the state after `mark` steps, which moves on.
pub fn violation(
    interpreter: &Interpreter,
    claim: &Claim,
    mut trace: Trace,
    mut mark: usize,
    further: usize,
) -> Option<Evidence> {
    let mut state = interpreter.start(&trace.start).ok()?;
    let (given, rules_at) = (trace.steps.len(), interpreter.model().rules_by_location());
    let (mut marked, started): (Option<State>, _) = (None, Instant::now());
    for taken in 0..given + further {
        match claim {
            Claim::Unreachable(patterns) => {
                if patterns.iter().any(|pattern| matches!(interpreter.find_match(&state, pattern), Ok(Some(_)))) {
                    trace.steps.truncate(taken);
                    return Some(Evidence::Trace(trace));
                }
            }
            Claim::Delta { goal, .. } => {
                let missed =
                    goal.iter().map(|fact| interpreter.holds(&state, &[], fact.term)).find(|met| *met != Ok(true));
                missed?.ok()?;
            }
            _ => return None,
        }
        let is_delta = matches!(claim, Claim::Delta { .. });
        if marked.as_ref() == Some(&state) {
            trace.steps.truncate(taken);
            return is_delta.then_some(Evidence::Lasso { trace, loop_start: mark });
        }
        if taken == mark || taken > given && taken > 2 * mark {
            (marked, mark) = (Some(state.clone()), taken);
        }
        if taken >= given {
            let rules = state.location(ThreadId::new(0)).map_or(&[][..], |at| &rules_at[at]);
            let Some(step) =
                rules.iter().map(|rule| plain_step(interpreter, *rule)).find(|step| is_open(interpreter, &state, step))
            else {
                let has_stopped =
                    interpreter.cut_reason(&state).is_none() && !interpreter.can_move(&state, None).ok()?;
                return (is_delta && has_stopped).then_some(Evidence::Trace(trace));
            };
            (started.elapsed() < FURTHER_TIME).then(|| trace.steps.push(step))?;
        }
        interpreter.step(&mut state, &trace.steps[taken]).ok()?;
    }
    None
}

fn plain_step(interpreter: &Interpreter, rule: tribunal_ir::RuleId) -> Step {
    let model = interpreter.model();
    let choices = model.rules[rule].choices.iter().map(|var| model.terms.variable(*var).sort.default_value());
    Step { rule, threads: vec![ThreadId::new(0)], choices: choices.collect() }
}

fn is_open(interpreter: &Interpreter, state: &State, step: &Step) -> bool {
    interpreter.step(&mut state.clone(), step).is_ok()
}
