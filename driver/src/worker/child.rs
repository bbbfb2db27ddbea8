//! The life of a worker process.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use rustix::process::{Signal, kill_current_process_group, set_parent_process_death_signal};
use tracing::level_filters::LevelFilter;
use tribunal_host::{Plugin, Services};
use tribunal_ir::Task;
use tribunal_ir::lemmas::Lemmas;
use tribunal_passes::{Bounds, Purpose};
use tribunal_plugin::protocol::{Description, Request, Response, Session};
use tribunal_plugin::{Capabilities, Settings, Unknown};

use super::protocol::{Job, Message, Outcome, Search, Status, Stop, receive, send};
use super::{judge, process};
use crate::routes;
use crate::saved::Claimed;

#[derive(Clone)]
struct Outbox(Arc<Mutex<File>>);

impl Outbox {
    fn send(&self, message: &Message) {
        // If the driver is gone, so is this process in a moment.
        let _ = send(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner), message);
    }
}

struct Inbox {
    batches: Vec<Lemmas>,
    /// How many the backend has taken, once it has asked.
    taken: Option<usize>,
}

impl Inbox {
    fn take(&mut self, outbox: &Outbox) -> Vec<Lemmas> {
        let taken = self.taken.replace(self.batches.len());
        if taken != self.taken {
            outbox.send(&Message::Heard(self.batches.len()));
        }
        self.batches[taken.unwrap_or(0)..].to_vec()
    }
}

/// Reads one job, does it, and reports.
pub fn serve() -> io::Result<()> {
    // The signal also ends a worker that is paused. The closed pipe covers a driver that died
    // before this line, and takes along any process that a plugin started.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let (job, batches) = receive(io::stdin())?;
    let inbox = Arc::new(Mutex::new(Inbox { batches, taken: None }));
    let filled = Arc::clone(&inbox);
    std::thread::spawn(move || {
        while let Ok(lemmas) = receive(io::stdin()) {
            filled.lock().unwrap_or_else(PoisonError::into_inner).batches.push(lemmas);
        }
        kill_current_process_group(Signal::KILL)
    });
    // What a plugin prints must not be taken for a message.
    let outbox = Outbox(Arc::new(Mutex::new(rustix::io::fcntl_dupfd_cloexec(io::stdout(), 0)?.into())));
    rustix::stdio::dup2_stdout(io::stderr())?;
    let outcome = match job {
        Job::Describe(path) => load(&path).map(|plugin| Outcome::Described(plugin.description().clone())),
        Job::Decide(search) => Runner::new(&search, &outbox, &inbox).and_then(|runner| runner.decide(search.task)),
        Job::Explore(search) => Runner::new(&search, &outbox, &inbox).and_then(|runner| runner.explore(search.task)),
        Job::Judge(trial) => judge::judge(trial).map(|judgement| Outcome::Judged(judgement.into())),
        Job::Examine(examination) => examination.serve().map(Outcome::Examined),
    };
    outbox.send(&Message::Done { outcome, peak_bytes: process::memory_of("self", "VmHWM") });
    Ok(())
}

pub fn load(path: &Path) -> Result<Plugin, Stop> {
    Plugin::load(path).map_err(|error| Stop::new(Status::Crashed, error))
}

/// A loaded backend, with what it may ask for.
struct Runner<'a> {
    backend: Plugin,
    capabilities: Capabilities,
    solver: Option<PathBuf>,
    settings: Settings,
    started: Instant,
    outbox: &'a Outbox,
    inbox: &'a Arc<Mutex<Inbox>>,
}

impl<'a> Runner<'a> {
    fn new(search: &Search, outbox: &'a Outbox, inbox: &'a Arc<Mutex<Inbox>>) -> Result<Runner<'a>, Stop> {
        let (started, backend) = (Instant::now(), load(&search.backend)?);
        let Description::Backend(capabilities) = backend.description().clone() else {
            return Err(Stop::new(Status::Crashed, "the library is no longer a backend"));
        };
        let (solver, settings) = (search.solver.clone(), search.settings.clone());
        Ok(Runner { backend, capabilities, solver, settings, started, outbox, inbox })
    }

    fn explore(&self, task: Task) -> Result<Outcome, Stop> {
        let route = routes::plan(task, &self.capabilities.accepts, Purpose::Count).map_err(unsupported)?;
        self.outbox.send(&Message::Route(route.passes().to_vec()));
        match self.ask(&Request::Explore(route.into_task().model.into(), self.session()?))? {
            Response::Explored(census) => Ok(Outcome::Counted(census)),
            other => Err(failure(other)),
        }
    }

    /// On a bounded route, a backend that gives up gets larger bounds for as long as there are any.
    fn decide(&self, task: Task) -> Result<Outcome, Stop> {
        let (mut original, mut last_stop) = (Some(task), None);
        for bounds in Bounds::growing() {
            let Some(task) = original.take() else { break };
            let route = match routes::within(task, &self.capabilities, Some(bounds)) {
                Ok(route) => route,
                Err(reason) => return Err(last_stop.unwrap_or(unsupported(reason))),
            };
            original = route.is_bounded().then(|| route.original().clone());
            let passes = route.passes().to_vec();
            self.outbox.send(&Message::Route(passes.clone()));
            let request = Request::Decide(route.into_task().into(), self.session()?);
            match (self.ask(&request)?, request) {
                (Response::Decided(evidence), Request::Decide(task, _)) => {
                    self.outbox.send(&Message::Published(Lemmas::of_proof(&task.model, &evidence)));
                    // The process is about to end, and taking a large model apart would delay its answer.
                    std::mem::forget(task);
                    return Ok(Outcome::Claimed(Claimed { passes, evidence: *evidence }.into()));
                }
                (response @ Response::Unknown(Unknown::GaveUp(_)), _) => last_stop = Some(failure(response)),
                (Response::Unknown(Unknown::Unsupported(_)), _) if last_stop.is_some() => break,
                (response, _) => return Err(failure(response)),
            }
        }
        Err(last_stop.expect("the backend has given up at least once"))
    }

    fn solver(&self) -> Result<Option<Plugin>, Stop> {
        self.solver.as_deref().map(load).transpose()
    }

    fn session(&self) -> Result<Session, Stop> {
        let (mut settings, solver) = (self.settings.clone(), self.solver()?);
        settings.time = settings.time.map(|time| time.saturating_sub(self.started.elapsed()));
        let solver = solver.map(|solver| solver.description().name().into());
        Ok(Session { settings, solver, log_level: LevelFilter::current().to_string() })
    }

    fn ask(&self, request: &Request) -> Result<Response, Stop> {
        let ([reports, publishes, hears], inbox) = ([(); 3].map(|()| self.outbox.clone()), Arc::clone(self.inbox));
        inbox.lock().unwrap_or_else(PoisonError::into_inner).taken = None;
        let services = Services {
            solver: self.solver()?,
            cancelled: Arc::default(),
            report: Box::new(move |counts| reports.send(&Message::Counts(counts))),
            publish: Box::new(move |lemmas| publishes.send(&Message::Published(lemmas))),
            receive: Box::new(move || inbox.lock().unwrap_or_else(PoisonError::into_inner).take(&hears)),
        };
        Ok(self.backend.run(request, services))
    }
}

fn unsupported(reason: String) -> Stop {
    Stop::new(Status::Unsupported, reason)
}

fn failure(response: Response) -> Stop {
    match response {
        Response::Unknown(unknown) => unknown.into(),
        Response::Failed(reason) => Stop::new(Status::Crashed, reason),
        _ => Stop::new(Status::Crashed, "it answered another question"),
    }
}
