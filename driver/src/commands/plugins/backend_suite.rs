//! What every backend must pass. A property's name gives its answer: it starts with `holds_` or
//! `fails_`, or with `open_` if no verdict is right.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use itertools::Itertools;
use tribunal_ir::{Claim, Feature, Property, Shape, Task};
use tribunal_passes::Purpose;
use tribunal_plugin::Census;
use tribunal_sdk::Space;

use super::examination::Examination;
use super::test::{ANSWERS, Case, Finding, Grade, Test};
use crate::commands::check;
use crate::error::Error;
use crate::input::Input;
use crate::limits::Limits;
use crate::registry::{Backend, Registry};
use crate::worker::{self, Job, Outcome, Status};
use crate::{files, library, portfolio, routes};

macro_rules! models {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("models/", $name)))),*] };
}

const MODELS: [(&str, &str); 15] = models! {
    "ranges.imp" "integers.imp" "words.imp" "vectors.imp" "arrays.imp" "products.imp" "calls.imp" "recursion.imp"
    "threads.imp" "spawning.imp" "names.msr" "applets.ctg" "contracts.imp" "cut.tir" "endless.imp"
};
const EVIDENCE: &str = "evidence";
const COUNTED: [&str; 3] = ["ranges.imp", "threads.imp", "recursion.imp"];

struct Suite<'a> {
    args: &'a Test,
    registry: &'a Registry,
    backend: Backend<'a>,
    cases: Vec<Case>,
    /// The features of the tasks that the backend was given, and of those that it did not refuse.
    given: BTreeSet<Feature>,
    taken: BTreeSet<Feature>,
}

pub fn run(args: &Test, registry: &Registry, backend: Backend) -> Result<Vec<Case>, Error> {
    let cannot = |error| Error::Usage(format!("cannot make a folder for the suite's models: {error}"));
    let scratch = tempfile::tempdir().map_err(cannot)?;
    let folder = args.models.as_deref().unwrap_or(scratch.path());
    std::fs::create_dir_all(folder).map_err(cannot)?;
    let inputs: Vec<Input> = MODELS.iter().map(|(name, text)| load(&folder.join(name), text)).try_collect()?;
    let tasks = inputs.iter().flat_map(|input| input.program.tasks().map(|task| (&input.name, task))).collect_vec();

    let (cases, given, taken) = Default::default();
    let mut suite = Suite { args, registry, backend, cases, given, taken };
    for (model, task) in &tasks {
        let expected = match task.property.name.split('_').next() {
            Some("holds") => Status::Holds,
            Some("fails") => Status::Violated,
            Some("open") => Status::Unknown,
            _ => continue,
        };
        suite.answer(&format!("{model} {}", task.property.name), task, expected)?;
    }
    for input in inputs.iter().filter(|input| backend.capabilities.explores && COUNTED.contains(&&input.name[..])) {
        suite.cases.push(Case::new("state counts", &input.name, suite.count(input)));
    }
    suite.shapes();
    let endless = tasks.into_iter().map(|(_, task)| task).filter(|task| task.property.name.starts_with("far_"));
    suite.cases.push(Case::new("cancellation", "endless.imp", suite.cancel(endless)?));
    Ok(suite.cases)
}

fn load(path: &Path, text: &str) -> Result<Input, Error> {
    files::write(path, text.as_bytes())?;
    Input::load(&library::defaults(path).model, None)
}

impl Suite<'_> {
    /// The task as the backend gets it. A bounded route would say little of the backend itself.
    fn routed(&self, task: Task) -> Result<Task, String> {
        routes::within(task, self.backend.capabilities, None).map(|route| route.into_task())
    }

    fn answer(&mut self, name: &str, task: &Task, expected: Status) -> Result<(), Error> {
        let features = match self.routed(task.clone()) {
            Ok(routed) => Shape::of(&routed.model, Some(&routed.property)).features.into_keys().collect_vec(),
            Err(reason) => {
                self.cases.push(Case::new(ANSWERS, name, Grade::Skipped.because(reason)));
                return Ok(());
            }
        };
        let mut check = library::defaults(Path::new(name));
        (check.backend, check.solver) = (vec![self.backend.capabilities.name.clone()], self.args.solver.clone());
        (check.limits.timeout, check.certify) = (Some(self.args.time()), crate::cli::Certify::Always);
        let portfolio = check::portfolio(&check, self.registry, Limits::new(&check.limits, Instant::now()))?;
        let run = portfolio.decide(&[(&task.model, &task.property)]).runs.pop().expect("the backend was run");
        let reason = run.reason.unwrap_or_default();
        self.given.extend(&features);
        self.taken.extend(features.iter().filter(|_| run.status != Status::Unsupported));
        let mut note = |group, finding| self.cases.push(Case::new(group, name, finding));
        match run.status {
            Status::Holds | Status::Violated if run.status != expected => {
                note(ANSWERS, Grade::Failed.because("the verdict is wrong, and the kernel accepted it"));
            }
            Status::Holds | Status::Violated => {
                note(ANSWERS, (Grade::Passed, None));
                note(EVIDENCE, (Grade::Passed, None));
            }
            Status::Rejected => note(EVIDENCE, Grade::Failed.because(reason)),
            Status::Crashed => note(ANSWERS, Grade::Failed.because(reason)),
            _ if expected == Status::Unknown => note(EVIDENCE, (Grade::Passed, None)),
            _ => note(ANSWERS, Grade::Declined.because(reason)),
        }
        Ok(())
    }

    fn shapes(&mut self) {
        for feature in &self.backend.capabilities.accepts {
            let finding = match (self.given.contains(feature), self.taken.contains(feature)) {
                (_, true) => (Grade::Passed, None),
                (true, false) => Grade::Failed.because("it declares this, and refused every task that has it"),
                (false, _) => Grade::Skipped.because("no task that it accepts has this"),
            };
            self.cases.push(Case::new("declared shapes", feature, finding));
        }
    }

    fn count(&self, input: &Input) -> Finding {
        let model = input.program.systems[0].model.clone();
        let task = Task { model, property: Property::new("count", Claim::DeadlockFree) };
        if let Err(reason) = routes::plan(task.clone(), &self.backend.capabilities.accepts, Purpose::Count) {
            return Grade::Skipped.because(reason);
        }
        let (limits, expected) = (Limits::brief(self.args.time()), census(&task).expect("the model is small"));
        let solver = self.registry.solver(&self.args.solver).ok().filter(|_| self.backend.capabilities.uses_solver);
        let job = Job::Explore(portfolio::search((&task.model, &task.property), self.backend, solver, &limits));
        match worker::run_alone(&input.name, job, limits).outcome {
            Ok(Outcome::Counted(found)) if found == expected => (Grade::Passed, None),
            Ok(Outcome::Counted(found)) => Grade::Failed.because(format!("it gave {found:?} for {expected:?}")),
            Ok(_) => Grade::Failed.because("its worker answered another question"),
            Err(stop) if matches!(stop.status, Status::Crashed | Status::Unsupported) => {
                Grade::Failed.because(stop.reason)
            }
            Err(stop) => Grade::Declined.because(stop.reason),
        }
    }

    fn cancel(&self, mut endless: impl Iterator<Item = Task>) -> Result<Finding, Error> {
        let Some(task) = endless.find_map(|task| self.routed(task).ok()) else {
            return Ok(Grade::Skipped.because("it accepts none of the long tasks"));
        };
        let solver = self.registry.solver(&self.args.solver)?.path.clone();
        let (backend, solver) =
            (self.backend.plugin.path.clone(), self.backend.capabilities.uses_solver.then_some(solver));
        let late = Grade::Failed.because("it went on after it was cancelled; it should call `proceed` as it works");
        Ok(Examination::Cancellation { backend, solver, task: task.into() }.run("cancelling", self.args.time(), late))
    }
}

/// By the interpreter.
fn census(task: &Task) -> Result<Census, tribunal_plugin::Unknown> {
    let (mut space, mut census) = (Space::new(task)?, Census::default());
    while (census.states as usize) < space.found() {
        census.transitions += space.successors(census.states as usize)?.len() as u64;
        census.deadlocks += u64::from(space.is_bad(census.states as usize)?);
        census.states += 1;
    }
    Ok(census)
}
