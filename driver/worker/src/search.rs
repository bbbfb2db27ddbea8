//! Runs a backend on a task, by the route that suits it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::time::Duration;

use tracing::level_filters::LevelFilter;
use tribunal_host::{Plugin, Services, SolverNews};
use tribunal_ir::lemmas::Lemmas;
use tribunal_ir::{Feature, Model, Task};
use tribunal_passes::{Bounds, Purpose};
use tribunal_plugin::protocol::{Description, Request, Response, Session};
use tribunal_plugin::{Capabilities, Settings, Unknown};
use tribunal_protocol::{Claimed, Message, Outcome, Search, Status, Stop, routes};

use crate::mail::Mail;
use crate::{Clock, is_program, load};

/// How long a backend works before the conformance suite cancels it.
const HEAD_START: Duration = Duration::from_millis(200);

/// A loaded backend, with what it may ask for.
pub struct Runner<'a> {
    backend: Plugin,
    capabilities: Capabilities,
    solver: Option<PathBuf>,
    settings: Settings,
    most_checked: Option<u64>,
    cancelled: Arc<AtomicBool>,
    clock: Clock,
    mail: &'a Mail,
}

impl<'a> Runner<'a> {
    pub fn new(search: &Search, clock: Clock, mail: &'a Mail) -> Result<Runner<'a>, Stop> {
        let backend = load(&search.backend)?;
        let Description::Backend(capabilities) = backend.description().clone() else {
            return Err(Stop::new(Status::Crashed, "the library is no longer a backend"));
        };
        let (solver, settings) = (search.solver.clone(), search.settings.clone());
        Ok(Runner {
            backend,
            capabilities,
            solver,
            settings,
            most_checked: search.most_checked,
            cancelled: Arc::default(),
            clock,
            mail,
        })
    }

    /// Passes if the backend comes back at all.
    pub fn cancel(&self, task: Task) -> Result<Outcome, Stop> {
        let (cancelled, mut session) = (Arc::clone(&self.cancelled), self.session()?);
        session.settings.time = None;
        std::thread::spawn(move || {
            std::thread::sleep(HEAD_START);
            cancelled.store(true, Ordering::Relaxed);
        });
        match self.ask(&Request::Decide(task.into(), session))? {
            failed @ Response::Failed(_) => Err(failure(failed)),
            _ => Ok(Outcome::Passed),
        }
    }

    pub fn explore(&self, task: Task) -> Result<Outcome, Stop> {
        let route = routes::plan(task, &self.capabilities.accepts, Purpose::Count).map_err(unsupported)?;
        self.mail.send(&Message::Route(route.passes().to_vec()));
        match self.ask(&Request::Explore(route.into_task().model.into(), self.session()?))? {
            Response::Explored(census) => Ok(Outcome::Counted(census)),
            other => Err(failure(other)),
        }
    }

    /// On a bounded route, a backend that gives up gets larger bounds for as long as there are any.
    pub fn decide(&self, task: Task) -> Result<Outcome, Stop> {
        let (mut original, mut last_stop) = (Some(task), None);
        for bounds in Bounds::growing() {
            let Some(task) = original.take() else { break };
            let route = match routes::within(task, &self.capabilities, Some(bounds)) {
                Ok(route) => route,
                Err(reason) => return Err(last_stop.unwrap_or(unsupported(reason))),
            };
            original = route.is_bounded().then(|| route.original().clone());
            let passes = route.passes().to_vec();
            self.mail.send(&Message::Route(passes.clone()));
            let request = Request::Decide(self.without_foreign_hints(route.into_task()).into(), self.session()?);
            match (self.ask(&request)?, request) {
                (Response::Decided(evidence), Request::Decide(task, _)) => {
                    self.mail.send(&Message::Published(Lemmas::of_proof(&task.model, &evidence)));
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

    /// A backend that knows nothing of termination could not decode a tuple of measures.
    fn without_foreign_hints(&self, mut task: Task) -> Task {
        let Model { locations, terms, .. } = &mut task.model;
        for location in locations.values_mut().filter(|_| !self.capabilities.accepts.contains(&Feature::Termination)) {
            location.hints.measure.take_if(|measure| terms.sort(*measure).index_and_element().is_some());
        }
        task
    }

    fn solver(&self) -> Result<Option<Plugin>, Stop> {
        self.solver.as_deref().map(load).transpose()
    }

    fn session(&self) -> Result<Session, Stop> {
        let (mut settings, solver) = (self.settings.clone(), self.solver()?);
        settings.time = self.clock.left();
        let solver = solver.map(|solver| solver.description().name().into());
        Ok(Session { settings, solver, log_level: LevelFilter::current().to_string() })
    }

    fn ask(&self, request: &Request) -> Result<Response, Stop> {
        let [reports, publishes, shows, complains] = [(); 4].map(|()| self.mail.clone());
        // A library may decline a query and take the next. A program that fails is ended.
        let is_program = self.solver.as_deref().is_some_and(is_program);
        let services = Services {
            solver: self.solver()?,
            cancelled: Arc::clone(&self.cancelled),
            report: Box::new(move |counts| reports.send(&Message::Counts(counts))),
            publish: Box::new(move |lemmas| publishes.send(&Message::Published(lemmas))),
            show: Box::new(move |tree| shows.send(&Message::Shown(tree))),
            receive: Box::new(self.mail.reader()),
            watch_solver: if is_program { Box::new(watch(complains)) } else { Box::new(drop) },
            most_checked: self.most_checked,
        };
        Ok(self.backend.run(request, services))
    }
}

/// Blames the solver from its first query until it answers one, and for good once it has failed.
fn watch(mail: Mail) -> impl Fn(SolverNews) {
    let furthest = AtomicU8::new(0);
    move |news| {
        let (stage, fault) = match news {
            SolverNews::Asked => (1, Some("it answered none of its queries".into())),
            SolverNews::Answered => (2, None),
            SolverNews::Failed(error) => (3, Some(error.to_string())),
        };
        if furthest.fetch_max(stage, Ordering::Relaxed) < stage {
            mail.send(&Message::SolverFault(fault));
        }
    }
}

fn unsupported(reason: String) -> Stop {
    Stop::new(Status::Unsupported, reason)
}

fn failure(response: Response) -> Stop {
    match response {
        Response::Unknown(unknown) => unknown.into(),
        Response::Failed(reason) => Stop::new(Status::Crashed, reason),
        _ => Stop::confused(),
    }
}
