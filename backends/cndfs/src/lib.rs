//! The `cndfs` backend: multi-core explicit-state search.
//!
//! A task is lowered (`lower`) to guarded actions over words (`program`), with its formula as an
//! `automaton`. States are bit-packed (`layout`, `profile`), and their successors (`space`) come
//! from machine code (`jit`). The algorithms are in `search`, over the shared `store`, and
//! `attempt` ties all this together.

mod attempt;
mod automaton;
mod budget;
mod jit;
mod layout;
mod lower;
mod monitor;
mod platform;
mod profile;
mod program;
mod search;
mod space;
mod store;
#[cfg(test)]
mod tests;

use attempt::{Outcome, Tuning, solve};
use tribunal_ir::evidence::Evidence;
use tribunal_ir::{Claim, Feature, LocationKind, Model, Task};
use tribunal_plugin::{Backend, Capabilities, Census, Host, Unknown};

pub struct Cndfs {
    tuning: Tuning,
}

impl Default for Cndfs {
    fn default() -> Cndfs {
        Cndfs { tuning: Tuning::DEFAULT }
    }
}

impl Backend for Cndfs {
    fn describe(&self) -> Capabilities {
        use Feature::*;
        let models = [Threads, Integers, BitVectors, Vectors, Nonlinear, Quantifiers];
        let accepts = models.into_iter().chain([Unreachability, Deadlock, Liveness, Delta]);
        Capabilities::new("cndfs", "multi-core explicit-state search with compiled successors", accepts)
            .exploring()
            .in_parallel()
    }

    fn decide(&self, Task { model, property }: &Task, host: &Host) -> Result<Evidence, Unknown> {
        let states = match solve(model, Some(property), self.tuning, host)? {
            Outcome::Violated(evidence) => return Ok(evidence),
            Outcome::Exhausted(census) => census.states,
        };
        // An automaton may stop the search short of a cut that the model reaches.
        let has_cut = model.locations.values().any(|location| matches!(location.kind, LocationKind::Cut(_)));
        if has_cut && !matches!(property.claim, Claim::Unreachable(_) | Claim::DeadlockFree) {
            self.explore(model, host)?;
        }
        Ok(Evidence::Exhaustion { states })
    }

    fn explore(&self, model: &Model, host: &Host) -> Result<Census, Unknown> {
        match solve(model, None, self.tuning, host)? {
            Outcome::Exhausted(census) => Ok(census),
            Outcome::Violated(_) => unreachable!("there is no property to violate"),
        }
    }
}

tribunal_plugin::export_backend!(Cndfs::default());
