use std::time::Instant;

use indicatif::HumanCount;
use serde::Serialize;
use tribunal_ir::{Claim, Property};

use crate::cli::Explore;
use crate::error::{Error, Exit};
use crate::input::Input;
use crate::limits::Limits;
use crate::registry::Registry;
use crate::report::{self, FORMAT, text};
use crate::worker::{self, Job, Outcome, Status, Stop};
use crate::{files, portfolio};

#[derive(Serialize)]
struct Report {
    format: u32,
    states: u64,
    transitions: u64,
    deadlocks: u64,
    complete: bool,
    reason: Option<String>,
    seconds: f64,
}

pub fn run(args: &Explore, started: Instant) -> Result<Exit, Error> {
    let limits = Limits::new(&args.limits, started);
    let input = Input::load(&args.model, Some(&limits))?;
    // A named property picks its own system, such as a contract's.
    let mut systems = input.program.systems.into_iter();
    let system = systems.find(|system| args.model.property.is_empty() || !system.properties.is_empty());
    let model = system.ok_or_else(|| Error::Usage(format!("{} has no model", input.name)))?.model;
    let registry = Registry::discover(&args.common.plugin, limits.time_left())?;
    let backend = match &args.backend {
        Some(name) => Some(registry.backend(name)?),
        None => registry.backends().find(|backend| backend.capabilities.explores),
    };
    let backend = backend.filter(|backend| backend.capabilities.explores);
    let backend = backend.ok_or_else(|| Error::Usage("that needs a backend that counts states".into()))?;

    let task = (&model, &Property::new("deadlock", Claim::DeadlockFree));
    let finished =
        worker::run_alone("exploring", Job::Explore(portfolio::search(task, backend, None, &limits)), limits);
    let so_far = ["states", "transitions", "deadlocks"]
        .map(|wanted| finished.counts.iter().find(|(name, _)| name == wanted).map_or(0, |(_, count)| *count));
    let ([states, transitions, deadlocks], stop) = match finished.outcome {
        Ok(Outcome::Counted(census)) => ([census.states, census.transitions, census.deadlocks], None),
        Ok(_) => (so_far, Some(Stop::new(Status::Crashed, "its worker answered another question"))),
        Err(stop) => (so_far, Some(stop)),
    };
    let reason = stop.as_ref().map(|stop| format!("{}: {}", backend.capabilities.name, stop.reason));
    let seconds = report::seconds(started.elapsed());
    let report = Report { format: FORMAT, states, transitions, deadlocks, complete: stop.is_none(), reason, seconds };
    if args.common.json { report::print_json(&report) } else { files::print(&for_person(&report, stop.as_ref())) }?;
    Ok(if report.complete { Exit::Success } else { Exit::Unknown })
}

fn for_person(report: &Report, stop: Option<&Stop>) -> String {
    let counts = [("states", report.states), ("transitions", report.transitions), ("deadlocks", report.deadlocks)];
    let mut rows = Vec::from(counts.map(|(name, count)| vec![name.into(), HumanCount(count).to_string()]));
    rows.push(vec!["time".into(), format!("{:.2} s", report.seconds)]);
    rows.extend(report.reason.iter().map(|reason| vec!["incomplete".into(), reason.clone()]));
    let is_a_limit = |stop: &&Stop| matches!(stop.status, Status::Timeout | Status::Memout);
    rows.extend(
        stop.filter(is_a_limit).and_then(|stop| text::advice(stop.status)).map(|advice| vec![format!("Try {advice}.")]),
    );
    text::table(&rows)
}
