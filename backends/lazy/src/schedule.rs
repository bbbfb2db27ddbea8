//! Shares the work on one automaton among refinement, guessing and the deep searches.

use std::time::{Duration, Instant};

use tracing::{debug, trace};
use tribunal_ir::TermId;

use crate::automaton::{Automaton, Derivation};
use crate::context::{Context, Result, Stop};
use crate::deep::{Unrolling, Walker};
use crate::exchange::Exchange;
use crate::guess::Guesser;
use crate::search::{Search, Status};

/// Each technique with its share of the work, and the work that it starts out charged with so
/// that cheaper ones go first.
const PLAN: [(Technique, u64, u64); 4] = [
    (Technique::Refine, 8, 0),
    (Technique::Walk, 2, 0),
    (Technique::Guess, 10, 15_000),
    (Technique::Unroll, 5, 15_000),
];
/// How often in a row the solver may fail a technique before that is dropped.
const MAX_UNDECIDED: u32 = 6;
const ONLY_RUN_DISCOUNT: u64 = 8;
/// The least work that the other techniques get once refinement is dropped.
const LAST_CHANCE: u64 = 2_000_000;

pub enum Outcome {
    /// For each point, invariants that together exclude the error.
    Safe(Vec<Vec<TermId>>),
    Violated(Derivation),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Technique {
    Refine,
    Walk,
    Guess,
    Unroll,
}

struct Account {
    technique: Technique,
    share: u64,
    work: u64,
    undecided: u32,
    /// Only for the log.
    time: Duration,
}

pub struct Schedule<'a, 'h> {
    automaton: &'a Automaton,
    search: Search<'a, 'h>,
    walker: Walker<'a, 'h>,
    guesser: Option<Guesser<'a, 'h>>,
    unrolling: Option<Unrolling<'a, 'h>>,
    accounts: Vec<Account>,
    work: u64,
    /// Why refinement was dropped, if it was, and after how much work.
    failure: Option<(Stop, u64)>,
}

impl<'a, 'h> Schedule<'a, 'h> {
    pub fn new(cx: &mut Context<'h>, automaton: &'a Automaton) -> Schedule<'a, 'h> {
        for edge in &automaton.edges {
            let (guard, updates, variables) = (edge.guard, &edge.updates, &automaton.variables[edge.target]);
            let (from, to) = (&edge.sources, edge.target);
            trace!("{from:?} to {to} if {}: {} := {}", cx.show(&[guard]), cx.show(variables), cx.show(updates));
        }
        let account = |(technique, share, work)| Account { technique, share, work, undecided: 0, time: Duration::ZERO };
        let (search, walker) = (Search::start(automaton), Walker::new(cx, automaton));
        let accounts = PLAN.map(account).into();
        Schedule { automaton, search, walker, guesser: None, unrolling: None, accounts, work: 0, failure: None }
    }

    pub fn work(&self) -> u64 {
        self.work
    }

    /// Goes on for about this much work.
    pub fn run(&mut self, cx: &mut Context<'h>, work: u64) -> Result<Option<Outcome>> {
        let until = self.work + work;
        let mut result = Ok(None);
        while self.work < until && matches!(result, Ok(None)) {
            result = self.take_turn(cx);
        }
        let (depth, lemmas) = (self.search.tree.depth as u64, self.search.tree.lemmas.len() as u64);
        cx.host.report(&[
            ("steps", cx.steps),
            ("depth", depth),
            ("lemmas", lemmas),
            ("queries", cx.checks),
            ("adopted", cx.adopted),
        ]);
        if !matches!(result, Ok(None)) {
            for Account { technique, work, time, .. } in &self.accounts {
                debug!(?technique, work, ?time, "spent");
            }
            debug!("depth {depth}, {lemmas} lemmas, {} queries, {} points", cx.checks, self.automaton.points.len());
        }
        result
    }

    /// Publishes the invariants found so far, and adopts those of others.
    pub fn trade(&mut self, cx: &mut Context<'h>, exchange: &mut Exchange) -> Result<()> {
        let known = self.search.tree.invariants();
        exchange.publish(cx, &known);
        for (point, invariant) in exchange.receive(cx, &known)? {
            trace!("at {point} as others say, always {}", cx.show(&[invariant]));
            self.search.adopt(point, invariant);
            cx.adopted += 1;
        }
        Ok(())
    }

    /// One step of the technique that is furthest behind its share.
    fn take_turn(&mut self, cx: &mut Context<'h>) -> Result<Option<Outcome>> {
        // Without refinement the others would go on for ever, so they get only some more work.
        if let Some((failure, _)) = self.failure.as_ref().filter(|(_, since)| self.work > 2 * since + LAST_CHANCE) {
            return Err(failure.clone());
        }
        let behind = |at: &usize| self.accounts[*at].work / self.accounts[*at].share;
        let Some(at) = (0..self.accounts.len()).min_by_key(behind) else {
            return Err(self.failure.clone().expect("refinement was dropped").0);
        };
        let (technique, before, started) = (self.accounts[at].technique, cx.work, Instant::now());
        cx.steps += 1;
        cx.work += 10;
        let result = cx.proceed().and_then(|()| self.step(cx, technique));
        let account = &mut self.accounts[at];
        self.work += cx.work - before;
        let is_favoured = technique == Technique::Walk && self.walker.is_on_only_run();
        account.work += (cx.work - before) / if is_favoured { ONLY_RUN_DISCOUNT } else { 1 };
        account.time += started.elapsed();
        match result {
            Ok(None) => account.undecided = 0,
            Err(Stop::Undecided(_)) if account.undecided < MAX_UNDECIDED => account.undecided += 1,
            Err(stop @ (Stop::Undecided(_) | Stop::Failed(_))) => {
                debug!(?technique, ?stop, "dropped");
                self.accounts.remove(at);
                self.failure = self.failure.take().or((technique == Technique::Refine).then_some((stop, self.work)));
            }
            Ok(outcome) => {
                debug!("decided by {technique:?}");
                return Ok(outcome);
            }
            Err(stop) => return Err(stop),
        }
        Ok(None)
    }

    fn step(&mut self, cx: &mut Context<'h>, technique: Technique) -> Result<Option<Outcome>> {
        Ok(match technique {
            Technique::Refine => match self.search.step(cx)? {
                Status::Next => None,
                Status::Error(derivation) => Some(Outcome::Violated(derivation)),
                Status::Done => Some(Outcome::Safe(self.search.tree.invariants())),
            },
            Technique::Walk => self.walker.step(cx)?.map(Outcome::Violated),
            Technique::Guess => {
                let guesser = match &mut self.guesser {
                    Some(guesser) => guesser,
                    empty => empty.insert(Guesser::new(cx, self.automaton)?),
                };
                let found = guesser.step(cx, &mut self.walker, &self.search.tree)?;
                for &(point, invariant) in &found {
                    trace!("at {point} always {}", cx.show(&[invariant]));
                    self.search.tree.add_invariant(point, invariant);
                }
                (!found.is_empty() && self.search.is_done(cx)?).then(|| Outcome::Safe(self.search.tree.invariants()))
            }
            Technique::Unroll => {
                let unrolling = match &mut self.unrolling {
                    Some(unrolling) => unrolling,
                    empty => empty.insert(Unrolling::new(cx, self.automaton)?),
                };
                unrolling.step(cx, &self.search.tree)?.map(Outcome::Violated)
            }
        })
    }
}
