//! Untrusted help for the kernel: which solver to ask when, and in which form.
//!
//! All of it reaches a verdict only through the kernel's [`Judge`], so a fault here can lose a
//! proof and never make one.

mod batches;
mod cover;
mod forms;
mod index;
mod instances;
mod plain;
mod queries;
mod sums;
mod words;

use std::time::Duration;

use tribunal_ir::evidence::{Evidence, StateSet};
use tribunal_ir::solver::Solvers;
use tribunal_ir::symbolic::normal_form;
use tribunal_ir::{Claim, LocationId, Table, Task, TermId, Terms};
use tribunal_kernel::{Accepted, Advisor, Closure, Exhibit, Failure, Hints, Judge, Limits, Obligation, States};

pub use self::batches::Batches;
use self::cover::Guide;
use self::index::Index;
pub use self::plain::Plain;
pub use self::queries::invariant_queries;

/// The kernel's check, with this crate's advice. Solvers are asked in order.
pub fn check(task: &Task, evidence: &Evidence, solvers: &[&dyn Solvers], limits: Limits) -> Result<Accepted, Failure> {
    let exhibit = match evidence {
        Evidence::Trace(trace) => Exhibit::Run(trace, None),
        Evidence::Lasso { trace, loop_start } => Exhibit::Run(trace, Some(*loop_start)),
        Evidence::Recurrence(proof) => Exhibit::Recurrence(proof),
        Evidence::Exhaustion { .. } => Exhibit::Exhaustion,
        Evidence::States(set) => return check_states(task, set, 1, limits.time),
        Evidence::Sequents(proof) => Exhibit::Sequents(proof, &mut drop),
        Evidence::Cover(_) => Exhibit::Cover,
        Evidence::Invariant(proof) => Exhibit::Invariant(proof),
        Evidence::Ranking(proof) => Exhibit::Ranking(proof),
        Evidence::DeltaProof(proof) => Exhibit::DeltaProof(proof, normal_form),
    };
    tribunal_kernel::check(task, exhibit, solvers, limits, &mut Elaborator::new(task, evidence))
}

/// The same for a list of states, on so many threads.
pub fn check_states(task: &Task, set: &StateSet, threads: usize, time: Option<Duration>) -> Result<Accepted, Failure> {
    let index = Index::of(set, threads);
    let finder = |rows: &[u64]| index.as_ref()?.find(rows);
    tribunal_kernel::check(task, Exhibit::States(set, &finder, threads), &[], Limits { states: None, time }, &mut Plain)
}

struct Elaborator<'a> {
    task: &'a Task,
    evidence: &'a Evidence,
    batches: Batches,
    guide: Option<Guide<'a>>,
}

impl<'a> Elaborator<'a> {
    fn new(task: &'a Task, evidence: &'a Evidence) -> Elaborator<'a> {
        Elaborator { task, evidence, batches: Batches::default(), guide: None }
    }
}

impl Advisor for Elaborator<'_> {
    fn discharge(&mut self, judge: &mut Judge, terms: &mut Terms, list: &[Obligation]) -> Result<(), Failure> {
        if self.guide.as_ref().is_some_and(Guide::is_indexed) {
            return instances::discharge(&mut self.batches, judge, terms, list);
        } else if self.guide.is_some() {
            return self.batches.add_up_or_discharge(judge, terms, list);
        }
        if !matches!(self.evidence, Evidence::DeltaProof(_)) && !words::are_read_as_numbers(self.evidence) {
            return self.batches.discharge(judge, terms, list);
        }
        let stated = if let Claim::Delta { lemmas, .. } = &self.task.property.claim { &lemmas[..] } else { &[] };
        let mut prover = forms::Prover {
            judge,
            terms,
            batches: &mut self.batches,
            lemmas: Vec::new(),
            shortcuts: Default::default(),
            is_first_slow: false,
            names: Default::default(),
        };
        let Evidence::DeltaProof(proof) = self.evidence else {
            return list.iter().try_for_each(|obligation| words::prove(&mut prover, obligation));
        };
        proof.lemmas.iter().filter_map(|position| stated.get(*position)).try_for_each(|it| prover.add_lemma(it))?;
        list.iter().try_for_each(|obligation| prover.prove(obligation))
    }

    fn restate(&mut self, terms: &mut Terms, counts: &Table<LocationId, TermId>) -> Result<Closure, Failure> {
        let Evidence::Cover(cover) = self.evidence else { return Err(Failure::Rejected("it is no cover".into())) };
        let (guide, closure) = Guide::new(self.task, cover, terms, counts)?;
        self.guide = Some(guide);
        Ok(closure)
    }

    fn is_dead(&self, terms: &Terms, threads: &[LocationId], guard: TermId) -> bool {
        self.guide.as_ref().is_some_and(|guide| guide.is_dead(terms, threads, guard))
    }

    fn hints(&self, terms: &mut Terms, states: States, goal: Option<TermId>) -> Hints {
        self.guide.as_ref().map_or_else(Hints::default, |guide| guide.hints(terms, states, goal))
    }
}
