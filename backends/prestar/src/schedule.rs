//! Shares the work among the plain search, the widening search and the forward run.
//!
//! Shares are counted in work and not in time, so a result does not depend on the machine.

use tribunal_ir::evidence::Evidence;
use tribunal_plugin::{Host, Unknown};

use crate::domain::{Domain, Forward};
use crate::search::{Outcome, Search};

/// The work between two looks at the limits, and between two reports.
const LOOK_INTERVAL: u64 = 100_000;
const REPORT_INTERVAL: u64 = 50_000_000;
/// What any step costs besides the work that it counts.
const OVERHEAD: u64 = 100;

struct Schedule<D: Domain> {
    domain: D,
    /// Without widening, and with.
    searches: [Search<D>; 2],
    /// By each search, and then by the forward run.
    spent: [u64; 3],
    steps: u64,
}

pub fn decide<D: Domain>(domain: D, host: &Host) -> Result<Evidence, Unknown> {
    if let Some(reason) = domain.termination() {
        tracing::info!("the search must terminate: {reason}");
    }
    let searches = [Search::new(false), Search::new(true)];
    let mut schedule = Schedule { domain, searches, spent: [0, D::HEAD_START, 0], steps: 0 };
    let outcome = schedule.run(host);
    schedule.report(host);
    Ok(match outcome? {
        Outcome::Closed(elements) => Evidence::Cover(schedule.domain.cover(elements)?),
        Outcome::Violated(state) => Evidence::Trace(schedule.domain.trace(state)?),
    })
}

impl<D: Domain> Schedule<D> {
    fn run(&mut self, host: &Host) -> Result<Outcome<D::Element>, Unknown> {
        let (mut next_look, mut next_report) = (0, REPORT_INTERVAL);
        loop {
            let turn = (0..self.spent.len()).min_by_key(|turn| self.spent[*turn]).expect("there are three");
            let before = self.effort();
            self.steps += 1;
            if before >= next_look || host.settings().steps.is_some() {
                host.proceed(self.steps)?;
                next_look = before + LOOK_INTERVAL;
            }
            if before >= next_report {
                self.report(host);
                self.domain.publish(host);
                next_report = before + REPORT_INTERVAL;
            }
            if let Some(outcome) = self.take(turn)? {
                return Ok(outcome);
            }
            let cost = (self.effort() - before + OVERHEAD) / if turn == 1 { D::WIDENING_SHARE } else { 1 };
            self.spent[turn] = self.spent[turn].saturating_add(cost);
        }
    }

    fn take(&mut self, turn: usize) -> Result<Option<Outcome<D::Element>>, Unknown> {
        let Some(search) = self.searches.get_mut(turn) else {
            match self.domain.run_forward()? {
                Forward::Going => {}
                Forward::Done => self.spent[turn] = u64::MAX,
                Forward::Bad(state) => return Ok(Some(Outcome::Violated(state))),
            }
            return Ok(None);
        };
        match search.step(&mut self.domain) {
            // The other search may never need the element that was too much for this one.
            Err(Unknown::GaveUp(reason)) if self.spent[1 - turn] < u64::MAX => {
                tracing::debug!("one search gives up: {reason}");
                self.spent[turn] = u64::MAX;
                Ok(None)
            }
            progress => progress,
        }
    }

    fn effort(&self) -> u64 {
        self.domain.effort() + self.searches.iter().map(Search::effort).sum::<u64>() + self.steps * OVERHEAD
    }

    fn report(&self, host: &Host) {
        let counts = [
            ("configurations", self.searches[0].elements()),
            ("widened", self.searches[1].elements()),
            ("wrong_guesses", self.searches[1].wrong_guesses),
            ("refinements", self.searches.iter().map(|search| search.refinements).sum()),
            ("forward_states", self.domain.states()),
            ("must_terminate", self.domain.termination().is_some().into()),
        ];
        tracing::debug!(?counts);
        host.report(&counts);
    }
}
