//! Untrusted help for the kernel: which solver to ask when, and in which form.
//!
//! All of it reaches a verdict only through the kernel's [`Judge`], so a fault here can lose a
//! proof and never make one.

mod batches;
mod cover;
mod forms;
mod instances;
mod queries;
mod sums;
mod words;

use tribunal_ir::evidence::Evidence;
use tribunal_ir::logic::reduction::Simplifier;
use tribunal_ir::solver::Solvers;
use tribunal_ir::symbolic::normal_form;
use tribunal_ir::{Claim, LocationId, Table, Task, TermId, Terms};
use tribunal_kernel::{Accepted, Advisor, Closure, Failure, Hints, Judge, Limits, Obligation, States};

pub use self::batches::Batches;
use self::cover::Guide;
pub use self::queries::invariant_queries;

/// The kernel's check, with this crate's advice.
pub fn check(task: &Task, evidence: &Evidence, solvers: &[&dyn Solvers], limits: Limits) -> Result<Accepted, Failure> {
    tribunal_kernel::check_with(task, evidence, solvers, limits, &mut Elaborator::new(task, evidence))
}

pub struct Elaborator<'a> {
    task: &'a Task,
    evidence: &'a Evidence,
    batches: Batches,
    guide: Option<Guide<'a>>,
}

impl<'a> Elaborator<'a> {
    pub fn new(task: &'a Task, evidence: &'a Evidence) -> Elaborator<'a> {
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

    fn simplifier(&self) -> Simplifier {
        normal_form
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
