//! Runs a search, and runs it again whenever it shows that it needs more: machine code, wider
//! fields, larger samples of choices, or quantifiers unrolled further.

use std::collections::BTreeMap;

use tribunal_ir::evidence::Evidence;
use tribunal_ir::{Claim, Model, Property};
use tribunal_plugin::{Census, Host, Unknown};

use crate::jit::Code;
use crate::layout::Layout;
use crate::lower::lower;
use crate::monitor::{DoubtKind, Monitor, Stop};
use crate::profile::Profile;
use crate::program::{Program, tree};
use crate::search::{Finding, Search, cndfs};
use crate::space::Space;
use crate::store::{Store, key_bits};

const FIRST_UNROLLING: usize = 16;
const MAX_UNROLLING: usize = 1 << 14;
const FIRST_BREADTH: u64 = 64;
/// Samples grow no further once a search can only end in doubt.
const MAX_HOPELESS_BREADTH: u64 = 1 << 15;
const MAX_WORKERS: usize = 255;

/// Trades the cost of preparing against the cost of searching.
#[derive(Clone, Copy)]
pub struct Tuning {
    /// The states evaluated before compiling: so many, and so many more for each action.
    pub patience: (u64, u64),
    /// The operations spent on random walks before choosing a layout.
    pub walk: u64,
}

impl Tuning {
    pub const DEFAULT: Tuning = Tuning { patience: (1000, 10), walk: 400_000 };
}

pub enum Outcome {
    Violated(Evidence),
    Exhausted(Census),
}

/// With no property, counts the states.
pub fn solve(model: &Model, property: Option<&Property>, tuning: Tuning, host: &Host) -> Result<Outcome, Unknown> {
    let mut unrolling = FIRST_UNROLLING;
    let mut program = lower(model, property, unrolling)?;
    loop {
        let doubts = match Attempts::new(model, property, &program, tuning, host).run()? {
            Ok(outcome) => return Ok(outcome),
            Err(doubts) => doubts,
        };
        let (kind, reason) = doubts.first_key_value().expect("there is a doubt");
        let unknown =
            if *kind == DoubtKind::Cut { Unknown::gave_up(reason) } else { Unknown::Unsupported(reason.clone()) };
        unrolling *= 4;
        if !doubts.contains_key(&DoubtKind::Unrolling) || unrolling > MAX_UNROLLING {
            return Err(unknown);
        }
        program = lower(model, property, unrolling).or(Err(unknown))?;
    }
}

type Doubts = BTreeMap<DoubtKind, String>;

struct Attempts<'a> {
    model: &'a Model,
    program: &'a Program,
    host: &'a Host<'a>,
    tuning: Tuning,
    target: Option<Finding>,
    workers: usize,
    mark_bits: u32,
    breadth: u64,
}

impl<'a> Attempts<'a> {
    fn new(
        model: &'a Model,
        property: Option<&Property>,
        program: &'a Program,
        tuning: Tuning,
        host: &'a Host,
    ) -> Self {
        let target = property.map(|property| match property.claim {
            Claim::DeadlockFree => Finding::Deadlock,
            _ => Finding::Bad,
        });
        let workers = host.settings().threads.clamp(1, MAX_WORKERS);
        let mark_bits = if program.observer.is_some() { cndfs::mark_bits(workers) } else { 0 };
        Attempts { model, program, host, tuning, target, workers, mark_bits, breadth: FIRST_BREADTH }
    }

    fn run(mut self) -> Result<Result<Outcome, Doubts>, Unknown> {
        let (variables, key_bits) = (&self.program.variables, key_bits(self.mark_bits));
        let (whole, mut profile) = (Layout::whole(variables, key_bits), Profile::new(self.program));
        let (base, per_action) = self.tuning.patience;
        let patience = base + per_action * self.program.actions.len() as u64;
        let mut compiled: Option<(Layout, Code)> = None;
        let mut next = if patience == 0 { Err(Stop::Warm) } else { Ok(()) };
        let mut wasted = 0;
        loop {
            if let Err(stop) = next {
                let origin = match (stop, &compiled) {
                    (Stop::Unknown(unknown), _) => return Err(unknown),
                    (Stop::Misfit { variable, value, source }, Some((layout, _))) => {
                        tracing::debug!("`{}` needs room for {value}", variables[variable].name);
                        profile.widen(variable, value);
                        source.map(|source| layout.translate(&source, variables, &whole))
                    }
                    _ => None,
                };
                compiled = Some(self.compile(&mut profile, &whole, origin, wasted).map_err(unknown)?);
            }
            let mut monitor = Monitor::new(self.host, if compiled.is_some() { u64::MAX } else { patience });
            monitor.counts_deadlocks = self.program.observer.is_none();
            let outcome = match &compiled {
                Some((layout, code)) => self.search(layout, Some(code), &monitor),
                None => self.search(&whole, None, &monitor),
            };
            monitor.report();
            wasted = monitor.census().transitions;
            let doubts = std::mem::take(&mut *monitor.doubts());
            next = match outcome {
                Ok(Some(evidence)) => return Ok(Ok(Outcome::Violated(evidence))),
                Ok(None) if self.host.settings().steps.is_some_and(|most| monitor.census().states > most) => {
                    return Err(Unknown::Steps);
                }
                Ok(None) if doubts.is_empty() => return Ok(Ok(Outcome::Exhausted(monitor.census()))),
                Ok(None) if self.sample_more(&doubts) => Ok(()),
                Ok(None) => return Ok(Err(doubts)),
                Err(stop) => Err(stop),
            };
        }
    }

    fn sample_more(&mut self, doubts: &Doubts) -> bool {
        let is_hopeless = doubts.len() > 1 && self.breadth >= MAX_HOPELESS_BREADTH;
        self.breadth = self.breadth.saturating_mul(8);
        doubts.contains_key(&DoubtKind::Sampled) && !is_hopeless
    }

    /// The more transitions a misfit has `wasted`, the further it pays to look for the next one.
    fn compile(
        &self,
        profile: &mut Profile,
        whole: &Layout,
        origin: Option<Vec<u64>>,
        wasted: u64,
    ) -> Result<(Layout, Code), Stop> {
        let monitor = Monitor::new(self.host, u64::MAX);
        if whole.words > 1 {
            profile.walk(whole, origin.as_deref(), self.tuning.walk + wasted / 4, &monitor)?;
        }
        let key_bits = key_bits(self.mark_bits);
        let layout =
            if whole.words > 1 { profile.layout(key_bits) } else { Layout::whole(&self.program.variables, key_bits) };
        tracing::debug!("compiling {} actions for states of {} words", self.program.actions.len(), layout.words);
        let code = Code::compile(self.program, &layout, &monitor)?;
        Ok((layout, code))
    }

    fn search(&self, layout: &Layout, code: Option<&Code>, monitor: &Monitor) -> Result<Option<Evidence>, Stop> {
        let program = self.program;
        let tree = tree::build(program, 0..program.actions.len());
        let space = Space { program, layout, tree: &tree, code, breadth: self.breadth, monitor };
        let (initial, mut charge) = (space.initial_states()?, monitor.budget.account());
        charge.raise_to(8 * initial.capacity() + 16 * initial.len() / layout.words)?;
        let (workers, seed) = (if code.is_some() { self.workers } else { 1 }, self.host.settings().seed);
        let store = Store::new(layout.words, self.mark_bits, workers, &monitor.budget)?;
        let search = Search { graph: &|| space.walker(), initial: &initial, store: &store, monitor, workers, seed };
        let run = match program.observer {
            // A lasso that there is no memory to shorten is still a lasso.
            Some(_) => search.cndfs()?.map(|lasso| search.shorten(&lasso).unwrap_or(lasso)),
            None => search.reach(self.target)?,
        };
        run.map(|run| space.evidence(self.model, &run)).transpose()
    }
}

fn unknown(stop: Stop) -> Unknown {
    match stop {
        Stop::Unknown(unknown) => unknown,
        other => unreachable!("{other:?} outside a search"),
    }
}
