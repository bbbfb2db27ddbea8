//! Shares the work on one automaton among the techniques of a plan.

use std::time::{Duration, Instant};

use itertools::Itertools;
use tracing::{debug, trace};

use crate::automaton::{Automaton, ERROR};
use crate::context::{Context, Result, Stop};
use crate::exchange::Exchange;
use crate::session::Session;
use crate::technique::{Branch, Entry, Findings, Outcome, Plan, Technique};

/// How often in a row the solver may fail a technique before that is dropped.
const MAX_UNDECIDED: u32 = 6;
/// A promising technique is charged this many times less.
const DISCOUNT: u64 = 8;
/// What the other techniques find, they mostly find soon. After this much work, one has half its share.
const FADING: u64 = 1_000_000;
/// The least work that the other techniques get once the search is dropped.
const LAST_CHANCE: u64 = 2_000_000;

struct Account<'a, 'h> {
    name: &'static str,
    share: u64,
    work: u64,
    unstarted: Option<Entry<'a, 'h>>,
    technique: Option<Box<dyn Technique<'h> + 'a>>,
    undecided: u32,
    is_dropped: bool,
    /// Only for the log.
    time: Duration,
}

pub struct Schedule<'a, 'h> {
    automaton: &'a Automaton,
    findings: Findings,
    /// The search comes first.
    accounts: Vec<Account<'a, 'h>>,
    session: Option<Session<'h>>,
    work: u64,
    /// How many invariants the search was given.
    given: u64,
    /// Why the search was dropped, if it was, and after how much work.
    failure: Option<(Stop, u64)>,
    decided_by: Option<&'static str>,
}

impl<'a, 'h: 'a> Schedule<'a, 'h> {
    pub fn new(cx: &mut Context<'h>, automaton: &'a Automaton, plan: &dyn Plan) -> Schedule<'a, 'h> {
        for edge in &automaton.edges {
            let (guard, updates, variables) = (edge.guard, &edge.updates, &automaton.variables[edge.target]);
            let (from, to) = (&edge.sources, edge.target);
            trace!("{from:?} to {to} if {}: {} := {}", cx.show(&[guard]), cx.show(variables), cx.show(updates));
        }
        let accounts = plan.techniques(automaton).into_iter().map(|entry| Account {
            name: entry.name,
            share: entry.share,
            work: entry.delay,
            unstarted: Some(entry),
            technique: None,
            undecided: 0,
            is_dropped: false,
            time: Duration::ZERO,
        });
        let (findings, accounts) = (Findings::new(automaton), accounts.collect());
        Schedule { automaton, findings, accounts, session: None, work: 0, given: 0, failure: None, decided_by: None }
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
        self.report(cx);
        if !matches!(result, Ok(None)) {
            self.accounts.iter().for_each(|Account { name, work, time, .. }| debug!(name, work, ?time, "spent"));
        }
        result
    }

    pub fn tree(&self) -> Vec<Branch<'_>> {
        self.accounts[0].technique.as_ref().map(|search| search.tree()).unwrap_or_default()
    }

    pub fn report(&self, cx: &Context) {
        let mut counts = vec![("steps", cx.steps)];
        counts.extend(self.accounts.iter().flat_map(|account| &account.technique).flat_map(|it| it.counts()));
        counts.extend([("queries", cx.checks), ("guessed", self.given), ("adopted", cx.adopted)]);
        let decider = self.decided_by.map(|name| format!("decided_by_{name}"));
        counts.extend(decider.as_deref().map(|name| (name, 1)));
        cx.host.report(&counts);
    }

    /// Publishes the invariants found so far, and adopts those of others.
    pub fn trade(&mut self, cx: &mut Context<'h>, exchange: &mut Exchange) -> Result<Option<Outcome>> {
        exchange.publish(cx, &self.findings.invariants);
        let received = exchange.receive(cx, &self.findings.invariants)?;
        for &(point, invariant) in &received {
            trace!("at {point} as others say, always {}", cx.show(&[invariant]));
            self.findings.invariants[point].push(invariant);
            cx.adopted += 1;
        }
        let outcome = if received.is_empty() { None } else { self.proof(cx)? };
        self.decided_by = outcome.as_ref().map(|_| "lemmas");
        Ok(outcome)
    }

    /// One step of the technique that is furthest behind its share.
    fn take_turn(&mut self, cx: &mut Context<'h>) -> Result<Option<Outcome>> {
        // Without the search the others would go on for ever, so they get only some more work.
        if let Some((failure, _)) = self.failure.as_ref().filter(|(_, since)| self.work > 2 * since + LAST_CHANCE) {
            return Err(failure.clone());
        }
        let behind = |at: &usize| {
            let Account { work, share, .. } = self.accounts[*at];
            work.saturating_mul(FADING + if *at == 0 { 0 } else { work }) / share
        };
        let Some(at) = self.accounts.iter().positions(|account| !account.is_dropped).min_by_key(behind) else {
            return Err(self.failure.clone().expect("the search was dropped").0);
        };
        let (before, started) = (cx.work, Instant::now());
        cx.steps += 1;
        cx.work += 10;
        let result = cx.proceed().and_then(|()| self.step(cx, at));
        let account = &mut self.accounts[at];
        self.work += cx.work - before;
        let is_promising = account.technique.as_ref().is_some_and(|technique| technique.is_promising());
        account.work += (cx.work - before) / if is_promising { DISCOUNT } else { 1 };
        account.time += started.elapsed();
        match result {
            Ok(None) => account.undecided = 0,
            Err(Stop::Undecided(_)) if account.undecided < MAX_UNDECIDED => account.undecided += 1,
            Err(stop @ (Stop::Undecided(_) | Stop::Failed(_))) => {
                debug!(account.name, ?stop, "dropped");
                account.is_dropped = true;
                self.failure = self.failure.take().or((at == 0).then_some((stop, self.work)));
            }
            Ok(outcome) => {
                self.decided_by = Some(account.name);
                return Ok(outcome);
            }
            Err(stop) => return Err(stop),
        }
        Ok(None)
    }

    fn step(&mut self, cx: &mut Context<'h>, at: usize) -> Result<Option<Outcome>> {
        let Account { unstarted, technique, .. } = &mut self.accounts[at];
        if let Some(entry) = unstarted.take() {
            *technique = Some((entry.start)(cx)?);
        }
        let count = |findings: &Findings| findings.invariants.iter().map(Vec::len).sum::<usize>() as u64;
        let (technique, known) =
            (technique.as_mut().ok_or(Stop::Failed("it did not start".into()))?, count(&self.findings));
        let outcome = technique.step(cx, &mut self.findings)?;
        if outcome.is_some() || at == 0 || count(&self.findings) == known {
            return Ok(outcome);
        }
        self.given += count(&self.findings) - known;
        self.proof(cx)
    }

    /// The invariants, if they are seen to exclude the error.
    fn proof(&mut self, cx: &mut Context<'h>) -> Result<Option<Outcome>> {
        let (automaton, invariants) = (self.automaton, &self.findings.invariants);
        let session = match &mut self.session {
            Some(session) => session,
            empty => empty.insert(Session::open(cx)?),
        };
        for edge in automaton.incoming[ERROR].iter().map(|edge| &automaton.edges[*edge]) {
            let mut query = vec![edge.guard];
            for (copy, &source) in edge.sources.iter().enumerate() {
                query.extend(cx.shift(&invariants[source], &automaton.variables[source], 0, copy));
            }
            let query = cx.terms.and(query);
            session.clear()?;
            session.assert(cx, query)?;
            match session.satisfiable(cx, &[]) {
                Ok(false) => {}
                Ok(true) | Err(Stop::Undecided(_)) => return Ok(None),
                Err(stop) => return Err(stop),
            }
        }
        Ok(Some(Outcome::Safe(invariants.clone())))
    }
}
