//! Termination, and state deltas, by safety checks (Cook, Podelski and Rybalchenko, PLDI 2006; Cook, See and
//! Zuleger, TACAS 2013).
//!
//! Each loop has a head with measures, at first none. The backend's own search is asked whether they fall from
//! each visit to the next. If so, its invariants are those that the measures rest on. If not, its run has a
//! cycle: either that can go round for ever, or the measures are fitted to it and the search runs again.

mod heads;
mod measures;
mod recurrence;
mod visits;

use itertools::Itertools;
use tracing::debug;
use tribunal_ir::evidence::{Evidence, Head, Ranking, Trace};
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::logic::watch::watch;
use tribunal_ir::{Claim, Task, TermId, Terms};
use tribunal_plugin::Unknown;

use crate::context::{Context, Result, Stop};
use heads::Loop;
use measures::{Candidates, Sample};
use visits::Visits;

const FIRST_ALLOWANCE: u64 = 400_000;
const MAX_ATTEMPTS: usize = 4;
const MAX_SLACK: u32 = 63;
/// How many of a head's earlier visits are tried as the start of an endless loop.
const MAX_ROUNDS: usize = 3;

/// Decides whether a task's bad states are reachable, with no more work than its context allows.
pub type Safety<'a> = &'a dyn Fn(&mut Context, &Task) -> Result<Evidence>;

/// One line of guesses.
#[derive(Clone)]
struct Attempt {
    heads: Vec<Head>,
    /// For each head, pairs of successive visits.
    samples: Vec<Vec<Sample>>,
    /// Measures that the search could neither prove nor refute in another attempt.
    banned: Vec<TermId>,
    latest: Option<usize>,
    /// It only counts visits, as in k-liveness (Claessen and Sörensson, FMCAD 2012).
    counts: bool,
    allowance: u64,
    spent: u64,
}

struct Prover<'a> {
    task: &'a Task,
    safety: Safety<'a>,
    /// The model's arena, with the measures.
    terms: Terms,
    loops: Vec<Loop>,
    candidates: Vec<Option<Candidates>>,
    attempts: Vec<Attempt>,
}

pub fn decide(cx: &mut Context, task: &Task, safety: Safety) -> Result<Evidence> {
    let places = if let Claim::Terminates(places) = &task.property.claim { &places[..] } else { &[] };
    let (mut terms, loops) = (task.model.terms.clone(), heads::loops(&task.model, places));
    let heads = loops.iter().map(|it| Head { at: it.head, measures: it.hinted(&task.model, &mut terms), slack: 0 });
    let first = Attempt {
        heads: heads.collect(),
        samples: vec![Vec::new(); loops.len()],
        banned: Vec::new(),
        latest: None,
        counts: false,
        allowance: FIRST_ALLOWANCE,
        spent: 0,
    };
    let mut attempts = Vec::from_iter((!places.is_empty()).then(|| Attempt { counts: true, ..first.clone() }));
    attempts.push(first);
    let mut prover = Prover { task, safety, terms, candidates: loops.iter().map(|_| None).collect(), loops, attempts };
    loop {
        let behind = prover.attempts.iter().position_min_by_key(|attempt| attempt.spent).expect("one is left");
        let (mut attempt, before) = (prover.attempts.remove(behind), cx.work);
        match prover.advance(cx, &mut attempt) {
            Ok(Some(evidence)) => return Ok(evidence),
            Ok(None) => prover.attempts.push(Attempt { spent: attempt.spent + cx.work - before, ..attempt }),
            Err(Stop::Failed(reason)) if !prover.attempts.is_empty() => debug!(reason, "dropped an attempt"),
            Err(stop) => return Err(stop),
        }
    }
}

impl Prover<'_> {
    fn advance(&mut self, cx: &mut Context, attempt: &mut Attempt) -> Result<Option<Evidence>> {
        let watched =
            watch(self.task, &self.terms, &attempt.heads).map_err(|it| Stop::Run(Unknown::Unsupported(it)))?;
        // With no other attempt to turn to, it would only start again.
        let is_alone = self.attempts.is_empty() && attempt.latest.is_none();
        cx.restart(Terms::with_variables_of(&watched.model.terms), if is_alone { u64::MAX } else { attempt.allowance });
        match (self.safety)(cx, &watched) {
            Ok(Evidence::Invariant(invariant)) => {
                let (mut terms, mut heads) = (Terms::with_variables_of(&self.terms), attempt.heads.clone());
                for measure in heads.iter_mut().flat_map(|head| &mut head.measures) {
                    *measure = tribunal_ir::Rewriter::default().copy(&self.terms, &mut terms, *measure, |_, _, _| None);
                }
                Ok(Some(Evidence::Ranking(Box::new(Ranking { terms, heads, invariant }))))
            }
            Ok(evidence) => self.learn(cx, attempt, evidence.trace().cloned().unwrap_or_default()),
            Err(Stop::Undecided(_)) if !is_alone => {
                self.branch(attempt);
                attempt.allowance = attempt.allowance.saturating_mul(3);
                Ok(None)
            }
            Err(stop) => Err(stop),
        }
    }

    /// Starts an attempt that does without the measures that were fitted last.
    fn branch(&mut self, attempt: &mut Attempt) {
        let Some(head) = attempt.latest.take().filter(|_| self.attempts.len() + 1 < MAX_ATTEMPTS) else { return };
        let mut other = attempt.clone();
        other.banned.extend(attempt.heads[head].measures.first());
        if self.fit(&mut other, head) {
            self.attempts.push(other);
        }
    }

    fn learn(&mut self, cx: &mut Context, attempt: &mut Attempt, mut trace: Trace) -> Result<Option<Evidence>> {
        let (model, claim) = (&self.task.model, &self.task.property.claim);
        trace.start.retain(|binding| model.terms.variables().get(binding.var).is_some());
        let (visits, is_delta) =
            (Visits::of(model, &mut self.terms, &self.loops, &trace)?, !matches!(claim, Claim::Terminates(_)));
        if is_delta && Interpreter::new(model).can_move(&visits.last, None) == Ok(false) {
            return Ok(Some(Evidence::Trace(trace)));
        }
        let Some((head, earlier)) = visits.rounds().filter(|(_, earlier)| !earlier.is_empty()) else {
            return Err(Stop::Failed("a step may be disabled, but no run was found that misses the goal".into()));
        };
        if let Some(visit) = earlier.iter().find(|visit| visits.is_repeated(visit)) {
            return Ok(Some(Evidence::Lasso { loop_start: visit.position, trace }));
        }
        for visit in earlier.iter().take(MAX_ROUNDS).filter(|_| !is_delta) {
            if let Some(found) = recurrence::find(cx, model, &trace, visit)? {
                return Ok(Some(Evidence::Recurrence(Box::new(found))));
            }
        }
        visits.samples().for_each(|(head, sample)| attempt.samples[head].push(sample));
        if attempt.counts || !self.fit(attempt, head) {
            let slack = &mut attempt.heads[head].slack;
            *slack = Some(2 * *slack + 1)
                .filter(|slack| *slack <= MAX_SLACK)
                .ok_or_else(|| self.loops[head].failure(model))?;
        }
        let Head { measures, slack, .. } = &attempt.heads[head];
        let measures = measures.iter().map(|it| tribunal_ir::text::infix(&self.terms, *it, &|_| None)).join(", ");
        debug!(head, measures, slack, "refined");
        Ok(None)
    }

    /// Says whether other measures fall in all of the head's samples.
    fn fit(&mut self, attempt: &mut Attempt, head: usize) -> bool {
        let (model, terms) = (&self.task.model, &mut self.terms);
        let candidates = self.candidates[head].get_or_insert_with(|| Candidates::new(model, terms, &self.loops[head]));
        let fitted = candidates.fit(terms, &mut attempt.samples[head], &attempt.banned);
        let Some(measures) = fitted.filter(|it| *it != attempt.heads[head].measures) else { return false };
        (attempt.heads[head].measures, attempt.latest) = (measures, Some(head));
        true
    }
}
