//! Runs jobs in workers, within one command's threads, memory and time.
//!
//! When the jobs want more threads than there are, they take turns: the worker that has run for
//! the shortest time goes on, and the others are paused.

use std::collections::{BTreeMap, VecDeque};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use itertools::Itertools;
use tribunal_passes::Pass;
use tribunal_plugin::Unknown;

use super::process::Process;
use super::protocol::{Counts, Job, Message, Outcome, Status, Stop};
use crate::limits::Limits;
use crate::portfolio::Question;
use crate::progress::Progress;

/// How often memory is measured.
const TICK: Duration = Duration::from_millis(10);
const TURN: Duration = Duration::from_millis(250);
/// A parallel job counts as one thread at first, since most end before they use a second.
const WARM_UP: Duration = Duration::from_millis(50);
/// How many workers may be paused, each holding its memory, before new jobs have to wait.
const MAX_PAUSED: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(usize);

pub struct Finished {
    pub outcome: Result<Outcome, Stop>,
    pub route: Vec<Pass>,
    pub counts: Counts,
    /// Pauses do not count.
    pub time: Duration,
    pub peak_bytes: u64,
}

/// A job is made only when its turn comes, since each holds a copy of its model.
type Recipe<'a> = Box<dyn FnOnce() -> Job<Question<'a>> + 'a>;

struct Waiting<'a> {
    ticket: Ticket,
    title: String,
    threads: usize,
    is_urgent: bool,
    recipe: Recipe<'a>,
}

struct Worker {
    title: String,
    threads: usize,
    is_urgent: bool,
    process: Process,
    route: Vec<Pass>,
    counts: Counts,
    earlier_turns: Duration,
    running_since: Option<Instant>,
    peak_bytes: u64,
}

impl Worker {
    fn time(&self) -> Duration {
        self.earlier_turns + self.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn set_running(&mut self, running: bool) {
        if running != self.running_since.is_some() {
            self.process.set_paused(!running);
            (self.earlier_turns, self.running_since) = (self.time(), running.then(Instant::now));
        }
    }

    fn finish(self, outcome: impl FnOnce(Process) -> Result<Outcome, Stop>) -> Finished {
        let (time, Worker { process, route, counts, peak_bytes, .. }) = (self.time(), self);
        Finished { outcome: outcome(process), route, counts, time, peak_bytes }
    }
}

impl Finished {
    fn unstarted(stop: Stop) -> Finished {
        Finished { outcome: Err(stop), route: Vec::new(), counts: Vec::new(), time: Duration::ZERO, peak_bytes: 0 }
    }
}

pub struct Pool<'a> {
    limits: Limits,
    waiting: VecDeque<Waiting<'a>>,
    workers: BTreeMap<Ticket, Worker>,
    finished: VecDeque<(Ticket, Finished)>,
    tickets: usize,
    inbox: Receiver<(Ticket, Option<Message>)>,
    postbox: Sender<(Ticket, Option<Message>)>,
    measured: Instant,
    progress: Progress,
}

/// Runs one job to its end.
pub fn run_alone(title: &str, job: Job<Question>, limits: Limits) -> Finished {
    let mut pool = Pool::new(limits);
    pool.submit(title.into(), limits.threads, || job);
    pool.next().expect("every job finishes").1
}

impl<'a> Pool<'a> {
    pub fn new(limits: Limits) -> Pool<'a> {
        let ((postbox, inbox), (waiting, workers, finished)) = (mpsc::channel(), Default::default());
        Pool {
            limits,
            waiting,
            workers,
            finished,
            tickets: 0,
            inbox,
            postbox,
            measured: Instant::now(),
            progress: Progress::new(),
        }
    }

    pub fn submit(&mut self, title: String, threads: usize, recipe: impl FnOnce() -> Job<Question<'a>> + 'a) -> Ticket {
        self.tickets += 1;
        self.waiting.push_back(Waiting {
            ticket: Ticket(self.tickets),
            title,
            threads,
            is_urgent: false,
            recipe: Box::new(recipe),
        });
        Ticket(self.tickets)
    }

    /// Like `submit`, but its first turn comes before any other job's.
    pub fn submit_first(&mut self, title: String, recipe: impl FnOnce() -> Job<Question<'a>> + 'a) -> Ticket {
        let ticket = self.submit(title, 1, recipe);
        self.waiting.rotate_right(1);
        self.waiting[0].is_urgent = true;
        ticket
    }

    /// The job still finishes, with `stop` as its outcome unless it already has one.
    pub fn stop(&mut self, ticket: Ticket, stop: Stop) {
        if let Some(worker) = self.workers.remove(&ticket) {
            self.finished.push_back((ticket, worker.finish(|_| Err(stop))));
        } else if let Some(position) = self.waiting.iter().position(|job| job.ticket == ticket) {
            self.waiting.remove(position);
            self.finished.push_back((ticket, Finished::unstarted(stop)));
        }
    }

    /// Waits for the next job to finish. `None` when all have.
    pub fn next(&mut self) -> Option<(Ticket, Finished)> {
        while self.finished.is_empty() && !(self.workers.is_empty() && self.waiting.is_empty()) {
            if self.limits.time_left() == Some(Duration::ZERO) {
                self.stop_all();
                break;
            }
            self.share_threads();
            if let Ok((ticket, message)) = self.inbox.recv_timeout(TICK) {
                self.take(ticket, message);
            }
            if self.measured.elapsed() >= TICK {
                self.measured = Instant::now();
                self.enforce_memory();
                let running = self.workers.values().filter(|worker| worker.running_since.is_some());
                self.progress.show(running.map(|worker| (&worker.title[..], &worker.counts)));
            }
        }
        self.finished.pop_front()
    }

    fn stop_all(&mut self) {
        // The system clears them away side by side, and the driver then waits for each in turn.
        self.workers.values().for_each(|worker| worker.process.kill());
        for ticket in self.workers.keys().copied().chain(self.waiting.iter().map(|job| job.ticket)).collect_vec() {
            self.stop(ticket, Unknown::Timeout.into());
        }
    }

    fn take(&mut self, ticket: Ticket, message: Option<Message>) -> Option<()> {
        let worker = self.workers.get_mut(&ticket)?;
        match message {
            Some(Message::Route(route)) => worker.route = route,
            Some(Message::Counts(counts)) => worker.counts = counts,
            Some(Message::Done { outcome, peak_bytes }) => {
                worker.peak_bytes = worker.peak_bytes.max(peak_bytes);
                self.finished.push_back((ticket, self.workers.remove(&ticket)?.finish(|_| outcome)));
            }
            None => {
                let crash = |process: Process| Err(Stop::new(Status::Crashed, process.post_mortem()));
                self.finished.push_back((ticket, self.workers.remove(&ticket)?.finish(crash)));
            }
        }
        Some(())
    }

    /// Workers with fewer whole turns come first, and a job that has not started has had none.
    fn share_threads(&mut self) {
        let turns = |worker: &Worker| worker.time().as_millis() / TURN.as_millis();
        let order = self.workers.iter().sorted_by_key(|(_, worker)| (turns(worker), worker.running_since.is_none()));
        let mut classes: [Vec<Ticket>; 3] = Default::default();
        for (ticket, worker) in order {
            classes[if turns(worker) > 0 { 2 } else { usize::from(!worker.is_urgent) }].push(*ticket);
        }
        let ([urgent, fresh, seasoned], free) = (classes, &mut { self.limits.threads });
        urgent.into_iter().for_each(|ticket| self.offer(ticket, free));
        self.start_while(free, |_, job| job.is_urgent);
        fresh.into_iter().for_each(|ticket| self.offer(ticket, free));
        let room = self.limits.threads.saturating_add(MAX_PAUSED);
        self.start_while(free, |workers, _| workers < room);
        seasoned.into_iter().for_each(|ticket| self.offer(ticket, free));
    }

    /// `admits` gets the number of workers and the next job.
    fn start_while(&mut self, free: &mut usize, admits: impl Fn(usize, &Waiting) -> bool) {
        while *free > 0
            && let Some(job) = self.waiting.pop_front_if(|job| admits(self.workers.len(), job))
        {
            self.start(job);
            *free -= 1;
        }
    }

    fn offer(&mut self, ticket: Ticket, free: &mut usize) {
        let worker = self.workers.get_mut(&ticket).expect("the ticket is a worker's");
        let wanted = if worker.time() < WARM_UP { 1 } else { worker.threads };
        worker.set_running(wanted <= *free);
        *free -= if wanted <= *free { wanted } else { 0 };
    }

    fn start(&mut self, Waiting { ticket, title, threads, is_urgent, recipe }: Waiting) {
        tracing::info!("starting {title}");
        let postbox = self.postbox.clone();
        match Process::start(&recipe(), move |message| drop(postbox.send((ticket, message)))) {
            Ok(process) => {
                let (route, counts, earlier_turns) = Default::default();
                let running_since = Some(Instant::now());
                self.workers.insert(
                    ticket,
                    Worker {
                        title,
                        threads,
                        is_urgent,
                        process,
                        route,
                        counts,
                        earlier_turns,
                        running_since,
                        peak_bytes: 0,
                    },
                );
            }
            Err(error) => {
                let stop = Stop::new(Status::Crashed, format!("its worker could not start: {error}"));
                self.finished.push_back((ticket, Finished::unstarted(stop)));
            }
        }
    }

    /// Ends the largest worker if together they are over the limit.
    fn enforce_memory(&mut self) {
        let sizes = self.workers.iter_mut().map(|(ticket, worker)| {
            let size = worker.process.resident_bytes();
            worker.peak_bytes = worker.peak_bytes.max(size);
            (size, *ticket)
        });
        let sizes = sizes.collect_vec();
        if sizes.iter().map(|(size, _)| size).sum::<u64>() > self.limits.memory
            && let Some((_, largest)) = sizes.into_iter().max()
        {
            self.stop(largest, Unknown::Memout.into());
        }
    }
}
