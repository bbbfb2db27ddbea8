//! Runs a backend on a task, by the route that suits it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::time::Duration;

use tracing::level_filters::LevelFilter;
use tribunal_host::{Plugin, Services, SolverNews};
use tribunal_ir::evidence::Evidence;
use tribunal_ir::lemmas::Lemmas;
use tribunal_ir::{Feature, Model, Sort, Task};
use tribunal_passes::{Bounds, Purpose, Route, plan_for_counters};
use tribunal_plugin::protocol::{Description, Request, Response, Session};
use tribunal_plugin::{Capabilities, Settings, Unknown};
use tribunal_protocol::{Claimed, Message, Outcome, Search, Status, Stop, routes};

use crate::mail::Mail;
use crate::runaway::counters_run_away;
use crate::{Clock, is_program, load};

/// How long a backend works before the conformance suite cancels it.
const HEAD_START: Duration = Duration::from_millis(200);
/// How long an explicit search goes on before anyone asks whether its counters run away.
const LOOKOUT_DELAY: Duration = Duration::from_millis(300);
const MAX_RULES_WITH_COUNTERS: usize = 2000;
const MAX_STATES_NEAR_ZERO: u64 = 10_000_000;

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

    pub fn decide(&self, task: Task) -> Result<Outcome, Stop> {
        let has_counters = |model: &Model| {
            model.terms.variables().values().any(|it| matches!(it.sort.scalar(), Sort::Int | Sort::BitVec(_)))
        };
        let lists_states = self.capabilities.explores && !self.capabilities.as_written;
        if !lists_states || task.model.rules.len() > MAX_RULES_WITH_COUNTERS || !has_counters(&task.model) {
            return self.decide_directly(task);
        }
        // Most models are finite, and their search must not wait for this question.
        let (original, accepts) = (task.clone(), self.capabilities.accepts.clone());
        let (cancelled, is_timed) = (Arc::clone(&self.cancelled), self.settings.steps.is_none());
        let lookout = std::thread::spawn(move || {
            std::thread::park_timeout(LOOKOUT_DELAY);
            let is_endless = counters_run_away(&original, &accepts);
            cancelled.store(is_endless && is_timed, Ordering::Relaxed);
            is_endless.then_some(original)
        });
        let stop = match self.decide_directly(task) {
            Err(stop) if self.clock.left() != Some(Duration::ZERO) => stop,
            outcome => return outcome,
        };
        lookout.thread().unpark();
        let Some(task) = lookout.join().ok().flatten() else { return Err(stop) };
        let is_interrupted = self.cancelled.swap(false, Ordering::Relaxed) && stop.status == Status::Cancelled;
        match self.decide_near_zero(&task)? {
            Some(outcome) => Ok(outcome),
            None if is_interrupted => self.decide_directly(task),
            None => Err(stop),
        }
    }

    /// On a bounded route, a backend that gives up gets larger bounds for as long as there are any.
    fn decide_directly(&self, task: Task) -> Result<Outcome, Stop> {
        let (mut original, mut last_stop) = (Some(task), None);
        for bounds in Bounds::growing() {
            let Some(task) = original.take() else { break };
            let route = match routes::within(task, &self.capabilities, Some(bounds)) {
                Ok(route) => route,
                Err(reason) => return Err(last_stop.unwrap_or(unsupported(reason))),
            };
            original = route.is_bounded().then(|| route.original().clone());
            match self.attempt(route, self.session()?)? {
                Ok(claimed) => return Ok(Outcome::Claimed(claimed.into())),
                Err(response @ Response::Unknown(Unknown::GaveUp(_))) => last_stop = Some(failure(response)),
                Err(Response::Unknown(Unknown::Unsupported(_))) if last_stop.is_some() => break,
                Err(response) => return Err(failure(response)),
            }
        }
        Err(last_stop.expect("the backend has given up at least once"))
    }

    /// A loop on these routes need not be one of the model, whose counters go on growing.
    fn decide_near_zero(&self, task: &Task) -> Result<Option<Outcome>, Stop> {
        let clock = self.clock.at_most(self.clock.left().map(|left| left / 2));
        for bounds in Bounds::growing() {
            let Ok(route) = plan_for_counters(task.clone(), &self.capabilities.accepts, bounds) else { continue };
            let mut session = self.session()?;
            session.settings.time = clock.left();
            session.settings.steps.get_or_insert(MAX_STATES_NEAR_ZERO);
            match self.attempt(route, session)? {
                Ok(Claimed { evidence: Evidence::Lasso { .. }, .. }) => break,
                Ok(claimed) => return Ok(Some(Outcome::Claimed(claimed.into()))),
                Err(Response::Unknown(Unknown::GaveUp(_))) => {}
                Err(_) => break,
            }
        }
        Ok(None)
    }

    fn attempt(&self, route: Route, session: Session) -> Result<Result<Claimed, Response>, Stop> {
        let passes = route.passes().to_vec();
        self.mail.send(&Message::Route(passes.clone()));
        let request = Request::Decide(self.without_foreign_hints(route.into_task()).into(), session);
        Ok(match (self.ask(&request)?, request) {
            (Response::Decided(evidence), Request::Decide(task, _)) => {
                self.mail.send(&Message::Published(Lemmas::of_proof(&task.model, &evidence)));
                // The process is about to end, and taking a large model apart would delay its answer.
                std::mem::forget(task);
                Ok(Claimed { passes, evidence: *evidence })
            }
            (response, _) => Err(response),
        })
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
