//! Decides properties by racing backends. The first evidence that the kernel accepts settles a
//! property and cancels the other work on it; evidence that it rejects cancels nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use tribunal_ir::evidence::Evidence;
use tribunal_ir::{Feature, Model, Property, Shape};
use tribunal_passes::Pass;
use tribunal_plugin::{Settings, Unknown};

use crate::limits::Limits;
use crate::registry::{Backend, Plugin, Registry};
use crate::saved::Claimed;
use crate::worker::{Counts, Finished, Job, Judgement, Outcome, Pool, Search, Status, Stop, Ticket, Trial};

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

enum Stage {
    Searching,
    /// Holds the claim if it may stand should the check not finish.
    Checking(Option<Box<Claimed>>),
}

struct Race<'a> {
    portfolio: &'a Portfolio<'a>,
    questions: &'a [Question<'a>],
    pool: Pool<'a>,
    /// The run that each unfinished job belongs to.
    jobs: BTreeMap<Ticket, (usize, Stage)>,
    entrants: Vec<Backend<'a>>,
    results: Results,
}

impl Portfolio<'_> {
    pub fn decide(&self, questions: &[Question]) -> Results {
        let results = Results { decisions: questions.iter().map(|_| None).collect(), runs: Vec::new() };
        let pool = Pool::new(self.limits);
        let mut race = Race { portfolio: self, questions, pool, jobs: BTreeMap::new(), entrants: Vec::new(), results };
        let ranked = questions.iter().enumerate().flat_map(|(property, question)| {
            self.ranking(*question).enumerate().map(move |(rank, backend)| (rank, property, backend))
        });
        for (_, property, backend) in ranked.sorted_by_key(|(rank, property, _)| (*rank, *property)) {
            race.enter(property, backend);
        }
        while let Some((ticket, finished)) = race.pool.next() {
            race.take(ticket, finished);
        }
        race.results
    }

    /// Enumeration first where the data is small, and solvers first where it is not.
    fn ranking(&self, (model, property): Question) -> impl Iterator<Item = Backend<'_>> + use<'_> {
        let shape = if self.backends.len() > 1 { Shape::of(model, Some(property)) } else { Shape::default() };
        let is_large = [Feature::Integers, Feature::BitVectors, Feature::Arrays].iter().any(|data| shape.has(*data));
        self.backends.iter().copied().sorted_by_key(|backend| backend.capabilities.uses_solver != is_large)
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

impl<'a> Race<'a> {
    fn enter(&mut self, property: usize, backend: Backend<'a>) {
        let (portfolio, question) = (self.portfolio, self.questions[property]);
        let solver = backend.capabilities.uses_solver.then_some(portfolio.solver);
        let title = format!("{} on {}", backend.capabilities.name, question.1.name);
        let threads = if backend.capabilities.parallel { portfolio.limits.threads } else { 1 };
        let job = move || Job::Decide(search(question, backend, solver, &portfolio.limits));
        self.jobs.insert(self.pool.submit(title, threads, job), (self.results.runs.len(), Stage::Searching));
        self.entrants.push(backend);
        let solver = solver.map(|solver| solver.description.name().into());
        self.results.runs.push(Run { solver, ..Run::new(property, backend.capabilities.name.clone()) });
    }

    fn take(&mut self, ticket: Ticket, finished: Finished) {
        let (index, stage) = self.jobs.remove(&ticket).expect("every job belongs to a run");
        let run = &mut self.results.runs[index];
        run.time += finished.time;
        match stage {
            Stage::Searching => {
                (run.route, run.counts, run.peak_bytes) = (finished.route, finished.counts, finished.peak_bytes)
            }
            Stage::Checking(_) => run.check_time = finished.time,
        }
        let is_settled = self.results.decisions[run.property].is_some();
        match (stage, finished.outcome) {
            (Stage::Searching, Err(stop)) => self.fail(index, stop),
            (_, Ok(_)) if is_settled => self.fail(index, Unknown::Cancelled.into()),
            (Stage::Searching, Ok(Outcome::Claimed(claimed))) => self.try_claim(index, claimed),
            (Stage::Checking(_), Ok(Outcome::Judged(judgement))) => self.settle(index, Support::Checked(judgement)),
            (Stage::Checking(_), Err(stop)) if stop.status == Status::Rejected => {
                self.fail(index, Stop::new(stop.status, format!("its evidence was rejected: {}", stop.reason)));
            }
            (Stage::Checking(Some(claimed)), Err(stop)) if !is_settled && stop.status != Status::Crashed => {
                self.settle(index, Support::Unchecked(claimed, stop.reason));
            }
            (Stage::Checking(_), Err(stop)) => {
                self.fail(index, Stop::new(stop.status, format!("its evidence could not be checked: {}", stop.reason)));
            }
            (_, Ok(_)) => self.fail(index, Stop::new(Status::Crashed, "its worker answered another question")),
        }
    }

    fn try_claim(&mut self, index: usize, claimed: Box<Claimed>) {
        if !claimed.evidence.is_proof() && !self.portfolio.checks_violations {
            return self.cancel(self.results.runs[index].property);
        }
        let (portfolio, backend, run) = (self.portfolio, self.entrants[index], &self.results.runs[index]);
        let states = (!portfolio.certifies_always).then_some(AUTO_CERTIFIED_STATES);
        let is_trusted =
            backend.plugin.bundled && backend.capabilities.explores || portfolio.trusted.contains(&run.backend);
        let mut fallback = None;
        if let (Evidence::Exhaustion { states: searched }, Some(limit)) = (&claimed.evidence, states) {
            if *searched > limit && is_trusted {
                return self.settle(index, Support::Unchecked(claimed, "pass --certify always to check it".into()));
            } else if *searched > limit {
                let reason =
                    format!("its exhaustion of {searched} states needs --certify always or --trust {}", run.backend);
                return self.fail(index, Stop::new(Status::Unknown, reason));
            }
            fallback = is_trusted.then(|| claimed.clone());
        }
        let question = self.questions[run.property];
        let solvers = portfolio.registry.kernel_solvers(|name| Some(name) == run.solver.as_deref());
        let job = move || {
            let (time, wants_queries) = (portfolio.limits.time_left(), portfolio.wants_queries);
            Job::Judge(Trial { task: question, claimed: *claimed, solvers, states, time, wants_queries })
        };
        let ticket = self.pool.submit_first(format!("checking {}", question.1.name), job);
        self.jobs.insert(ticket, (index, Stage::Checking(fallback)));
    }

    fn fail(&mut self, index: usize, stop: Stop) {
        let run = &mut self.results.runs[index];
        (run.status, run.reason) = (stop.status, Some(stop.reason));
    }

    fn settle(&mut self, index: usize, support: Support) {
        let run = &mut self.results.runs[index];
        run.status = if support.claimed().evidence.is_proof() { Status::Holds } else { Status::Violated };
        let property = run.property;
        self.results.decisions[property] = Some(Decision { run: index, support });
        self.cancel(property);
    }

    fn cancel(&mut self, property: usize) {
        for (ticket, (rival, _)) in &self.jobs {
            if self.results.runs[*rival].property == property {
                self.pool.stop(*ticket, Unknown::Cancelled.into());
            }
        }
    }
}
