//! A Tribunal backend: bounded model checking with k-induction.
//!
//! The solver holds a path of k steps from any state, on which each state but the last is safe.
//! Three questions about it may each settle the property. If none does, the path grows by a step.

use tribunal_sdk::ir::evidence::Evidence;
use tribunal_sdk::ir::solver::{Answer, Solver};
use tribunal_sdk::ir::{Feature, Task, TermId, Terms};
use tribunal_sdk::{Backend, Capabilities, Host, Unknown, Unrolling, tracing};

pub struct Bmc;

impl Backend for Bmc {
    fn describe(&self) -> Capabilities {
        use Feature::*;
        // Threads and calls are left out, so Tribunal interleaves and inlines them first.
        let accepts = [Unreachability, Integers, BitVectors, Names, Vectors, Arrays, Nonlinear, Quantifiers];
        Capabilities::new("bmc", "bounded model checking with k-induction", accepts).using_solver()
    }

    fn decide(&self, task: &Task, host: &Host) -> Result<Evidence, Unknown> {
        let (mut path, mut solver) = (Unrolling::new(task)?, host.solver()?);
        let (well_formed, initial) = (path.well_formed(), path.initial());
        solver.assert(&path.terms, well_formed)?;
        // At a cut the model does not say what follows. A violation may still be found, but no proof.
        let mut meets_cut = false;
        loop {
            let k = path.depth();
            host.report(&[("depth", k as u64)]);
            // Induction is stronger from states that satisfy the model's hints and others' lemmas.
            let lemmas = path.strengthen(host)?;
            solver.assert(&path.terms, lemmas)?;
            let (bad, safe) = (path.bad(k), path.safe(k));
            let fails = path.terms.not(safe);
            let mut ask = |assumed: &[TermId]| is_possible(&mut *solver, &path.terms, assumed, host, k);

            // The base case: does a run end in a bad state?
            if ask(&[initial, fails])? {
                if ask(&[initial, bad])? {
                    return path.trace(&mut *solver);
                }
                meets_cut = true;
            }
            // The step: can k safe states be followed by one that is not?
            if !meets_cut && !ask(&[fails])? {
                tracing::info!("the property is {k}-inductive");
                return path.induction();
            }
            // Is any run this long at all?
            if !ask(&[initial])? {
                return if meets_cut { Err(Unknown::gave_up("a run leaves the model")) } else { path.termination() };
            }

            let step = path.extend();
            solver.assert(&path.terms, safe)?;
            solver.assert(&path.terms, step)?;
        }
    }
}

fn is_possible(
    solver: &mut dyn Solver,
    terms: &Terms,
    assumed: &[TermId],
    host: &Host,
    k: usize,
) -> Result<bool, Unknown> {
    host.proceed(k as u64)?;
    solver.set_time_limit(host.time_left())?;
    match solver.check(terms, assumed)? {
        Answer::Sat => Ok(true),
        Answer::Unsat => Ok(false),
        Answer::Unknown(reason) => host.proceed(k as u64).and(Err(Unknown::gave_up(reason))),
    }
}

tribunal_sdk::export_backend!(Bmc);
