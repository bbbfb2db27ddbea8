//! The runs of one portfolio, from their start to the kernel's word on their evidence.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tribunal_ir::evidence::Evidence;
use tribunal_ir::lemmas::Lemmas;
use tribunal_plugin::Unknown;
use tribunal_protocol::{Claimed, Job, Judgement, Outcome, Search, Status, Stop, Trial};

use super::board::Board;
use super::{Aim, Earlier, Portfolio, ranking, search};
use crate::finding::{Answer, Run, Support};
use crate::limits::Limits;
use crate::pool::{Finished, News, Order, Pool, Ticket};
use crate::question::Question;
use crate::registry::{Backend, Plugin};
use crate::trust::{self, Treatment};

/// The most time for earlier evidence, which may be far harder to check on a model that has changed.
const RECHECK_TIME: Duration = Duration::from_secs(120);
/// How often a backend that gave up starts again because others have found lemmas since.
const MAX_RETRIES: u32 = 3;
/// How long a proof that trusts a pass waits for the checks under way, one of which may need no such trust.
const GRACE: Duration = Duration::from_secs(2);

enum Stage {
    Searching(usize),
    /// Holds the claim if it may stand should the check not finish, and the states of an exhaustion.
    Checking(usize, Option<Arc<Claimed>>, Option<u64>),
    /// Earlier evidence, with the run that will stand for it.
    Rechecking(Box<Run>),
}

/// What it takes to start a run, or to start it again.
#[derive(Clone, Copy)]
struct Entry<'a> {
    backend: Backend<'a>,
    solver: Option<&'a Plugin>,
    threads: usize,
    rank: usize,
    /// If it gave up and takes lemmas, how many batches of them it had by then.
    heard: Option<usize>,
    retries: u32,
}

/// The work on one question.
struct Contest<'a> {
    question: Question,
    aim: Aim,
    jobs: BTreeMap<Ticket, Stage>,
    board: Board,
    answer: Answer,
    /// One for each run that searches.
    entries: Vec<Entry<'a>>,
    /// Nothing more is wanted of it.
    is_over: bool,
    /// Until then, though it is over, the checks under way may better its answer.
    grace: Option<Instant>,
}

pub struct Ended {
    /// As [`Race::enter`] gave it.
    pub id: usize,
    pub answer: Answer,
    /// What could seed a later search.
    pub lemmas: Vec<Lemmas>,
}

pub struct Race<'a> {
    portfolio: &'a Portfolio<'a>,
    pool: Pool<'a>,
    contests: Vec<Contest<'a>>,
    contest_of: BTreeMap<Ticket, usize>,
    ended: VecDeque<Ended>,
}

impl<'a> Race<'a> {
    pub fn new(portfolio: &'a Portfolio<'a>) -> Race<'a> {
        let (contests, contest_of, ended) = Default::default();
        Race { portfolio, pool: Pool::new(portfolio.crew, portfolio.limits), contests, contest_of, ended }
    }

    /// Runs each question to its end.
    pub fn run_all(portfolio: &'a Portfolio<'a>, questions: impl IntoIterator<Item = (Question, Aim)>) -> Vec<Answer> {
        let mut race = Race::new(portfolio);
        let mut answers = Vec::from_iter(questions.into_iter().map(|(question, aim)| {
            race.enter(question, aim, None);
            Answer::default()
        }));
        while let Some(ended) = race.next() {
            ended.into_iter().for_each(|ended| answers[ended.id] = ended.answer);
        }
        answers
    }

    /// Gives the question's number, counting from zero. With earlier evidence, the backends start
    /// only if the kernel does not accept that.
    pub fn enter(&mut self, question: Question, aim: Aim, earlier: Option<Earlier>) -> usize {
        let (id, Portfolio { options, limits, .. }) = (self.contests.len(), self.portfolio);
        let (jobs, mut board, answer, entries) = <(_, Board, _, _)>::default();
        let earlier = earlier.map(|Earlier { run, claimed, lemmas }| {
            lemmas.into_iter().for_each(|lemmas| _ = board.post(None, lemmas));
            (run, claimed)
        });
        self.contests.push(Contest { question, aim, jobs, board, answer, entries, is_over: false, grace: None });
        match earlier.filter(|(_, it)| matches!(trust::treatment(options, &it.evidence, None), Treatment::Check)) {
            Some((run, claimed)) => {
                let time = limits.portion(2, RECHECK_TIME).time_left();
                self.check(id, claimed, Some(options.solver_name()), time, Stage::Rechecking(run.into()));
            }
            None => self.start_all(id),
        }
        self.review(id);
        id
    }

    /// Waits for a moment, and gives the question that has ended, if any. `None` once all have.
    pub fn next(&mut self) -> Option<Option<Ended>> {
        if self.ended.is_empty() {
            match self.pool.next()? {
                News::Published(ticket, lemmas) => self.relay(self.contest_of[&ticket], ticket, lemmas),
                News::Finished(ticket, finished) => {
                    let id = self.contest_of.remove(&ticket).expect("every job is tracked");
                    self.take(id, ticket, *finished);
                    self.review(id);
                }
                News::Tick => {
                    let is_due = |id: &usize| self.contests[*id].grace.is_some_and(|end| end <= Instant::now());
                    Vec::from_iter(self.contest_of.values().copied().filter(is_due))
                        .into_iter()
                        .for_each(|id| self.cancel(id));
                }
            }
        }
        Some(self.ended.pop_front())
    }

    /// Ends the race this much before the portfolio's deadline.
    pub fn leave(&mut self, time: Duration) {
        self.pool.limits.deadline = self.portfolio.limits.deadline.map(|deadline| deadline - time);
    }

    pub fn is_late(&self) -> bool {
        self.pool.limits.is_late()
    }

    /// The question still ends, with whatever it has.
    pub fn cancel(&mut self, id: usize) {
        self.wind_up(id, None);
    }

    fn wind_up(&mut self, id: usize, grace: Option<Instant>) {
        let contest = &mut self.contests[id];
        (contest.is_over, contest.grace) = (true, grace);
        let doomed = contest.jobs.iter().filter(|(_, stage)| grace.is_none() || !matches!(stage, Stage::Checking(..)));
        doomed.for_each(|(ticket, _)| self.pool.stop(*ticket, Unknown::Cancelled.into()));
    }

    /// Starts each backend, the most promising first.
    fn start_all(&mut self, id: usize) {
        let Portfolio { backends, solvers, limits, .. } = self.portfolio;
        for (rank, backend) in ranking::ranked(backends, &self.contests[id].question).into_iter().enumerate() {
            let rank = if self.contests[id].aim == Aim::Comparison { 0 } else { rank };
            let spare =
                if rank == 0 { limits.threads } else { limits.threads.saturating_sub(backends.len() - 1).max(1) };
            let threads = if backend.capabilities.parallel { spare } else { 1 };
            let chosen = solvers.iter().map(|(solver, fault)| (Some(*solver), fault.clone()));
            for (solver, fault) in if backend.capabilities.uses_solver { chosen.collect() } else { vec![(None, None)] }
            {
                let Contest { answer: Answer { runs, .. }, entries, .. } = &mut self.contests[id];
                let (index, name) = (runs.len(), solver.map(|solver| solver.description.name().into()));
                runs.push(Run { solver: name, ..Run::new(&backend.capabilities.name) });
                entries.push(Entry { backend, solver, threads, rank, heard: None, retries: 0 });
                match fault {
                    Some(fault) => runs[index].end(Err(fault)),
                    None => self.start(id, index),
                }
            }
        }
    }

    fn start(&mut self, id: usize, index: usize) {
        let Contest { question, entries, board, .. } = &self.contests[id];
        let Entry { backend, solver, threads, rank, .. } = entries[index];
        let job = search(question, backend, solver, &Limits { threads, ..self.portfolio.limits });
        let job = Job::Decide(Search { most_checked: trust::most_states(self.portfolio.options), ..job });
        let order =
            Order::new(format!("{} on {}", backend.capabilities.name, question.name()), job, Some(&question.system));
        let pace = match self.contests[id].aim {
            Aim::Comparison => ranking::UNRANKED,
            _ => ranking::pace(rank, backend.capabilities.parallel && threads < self.portfolio.limits.threads),
        };
        let ticket = self.pool.submit(Order { threads, pace, rank: Some(rank), ..order });
        board.for_reader(index).for_each(|lemmas| self.pool.tell(ticket, Arc::clone(lemmas)));
        self.track(id, ticket, Stage::Searching(index));
    }

    fn track(&mut self, id: usize, ticket: Ticket, stage: Stage) {
        self.contests[id].jobs.insert(ticket, stage);
        self.contest_of.insert(ticket, id);
    }

    fn relay(&mut self, id: usize, author: Ticket, lemmas: Lemmas) {
        let Contest { jobs, board, aim, .. } = &mut self.contests[id];
        let Some(&Stage::Searching(index)) = jobs.get(&author) else { return };
        if *aim == Aim::Comparison || self.portfolio.options.withholds_lemmas {
            return;
        }
        let Some(lemmas) = board.post(Some(index), lemmas) else { return };
        let readers = jobs.iter().filter(|(_, stage)| matches!(stage, Stage::Searching(reader) if *reader != index));
        readers.for_each(|(ticket, _)| self.pool.tell(*ticket, Arc::clone(&lemmas)));
        self.review(id);
    }

    /// Starts again the runs that gave up before some lemmas came, and ends a contest with nothing left
    /// to do. The last try waits for all the lemmas.
    fn review(&mut self, id: usize) {
        let is_quiet = self.contests[id].jobs.is_empty();
        for index in 0..self.contests[id].entries.len() {
            let Contest { entries, board, is_over, .. } = &mut self.contests[id];
            let Entry { heard: Some(heard), retries, .. } = entries[index] else { continue };
            let posted = board.for_reader(index).count();
            let is_worth_it = if is_quiet { posted > heard } else { retries + 1 < MAX_RETRIES && posted > 2 * heard };
            if is_worth_it && retries < MAX_RETRIES && !*is_over && !self.pool.limits.is_late() {
                entries[index] = Entry { heard: None, retries: retries + 1, ..entries[index] };
                self.start(id, index);
            }
        }
        let Contest { jobs, answer, board, .. } = &mut self.contests[id];
        if jobs.is_empty() {
            let lemmas = std::mem::take(board).into_lasting(answer.winner);
            self.ended.push_back(Ended { id, answer: std::mem::take(answer), lemmas });
        }
    }

    fn take(&mut self, id: usize, ticket: Ticket, finished: Finished) {
        let Contest { jobs, answer: Answer { runs, .. }, is_over, grace, .. } = &mut self.contests[id];
        let (index, fallback, states) = match jobs.remove(&ticket).expect("every job is tracked") {
            Stage::Searching(index) => return self.take_search(id, index, finished),
            Stage::Checking(index, fallback, states) => (index, fallback, states),
            Stage::Rechecking(_) if *is_over => return,
            Stage::Rechecking(run) if matches!(finished.outcome, Ok(Outcome::Judged(_))) => {
                runs.push(*run);
                (0, None, None)
            }
            Stage::Rechecking(_) => return self.start_all(id),
        };
        runs[index].time += finished.record.time;
        runs[index].check_time = finished.record.time;
        let ending = match (finished.outcome, fallback) {
            (Err(stop), _) if stop.status == Status::Rejected => {
                Err(Stop::new(stop.status, format!("its evidence was rejected: {}", stop.reason)))
            }
            (Ok(Outcome::Judged(judgement)), _) if !*is_over || grace.is_some() && !trusts_a_pass(&judgement) => {
                Ok(Support::Checked(judgement.into()))
            }
            _ if *is_over => Err(Unknown::Cancelled.into()),
            (Ok(_), _) => Err(Stop::confused()),
            (Err(stop), Some(claimed)) if stop.status != Status::Crashed => {
                Ok(Support::Unchecked(claimed, stop.reason))
            }
            (Err(stop), _) => Err(Stop::new(stop.status, trust::unfinished(states, &stop.reason))),
        };
        self.end(id, index, ending);
    }

    fn take_search(&mut self, id: usize, index: usize, Finished { outcome, record }: Finished) {
        let Contest { answer, entries, is_over, aim, .. } = &mut self.contests[id];
        let (run, entry) = (&mut answer.runs[index], &mut entries[index]);
        (run.route, run.counts, run.time) = (record.route, record.counts, run.time + record.time);
        run.tree = record.tree;
        run.peak_bytes = run.peak_bytes.max(record.peak_bytes);
        let claimed = match outcome {
            Err(stop) => {
                entry.heard = record.heard.filter(|_| stop.status == Status::Unknown);
                return run.end(Err(stop));
            }
            Ok(_) if *is_over => return run.end(Err(Unknown::Cancelled.into())),
            Ok(Outcome::Claimed(claimed)) if *aim == Aim::Proof && !claimed.evidence.is_proof() => {
                return self.cancel(id);
            }
            Ok(Outcome::Claimed(claimed)) => *claimed,
            Ok(_) => return run.end(Err(Stop::confused())),
        };
        let fallback = match trust::treatment(self.portfolio.options, &claimed.evidence, Some(entry.backend)) {
            Treatment::Check => None,
            Treatment::CheckIfPossible => Some(claimed.clone().into()),
            Treatment::Believe(reason) => return self.end(id, index, Ok(Support::Unchecked(claimed.into(), reason))),
            Treatment::Refuse(reason) => return run.end(Err(Stop::new(Status::Unknown, reason))),
        };
        let solver = entry.solver.map(|solver| solver.description.name());
        let stage = Stage::Checking(index, fallback, claimed.evidence.exhausted());
        self.check(id, claimed, solver, None, stage);
    }

    /// `solver` found the evidence, so the kernel asks it last.
    fn check(&mut self, id: usize, claimed: Claimed, solver: Option<&str>, time: Option<Duration>, stage: Stage) {
        let (Portfolio { registry, options, .. }, Contest { question, aim, .. }) = (self.portfolio, &self.contests[id]);
        let (solvers, states) =
            (trust::kernel_solvers(registry, |name| Some(name) == solver), trust::most_states(options));
        let (property, wants_queries) = ((*question.property).clone(), options.queries.is_some() && *aim != Aim::Proof);
        let threads = if let Evidence::States(_) = claimed.evidence { self.portfolio.limits.threads } else { 1 };
        let wants_states = (options.evidence.is_some() || options.cache.is_some()) && *aim != Aim::Proof;
        let (narration, may_shorten) = (question.narration_of(&claimed.evidence), *aim == Aim::Verdict);
        let job = Job::Judge(Box::new(Trial {
            property,
            narration,
            claimed,
            may_shorten,
            solvers,
            states,
            time,
            wants_queries,
            wants_states,
            threads,
        }));
        let order = Order::new(format!("checking {}", question.name()), job, Some(&question.system));
        let ticket = self.pool.submit(Order { threads, pace: ranking::UNRANKED, rank: None, ..order });
        self.track(id, ticket, stage);
    }

    fn end(&mut self, id: usize, index: usize, ending: Result<Support, Stop>) {
        let Contest { answer, question, aim, .. } = &mut self.contests[id];
        answer.runs[index].end(ending);
        let Some(support) = &answer.runs[index].support else { return };
        tracing::info!("{} settled {}", answer.runs[index].backend, question.name());
        if *aim == Aim::Comparison {
            answer.winner.get_or_insert(index);
        } else {
            let may_be_bettered = matches!(support, Support::Checked(judgement) if trusts_a_pass(judgement));
            answer.winner = Some(index);
            self.wind_up(id, may_be_bettered.then(|| Instant::now() + GRACE));
        }
    }
}

fn trusts_a_pass(judgement: &Judgement) -> bool {
    !judgement.checked.trusted_passes.is_empty()
}
