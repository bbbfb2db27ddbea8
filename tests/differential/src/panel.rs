//! The bundled backends and solvers, loaded into this process.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use tribunal_host::{Plugin, Services};
use tribunal_ir::evidence::Evidence;
use tribunal_ir::solver::Solvers;
use tribunal_ir::{Task, validate_task};
use tribunal_kernel::{Failure, Limits};
use tribunal_passes::{Bounds, CarryError, Pass, Purpose, Route, free_counters, plan, plan_for_counters};
use tribunal_plugin::protocol::{Description, Request, Response, Session};
use tribunal_plugin::{Capabilities, Settings, Unknown};

/// How many times as long as a backend the kernel may take.
const CHECK_FACTOR: u32 = 8;
const STATES: u64 = 20_000;
const BOUNDS_TRIED: usize = 2;

type Backend = (Plugin, Capabilities);
type Heard = (Option<bool>, Vec<Pass>);

pub struct Panel {
    backends: Vec<Backend>,
    solvers: Vec<Plugin>,
    /// For each attempt. Hard models teach no more than easy ones, so it is short.
    pub time: Duration,
    /// So many backends take turns to be heard beside the one that lists states.
    pub rivals: usize,
}

/// How often each proved, refuted and did neither.
#[derive(Default)]
pub struct Tally {
    pub backends: BTreeMap<String, [u64; 3]>,
    /// A pass counts whenever it is on the route of a claim.
    pub passes: BTreeMap<String, [u64; 3]>,
}

#[derive(Debug)]
pub struct Fault {
    pub kind: &'static str,
    detail: String,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.backends.iter().chain(&self.passes).try_for_each(|(name, [holds, violated, unknown])| {
            writeln!(f, "{name}: {holds} hold, {violated} violated, {unknown} unknown")
        })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.detail)
    }
}

fn fault(kind: &'static str, detail: impl ToString) -> Fault {
    Fault { kind, detail: detail.to_string() }
}

impl Panel {
    pub fn bundled() -> Panel {
        let mut panel =
            Panel { backends: Vec::new(), solvers: Vec::new(), time: Duration::from_millis(250), rivals: usize::MAX };
        for path in tribunal_bundle::unpack().expect("the bundle unpacks").plugins {
            let plugin = Plugin::load(&path).expect("a bundled plugin loads");
            match plugin.description().clone() {
                Description::Backend(capabilities) => panel.backends.push((plugin, capabilities)),
                other if ["z3", "cvc5"].contains(&other.name()) => panel.solvers.push(plugin),
                _ => {}
            }
        }
        panel
    }

    /// The seed picks the rivals and the backends' solver, and the kernel gets the other solver.
    pub fn hear(&self, task: &Task, seed: u64, tally: &mut Tally) -> Result<(), Fault> {
        let (explorers, mut rivals): (Vec<_>, Vec<_>) = self.backends.iter().partition(|it| it.1.name == "cndfs");
        let turn = (seed % rivals.len() as u64) as usize;
        rivals.rotate_left(turn);
        let near_zero = explorers.iter().filter(|_| !free_counters(&task.model).is_empty()).map(|it| (*it, true));
        let direct = explorers.iter().chain(rivals.iter().take(self.rivals)).map(|it| (*it, false));
        let mut verdicts = Vec::new();
        for (backend @ (_, Capabilities { name, .. }), is_near_zero) in direct.chain(near_zero) {
            let heard = catch_unwind(AssertUnwindSafe(|| self.decide(task, backend, is_near_zero, seed)));
            let heard = heard.unwrap_or_else(|_| Err(fault("crash", "a pass or the kernel panicked")));
            let (verdict, passes) = heard.map_err(|it| fault(it.kind, format!("{name}: {}", it.detail)))?;
            let column = verdict.map_or(2, |holds| usize::from(!holds));
            tally.backends.entry(name.clone()).or_default()[column] += 1;
            for pass in passes.iter().map(|pass| format!("{pass:?}")) {
                tally.passes.entry(pass.split('(').take(1).collect()).or_default()[column] += 1;
            }
            verdicts.extend(verdict.map(|holds| (name, holds)));
        }
        let agree = verdicts.windows(2).all(|pair| pair[0].1 == pair[1].1);
        if agree { Ok(()) } else { Err(fault("disagreement", format!("whether it holds: {verdicts:?}"))) }
    }

    /// Whether the property holds, if the backend can tell, and the passes before its claim.
    fn decide(&self, task: &Task, backend: &Backend, is_near_zero: bool, seed: u64) -> Result<Heard, Fault> {
        let Some((route, evidence)) = self.claim(task, backend, is_near_zero, seed)? else {
            return Ok((None, Vec::new()));
        };
        Ok((self.check(&route, evidence, seed)?, route.passes().into()))
    }

    fn solver(&self, seed: u64, role: u64) -> &Plugin {
        &self.solvers[((seed + role) % 2) as usize]
    }

    /// With `is_near_zero`, the route is the one for counters that grow for ever.
    fn claim(
        &self,
        task: &Task,
        (plugin, backend): &Backend,
        is_near_zero: bool,
        seed: u64,
    ) -> Result<Option<(Route, Evidence)>, Fault> {
        let purpose = if backend.as_written { Purpose::DecideAsWritten } else { Purpose::Decide };
        for bounds in Bounds::growing().take(BOUNDS_TRIED) {
            let route = match is_near_zero {
                true => plan_for_counters(task.clone(), &backend.accepts, bounds),
                false => plan(task.clone(), &backend.accepts, purpose, Some(bounds)),
            };
            let Ok(route) = route else { break };
            validate_task(route.task()).map_err(|errors| fault("invalid route", &errors[0]))?;
            match self.run(plugin, route.task(), seed) {
                // The model's own counters go on growing along that loop.
                Response::Decided(evidence) if is_near_zero && matches!(*evidence, Evidence::Lasso { .. }) => break,
                Response::Decided(evidence) => return Ok(Some((route, *evidence))),
                Response::Unknown(Unknown::GaveUp(_)) if route.is_bounded() => {}
                Response::Unknown(_) => break,
                other => return Err(fault("crash", format!("{other:?}"))),
            }
        }
        Ok(None)
    }

    fn run(&self, backend: &Plugin, task: &Task, seed: u64) -> Response {
        let (mut settings, solver) = (Settings::default(), self.solver(seed, 0));
        (settings.seed, settings.steps, settings.time) = (seed, Some(STATES), Some(self.time));
        let session = Session { settings, solver: Some(solver.description().name().into()), log_level: "off".into() };
        let services = Services { solver: Some(solver.clone()), ..Services::default() };
        backend.run(&Request::Decide(task.clone().into(), session), services)
    }

    fn check(&self, route: &Route, evidence: Evidence, seed: u64) -> Result<Option<bool>, Fault> {
        let solver = self.solver(seed, 1).clone().into_solvers().expect("it is a solver");
        let (task, evidence) = match route.carry_back(evidence.clone()) {
            // The original may have more states, but each pass is tested against it by itself.
            Ok(_) if evidence.exhausted().is_some() => (route.task(), evidence),
            Ok(carried) => (carried.task, carried.evidence),
            Err(error @ CarryError::Malformed) => return Err(fault("rejection", error)),
            Err(_) => return Ok(None),
        };
        let limits = Limits { states: Some(2 * STATES), time: Some(self.time * CHECK_FACTOR) };
        match tribunal_elaborate::check(task, &evidence, &[&solver as &dyn Solvers], limits) {
            Ok(accepted) => Ok(Some(accepted.holds)),
            Err(Failure::Rejected(reason)) => Err(fault("rejection", reason)),
            Err(Failure::Undecided(_)) => Ok(None),
        }
    }
}

#[cfg(test)]
impl Panel {
    /// Whether the property holds, by a run that the interpreter replays or a search that it repeats.
    pub fn search(&self, task: &Task) -> Option<bool> {
        let explorer = self.backends.iter().find(|(_, backend)| backend.explores)?;
        self.decide(task, explorer, false, 0).unwrap().0
    }

    /// Each backend's route and evidence.
    pub fn claims(&self, task: &Task, seed: u64) -> Vec<(Vec<Pass>, Evidence)> {
        let claims = self.backends.iter().filter_map(|backend| self.claim(task, backend, false, seed).unwrap());
        claims.map(|(route, evidence)| (route.passes().to_vec(), evidence)).collect()
    }

    pub fn accepts(&self, route: &Route, evidence: Evidence, seed: u64) -> bool {
        matches!(self.check(route, evidence, seed), Ok(Some(_)))
    }
}
