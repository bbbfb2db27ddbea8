//! A worker does one job in a process of its own, so that limits are enforced by ending it and a
//! crash is that job's result and nothing more. Only workers load plugins or run the kernel.

mod examination;
mod judge;
mod mail;
mod runaway;
mod search;
mod shorten;
mod start;
mod transcript;
mod walk;
mod witness;

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::process::{Signal, set_parent_process_death_signal};
use tracing::level_filters::LevelFilter;
use tribunal_host::Plugin;
use tribunal_ir::solver::Solvers;
use tribunal_ir::{Model, wire};
use tribunal_protocol::{Assignment, Job, Message, Outcome, Status, Stop, memory_of, receive, receive_bytes};

use crate::mail::Mail;
use crate::search::Runner;

pub use witness::witness;

/// Reads one job, does it, and reports.
pub fn serve() -> io::Result<()> {
    // The signal also ends a worker that is paused.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let Assignment { job, lemmas, time, log_level } = receive(io::stdin())?;
    let (clock, model) = (Clock::new(time), receive_bytes(io::stdin())?);
    let level: LevelFilter = log_level.parse().map_err(io::Error::other)?;
    tracing_subscriber::fmt().with_writer(io::stderr).without_time().with_level(false).with_max_level(level).init();
    let mail = Mail::open(lemmas)?;
    let outcome = work(job, model, clock, &mail);
    mail.send(&Message::Done { outcome, peak_bytes: memory_of("self", "VmHWM") });
    Ok(())
}

fn work(job: Job, model: Vec<u8>, clock: Clock, mail: &Mail) -> Result<Outcome, Stop> {
    let damaged = |error| Stop::new(Status::Crashed, error);
    let task = |property| wire::decode_task(&model, property).map_err(damaged);
    let model = || wire::decode(&model).map(|wire::V1::<Model>(model)| model).map_err(damaged);
    match job {
        Job::Describe(path) => Ok(Outcome::Described(load(&path)?.description().clone())),
        Job::TrySolver(path) => examination::try_solver(&path),
        Job::ExamineSolver(path, case) => examination::solver(&path, case),
        Job::Decide(search) => Runner::new(&search, clock, mail)?.decide(task(search.property)?),
        Job::Explore(search) => Runner::new(&search, clock, mail)?.explore(task(search.property)?),
        Job::Cancel(search) => Runner::new(&search, clock, mail)?.cancel(task(search.property)?),
        Job::Judge(trial) => {
            Ok(Outcome::Judged(judge::judge(task(trial.property.clone())?.model, *trial, clock)?.into()))
        }
        Job::Start { assumptions, solvers, time } => {
            start::find(&model()?, &assumptions, &solvers, clock.at_most(time)).map(Outcome::Started)
        }
        Job::Walk { start, sought } => Ok(Outcome::Walked(walk::meets(&model()?, &start, &sought, clock))),
    }
}

#[derive(Clone, Copy)]
struct Clock(Option<Instant>);

impl Clock {
    fn new(time: Option<Duration>) -> Clock {
        Clock(time.map(|time| Instant::now() + time))
    }

    fn at_most(self, time: Option<Duration>) -> Clock {
        Clock(self.0.into_iter().chain(Clock::new(time).0).min())
    }

    fn left(self) -> Option<Duration> {
        self.0.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }
}

fn load(path: &Path) -> Result<Plugin, Stop> {
    Plugin::load(path).map_err(|error| Stop::new(Status::Crashed, error))
}

fn load_solver(path: &Path) -> Result<impl Solvers + Sync + use<>, Stop> {
    load(path)?.into_solvers().ok_or_else(|| Stop::new(Status::Crashed, "the library is no solver"))
}

fn load_solvers(paths: &[PathBuf]) -> Result<Vec<impl Solvers + Sync + use<>>, Stop> {
    paths.iter().map(|path| load_solver(path)).collect()
}

/// Whether the solver is a program that speaks SMT-LIB, and no library.
fn is_program(solver: &Path) -> bool {
    solver.extension().is_some_and(|extension| extension == tribunal_smtlib::EXTENSION)
}
