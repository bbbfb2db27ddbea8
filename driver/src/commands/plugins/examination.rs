//! The cases of the conformance suite that call a plugin directly, each in a worker.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tribunal_host::{Plugin, Services};
use tribunal_ir::Task;
use tribunal_plugin::Settings;
use tribunal_plugin::protocol::{Request, Response, Session};

use super::test::{Finding, Grade};
use crate::limits::Limits;
use crate::worker::{self, Job, Outcome, Status, Stop};

/// How long a backend works before it is cancelled.
const HEAD_START: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
pub enum Examination {
    Solver { solver: PathBuf, case: usize },
    Cancellation { backend: PathBuf, solver: Option<PathBuf>, task: Box<Task> },
}

impl Examination {
    /// In the driver. `late` is the finding if time runs out.
    pub fn run(self, title: &str, time: Duration, late: Finding) -> Finding {
        match worker::run_alone(title, Job::Examine(self), Limits::brief(time)).outcome {
            Ok(Outcome::Examined(finding)) => finding,
            Ok(_) => Grade::Failed.because("its worker answered another question"),
            Err(stop) if stop.status == Status::Timeout => late,
            Err(stop) => Grade::Failed.because(stop.reason),
        }
    }

    /// In the worker.
    pub fn serve(self) -> Result<Finding, Stop> {
        let load = |path: &Path| Plugin::load(path).map_err(|error| Stop::new(Status::Crashed, error));
        match self {
            Examination::Solver { solver, case } => {
                let solvers = load(&solver)?.into_solvers().ok_or(Stop::new(Status::Crashed, "it is no solver"))?;
                Ok(match tribunal_conformance::examine(&solvers, case) {
                    tribunal_conformance::Finding::Passed => (Grade::Passed, None),
                    tribunal_conformance::Finding::Declined(reason) => Grade::Declined.because(reason),
                    tribunal_conformance::Finding::Failed(reason) => Grade::Failed.because(reason),
                })
            }
            Examination::Cancellation { backend, solver, task } => {
                Ok(cancel(&load(&backend)?, solver.as_deref().map(load).transpose()?, task))
            }
        }
    }
}

fn cancel(backend: &Plugin, solver: Option<Plugin>, task: Box<Task>) -> Finding {
    let cancelled = Arc::new(AtomicBool::new(false));
    let name = solver.as_ref().map(|solver| solver.description().name().into());
    let session = Session { settings: Settings::default(), solver: name, log_level: "off".into() };
    let services = Services { solver, cancelled: cancelled.clone(), ..Services::default() };
    std::thread::spawn(move || {
        std::thread::sleep(HEAD_START);
        cancelled.store(true, Ordering::Relaxed);
    });
    match backend.run(&Request::Decide(task, session), services) {
        Response::Failed(reason) => Grade::Failed.because(reason),
        _ => (Grade::Passed, None),
    }
}
