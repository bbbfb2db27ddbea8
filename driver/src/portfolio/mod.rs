//! Decides properties by racing backends. The first evidence that the kernel accepts settles a
//! property and cancels the other work on it; evidence that it rejects cancels nothing.

mod board;
mod race;
mod ranking;

use std::time::Duration;

use tribunal_ir::lemmas::Lemmas;
use tribunal_ir::{Model, Property};
use tribunal_passes::Pass;
use tribunal_plugin::Settings;

use self::race::Race;
use crate::limits::Limits;
use crate::registry::{Backend, Plugin, Registry};
use crate::saved::Claimed;
use crate::worker::{Counts, Judgement, Search, Status};

/// Up to this many states, an exhaustion is checked without being asked.
pub const AUTO_CERTIFIED_STATES: u64 = 200_000;

#[derive(Clone)]
pub struct Portfolio<'a> {
    pub registry: &'a Registry,
    pub backends: Vec<Backend<'a>>,
    pub solver: &'a Plugin,
    pub limits: Limits,
    pub certifies_always: bool,
    /// Backends, beyond the bundled explorers, whose exhaustion may go unchecked.
    pub trusted: &'a [String],
    pub wants_queries: bool,
    /// Without this, a claimed violation ends the work on its property and leaves it undecided.
    pub checks_violations: bool,
    pub exchanges_lemmas: bool,
}

/// One backend's work on one property.
pub struct Run {
    pub property: usize,
    pub backend: String,
    pub solver: Option<String>,
    pub route: Vec<Pass>,
    pub status: Status,
    pub reason: Option<String>,
    pub counts: Counts,
    /// Searching and checking.
    pub time: Duration,
    pub check_time: Duration,
    pub peak_bytes: u64,
}

pub enum Support {
    Checked(Box<Judgement>),
    /// A trusted backend's exhaustion, and why the kernel did not repeat it.
    Unchecked(Box<Claimed>, String),
}

pub struct Decision {
    pub run: usize,
    pub support: Support,
}

#[derive(Default)]
pub struct Results {
    /// One for each property.
    pub decisions: Vec<Option<Decision>>,
    pub runs: Vec<Run>,
    /// For each property, what could seed a later search.
    pub lemmas: Vec<Vec<Lemmas>>,
}

/// What an earlier command found about a property. None of it is trusted.
pub struct Earlier {
    pub backend: String,
    pub claimed: Claimed,
    pub lemmas: Vec<Lemmas>,
}

impl Run {
    pub fn new(property: usize, backend: String) -> Run {
        Run {
            property,
            backend,
            solver: None,
            route: Vec::new(),
            status: Status::Cancelled,
            reason: None,
            counts: Vec::new(),
            time: Duration::ZERO,
            check_time: Duration::ZERO,
            peak_bytes: 0,
        }
    }
}

impl Support {
    pub fn claimed(&self) -> &Claimed {
        match self {
            Support::Checked(judgement) => &judgement.claimed,
            Support::Unchecked(claimed, _) => claimed,
        }
    }
}

pub type Question<'a> = (&'a Model, &'a Property);

impl Portfolio<'_> {
    pub fn decide(&self, questions: &[Question]) -> Results {
        self.decide_from(questions, questions.iter().map(|_| None).collect())
    }

    /// Has the kernel try each property's earlier evidence first. If that fails, its lemmas seed the search.
    pub fn decide_from(&self, questions: &[Question], earlier: Vec<Option<Earlier>>) -> Results {
        let (mut race, mut new) = (Race::new(self, questions, true), Vec::new());
        for (property, earlier) in earlier.into_iter().enumerate() {
            match earlier {
                Some(earlier) => race.recheck(property, earlier),
                None => new.push(property),
            }
        }
        race.enter(new, &[self.solver]);
        race.finish();
        race.into_results()
    }

    /// Runs each backend on each solver to its end, with no help from the others.
    pub fn compare(&self, questions: &[Question], solvers: &[&Plugin]) -> Vec<(Run, Option<Support>)> {
        let mut race = Race::new(self, questions, false);
        race.enter(0..questions.len(), solvers);
        race.finish();
        race.into_runs()
    }
}

/// The job that has `backend` work on a task within `limits`.
pub fn search<'a>(
    task: Question<'a>,
    backend: Backend,
    solver: Option<&Plugin>,
    limits: &Limits,
) -> Search<Question<'a>> {
    let mut settings = Settings::default();
    settings.threads = if backend.capabilities.parallel { limits.threads } else { 1 };
    (settings.seed, settings.steps, settings.memory, settings.time) =
        (limits.seed, limits.steps, limits.memory, limits.time_left());
    Search { task, backend: backend.plugin.path.clone(), solver: solver.map(|solver| solver.path.clone()), settings }
}
