//! Which attempt comes next. The first is cheap to prepare, and serves a small model. A larger one gets
//! reductions and machine code. A formula goes to CNDFS while its automaton is small, and to the search
//! by components if it is not, if fairness is strong, or once the proof will need ranks.

use tribunal_ground::{Automaton, Ground};
use tribunal_ir::evidence::Evidence;
use tribunal_ir::{Claim, Model, Property};
use tribunal_plugin::{Census, Host, Unknown};

use crate::attempt::{Attempt, Ending};
use crate::lower::{Plan, lower};
use crate::monitor::{DoubtKind, Monitor};
use crate::profile;
use crate::program::Program;
use crate::reduce::{Allowed, Reductions};
use crate::tuning::Tuning;

const FIRST_UNROLLING: usize = 16;
const MAX_UNROLLING: usize = 1 << 14;

pub enum Outcome {
    Violated(Evidence),
    Exhausted(Census, Evidence),
}

struct Strategy<'a> {
    model: &'a Model,
    property: Option<&'a Property>,
    automaton: Option<&'a Automaton<'a>>,
    tuning: Tuning,
    host: &'a Host<'a>,
    unrolling: usize,
    is_on_the_fly: bool,
    is_large: bool,
    reductions: Reductions,
    /// Zero once it is known that the kernel could not use a list of states.
    most_listed: u64,
}

/// With no property, counts the states.
pub fn solve(model: &Model, property: Option<&Property>, tuning: Tuning, host: &Host) -> Result<Outcome, Unknown> {
    let (automaton, most_listed) =
        match property.map(|property| (&property.claim, Automaton::new(model, &property.claim))) {
            Some((_, Ok(automaton))) => (automaton, host.most_checked()),
            Some((Claim::Fair { .. }, Err(reason))) => return Err(Unknown::Unsupported(reason.into())),
            _ => (None, 0),
        };
    let is_fair = matches!(property, Some(Property { claim: Claim::Fair { .. }, .. }));
    let is_on_the_fly = is_fair || automaton.as_ref().is_some_and(Automaton::has_strong_fairness);
    let (automaton, unrolling, reductions) = (automaton.as_ref(), FIRST_UNROLLING, Reductions::default());
    Strategy {
        model,
        property,
        automaton,
        tuning,
        host,
        unrolling,
        is_on_the_fly,
        is_large: false,
        reductions,
        most_listed,
    }
    .run()
}

impl Strategy<'_> {
    fn run(mut self) -> Result<Outcome, Unknown> {
        let mut program = self.lower()?;
        loop {
            let (base, per_action) = self.tuning.patience;
            let patience = base + per_action * program.actions.len() as u64;
            let ending =
                if !self.is_large && patience == 0 { Ending::Outgrown } else { self.attempt(&program, patience)? };
            match ending {
                Ending::Violated(evidence) => return Ok(Outcome::Violated(evidence)),
                Ending::Exhausted(census, listed) => {
                    let is_worth_it =
                        self.is_large || census.states >= self.tuning.least_listed && self.ground().is_some();
                    let is_wanted = is_worth_it && self.most_listed >= census.states.max(1);
                    if !(is_wanted && self.lacks_ranks()) {
                        let plain = Evidence::Exhaustion { states: census.states };
                        return Ok(Outcome::Exhausted(census, listed.filter(|_| is_wanted).unwrap_or(plain)));
                    }
                    self.is_on_the_fly = true;
                }
                Ending::Outgrown if self.is_large => self.is_on_the_fly = true,
                Ending::Outgrown => {
                    self.reduce(&program);
                    if self.reductions.stubborn.is_empty() {
                        continue;
                    }
                }
                Ending::Doubtful(doubts) => {
                    let (kind, reason) = doubts.first_key_value().expect("there is a doubt");
                    let unknown = if *kind == DoubtKind::Cut {
                        Unknown::gave_up(reason)
                    } else {
                        Unknown::Unsupported(reason.clone())
                    };
                    self.unrolling *= 4;
                    if !doubts.contains_key(&DoubtKind::Unrolling) || self.unrolling > MAX_UNROLLING {
                        return Err(unknown);
                    }
                    program = self.lower().or(Err(unknown))?;
                    continue;
                }
            }
            program = self.lower()?;
        }
    }

    fn claim(&self) -> Option<&Claim> {
        self.property.map(|property| &property.claim)
    }

    /// The kernel knows nothing of the automaton that CNDFS has for a formula.
    fn lacks_ranks(&self) -> bool {
        !self.is_on_the_fly && self.claim().and_then(Claim::formula).is_some()
    }

    fn lower(&mut self) -> Result<Program, Unknown> {
        let atoms = self.automaton.filter(|_| self.is_on_the_fly).map(|automaton| &automaton.atoms[..]);
        let plan = Plan { unrolling: self.unrolling, atoms, reductions: &self.reductions, host: self.host };
        match lower(self.model, self.property, &plan) {
            Err(Unknown::GaveUp(_)) if self.lacks_ranks() && self.automaton.is_some() => {
                self.is_on_the_fly = true;
                self.lower()
            }
            lowered => lowered,
        }
    }

    fn attempt(&self, program: &Program, patience: u64) -> Result<Ending, Unknown> {
        let needs_ranks = self.lacks_ranks() && self.most_listed == u64::MAX;
        let attempt = Attempt {
            model: self.model,
            claim: self.claim(),
            program,
            reductions: &self.reductions,
            automaton: self.automaton.filter(|_| self.is_on_the_fly),
            host: self.host,
            tuning: self.tuning,
            compiles: self.is_large && self.tuning.compiles,
            most_states: match self.is_large {
                false => patience,
                true if needs_ranks => self.tuning.most_unranked,
                true => u64::MAX,
            },
            most_listed: if self.lacks_ranks() { 0 } else { self.most_listed },
        };
        attempt.run()
    }

    fn ground(&self) -> Option<Ground<'_>> {
        let ground = Ground::new(self.model, self.claim()?, self.automaton.map_or(&[], |automaton| &automaton.atoms));
        ground.inspect_err(|reason| tracing::info!("the states are neither reduced nor listed: {reason}")).ok()
    }

    /// A reduced search is checked from its list of states or not at all, so both need the ground task.
    fn reduce(&mut self, program: &Program) {
        self.is_large = true;
        let found = self.ground().filter(|_| self.most_listed > 0).zip(self.claim()).map(|(mut ground, claim)| {
            // The ranks of CNDFS do not say which moves each state took.
            let stubborn_sets = self.tuning.reductions.stubborn_sets && !matches!(claim, Claim::Delta { .. });
            let sample = || profile::sample(program, self.tuning.sample, &Monitor::new(self.host, u64::MAX));
            Reductions::find(&mut ground, claim, Allowed { stubborn_sets, ..self.tuning.reductions }, sample)
        });
        match found {
            Some(reductions) => self.reductions = reductions,
            None => self.most_listed = 0,
        }
        tracing::debug!("{} stubborn sets, {} symmetries", self.reductions.stubborn.len(), self.reductions.swaps.len());
    }
}
