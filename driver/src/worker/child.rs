//! The life of a worker process.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use rustix::process::{Signal, kill_current_process_group, set_parent_process_death_signal};
use tracing::level_filters::LevelFilter;
use tribunal_host::{Plugin, Services};
use tribunal_passes::Purpose;
use tribunal_plugin::protocol::{Description, Request, Response, Session};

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

/// Reads one job, does it, and reports.
pub fn serve() -> io::Result<()> {
    // The signal also ends a worker that is paused. The closed pipe covers a driver that died
    // before this line, and takes along any process that a plugin started.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let job = receive(io::stdin())?;
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        kill_current_process_group(Signal::KILL)
    });
    // What a plugin prints must not be taken for a message.
    let outbox = Outbox(Arc::new(Mutex::new(rustix::io::fcntl_dupfd_cloexec(io::stdout(), 0)?.into())));
    rustix::stdio::dup2_stdout(io::stderr())?;
    let outcome = match job {
        Job::Describe(path) => load(&path).map(|plugin| Outcome::Described(plugin.description().clone())),
        Job::Decide(search) => run_backend(search, Purpose::Decide, &outbox),
        Job::Explore(search) => run_backend(search, Purpose::Count, &outbox),
        Job::Judge(trial) => judge::judge(trial).map(|judgement| Outcome::Judged(judgement.into())),
    };
    outbox.send(&Message::Done { outcome, peak_bytes: process::memory_of("self", "VmHWM") });
    Ok(())
}

pub fn load(path: &Path) -> Result<Plugin, Stop> {
    Plugin::load(path).map_err(|error| Stop::new(Status::Crashed, error))
}

fn run_backend(search: Search, purpose: Purpose, outbox: &Outbox) -> Result<Outcome, Stop> {
    let backend = load(&search.backend)?;
    let Description::Backend(capabilities) = backend.description() else {
        return Err(Stop::new(Status::Crashed, "the library is no longer a backend"));
    };
    let route = match purpose {
        Purpose::Count => routes::plan(search.task, &capabilities.accepts, purpose),
        _ => routes::to_decide(search.task, capabilities),
    };
    let route = route.map_err(|reason| Stop::new(Status::Unsupported, reason))?;
    let (passes, task) = (route.passes().to_vec(), route.into_task());
    outbox.send(&Message::Route(passes.clone()));

    let solver = search.solver.as_deref().map(load).transpose()?;
    let session = Session {
        settings: search.settings,
        solver: solver.as_ref().map(|solver| solver.description().name().into()),
        log_level: LevelFilter::current().to_string(),
    };
    let request = match purpose {
        Purpose::Count => Request::Explore(task.model.into(), session),
        _ => Request::Decide(task.into(), session),
    };
    let outbox = outbox.clone();
    let report = Box::new(move |counts| outbox.send(&Message::Counts(counts)));
    let response = backend.run(&request, Services { solver, cancelled: Arc::default(), report });
    // The process is about to end, and taking a large model apart would delay its answer.
    std::mem::forget(request);
    match response {
        Response::Decided(evidence) if purpose == Purpose::Decide => {
            Ok(Outcome::Claimed(Claimed { passes, evidence: *evidence }.into()))
        }
        Response::Explored(census) if purpose == Purpose::Count => Ok(Outcome::Counted(census)),
        Response::Unknown(unknown) => Err(unknown.into()),
        Response::Failed(reason) => Err(Stop::new(Status::Crashed, reason)),
        _ => Err(Stop::new(Status::Crashed, "it answered another question")),
    }
}
