//! Property-directed reachability. The algorithm is in `search.rs`; `docs/pdr.md` describes what surrounds it.

mod frames;
mod induction;
mod merge;
mod queries;
mod search;

use tribunal_automaton::{Automaton, Entry, Guesser, Plan, Unrolling, Walker};
use tribunal_ir::Task;
use tribunal_ir::evidence::Evidence;
use tribunal_plugin::{Backend, Capabilities, Host, Unknown};

pub use induction::Induction;
use search::Search;

#[derive(Clone, Copy, Debug, Default)]
pub struct Pdr;

impl Backend for Pdr {
    fn describe(&self) -> Capabilities {
        let summary = "property-directed reachability, with invariants as proofs";
        Capabilities::new("pdr", summary, tribunal_automaton::features()).using_solver()
    }

    fn decide(&self, task: &Task, host: &Host) -> Result<Evidence, Unknown> {
        tribunal_automaton::decide(task, host, self)
    }
}

impl Plan for Pdr {
    fn techniques<'a, 'h: 'a>(&self, automaton: &'a Automaton) -> Vec<Entry<'a, 'h>> {
        vec![
            Entry::new("frames", (8, 0), |_| Ok(Search::new(automaton))),
            Entry::new("random_runs", (2, 0), |cx| Ok(Walker::new(cx, automaton))),
            Entry::new("guessing", (10, 15_000), |cx| Guesser::new(cx, automaton)),
            Entry::new("unrolling", (5, 15_000), |cx| Unrolling::new(cx, automaton)),
            Entry::new("induction", (1, 15_000), |cx| Induction::new(cx, automaton)),
        ]
    }

    fn squares(&self) -> bool {
        true
    }
}

tribunal_plugin::export_backend!(Pdr);
