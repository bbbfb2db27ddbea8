//! Shares the work among refinement, guessing and the deep searches.

use std::time::{Duration, Instant};

use tracing::{debug, trace};
use tribunal_ir::TermId;

use crate::automaton::{Automaton, Derivation};
use crate::context::{Context, Result, Stop};
use crate::deep::{Unrolling, Walker};
use crate::guess::Guesser;
use crate::search::{Search, Status};

/// How often in a row the solver may fail a technique before that is dropped.
const MAX_UNDECIDED: u32 = 6;
const WORK_BETWEEN_REPORTS: u64 = 50_000;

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
    /// Starts above zero for a technique that should wait for others to have their first go.
    work: u64,
    undecided: u32,
    /// Only for the log.
    time: Duration,
}

struct Techniques<'a, 'h> {
    automaton: &'a Automaton,
    search: Search<'a, 'h>,
    walker: Walker<'a, 'h>,
    guesser: Option<Guesser<'a, 'h>>,
    unrolling: Option<Unrolling<'a, 'h>>,
}

pub fn run(cx: &mut Context, automaton: &Automaton) -> Result<Outcome> {
    for edge in &automaton.edges {
        let (variables, updates) = (&automaton.variables[edge.target], &edge.updates);
        trace!(
            "{:?} to {} if {}: {} := {}",
            edge.sources,
            edge.target,
            cx.show(&[edge.guard]),
            cx.show(variables),
            cx.show(updates)
        );
    }
    let (search, walker) = (Search::start(automaton), Walker::new(cx, automaton));
    let mut techniques = Techniques { automaton, search, walker, guesser: None, unrolling: None };
    let plan = [
        (Technique::Refine, 8, 0),
        (Technique::Walk, 1, 0),
        (Technique::Guess, 8, 30_000),
        (Technique::Unroll, 3, 15_000),
    ];
    let mut accounts = Vec::from(plan.map(|(technique, share, work)| Account {
        technique,
        share,
        work,
        undecided: 0,
        time: Default::default(),
    }));
    let (mut reported, mut failure) = (0, None);
    let outcome = loop {
        let Some(account) = accounts.iter_mut().min_by_key(|account| account.work / account.share) else {
            unreachable!()
        };
        let (technique, before, started) = (account.technique, cx.work, Instant::now());
        cx.steps += 1;
        let result = cx.proceed().and_then(|()| techniques.step(cx, technique));
        account.work += cx.work - before + 10;
        account.time += started.elapsed();
        match result {
            Ok(None) => account.undecided = 0,
            Ok(Some(outcome)) => {
                debug!("decided by {technique:?}");
                break Ok(outcome);
            }
            Err(stop @ Stop::Run(_)) => break Err(stop),
            Err(Stop::Undecided(_)) if account.undecided < MAX_UNDECIDED => account.undecided += 1,
            Err(stop) => {
                debug!(?technique, ?stop, "dropped");
                accounts.retain(|account| account.technique != technique);
                failure = failure.or((technique == Technique::Refine).then_some(stop));
            }
        }
        if accounts.iter().all(|account| account.technique == Technique::Walk)
            && let Some(failure) = failure
        {
            break Err(failure);
        }
        if cx.work >= reported + WORK_BETWEEN_REPORTS {
            reported = cx.work;
            techniques.report(cx);
        }
    };
    techniques.report(cx);
    for Account { technique, work, time, .. } in &accounts {
        debug!(?technique, work, ?time, "spent");
    }
    let (tree, points) = (&techniques.search.tree, automaton.points.len());
    debug!("depth {}, {} lemmas, {} queries, {points} points", tree.depth, tree.lemmas.len(), cx.checks);
    outcome
}

impl<'h> Techniques<'_, 'h> {
    fn step(&mut self, cx: &mut Context<'h>, technique: Technique) -> Result<Option<Outcome>> {
        let invariants = || self.search.tree.invariants();
        Ok(match technique {
            Technique::Refine => self.refine(cx)?,
            Technique::Walk => self.walker.step(cx)?.map(Outcome::Violated),
            Technique::Guess => {
                let guesser = match &mut self.guesser {
                    Some(guesser) => guesser,
                    empty => empty.insert(Guesser::new(cx, self.automaton)?),
                };
                let found = guesser.step(cx, &mut self.walker, invariants)?;
                if found.is_empty() {
                    return Ok(None);
                }
                for (point, invariant) in found {
                    trace!("at {point} always {}", cx.show(&[invariant]));
                    self.search.assume(point, invariant);
                }
                self.refine(cx)?
            }
            Technique::Unroll => {
                let unrolling = match &mut self.unrolling {
                    Some(unrolling) => unrolling,
                    empty => empty.insert(Unrolling::new(cx, self.automaton)?),
                };
                unrolling.step(cx, invariants)?.map(Outcome::Violated)
            }
        })
    }

    fn refine(&mut self, cx: &mut Context<'h>) -> Result<Option<Outcome>> {
        Ok(match self.search.step(cx)? {
            Status::Next => None,
            Status::Error(derivation) => Some(Outcome::Violated(derivation)),
            Status::Done => Some(Outcome::Safe(self.search.tree.invariants())),
        })
    }

    fn report(&self, cx: &Context) {
        let tree = &self.search.tree;
        let (depth, lemmas) = (tree.depth as u64, tree.lemmas.len() as u64);
        cx.host.report(&[("steps", cx.steps), ("depth", depth), ("lemmas", lemmas), ("queries", cx.checks)]);
    }
}
