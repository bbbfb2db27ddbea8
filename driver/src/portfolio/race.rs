//! The runs of one portfolio, from their start to the kernel's word on their evidence.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use tribunal_ir::evidence::Evidence;
use tribunal_ir::lemmas::Lemmas;
use tribunal_plugin::Unknown;

use super::board::Board;
use super::{AUTO_CERTIFIED_STATES, Decision, Earlier, Portfolio, Question, Results, Run, Support, ranking, search};
use crate::limits::Limits;
use crate::registry::{Backend, Plugin};
use crate::saved::Claimed;
use crate::worker::{Event, Finished, Job, Outcome, Pool, Status, Stop, Ticket, Trial};

/// The most time for earlier evidence, which may be far harder to check on a model that has changed.
const RECHECK_TIME: Duration = Duration::from_secs(120);
/// How often a backend that gave up starts again because others have found lemmas since.
const MAX_RETRIES: u32 = 3;

enum Stage {
    Searching(usize),
    /// Holds the claim if it may stand should the check not finish.
    Checking(usize, Option<Box<Claimed>>),
    /// Earlier evidence, with the run that will stand for it.
    Rechecking(Box<Run>),
}

/// What it takes to start a run, or to start it again.
#[derive(Clone, Copy)]
struct Entry<'a> {
    backend: Backend<'a>,
    solver: Option<&'a Plugin>,
    threads: usize,
    share: u32,
    /// If it gave up and takes lemmas, how many batches of them it had by then.
    heard: Option<usize>,
    retries: u32,
}

pub struct Race<'a> {
    portfolio: &'a Portfolio<'a>,
    questions: &'a [Question<'a>],
    /// Whether a verdict ends the other runs on its property.
    is_contest: bool,
    pool: Pool<'a>,
    /// For each property, its unfinished jobs.
    jobs: Vec<BTreeMap<Ticket, Stage>>,
    property_of: BTreeMap<Ticket, usize>,
    boards: Vec<Board>,
    runs: Vec<Run>,
    entries: BTreeMap<usize, Entry<'a>>,
    /// For each property, the runs that would start again for more lemmas.
    resting: Vec<Vec<usize>>,
    supports: BTreeMap<usize, Support>,
    winners: Vec<Option<usize>>,
}

impl<'a> Race<'a> {
    pub fn new(portfolio: &'a Portfolio<'a>, questions: &'a [Question<'a>], is_contest: bool) -> Race<'a> {
        fn each<T: Default>(questions: &[Question]) -> Vec<T> {
            questions.iter().map(|_| T::default()).collect()
        }
        Race {
            portfolio,
            questions,
            is_contest,
            pool: Pool::new(portfolio.limits),
            jobs: each(questions),
            property_of: BTreeMap::new(),
            boards: each(questions),
            runs: Vec::new(),
            entries: BTreeMap::new(),
            resting: each(questions),
            supports: BTreeMap::new(),
            winners: each(questions),
        }
    }

    /// Starts each backend on each of these properties, the most promising first.
    pub fn enter(&mut self, properties: impl IntoIterator<Item = usize>, solvers: &[&'a Plugin]) {
        let (portfolio, questions) = (self.portfolio, self.questions);
        let ranked = properties.into_iter().flat_map(|property| {
            let backends = ranking::ranked(&portfolio.backends, questions[property]).into_iter().enumerate();
            backends.map(move |(rank, backend)| (rank, property, backend))
        });
        for (rank, property, backend) in ranked.sorted_by_key(|(rank, property, _)| (*rank, *property)) {
            let (all, rank) = (portfolio.limits.threads, if self.is_contest { rank } else { 0 });
            let spare = if rank == 0 { all } else { all.saturating_sub(portfolio.backends.len() - 1).max(1) };
            let (threads, share) = (if backend.capabilities.parallel { spare } else { 1 }, ranking::share(rank));
            let chosen = solvers.iter().map(|solver| backend.capabilities.uses_solver.then_some(*solver));
            for solver in chosen.dedup_by(|a, b| a.is_none() && b.is_none()) {
                let run = Run::new(property, backend.capabilities.name.clone());
                self.runs.push(Run { solver: solver.map(|solver| solver.description.name().into()), ..run });
                self.entries
                    .insert(self.runs.len() - 1, Entry { backend, solver, threads, share, heard: None, retries: 0 });
                self.start(self.runs.len() - 1);
            }
        }
    }

    /// The backends start on the property only if the kernel does not accept this.
    pub fn recheck(&mut self, property: usize, earlier: Earlier) {
        earlier.lemmas.into_iter().for_each(|lemmas| _ = self.boards[property].post(None, lemmas));
        if matches!(earlier.claimed.evidence, Evidence::Exhaustion { states } if self.is_too_large(states)) {
            return self.enter([property], &[self.portfolio.solver]);
        }
        let run = Run { counts: vec![("cached".into(), 1)], ..Run::new(property, earlier.backend) };
        let time = self.portfolio.limits.time_left().map_or(RECHECK_TIME, |left| RECHECK_TIME.min(left / 2));
        let solver = self.portfolio.solver.description.name();
        self.check(property, earlier.claimed, Some(solver), Some(time), Stage::Rechecking(run.into()));
    }

    pub fn finish(&mut self) {
        while let Some((ticket, event)) = self.pool.next_event() {
            let property = self.property_of[&ticket];
            match event {
                Event::Published(lemmas) => self.relay(property, ticket, lemmas),
                Event::Finished(finished) => {
                    self.take(property, ticket, finished);
                    self.wake(property);
                }
            }
        }
    }

    pub fn into_results(mut self) -> Results {
        let decide =
            |winner: &Option<usize>| Some(Decision { run: (*winner)?, support: self.supports.remove(&(*winner)?)? });
        let decisions = self.winners.iter().map(decide).collect();
        let lemmas = self.boards.into_iter().zip(self.winners).map(|(board, winner)| board.into_lasting(winner));
        Results { decisions, runs: self.runs, lemmas: lemmas.collect() }
    }

    pub fn into_runs(mut self) -> Vec<(Run, Option<Support>)> {
        self.runs.into_iter().enumerate().map(|(index, run)| (run, self.supports.remove(&index))).collect()
    }

    fn track(&mut self, property: usize, ticket: Ticket, stage: Stage) {
        self.jobs[property].insert(ticket, stage);
        self.property_of.insert(ticket, property);
    }

    fn start(&mut self, index: usize) {
        let (Entry { backend, solver, threads, share, .. }, property) =
            (self.entries[&index], self.runs[index].property);
        let (question, limits) = (self.questions[property], Limits { threads, ..self.portfolio.limits });
        let title = format!("{} on {}", backend.capabilities.name, question.1.name);
        let job = move || Job::Decide(search(question, backend, solver, &limits));
        let ticket = self.pool.submit_with_share(title, threads, share, job);
        self.boards[property].for_reader(index).for_each(|lemmas| self.pool.tell(ticket, lemmas.clone()));
        self.track(property, ticket, Stage::Searching(index));
    }

    fn exchanges_lemmas(&self) -> bool {
        self.is_contest && self.portfolio.exchanges_lemmas
    }

    fn relay(&mut self, property: usize, author: Ticket, lemmas: Lemmas) {
        let Some(&Stage::Searching(index)) = self.jobs[property].get(&author) else { return };
        if !self.exchanges_lemmas() {
            return;
        }
        let Some(lemmas) = self.boards[property].post(Some(index), lemmas) else { return };
        for (ticket, stage) in &self.jobs[property] {
            if matches!(stage, Stage::Searching(reader) if *reader != index) {
                self.pool.tell(*ticket, Arc::clone(&lemmas));
            }
        }
        self.wake(property);
    }

    /// Starts again the runs that gave up before some lemmas came. The last try waits for all of them.
    fn wake(&mut self, property: usize) {
        let is_quiet = self.jobs[property].is_empty();
        if self.winners[property].is_some() || self.portfolio.limits.is_late() {
            return;
        }
        for index in std::mem::take(&mut self.resting[property]) {
            let (entry, posted) =
                (self.entries.get_mut(&index).expect("it ran"), self.boards[property].for_reader(index).count());
            let heard = entry.heard.unwrap_or(usize::MAX);
            let is_worth_it = if is_quiet {
                posted > heard
            } else {
                entry.retries + 1 < MAX_RETRIES && posted > heard.saturating_mul(2)
            };
            if is_worth_it && entry.retries < MAX_RETRIES {
                entry.retries += 1;
                self.start(index);
            } else {
                self.resting[property].push(index);
            }
        }
    }

    fn take(&mut self, property: usize, ticket: Ticket, finished: Finished) {
        let is_settled = self.is_contest && self.winners[property].is_some();
        let (index, fallback) = match self.jobs[property].remove(&ticket).expect("every job is tracked") {
            Stage::Searching(index) => return self.take_search(index, finished, is_settled),
            Stage::Checking(index, fallback) => (index, fallback),
            Stage::Rechecking(run) if matches!(finished.outcome, Ok(Outcome::Judged(_))) => {
                self.runs.push(*run);
                (self.runs.len() - 1, None)
            }
            Stage::Rechecking(_) => return self.enter([property], &[self.portfolio.solver]),
        };
        self.runs[index].time += finished.time;
        self.runs[index].check_time = finished.time;
        match (finished.outcome, fallback) {
            (Err(stop), _) if stop.status == Status::Rejected => {
                self.fail(index, Stop::new(stop.status, format!("its evidence was rejected: {}", stop.reason)));
            }
            _ if is_settled => self.fail(index, Unknown::Cancelled.into()),
            (Ok(Outcome::Judged(judgement)), _) => self.settle(index, Support::Checked(judgement)),
            (Ok(_), _) => self.fail(index, Stop::new(Status::Crashed, "its worker answered another question")),
            (Err(stop), Some(claimed)) if stop.status != Status::Crashed => {
                self.settle(index, Support::Unchecked(claimed, stop.reason));
            }
            (Err(stop), _) => {
                self.fail(index, Stop::new(stop.status, format!("its evidence could not be checked: {}", stop.reason)));
            }
        }
    }

    fn take_search(&mut self, index: usize, finished: Finished, is_settled: bool) {
        let (run, entry) = (&mut self.runs[index], self.entries.get_mut(&index).expect("it ran"));
        run.time += finished.time;
        (run.route, run.counts) = (finished.route, finished.counts);
        run.peak_bytes = run.peak_bytes.max(finished.peak_bytes);
        match finished.outcome {
            Err(stop) => {
                entry.heard = finished.heard.filter(|_| stop.status == Status::Unknown);
                self.resting[run.property].extend(entry.heard.map(|_| index));
                self.fail(index, stop);
            }
            Ok(_) if is_settled => self.fail(index, Unknown::Cancelled.into()),
            Ok(Outcome::Claimed(claimed)) => self.try_claim(index, claimed),
            Ok(_) => self.fail(index, Stop::new(Status::Crashed, "its worker answered another question")),
        }
    }

    fn is_too_large(&self, states: u64) -> bool {
        !self.portfolio.certifies_always && states > AUTO_CERTIFIED_STATES
    }

    fn try_claim(&mut self, index: usize, claimed: Box<Claimed>) {
        let (portfolio, Entry { backend, solver, .. }, run) = (self.portfolio, self.entries[&index], &self.runs[index]);
        if !claimed.evidence.is_proof() && !portfolio.checks_violations {
            self.resting[run.property].clear();
            return self.cancel(run.property);
        }
        let is_trusted =
            backend.plugin.bundled && backend.capabilities.explores || portfolio.trusted.contains(&run.backend);
        let mut fallback = None;
        if let Evidence::Exhaustion { states } = claimed.evidence {
            if self.is_too_large(states) && is_trusted {
                return self.settle(index, Support::Unchecked(claimed, "pass --certify always to check it".into()));
            } else if self.is_too_large(states) {
                let reason =
                    format!("its exhaustion of {states} states needs --certify always or --trust {}", run.backend);
                return self.fail(index, Stop::new(Status::Unknown, reason));
            }
            fallback = (is_trusted && !portfolio.certifies_always).then(|| claimed.clone());
        }
        let solver = solver.map(|solver| solver.description.name());
        self.check(run.property, *claimed, solver, None, Stage::Checking(index, fallback));
    }

    /// `solver` found the evidence, so the kernel asks it last.
    fn check(&mut self, property: usize, claimed: Claimed, solver: Option<&str>, time: Option<Duration>, stage: Stage) {
        let (portfolio, task) = (self.portfolio, self.questions[property]);
        let solvers = portfolio.registry.kernel_solvers(|name| Some(name) == solver);
        let job = move || {
            let (time, wants_queries) = (time.or(portfolio.limits.time_left()), portfolio.wants_queries);
            let states = (!portfolio.certifies_always).then_some(AUTO_CERTIFIED_STATES);
            Job::Judge(Trial { task, claimed, solvers, states, time, wants_queries })
        };
        let ticket = self.pool.submit_first(format!("checking {}", task.1.name), ranking::share(0), job);
        self.track(property, ticket, stage);
    }

    fn fail(&mut self, index: usize, stop: Stop) {
        let run = &mut self.runs[index];
        (run.status, run.reason) = (stop.status, Some(stop.reason));
    }

    fn settle(&mut self, index: usize, support: Support) {
        let run = &mut self.runs[index];
        run.status = if support.claimed().evidence.is_proof() { Status::Holds } else { Status::Violated };
        run.reason = None;
        let property = run.property;
        tracing::info!("{} settled {}", run.backend, self.questions[property].1.name);
        self.supports.insert(index, support);
        self.winners[property].get_or_insert(index);
        if self.is_contest {
            self.cancel(property);
        }
    }

    fn cancel(&mut self, property: usize) {
        self.jobs[property].keys().for_each(|ticket| self.pool.stop(*ticket, Unknown::Cancelled.into()));
    }
}
