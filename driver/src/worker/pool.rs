//! Runs jobs in workers, within one command's threads, memory and time.
//!
//! When the jobs want more threads than there are, they take turns: the worker that has had the
//! fewest goes on, and the others are paused. A job's share sets the length of its turns.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use itertools::Itertools;
use tribunal_ir::lemmas::Lemmas;
use tribunal_passes::Pass;
use tribunal_plugin::Unknown;

use super::process::Process;
use super::protocol::{Counts, Job, Message, Outcome, Status, Stop};
use crate::interrupt;
use crate::limits::Limits;
use crate::portfolio::Question;
use crate::progress::Progress;

/// How often memory is measured.
const TICK: Duration = Duration::from_millis(10);
/// For a share of one.
const TURN: Duration = Duration::from_millis(60);
const USUAL_SHARE: u32 = 4;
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
    /// How many batches of lemmas it took, if it asked for any.
    pub heard: Option<usize>,
}

pub enum Event {
    Published(Lemmas),
    Finished(Finished),
}

/// A job is made only when its turn comes, since each holds a copy of its model.
type Recipe<'a> = Box<dyn FnOnce() -> Job<Question<'a>> + 'a>;

struct Waiting<'a> {
    ticket: Ticket,
    title: String,
    threads: usize,
    share: u32,
    is_urgent: bool,
    recipe: Recipe<'a>,
    lemmas: Vec<Arc<Lemmas>>,
}

struct Worker {
    title: String,
    threads: usize,
    share: u32,
    is_urgent: bool,
    process: Process,
    heard: Option<usize>,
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

    fn finish(self, outcome: impl FnOnce(Process) -> Result<Outcome, Stop>) -> Event {
        let (time, Worker { process, route, counts, peak_bytes, heard, .. }) = (self.time(), self);
        Event::Finished(Finished { outcome: outcome(process), route, counts, time, peak_bytes, heard })
    }
}

fn unstarted(stop: Stop) -> Event {
    let (route, counts, time, peak_bytes, heard) = Default::default();
    Event::Finished(Finished { outcome: Err(stop), route, counts, time, peak_bytes, heard })
}

pub struct Pool<'a> {
    limits: Limits,
    waiting: VecDeque<Waiting<'a>>,
    workers: BTreeMap<Ticket, Worker>,
    events: VecDeque<(Ticket, Event)>,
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
        let ((postbox, inbox), (waiting, workers, events)) = (mpsc::channel(), Default::default());
        Pool {
            limits,
            waiting,
            workers,
            events,
            tickets: 0,
            inbox,
            postbox,
            measured: Instant::now(),
            progress: Progress::new(),
        }
    }

    pub fn submit(&mut self, title: String, threads: usize, recipe: impl FnOnce() -> Job<Question<'a>> + 'a) -> Ticket {
        self.submit_with_share(title, threads, USUAL_SHARE, recipe)
    }

    pub fn submit_with_share(
        &mut self,
        title: String,
        threads: usize,
        share: u32,
        recipe: impl FnOnce() -> Job<Question<'a>> + 'a,
    ) -> Ticket {
        self.tickets += 1;
        let (ticket, recipe) = (Ticket(self.tickets), Box::new(recipe));
        self.waiting.push_back(Waiting { ticket, title, threads, share, is_urgent: false, recipe, lemmas: Vec::new() });
        ticket
    }

    /// Its first turn comes before any other job's.
    pub fn submit_first(
        &mut self,
        title: String,
        share: u32,
        recipe: impl FnOnce() -> Job<Question<'a>> + 'a,
    ) -> Ticket {
        let ticket = self.submit_with_share(title, 1, share, recipe);
        self.waiting.rotate_right(1);
        self.waiting[0].is_urgent = true;
        ticket
    }

    /// Passes lemmas to a job, now or once it starts.
    pub fn tell(&mut self, ticket: Ticket, lemmas: Arc<Lemmas>) {
        if let Some(worker) = self.workers.get(&ticket) {
            worker.process.tell(&lemmas);
        } else if let Some(job) = self.waiting.iter_mut().rfind(|job| job.ticket == ticket) {
            job.lemmas.push(lemmas);
        }
    }

    /// The job still finishes, with `stop` as its outcome unless it already has one.
    pub fn stop(&mut self, ticket: Ticket, stop: Stop) {
        if let Some(worker) = self.workers.remove(&ticket) {
            self.events.push_back((ticket, worker.finish(|_| Err(stop))));
        } else if let Some(position) = self.waiting.iter().position(|job| job.ticket == ticket) {
            self.waiting.remove(position);
            self.events.push_back((ticket, unstarted(stop)));
        }
    }

    /// Waits for the next job to finish. `None` when all have.
    pub fn next(&mut self) -> Option<(Ticket, Finished)> {
        loop {
            if let (ticket, Event::Finished(finished)) = self.next_event()? {
                return Some((ticket, finished));
            }
        }
    }

    pub fn next_event(&mut self) -> Option<(Ticket, Event)> {
        while self.events.is_empty() && !(self.workers.is_empty() && self.waiting.is_empty()) {
            if self.limits.is_late() {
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
        self.events.pop_front()
    }

    fn stop_all(&mut self) {
        // The system clears them away side by side, and the driver then waits for each in turn.
        self.workers.values().for_each(|worker| worker.process.kill());
        let stop = if interrupt::has_come() {
            Stop::new(Status::Cancelled, "it was interrupted")
        } else {
            Unknown::Timeout.into()
        };
        for ticket in self.workers.keys().copied().chain(self.waiting.iter().map(|job| job.ticket)).collect_vec() {
            self.stop(ticket, stop.clone());
        }
    }

    fn take(&mut self, ticket: Ticket, message: Option<Message>) -> Option<()> {
        let worker = self.workers.get_mut(&ticket)?;
        match message {
            Some(Message::Route(route)) => worker.route = route,
            Some(Message::Counts(counts)) => worker.counts = counts,
            Some(Message::Heard(batches)) => worker.heard = Some(batches),
            Some(Message::Published(lemmas)) => self.events.push_back((ticket, Event::Published(lemmas))),
            Some(Message::Done { outcome, peak_bytes }) => {
                worker.peak_bytes = worker.peak_bytes.max(peak_bytes);
                self.events.push_back((ticket, self.workers.remove(&ticket)?.finish(|_| outcome)));
            }
            None => {
                let crash = |process: Process| Err(Stop::new(Status::Crashed, process.post_mortem()));
                self.events.push_back((ticket, self.workers.remove(&ticket)?.finish(crash)));
            }
        }
        Some(())
    }

    /// Workers with fewer whole turns come first, and a job that has not started has had none.
    fn share_threads(&mut self) {
        let turns = |worker: &Worker| worker.time().as_millis() / (TURN * worker.share).as_millis();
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

    fn start(&mut self, Waiting { ticket, title, threads, share, is_urgent, recipe, lemmas }: Waiting) {
        tracing::info!("starting {title}");
        let postbox = self.postbox.clone();
        let lemmas = lemmas.iter().map(Arc::as_ref).collect_vec();
        match Process::start(&recipe(), &lemmas, threads, move |message| drop(postbox.send((ticket, message)))) {
            Ok(process) => {
                let (route, counts, earlier_turns, heard) = Default::default();
                let running_since = Some(Instant::now());
                self.workers.insert(
                    ticket,
                    Worker {
                        title,
                        threads,
                        share,
                        heard,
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
                self.events.push_back((ticket, unstarted(stop)));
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
